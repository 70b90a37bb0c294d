"""Targets that lack element types, and chains of integer arithmetic whose values come near each type's limits."""

import json

import numpy as np
import onnx
from onnx import helper

from tests.operators.draw import TYPES, draws

CHAIN = "IntegerChain"
RULES = [
    *(f"retype-as-{name}" for name in ("uint8", "int32", "int64", "float", "double")),
    *("cast-through-int32", "cast-through-float", "truth-as-number", "skip-round-trip", "cast-early"),
    "retype-signature",
]
SPELLED = {"float32": "float", "float64": "double"}
LIMITS = [2**7, 2**8, 2**11, 2**15, 2**16, 2**24, 46341, 2**30, 2**31, 2**32, 2**53]


class TypelessTarget:
    """Takes the absent types only where ONNX leaves no choice, and in Cast, as a rule."""

    def __init__(self, rng):
        every = [SPELLED.get(name, name) for name in TYPES]
        spared = rng.choice([{"float"}, {"float"}, {"float", "int32"}, {"float", "int32"}, {"double", "int32"}])
        share = rng.choice([0.4, 0.8, 1])
        lacking = {name for name in every if name not in spared and rng.random() < share}
        self.absent, self.flags = set(), []
        self.lines = [f"types = {json.dumps(sorted(set(every) - lacking))}"]
        if rng.random() < 0.7:
            self.lines.append(f"ops.Cast.types = {json.dumps(every)}")
        if rng.random() < 0.3:
            pair = [rng.choice(["int64", "bool", "uint8"]), rng.choice(["float", "int32", "int64"])]
            self.lines.append(
                f'ops.Cast.refuse = [{{ operands.input.type = "{pair[0]}", attributes.to = "{pair[1]}" }}]'
            )
        forced = {
            f"ops.{schema.name}.operands.{formal.name}.types = {json.dumps(every)}"
            for schema in onnx.defs.get_all_schemas()
            for formal in [*schema.inputs, *schema.outputs]
            if not schema.domain and set(formal.types) <= {f"tensor({name})" for name in lacking}
        }
        self.lines += sorted(forced) if rng.random() < 0.8 else []

    def take_away(self, emitted):
        pass

    def text(self):
        return "\n".join(["format = 1", *self.lines, ""])


def near_limit(d, dtype):
    info = np.iinfo(dtype)
    number = d.pick(d.between(-5, 5), d.between(1, 9), d.pick(1, -1) * d.pick(*LIMITS) + d.between(-2, 2))
    return min(max(number, info.min), info.max)


def cast(d, name, dtype):
    return d.add("Cast", [name], to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def source(d, dtype):
    """Three numbers whose range may be known, and reached."""
    kind = d.pick("input", "narrow", "narrow", "clip", "clip", "constant", "truth")
    if kind == "constant":
        return d.constant([near_limit(d, dtype) for _ in range(3)], dtype)
    given = np.dtype(d.pick("int8", "uint8", "int16", "uint16", "int32")) if kind == "narrow" else dtype
    x = d.operand(
        np.array([d.pick(near_limit(d, given), np.iinfo(given).min, np.iinfo(given).max) for _ in range(3)], given)
    )
    if kind == "clip":
        return d.add("Clip", [x, *(d.constant(bound, dtype) for bound in sorted(near_limit(d, dtype) for _ in "ab"))])
    return cast(d, cast(d, x, bool) if kind == "truth" else x, dtype)


def subgraph(nodes, inputs, outputs):
    infos = [[helper.make_tensor_value_info(*each) for each in side] for side in (inputs, outputs)]
    return helper.make_graph(nodes, "body", *infos)


def controlled(d, x, y, dtype):
    elem, tag = helper.np_dtype_to_tensor_dtype(dtype), f"s{len(d.nodes)}"
    if d.chance():
        branches = {
            f"{side}_branch": subgraph([helper.make_node(op, [x, y], [tag + side])], [], [(tag + side, elem, [3])])
            for side, op in (("then", "Add"), ("else", "Max"))
        }
        return d.add("If", [d.operand(np.array(d.chance()))], **branches)
    nodes = [
        helper.make_node(d.pick("Add", "Add", "Sub", "Min"), [f"{tag}x", y], [f"{tag}next"]),
        helper.make_node("Identity", [f"{tag}go"], [f"{tag}on"]),
    ]
    inputs = [(f"{tag}i", onnx.TensorProto.INT64, []), (f"{tag}go", onnx.TensorProto.BOOL, []), (f"{tag}x", elem, [3])]
    body = subgraph(nodes, inputs, [(f"{tag}on", onnx.TensorProto.BOOL, []), (f"{tag}next", elem, [3])])
    return d.add("Loop", [d.ints(d.between(0, 3)), d.constant(True), x], body=body)


def step(d, x, dtype):
    ops = "Add Sub Mul Min Max Div Mod Abs Neg Where Slice Gather CumSum ReduceSum ReduceMax Pad Cast control"
    op = d.pick(*ops.split())
    if op in ("Add", "Sub", "Mul", "Min", "Max"):
        return d.add(op, [x, source(d, dtype)])
    if op in ("Div", "Mod"):
        divisor = near_limit(d, dtype)
        fmod = d.maybe(1, 0.3 * (op == "Mod" and dtype.itemsize < 8))
        return d.add(op, [x, d.constant(3 if divisor in (0, -1) else divisor, dtype)], fmod=fmod)
    if op == "Where":
        return d.add(op, [d.add(d.pick("Less", "Equal", "Greater"), [x, source(d, dtype)]), x, source(d, dtype)])
    if op == "Slice":
        bounds = d.pick((0, 2**63 - 1, 1), (-1, -(2**63), -1), (2**40, -(2**63) + 1, -1), (-(2**33), 2**31, 1))
        return d.add(op, [x, *(d.ints([each]) for each in (*bounds[:2], 0, bounds[2]))])
    if op == "Gather":
        return d.add(op, [x, d.operand(np.array([d.between(-3, 2) for _ in range(3)]))])
    if op == "CumSum":
        return d.add(op, [x, d.ints(0)])
    if op.startswith("Reduce"):
        # ONNX Runtime sums in double, and saturates.
        small = d.add("Mod", [x, d.constant(min(d.pick(*LIMITS[:6]), np.iinfo(dtype).max), dtype)])
        return d.add("Sub", [x, d.add(op, [small])])
    if op == "Pad":
        return d.add(op, [x, d.ints([1, -1])])
    if op == "Cast":
        return cast(d, cast(d, x, d.pick("int8", "uint8", "int32", "int64", "bool")), dtype)
    return controlled(d, x, source(d, dtype), dtype) if op == "control" else d.add(op, [x])


@draws(CHAIN)
def chain(d):
    dtype = np.dtype(d.pick("int64", "int64", "int64", "int32", "uint8", "int8"))
    d.is_dynamic = False
    x = source(d, dtype)
    for _ in range(d.between(1, 4)):
        x = step(d, x, dtype)
    d.pick(lambda: d.add("Identity", [x]), lambda: cast(d, x, d.pick("float32", "int32", "bool")))()
