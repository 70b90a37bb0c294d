"""MNN's converter, then its CPU backend."""

import ctypes
import os
from typing import Any

# The converter itself. MNN.tools wraps it in code that installs a package and reports usage.
import _tools
import MNN
import numpy as np
from MNN import expr

from ..case import Array, Case, last_words, logged, to_32_bits

CONVERTED = "model.mnn"


def version() -> str:
    return f"MNN {MNN.version()}"


def to_variable(array: Array) -> Any:
    variable = expr.placeholder(list(array.shape), expr.NCHW, expr.float if array.dtype.kind == "f" else expr.int)
    variable.write(to_32_bits(array).ravel().tolist())
    return variable


def to_array(variable: Any) -> Array:
    if variable.data_format == expr.NC4HW4:
        variable = expr.convert(variable, expr.NCHW)
    # An empty variable cannot be read.
    return np.array(variable.read() if variable.size else np.float32([])).reshape(variable.shape)


def run(case: Case) -> list[Any]:
    case.stage = "convert"
    arguments = ["-f", "ONNX", "--modelFile", str(case.model), "--MNNModel", CONVERTED, "--bizCode", "tensoropt"]
    with logged():
        _tools.mnnconvert(["mnnconvert", *arguments])
        ctypes.CDLL(None).fflush(None)
    if not os.path.exists(CONVERTED):
        raise RuntimeError(last_words())
    case.stage = "load"
    settings = {"precision_mode": expr.PrecisionMode.High, "shape_mutable": False, "thread_num": 1}
    module = MNN.nn.load_module_from_file(CONVERTED, list(case.feeds), case.output_names, **settings)
    case.stage = "run"
    variables = [to_variable(array) for array in case.feeds.values()]
    return [to_array(variable) for variable in module.forward(variables)]
