"""ONNX Runtime on the CPU, with its own optimizer on, as an application would have it."""

from typing import Any

import onnxruntime

from ..case import Case


def version() -> str:
    return f"ONNX Runtime {onnxruntime.__version__}"


def session_options() -> Any:
    # The environment variable does not reach every build.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return options


def warm_up() -> None:
    # The first session registers every operator's schema, even if its model is then refused.
    onnxruntime.InferenceSession(b"\0", session_options(), providers=["CPUExecutionProvider"])


def run(case: Case) -> list[Any]:
    session = onnxruntime.InferenceSession(str(case.model), session_options(), providers=["CPUExecutionProvider"])
    case.stage = "run"
    return list(session.run(case.output_names, case.feeds))
