from hypothesis import given
from hypothesis import strategies as st

from erstwhile.corpus.passages import passages

TEXTS = st.lists(st.sampled_from(["word", " ", ". ", "\n", "\n\n", "é", "”", "𝔄", "; "]), max_size=200).map(
    "".join
)


@given(TEXTS, st.integers(8, 60), st.none() | st.integers(1, 60))
def test_passages_fit_and_lose_only_white_space(text, longest, aim):
    data = text.encode()
    found = list(passages(data, longest, aim and (lambda: aim)))
    assert all(0 < len(passage) <= longest and data.startswith(passage, at) for at, passage in found)
    assert "".join("".join(passage.decode().split()) for _, passage in found) == "".join(text.split())


def test_a_paragraph_is_a_better_break_than_a_sentence():
    text = b"It rained all the day.\n\nWe sat. We read. We slept soundly."
    assert [passage for _, passage in passages(text, 45)] == text.split(b"\n\n")


def test_a_short_aim_does_not_break_a_sentence():
    text = b"It rained all the day long. We sat and read our books."
    assert next(passages(text, 100, lambda: 8))[1] == b"It rained all the day long."
