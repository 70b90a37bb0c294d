"""The pnnx converter, then ncnn on the CPU."""

from __future__ import annotations

import importlib.metadata
import re
import subprocess
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from ..case import Case, Crash, last_words, logged, to_32_bits

# Importing pnnx would import PyTorch. Its program needs neither.
PNNX = importlib.metadata.distribution("pnnx")
PROGRAM = str(PNNX.locate_file("pnnx/pnnx"))


def version() -> str:
    return f"ncnn {ncnn.__version__} with pnnx {PNNX.version}"


def convert(model: Path) -> None:
    with logged():
        status = subprocess.run([PROGRAM, str(model), "fp16=0"]).returncode
    if status < 0:
        raise Crash(status)
    if status > 0:
        raise RuntimeError(f"pnnx exits with {status}: {last_words()}")
    # What pnnx cannot convert stays under its name in ONNX or PyTorch, as in "torch.where" or "aten::to".
    layers = model.with_suffix(".ncnn.param").read_text().splitlines()[2:]
    unknown = {kind for kind in (layer.split()[0] for layer in layers) if re.search(r"\.|::", kind)}
    if unknown:
        raise RuntimeError(f"ncnn has no layer for {', '.join(sorted(unknown))}")


def load(model: Path) -> Any:
    net = ncnn.Net()
    net.opt.num_threads = 1
    for narrowing in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{narrowing}", False)
    layers, weights = (str(model.with_suffix(suffix)) for suffix in (".ncnn.param", ".ncnn.bin"))
    with logged():
        failed = net.load_param(layers) or net.load_model(weights)
    if failed:
        raise RuntimeError(last_words() or "ncnn refuses the converted model")
    return net


def batch_handling(script: str, blob: str) -> tuple[dict[str, int], int | None]:
    """How pnnx's sample script treats a blob's batch axis: ncnn's argument for it, or the axis that ncnn never sees."""
    lines = "\n".join(re.findall(rf"(?:ex\.input|out\.append)\(.*\b{blob}\b.*", script))
    argument, hidden = re.search(r"batch_index=(\d+)", lines), re.search(r"squeeze\((\d+)", lines)
    return {"batch_index": int(argument[1])} if argument else {}, int(hidden[1]) if hidden else None


def run(case: Case) -> list[Any]:
    case.stage = "convert"
    model = case.copy_model()
    convert(model)
    script = model.with_name(f"{model.stem}_ncnn.py").read_text()
    case.stage = "load"
    net = load(model)
    case.stage = "run"
    extractor = net.create_extractor()
    for position, feed in enumerate(case.feeds.values()):
        batch, hidden = batch_handling(script, f"in{position}")
        array = np.atleast_1d(to_32_bits(feed))
        if hidden is not None:
            array = array.squeeze(hidden)
        # A Mat only borrows the array's memory.
        extractor.input(f"in{position}", ncnn.Mat(array, **batch).clone())
    results = []
    for position, name in enumerate(case.output_names):
        status, mat = extractor.extract(f"out{position}")
        if status != 0:
            raise RuntimeError(f"ncnn cannot compute {name}: status {status}")
        batch, hidden = batch_handling(script, f"out{position}")
        array = np.array(mat.numpy(**batch) if batch else mat)
        results.append(array if hidden is None else np.expand_dims(array, hidden))
    return results
