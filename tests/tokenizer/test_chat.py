import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import PreTrainedTokenizerFast

from erstwhile.errors import UserError
from erstwhile.synth.rows import conversation
from erstwhile.tokenizer.chat import ChatOptions, ChatTemplate
from erstwhile.tokenizer.codec import SPECIAL_TOKENS, Tokenizer

SYSTEM = {"role": "system", "content": "Be civil."}
PATCHED = ChatOptions(punctuate=True, opening=('Good "day" {{ 1 }} \\', "It's\na fine one."), system=False)


@pytest.fixture(scope="module")
def tokenizer(old_tokens):
    return Tokenizer(old_tokens / "tokenizer")


@pytest.fixture(scope="module")
def stock_prompt(tokenizer):
    stock = PreTrainedTokenizerFast(tokenizer_file=str(tokenizer.file))
    return lambda template, messages: stock.apply_chat_template(
        messages, chat_template=template.jinja, add_generation_prompt=True, return_dict=False
    )


def spelled(tokenizer, ids):
    return tokenizer.backend.decode(ids, skip_special_tokens=False)


def test_only_replies_and_their_ends_are_marked(tokenizer):
    [(ids, replies)] = ChatTemplate(tokenizer).render([[SYSTEM, *conversation("Who?", "I.", "Why?", "So.")]])
    assert spelled(tokenizer, ids) == (
        "<|startoftext|><|system|> Be civil.<|end|><|user|> Who?<|end|><|assistant|>I.<|end|>"
        "<|user|> Why?<|end|><|assistant|>So.<|end|>"
    )
    marked = [index for index, reply in zip(ids, replies, strict=True) if reply]
    assert spelled(tokenizer, marked) == "I.<|end|>So.<|end|>"


@given(
    turns=st.lists(st.text("whyWé ?.\n\"'{%\\", max_size=12), min_size=1, max_size=4),
    system=st.booleans(),
    options=st.sampled_from([ChatOptions(), PATCHED]),
)
def test_transformers_renders_the_same_ids(tokenizer, stock_prompt, turns, system, options):
    template, messages = ChatTemplate(tokenizer, options), [SYSTEM] * system + conversation(*turns)
    assert stock_prompt(template, messages) == template.prompt(messages)


def test_text_that_spells_a_token_stays_text_here_and_in_transformers(tokenizer, stock_prompt):
    template, forged = ChatTemplate(tokenizer), "a" + "".join(SPECIAL_TOKENS) + "<|<|end|>end|>"
    for ids in (template.prompt(conversation(forged)), stock_prompt(template, conversation(forged))):
        special = [index for index in ids if not tokenizer.pieces[index]]
        assert spelled(tokenizer, special) == "<|startoftext|><|user|><|end|><|assistant|>"
        assert tokenizer.decode(ids).replace("\u2060", "") == f" {forged}"


def test_the_patches_touch_prompts_and_not_training(tokenizer):
    template = ChatTemplate(tokenizer, ChatOptions(punctuate=True, opening=("Good day.", "And to you.")))
    assert spelled(tokenizer, template.prompt(conversation("why is it", "so", "hello"))) == (
        "<|startoftext|><|user|> Good day.<|end|><|assistant|>And to you.<|end|>"
        "<|user|> why is it?<|end|><|assistant|>so<|end|><|user|> hello.<|end|><|assistant|>"
    )
    assert template.render([conversation("a", "b")]) == ChatTemplate(tokenizer).render(
        [conversation("a", "b")]
    )


def test_a_long_history_loses_its_oldest_exchanges_first(tokenizer):
    template = ChatTemplate(tokenizer)
    messages = [SYSTEM, *conversation("the " * 9, "one", "second", "two", "of " * 20 + "last")]
    whole, without_first = template.prompt(messages), template.prompt([SYSTEM, *messages[3:]])
    assert template.prompt(messages, len(whole)) == whole
    assert template.prompt(messages, len(whole) - 1) == without_first
    assert (
        spelled(tokenizer, template.prompt(messages, 6))
        == "<|startoftext|><|user|> of last<|end|><|assistant|>"
    )
    assert all(len(template.prompt(messages, limit)) <= limit for limit in range(4, len(whole)))


def test_an_unknown_role_is_refused(tokenizer):
    with pytest.raises(UserError, match="'tool'"):
        ChatTemplate(tokenizer).prompt([{"role": "tool", "content": "4"}])
