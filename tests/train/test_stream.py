import json
import os
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.model.loss import IGNORED
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import Tokens, encode_text
from erstwhile.train.order import Blocks, shuffled
from erstwhile.train.plan import Hardware, make_plan
from erstwhile.train.stream import Stream


class Counting:
    """Tokens that tell their own position."""

    def __init__(self, length, first=0):
        self.length, self.first = length, first

    def __len__(self):
        return self.length

    def read(self, start, length):
        return self.first + np.arange(start, start + length) % self.length


@pytest.fixture(scope="module")
def stream_of(old_tokens, tiny_settings):
    tokenizer = Tokenizer(old_tokens / "tokenizer")

    def make(sources, *changes):
        settings, sizes = tiny_settings(*changes), {name: len(tokens) for name, tokens in sources.items()}
        return Stream(
            sources, tokenizer, make_plan(settings, Hardware(False, 0), sizes, 2048, True), settings
        )

    return make


def read(stream, steps, first=0, last=None):
    return [stream.next_batch(step / steps, steps - step) for step in range(first, last or steps)]


@given(st.integers(1, 300), st.integers(0, 2**64 - 1))
def test_the_shuffle_is_a_permutation(count, key):
    assert sorted(shuffled(index, count, key) for index in range(count)) == list(range(count))


@given(st.integers(1, 500), st.integers(1, 40), st.integers(0, 3))
def test_every_token_comes_once_an_epoch(length, block, epoch):
    blocks = Blocks(Counting(length), block, "seed")
    seen = np.concatenate([blocks[epoch * blocks.per_epoch + index] for index in range(blocks.per_epoch)])
    assert sorted(seen[seen != IGNORED]) == list(range(length))


def test_batches_make_every_token_a_target_once_through_both_row_lengths(stream_of):
    batches = read(stream_of({"main": Counting(256 * 50 - 9)}, "steps=50"), 50)
    targets = np.concatenate([batch.targets.ravel() for batch in batches])
    assert sorted(targets[targets != IGNORED]) == list(range(256 * 50 - 9))
    assert [batches[0].inputs.shape[1], batches[-1].inputs.shape[1]] == [32, 64]
    assert all(np.array_equal(batch.inputs[:, 1:], batch.targets[:, :-1].clip(0)) for batch in batches)


def test_the_order_follows_the_seed(stream_of):
    firsts = [
        read(stream_of({"main": Counting(99_999)}, f"seed={seed}"), 20)[0].targets for seed in (1, 1, 2)
    ]
    assert np.array_equal(firsts[0], firsts[1])
    assert not np.array_equal(firsts[0], firsts[2])


@given(st.integers(1, 39))
def test_a_stream_goes_on_from_any_place(stream_of, pause):
    first, second, unbroken = (stream_of({"main": Counting(3000)}, "steps=40") for _ in range(3))
    read(first, 40, last=pause)
    second.seek(type(first.place).model_validate_json(first.place.model_dump_json()))
    for ours, expected in zip(read(second, 40, pause), read(unbroken, 40)[pause:], strict=True):
        assert np.array_equal(ours.targets, expected.targets)


def test_shares_are_of_tokens_however_long_the_documents(stream_of, old_tokens, write_jsonl, tmp_path):
    tokenizer = Tokenizer(old_tokens / "tokenizer")
    for name, word, length in (("main", " the", 5000), ("short", " of", 50)):
        rows = write_jsonl(tmp_path / f"{name}.jsonl", [{"text": word * length}] * 100)
        encode_text(rows, tokenizer, tmp_path / name)
    stages = (
        "stages=[{start=0.5, shares={main=0.79, short=0.21}}, {start=0.8, shares={main=0.55, short=0.45}}]"
    )
    sources = {name: Tokens(tmp_path / name) for name in ("main", "short")}
    batches = read(stream_of(sources, "steps=500", "sources.short.path=short", stages), 500)
    [[the]] = tokenizer.encode([" the"])
    for first, last, asked in ((0, 250, 0), (250, 400, 0.21), (400, 500, 0.45)):
        targets = np.concatenate([batch.targets.ravel() for batch in batches[first:last]])
        assert np.mean(targets[targets != IGNORED] != the) == pytest.approx(asked, abs=0.005)


def test_a_capped_source_leaves_its_share_to_the_others(stream_of):
    mixture = ("sources.rare.max_epochs=2", "stages=[{start=0, shares={main=0.5, rare=0.5}}]")
    batches = read(
        stream_of({"main": Counting(99_999, 1000), "rare": Counting(640)}, *mixture, "steps=50"), 50
    )
    targets = np.concatenate([batch.targets.ravel() for batch in batches])
    assert set(np.bincount(targets[(targets >= 0) & (targets < 1000)])) == {2}


def test_positions_are_right_and_memory_small_past_two_to_the_32(old_tokens, tmp_path, stream_of):
    lengths, marked = {f"train-{n}.bin": 2**31 + 5 for n in range(3)}, 2**32 + 2**20
    for name, length in lengths.items():
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 2 * length)  # Sparse, so it takes no room.
    with (tmp_path / "train-2.bin").open("r+b") as last:
        last.write(np.array([11, 12], "<u2").tobytes())
        last.seek(2 * (marked - 2 * (2**31 + 5)))
        last.write(np.array([7, 8, 9], "<u2").tobytes())
    manifest = json.loads((old_tokens / "erstwhile.json").read_text())
    (tmp_path / "erstwhile.json").write_text(
        json.dumps(manifest | {"facts": {"dtype": "<u2", "train": lengths}})
    )
    tokens = Tokens(tmp_path)
    assert tokens.read(marked, 3).tolist() == [7, 8, 9]
    assert tokens.read(2 * (2**31 + 5) - 1, 3).tolist() == [0, 11, 12]
    positions = Blocks(Counting(len(tokens)), 64, "seed")
    assert max(positions[2**26 + index].max() for index in range(50)) > 2**32
    tracemalloc.start()
    read(stream_of({"main": tokens}), 20)
    assert tracemalloc.get_traced_memory()[1] < 1e6
    tracemalloc.stop()
