"""A data set's files from the Hugging Face hub, through its own client."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import HfApi, errors
from huggingface_hub.hf_api import RepoFile

from erstwhile.corpus.fetch.transfer import Download, Fetched, run, spread
from erstwhile.corpus.readers.names import format_of, is_hidden, is_metadata
from erstwhile.errors import UserError

# Which HTTP library HTTPError comes from depends on the version of the client.
NETWORK_ERRORS = (vars(errors)["HTTPError"], errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled)


def fetch_hub(
    repository: str,
    out: Path,
    *,
    include: Sequence[str] = (),
    revision: str | None = None,
    limit: int | None = None,
    dry_run: bool = False,
) -> Fetched:
    """Download the files that can be read as text, or those of them that match a pattern in `include`."""
    api = HfApi(library_name="erstwhile")
    repository = repository.removeprefix("hf://").removeprefix("datasets/")
    with explained(repository):
        # One commit for all files, even if the data set changes during a long download.
        commit = api.dataset_info(repository, revision=revision).sha
        tree = api.list_repo_tree(repository, recursive=True, revision=commit, repo_type="dataset")
        sizes = {file.path: file.size for file in tree if isinstance(file, RepoFile)}
    readable = sorted(
        path for path in sizes if format_of(path)[0] and not is_hidden(path) and ".." not in path.split("/")
    )
    texts = [path for path in readable if not is_metadata(path)]
    chosen = [path for path in texts if not include or any(fnmatch(path, pattern) for pattern in include)]
    if not chosen:
        held = (
            f"Its files of text include {', '.join(texts[:3])}; mend --include."
            if texts
            else "Check its name."
        )
        raise UserError(f"{repository} has no such files. {held}")
    paths = [path for path in readable if is_metadata(path)] + spread(chosen, limit)

    def save(download: Download) -> None:
        with explained(repository):
            api.hf_hub_download(
                repository, download.address, repo_type="dataset", revision=commit, local_dir=out
            )

    return run([Download(path, out / path, sizes[path]) for path in paths], save, out, dry_run=dry_run)


@contextmanager
def explained(repository: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise UserError(
            f"{repository} is gated. Accept its terms on its page, then run `hf auth login`."
        ) from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{repository} has no such revision. Check --revision.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UserError(
            f"There is no data set {repository}. Check its OWNER/NAME, "
            "or run `hf auth login` if it is private."
        ) from None
    except NETWORK_ERRORS as error:
        raise UserError(
            f"The hub gave no usable answer for {repository} ({type(error).__name__}). Check the connection, "
            "then run the command again; finished files are kept."
        ) from None
