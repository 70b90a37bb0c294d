"""Measures the real backends, and counts the models that run right on them. docs/targets.md has the method."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from bench.measure import ROOT, TENSOROPT
from bench.sections import log, table

FLAGS = ["--approximate", "--freeze-initializers", "--lift-io"]


def backend_flags(name: str) -> list[str]:
    return ["--backend", name.rstrip("45"), "--python", os.environ[f"TENSOROPT_{name.upper()}_PYTHON"]]


def with_fixed_dims(path: Path, scratch: Path) -> tuple[Path, Path]:
    """The model with the sizes of its inputs in its declarations, and those inputs."""
    inputs = path.with_suffix(".inputs0.npz")
    model, feed, sizes = onnx.load(str(path)), dict(np.load(inputs)), {}
    for value in (each for each in model.graph.input if each.name in feed):
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=True):
            sizes[dim.dim_param] = dim.dim_value = size
    for value in [*model.graph.output, *model.graph.value_info]:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param and dim.dim_param in sizes:
                dim.dim_value = sizes[dim.dim_param]
    onnx.save(model, scratch / "fixed.onnx")
    return scratch / "fixed.onnx", inputs


def probe(name: str, profiles: Path, ops: str | None) -> None:
    """What was learned from models stands in another file, which extends this one."""
    output = profiles / "probed" / f"{name}.toml"
    output.parent.mkdir(parents=True, exist_ok=True)
    only = [f"--ops={ops}"] if ops else []
    subprocess.run([TENSOROPT, "probe", *backend_flags(name), "--timeout=20", *only, "-o", output], check=True)


def learn(name: str, models: list[Path], profiles: Path, scratch: Path) -> None:
    for path in models:
        model, inputs = with_fixed_dims(path, scratch)
        log(name, path.stem)
        flags = [*backend_flags(name), "--inputs", str(inputs), "--profile", str(profiles / f"{name}.toml"), *FLAGS]
        subprocess.run([TENSOROPT, "diagnose", model, *flags], check=False)


def runs_right(name: str, model: Path, inputs: Path, *flags: str) -> bool:
    """One run decides, and a second tells a broken runner from a fault."""
    command = [str(TENSOROPT), "diagnose", str(model), *backend_flags(name), "--inputs", str(inputs), "--max-runs=2"]
    done = subprocess.run([*command, "--format=json", "-q", *flags], capture_output=True, text=True, check=False)
    return done.returncode == 0 and not json.loads(done.stdout)["faults"]


def count(name: str, models: list[Path], scratch: Path) -> list[object]:
    counts: Counter[str] = Counter()
    simplified, result, target = scratch / "simplified.onnx", scratch / "result.onnx", ["--target", name]
    for path in models:
        model, inputs = with_fixed_dims(path, scratch)
        peer = subprocess.run([sys.executable, ROOT / "bench" / "peer.py", "onnxsim", model, simplified], check=False)
        subprocess.run([TENSOROPT, model, "-o", result, "--best-effort", "-q", *target, *FLAGS], check=True)
        passes = subprocess.run([TENSOROPT, "check", result, *target], capture_output=True, check=False).returncode == 0
        right = {
            "exported": runs_right(name, model, inputs, "--passes=none"),
            "onnxsim": peer.returncode == 0 and runs_right(name, simplified, inputs, "--passes=none"),
            "tensoropt": runs_right(name, model, inputs, *target, *FLAGS),
        }
        right |= {"broken": right["exported"] and not right["tensoropt"], "misjudged": passes != right["tensoropt"]}
        log(name, path.stem, *(key for key, holds in right.items() if holds))
        counts.update(key for key, holds in right.items() if holds)
    return [name, *(counts[key] for key in ("exported", "onnxsim", "tensoropt", "broken", "misjudged"))]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev backends", description=__doc__)
    parser.add_argument("action", choices=["probe", "learn", "count"])
    parser.add_argument("--folder", type=Path, help="NAME.onnx, each with NAME.inputs0.npz")
    parser.add_argument("--profiles", type=Path, default=ROOT / "targets", help="where probe and learn write")
    parser.add_argument("--ops", help="probe only these")
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    models = sorted(arguments.folder.glob("*.onnx")) if arguments.folder else []
    if arguments.action != "probe" and not models:
        parser.error(f"there is no .onnx file in {arguments.folder}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names:
            if arguments.action == "probe":
                probe(name, arguments.profiles, arguments.ops)
            elif arguments.action == "learn":
                learn(name, models, arguments.profiles, Path(scratch))
            else:
                rows.append(count(name, models, Path(scratch)))
    if rows:
        print(table(["Target", "As exported", "After onnxsim", "After tensoropt", "Broken", "Misjudged"], rows))


if __name__ == "__main__":
    main()
