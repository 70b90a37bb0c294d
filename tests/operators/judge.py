"""Compares a result with its original, in ONNX Runtime and in ONNX's reference implementation."""

from functools import cached_property

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)


class Runs:
    """A model's outputs by each judge; None where that judge cannot run it."""

    def __init__(self, model, feed):
        self.model, self.feed = model, feed
        self.error = ""

    def in_runtime(self, level):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 4
        try:
            return onnxruntime.InferenceSession(self.model.SerializeToString(), options, enable_fallback=False).run(
                None, self.feed
            )
        except Exception as error:
            self.error = str(error)
            return None

    @cached_property
    def runtime(self):
        return self.in_runtime(onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)

    @cached_property
    def optimized(self):
        return self.in_runtime(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL)

    @cached_property
    def reference(self):
        try:
            with np.errstate(all="ignore"):
                outputs = ReferenceEvaluator(self.model).run(None, self.feed)
            # It widens the results of some reductions.
            codes = [declared.type.tensor_type.elem_type for declared in self.model.graph.output]
            types = [onnx.helper.tensor_dtype_to_np_dtype(code) if code else None for code in codes]
            return [np.asarray(each).astype(dtype or each.dtype) for each, dtype in zip(outputs, types, strict=True)]
        except Exception:
            return None

    @cached_property
    def invalidity(self):
        try:
            onnx.checker.check_model(self.model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            return str(error)
        return ""


def is_close(wanted, got, bound):
    if wanted.dtype != got.dtype or wanted.shape != got.shape:
        return False
    if wanted.dtype.kind != "f":
        return np.array_equal(wanted, got)
    tolerance = 2e-2 if wanted.dtype == np.float16 else 2e-4
    wanted, got = wanted.astype(np.float64), got.astype(np.float64)
    scale = min(np.abs(wanted[np.isfinite(wanted)]).max(initial=1), 100)
    with np.errstate(all="ignore"):
        return np.allclose(got, wanted, tolerance, (tolerance / 10 + 2 * bound) * scale, equal_nan=True)


def agree(wanted, got, bound=0):
    return (
        wanted is not None and got is not None and all(is_close(*pair, bound) for pair in zip(wanted, got, strict=True))
    )


def fault(before, after, bound, trusts_reference):
    """What is wrong with the result, or ""."""
    if after.invalidity and not before.invalidity:
        return f"fails ONNX's checker: {after.invalidity}"
    if agree(before.runtime, after.runtime, bound):
        if not agree(after.runtime, after.optimized) and agree(before.runtime, before.optimized):
            return "differs with the runtime's optimizations on"
        # A constant is stored for every backend, so it must not hold one runtime's mistake.
        is_stored = not any(node.op_type not in ("Constant", "Identity") for node in after.model.graph.node)
        if (
            is_stored
            and trusts_reference
            and before.reference is not None
            and not agree(before.reference, after.runtime, bound)
        ):
            return f"stores {after.runtime}, and the reference gives {before.reference}"
        return ""
    # Where the judges differ on the original, or one cannot run it, the other has the word.
    judges_agree = agree(before.runtime, before.reference)
    if not judges_agree and agree(before.reference, after.runtime, bound):
        return ""
    lacks_kernel = "NOT_IMPLEMENTED" in after.error or "Opset" in after.error or "IR version" in after.error
    if after.runtime is None and before.runtime is not None and not lacks_kernel:
        return f"does not run: {after.error}"
    if any(agree(wanted, after.reference, bound) for wanted in (before.reference, before.runtime)):
        return ""
    # The reference stacks the outputs of a Loop wrongly.
    has_loop = any(node.op_type == "Loop" for node in after.model.graph.node)
    if after.runtime is None and (after.reference is None or has_loop):
        return ""
    if (before.runtime is None or after.runtime is None) and not trusts_reference:
        return ""
    wanted = before.runtime if before.runtime is not None else before.reference
    return f"gives {after.runtime if after.runtime is not None else after.reference} for {wanted}"


def half_fault(before, after):
    """Rounding may move a result across a step, so only what no rounding excuses is a fault."""
    if after.invalidity and not before.invalidity:
        return f"fails ONNX's checker: {after.invalidity}"
    if before.runtime is None:
        return ""
    if after.runtime is None:
        return "" if "NOT_IMPLEMENTED" in after.error else f"does not run: {after.error}"
    for wanted, got in zip(before.runtime, after.runtime, strict=True):
        if wanted.dtype != got.dtype:
            return f"gives {got.dtype} for {wanted.dtype}"
        if wanted.dtype.kind == "f" and wanted.shape == got.shape and (np.isfinite(wanted) & np.isinf(got)).any():
            return f"overflows: gives {got} for {wanted}"
    return ""
