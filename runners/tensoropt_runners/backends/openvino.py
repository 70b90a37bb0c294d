"""OpenVINO's CPU plugin."""

import importlib
import sys
from typing import Any, cast

from ..case import Case

# Importing openvino imports its converter, which reports that at once. None makes an import fail, as it may.
for unwanted in ("openvino.tools.ovc", "openvino_telemetry"):
    sys.modules[unwanted] = cast(Any, None)
openvino = importlib.import_module("openvino")
core = openvino.Core()

# Left alone, it computes in 16 bits on processors that can.
SETTINGS = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}


def version() -> str:
    return f"OpenVINO {openvino.get_version().partition('-')[0]}"


def warm_up() -> None:
    # Loads the plugin, and starts none of the threads that a fork would lose.
    core.get_versions("CPU")


def run(case: Case) -> list[Any]:
    compiled = core.compile_model(str(case.model), "CPU", SETTINGS)
    case.stage = "run"
    arrays = []
    for position, port in enumerate(compiled.inputs):
        # A port can lose its name to a node that was removed.
        named = [array for name, array in case.feeds.items() if name in port.get_names()]
        arrays.append(named[0] if named else list(case.feeds.values())[position])
    return list(compiled(arrays).to_tuple())
