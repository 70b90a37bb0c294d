"""peer.py NAME MODEL OUT: one of the other optimizers, with its default settings. Each imports only itself."""

import sys
from collections.abc import Callable


def run_onnxsim(model: str, out: str) -> None:
    import onnx
    import onnxsim

    onnx.save(onnxsim.simplify(model)[0], out)


def run_onnxslim(model: str, out: str) -> None:
    import onnxslim

    onnxslim.slim(model, out)


def run_onnxscript(model: str, out: str) -> None:
    import onnx_ir
    import onnxscript.optimizer

    onnx_ir.save(onnxscript.optimizer.optimize(onnx_ir.load(model)), out)


def run_onnxoptimizer(model: str, out: str) -> None:
    import onnx
    import onnxoptimizer

    onnx.save(onnxoptimizer.optimize(onnx.load(model)), out)


def run_onnxruntime(model: str, out: str) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = out
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


# By the name of the package.
PEERS: dict[str, Callable[[str, str], None]] = {
    "onnxsim": run_onnxsim,
    "onnxslim": run_onnxslim,
    "onnxscript": run_onnxscript,
    "onnxoptimizer": run_onnxoptimizer,
    "onnxruntime": run_onnxruntime,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](sys.argv[2], sys.argv[3])
