"""What trials read. Each corpus, tokenizer and token store is made once, and shared by all that need it."""

import json
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from erstwhile.artifacts import (
    Manifest,
    atomic,
    find_manifest,
    fingerprint,
    fingerprint_file,
    share,
    write_manifest,
)
from erstwhile.corpus.texts import Selection, Texts, open_texts
from erstwhile.errors import require_path
from erstwhile.evals.records import Record
from erstwhile.items.builtin import evaluation_texts
from erstwhile.model.device import choose_device
from erstwhile.pipeline.builtin import local_sources
from erstwhile.research.exam import Exam, Without, set_exam
from erstwhile.research.settings import Design, Plan
from erstwhile.tokenizer.codec import Tokenizer
from erstwhile.tokenizer.shards import encode_text
from erstwhile.tokenizer.training import train_tokenizer
from erstwhile.train.hardware import measure
from erstwhile.train.pretrain import estimate_plan
from erstwhile.train.processes import Processes
from erstwhile.train.settings import MAIN, Source
from erstwhile.train.sources import combined_vintage, estimated_tokens

EXAM, DATA = "exam", "data"


def begin(study: str, plan: Record) -> Record:
    """Set the exam, and say what the study reads and what its budget would choose."""
    asked, folder = Plan.model_validate(plan), Path(study)
    _corpus.cache_clear()
    _open.cache_clear()
    if asked.core:
        from erstwhile.evals.core.catalogue import choose_tasks

        choose_tasks(asked.core, asked.core.run_code)  # A mistake here must not wait for training.
    text = _text(folder, asked)
    texts = _open_sources(text, asked) if text else {}
    research, tuning = asked.research, asked.finetune
    given = [research.heldout, research.conversations, *(tuning.data if tuning else ())]
    files = [
        fingerprint_file(file)
        for path in map(require_path, filter(None, given))
        for file in (sorted(path.glob("*.json*")) if path.is_dir() else [path])
    ]
    base = Path(asked.base) if asked.base else None
    made = [find_manifest(each) for each in (base, base / "model") if each.is_dir()] if base else []
    pins = _pins(asked, texts)
    set_exam(folder / EXAM, asked, texts.get(MAIN))
    read = [each.fingerprint for each in (*texts.values(), *made) if each]
    return {"inputs": fingerprint(read, files), "exam": Exam(folder / EXAM).fingerprint, "pins": pins}


def _pins(design: Design, texts: dict[str, Texts]) -> Record:
    """Left to the budget, these would change with the length of a run or a moment's speed."""
    if not (settings := design.train):
        return {}
    combined_vintage(dict(texts), settings, {})
    device = Processes(choose_device(settings.machine.device))
    hardware = measure(settings.machine, device, timed=bool(settings.minutes))
    sizes = {name: estimated_tokens(each) for name, each in texts.items()}
    plan = estimate_plan(settings, hardware, sizes, design.tokenizer.vocab if design.tokenizer else None)
    pins = {"train.model.depth": plan.model.depth, "train.model.context": plan.model.context}
    pins |= {"train.batch": plan.batch, "tokenizer.vocab": plan.model.vocab}
    # In steps, a larger batch would be a larger budget.
    return pins | ({"train.tokens": plan.tokens} if settings.steps else {})


def prepare(study: str, design: Record) -> Record:
    """The design with token stores in place of its texts, and files in place of its [chat]."""
    asked, folder = Design.model_validate(design), Path(study)
    ready = asked.model_dump(mode="json", include={"base", "train", "finetune"})
    with FileLock(folder / f"{DATA}.lock"):
        text = _text(folder, asked) if asked.train or asked.chat else None
        if asked.train and text:
            stores = _token_stores(folder, text, asked)
            ready["tokens"] = str(stores[MAIN])
            ready["train"]["sources"] = {
                name: {"path": None if name == MAIN else str(stores[name])}
                | source.model_dump(include={"max_epochs", "modern"})
                for name, source in asked.train.sources.items()
            }
        if asked.finetune:
            ready["evaluation"] = [*evaluation_texts(), *Exam(folder / EXAM).wording()]
            if replayed := asked.finetune.replay_text:
                ready["finetune"]["replay_text"] = str(_replay(folder, replayed))
        if asked.chat and text:
            from erstwhile.synth.stage import build_chat_data

            out = _place(folder, "chat", str(text), asked.chat.model_dump(mode="json"))
            files = build_chat_data(text, out, asked.chat, ready["evaluation"], overwrite=True)
            ready["finetune"]["data"] += map(str, files)
    return ready


def _place(study: Path, kind: str, *identity: object) -> Path:
    return study / DATA / f"{kind}-{fingerprint(*identity)[:12]}"


def _text(study: Path, design: Design) -> Path | None:
    return (
        _corpus(study, design.model_dump_json(include={"sources", "corpus"}))
        if design.corpus
        else design.text
    )


@lru_cache
def _corpus(study: Path, spelled: str) -> Path:
    from erstwhile.corpus.build import build_corpus
    from erstwhile.corpus.settings import CorpusSettings

    asked, out = json.loads(spelled), _place(study, "corpus", spelled)
    if not out.exists() and (earlier := next((study / DATA).glob("corpus-*"), None)):
        share(earlier, out)  # Its scan spares reading the sources again.
    sources = local_sources(asked["sources"], study / DATA)
    build_corpus(sources, out, CorpusSettings.model_validate(asked["corpus"]), overwrite=True)
    return out


@lru_cache
def _open(path: Path, selection: str = "{}") -> Texts:
    texts = open_texts(path, Selection.model_validate_json(selection))
    texts.require_enough()
    return texts


def _open_sources(text: Path, design: Design) -> dict[str, Texts]:
    sources = {MAIN: Source()} | (design.train.sources if design.train else {})
    return {name: _open(each.path or text, json.dumps(each.conditions())) for name, each in sources.items()}


def _token_stores(study: Path, text: Path, design: Design) -> dict[str, Path]:
    assert design.tokenizer is not None
    texts = {name: Without(each, Exam(study / EXAM)) for name, each in _open_sources(text, design).items()}
    folder = _place(study, "tokenizer", texts[MAIN].fingerprint, design.tokenizer.model_dump())
    train_tokenizer(texts[MAIN], folder, design.tokenizer)
    tokenizer, stores = Tokenizer(folder), {}
    for name, each in texts.items():
        stores[name] = _place(study, "tokens", each.fingerprint, tokenizer.fingerprint)
        encode_text(each, tokenizer, stores[name])
    return stores


def _replay(study: Path, path: Path) -> Path:
    """The text to replay, less the exam's works."""
    texts = Without(_open(path), Exam(study / EXAM))
    out = _place(study, "replay", texts.fingerprint).with_suffix(".jsonl")
    if not find_manifest(out):
        with atomic(out) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps({"text": text}) + "\n" for text in texts.read())
        made = Manifest(kind="text", vintage=texts.vintage, settings={"split": "train"}, inputs={})
        write_manifest(out, made.model_copy(update={"fingerprint": fingerprint_file(out)}))
    return out
