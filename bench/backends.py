"""Counts the models that run right on a real backend, before and after tensoropt.

A folder holds NAME.onnx with its inputs in NAME.inputs0.npz. Dynamic dims are fixed to
the sizes of those inputs. Right means that the outputs agree with ONNX Runtime's on the
original, within rtol 1e-3 and atol 1e-4.
"""

import argparse
import csv
import hashlib
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
PASS = "pass"


class Backend:
    """A serving runner. An answer that `work` holds already is not asked for again."""

    def __init__(self, command: str, work: Path) -> None:
        self.command = command
        self.work = work
        self.process = subprocess.Popen(
            shlex.split(command),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def close(self) -> None:
        self.process.communicate()

    def ask(self, *paths: Path) -> str:
        assert self.process.stdin and self.process.stdout
        print(*paths, sep="\t", file=self.process.stdin, flush=True)
        answer: str = self.process.stdout.readline().strip()
        if not answer:
            sys.exit(f"the runner ended without an answer: {self.command}")
        return answer

    def judge(self, model: onnx.ModelProto, feeds: Tensors, wanted: Tensors) -> str:
        """Returns PASS, or what went wrong."""
        contents = model.SerializeToString()
        data = b"".join(tensor.tobytes() for tensor in feeds.values())
        key = hashlib.sha256(self.command.encode() + contents + data).hexdigest()[:20]
        path, inputs, outputs, answer = (self.work / f"{key}.{end}" for end in ("onnx", "in.npz", "out.npz", "txt"))
        if not answer.exists():
            path.write_bytes(contents)
            arrays: dict[str, Any] = dict(fitted_to(model, feeds))
            np.savez(inputs, **arrays)
            answer.write_text(self.ask(path, inputs, outputs))
        if answer.read_text() != "ok":
            return answer.read_text().removeprefix("error: ")
        with np.load(outputs) as got:
            return compare(wanted, dict(got))


def fitted_to(model: onnx.ModelProto, feeds: Tensors) -> Tensors:
    """The feeds, with [1] for each scalar that --lift-io made so."""
    ranks = {i.name: len(i.type.tensor_type.shape.dim) for i in model.graph.input}
    return {name: tensor.reshape(1) if tensor.ndim < ranks[name] else tensor for name, tensor in feeds.items()}


def compare(wanted: Tensors, got: Tensors) -> str:
    for name, reference in wanted.items():
        if name not in got:
            return f"no output {name}"
        result = got[name]
        # OpenCV 4 has no arrays under rank 2.
        if reference.ndim < 2 and result.squeeze().shape == reference.squeeze().shape:
            result = result.reshape(reference.shape)
        if result.shape != reference.shape:
            return f"wrong shape: {name} is {result.shape}, not {reference.shape}"
        if not np.allclose(result.astype(float), reference.astype(float), 1e-3, 1e-4, equal_nan=True):
            return f"wrong values: {name}"
    return PASS


def with_fixed_dims(model: onnx.ModelProto, feeds: Tensors) -> onnx.ModelProto:
    """Sets the sizes in the inputs' declarations, and changes no node."""
    sizes = {}
    for value in model.graph.input:
        if value.name not in feeds:
            continue
        dims = value.type.tensor_type.shape.dim
        for dim, size in zip(dims, feeds[value.name].shape, strict=True):
            sizes[dim.dim_param] = dim.dim_value = size
    for value in [*model.graph.output, *model.graph.value_info]:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param and dim.dim_param in sizes:
                dim.dim_value = sizes[dim.dim_param]
    return model


def reference_outputs(path: Path, feeds: Tensors) -> Tensors:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(np.asarray, session.run(None, feeds)), strict=True))


def measure(path: Path, tool: list[str], backend: Backend) -> tuple[str, str, str]:
    """Returns the verdicts before and after, and the tool's first warning."""
    with np.load(path.with_suffix(".inputs0.npz")) as archive:
        feeds = dict(archive)
    wanted = reference_outputs(path, feeds)
    model = with_fixed_dims(onnx.load(path), feeds)
    before = backend.judge(model, feeds, wanted)
    ran = subprocess.run(
        [*tool, "-", "-o", "-"],
        input=model.SerializeToString(),
        capture_output=True,
        check=False,
    )
    said = [line for line in ran.stderr.decode().splitlines() if "node '" in line]
    if ran.returncode != 0:
        return before, f"refused: {ran.stderr.decode().splitlines()[0]}", ""
    after = backend.judge(onnx.load_from_string(ran.stdout), feeds, wanted)
    return before, after, said[0] if said else ""


def curable_cases(results: Path, backend: str) -> set[str]:
    with results.open() as table:
        rows = csv.DictReader(table, delimiter="\t")
        return {r["case"] for r in rows if r["backend"] == backend and r["cures"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tool", required=True, help="as in 'tensoropt --target opencv5'")
    parser.add_argument("--runner", required=True, help="as in 'python runners/opencv.py --serve'")
    parser.add_argument(
        "--cures",
        nargs=2,
        metavar=("RESULTS.tsv", "BACKEND"),
        help="a table whose columns case, backend and cures name what must be cured",
    )
    parser.add_argument("--only", default="*", help="a pattern for the models' names")
    parser.add_argument("--work-dir", type=Path, help="keep the backend's answers here")
    args = parser.parse_args()
    paths = sorted(args.folder.glob(f"{args.only}.onnx"))
    if not paths:
        parser.error(f"{args.folder} has no such models")
    curable = curable_cases(Path(args.cures[0]), args.cures[1]) if args.cures else set()

    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        work = args.work_dir or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        backend = Backend(args.runner, work.resolve())
        for path in paths:
            before, after, warning = measure(path, shlex.split(args.tool), backend)
            print(path.stem, before, after, warning, sep="\t", flush=True)
            counts["models"] += 1
            counts["right before"] += before == PASS
            counts["right after"] += after == PASS
            counts["broken"] += before == PASS and after != PASS
            counts["with a known cure"] += path.stem in curable
            counts["of those not cured"] += path.stem in curable and after != PASS
        backend.close()
    print(", ".join(f"{count} {name}" for name, count in counts.items()), file=sys.stderr)
    return 1 if counts["broken"] or counts["of those not cured"] else 0


if __name__ == "__main__":
    sys.exit(main())
