"""Draws operators that work on each element, and reductions."""

import numpy as np
from onnx import helper

from tests.operators.draw import FLOATS, TYPES, draws


@draws("Abs Ceil Floor Round Sign Neg Not Relu Reciprocal Sqrt Exp Log Identity IsNaN BitwiseNot")
@draws("Sigmoid Tanh Softplus Softsign Erf HardSwish Mish Expm1 Log1p Sinh Cosh Asinh Atan IsInf")
def unary(d):
    x = d.tensor(d.dtype(), d.shape(), extreme=True)
    d.node(x, detect_negative=d.maybe(0, 0.3), detect_positive=d.maybe(0, 0.3))


@draws("Sin Cos Tan Acos Asin Atanh Acosh")
def trigonometric(d):
    d.node(d.tensor(d.dtype(), d.shape()))


@draws("LeakyRelu Elu Selu Celu HardSigmoid ThresholdedRelu Swish Shrink Gelu")
def activation(d):
    x = d.tensor(d.dtype(among=FLOATS), d.shape(), extreme=True)
    alpha = d.pick(None, 0.25, 1.5, *([-0.5, 0.0] if d.op == "LeakyRelu" else []))
    d.node(x, alpha=alpha, beta=d.maybe(0.25), gamma=d.maybe(1.5), bias=d.maybe(1.0), approximate=d.maybe("tanh"))


@draws("SwiGLU GeGLU")
def gated(d):
    dtype, shape = d.dtype(), d.shape()
    d.node(d.tensor(dtype, shape), d.tensor(dtype, shape), alpha=d.maybe(1.5), approximate=d.maybe("tanh"))


@draws("Add Sub Mul And Or Xor Equal Less Greater LessOrEqual GreaterOrEqual BitwiseAnd BitwiseOr BitwiseXor")
@draws("Max Min Sum Mean")
def symmetric(d):
    dtype, shape = d.dtype(), d.shape()
    count = d.between(1, 4) if d.op in ("Max", "Min", "Sum", "Mean") else 2
    d.node(*(d.tensor(dtype, d.narrower(shape), extreme=d.op not in ("Sum", "Mean")) for _ in range(count)))


@draws("Div Mod")
def division(d):
    dtype, shape = d.dtype(), d.shape()
    divisor = d.values(dtype, d.narrower(shape), -7, 7, extreme=d.op == "Div" or dtype.kind != "f")
    if dtype.kind != "f":
        # These would end the process.
        divisor[(divisor == 0) | (divisor.astype(np.float64) == -1)] = 3
    dividend = d.tensor(dtype, shape, -20, 20, extreme=d.op == "Div" or dtype.kind != "f")
    if d.op == "Div" and dtype.kind == "i" and d.chance(0.2):
        d.add("Mul", [d.node(d.constant(1, dtype), d.operand(divisor)), dividend])
    else:
        d.node(dividend, d.operand(divisor), fmod=1 if dtype.kind == "f" and d.opset < 28 else d.maybe(1))


@draws("Pow")
def power(d):
    dtype, shape = d.dtype(), d.shape()
    exponent_type = d.pick(dtype, d.dtype(1))
    if dtype.kind != "f":
        most = 39 if dtype.itemsize == 8 else 19
        exponent = d.values(
            d.pick(dtype, "int64"), d.pick([], d.narrower(shape)), 0, most if d.style.extreme and d.chance() else 4
        )
        d.node(d.tensor(dtype, shape, -3, 3), d.operand(exponent))
    elif d.chance(0.7):
        exponents = [0, 1, 2, 3, 5, *([-1, -2, 0.5, -0.5, 1.5, 0.3] if exponent_type.kind == "f" else [])]
        d.node(d.tensor(dtype, shape, extreme=True), d.constant(d.pick(*exponents), exponent_type))
    else:
        d.node(d.tensor(dtype, shape), d.tensor(exponent_type, d.narrower(shape), -2, 3))


@draws("BitShift")
def shift(d):
    dtype, shape = d.dtype(), d.shape()
    amounts = d.weight(dtype, d.narrower(shape), 0, 7)
    d.node(d.tensor(dtype, shape, 0, 100, extreme=True), amounts, direction=d.pick("LEFT", "RIGHT"))


@draws("PRelu")
def parametric_relu(d):
    dtype, shape = d.dtype(), d.shape()
    d.node(
        d.tensor(dtype, shape, extreme=dtype.kind == "f"),
        d.weight(dtype, d.narrower(shape), d.pick(-2, 0.1), d.pick(1, 2)),
    )


