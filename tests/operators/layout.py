"""Draws operators that move, pick or make elements."""

import math

import numpy as np
from onnx import helper, numpy_helper

from tests.operators.draw import TYPES, draws


def data(d, shape):
    return d.tensor(d.dtype(), shape, extreme=True)


@draws("Expand Tile")
def repeat(d):
    shape = d.shape(d.op == "Tile", 3)
    if d.op == "Tile":
        d.node(data(d, shape), d.ints([d.pick(0, 1, 1, 2, 2, 3) for _ in shape]))
    else:
        d.node(data(d, d.narrower(shape)), d.ints(d.pick(shape, d.narrower(shape))))


@draws("Squeeze Unsqueeze")
def unit_axes(d):
    shape = d.shape(1)
    axes = d.axes(len(shape))
    listed = {axis % len(shape) for axis in axes}
    if d.op == "Squeeze":
        d.listed(data(d, [1 if axis in listed else dim for axis, dim in enumerate(shape)]), "axes", d.maybe(axes, 0.8))
    else:
        d.listed(data(d, [dim for axis, dim in enumerate(shape) if axis not in listed]), "axes", axes)


@draws("Flatten Transpose Reshape Shape Size NonZero")
def reshaping(d):
    shape = d.shape(1)
    order = d.rng.sample(range(len(shape)), len(shape))
    target = d.pick([-1], [0, -1], [1, *shape], [dim for dim in shape if dim != 1], [shape[axis] for axis in order])
    more = {"axis": d.axis(len(shape)), "perm": d.maybe(order), "start": d.maybe(d.between(-5, 5)), "end": d.maybe(-1)}
    d.node(data(d, shape), d.ints(target) if d.op == "Reshape" else None, allowzero=d.maybe(1, 0.2), **more)


@draws("Concat")
def concat(d):
    dtype, shape = d.dtype(), d.shape(1)
    d.node(*(d.tensor(dtype, shape, extreme=True) for _ in range(d.between(1, 3))), axis=d.axis(len(shape)))


def interleaved_slices(d):
    x, starts = data(d, [2, 4, 6]), [[0, 0], [1, 0], [0, 1], [1, 1]]
    if d.chance():
        d.rng.shuffle(starts)
    bounds = [d.ints([2**62, 2**62]), d.ints([1, 2]), d.ints([2, 2])]
    d.add("Concat", [d.node(x, d.ints(start), *bounds) for start in starts], axis=d.axis(3))


@draws("Split")
def split(d):
    shape, sizes = d.shape(1), [d.between(0, 3) for _ in range(d.between(1, 3))]
    axis, is_listed = d.axis(len(shape)), d.chance(0.6)
    shape[axis] = sum(sizes) if is_listed else 2 * len(sizes) - (d.opset >= 18 and d.chance())
    count = None if is_listed else len(sizes)
    d.listed(data(d, shape), "split", sizes if is_listed else None, outputs=len(sizes), axis=axis, num_outputs=count)


@draws("Slice")
def slicing(d):
    if d.opset >= 11 and d.chance(0.2):
        interleaved_slices(d)
        return
    shape = [dim + d.pick(0, 2) for dim in d.shape(1)]
    axes = d.axes(len(shape))[:2]
    steps = [d.pick(1, 1, 2, 3, -1, -2) if d.opset >= 10 else 1 for _ in axes]
    starts = [d.pick(0, 0, 1, -2) if step > 0 else d.pick(-1, 2, 9) for step in steps]
    ends = [d.pick(2**63 - 1, 3, -1, 0) if step > 0 else d.pick(-(2**63), 0, -3) for step in steps]
    lists = [d.ints(each) for each in (starts, ends, axes, steps)] if d.opset >= 10 else []
    d.node(data(d, shape), *lists, starts=starts, ends=ends, axes=axes)


@draws("Pad")
def pad(d):
    dtype, shape = d.dtype(), d.shape(1, 3, empty=False)
    mode = d.pick("constant", "reflect", "edge", *(["wrap"] if d.opset >= 19 else []))
    axes = d.axes(len(shape)) if d.opset >= 18 and d.chance(0.3) else None
    pads = [d.pick(0, 0, 1, 2, -1 if mode == "constant" else 5) for _ in range(2 * len(axes or shape))]
    x = d.tensor(dtype, [dim + (mode == "constant") for dim in shape], extreme=True)
    more = [d.ints(pads), d.maybe(d.constant(1, dtype)), d.ints(axes)] if d.opset >= 11 else []
    d.node(x, *more, mode=mode, pads=pads, value=d.maybe(1.5))


