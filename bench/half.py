"""--float16 beside ONNX Runtime's converter, with every half result rounded."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench import large
from bench.comparison import models_in
from bench.generated import layers
from bench.measure import TENSOROPT, measure
from bench.published import COMPARED, published_models
from bench.running import Feed, feeds_for, isolated, open_session, results_of
from bench.sections import Section, Setting, figure, log, table, target

HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT
QUANTIZED = {"DequantizeLinear", "DynamicQuantizeLinear"}


def graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in (each for each in node.attribute if each.HasField("g")):
            yield from graphs(attribute.g)


def tensors(model: Any) -> Iterator[Any]:
    for graph in graphs(model.graph):
        yield from graph.initializer
        yield from (each.t for node in graph.node for each in node.attribute if each.HasField("t"))


def half_share(model: Any) -> float:
    counts = {HALF: 0, FLOAT: 0}
    for tensor in (each for each in tensors(model) if each.data_type in counts):
        counts[tensor.data_type] += int(np.prod(tensor.dims))
    return counts[HALF] / max(sum(counts.values()), 1)


def with_rounding(model: Any) -> Any:
    """The same graph in float, with a Cast to half and back after each result that was half."""
    model = onnx.shape_inference.infer_shapes(model)
    for tensor in (each for each in tensors(model) if each.data_type == HALF):
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for graph in list(graphs(model.graph))[::-1]:
        halves = set()
        for info in [*graph.input, *graph.value_info, *graph.output]:
            for kind in (info.type.tensor_type, info.type.sequence_type.elem_type.tensor_type):
                if kind.elem_type == HALF:
                    kind.elem_type = FLOAT
                    halves |= {info.name} if info.type.HasField("tensor_type") else set()
        nodes = []
        for node in graph.node:
            nodes.append(node)
            for attribute in (each for each in node.attribute if each.name in ("to", "dtype") and each.i == HALF):
                attribute.i = FLOAT
            for index, name in enumerate(node.output):
                if name in halves:
                    node.output[index] = f"{name}/exact"
                    nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/half"], to=HALF))
                    nodes.append(helper.make_node("Cast", [f"{name}/half"], [name], to=FLOAT))
        graph.ClearField("node")
        graph.node.extend(nodes)
    return model


def relative_error(wanted: Any, got: Any) -> float:
    wanted, got = np.asarray(wanted, np.float64), np.asarray(got, np.float64)
    if wanted.shape != got.shape or not np.array_equal(np.isfinite(wanted), np.isfinite(got)):
        return float("inf")
    finite = np.isfinite(wanted)
    return float(np.linalg.norm(got[finite] - wanted[finite]) / (np.linalg.norm(wanted[finite]) or 1))


def judged(result: Path, feeds: list[Feed], wanted: list[Any]) -> tuple[float, float]:
    """The share of weights in half, and the worst error. Raises if the model is not valid."""
    onnx.checker.check_model(str(result), full_check=True)
    open_session(result, optimized=False)
    model = onnx.load(str(result))
    share = half_share(model)
    onnx.save(with_rounding(model), result)
    runs = zip(wanted, results_of(result, feeds), strict=True)
    return share, max(relative_error(a, b) for run in runs for a, b in zip(*run, strict=True))


def convert_by_runtime(model: Path, result: Path) -> bool:
    from onnxruntime.transformers.onnx_model import OnnxModel

    converter = OnnxModel(onnx.load(str(model)))
    converter.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    converter.save_model_to_file(str(result))
    return True


def is_float_model(path: Path) -> bool:
    model = onnx.load(str(path))
    has_floats = any(each.data_type == FLOAT for each in tensors(model))
    return has_floats and half_share(model) == 0 and not any(node.op_type in QUANTIZED for node in model.graph.node)


def cells(outcome: tuple[float, float] | None) -> list[str]:
    if outcome is None:
        return ["", "no valid result"]
    return [
        f"{100 * outcome[0]:.1f}%",
        f"{100 * outcome[1]:.2g}%" if outcome[1] < float("inf") else "NaN or a wrong shape",
    ]


def streaming_target(setting: Setting) -> list[str]:
    model = layers(setting, 15, large.width_in(setting), external=False)
    large.read_into_memory(model)
    copy = measure(["cp", model, setting.output], large.LIMIT, 3, setting.settle_disk, large.LIMIT)
    cost = measure(
        [TENSOROPT, model, "-o", setting.output, "--float16"], large.LIMIT, 3, setting.settle_disk, large.LIMIT
    )
    ratio = cost.seconds / copy.seconds
    return target(
        f"`--float16` on {large.size_of(model)}",
        "4 times `cp`, 200 MB",
        cost.problem or f"{figure(ratio)} times, {figure(cost.peak_mb)} MB",
        not cost.problem and ratio <= 4 and cost.peak_mb < 200,
    )


def half_section(setting: Setting) -> Section:
    rows, good = [], [0, 0]
    for model in filter(is_float_model, [*models_in(setting), *published_models(setting, COMPARED)]):
        feeds = feeds_for(model)
        wanted = isolated(results_of, model, [*feeds])
        setting.clear_output()
        files = [setting.output.with_name(f"inputs{index}.npz") for index in range(len(feeds))]
        for file, feed in zip(files, feeds, strict=True):
            np.savez(file, **feed)
        flags = ["--float16", "--freeze-initializers", "--verify=false", "-q", *(f"--inputs={file}" for file in files)]
        ours = subprocess.run([TENSOROPT, model, "-o", setting.output, *flags], check=False).returncode == 0
        outcomes = [isolated(judged, setting.output, feeds, wanted) if ours else None]
        setting.clear_output()
        theirs = isolated(convert_by_runtime, model, setting.output)
        outcomes.append(isolated(judged, setting.output, feeds, wanted) if theirs else None)
        for tool, outcome in enumerate(outcomes):
            good[tool] += outcome is not None and outcome[0] > 0.9 and outcome[1] <= 0.01
        rows.append([model.stem, *cells(outcomes[0]), *cells(outcomes[1])])
        log(*rows[-1])
    return Section(
        "Float16",
        "`--float16 --freeze-initializers --inputs`, and ONNX Runtime's converter with its defaults. Each result "
        "runs in float, with every half value rounded. The error is the relative L2 error of the worst output on "
        "the worst inputs. Valid, over 90% in half and within 1%: "
        f"tensoropt {good[0]} of {len(rows)}, the converter {good[1]}.\n\n"
        + table(["Model", "Weights in half", "Error", "The converter's weights", "Its error"], rows),
        [streaming_target(setting)],
    )
