from __future__ import annotations

from typing import Any


class Error(Exception):
    """The base of tensoropt's exceptions. `details` is the JSON that the program printed, if any."""

    def __init__(self, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.details = details or {}


class CheckError(Error):
    """Exit status 1: a check failed, and nothing was written."""


class TargetError(CheckError):
    """The model cannot be made legal for the target."""


class VerificationError(CheckError):
    """The two models differ, or could not be run."""


class InputError(Error, ValueError):
    """Exit status 2: a file or an option is at fault."""


class InternalError(Error):
    """Exit status 3: a bug in tensoropt. Also raised if the program is killed."""


class ModelWarning(UserWarning):
    """Something that the program warned of."""