def indices(d, size, shape, dtype="int64"):
    return d.weight(dtype, shape, -size if d.opset >= 11 else 0, size - 1)


@draws("Gather GatherElements")
def gather(d):
    shape = d.shape(1, 3, empty=False)
    axis = d.axis(len(shape))
    picked = d.shape(0, 2) if d.op == "Gather" else [d.between(1, dim) for dim in shape]
    d.node(data(d, shape), indices(d, shape[axis], picked, d.dtype(1)), axis=axis)


@draws("GatherND")
def gather_nd(d):
    shape = d.shape(2, empty=False)
    batch = d.between(0, 1) if d.opset >= 12 else 0
    depth = d.between(1, len(shape) - batch)
    places = indices(d, min(shape[batch : batch + depth]), [*shape[:batch], *d.shape(0, 2, empty=False), depth])
    d.node(data(d, shape), places, batch_dims=batch)


@draws("Scatter ScatterElements ScatterND")
def scatter(d):
    dtype, shape = d.dtype(), d.shape(1, 3, empty=False)
    reductions = [name for name, since in (("add", 16), ("mul", 16), ("max", 18), ("mean", 29)) if d.opset >= since]
    reduction = d.pick(None, *reductions[-3:], *reductions[:1]) if dtype.kind != "b" else None
    axis = d.axis(len(shape))
    if d.op == "ScatterND":
        depth = d.between(1, len(shape))
        every = list(np.ndindex(*shape[:depth]))
        places = np.array((d.rng.choices if reduction else d.rng.sample)(every, k=d.between(1, len(every))), np.int64)
        updates = [len(places), *shape[depth:]]
    else:
        places = np.argsort(d.numbers.random(shape), axis).astype(np.int64) // (2 if reduction else 1)
        places = places[tuple(slice(d.between(1, dim)) for dim in shape)] - shape[axis] * (d.opset >= 11 and d.chance())
        updates = places.shape
    x, update = (d.tensor(dtype, each, extreme=not reduction) for each in (shape, updates))
    d.node(x, d.pick(d.constant, d.operand)(places), update, axis=axis, reduction=reduction)


@draws("TensorScatter")
def tensor_scatter(d):
    dtype, steps = d.dtype(), d.between(1, 2)
    cache, update = d.tensor(dtype, [2, 3, 4, 2]), d.tensor(dtype, [2, 3, steps, 2])
    mode = d.pick("linear", "circular")
    d.node(cache, update, d.maybe(d.weight("int64", [2], 0, 2 if mode == "linear" else 6), 0.8), mode=mode)


@draws("Trilu EyeLike")
def triangle(d):
    k = d.maybe(d.between(-3, 3))
    x = data(d, d.shape(2, 3 if d.op == "Trilu" else 2))
    d.node(x, d.ints(k) if d.op == "Trilu" else None, k=k, upper=d.maybe(0))


@draws("OneHot")
def one_hot(d):
    shape, depth = d.shape(0, 2, empty=False), d.between(1, 4)
    places = d.operand(
        d.values("int64", shape, -5 if d.opset >= 11 else 0, 5).astype(d.pick("int64", "int32", "float32"))
    )
    d.node(places, d.ints(depth), d.weight(d.pick("float32", "int64"), [2], -3, 3), axis=d.axis(len(shape) + 1))


@draws("DepthToSpace SpaceToDepth")
def blocks(d):
    block, (batch, channels, rows, columns) = d.between(1, 3), d.shape(4, 4, empty=False)
    shape = (
        [channels * block**2, rows, columns] if d.op == "DepthToSpace" else [channels, rows * block, columns * block]
    )
    d.node(data(d, [batch, *shape]), blocksize=block, mode=d.maybe("CRD"))


@draws("ConstantOfShape")
def fill(d):
    shape = d.shape(1)
    sizes = d.add("Shape", [d.tensor("float32", shape)])
    d.node(sizes, value=d.maybe(numpy_helper.from_array(d.values(d.pick(*TYPES), [1], extreme=True)), 0.8))


