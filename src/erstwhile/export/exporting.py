"""`export`: write a model in another form, check it, and only then give it its name."""

from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from erstwhile.artifacts import (
    Manifest,
    OutOfDateError,
    Vintage,
    atomic,
    find_manifest,
    fingerprint,
    fingerprint_file,
    manifest_path,
    remove,
    write_manifest,
)
from erstwhile.errors import UserError
from erstwhile.export import hub_folder, ollama
from erstwhile.export.checks import check_folder, check_gguf
from erstwhile.export.gguf_file import require_holdable, write_gguf
from erstwhile.export.settings import ExportSettings, Format
from erstwhile.export.source import Source, model_folder, open_source

_NAMES = {"gguf": "model.gguf", "ollama": "ollama", "hub": "hub"}
_EDITABLE = (hub_folder.CARD, ollama.MODELFILE)


def export_model(
    model: Path | str,
    out: Path,
    form: Format = "gguf",
    settings: ExportSettings | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`model` is a run, a model folder or a hub name. `out` is a file for GGUF, and otherwise a folder."""
    settings, folder = settings or ExportSettings(), model_folder(model)
    if folder.resolve().is_relative_to(out.resolve()):
        raise UserError(f"{out} holds the model itself. Choose another --out.")
    request = _request(folder, form, settings)
    if done := _earlier(out, request, form, overwrite):
        return {"out": out, **done.facts["export"]}
    source = open_source(folder)
    with atomic(out) as scratch:
        facts = _write(source, scratch, form, settings)
        files = sorted(scratch.iterdir()) if scratch.is_dir() else [scratch]
        facts |= {
            "bytes": sum(file.stat().st_size for file in files),
            "files": {file.name: fingerprint_file(file) for file in files},
        }
        content = request.fingerprint or fingerprint(facts["files"])
        manifest = request.model_copy(
            update={"fingerprint": content, "facts": request.facts | {"export": facts}}
        )
        if scratch.is_dir():
            write_manifest(scratch, manifest)
        remove(manifest_path(out))
        remove(out)
    if out.is_file():
        write_manifest(out, manifest)
    return {"out": out, **facts}


def export_all(model: Path, folder: Path, settings: ExportSettings) -> list[dict[str, Any]]:
    """A recipe's stage: each of its formats, in `folder`."""
    return [
        export_model(model, folder / _NAMES[form], form, settings, overwrite=True)
        for form in settings.formats
    ]


def describe_export(facts: dict[str, Any]) -> str:
    return (
        f"{facts['out']} is ready ({facts['bytes'] / 1e6:,.1f} MB). Checked against the model: "
        f"{', '.join(facts['checked'])}. It diverges by {facts['divergence']:.1e} nats a token."
    )


def _write(source: Source, scratch: Path, form: Format, settings: ExportSettings) -> dict[str, Any]:
    if form == "hub":
        hub_folder.write_folder(source, scratch, settings)
        return check_folder(scratch, source)
    require_holdable(source)
    if form == "ollama":
        scratch.mkdir()
        (scratch / ollama.MODELFILE).write_text(ollama.modelfile(source), encoding="utf-8")
        scratch /= ollama.WEIGHTS
    write_gguf(source, scratch, settings.precision, settings.name, settings.license)
    return check_gguf(scratch, source)


def _request(folder: Path, form: Format, settings: ExportSettings) -> Manifest:
    """A hub folder is still a model, and keeps that model's record."""
    made = find_manifest(folder) or Manifest(kind="model", vintage=Vintage(), settings={}, inputs={})
    if form != "hub":
        made = Manifest(kind="export", vintage=made.vintage, settings={}, inputs={})
    files = [*hub_folder.model_files(folder), folder / hub_folder.CARD]
    stored = made.model_dump(mode="json")
    stored["settings"]["export"] = settings.model_dump(exclude={"formats"}) | {"format": form}
    stored["inputs"]["exported model"] = fingerprint([fingerprint_file(f) for f in files if f.is_file()])
    return Manifest.model_validate(_without_folders(stored))


def _without_folders(value: Any) -> Any:
    """An export is for strangers, who need not learn the layout of its maker's disk."""
    if isinstance(value, dict):
        return {_without_folders(key): _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_folders(each) for each in value]
    paths = [PurePosixPath(value), PureWindowsPath(value)] if isinstance(value, str) else []
    return next((path.name for path in paths if path.is_absolute()), value)


def _earlier(out: Path, request: Manifest, form: Format, overwrite: bool) -> Manifest | None:
    """The same export, if it is there already. Anything but an export is never replaced."""
    wants_file = form == "gguf"
    if not out.exists():
        return None
    if out.is_file() != wants_file:
        needed = f"a file, such as {out / _NAMES['gguf']}" if wants_file else "a folder"
        raise UserError(f"--out {out} must be {needed} for this format.")
    if out.is_dir() and not any(out.iterdir()):
        return None
    found = find_manifest(out)
    if found is None or "export" not in found.facts:
        if not (wants_file and _is_gguf(out)):
            raise UserError(f"{out} is there already, and is no export. Choose another --out.")
        change = "nothing says what it was made from"
    elif found.settings != request.settings:
        change = "its settings differ"
    elif (found.inputs, found.vintage) != (request.inputs, request.vintage):
        change = "it was made from another model"
    elif altered := altered_files(out, found):
        change = f"{', '.join(altered)} changed since"
    else:
        return found
    if found and out.is_dir() and (work := _users_work(out, found)):
        raise UserError(
            f"{out} is out of date ({change}), but it holds work of yours: {', '.join(work[:8])}. "
            "Move that out of the folder, or choose another --out."
        )
    if not overwrite:
        raise OutOfDateError(out, "export", [change])
    return None


def exported_files(export: Path, manifest: Manifest) -> dict[str, Path]:
    """By the names that they were written under."""
    return {
        name: export / Path(name).name if export.is_dir() else export
        for name in manifest.facts["export"]["files"]
    }


def altered_files(export: Path, manifest: Manifest) -> list[str]:
    """Those that are no longer as they were checked. The card and the Modelfile may be edited."""
    return [
        name
        for name, file in exported_files(export, manifest).items()
        if not file.is_file() or (name not in _EDITABLE and _is_changed(file, name, manifest))
    ]


def _users_work(folder: Path, manifest: Manifest) -> list[str]:
    """What was added to an export, or edited in it."""
    own = {*manifest.facts["export"]["files"], manifest_path(folder).name}
    return sorted(
        entry.name
        for entry in folder.iterdir()
        if entry.name not in own or (entry.name in _EDITABLE and _is_changed(entry, entry.name, manifest))
    )


def _is_changed(file: Path, name: str, manifest: Manifest) -> bool:
    return bool(fingerprint_file(file) != manifest.facts["export"]["files"][name])


def _is_gguf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"GGUF"
