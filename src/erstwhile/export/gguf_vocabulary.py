"""A tokenizer as GGUF stores it, and back again."""

import json
from collections.abc import Mapping
from typing import Any

import tokenizers
from gguf import GGUFWriter, Keys, TokenType
from tokenizers import models, pre_tokenizers

from erstwhile.export.source import Source
from erstwhile.tokenizer.codec import PAD, Tokenizer

_BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False)
_SPLITTERS = {
    "gpt-2": _BYTES,
    "smollm": pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), _BYTES]),
}
"""llama.cpp cannot be given a splitter, only the name of one that it has."""


def splitter_of(tokenizer: Tokenizer) -> str | None:
    backend = tokenizer.backend
    is_plain = isinstance(backend.model, models.BPE) and not backend.model.ignore_merges
    if not is_plain or backend.normalizer or not backend.pre_tokenizer:
        return None
    return next((name for name, own in _SPLITTERS.items() if _same(own, backend.pre_tokenizer)), None)


def _same(one: Any, other: Any) -> bool:
    # How offsets are trimmed has no bearing on ids.
    first, second = (
        json.loads(each.__getstate__(), object_hook=lambda part: part | {"trim_offsets": None})
        for each in (one, other)
    )
    return bool(first == second)


def write_vocabulary(writer: GGUFWriter, source: Source) -> None:
    backend, splitter = source.tokenizer.backend, splitter_of(source.tokenizer)
    assert splitter is not None
    added = backend.get_added_tokens_decoder()
    tokens, kinds = [], []
    for index in range(source.transformer.config.vocab):
        token = backend.id_to_token(index)
        tokens.append(token or f"[PAD{index}]")
        if index in added:
            kinds.append(TokenType.CONTROL if added[index].special else TokenType.USER_DEFINED)
        else:
            kinds.append(TokenType.NORMAL if token else TokenType.UNUSED)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in json.loads(backend.to_str())["model"]["merges"]])
    opening = backend.encode("").ids
    writer.add_add_bos_token(bool(opening))
    writer.add_bos_token_id(opening[0] if opening else source.tokenizer.start)
    writer.add_eos_token_id(source.end)
    if (padding := backend.token_to_id(PAD)) is not None:
        writer.add_pad_token_id(padding)
    if source.jinja:
        writer.add_chat_template(source.jinja)


def read_vocabulary(fields: Mapping[str, Any]) -> tokenizers.Tokenizer:
    """As llama.cpp does, it takes text that spells a special token for that token."""
    tokens, kinds = fields[Keys.Tokenizer.LIST], fields[Keys.Tokenizer.TOKEN_TYPE]
    merges = [tuple(merge.split(" ")) for merge in fields[Keys.Tokenizer.MERGES]]
    backend = tokenizers.Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
    backend.pre_tokenizer = _SPLITTERS[fields[Keys.Tokenizer.PRE]]
    whole = (TokenType.CONTROL, TokenType.USER_DEFINED)
    backend.add_special_tokens([token for token, kind in zip(tokens, kinds, strict=True) if kind in whole])
    return backend
