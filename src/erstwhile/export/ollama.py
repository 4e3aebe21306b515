"""The Modelfile from which `ollama create` makes a model."""

import json

from erstwhile.errors import UserError
from erstwhile.export.gguf_file import architecture_of
from erstwhile.export.source import Source
from erstwhile.progress import say
from erstwhile.tokenizer.chat import ASSISTANT, END_OF_TURN, SYSTEM, USER, ChatOptions

MODELFILE, WEIGHTS = "Modelfile", "model.gguf"
FIRST_WITH_ANY_SPLITTER = "0.30.0"
"""Before it, Ollama splits the words of any model of Qwen3's layout as Qwen does, whatever the file says."""


def modelfile(source: Source) -> str:
    if source.jinja and not source.chat:
        raise UserError(
            f"A Modelfile cannot hold the chat template of {source.folder}, which is another maker's. "
            "Use --format gguf."
        )
    lines = [
        f"FROM ./{WEIGHTS}",
        f'TEMPLATE """{_template(source.chat.options) if source.chat else "{{ .Prompt }}"}"""',
        f"PARAMETER num_ctx {source.transformer.config.context}",
        # Ollama's default penalty would make the model write otherwise than it does anywhere else.
        "PARAMETER repeat_penalty 1",
    ]
    if architecture_of(source.transformer.config) == "qwen3":
        say(f"Use Ollama {FIRST_WITH_ANY_SPLITTER} or later: earlier ones misread this model's numbers.")
        lines.append(f"REQUIRES {FIRST_WITH_ANY_SPLITTER}")
    if source.chat:
        lines += [f'PARAMETER stop "{token}"' for token in (END_OF_TURN, USER, SYSTEM, ASSISTANT)]
    else:
        # A base model would go on to the end of a book.
        lines.append("PARAMETER num_predict 200")
    return "\n".join(lines) + "\n"


def _template(options: ChatOptions) -> str:
    """The chat template in Go's syntax. Ollama adds the start token."""
    if options.punctuate:
        say("Ollama's templates cannot close a message with punctuation, so messages go as they are typed.")
    before = opening = ""
    if options.opening:
        said, reply = (text.strip() for text in options.opening)
        exchange = _literal(f"{USER} {said}{END_OF_TURN}{ASSISTANT}{reply}{END_OF_TURN}")
        before = "{{ $opened := false }}"
        opening = (
            '{{ if and (not $opened) (ne .Role "system") }}{{ $opened = true }}' + exchange + "{{ end }}"
        )
    role = (
        f'{{{{ if eq .Role "assistant" }}}}{ASSISTANT}'
        f'{{{{ else if eq .Role "system" }}}}{SYSTEM if options.system else USER} '
        f"{{{{ else }}}}{USER} {{{{ end }}}}"
    )
    turn = f"{opening}{role}{{{{ .Content }}}}{END_OF_TURN}"
    return f"{before}{{{{ range .Messages }}}}{turn}{{{{ end }}}}{ASSISTANT}"


def _literal(text: str) -> str:
    """A user's text, which must become neither an action nor the end of the template."""
    escaped = "".join("\\x22" if char == '"' else json.dumps(char, ensure_ascii=False)[1:-1] for char in text)
    return f'{{{{ "{escaped}" }}}}'
