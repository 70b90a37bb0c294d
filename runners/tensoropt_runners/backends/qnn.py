"""Qualcomm's HTP through ONNX Runtime's QNN provider: a simulator on x86-64. It computes floats in half."""

from typing import Any

import onnxruntime
import onnxruntime_qnn

from ..case import Case
from .onnxruntime import session_options

PROVIDER = onnxruntime_qnn.EP_NAME
SETTINGS = {
    "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
    # The simulator must be told which chip to be.
    "htp_arch": "73",
    "soc_model": "43",
    # Otherwise the CPU takes the quantization of inputs and outputs.
    "offload_graph_io_quantization": "0",
}

onnxruntime.disable_telemetry_events()
onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())


def version() -> str:
    return f"onnxruntime-qnn {onnxruntime_qnn.__version__} with ONNX Runtime {onnxruntime.__version__}"


def run(case: Case) -> list[Any]:
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    if not devices:
        raise RuntimeError("the QNN provider finds no device")
    options = session_options()
    options.add_provider_for_devices(devices, SETTINGS)
    # There are two ways back to the CPU: for single nodes, and for a whole session that has failed.
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(str(case.model), options, enable_fallback=False)
    session.disable_fallback()
    case.stage = "run"
    return list(session.run(case.output_names, case.feeds))
