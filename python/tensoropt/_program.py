"""Runs the program, and turns its exit status into an exception."""

from __future__ import annotations

import json
import os
import subprocess
import warnings
from typing import Any

from ._errors import Error, InputError, InternalError, ModelWarning, TargetError, VerificationError


def program_path() -> str:
    return os.environ.get("TENSOROPT_PROGRAM") or os.path.join(os.path.dirname(__file__), "bundle/bin/tensoropt")


def _failure(status: int, message: str, details: dict[str, Any]) -> Error:
    if status == 1:
        was_compared = "verdict" in details or "verification" in details
        return (VerificationError if was_compared else TargetError)(message, details)
    if status == 2:
        unread = [model["error"] for model in details.get("models", []) if model.get("error")]
        return InputError(message or "\n".join(unread), details)
    return InternalError(message or f"tensoropt ended with status {status}", details)


def run(arguments: list[str], *, may_fail_check: bool = False) -> dict[str, Any]:
    """Returns the JSON that the command prints."""
    command = [program_path(), *arguments, "--format=json"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from error
    try:
        details: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        details = {}
    errors = []
    for line in done.stderr.decode(errors="replace").splitlines():
        if line.startswith("tensoropt: warning: "):
            warnings.warn(line.removeprefix("tensoropt: warning: "), ModelWarning, stacklevel=3)
        else:
            errors.append(line.removeprefix("tensoropt: error: "))
    if details and (done.returncode == 0 or (done.returncode == 1 and may_fail_check)):
        return details
    raise _failure(done.returncode, "\n".join(errors), details)
