"""Gives each case a process and a folder of its own, since backends crash, keep state and leave files."""

from __future__ import annotations

import contextlib
import gc
import importlib
import multiprocessing
import os
import signal
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

from .case import Case, Crash

# A fork inherits the loaded backend, which costs more to import than most cases do to run.
CONTEXT: Any = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")
LONGEST_REASON = 2000


def describe(stage: str, error: BaseException) -> str:
    if isinstance(error, SystemError) and error.__cause__:
        # An extension that mishandles its own exception.
        error = error.__cause__
    text = f"exit status {error.code}" if isinstance(error, SystemExit) else str(error)
    return f"{stage}: {' '.join(text.split()) or type(error).__name__}"[:LONGEST_REASON]


def describe_crash(status: int) -> str:
    return f"crash: signal {-status}" if status < 0 else f"crash: exit status {status}"


def run_case(module: str, paths: list[Path], folder: str, reply: Connection) -> None:
    """Runs in the child, and sends the reason for a failure, or None."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    os.chdir(folder)
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    case = Case(paths[0])
    reason = None
    try:
        case.read(paths[1])
        case.write(paths[2], importlib.import_module(module).run(case))
    except Crash as crash:
        reason = describe_crash(crash.status)
    except BaseException as error:  # Converters refuse a model by exiting.
        reason = describe(case.stage, error)
    sys.stdout.flush()
    reply.send(reason)


class Runner:
    def __init__(self, backend: ModuleType, timeout: float | None) -> None:
        self.backend = backend
        self.timeout = timeout
        self.is_warm = False
        if sys.platform != "win32":
            import resource

            # Crashes are routine here, and a core dump takes longer than many cases.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def run(self, request: list[str]) -> str | None:
        """Returns the reason for a failure, a crash and a hang included, or None."""
        if len(request) != 3:
            return "request: expected three paths separated by tabs"
        paths = [Path(path).absolute() for path in request]
        try:
            scratch = self.make_folder(paths[2].parent)
        except (OSError, ValueError) as error:
            return describe("outputs", error)
        with scratch as folder:
            if not self.is_warm:
                self.warm_up(folder)
            return self.run_in_child(paths, folder)

    @staticmethod
    def make_folder(parent: Path) -> tempfile.TemporaryDirectory[str]:
        # The outputs may be a writable file, such as /dev/null, in a folder that is not.
        is_closed = parent.is_dir() and not os.access(parent, os.W_OK)
        return tempfile.TemporaryDirectory(prefix="runner-", dir=None if is_closed else parent)

    def warm_up(self, folder: str) -> None:
        if hasattr(self.backend, "warm_up"):
            home = os.getcwd()
            os.chdir(folder)
            # It only saves time. Whatever is wrong will show in the case.
            with contextlib.suppress(Exception):
                self.backend.warm_up()
            os.chdir(home)
        # A collection in a child would otherwise walk, and so copy, all that was imported.
        gc.freeze()
        self.is_warm = True

    def run_in_child(self, paths: list[Path], folder: str) -> str | None:
        receiver, sender = CONTEXT.Pipe(duplex=False)
        child = CONTEXT.Process(target=run_case, args=(self.backend.__name__, paths, folder, sender))
        child.start()
        sender.close()
        try:
            if not receiver.poll(self.timeout):
                return f"timeout: no result after {self.timeout:g} s"
            reason: str | None = receiver.recv()
            return reason
        except EOFError:
            child.join()
            return describe_crash(child.exitcode)
        finally:
            child.kill()
            child.join()
            child.close()
            receiver.close()
