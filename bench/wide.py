"""Graphs that are wide in one way or another."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bench.generated import add, cached, empty_model
from bench.sections import Setting


def declared(names: list[str], elem: int = TensorProto.FLOAT) -> list[Any]:
    return [helper.make_tensor_value_info(name, elem, [4] if elem == TensorProto.FLOAT else []) for name in names]


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


def constant(graph: Any, name: str, array: Any) -> str:
    graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return name


def elus(graph: Any, names: list[str]) -> list[str]:
    return [add(graph, "Elu", ["x"], name, alpha=1.0 + index) for index, name in enumerate(names)]


def like_weights(graph: Any, count: int) -> str:
    x = add(graph, "Tile", ["x", constant(graph, "repeats", [256])], "wide")
    for index in range(count):
        weight = constant(graph, f"w{index}", np.append(np.ones(1023), 2 + index).astype(np.float32))
        x = add(graph, "PRelu", [x, weight], f"p{index}")
    return add(graph, "Gather", [x, constant(graph, "places", [0, 1, 2, 1023])], "picked")


def unused_if_outputs(graph: Any, count: int) -> str:
    graph.input.extend(declared(["c"], TensorProto.BOOL))
    branches = {name: helper.make_graph([], name, [], []) for name in ("then_branch", "else_branch")}
    for name, branch in branches.items():
        branch.output.extend(declared(elus(branch, numbered(name, count))))
    graph.node.append(helper.make_node("If", ["c"], numbered("r", count), **branches))
    return "r0"


def carried_values(graph: Any, count: int, shifts: bool = False) -> str:
    graph.input.extend(declared(["trips"], TensorProto.INT64))
    states = numbered("s", count)
    inputs = declared(["trip"], TensorProto.INT64) + declared(["go"], TensorProto.BOOL) + declared(states)
    body = helper.make_graph([], "body", inputs, [])
    body.output.extend(declared([add(body, "Identity", ["go"], "on")], TensorProto.BOOL))
    sources = [states[0], *states[:-1]] if shifts else states
    body.output.extend(declared([add(body, "Sin", [state], f"n{index}") for index, state in enumerate(sources)]))
    graph.node.append(helper.make_node("Loop", ["trips", "", *["x"] * count], numbered("r", count), body=body))
    return f"r{count // 2}"


def graph_outputs(graph: Any, count: int) -> str:
    values = elus(graph, numbered("e", count))
    graph.output.extend(declared([add(graph, "Identity", [value], f"o{value}") for value in values]))
    return "x"


def split_pieces(graph: Any, count: int) -> str:
    joined = add(graph, "Concat", elus(graph, numbered("e", count)), "joined", axis=0)
    graph.node.append(helper.make_node("Split", [joined], numbered("p", count), num_outputs=count))
    pieces = [add(graph, "Identity", [piece], f"i{piece}") for piece in numbered("p", count)]
    return add(graph, "Max", pieces[::2], "largest")


def sibling_slices(graph: Any, count: int) -> str:
    x = add(graph, "Tile", ["x", constant(graph, "repeats", [count])], "wide")
    bounds = [constant(graph, f"b{index}", [4 * index]) for index in range(count + 1)]
    return add(graph, "Max", [add(graph, "Slice", [x, *bounds[i : i + 2]], f"s{i}") for i in range(count)], "largest")


def sibling_products(graph: Any, count: int) -> str:
    weights = [constant(graph, f"w{index}", np.full([4, 4], index, np.float32)) for index in range(count)]
    return add(graph, "Max", [add(graph, "MatMul", ["x", weight], f"m{weight}") for weight in weights], "largest")


def sequence_members(graph: Any, count: int) -> str:
    sequence = add(graph, "SequenceConstruct", elus(graph, numbered("e", count)), "sequence")
    members = [add(graph, "SequenceAt", [sequence, constant(graph, f"at{i}", i)], f"m{i}") for i in range(count)]
    return add(graph, "Max", members, "largest")


FORMS: dict[str, Callable[[Any, int], str]] = {
    "weights that differ in their last bytes": like_weights,
    "unused outputs of an If": unused_if_outputs,
    "carried values of a Loop": carried_values,
    "carried values that feed one another": partial(carried_values, shifts=True),
    "outputs of the graph": graph_outputs,
    "pieces of a Concat and a Split": split_pieces,
    "Slices of one value": sibling_slices,
    "MatMuls of one value": sibling_products,
    "members of a sequence": sequence_members,
}


def wide_model(setting: Setting, form: str, count: int) -> Path:
    def make(_: Path) -> Any:
        model = empty_model([4])
        add(model.graph, "Abs", [FORMS[form](model.graph, count)], "y")
        return model

    return cached(f"{form.replace(' ', '-')}-{count}", setting, make)
