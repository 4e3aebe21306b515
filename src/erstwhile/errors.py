"""The one error that users are meant to see."""

from pathlib import Path


class UserError(Exception):
    """A mistake that the user can mend. Its message names the cause and the cure."""


def require_path(path: Path, cure: str = "Check the spelling and the working directory.") -> Path:
    if not path.exists():
        raise UserError(f"{path} does not exist. {cure}")
    return path
