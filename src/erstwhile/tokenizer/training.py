"""`tokenizer train`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import tokenizers
from pydantic import Field
from tokenizers import decoders, models, pre_tokenizers, trainers

from erstwhile.artifacts import Manifest, claim, write_text
from erstwhile.corpus.texts import Texts, open_texts
from erstwhile.progress import progress, say
from erstwhile.settings import Settings
from erstwhile.tokenizer.codec import FILE, SPECIAL_TOKENS, Tokenizer, spell
from erstwhile.tokenizer.prepare import commonest_words, learnable_stretches, sample_passages
from erstwhile.tokenizer.vocabulary import Merge, settle

MIN_VOCABULARY, MAX_VOCABULARY = 512, 262_144
SAMPLE_BYTES_PER_TOKEN = 4_000
BYTES_PER_REQUIRED_USE = 2_000_000


class TokenizerSettings(Settings):
    vocab: int | None = Field(None, ge=MIN_VOCABULARY, le=MAX_VOCABULARY)
    """Tokens in the vocabulary. By default it follows the size of the text, up to 32,768."""
    whole_words: int = Field(2000, ge=0)
    """This many of the commonest words become single tokens."""
    min_frequency: int | None = Field(None, ge=1)
    """Uses in the sample that earn a slot. By default one for every 2 MB, and at least two."""
    sample_mb: float | None = Field(None, gt=0)
    """Megabytes to learn from, drawn from throughout the text. By default 4 for every 1,000 tokens."""


def vocabulary_for(text_bytes: int) -> int:
    """A power of two whose rarer tokens would still be met often enough to be learnt."""
    return max(MIN_VOCABULARY, min(32_768, 1 << round(math.log2(3 * math.sqrt(max(1, text_bytes))))))


def train_tokenizer(
    text: Path | Texts, out: Path, settings: TokenizerSettings | None = None, *, overwrite: bool = False
) -> Manifest:
    """Learn a vocabulary from the training side of a corpus or from a JSONL file."""
    texts, settings = open_texts(text), settings or TokenizerSettings()
    request = Manifest(
        kind="tokenizer",
        vintage=texts.vintage,
        settings=settings.model_dump(),
        inputs={"text": texts.fingerprint},
    )
    texts.require_enough()
    with claim(out, request, overwrite=overwrite) as output:
        if output.finished:
            return output.manifest
        size = settings.vocab or vocabulary_for(texts.size)
        wanted = settings.sample_mb * 1e6 if settings.sample_mb else SAMPLE_BYTES_PER_TOKEN * size
        sample = list(sample_passages(texts.read(), wanted / texts.size))
        sampled = sum(map(len, sample))
        min_frequency = settings.min_frequency or max(2, sampled // BYTES_PER_REQUIRED_USE)
        say(f"Learning {size:,} tokens from {sampled / 1e6:,.1f} MB of {texts.path}")
        learnt = _learn_merges(sample, size, min_frequency)
        words = commonest_words(sample, min_frequency)[: settings.whole_words]
        vocabulary = settle(learnt, words, size)
        if missing := sum(spell(word) not in vocabulary.tokens for word in words):
            say(f"{missing:,} of the {len(words):,} commonest words find no room as single tokens.")
        if len(vocabulary) < size:
            say(f"Only {len(vocabulary):,} tokens earn a slot, which takes {min_frequency} uses.")
        ids = {token: index for index, token in enumerate(vocabulary.tokens)}
        tokenizer = _byte_level(models.BPE(ids, list(vocabulary.ranks)))
        tokenizer.add_special_tokens(list(SPECIAL_TOKENS))
        write_text(out / FILE, tokenizer.to_str())
        facts = {"vocab": len(vocabulary), "sample_chars": sampled, "min_frequency": min_frequency}
        return output.finish(facts, Tokenizer(out).fingerprint)


def _byte_level(model: models.BPE) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _learn_merges(sample: Sequence[str], size: int, min_frequency: int) -> list[Merge]:
    tokenizer = _byte_level(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=min_frequency,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    with progress("Learning tokens", len(sample)) as bar:
        stretches = (stretch for passage in bar.over(sample) for stretch in learnable_stretches(passage))
        tokenizer.train_from_iterator(stretches, trainer)
    return [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]
