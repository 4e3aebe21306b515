import json
import re
from collections import Counter

import numpy as np
import pytest
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st

from erstwhile.corpus.texts import open_texts
from erstwhile.errors import UserError
from erstwhile.tokenizer import shards
from erstwhile.tokenizer.codec import SPECIAL_TOKENS, Tokenizer
from erstwhile.tokenizer.prepare import commonest_words, sample_passages, split_passages
from erstwhile.tokenizer.report import compare_tokenizers
from erstwhile.tokenizer.shards import Encoder, Tokens, encode_text
from erstwhile.tokenizer.training import TokenizerSettings, train_tokenizer

DEBRIS = "\n----------\n=-=-=-=-=-=\n* * * * ┌──┐ שלום مرحبا 1884 1884, $123456 ......... ___ «»\n"


@pytest.fixture(scope="module")
def dirty(messages, write_jsonl, tmp_path_factory):
    rows = [{"text": row["text"].replace("\n\n", DEBRIS)} for row in messages if row["year"] <= 1845]
    return write_jsonl(tmp_path_factory.mktemp("dirty") / "dirty.jsonl", rows)


@pytest.fixture(scope="module")
def tokenizer(dirty):
    train_tokenizer(dirty, dirty.parent / "tokenizer", TokenizerSettings(vocab=4096))
    return Tokenizer(dirty.parent / "tokenizer")


@pytest.fixture(scope="module")
def encoder(tokenizer):
    return Encoder(tokenizer)


def test_the_vocabulary_has_the_size_asked_and_the_chat_tokens(tokenizer):
    assert tokenizer.size == 4096
    assert [tokenizer.backend.token_to_id(token) for token in SPECIAL_TOKENS] == list(range(7))


def test_no_slot_goes_to_rulers_debris_or_long_numbers(tokenizer):
    merged = [piece.decode(errors="ignore") for piece in tokenizer.pieces if len(piece) > 1]
    assert not [
        text for text in merged if re.search(r"\d{3}|[-=_*]{3}|\.{4}|[\u0370-\u1fff\u2100-\uffff«]", text)
    ]


def test_the_report_sees_what_an_unprepared_tokenizer_wastes(tokenizer, dirty, tmp_path):
    plain = tokenizers.ByteLevelBPETokenizer()
    plain.train_from_iterator(open_texts(dirty).read(), vocab_size=4096, show_progress=False)
    plain.save(str(tmp_path / "plain.json"))
    ours, theirs = compare_tokenizers([tokenizer.file, tmp_path / "plain.json"], dirty)
    assert (ours.long_number_tokens, ours.ruler_tokens, ours.junk_tokens) == (0, 0, 0)
    assert min(theirs.long_number_tokens, theirs.ruler_tokens, theirs.junk_tokens) > 0
    assert ours.byte_fallback_share > theirs.byte_fallback_share
    ids = tokenizer.encode([*open_texts(dirty).read()])
    assert ours.bytes_per_token == pytest.approx(open_texts(dirty).size / sum(map(len, ids)), rel=1e-3)


def test_the_commonest_words_are_single_tokens(tokenizer, dirty):
    counts = Counter(word for text in open_texts(dirty).read() for word in re.findall(" [A-Za-z]+", text))
    words = [word for word, _ in counts.most_common(2000)]
    assert {len(ids) for ids in tokenizer.encode(words)} == {1}


def test_every_year_in_a_sentence_is_two_tokens(dirty, tmp_path):
    train_tokenizer(dirty, tmp_path, TokenizerSettings(vocab=8192))
    assert {len(ids) for ids in Tokenizer(tmp_path).encode([f" {year}" for year in range(1000, 2100)])} == {2}


@given(st.text())
@example("<|endoftext|> <|user|>")
@example("  Zoöl\r\n\n\n\t𝔄 ſ\x00")
def test_any_text_round_trips_and_both_libraries_agree(tokenizer, encoder, text):
    [ids] = tokenizer.encode([text])
    assert tokenizer.decode(ids) == text
    assert encoder.encode([text])[0].tolist() == ids
    assert min(ids, default=99) >= len(SPECIAL_TOKENS)


@given(st.text("ab \n", max_size=200), st.integers(1, 20))
def test_passages_lose_nothing(text, chars):
    passages = list(split_passages(text, chars))
    assert "".join(passages) == text
    assert all(0 < len(passage) <= 2 * chars for passage in passages)


def test_samples_come_from_throughout_a_book():
    book = "".join(f" part{tenth}" * 20_000 for tenth in range(10))
    assert len(set(" ".join(sample_passages([book], 0.1)).split())) == 10


def test_misread_words_earn_no_slot():
    assert commonest_words([" the" * 9 + " tlie lie wbich which which he he he"], 1) == [
        " the",
        " he",
        " which",
        " lie",
    ]


def test_a_small_text_gets_a_smaller_vocabulary(messages, write_jsonl, tmp_path):
    text = write_jsonl(tmp_path / "few.jsonl", messages[:3])
    made = train_tokenizer(text, tmp_path / "out", TokenizerSettings(vocab=8192))
    assert 512 < made.facts["vocab"] == Tokenizer(tmp_path / "out").size < 8192


def test_shards_hold_every_document_and_resume(tokenizer, old_text, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "BATCH_CHARS", 50_000)
    monkeypatch.setattr(shards, "SHARD_BATCHES", 3)
    names = list(encode_text(old_text, tokenizer, tmp_path).facts["train"])
    assert len(names) > 2
    manifest = tmp_path / "erstwhile.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"fingerprint": None}))
    (tmp_path / names[-1]).unlink()
    first_written = (tmp_path / names[0]).stat().st_mtime_ns
    encode_text(old_text, tokenizer, tmp_path)
    assert (tmp_path / names[0]).stat().st_mtime_ns == first_written
    stored = Tokens(tmp_path)
    expected = np.concatenate(
        [[*ids, tokenizer.end] for ids in tokenizer.encode([*open_texts(old_text).read()])]
    )
    assert np.array_equal(stored.read(0, len(stored)), expected)


def test_encoding_stops_when_the_libraries_disagree(tokenizer, old_tokens):
    encoder = Encoder(tokenizer)
    encoder._fast = Encoder(Tokenizer(old_tokens / "tokenizer"))._fast
    with pytest.raises(UserError, match="different ids"):
        encoder.encode(["The Government of the United States and the people thereof"])
