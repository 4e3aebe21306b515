"""`publish`: upload a checked export to the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, HfApi, errors, get_token

from erstwhile.artifacts import find_manifest, manifest_path
from erstwhile.corpus.fetch.hub import NETWORK_ERRORS
from erstwhile.errors import UserError, require_path
from erstwhile.export.exporting import altered_files, exported_files
from erstwhile.inference.loading import HUB_NAME


def publish(
    export: Path, repository: str, *, public: bool = False, overwrite: bool = False, dry_run: bool = False
) -> dict[str, Any]:
    """Only the export's own files go, in one commit. `repository` is OWNER/NAME, and is made if need be."""
    files = _files(export)
    if not HUB_NAME.fullmatch(repository):
        raise UserError(f"{repository!r} does not name a repository. Write OWNER/NAME.")
    result = {
        "repository": repository,
        "public": public,
        "files": list(files),
        "bytes": sum(file.stat().st_size for file in files.values()),
        "address": None,
    }
    if dry_run:
        return result
    if not get_token():
        raise UserError("You are not logged in to the hub. Run `hf auth login`, or set HF_TOKEN.")
    api = HfApi(library_name="erstwhile")
    with _explained(repository):
        address = api.create_repo(repository, private=not public, exist_ok=True)
        there = api.model_info(repository)
        if bool(there.private) == public:
            seen = "private" if public else "public"
            cure = "Change that on its page" if public else "Pass --public to upload there"
            raise UserError(f"{repository} exists, and is {seen}. {cure}, or choose another name.")
        if (
            taken := sorted(files.keys() & {each.rfilename for each in there.siblings or ()})
        ) and not overwrite:
            raise UserError(
                f"{repository} already has {', '.join(taken)}. Choose another name, or pass --overwrite."
            )
        additions = [CommitOperationAdd(name, file) for name, file in files.items()]
        api.create_commit(
            repository, additions, commit_message="Publish with Erstwhile", parent_commit=there.sha
        )
    return result | {"address": str(address)}


def describe_publication(result: dict[str, Any]) -> str:
    what = f"{', '.join(result['files'])} ({result['bytes'] / 1e6:,.1f} MB)"
    seen = "public" if result["public"] else "private"
    if result["address"] is None:
        return f"Would upload {what} to the {seen} repository {result['repository']}."
    return f"Uploaded {what} to {result['address']}, which is {seen}."


def _files(export: Path) -> dict[str, Path]:
    manifest = find_manifest(require_path(export))
    if manifest is None or "export" not in manifest.facts:
        raise UserError(
            f"{export} is no export. Make one with `erstwhile export MODEL --format hub --out DIR`."
        )
    files = exported_files(export, manifest)
    if altered := altered_files(export, manifest):
        raise UserError(
            f"{', '.join(altered)} in {export} changed since its check. Export it again with --overwrite."
        )
    return {file.name: file for file in (*files.values(), manifest_path(export))}


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except NETWORK_ERRORS as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403):
            raise UserError(
                f"The hub does not let you write to {repository}. Check its owner, and run `hf auth login` "
                "with a token that may write."
            ) from None
        raise UserError(
            f"The upload to {repository} failed ({status or type(error).__name__}). Check the connection, "
            "then run the command again; what arrived is not sent twice."
        ) from None
    except (errors.HFValidationError, ValueError) as error:
        raise UserError(f"The hub refuses {repository}: {error}") from None
