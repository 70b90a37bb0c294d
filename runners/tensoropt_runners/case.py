"""What a backend is given, and the helpers that several of them need."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .model import Value, read_interface, with_data_inside

if TYPE_CHECKING:
    from typing import TypeAlias

Array: TypeAlias = NDArray[Any]
LOG = Path("converter.log")


class Crash(Exception):
    """A program that the backend started has died. `status` is minus the signal."""

    def __init__(self, status: int) -> None:
        self.status = status


class Case:
    def __init__(self, model: Path) -> None:
        self.model = model
        # The first word of a failure's reason. Backends move it on to "convert", "load" and "run".
        self.stage = "inputs"
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []
        # In the model's order.
        self.feeds: dict[str, Array] = {}

    @property
    def output_names(self) -> list[str]:
        return [output.name for output in self.outputs]

    def read(self, inputs: Path) -> None:
        # np.load would confuse the tensors "x" and "x.npy".
        with zipfile.ZipFile(inputs) as archive:
            arrays = {n.removesuffix(".npy"): np.lib.format.read_array(archive.open(n)) for n in archive.namelist()}
        self.stage = "load"
        self.inputs, self.outputs, defaults = read_interface(self.model.read_bytes())
        for name, _ in self.inputs:
            if name in arrays:
                self.feeds[name] = np.asarray(arrays[name], order="C")
            elif name not in defaults:
                self.stage = "inputs"
                raise ValueError(f"no array for the input {name}")

    def write(self, path: Path, results: list[Any]) -> None:
        if len(results) != len(self.outputs):
            raise ValueError(f"the backend returned {len(results)} outputs of {len(self.outputs)}")
        arrays = {name: results[i] for i, name in enumerate(self.output_names)}
        for name, result in arrays.items():
            if not isinstance(result, (np.ndarray, np.generic)):
                raise ValueError(f"the backend returned no tensor for {name}")
        self.stage = "outputs"
        # np.savez would take a tensor named "file" for its own argument.
        with zipfile.ZipFile(path, "w") as archive:
            for name, result in arrays.items():
                array = np.asarray(result, str if result.dtype == object else None, order="C")
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    def copy_model(self) -> Path:
        """A copy in one file, for a backend that ignores external data, or writes beside its input or over it."""
        copy = Path("model.onnx")
        copy.write_bytes(with_data_inside(self.model))
        return copy


def to_32_bits(array: Array) -> Array:
    """For backends whose tensors are float32 or int32."""
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int32)


@contextlib.contextmanager
def logged() -> Iterator[None]:
    """Keeps what is printed for `last_words`, since converters give their reasons nowhere else."""
    saved = os.dup(2)
    with LOG.open("wb") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for stream in (1, 2):
            os.dup2(saved, stream)
        os.close(saved)


def last_words() -> str:
    uncoloured = re.sub(r"\x1b\[[0-9;]*m", "", LOG.read_text("utf-8", "replace"))
    return "; ".join([line for line in uncoloured.splitlines() if line.strip()][-4:])
