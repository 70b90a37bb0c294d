"""Models that are large in bytes or in nodes. Each is made once, in the cache."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from bench.sections import Setting, log


def cached(name: str, setting: Setting, make: Callable[[Path], Any]) -> Path:
    path = setting.cache / "generated" / f"{name}.onnx"
    if not path.exists():
        log("generating", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{path}.part").write_bytes(make(path).SerializeToString())
        Path(f"{path}.part").rename(path)
    return path


def empty_model(shape: list[int | str], elem: int = TensorProto.FLOAT) -> Any:
    x, y = (helper.make_tensor_value_info(name, elem, shape) for name in "xy")
    graph = helper.make_graph([], "generated", [x], [y])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


def add(graph: Any, op: str, inputs: list[str], output: str, **attributes: object) -> str:
    node = graph.node.add(op_type=op, input=inputs, output=[output])
    node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
    return output


def add_weights(graph: Any, count: int, width: int, data_file: Path | None) -> None:
    values = np.random.default_rng(0).standard_normal(width * width + count, np.float32) / width**0.5
    if data_file:
        data_file.write_bytes(b"")
    for layer in range(count):
        data = values[layer : layer + width * width].tobytes()
        weight = graph.initializer.add(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[width, width])
        if not data_file:
            weight.raw_data = data
            continue
        with data_file.open("ab") as file:
            file.write(data)
        weight.data_location = TensorProto.EXTERNAL
        for key, value in (("location", data_file.name), ("offset", layer * len(data)), ("length", len(data))):
            weight.external_data.add(key=key, value=str(value))


def layers(setting: Setting, count: int, width: int, external: bool, on_each_weight: str = "") -> Path:
    """MatMul, Identity and Tanh, `count` times. The weights may pass through a Transpose or a Cast."""

    def make(path: Path) -> Any:
        half = on_each_weight == "Cast"
        model = empty_model(["batch", "rows", width], TensorProto.FLOAT16 if half else TensorProto.FLOAT)
        graph = model.graph
        add_weights(graph, count, width, path.with_suffix(".data") if external else None)
        x = "x"
        for layer in range(count):
            weight = f"w{layer}"
            if on_each_weight:
                attributes = {"to": TensorProto.FLOAT16} if half else {}
                weight = add(graph, on_each_weight, [weight], f"v{layer}", **attributes)
            x = add(graph, "MatMul", [x, weight], f"m{layer}")
            x = add(graph, "Identity", [x], f"i{layer}")
            x = add(graph, "Tanh", [x], f"t{layer}" if layer < count - 1 else "y")
        return model

    return cached(f"layers-{count}x{width}-{'external' if external else 'inline'}{on_each_weight}", setting, make)


def chain(graph: Any, nodes: int) -> str:
    x = "x"
    for step in range(nodes // 4):
        shape = add(graph, "Shape", [x], f"s{step}")
        x = add(graph, "Sin", [x], f"a{step}")
        x = add(graph, "Expand", [x, shape], f"e{step}")
        x = add(graph, "Cos", [x], f"b{step}")
    return x


def fan_out(graph: Any, nodes: int) -> str:
    copies = [add(graph, "Identity", ["x"], f"i{step}") for step in range(nodes // 2)]
    return add(graph, "Sum", [add(graph, "Elu", [x], f"e{x}", alpha=1.0 + i) for i, x in enumerate(copies)], "sum")


def subgraphs(graph: Any, nodes: int) -> str:
    graph.input.append(helper.make_tensor_value_info("c", TensorProto.BOOL, []))
    x = "x"
    for step in range(nodes // 5):
        node = graph.node.add(op_type="If", input=["c"], output=[f"r{step}"])
        for name, op in (("then_branch", "Sin"), ("else_branch", "Cos")):
            branch = node.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
            branch.name = name
            branch.output.add(name=add(branch, op, [add(branch, "Identity", [x], f"i{step}")], f"o{step}"))
        x = f"r{step}"
    return x


FORMS = {"chain": chain, "fan-out": fan_out, "subgraphs": subgraphs}


def many_nodes(setting: Setting, form: str, nodes: int) -> Path:
    def make(_: Path) -> Any:
        model = empty_model(["batch", 4])
        add(model.graph, "Abs", [FORMS[form](model.graph, nodes)], "y")
        return model

    return cached(f"{form}-{nodes}", setting, make)


def plain_chain(setting: Setting, nodes: int) -> Path:
    """Nothing in it can be removed."""

    def make(_: Path) -> Any:
        model, x = empty_model(["batch", 4]), "x"
        for step in range(nodes):
            x = add(model.graph, ("Sin", "Cos")[step % 2], [x], f"t{step}" if step < nodes - 1 else "y")
        return model

    return cached(f"plain-chain-{nodes}", setting, make)
