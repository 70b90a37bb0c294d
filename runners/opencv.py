"""Runs ONNX models on OpenCV's DNN module, for `tensoropt probe`.

Inputs and outputs are .npz files keyed by tensor name. Outputs keep the shape and
element type that OpenCV gave them.
"""

import argparse
import multiprocessing
import os
import sys
import zipfile
from multiprocessing.connection import Connection
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

# A fork inherits the imported cv2, which costs more to load than most cases do to run.
CAN_FORK = "fork" in multiprocessing.get_all_start_methods()


def read_tensors(path: str) -> Tensors:
    with np.load(path) as archive:
        return {name: archive[name] for name in archive.files}


def write_tensors(path: str, tensors: Tensors) -> None:
    # np.savez would take a tensor named "file" for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name, tensor in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(tensor, order="C"))


def as_blob(tensor: NDArray[Any]) -> NDArray[Any]:
    if cv2.getVersionMajor() < 5:
        # OpenCV 4 holds every tensor as float.
        tensor = tensor.astype(np.float32)
    if tensor.ndim == 3:
        # A bare 3-D array would be read as an image with channels.
        tensor = cast(Any, cv2.Mat)(tensor, wrap_channels=False)
    return tensor


def run_case(model: str, inputs: str, outputs: str, reply: Connection) -> None:
    """Runs in a child process, and sends the reason for a failure, or None."""
    # OpenCV logs to stdout, which carries the answers.
    os.dup2(2, 1)
    stage = "inputs"
    try:
        feeds = read_tensors(inputs)
        stage = "load"
        net = cv2.dnn.readNetFromONNX(model)
        stage = "run"
        for name, tensor in feeds.items():
            net.setInput(as_blob(tensor), name)
        names = list(net.getUnconnectedOutLayersNames())
        results = dict(zip(names, net.forward(names), strict=True))
        for name, result in results.items():
            if result is None:
                raise ValueError(f"OpenCV returned no tensor for {name}")
        stage = "outputs"
        write_tensors(outputs, results)
    except Exception as error:  # noqa: BLE001 (any failure is the case's result)
        reply.send(f"{stage}: {' '.join(str(error).split())}")
    else:
        reply.send(None)


def run_isolated(paths: list[str], timeout: float) -> str | None:
    """Returns the reason for a failure, a crash and a hang included, or None."""
    context: Any = multiprocessing.get_context("fork" if CAN_FORK else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=run_case, args=(*paths, sender), daemon=True)
    child.start()
    sender.close()
    try:
        if not receiver.poll(timeout):
            return f"timeout: no result after {timeout:g} s"
        reason: str | None = receiver.recv()
        return reason
    except EOFError:
        child.join()
        code = child.exitcode
        return f"crash: signal {-code}" if code < 0 else f"crash: exit status {code}"
    finally:
        child.kill()
        child.join()
        receiver.close()


def serve(timeout: float) -> None:
    for line in sys.stdin:
        paths = line.rstrip("\r\n").split("\t")
        reason: str | None = "request: expected three paths separated by tabs"
        if len(paths) == 3:
            reason = run_isolated(paths, timeout)
        print("ok" if reason is None else f"error: {reason}", flush=True)


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="MODEL INPUTS OUTPUTS")
    parser.add_argument(
        "--serve",
        action="store_true",
        help="read the three paths, separated by tabs, from each line of stdin, "
        "and answer each with a line: 'ok' or 'error: reason'",
    )
    parser.add_argument("--timeout", type=float, default=30, help="seconds per case (default 30)")
    parser.add_argument("--version", action="version", version=f"OpenCV {cv2.getVersionString()}")
    args = parser.parse_args()
    if len(args.paths) != (0 if args.serve else 3):
        parser.error("give either MODEL INPUTS OUTPUTS or --serve")
    if not args.timeout > 0:
        parser.error("--timeout must be a positive number of seconds")
    if args.serve:
        serve(args.timeout)
        return None
    return run_isolated(args.paths, args.timeout)


if __name__ == "__main__":
    sys.exit(main())
