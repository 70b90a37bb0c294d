"""Draws ONNX Runtime's own operators."""

import numpy as np

from tests.operators.draw import draws

REAL = "float32"


def microsoft(names):
    return draws(*(f"com.microsoft.{name}" for name in names.split()))


@microsoft("Gelu FastGelu BiasGelu QuickGelu")
def gelu(d):
    has_bias = d.op == "BiasGelu" or (d.op == "FastGelu" and d.chance())
    alpha = d.maybe(1.5) if d.op == "QuickGelu" else None
    d.node(d.tensor(REAL, [*d.shape(0, 2), 3]), d.weight(REAL, [3]) if has_bias else None, alpha=alpha)


@microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_norm(d):
    weights = [d.weight(REAL, [4]), *(d.maybe(d.weight(REAL, [4])) for _ in range(1 + ("Simplified" not in d.op)))]
    d.node(d.tensor(REAL, [2, 3, 4]), d.tensor(REAL, d.pick([2, 3, 4], [3, 4])), *weights, epsilon=d.maybe(0.1))


@microsoft("EmbedLayerNormalization")
def embedding_norm(d):
    segments = d.maybe(d.tensor("int32", [2, 3], 0, 1))
    tables = [d.weight(REAL, [6, 4]), d.weight(REAL, [5, 4]), segments and d.weight(REAL, [2, 4])]
    mask = d.maybe(d.operand(np.array([[1, 1, 0], [1, 0, 0]], np.int32)))
    more = [d.weight(REAL, [4]), d.weight(REAL, [4]), mask, d.maybe(d.tensor("int32", [2, 3], 0, 4))]
    d.node(d.tensor("int32", [2, 3], 0, 5), segments, *tables, *more, outputs=d.between(2, 3), epsilon=d.maybe(0.1))


@microsoft("FusedMatMul")
def fused_matmul(d):
    flags = {name: d.maybe(1) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    d.node(d.tensor(REAL, [3, 3, 3]), d.tensor(REAL, [3, 3, 3]), alpha=d.maybe(0.5), **flags)


@microsoft("FusedConv")
def fused_conv(d):
    activations = {
        "Relu": None,
        "Tanh": None,
        "Sigmoid": None,
        "LeakyRelu": [0.2],
        "Clip": [0.0, 2.0],
        "HardSigmoid": [0.3, 0.4],
    }
    name = d.pick(*activations)
    operands = [d.weight(REAL, [3, 2, 3, 3]), d.maybe(d.weight(REAL, [3])), d.maybe(d.tensor(REAL, [1, 3, 4, 4]))]
    d.node(d.tensor(REAL, [1, 2, 4, 4]), *operands, pads=[1] * 4, activation=name, activation_params=activations[name])


@microsoft("MatMulNBits")
def packed_matmul(d):
    inner, bits = d.pick(16, 40, 48), d.pick(4, 4, 8)
    blocks = (inner + 15) // 16
    weights = d.constant(d.values("uint8", [3, blocks, 2 * bits], 0, 255))
    zeros = d.pick(None, d.constant(d.values("uint8", [3 * ((blocks * bits + 7) // 8)], 0, 255)))
    operands = [weights, d.constant(d.values(REAL, [3 * blocks], 0.01, 0.1)), zeros, None, d.maybe(d.weight(REAL, [3]))]
    d.node(d.tensor(REAL, [2, inner]), *operands, K=inner, N=3, bits=bits, block_size=16)


def key_mask(d, keys):
    rows = np.arange(keys) < d.values("int32", [2, 1], 1, keys)
    return d.pick(None, d.operand(rows.astype(np.int32)), d.operand(rows.sum(1).astype(np.int32)))


@microsoft("Attention")
def packed_attention(d):
    steps, past = d.between(1, 3), d.pick(0, 0, 2)
    operands = [
        d.tensor(REAL, [2, steps, 5], -1, 1),
        d.weight(REAL, [5, 12]),
        d.weight(REAL, [12]),
        key_mask(d, past + steps),
    ]
    operands += [d.tensor(REAL, [2, 2, 2, past, 2]) if past else None]
    operands += [None if past else d.maybe(d.tensor(REAL, [2, 2, steps, steps]))]
    d.node(*operands, outputs=1 + bool(past), num_heads=2, unidirectional=d.maybe(1), scale=d.maybe(0.3))


@microsoft("MultiHeadAttention")
def multi_head_attention(d):
    steps, past = d.between(1, 3), d.pick(0, 0, 2)
    keys = d.pick(steps, steps, 4)
    operands = [d.tensor(REAL, [2, length, 4], -1, 1) for length in (steps, keys, keys)]
    operands += [
        d.maybe(d.weight(REAL, [12])),
        key_mask(d, past + keys),
        d.maybe(d.tensor(REAL, [2, 2, steps, past + keys])),
    ]
    operands += [d.tensor(REAL, [2, 2, past, 2]) for _ in range(2 * bool(past))]
    d.node(*operands, outputs=3 if past else 1, num_heads=2, unidirectional=d.maybe(1), scale=d.maybe(0.3))


@microsoft("GroupQueryAttention")
def group_query_attention(d):
    past = d.pick(0, 2)
    steps, rotates, is_packed = d.between(1, 3), d.chance(), d.chance(0.3)
    batch = 1 if past and steps > 1 else 2
    widths = [64, None, None] if is_packed else [32, 16, 16]
    operands = [width and d.tensor(REAL, [batch, steps, width], -1, 1) for width in widths]
    operands += [d.tensor(REAL, [batch, 1, past, 16], -1, 1) for _ in range(2)]
    operands += [d.operand(np.full([batch], past + steps - 1, np.int32)), d.operand(np.array(past + steps, np.int32))]
    operands += [d.weight(REAL, [8, 8]) for _ in range(2 * rotates)]
    more = {"rotary_interleaved": d.maybe(1), "softcap": d.maybe(2.0, 0.3), "local_window_size": d.maybe(2, 0.3)}
    d.node(*operands, outputs=3, num_heads=2, kv_num_heads=1, do_rotary=int(rotates), scale=d.maybe(0.3), **more)


@microsoft("RotaryEmbedding")
def rotary(d):
    x = d.tensor(REAL, d.pick([2, 3, 8], [2, 2, 3, 4]))
    places = d.tensor("int64", d.pick([1], [2, 3]), 0, 2)
    d.node(x, places, d.weight(REAL, [6, 2]), d.weight(REAL, [6, 2]), interleaved=d.maybe(1))
