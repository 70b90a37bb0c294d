"""A backend with planted faults: ONNX Runtime behind a runner that refuses, crashes on, hangs on or alters some nodes.

Usage: planted.py FAULTS, where that is JSON such as [{"op": "Softmax", "effect": "crash", "rank": 3}]. It serves.
Conditions: rank (of the first operand), attribute ([name, value]), constant (an operand's index), type, producer.
"""

import json
import os
import signal
import sys
import time

import numpy as np
import onnx
import onnxruntime
from onnx import helper


def attribute_of(node, name, opset):
    given = [each for each in node.attribute if each.name == name]
    formal = onnx.defs.get_schema(node.op_type, opset).attributes.get(name)
    if not given and not (formal and formal.default_value.name):
        return None
    value = helper.get_attribute_value(given[0] if given else formal.default_value)
    return value.decode() if isinstance(value, bytes) else value


class Graph:
    def __init__(self, model):
        self.opset = next(each.version for each in model.opset_import if not each.domain)
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self.types = {each.name: each.type.tensor_type for each in [*graph.input, *graph.value_info, *graph.output]}
        for tensor in graph.initializer:
            self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims).tensor_type
        self.makers = {name: node.op_type for node in graph.node for name in node.output}
        self.constants = {each.name for each in graph.initializer} - {each.name for each in graph.input}
        self.constants |= {name for name, op in self.makers.items() if op == "Constant"}

    def facts(self, node):
        """Every condition that holds of the node."""
        facts = [("constant", index) for index, name in enumerate(node.input) if name in self.constants]
        facts += [
            ("producer", self.makers[name]) for name in node.input if self.makers.get(name, "Constant") != "Constant"
        ]
        if node.input and (first := self.types.get(node.input[0])):
            facts.append(("type", onnx.TensorProto.DataType.Name(first.elem_type).lower()))
            facts += [("rank", len(first.shape.dim))] if first.HasField("shape") else []
        for name in onnx.defs.get_schema(node.op_type, self.opset).attributes if not node.domain else []:
            if isinstance(value := attribute_of(node, name, self.opset), int | str | list):
                facts.append(("attribute", [name, value]))
        return facts

    def shows(self, fault, node):
        conditions = [each for each in fault.items() if each[0] not in ("op", "effect")]
        return node.op_type == fault["op"] and all(each in self.facts(node) for each in conditions)


def altered(node, elem):
    """The node, and then others that spoil its first result."""
    name, node.output[0] = node.output[0], f"{node.output[0]}/right"
    if elem == onnx.TensorProto.BOOL:
        return [node, helper.make_node("Not", [node.output[0]], [name])]
    is_float = elem in (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
    factor = helper.make_tensor("", elem, [], [-0.5 if is_float else 0])
    constant = helper.make_node("Constant", [], [f"{name}/factor"], value=factor)
    return [node, constant, helper.make_node("Mul", [node.output[0], f"{name}/factor"], [name])]


def run(faults, model_path, inputs_path, outputs_path):
    model = onnx.load(model_path)
    graph, nodes = Graph(model), []
    for node in model.graph.node:
        effect = next((fault["effect"] for fault in faults if graph.shows(fault, node)), None)
        if effect == "error":
            raise ValueError("something went wrong")
        if effect == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if effect == "hang":
            time.sleep(3600)
        nodes += altered(node, graph.types[node.output[0]].elem_type) if effect == "wrong" else [node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    results = session.run(None, dict(np.load(inputs_path)))
    np.savez(outputs_path, **{each.name: result for each, result in zip(session.get_outputs(), results, strict=True)})


def main():
    onnxruntime.disable_telemetry_events()
    faults = json.loads(sys.argv[1])
    for line in sys.stdin:
        # A crash in a child spares the next case the imports.
        if (child := os.fork()) == 0:
            try:
                run(faults, *line.rstrip("\n").split("\t"))
                print("ok", flush=True)
            except Exception as error:
                print("error:", " ".join(str(error).split()), flush=True)
            os._exit(0)
        if os.WIFSIGNALED(status := os.waitpid(child, 0)[1]):
            print(f"error: crash: signal {os.WTERMSIG(status)}", flush=True)


if __name__ == "__main__":
    main()
