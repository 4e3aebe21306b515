"""Bits per byte, on held-out text and on chat replies, and the loss at each depth of the context."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import count

from erstwhile.artifacts import find_manifest, fingerprint
from erstwhile.corpus.store import Split
from erstwhile.corpus.texts import CorpusTexts, JsonlTexts, Texts
from erstwhile.errors import UserError
from erstwhile.evals.exam import Exam
from erstwhile.evals.figures import MAIN, Figure, Findings, NotApplicableError, ratio
from erstwhile.evals.records import Record
from erstwhile.evals.statistics import ratio_of_sums
from erstwhile.evals.training_text import seen_shares, shingles_of
from erstwhile.inference.interface import Message, Prompt
from erstwhile.items.builtin import read_items
from erstwhile.synth.importing import read_rows
from erstwhile.synth.rows import conversation
from erstwhile.tokenizer.prepare import split_passages
from erstwhile.train.folder import EXPORTED_CORPUS

CORPUS_SAMPLE_MB = 2
MIN_DOCUMENTS = 10
"""With fewer, the interval is over passages, and says nothing of other books."""
SEEN = 0.25
"""A passage counts as seen when this share of it is in the training text. One misread word hides 16."""
MOST_CONVERSATIONS = 500


def heldout_split(texts: Texts) -> Split:
    return "train" if isinstance(texts, JsonlTexts) else "heldout"


def _passages(texts: Texts, share: float, chars: int) -> Iterator[tuple[int, int, str]]:
    """Cut by the text alone, so that every tokenizer is scored on the same bytes."""
    rng = random.Random(0)
    for document, text in enumerate(texts.read(heldout_split(texts))):
        start = 0
        for passage in split_passages(text, chars):
            if rng.random() < share:
                yield document, start, passage
            start += len(passage)


def _choose_passages(exam: Exam) -> list[tuple[int, int, str]]:
    texts, chars = exam.heldout, exam.settings.passage_chars
    lengths = [len(text.encode()) for *_, text in _passages(texts, 1.0, chars)] if texts else []
    if not texts or not (size := sum(lengths)):
        if given := exam.settings.heldout:
            raise UserError(
                f"{given} has no held-out text. Give a JSONL file of text that the model has not seen."
            )
        raise NotApplicableError("it needs --heldout: a corpus folder, or a JSONL file of unseen text")
    most = exam.settings.max_mb or (None if isinstance(texts, JsonlTexts) else CORPUS_SAMPLE_MB)
    share = max(most * 1e6, 20 * chars) / size if most else 1.0
    # A lone passage is cut up, or there would be nothing to resample.
    return list(_passages(texts, share, chars if len(lengths) > 1 else size // 5 + 1))


def heldout_bpb(exam: Exam) -> Findings:
    passages = _choose_passages(exam)
    texts = [text for *_, text in passages]
    profiles, seen = exam.examiner.profiles(texts, "Held-out text"), _seen(exam, texts)
    documents = len({document for document, *_ in passages})
    over = "documents" if documents >= MIN_DOCUMENTS else "passages"
    records: list[Record] = [
        {"document": document, "start": start, "bytes": len(text.encode()), "bits": profile["bits"]}
        | {"item": str(document) if over == "documents" else f"{document}:{start}"}
        | ({"seen": seen[place]} if seen else {})
        for place, ((document, start, text), profile) in enumerate(zip(passages, profiles, strict=True))
    ]
    size, unseen = sum(each["bytes"] for each in records), [r for r in records if r.get("seen", 0) < SEEN]
    seen_share = 1 - sum(each["bytes"] for each in unseen) / size
    figures, notes = {MAIN: _bpb("Bits per byte", records)}, []
    if trained_on := _was_trained_on(exam) or not unseen:
        notes.append("The model was trained on this very text, so that is no test.")
    elif seen_share:
        figures["unseen"] = _bpb("Without the passages that it was trained on", unseen)
        notes.append(f"{seen_share:.1%} of this text is in the training text, which flatters the score.")
    elif seen and (short := sum(not len(shingles_of(text)) for text in texts)):
        notes.append(
            f"{short:,} of its {len(texts):,} passages are too short to look for in the training text."
            + " The rest are not there." * (short < len(texts))
        )
    elif seen:
        notes.append("No passage of it is in the training text.")
    else:
        notes.append(
            "It was not checked against the training text" + (" (--corpus)." if not exam.training else ".")
        )
    notes.append(f"{size:,} bytes of {documents:,} documents; the interval is over {over}.")
    details = {
        "over": over,
        "documents": documents,
        "bytes": size,
        "trained_on": trained_on,
        "seen": seen_share if seen else None,
        "positions": list(_by_position(profiles)),
    }
    return Findings(figures, records, notes, details=details, paper=fingerprint(texts))


def _bpb(label: str, records: Sequence[Record]) -> Figure:
    return ratio(label, "bpb", "lower", ((each["item"], each["bits"], each["bytes"]) for each in records))


def _seen(exam: Exam, passages: Sequence[str]) -> list[float] | None:
    if not (training := exam.training) or not exam.settings.overlap:
        return None
    question = ("seen", training.fingerprint, fingerprint(passages))
    return list(exam.examiner.once(question, lambda: seen_shares(passages, training)))


def _was_trained_on(exam: Exam) -> bool:
    """Whether the manifest alone shows it."""
    folder = exam.examiner.model.folder
    if not exam.heldout or not (made := find_manifest(folder) if folder else None):
        return False
    is_corpus = isinstance(exam.heldout, CorpusTexts)
    return exam.heldout.fingerprint in (
        [made.inputs.get(EXPORTED_CORPUS)] if is_corpus else made.inputs.values()
    )


def _by_position(profiles: Sequence[Record]) -> Iterator[Record]:
    """Bits a token, in bands that double."""
    for band in count():
        reached = [(p["band_bits"][band], p["tokens"][band]) for p in profiles if len(p["tokens"]) > band]
        if len(reached) < min(len(profiles), MIN_DOCUMENTS):
            return
        bits, tokens = zip(*reached, strict=True)
        yield {"first": 1 << band, "last": (1 << band) + max(tokens) - 1} | asdict(
            ratio_of_sums(bits, tokens)
        )


def reply_bpb(exam: Exam) -> Findings:
    """The same bytes for every model: under its chat template if it has one, else as question and answer."""
    if path := exam.settings.conversations:
        chats = [row.messages for row in read_rows(path)]
        if not chats:
            raise UserError(f"{path} holds no conversation. Give chat data, such as rows with `messages`.")
        chats = random.Random(0).sample(chats, min(len(chats), MOST_CONVERSATIONS))
    else:
        chats = [conversation(*item.fields) for item in read_items("replies")]
    turns = [
        (str(number), chat[:at], message["content"])
        for number, chat in enumerate(chats)
        for at, message in enumerate(chat)
        if message["role"] == "assistant"
    ]
    is_chat = exam.examiner.model.is_chat
    pairs = [(before if is_chat else transcript(before), reply) for _, before, reply in turns]
    records = [
        {"item": item, "reply": reply, "bytes": len(reply.encode()), "bits": cost.bits}
        for (item, _, reply), cost in zip(turns, exam.examiner.costs(pairs, "Chat replies"), strict=True)
    ]
    return Findings({MAIN: _bpb("Bits per byte", records)}, records, paper=fingerprint(turns))


def transcript(messages: Sequence[Message]) -> Prompt:
    """A conversation as a catechism would print it, up to the next answer."""
    names = {"user": "Question: ", "assistant": "Answer: "}
    return "".join(f"{names.get(each['role'], '')}{each['content']}\n" for each in messages) + "Answer: "
