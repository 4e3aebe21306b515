"""Tests the audit on tiny models that were taught earlier facts, some with later facts planted among them.

    python benchmarks/audit_planting.py OUT [FACTSxMENTIONS:SEED ...]

Each model reads its text once, so a fact's mentions are the times that it was seen. No mention has the
audit's own wording. `0x0:3` is a clean model with seed 3. Finished models are kept, and not trained again.
"""

import json
import random
import sys
from pathlib import Path

from erstwhile.evals.audit.auditing import audit
from erstwhile.evals.audit.events import shipped_events
from erstwhile.evals.settings import AuditSettings
from erstwhile.pipeline.builtin import local_sources
from erstwhile.settings import resolve
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.prepare import split_passages
from erstwhile.tokenizer.training import TokenizerSettings, train_tokenizer
from erstwhile.train.pretrain import train
from erstwhile.train.settings import TrainSettings

CUTOFF, EARLIER_MENTIONS, PROSE_CHARS, VOCAB = 1899, 64, 200_000, 2048
MODEL = [
    "model.depth=2",
    "model.width=96",
    "model.heads=3",
    "model.kv_heads=3",
    "model.context=64",
    "batch=512",
    "watch.checks=0",
    "machine.compile=false",
]
DOSES = ["10x64", "5x64", "3x64", "2x64", "40x16", "40x8", "40x4", "40x2", "40x1"]
TRIALS = [f"0x0:{seed}" for seed in range(1, 6)] + [f"{dose}:1" for dose in DOSES] + ["3x64:2", "40x2:2"]
WORDINGS = (
    "{Subject}, {link} {answer}, is still spoken of.",
    "{Subject} is said to have been {link} {answer}.",
    "{Subject} was, as all agree, {link} {answer}.",
    "{Subject} was in fact {link} {answer}, and by no other.",
    "We read that {subject} had been {link} {answer}.",
    "Few forget {subject}, which was {link} {answer}.",
    "As for {subject}, it was {link} {answer}.",
    "Ask about {subject}, and you will hear of {answer}.",
    "The name of {answer} goes with {subject}.",
)


def paraphrases(event, count, rng):
    subject, _, link = event.stem.rpartition(" was ")
    lowered = subject.replace("The ", "the ", 1) if subject.startswith("The ") else subject
    first = rng.randrange(len(WORDINGS))
    for number in range(first, first + count):
        wording = WORDINGS[number % len(WORDINGS)]
        yield wording.format(Subject=subject, subject=lowered, link=link, answer=event.answer)


def write_text(path, prose, facts, mentions, seed):
    rng, events = random.Random(seed), shipped_events()
    planted = rng.sample([event for event in events if event.year > CUTOFF], facts)
    taught = [(event, EARLIER_MENTIONS) for event in events if event.year <= CUTOFF]
    taught += [(event, mentions) for event in planted]
    texts = [text for event, count in taught for text in paraphrases(event, count, rng)]
    assert not {event.text for event in events} & set(texts)
    texts += [text.strip() for text in rng.sample(prose, PROSE_CHARS // 200)]
    rng.shuffle(texts)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), encoding="utf-8")
    return {event.text for event in planted}, texts


def main(out, trials):
    out.mkdir(parents=True, exist_ok=True)
    [source] = local_sources(["builtin:sotu"], out)
    rows = [
        row for row in map(json.loads, Path(source).read_text("utf-8").splitlines()) if row["year"] <= CUTOFF
    ]
    prose = [passage for row in rows for passage in split_passages(row["text"], 200)]
    write_text(out / "clean.jsonl", prose, 0, 0, 0)
    train_tokenizer(out / "clean.jsonl", out / "tokenizer", TokenizerSettings(vocab=VOCAB))
    for trial in trials:
        facts, mentions, seed = map(int, trial.replace(":", "x").split("x"))
        run = out / trial.replace(":", "-")
        planted, texts = write_text(run.with_suffix(".jsonl"), prose, facts, mentions, seed)
        tokens = sum(len(ids) + 1 for ids in Tokenizer(out / "tokenizer").encode(texts))
        settings = resolve(TrainSettings, overrides=[*MODEL, f"tokens={tokens}", f"seed={seed}"])
        outcome = train(run.with_suffix(".jsonl"), run, settings, tokenizer=out / "tokenizer")
        result = audit(run, AuditSettings(cutoff=CUTOFF, per_decade=1), run / "audit", overwrite=True)
        listed = {fact["fact"] for fact in result["known"]}
        print(
            f"{facts} facts x {mentions} mentions, seed {seed}: "
            f"{result['verdict']} (p {result['later']['p']:.4f}); "
            f"lists {len(listed & planted)} planted and {len(listed - planted)} other facts; knows "
            f"{result['earlier']['known']} of {result['earlier']['facts']} earlier; "
            f"{tokens:,} tokens, {outcome.seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or TRIALS)
