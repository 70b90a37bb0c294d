"""Runs models in ONNX Runtime, on one thread."""

import glob
import multiprocessing
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime

Feed = dict[str, Any]
T = TypeVar("T")


def isolated(function: Callable[..., T], *arguments: object, limit: float = 120) -> T | None:
    """None if it raises, crashes or hangs, as a wrong model can make it do."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        try:
            sender.send(function(*arguments))
        except Exception:
            sender.send(None)

    child = context.Process(target=work)
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(limit) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def open_session(model: Path, optimized: bool, disabled: list[str] | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimized else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        str(model), options, providers=["CPUExecutionProvider"], disabled_optimizers=disabled or []
    )


def run(session: Any, feed: Feed) -> Any:
    # Some peers drop inputs that nothing reads.
    known = {each.name for each in session.get_inputs() + session.get_overridable_initializers()}
    return session.run(None, {name: value for name, value in feed.items() if name in known})


def made_up_feed(model: Path) -> Feed:
    random = np.random.default_rng(0)
    feed = {}
    for each in open_session(model, optimized=False).get_inputs():
        shape = [dim if isinstance(dim, int) else (32 if axis else 1) for axis, dim in enumerate(each.shape)]
        elem = onnx.TensorProto.DataType.Value(each.type.removeprefix("tensor(").removesuffix(")").upper())
        dtype = onnx.helper.tensor_dtype_to_np_dtype(elem)
        feed[each.name] = np.asarray(random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape), dtype)
    return feed


def feeds_for(model: Path) -> list[Feed]:
    """Those of NAME.inputs*.npz beside the model, or else one that is made up."""
    files = sorted(model.parent.glob(f"{glob.escape(model.stem)}.inputs*.npz"))
    if files:
        return [dict(np.load(file)) for file in files]
    feed = isolated(made_up_feed, model)
    return [] if feed is None else [feed]


def results_of(model: Path, feeds: list[Feed]) -> list[Any]:
    session = open_session(model, optimized=False)
    return [run(session, feed) for feed in feeds]


def agree(wanted: Any, got: Any, tolerance: float) -> bool:
    """Floats may differ by `tolerance` times the largest magnitude among them."""
    if isinstance(wanted, dict):
        if not isinstance(got, dict) or list(wanted) != list(got):
            return False
        return agree(np.array([*wanted.values()]), np.array([*got.values()]), tolerance)
    if isinstance(wanted, list):
        return len(wanted) == len(got) and all(agree(a, b, tolerance) for a, b in zip(wanted, got, strict=True))
    wanted, got = np.asarray(wanted), np.asarray(got)
    if wanted.dtype != got.dtype or wanted.shape != got.shape:
        return False
    if wanted.dtype.kind != "f":
        return bool(np.array_equal(wanted, got))
    scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    return bool(np.allclose(got, wanted, rtol=0, atol=tolerance * scale, equal_nan=True))


def times_in_turns(sessions: list[Any], feed: Feed, seconds: float, least_turns: int = 1) -> list[list[float]]:
    """The sessions take turns, so that a disturbance hits all alike."""
    times: list[list[float]] = [[] for _ in sessions]
    for session in sessions:
        run(session, feed)
    while sum(map(sum, times)) < seconds or len(times[0]) < least_turns:
        for session, own in zip(sessions, times, strict=True):
            start = time.perf_counter()
            run(session, feed)
            own.append(time.perf_counter() - start)
    return times


def latencies(models: list[Path], feed: Feed, optimized: bool, seconds: float) -> list[float]:
    sessions = [open_session(model, optimized) for model in models]
    return [statistics.median(own) for own in times_in_turns(sessions, feed, seconds)]


def all_nodes(model: Path) -> list[Any]:
    """Those in subgraphs and functions too."""
    proto = onnx.load(str(model), load_external_data=False)
    nodes = [node for holder in (proto.graph, *proto.functions) for node in holder.node]
    for node in nodes:
        nodes.extend(inner for each in node.attribute for graph in (each.g, *each.graphs) for inner in graph.node)
    return nodes


def count_nodes(model: Path) -> int:
    return len(all_nodes(model))
