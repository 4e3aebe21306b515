"""The published tasks: which there are, and where their data comes from. None of it ships with Erstwhile."""

import difflib
import json
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from erstwhile.artifacts import atomic, write_text
from erstwhile.errors import UserError
from erstwhile.evals.core.bundle import Kind, Task, read_bundle
from erstwhile.evals.core.settings import BundleSettings
from erstwhile.progress import say

ORIGINAL = "https://karpathy-public.s3.us-west-2.amazonaws.com/eval_bundle.zip"
VINTAGE, VINTAGE_RELEASE = "jbduran/vintage-core", "v1.0.0"
EXTRAS = (
    "https://raw.githubusercontent.com/croqaz/vintage-LLM/"
    "692da74c0d1f376abf0227f0aa361485df62bb2b/bench/data/eval_data"
)

COMMON = (
    *("hellaswag_zeroshot", "jeopardy", "bigbench_qa_wikidata", "arc_easy", "arc_challenge", "copa"),
    *("commonsense_qa", "piqa", "openbook_qa", "lambada_openai", "hellaswag", "winograd", "winogrande"),
    *("agi_eval_lsat_ar", "bigbench_operators", "bigbench_repeat_copy_logic", "squad", "coqa", "boolq"),
    "bigbench_language_identification",
)
"""The 20 tasks that CORE and Vintage CORE share."""
CORRECTED = {"commonsense_qa": 0.403, "agi_eval_lsat_ar": 0.25, "bigbench_language_identification": 0.25}
"""DCLM's later baselines. nanochat keeps the first ones, which pay a model for guessing."""
EXTRA: dict[str, tuple[Kind, str, int, float]] = {
    "basic_math": ("language_modeling", "", 10, 0.0),
    "vintage_qa": ("language_modeling", "vintage", 0, 0.0),
    "hist_llm": ("multiple_choice", "history", 4, 0.25),
}
"""Each one's kind, folder at its source, shots and baseline."""
CHAT = {
    "ARC-Easy": ("allenai/ai2_arc", "ARC-Easy", 0.25),
    "ARC-Challenge": ("allenai/ai2_arc", "ARC-Challenge", 0.25),
    "MMLU": ("cais/mmlu", "all", 0.25),
    "GSM8K": ("openai/gsm8k", "main", 0.0),
    "HumanEval": ("openai/openai_humaneval", "openai_humaneval", 0.0),
}
"""Each one's data set on the hub, its subset, and its baseline."""
_GROUPS = {"common": COMMON, "extra": tuple(EXTRA), "chat": tuple(CHAT)}


def choose_tasks(settings: BundleSettings, run_code: bool = False) -> tuple[list[Task], dict[str, str]]:
    """The tasks, with their files at hand, and why each other member of a group is left out."""
    asked = [name.lower() for name in settings.tasks] or ["all"]
    outside = {name.lower() for name in ("extra", "chat", *EXTRA, *CHAT)}
    needs_bundle = settings.bundle or not outside.issuperset(asked)
    bundle = read_bundle(settings.bundle or _published(settings)) if needs_bundle else {}
    known = {name.lower(): (name,) for name in (*bundle, *EXTRA, *CHAT)}
    groups = {"all": tuple(bundle), **_GROUPS}
    tasks, skipped = {}, {}
    for word in asked:
        if word not in known and word not in groups:
            near = difflib.get_close_matches(word, [*known, *groups], n=1)
            cure = f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join([*groups, *known])}."
            raise UserError(f"The bundle has no task {word}. {cure}")
        for name in known.get(word) or groups[word]:
            if name == "HumanEval" and not run_code:
                skipped[name] = "it runs the model's programs, which takes --run-code"
            elif name in bundle and bundle[name].file.is_file():
                tasks[name] = bundle[name]
            elif name in CHAT or (name in EXTRA and word != "all"):
                tasks[name] = _outside_task(name, _downloads(settings))
            else:
                skipped[name] = f"{bundle[name].file} is missing" if name in bundle else "the bundle lacks it"
            if name in skipped and word in known and name not in tasks:
                raise UserError(f"{name} cannot be scored: {skipped[name]}. Mend that, or leave it out.")
    if not tasks:
        raise UserError("The bundle has none of those tasks' files. Check its eval_data folder, and --tasks.")
    return list(tasks.values()), {name: why for name, why in skipped.items() if name not in tasks}


def arithmetic() -> Iterator[dict[str, str]]:
    """All four operations on one to ten. Subtraction and division undo the others, so answers are whole."""
    for first, second in product(range(1, 11), repeat=2):
        for left, sign, answer in (
            (first, "+", first + second),
            (first + second, "-", first),
            (first, "*", first * second),
            (first * second, "/", first),
        ):
            yield {"context": f"{left} {sign} {second} =", "continuation": str(answer)}


def _downloads(settings: BundleSettings) -> Path:
    from huggingface_hub import cached_assets_path

    return settings.downloads or cached_assets_path("erstwhile", "benchmarks", "core")


def _published(settings: BundleSettings) -> Path:
    folder = _downloads(settings) / settings.download
    if folder.is_dir():
        return folder
    with atomic(folder) as scratch:
        if settings.download == "original":
            archive = _download(ORIGINAL, folder.with_suffix(".zip"))
            try:
                with zipfile.ZipFile(archive) as packed:
                    packed.extractall(scratch.parent)
            except zipfile.BadZipFile:
                raise UserError(f"{ORIGINAL} gave no archive. Try again, or give --bundle DIR.") from None
            finally:
                archive.unlink()
            (scratch.parent / "eval_bundle").rename(scratch)
        else:
            _from_hub(VINTAGE, VINTAGE_RELEASE, f"{settings.download}/*", scratch.parent)
            read_bundle(scratch)
    return folder


def _outside_task(name: str, downloads: Path) -> Task:
    if name in CHAT:
        repository, subset, baseline = CHAT[name]
        if not (folder := downloads / name).is_dir():
            with atomic(folder) as scratch:
                _from_hub(repository, None, f"{subset}/test-*.parquet", scratch.with_name("hub"))
                (scratch.with_name("hub") / subset).rename(scratch)
        if not (files := sorted(folder.glob("*.parquet"))):
            raise UserError(f"{folder} has no Parquet file. Delete the folder, and it is downloaded again.")
        return Task(name, "multiple_choice" if baseline else "language_modeling", files[0], baseline=baseline)
    kind, shelf, shots, baseline = EXTRA[name]
    file = downloads / f"{name}.jsonl"
    if shelf:
        _download(f"{EXTRAS}/{shelf}/{file.name}", file)
    else:
        write_text(file, "".join(json.dumps(row) + "\n" for row in arithmetic()))
    return Task(name, kind, file, shots, baseline=baseline)


def _download(address: str, file: Path) -> Path:
    from erstwhile.corpus.fetch.transfer import Client, Download

    if not file.is_file():
        say(f"Downloading {address}")
        try:
            Client(address, pause=0.2).save(Download(address, file))
        except UserError as error:
            raise UserError(f"{error} A copy of your own can be given with --bundle DIR.") from None
    return file


def _from_hub(repository: str, revision: str | None, pattern: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    from erstwhile.corpus.fetch.hub import explained

    say(f"Downloading {pattern} from {repository}")
    with explained(repository):
        snapshot_download(
            repository, repo_type="dataset", revision=revision, allow_patterns=pattern, local_dir=folder
        )
