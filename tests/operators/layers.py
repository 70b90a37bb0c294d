"""Draws the layers of networks."""

import numpy as np

from tests.operators.draw import FLOATS, draws


@draws("MatMul MatMulInteger")
def matmul(d):
    batch, rows, inner, columns = d.shape(0, 2, empty=False), d.between(1, 3), d.between(1, 4), d.between(1, 3)
    left = d.pick([inner], *[[*d.narrower(batch), rows, inner]] * 4)
    right = d.pick([inner], [inner, columns], [inner, columns], *[[*d.narrower(batch), inner, columns]] * 2)
    dtype = d.dtype()
    if d.op == "MatMul":
        d.node(d.tensor(dtype, left, extreme=dtype.kind != "f"), d.weight(dtype, right, -3, 3))
    else:
        zeros = [d.maybe(d.weight(dtype, [], 0, 9)) for _ in range(2)]
        d.node(d.tensor(dtype, left, extreme=True), d.weight(dtype, right, -60, 60), *zeros)


@draws("Gemm")
def gemm(d):
    dtype, (rows, inner, columns) = d.dtype(among=FLOATS), d.shape(3, 3)
    flips = d.pick(1, -1), d.pick(1, -1)
    a, b = d.tensor(dtype, [rows, inner][:: flips[0]]), d.weight(dtype, [inner, columns][:: flips[1]])
    c = d.weight(dtype, d.narrower([rows, columns])) if d.opset < 11 or d.chance(0.7) else None
    d.node(a, b, c, transA=int(flips[0] < 0), transB=int(flips[1] < 0), alpha=d.maybe(0.5), beta=d.pick(None, 0.0, 2.0))


@draws("GroupedMatMul")
def grouped_matmul(d):
    dtype, flipped = d.dtype(), d.between(0, 1)
    operands = [d.weight(dtype, [3, 2, 4] if flipped else [3, 4, 2]), d.tensor("int64", [5, 2], 0, 2)]
    d.node(d.tensor(dtype, [5, 4]), *operands, d.maybe(d.weight(dtype, [3, 2])), transB=flipped)


@draws("Einsum")
def einsum(d):
    sizes, dtype = dict(zip("ijkb", d.shape(4, 4, empty=False), strict=True)), d.dtype(among=(*FLOATS, "int64"))
    terms = ["".join(d.rng.choices("ijkb", k=d.between(1, 3))) for _ in range(d.between(1, 3))]
    letters = sorted(set("".join(terms)))
    dots = d.pick("", "", "...")
    result = d.pick("", *["->" + dots + "".join(d.rng.sample(letters, d.between(0, len(letters))))] * 3)
    operands = [d.tensor(dtype, [2] * bool(dots) + [sizes[letter] for letter in term], -2, 2) for term in terms]
    d.node(*operands, equation=", ".join(dots + term for term in terms) + result)


def window(d, rank):
    kernel = [d.between(1, 3) for _ in range(rank)]
    auto_pad = d.pick(None, None, None, "SAME_UPPER", "SAME_LOWER", "VALID")
    return {
        "kernel_shape": kernel,
        "auto_pad": auto_pad,
        "pads": None if auto_pad else d.maybe([d.between(0, size - 1) for size in kernel * 2], 0.8),
        "strides": d.maybe([d.between(1, 3) for _ in kernel]),
        "dilations": None if auto_pad else d.maybe([d.between(1, 2) for _ in kernel], 0.3),
    }


def image(d, channels, rank):
    return [d.between(1, 2), channels, *(d.between(5, 7) for _ in range(rank))]


@draws("Conv ConvTranspose ConvInteger")
def convolution(d):
    dtype, rank, group = d.dtype(among=("float32", "float16", "uint8")), d.pick(1, 2, 2, 3), d.pick(1, 1, 2)
    inputs, outputs, more = d.between(1, 2), d.between(1, 3), window(d, rank)
    if d.chance(0.2):
        size = d.between(1, 2)
        more = {"kernel_shape": [size] * rank, "strides": [size] * rank}
    x = d.tensor(dtype, image(d, inputs * group, rank))
    if d.op == "ConvTranspose":
        kernel = d.weight(dtype, [inputs * group, outputs, *more["kernel_shape"]])
        if more["strides"] and not more.get("auto_pad"):
            more["output_padding"] = d.maybe([d.between(0, stride - 1) for stride in more["strides"]], 0.3)
    else:
        kernel = d.weight(dtype, [outputs * group, inputs, *more["kernel_shape"]], high=2)
    d.node(x, kernel, d.maybe(d.weight(dtype, [] if d.op == "ConvInteger" else [outputs * group])), group=group, **more)


