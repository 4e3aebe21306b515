import json
import random

import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.exports import huggingface, nanochat
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.store import Corpus
from erstwhile.errors import UserError

WORDS = ["the", "old", "man", "and", "his", "horse", "went", "over", "that", "hill", "with", "her", "water"]


def build(folder, books):
    chance = random.Random(0)

    def book():
        sentences = (" ".join(chance.choices(WORDS, k=12)).capitalize() + "." for _ in range(200))
        return "".join(sentence + chance.choice([" ", " ", "\n\n"]) for sentence in sentences)

    rows = [{"id": str(n), "year": 1800 + n, "title": "| <b>", "text": book()} for n in range(books)]
    (folder / "books.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    build_corpus([folder / "books.jsonl"], folder / "corpus", CorpusSettings(cutoff=1899), workers=1)
    return Corpus(folder / "corpus")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return build(tmp_path_factory.mktemp("exports"), 30)


def shards(folder):
    return [pq.read_table(path)["text"].to_pylist() for path in sorted(folder.glob("*.parquet"))]


def sentences(texts):
    return sorted(sentence.strip() for text in texts for sentence in text.split(".") if sentence.strip())


def test_nanochat_gets_every_sentence_once_shuffled_with_the_held_out_last(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(nanochat, "SHARD_BYTES", 100_000)
    nanochat.export_nanochat(corpus.path, tmp_path, context=256)
    *train, validation = shards(tmp_path)
    assert len(train) > 2
    assert sentences(piece for shard in train for piece in shard) == sentences(corpus.texts("train"))
    assert sentences(validation) == sentences(corpus.texts("heldout"))
    assert max(len(piece) for shard in train for piece in shard) <= 3 * 256
    books = list(corpus.texts())
    assert len({n for piece in train[0][:20] for n, book in enumerate(books) if piece in book}) > 8
    assert all(pq.read_metadata(path).num_row_groups >= 8 for path in tmp_path.glob("*.parquet"))


def test_a_single_book_still_gives_a_validation_shard(tmp_path):
    corpus = build(tmp_path, 1)
    nanochat.export_nanochat(corpus.path, tmp_path / "out")
    train, validation = shards(tmp_path / "out")
    assert sentences(train + validation) == sentences(corpus.texts())
    assert len("".join(train)) > len("".join(validation)) > 0


@pytest.mark.parametrize("dense", ["1 7,3 |4.5 ", "λόγος ", "字"])
def test_text_that_may_take_a_token_a_byte_still_fits(dense):
    pieces = nanochat.split_to_fit((dense * 3000).encode(), 512, random.Random(0))
    assert max(map(len, pieces)) <= 512


def test_our_shards_never_join_other_ones(corpus, tmp_path):
    (tmp_path / "shard_06542.parquet").write_bytes(b"modern")
    with pytest.raises(UserError, match="other files"):
        nanochat.export_nanochat(corpus.path, tmp_path, overwrite=True)


def test_the_card_leads_to_every_document_and_names_no_folder(corpus, tmp_path):
    huggingface.export_huggingface(corpus.path, tmp_path)
    card = DatasetCard.load(tmp_path / "README.md")
    assert (card.data.language, card.data.size_categories) == (["en"], ["n<1K"])
    assert "cutoff 1899" in card.text
    files = {entry["split"]: entry["path"] for entry in card.data.configs[0]["data_files"]}
    for side, split in (("train", "train"), ("heldout", "validation")):
        table = pq.read_table(sorted(tmp_path.glob(files[split])))
        assert table["text"].to_pylist() == list(corpus.texts(side))
        assert set(table["source"].to_pylist()) == {"books.jsonl"}


@pytest.mark.parametrize("layout", ["nanochat", "huggingface"])
def test_the_command(erstwhile, corpus, tmp_path, layout):
    command = "corpus", "export", corpus.path, "--format", layout, "--out", tmp_path
    assert json.loads(erstwhile(*command, "--json").stdout)["documents"] == 30
    assert "Leave out --split" in erstwhile(*command, "--split", "train", fails=True).stderr