@draws("Range")
def counting(d):
    dtype = d.dtype(among=("float32", "float64", "int16", "int32", "int64"))
    if d.chance(0.5):
        size = d.add("Size", [d.tensor("float32", d.shape(1, 2))])
        d.node(d.ints(0), d.add("Min", [size, d.ints(9)]) if d.opset >= 12 else size, d.ints(d.between(1, 2)))
    else:
        offset = d.pick(0, 2**53) if dtype == np.int64 and d.style.extreme else 0
        start, limit = (d.operand(np.asarray(d.values(dtype, [], -9, 9) + offset)) for _ in range(2))
        d.node(start, limit, d.constant(d.pick(1, 2, -3), dtype))


@draws("CenterCropPad")
def center_crop(d):
    shape = d.shape(1, 3, empty=False)
    d.node(data(d, shape), d.ints([d.between(1, 5) for _ in shape]))


@draws("Compress Unique ReverseSequence")
def by_content(d):
    x = d.tensor(d.dtype(), [3, 4])
    if d.op == "ReverseSequence":
        d.node(x, d.tensor("int64", [4], 1, 3))
    else:
        d.node(x, d.tensor(bool, [3]) if d.op == "Compress" else None, axis=d.maybe(0))


def body(nodes, inputs, outputs):
    def declared(values):
        return [helper.make_tensor_value_info(*value) for value in values]

    return helper.make_graph(nodes, "body", declared(inputs), declared(outputs))


@draws("If Loop Scan")
def control_flow(d):
    shape, real, truth, whole = d.shape(0, 2, empty=False), 1, 9, 7
    x = d.tensor("float32", shape)
    if d.op == "If":
        then, other = (body([helper.make_node(op, [x], [op])], [], [(op, real, shape)]) for op in ("Sqrt", "Neg"))
        d.node(d.tensor(bool, d.pick([], [1])), then_branch=then, else_branch=other)
        return
    step = [helper.make_node("Add", ["state", "item"], ["next"]), helper.make_node("Tanh", ["next"], ["shown"])]
    results = [("next", real, shape), ("shown", real, shape)]
    if d.op == "Scan":
        items = d.tensor("float32", [d.between(1, 3), *shape])
        graph = body(step, [("state", real, shape), ("item", real, shape)], results)
        ways = {"scan_input_directions": d.maybe([1], 0.3), "scan_output_directions": d.maybe([1], 0.3)}
        d.node(x, items, outputs=2, body=graph, num_scan_inputs=1, scan_output_axes=d.maybe([len(shape)], 0.3), **ways)
        return
    step = [helper.make_node("Cast", ["trip"], ["item"], to=real), helper.make_node("Identity", ["go"], ["on"]), *step]
    graph = body(step, [("trip", whole, []), ("go", truth, []), ("state", real, shape)], [("on", truth, []), *results])
    d.node(d.ints(d.between(1, 3)), d.constant(True), x, outputs=2, body=graph)


@draws("HannWindow HammingWindow BlackmanWindow")
def window(d):
    d.node(d.operand(np.array(d.between(2, 9), np.int64)), periodic=d.maybe(0))


@draws("DFT STFT")
def fourier(d):
    dtype, parts = d.dtype(among=("float32", "float64")), d.pick(1, 2)
    if d.op == "STFT" and d.opset <= 26:
        # ONNX Runtime reads past the end of a complex signal.
        parts = 1
    onesided = int(parts == 1 and d.chance())
    if d.op == "STFT":
        length = d.between(2, 5)
        operands = [d.ints(d.between(1, 3)), d.maybe(d.weight(dtype, [length])), d.ints(length)]
        d.node(d.tensor(dtype, [2, 9, parts]), *operands, onesided=onesided)
        return
    shape, axis = [2, d.between(2, 5), d.between(2, 4), parts], d.pick(1, 2)
    operands = [
        d.maybe(d.ints(math.ceil(shape[axis] * d.pick(0.7, 1.5))), 0.3),
        d.ints(axis) if d.opset >= 20 else None,
    ]
    d.node(d.tensor(dtype, shape), *operands, axis=axis, onesided=onesided, inverse=0 if onesided else d.maybe(1))