@draws("Clip")
def clip(d):
    dtype = d.dtype()
    x = d.tensor(dtype, d.shape(), extreme=True)
    if d.opset < 11:
        d.node(x, min=d.maybe(-1.0), max=d.maybe(d.pick(2.0, -2.0)))
        return
    if d.chance(0.3):
        d.node(x, d.constant(0, dtype), d.constant(6, dtype))
        return
    bounds = [d.values(dtype, [], low, low + 4, extreme=True) for low in (-3, 0)]
    d.node(x, *(d.maybe(d.constant(bound) if d.chance(0.8) else d.operand(bound), 0.8) for bound in bounds))


@draws("Where")
def where(d):
    dtype, shape = d.dtype(1), d.shape()
    d.node(d.tensor(bool, d.narrower(shape)), *(d.tensor(dtype, d.narrower(shape), extreme=True) for _ in range(2)))


@draws("Cast CastLike")
def cast(d):
    source, result = d.dtype(), np.dtype(d.pick(*TYPES))
    # What a float outside an integer's range becomes is undefined.
    is_defined = source.kind != "f" or result.kind in "fb"
    x = d.tensor(source, d.shape(), -4 if is_defined or result.kind == "i" else 0.1, 100, extreme=is_defined)
    d.node(x, d.tensor(result, [1]) if d.op == "CastLike" else None, to=helper.np_dtype_to_tensor_dtype(result))


@draws("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare")
@draws("ReduceLogSum ReduceLogSumExp")
def reduction(d):
    is_log = "Log" in d.op
    dtype = d.dtype(among=FLOATS if is_log else TYPES)
    if d.op in ("ReduceMax", "ReduceMin") and d.opset >= 20 and d.chance(0.3):
        dtype = np.dtype(bool)
    # ONNX Runtime crashes on the squares of no half floats.
    shape = d.shape(1, empty=d.op != "ReduceMean" and dtype != np.float16)
    is_exact = d.op in ("ReduceMax", "ReduceMin") or (dtype.kind != "f" and d.op not in ("ReduceL2", "ReduceMean"))
    x = d.values(dtype, shape, 0.1 if d.op == "ReduceLogSum" else -3, 3, extreme=is_exact)
    # The standard does not say what a NaN does to a maximum.
    x = np.where(x == x, x, x.dtype.type(1))
    axes = d.pick(None, d.axes(len(shape)), d.axes(len(shape)), list(range(2, len(shape))) or None)
    # ONNX Runtime crashes where it should leave an empty tensor as it is.
    noop = d.maybe(1, 0.1) if x.size else None
    d.listed(d.operand(x), "axes", axes, keepdims=d.maybe(0), noop_with_empty_axes=noop)


@draws("ArgMax ArgMin TopK")
def ranking(d):
    shape = d.shape(1, empty=False)
    x = d.values(d.dtype(), shape, extreme=True)
    x, axis = d.operand(np.where(x == x, x, x.dtype.type(1))), d.axis(len(shape))
    if d.op != "TopK":
        d.node(x, axis=axis, keepdims=d.maybe(0), select_last_index=d.maybe(1))
        return
    k = d.between(1, shape[axis])
    d.node(x, d.ints([k]) if d.opset >= 10 else None, outputs=2, k=k, axis=axis, largest=d.maybe(0))


@draws("Softmax LogSoftmax Hardmax LpNormalization")
def along_an_axis(d):
    # ONNX Runtime divides by the size of LpNormalization's axis.
    shape = d.shape(2, empty=d.op != "LpNormalization")
    d.node(d.tensor(d.dtype(), shape, high=d.pick(4, 100)), axis=d.maybe(d.axis(len(shape)), 0.8), p=d.maybe(1))


@draws("CumSum CumProd LogCumSumExp")
def running(d):
    dtype, shape = d.dtype(), d.shape(1)
    x, axis = d.tensor(dtype, shape, -2, 2, extreme=dtype.kind != "f"), d.axis(len(shape))
    d.node(x, None if d.op == "LogCumSumExp" else d.ints(axis), axis=axis, exclusive=d.maybe(1), reverse=d.maybe(1))


@draws("QuantizeLinear DequantizeLinear DynamicQuantizeLinear")
def quantization(d):
    shape, stored = d.shape(1, empty=False), np.dtype(d.pick("int8", "uint8"))
    if d.op == "DynamicQuantizeLinear":
        d.node(d.tensor("float32", shape, d.pick(-4, 1)), outputs=3)
        return
    axis, block = d.axis(len(shape)), None
    scales = [shape[axis]] if d.opset >= 13 and d.chance() else []
    if d.opset >= 21 and d.chance(0.3):
        block, scales = 2, list(shape)
        scales[axis] = (shape[axis] + 1) // 2
    x = d.tensor("float32", shape, -40, 40) if d.op == "QuantizeLinear" else d.tensor(stored, shape, extreme=True)
    zero = d.weight(stored, scales, -5, 5) if d.chance(0.8) else None
    d.node(x, d.weight("float32", scales, 0.1, 1), zero, axis=axis, block_size=block)
