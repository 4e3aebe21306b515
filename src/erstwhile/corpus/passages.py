"""Cuts a long text into passages, at the most natural break within reach."""

from collections.abc import Callable, Iterator

_FULL_BREAKS = ((b"\n\n",), (b". ", b"? ", b"! ", b'." ', ".” ".encode(), b".\n"))
_BREAKS = (*_FULL_BREAKS, (b"; ", b": "), (b"\n",), (b" ",))


def passages(text: bytes, longest: int, aim: Callable[[], int] | None = None) -> Iterator[tuple[int, bytes]]:
    """Each passage of UTF-8 text, with its offset. Only the white space between them is left out.

    `aim` proposes a shorter length for each passage, which gives way rather than break a sentence.
    """
    start = 0
    while start < len(text):
        size = aim() if aim else longest
        while size < longest and not _break(text, start, size, _FULL_BREAKS):
            size *= 2
        size = min(size, longest)
        end = _break(text, start, size, _BREAKS) or start + size
        while end < len(text) and text[end] & 0xC0 == 0x80:  # Never within a character.
            end -= 1
        if passage := text[start:end].lstrip():
            yield end - len(passage), passage.rstrip()
        start = end


def _break(text: bytes, start: int, size: int, kinds: tuple[tuple[bytes, ...], ...]) -> int | None:
    """The last break of the best kind, unless it would leave less than a third of the size."""
    if start + size >= len(text):
        return len(text)
    for marks in kinds:
        if ends := [
            at + len(m) for m in marks if (at := text.rfind(m, start + size // 3, start + size)) >= 0
        ]:
            return max(ends)
    return None
