"""The onnx2tf converter, without TensorFlow, then LiteRT's interpreter."""

from __future__ import annotations

import contextlib
import importlib.metadata
import re
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from onnx2tf.onnx2tf import convert

from ..case import Array, Case, last_words, logged
from ..model import Value
from .onnxruntime import session_options

FOLDER = Path("converted")


def version() -> str:
    return f"LiteRT {importlib.metadata.version('ai-edge-litert')} with onnx2tf {importlib.metadata.version('onnx2tf')}"


def warm_up() -> None:
    # The converter compiles LiteRT's schema, and caches it by the output folder's name, which every case shares.
    importlib.import_module("onnx2tf.tflite_builder.schema_loader").load_schema_module(str(FOLDER))
    importlib.import_module("tqdm.auto")


def find_tensor(details: list[dict[str, Any]], name: str, position: int) -> dict[str, Any]:
    """The converter may change the punctuation in a name, or all of it."""
    exact = [detail for detail in details if detail["name"] == name]
    alike = [detail for detail in details if re.sub(r"\W", "_", detail["name"]) == re.sub(r"\W", "_", name)]
    return (exact or alike or [details[position]])[0]


def expected_output(case: Case, name: str) -> Any:
    """ONNX Runtime's result, or None. onnx2tf depends on that package."""
    with contextlib.suppress(Exception):
        session = onnxruntime.InferenceSession(str(case.model), session_options(), providers=["CPUExecutionProvider"])
        return session.run([name], case.feeds)[0]
    return None


def in_model_layout(array: Array, output: Value, case: Case) -> Array:
    """Moves the channels back if the converter left them last, of which it keeps no reliable record."""
    if array.ndim < 3:
        return array
    layouts = [array, np.moveaxis(array, -1, 1)]
    if output.shape is not None:
        sizes = [(axis, size) for axis, size in enumerate(output.shape) if isinstance(size, int)]
        layouts = [a for a in layouts if a.ndim == len(output.shape) and all(a.shape[i] == n for i, n in sizes)]
    if len(layouts) == 2 and (expected := expected_output(case, output.name)) is not None:
        # Both fit the declared shape, as with 8 channels of 8 by 8, so only the values can tell.
        layouts = [a for a in layouts if a.shape == expected.shape]
        layouts.sort(key=lambda a: np.count_nonzero(~np.isclose(a, expected, 1e-3, 1e-4, equal_nan=True)))
    return layouts[0] if layouts else array


def run(case: Case) -> list[Any]:
    case.stage = "convert"
    try:
        with logged():
            convert(
                input_onnx_file_path=str(case.copy_model()),
                output_folder_path=str(FOLDER),
                tflite_backend="flatbuffer_direct",
                # The model is to be judged as it is.
                not_use_onnxsim=True,
                keep_shape_absolutely_input_names=list(case.feeds),
                copy_onnx_input_output_names_to_tflite=True,
                verbosity="error",
            )
    except SystemExit:
        raise RuntimeError(last_words()) from None
    case.stage = "load"
    interpreter = Interpreter(str(FOLDER / "model_float32.tflite"), num_threads=1)
    interpreter.allocate_tensors()
    case.stage = "run"
    inputs = interpreter.get_input_details()
    for position, (name, array) in enumerate(case.feeds.items()):
        tensor = find_tensor(inputs, name, position)
        # A scalar becomes a vector.
        shape = tensor["shape"] if array.size == 1 else array.shape
        interpreter.set_tensor(tensor["index"], array.astype(tensor["dtype"]).reshape(shape))
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return [
        in_model_layout(interpreter.get_tensor(find_tensor(outputs, output.name, position)["index"]), output, case)
        for position, output in enumerate(case.outputs)
    ]
