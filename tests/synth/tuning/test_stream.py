from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.errors import UserError
from erstwhile.model.config import configure
from erstwhile.model.loss import IGNORED
from erstwhile.model.transformer import Transformer
from erstwhile.synth.importing import read_rows
from erstwhile.synth.tuning.conversations import Conversations, store_conversations
from erstwhile.synth.tuning.planning import make_plan
from erstwhile.synth.tuning.stream import ChatStream, gap_for, pack
from erstwhile.tokenizer.chat import ChatTemplate, Rendered
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import Tokens


@pytest.fixture(scope="module")
def template(old_tokens):
    return ChatTemplate(Tokenizer(old_tokens / "tokenizer"))


@pytest.fixture(scope="module")
def stream(template, old_tokens, chat_file, tuning, tmp_path_factory):
    run = tmp_path_factory.mktemp("stream")
    store_conversations(run, ((0, row, None) for row in read_rows(chat_file)), template, 64)

    def make(*changes):
        settings = tuning("batch=1024", "heldout=0", *changes)
        plan = make_plan(configure("qwen3", 2, 2048, 64), settings, 10_000, 64, False)
        return ChatStream(Conversations(run, 0), Tokens(old_tokens), template, plan, settings)

    return make


def texts(stream, template, progress, batches):
    """What is read of each packed text, and what the loss falls on."""
    found = []
    for _ in range(batches):
        for inputs, targets, documents in zip(*stream.next_batch(progress), strict=True):
            for document in np.unique(documents[targets != IGNORED]):
                own = np.flatnonzero(documents == document)
                own = own[: np.flatnonzero(targets[own] != IGNORED)[-1] + 1]
                counted = targets[own][targets[own] != IGNORED]
                found.append(
                    (len(own), template.tokenizer.decode(inputs[own]), template.tokenizer.decode(counted))
                )
    return found


def test_an_epoch_reads_each_conversation_once_with_loss_on_replies_alone(stream, template):
    read = texts(stream("noise=0", "batch=64"), template, 0, 150)[:290]
    sums = Counter(counted for _, _, counted in read if counted != "Good day.")
    assert max(sums.values()) == 1
    assert sums.keys() <= {f"It is {2 * n}." + "Truly." * (n % 2) for n in range(240)}


def test_noise_changes_prompts_from_epoch_to_epoch_and_never_replies(stream, template):
    read = [(prompt, counted) for _, prompt, counted in texts(stream("noise=1"), template, 0, 40)]
    assert len({prompt for prompt, counted in read if counted == "It is 20."}) > 2
    assert len({counted for _, counted in read}) == 241


def test_shares_are_of_tokens_and_change_with_the_stage(stream, template):
    later = "{start=0.5, shares={greeting=0.5}, min_grade=80, replay=0.2}"
    batches = stream("noise=0", f"stages=[{{start=0, categories=['sums']}}, {later}]")
    assert all(counted.startswith("It is") for _, _, counted in texts(batches, template, 0.1, 5))
    read, tokens = texts(batches, template, 0.6, 40), Counter()
    for size, _, counted in read:
        tokens[
            "greeting" if counted == "Good day." else "sums" if counted.startswith("It is") else "text"
        ] += size
    shares = {name: count / tokens.total() for name, count in tokens.items()}
    assert shares == pytest.approx({"greeting": 0.4, "sums": 0.4, "text": 0.2}, abs=0.01)
    assert tokens.total() > 0.9 * 40 * 1024
    assert "It is 8." not in {counted for _, _, counted in read[100:]}


@pytest.mark.parametrize(
    ("stage", "message"),
    [("shares={greting=0.5}", "Try: greeting"), ("categories=['greeting'], min_grade=99", "nothing to read")],
)
def test_a_stage_with_nothing_to_read_is_refused(stream, stage, message):
    with pytest.raises(UserError, match=message):
        stream(f"stages=[{{start=0.5, {stage}}}]")


@pytest.mark.parametrize("parts", [{}, {"ngram_rows": 63, "smear_gate": 8}])
def test_packed_conversations_cannot_see_each_other(parts):
    torch.manual_seed(0)
    model = Transformer(configure("qwen3", 2, 50, 32, width=32, **parts))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)

    def second(first):
        packed = [Rendered(ids, [False] + [True] * 5) for ids in (first, [0, 4, 9, 8, 7, 6])]
        batch, _ = pack(packed, 1, 32, gap_for(model.config))
        states = model(torch.from_numpy(batch.inputs), torch.from_numpy(batch.documents))
        return states[torch.from_numpy(batch.targets != IGNORED)][5:]

    assert torch.equal(second([0, 4, 11, 12, 13, 6]), second([0, 4, 21, 22, 23, 6]))


@given(sizes=st.lists(st.integers(1, 16), max_size=30), gap=st.sampled_from([0, 3]))
def test_packing_places_each_text_whole_or_leaves_it(sizes, gap):
    texts = [Rendered([0] + [n + 1] * size, [False] + [True] * size) for n, size in enumerate(sizes)]
    batch, left = pack(texts, 4, 16, gap)
    assert Counter(batch.targets[batch.targets != IGNORED].tolist()) == {
        n + 1: size for n, size in enumerate(sizes) if n not in left
    }
    for targets, documents in zip(batch.targets, batch.documents, strict=True):
        pairs = {*zip(targets[targets != IGNORED], documents[targets != IGNORED], strict=True)}
        assert len(pairs) == len({target for target, _ in pairs}) == len({document for _, document in pairs})
