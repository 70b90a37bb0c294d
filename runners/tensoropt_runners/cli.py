"""The command line. It imports neither NumPy nor a backend at first, so that it can say how to install them."""

from __future__ import annotations

import argparse
import importlib
import os
import shlex
import signal
import sys
from types import ModuleType

# The arguments of `pip install`, with the versions that the built-in profiles describe.
REQUIREMENTS = {
    "opencv": "opencv-python-headless==5.0.0.93",
    "openvino": "openvino==2026.5.1",
    "tract": "tract==0.23.9",
    "mnn": "MNN==3.6.1",
    # pnnx depends on PyTorch, which its converter does not need for ONNX.
    "ncnn": "--no-deps pnnx==20261020 ncnn numpy",
    "qnn": "onnxruntime-qnn==2.7.0",
    "litert": "onnx2tf==2.6.9",
    "onnxruntime": "onnxruntime",
}

# Libraries read these as they load: one thread, no usage reports, and no backtraces or progress bars in messages.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RUST_BACKTRACE": "0",
    "RUST_LIB_BACKTRACE": "0",
    "TQDM_DISABLE": "1",
}


def load_backend(name: str) -> ModuleType:
    """Exits with 2 if the backend does not load."""
    os.environ.update(ENVIRONMENT)
    try:
        importlib.import_module("numpy")
        return importlib.import_module(f"{__package__}.backends.{name}")
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        which = " (it needs Python 3.12)" if name == "litert" and sys.version_info < (3, 12) else ""
        command = f"{shlex.quote(sys.executable)} -m pip install {REQUIREMENTS[name]}"
        print(f"{name} is not installed{which}; install it with: {command}", file=sys.stderr)
        sys.exit(2)


def take_stream(descriptor: int, replacement: int) -> int:
    """Returns a private copy of a standard stream, so that no backend can read requests or write answers."""
    private = os.dup(descriptor)
    os.dup2(replacement, descriptor)
    return private


def parse_arguments(name: str | None, timeout: float | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=f"Runs ONNX models on {name or 'a backend'}. Inputs and outputs are .npz files keyed by name."
    )
    parser.set_defaults(name=name, timeout=timeout)
    if name is None:
        parser.add_argument("name", choices=REQUIREMENTS)
    parser.add_argument("paths", nargs="*", metavar="MODEL INPUTS OUTPUTS")
    parser.add_argument(
        "--serve",
        action="store_true",
        help="read the three paths, separated by tabs, from each line of stdin, "
        "and answer each with a line: 'ok' or 'error: reason'",
    )
    if timeout is not None:
        parser.add_argument("--timeout", type=float, help=f"seconds per case (default {timeout:g})")
    parser.add_argument("--version", action="store_true", help="print the backend's version")
    args = parser.parse_args()
    if not args.version and len(args.paths) != (0 if args.serve else 3):
        parser.error("give either MODEL INPUTS OUTPUTS or --serve")
    if args.timeout is not None and not args.timeout > 0:
        parser.error("--timeout must be a positive number of seconds")
    return args


def main(name: str | None = None, timeout: float | None = None) -> str | None:
    """Returns why a single case failed. A `name` fixes the backend; a `timeout` is the default of that option."""
    args = parse_arguments(name, timeout)
    answers = open(take_stream(1, 2), "w", encoding="utf-8", errors="replace", buffering=1)
    requests = open(take_stream(0, os.open(os.devnull, os.O_RDONLY)), "rb")
    backend = load_backend(args.name)
    if args.version:
        print(backend.version(), file=answers)
        return None

    from .isolation import Runner

    # Unwinding ends the case's process and removes its folder.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    runner = Runner(backend, args.timeout)
    if not args.serve:
        return runner.run(args.paths)
    for line in requests:
        reason = runner.run(os.fsdecode(line).rstrip("\r\n").split("\t"))
        print("ok" if reason is None else f"error: {reason}", file=answers)
    return None
