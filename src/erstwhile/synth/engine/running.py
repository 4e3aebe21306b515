"""`synth run`: one task over one input, with any model."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from erstwhile.artifacts import Manifest, Vintage, find_manifest, fingerprint, read_manifest
from erstwhile.corpus.build import build_corpus
from erstwhile.corpus.settings import CorpusSettings
from erstwhile.corpus.summary import describe as describe_corpus
from erstwhile.errors import UserError, require_path
from erstwhile.synth import datasets
from erstwhile.synth.engine import documents, revising, writing
from erstwhile.synth.engine.caller import Estimate, Spending, open_caller
from erstwhile.synth.engine.job import Job, Work
from erstwhile.synth.engine.settings import SynthSettings
from erstwhile.synth.engine.task import Method, load_task, task_file

METHODS: dict[Method, Callable[[Job], Work[Any, Any]]] = {
    "question": writing.questions,
    "pairs": writing.pairs,
    "grow": writing.growth,
    "restyle": revising.restyling,
    "enrich": revising.enriching,
    "grade": revising.grading,
    "rewrite": documents.rewrites,
    "complete": documents.completions,
    "quality": documents.quality,
}
READ_A_FILE, MAKE_A_CORPUS, GRADE = (
    ("grow", "restyle", "enrich", "grade"),
    ("rewrite", "complete"),
    ("grade", "quality"),
)


@dataclass(frozen=True)
class Synthesis:
    out: Path
    manifest: Manifest
    spent: Spending
    corpus: Manifest | None = None
    """Where the task makes a corpus: that which was built from the texts."""

    def as_dict(self) -> dict[str, Any]:
        facts = self.manifest.facts | ({"corpus": self.corpus.facts} if self.corpus else {})
        return {
            "out": self.out,
            "vintage": self.manifest.vintage.model_dump(),
            "spent": asdict(self.spent),
        } | facts

    def describe(self) -> str:
        manifest, spent = self.manifest, self.spent
        if manifest.kind == datasets.KIND:
            made = datasets.describe(manifest, self.out)
        else:
            facts = manifest.facts
            made = f"{self.out}: {facts['documents']:,} documents; {manifest.vintage.describe()}."
            made += "".join(f"\n{count:>10,}  dropped: {rule}" for rule, count in facts["dropped"].items())
        cost = f", ${spent.dollars:,.2f}" if spent.dollars else ""
        paid = (
            f"{spent.calls:,} requests ({spent.tokens_in:,} tokens in, {spent.tokens_out:,} out{cost}), "
            f"and {spent.cached:,} from the cache."
        )
        return "\n".join([made, *([describe_corpus(self.corpus.facts)] if self.corpus else []), paid])


def synthesize(
    task: str | Path,
    source: Path,
    model: str,
    out: Path,
    settings: SynthSettings | None = None,
    *,
    cache: Path | None = None,
    check: Callable[[str], object] | None = None,
    evaluation: Sequence[str] = (),
    overwrite: bool = False,
) -> Synthesis:
    """Called again, it takes what it has paid for from the cache, which by default lies beside `out`.

    `check` sees each reply after the task's own check, and may raise RejectedError.
    """
    settings, out = settings or SynthSettings(), out.resolve() if out.name in ("", "..") else out
    if out.resolve() == source.resolve():
        raise UserError(f"{source} is the input, which is never changed. Choose another --out.")
    with (
        _job(task, source, model, cache or cache_beside(out), settings, check) as (job, request),
        closing(_outcomes(job)) as outcomes,
    ):
        if job.task.method in MAKE_A_CORPUS:
            return _corpus(job, outcomes, request, out, overwrite)
        if job.task.method == "quality":
            stated = {"kind": "corpus export", "settings": request.settings | {"split": "train"}}
            write = partial(_write_documents, outcomes)
            manifest = datasets.write_file(out, request.model_copy(update=stated), write, overwrite)
        else:
            manifest = datasets.write_rows(
                out,
                outcomes,
                vintage=request.vintage,
                settings=request.settings,
                inputs=request.inputs,
                screening=job.settings,
                evaluation=evaluation,
                overwrite=overwrite,
            )
        return Synthesis(out, manifest, job.caller.spent)


def estimate(
    task: str | Path, source: Path, model: str, cache: Path, settings: SynthSettings | None = None
) -> Estimate:
    """Work only the sample. A run with the same cache does not pay for it again."""
    with _job(task, source, model, cache, settings or SynthSettings(), None) as (job, _):
        work = METHODS[job.task.method](job)
        return job.caller.estimate(work.do, work.items, work.total)


def cache_beside(out: Path) -> Path:
    return out.with_name(f"{out.name}.calls")


@contextmanager
def _job(
    task: str | Path,
    source: Path,
    model: str,
    cache: Path,
    settings: SynthSettings,
    check: Callable[[str], object] | None,
) -> Iterator[tuple[Job, Manifest]]:
    loaded, name = load_task(task), task_file(task).stem
    vintage, content = _provenance(source, name, loaded.method)
    if vintage.cutoff and settings.cutoff not in (None, vintage.cutoff):
        raise UserError(
            f"{source} has the cutoff {vintage.cutoff}, which its offspring keep. Leave out --cutoff."
        )
    vintage = vintage.model_copy(update={"cutoff": vintage.cutoff or settings.cutoff})
    if vintage.cutoff is None and loaded.method not in GRADE:
        raise UserError(f"{source} does not say which year it is for. Add --cutoff YEAR.")
    if made := find_manifest(source):
        settings = settings.model_copy(update=dict(settings.screening_of(made)))
    with open_caller(model, cache, settings.calls) as caller:
        stated = settings.model_dump(mode="json", exclude={"calls", "evaluation"}) | {
            "attempts": settings.calls.attempts
        }
        inputs = {
            "source": content,
            "task": fingerprint(loaded.model_dump(mode="json")),
            "model": caller.identity,
        }
        inputs |= {"check": getattr(check, "__qualname__", "unnamed")} if check else {}
        request = Manifest(
            kind="set of synthetic texts",
            vintage=vintage if loaded.method in GRADE else _written_by(caller.vintage, vintage),
            settings={"task": name, **stated},
            inputs=inputs,
        )
        yield Job(name, loaded, source, settings, vintage.cutoff, caller, check), request


def _provenance(source: Path, name: str, method: Method) -> tuple[Vintage, str]:
    if require_path(source).is_dir() == (method in READ_A_FILE):
        wanted = (
            "a file of questions or chat data" if method in READ_A_FILE else "a folder from `corpus build`"
        )
        raise UserError(f"The task {name} cannot read {source}. Give it {wanted}.")
    if method in READ_A_FILE:
        return datasets.provenance(source)
    manifest = read_manifest(source, "corpus")
    return manifest.vintage, str(manifest.fingerprint)


def _written_by(writer: Vintage, source: Vintage) -> Vintage:
    """To this source, a vintage model of a later year is as modern as any."""
    if (writer.cutoff or 0) > (source.cutoff or 0):
        writer = writer.model_copy(update={"cutoff": None, "modern_model": True})
    return Vintage.of({"the source": source, "the model": writer}, source.cutoff)


def _outcomes(job: Job) -> Generator[Any, None, None]:
    work = METHODS[job.task.method](job)
    for item, result in job.caller.map(work.do, work.items, job.name.capitalize(), work.total):
        yield from work.collect(item, result)


def _write_documents(
    outcomes: Iterable[documents.Judged], kept_path: Path, dropped_path: Path
) -> dict[str, Any]:
    count, rules = 0, Counter[str]()
    with kept_path.open("wb") as kept, dropped_path.open("wb") as dropped:
        for document, rejection in outcomes:
            if rejection:
                rules[rejection.rule] += 1
                dropped.write(orjson.dumps(rejection._asdict() | {"row": document}) + b"\n")
            else:
                count += 1
                kept.write(orjson.dumps(document) + b"\n")
    return {"documents": count, "dropped": dict(rules.most_common())}


def _corpus(
    job: Job, outcomes: Iterable[documents.Judged], request: Manifest, out: Path, overwrite: bool
) -> Synthesis:
    """The texts go through an ordinary build, and so through the detector. None is held out for scoring."""
    assert job.cutoff is not None
    texts = out.with_name(f"{out.name}.texts.jsonl")
    unchecked = request.model_copy(update={"vintage": request.vintage.model_copy(update={"verified": False})})
    manifest = datasets.write_file(texts, unchecked, partial(_write_documents, outcomes), overwrite)
    if not manifest.facts["documents"]:
        raise UserError(
            f"No text passed the task's check; {datasets.dropped_path(texts)} says why. Try a larger model, "
            "or more items, with --overwrite."
        )
    settings = CorpusSettings(cutoff=job.cutoff, heldout=0, anachronisms=job.settings.anachronisms)
    corpus = build_corpus([texts], out, settings, overwrite=overwrite)
    return Synthesis(out, manifest.model_copy(update={"vintage": corpus.vintage}), job.caller.spent, corpus)
