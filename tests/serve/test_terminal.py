import io

import pytest

from erstwhile.inference.local import LocalModel
from erstwhile.inference.settings import Sampling
from erstwhile.serve.terminal import chat, print_stream

SAMPLING = Sampling(seed=0, max_tokens=5)


@pytest.fixture
def converse(monkeypatch, capsys):
    """The prompts that the model was given, and what was printed."""

    def run(model, typed, **options):
        prompts, generate = [], model.generate
        monkeypatch.setattr(model, "generate", lambda p, s: prompts.append(p) or generate(p, s))
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        chat(model, SAMPLING, **options)
        return prompts, capsys.readouterr()

    return run


def test_a_conversation_keeps_its_history_until_cleared(local, converse):
    prompts, printed = converse(
        local, "Hello\n\nMore\n/retry\n/clear\nAnew\n/quit\nUnread\n", system="Be brief."
    )
    said = [[message["content"] for message in prompt[1:]] for prompt in prompts]
    reply = said[1][1]
    assert said == [["Hello"], ["Hello", reply, "More"], ["Hello", reply, "More"], ["Anew"]]
    assert {prompt[0]["role"] for prompt in prompts} == {"system"}
    assert printed.out.startswith(reply + "\n")


def test_a_base_model_continues_and_says_so_once(trained, converse):
    prompts, printed = converse(LocalModel.open(trained, "cpu"), "The Treasury\n\nOur\n")
    assert (prompts[0], prompts[2]) == ("The Treasury", "Our")
    assert printed.out.startswith(prompts[1] + "\n")
    assert len(prompts[1]) > len(prompts[0])
    assert printed.err.count("\n") == printed.err.count("base model") == 1


def test_a_terminal_is_sent_no_control_characters(capsys):
    print_stream(["a\x1b[2J", "\tb\n\x07"])
    assert capsys.readouterr().out == "a[2J\tb\n\n"


def test_the_command_chats_through_an_address(erstwhile, server, local):
    printed = erstwhile("chat", server.address, "--seed=0", "--max-tokens=5", input="Hello\n").stdout
    assert printed == "".join(local.generate([{"role": "user", "content": "Hello"}], SAMPLING)) + "\n"