@draws("CausalConvWithState")
def causal_convolution(d):
    dtype, size = d.dtype(), d.between(2, 3)
    operands = [
        d.weight(dtype, [3, 1, size]),
        d.maybe(d.weight(dtype, [3])),
        d.maybe(d.tensor(dtype, [2, 3, size - 1])),
    ]
    d.node(d.tensor(dtype, [2, 3, d.between(1, 4)]), *operands, outputs=2, activation=d.maybe("silu"))


@draws("MaxPool AveragePool LpPool GlobalAveragePool GlobalMaxPool")
def pooling(d):
    rank = d.pick(1, 2, 2, 3)
    x = d.tensor(d.dtype(), image(d, 2, rank))
    d.node(x, ceil_mode=d.maybe(1, 0.3), count_include_pad=d.maybe(1), **window(d, rank))


@draws("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_norm(d):
    dtype, shape = d.dtype(), [*d.shape(0, 2, empty=False), d.between(3, 5)]
    axis = d.axis(len(shape))
    is_layer = d.op == "LayerNormalization"
    bias = d.weight(dtype, shape[axis:]) if is_layer and d.chance() else None
    outputs = d.pick(1, 1, 3) if is_layer else 1
    d.node(
        d.tensor(dtype, shape), d.weight(dtype, shape[axis:]), bias, outputs=outputs, axis=axis, epsilon=d.maybe(0.1)
    )


@draws("BatchNormalization InstanceNormalization GroupNormalization MeanVarianceNormalization LRN")
def channel_norm(d):
    dtype, groups = d.dtype(), d.pick(1, 2, 4)
    x = d.tensor(dtype, image(d, 4, 2 if d.op in ("MeanVarianceNormalization", "LRN") else d.between(1, 2)))
    count = {"BatchNormalization": 4, "InstanceNormalization": 2, "GroupNormalization": 2}.get(d.op, 0)
    size = groups if d.op == "GroupNormalization" and d.opset < 21 else 4
    d.node(x, *(d.weight(dtype, [size], 0.5, 2) for _ in range(count)), num_groups=groups, epsilon=d.maybe(0.1), size=3)


@draws("RNN GRU LSTM")
def recurrent(d):
    dtype, direction = np.dtype("float32"), d.pick("forward", "reverse", "bidirectional")
    ways, gates = 1 + (direction == "bidirectional"), 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[d.op]
    steps, is_lstm = d.between(1, 4), d.op == "LSTM"
    operands = [
        d.tensor(dtype, [steps, 2, 5], -1, 1),
        d.weight(dtype, [ways, gates, 5]),
        d.weight(dtype, [ways, gates, 3]),
    ]
    operands += [d.maybe(d.weight(dtype, [ways, 2 * gates])), d.maybe(d.tensor("int32", [2], 1, steps), 0.3)]
    operands += [d.maybe(d.tensor(dtype, [ways, 2, 3], -1, 1)) for _ in range(1 + is_lstm)]
    operands += [d.maybe(d.weight(dtype, [ways, 9]), 0.3)] if is_lstm else []
    more = {"clip": d.maybe(0.5, 0.2), "linear_before_reset": d.maybe(1), "input_forget": d.maybe(1, 0.2)}
    d.node(*operands, outputs=2 + is_lstm, hidden_size=3, direction=direction, **more)


@draws("Resize Upsample")
def resize(d):
    shape, mode = [2, 2, d.between(1, 5), d.between(2, 5)], d.pick("nearest", "nearest", "linear", "cubic")
    dtype = d.dtype(among=("float32", "uint8", "int32") if mode == "nearest" else ("float32",))
    x = d.tensor(dtype, shape)
    factors = (1, 2, 3, 1.5) if d.op == "Upsample" else (1, 2, 2, 3, 1.5, 0.5, 0.75)
    factors = d.pick(factors, factors, (2, 3))
    scales = [1.0, 1.0, float(d.pick(*factors)), float(d.pick(*factors))]
    if d.opset < 11:
        d.node(
            x,
            d.constant(scales, np.float32) if d.opset >= 9 else None,
            scales=scales,
            mode=mode.replace("cubic", "linear"),
        )
        return
    nothing = d.constant([], np.float32) if d.opset < 13 else None
    if mode == "nearest" and d.chance(0.3):
        d.node(x, nothing, d.constant([1, 1, 2, d.between(1, 3)], np.float32))
        return
    sizes = d.pick(None, d.ints([2, 2, d.between(1, 8), d.between(1, 8)]))
    if d.chance(0.15):
        sizes = d.add("Mul", [d.add("Shape", [x]), d.ints([1, 1, 2, d.between(1, 3)])])
    d.node(
        x,
        nothing,
        nothing if sizes else d.constant(scales, np.float32),
        sizes,
        mode=mode,
        coordinate_transformation_mode=d.pick(None, "asymmetric", "align_corners", "pytorch_half_pixel"),
        nearest_mode=d.pick(None, None, "floor", "ceil", "round_prefer_ceil"),
        exclude_outside=d.maybe(1) if mode == "cubic" else None,
        cubic_coeff_a=d.maybe(-0.5),
    )


@draws("GridSample")
def grid_sample(d):
    modes = ("linear", "nearest", "cubic") if d.opset >= 20 else ("bilinear", "nearest", "bicubic")
    grid = d.operand(d.numbers.uniform(-1.4, 1.4, [2, 2, 3, 2]).astype(np.float32))
    more = {
        "mode": d.pick(*modes),
        "padding_mode": d.pick("zeros", "border", "reflection"),
        "align_corners": d.maybe(1),
    }
    d.node(d.tensor("float32", [2, 2, d.between(2, 4), 3]), grid, **more)


@draws("AffineGrid")
def affine_grid(d):
    rank = d.between(2, 3)
    sizes = d.ints([2, 1, *(d.between(2, 4) for _ in range(rank))])
    d.node(d.tensor("float32", [2, rank, rank + 1]), sizes, align_corners=d.maybe(1))


@draws("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d):
    operands = [d.tensor("float32", [3, 4, 2]), d.tensor("int64", [3, 2], 0, 3), d.maybe(d.weight("float32", [4], 0.5))]
    d.node(*operands, reduction=d.pick("none", "sum", "mean"), ignore_index=d.maybe(1, 0.3))


@draws("Attention")
def attention(d):
    dtype, kv_heads, steps, keys = (
        d.dtype(among=("float32", "float16")),
        d.between(1, 2),
        d.between(1, 3),
        d.between(1, 3),
    )
    heads, past, is_packed = kv_heads * d.between(1, 2), d.pick(0, 0, 2), d.chance()
    shapes = [(heads, steps), (kv_heads, keys), (kv_heads, keys)]
    operands = [
        d.tensor(dtype, [2, length, count * 4] if is_packed else [2, count, length, 4], -1, 1)
        for count, length in shapes
    ]
    mask = [*d.pick([], [2, 1], [2, heads]), steps, past + keys]
    operands += [d.maybe(d.tensor(d.pick(dtype, bool), mask))]
    operands += [d.tensor(dtype, [2, kv_heads, past, 4], -1, 1) for _ in range(2 * bool(past))]
    counts = {"q_num_heads": heads, "kv_num_heads": kv_heads} if is_packed else {}
    more = {"is_causal": d.maybe(1), "scale": d.maybe(0.3), "softcap": d.maybe(2.0, 0.2)}
    d.node(*operands, outputs=3 if past else 1, **counts, **more)


@draws("RotaryEmbedding")
def rotary(d):
    dtype, steps, turned, is_packed = d.dtype(), d.pick(0, 1, 3, 3), d.pick(4, 2), d.chance()
    places = d.maybe(d.tensor("int64", [2, steps], 0, 4))
    tables = [d.weight(dtype, [5, turned // 2] if places else [2, steps, turned // 2]) for _ in range(2)]
    x = d.tensor(dtype, [2, steps, 8] if is_packed else [2, 2, steps, 4])
    d.node(x, *tables, places, num_heads=2, interleaved=d.maybe(1), rotary_embedding_dim=turned % 4)
