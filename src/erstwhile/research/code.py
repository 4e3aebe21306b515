"""Changes to Erstwhile's own code. They live in the ledger and in scratch copies, never in the install."""

import difflib
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from erstwhile.artifacts import fingerprint, fingerprint_file
from erstwhile.errors import UserError

PACKAGE = Path(__file__).parents[1]
_KEEPERS = {"loop", "sitting", "plan", "pretrain", "sources", "settings", "release", "folder", "checkpoints"}
"""They count the budget, guard the cutoff or write the model."""


def sources(package: Path) -> dict[str, str]:
    """The fingerprint of each file of code."""
    return {path.relative_to(package).as_posix(): fingerprint_file(path) for path in package.rglob("*.py")}


def installed_version() -> str:
    return f"{version('erstwhile')}+{fingerprint(sources(PACKAGE))[:10]}"


def commit() -> str | None:
    """Where Erstwhile runs from a clone of its repository."""
    clone = PACKAGE.parents[1]
    if not ((clone / ".git").exists() and PACKAGE.parent.name == "src" and shutil.which("git")):
        return None
    asked = subprocess.run(["git", "-C", clone, "rev-parse", "HEAD"], capture_output=True, check=False)
    return asked.stdout.decode().strip() or None


def require_editable(names: Iterable[str]) -> None:
    files = [path for part in ("train", "model") for path in sorted((PACKAGE / part).glob("[a-z]*.py"))]
    editable = [path.relative_to(PACKAGE).as_posix() for path in files if path.stem not in _KEEPERS]
    if others := [name for name in names if name not in editable]:
        raise UserError(
            f"research.proposer.code cannot include {others[0]}: the scoring and the budget stay out of a "
            f"proposer's reach. Choose from: {', '.join(editable)}."
        )


def read_code(name: str, changed: Mapping[str, str]) -> str:
    return changed[name] if name in changed else (PACKAGE / name).read_text(encoding="utf-8")


def check_out(folder: Path, changed: Mapping[str, str]) -> Path:
    """A copy of the package, with the changed files, as `folder/erstwhile`."""
    require_editable(changed)
    copy = Path(shutil.copytree(PACKAGE, folder / PACKAGE.name))
    for name, text in changed.items():
        (copy / name).write_text(text, encoding="utf-8")
    return copy


def patch(changed: Mapping[str, str], before: Mapping[str, str]) -> str:
    """For `git apply` in a clone."""
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for name, text in changed.items()
        for line in difflib.unified_diff(
            read_code(name, before).splitlines(keepends=True),
            text.splitlines(keepends=True),
            f"a/src/erstwhile/{name}",
            f"b/src/erstwhile/{name}",
        )
    )
