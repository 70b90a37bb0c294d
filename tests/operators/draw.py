"""Builds a small model around one operator, with random operands."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Operator name, with its domain if it has one -> function that adds such a node to a Draw.
GENERATORS = {}
FLOATS = ("float32", "float16", "float64")
TYPES = (*FLOATS, "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")


def draws(*operators):
    def register(generator):
        GENERATORS.update(dict.fromkeys(" ".join(operators).split(), generator))
        return generator

    return register


def extremes(dtype):
    if dtype.kind == "f":
        info = np.finfo(dtype)
        return [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, np.inf, -np.inf, np.nan, info.max, info.min, info.tiny]
    info = np.iinfo(dtype)
    wide = [2**24 + 1, 2**31, 3 * 10**9, -(3 * 10**9), 2**53 + 1, -(2**53) - 1]
    return [info.min, info.min + 1, info.max - 1, info.max, *(x for x in wide if info.min <= x <= info.max)]


@dataclass
class Style:
    # How likely a data operand is a constant.
    constant: float
    # Whether operands may hold infinities, NaN and the ends of their types.
    extreme: bool


class Draw:
    def __init__(self, rng, operator, opset, style):
        self.rng, self.opset, self.style = rng, opset, style
        self.domain, _, self.op = operator.rpartition(".")
        self.numbers = np.random.default_rng(rng.getrandbits(32))
        self.nodes, self.constants, self.feed, self.inputs = [], [], {}, []
        self.is_dynamic = self.chance(0.3)
        self.schema = (
            onnx.defs.get_schema(self.op, opset) if onnx.defs.has(self.op, opset) and not self.domain else None
        )

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def between(self, low, high):
        return self.rng.randint(low, high)

    def maybe(self, value, probability=0.5):
        return value if self.chance(probability) else None

    def dtype(self, operand=0, among=TYPES):
        """A type that the schema allows, most often float."""
        allowed = self.schema.inputs[operand].types if self.schema else {"tensor(float)"}
        spelled = {"float32": "float", "float64": "double"}
        names = [name for name in among if f"tensor({spelled.get(name, name)})" in allowed]
        # Runtimes err most on the widest integers.
        if self.style.extreme and "int64" in names and self.chance(0.2):
            return np.dtype("int64")
        return np.dtype("float32" if "float32" in names and self.chance() else self.pick(*names))

    def shape(self, least=0, most=4, empty=True):
        dims = [self.between(1, 4) for _ in range(self.between(least, most))]
        if dims and empty and self.chance(0.08):
            dims[self.rng.randrange(len(dims))] = 0
        return dims

    def axis(self, rank):
        return self.between(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank):
        chosen = self.rng.sample(range(rank), self.between(1, rank))
        if self.opset < 11 and self.op == "Squeeze":
            # ONNX's inference errs on any other order.
            chosen.sort()
        return [axis - rank * (self.opset >= 11 and self.chance(0.3)) for axis in chosen]

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        return [self.pick(dim, dim, 1) for dim in shape[self.pick(0, self.between(0, len(shape))) :]]

    def values(self, dtype, shape, low=-4, high=4, extreme=False):
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.5)
        if dtype.kind == "f":
            array = np.asarray(self.numbers.uniform(low, high, shape))
            array = np.asarray(np.round(array * 2) / 2 if low < 0 and self.chance(0.3) else array, dtype)
        else:
            least = int(np.ceil(max(low, np.iinfo(dtype).min)))
            array = np.asarray(self.numbers.integers(least, high, shape, endpoint=True), dtype)
        if extreme and self.style.extreme and self.chance():
            for place in np.ndindex(*shape):
                if self.chance(0.4):
                    array[place] = self.pick(*extremes(dtype))
        if dtype.kind == "f" and self.op in ("Pow", "Div", "Reciprocal", "Sqrt"):
            # The table of lowerings states that a power by Exp and Log takes -0 for 0.
            array = np.where(array == 0, dtype.type(0), array)
        return array

    def constant(self, array, dtype=None):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array, dtype), name))
        return name

    def ints(self, values):
        return None if values is None else self.constant(values, np.int64)

    def operand(self, array):
        if self.chance(self.style.constant):
            return self.constant(array)
        name = f"x{len(self.feed)}"
        dims = [f"d{dim}" if self.is_dynamic and dim != 1 and dim % 2 == self.opset % 2 else dim for dim in array.shape]
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), dims))
        self.feed[name] = array
        return name

    def tensor(self, dtype, shape, low=-4, high=4, extreme=False):
        return self.operand(self.values(dtype, shape, low, high, extreme))

    def weight(self, dtype, shape, low=-1, high=1):
        array = self.values(dtype, shape, low, high)
        return self.constant(array) if self.chance(0.7) else self.operand(array)

    def add(self, op, inputs, outputs=1, domain="", **attributes):
        names = [f"y{len(self.nodes)}_{index}" for index in range(outputs)]
        inputs = [name or "" for name in inputs]
        while inputs and not inputs[-1]:
            inputs.pop()
        given = {name: value for name, value in attributes.items() if value is not None}
        self.nodes.append(helper.make_node(op, inputs, names, domain=domain, **given))
        return names[0]

    def node(self, *inputs, outputs=1, **attributes):
        """Adds the operator that is drawn, with those of the attributes that its version has."""
        known = {name: value for name, value in attributes.items() if not self.schema or name in self.schema.attributes}
        return self.add(self.op, inputs, outputs, self.domain, **known)

    def listed(self, data, name, values, **more):
        """For a list that is an attribute in old opsets and the second input in new ones."""
        if name in self.schema.attributes:
            return self.node(data, **{name: values}, **more)
        return self.node(data, self.ints(values), **more)

    def model(self):
        opsets = [helper.make_opsetid("", self.opset)]
        ir_version = max(helper.find_min_ir_version_for(opsets), 8)
        opsets += [helper.make_opsetid(self.domain, 1)] if self.domain else []
        nodes, functions = self.nodes, []
        results = list(nodes[-1].output)
        if (
            self.chance(0.1)
            and (self.schema or self.domain)
            and not any(each.HasField("g") for each in nodes[-1].attribute)
        ):
            operands = [*self.feed, *(tensor.name for tensor in self.constants)]
            functions = [helper.make_function("local", "Wrapped", operands, results, nodes, opsets)]
            nodes = [helper.make_node("Wrapped", operands, results, domain="local")]
            opsets = [*opsets, helper.make_opsetid("local", 1)]
        outputs = [onnx.ValueInfoProto(name=name) for name in results]
        graph = helper.make_graph(nodes, "drawn", self.inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version, functions=functions)
