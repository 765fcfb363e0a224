"""Fixtures on which too narrow a type gives a wrong value, or too strict a reader a wrong refusal."""

import math

import numpy as np
from onnx import TensorProto, numpy_helper

from onnxgen.graph import Array, Graph, case

FLOAT, FLOAT16, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT64


@case
def float64_constants(g: Graph) -> None:
    def double(numbers: object) -> str:
        return g.op("Constant", value=numpy_helper.from_array(np.array(numbers, np.float64)))

    def show(*names: str) -> None:
        """Gives the digits that a float32 does not hold."""
        for name in names:
            rest = g.op("Sub", name, g.op("CastLike", g.op("Cast", name, to=FLOAT), name))
            g.out("Cast", g.op("Mul", rest, double(1e6)), to=FLOAT)
            g.out("Cast", name, to=FLOAT)

    x, picks = g.input(200), g.integer_input([4], -2, 1)
    end = g.op("Cast", g.op("Floor", g.op("Mul", double([100]), double([0.29]))), to=INT64)
    g.out("Slice", x, [0], end)

    a, b = double(g.random.uniform(0.5, 2, (2, 3))), double(g.random.uniform(-2, 2, 3))
    show(*(g.op(name, a) for name in ["Cos", "Exp", "Log", "Neg", "Reciprocal", "Sigmoid", "Sin", "Sqrt", "Tanh"]))
    show(*(g.op(name, a, b) for name in ["Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Sum", "MatMul"]))
    reductions = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
    show(*(g.op(f"Reduce{name}", a, [axis % 2], keepdims=0) for axis, name in enumerate(reductions)))
    show(
        g.op("Mod", b, a, fmod=1), g.op("Clip", b, double(-0.3), double(0.7)), g.op("Einsum", a, b, equation="ij,k->ki")
    )
    show(g.op("CumSum", a, np.array(1), exclusive=1, reverse=1), g.op("Range", double(0.1), double(1), double(0.2)))
    show(g.op("Pad", g.op("Transpose", a), [1, 0, 0, 1]), g.op("Concat", b, g.op("Reshape", a, [-1]), axis=0))
    show(g.op("ConstantOfShape", [2], value=numpy_helper.from_array(np.array([0.1]))))

    near = double([1, 1 + 1e-12, 1 - 1e-12])
    g.output(*(g.op(name, near, double(1)) for name in ["Equal", "Less", "Greater"]), g.op("ArgMax", near))
    show(g.op("Where", g.op("Less", b, double(0)), a, b))
    g.out("Cast", g.op("Cast", [2**40 + 1], to=DOUBLE), to=INT64)
    g.out("Cast", g.op("Gather", g.op("Mul", a, double(2.0**40)), picks), to=INT64)


@case
def wide_integers(g: Graph) -> None:
    g.opset = 13
    x = g.integer_input([4, 3], 2**30, 2**31 - 1, np.int32)
    small, large = g.integer_input([4, 3], -(2**30), 2**30, np.int32), g.integer_input([6, 3], -(2**62), 2**62)
    huge = g.integer_input([2, 5], 2**62, 2**63 - 2)
    g.output(*(g.op("ReduceMean", each, axes=[1]) for each in [large, huge, g.op("Neg", huge)]))
    g.out("ReduceL2", large, axes=[1])
    g.output(g.op("ReduceMean", x, axes=[1]), g.op("ReduceMean", g.op("Neg", x)), g.op("ReduceL2", small, axes=[1]))
    g.output(g.op("ReduceLogSum", x, axes=[1]), g.op("ReduceLogSumExp", x, axes=[1]), g.op("Pow", x, 0.5))
    g.out("ReduceLogSum", np.array([2**30 + 100, -(2**30)], np.int32))
    g.out("Pow", np.array([46340**2 - 1], np.int32), 0.5)
    g.output(g.op("Pow", -1.0, x), g.op("Range", np.array(2**40 + 1), np.array(2**40 + 8), np.array(3)))
    samples = iter(g.samples)

    def exact(outputs: list[Array]) -> list[Array]:
        """ONNX Runtime takes an int64 through float64."""
        sample = next(samples)
        rows = [sample[large].tolist(), sample[huge].tolist(), (-sample[huge]).tolist()]
        means = [[abs(sum(row)) // len(row) * (1 if sum(row) > 0 else -1) for row in each] for each in rows]
        norms = [math.isqrt(sum(number**2 for number in row)) for row in rows[0]]
        return [np.array(each, np.int64) for each in [*means, norms]] + outputs[4:]

    g.amend = exact


@case
def precisions(g: Graph) -> None:
    g.opset = 23
    x, scale = g.input_of(lambda: g.normal(40, spread=100)), np.array(0.0371, np.float32)
    zero, half = np.array(0, np.int16), g.op("Cast", x, to=FLOAT16)
    g.out("QuantizeLinear", x, scale, zero, precision=FLOAT16)
    g.out("QuantizeLinear", half, scale.astype(np.float16), zero)
    g.out("QuantizeLinear", half, scale.astype(np.float16), zero, precision=FLOAT)
    g.out("QuantizeLinear", np.array([100.52], np.float32), 1.0, np.array(0, np.int8), precision=FLOAT16)
    stored = g.input_of(lambda: g.normal(2, 7).astype(np.float16))
    g.output(*g.many(3, "LayerNormalization", stored, np.ones(7, np.float16))[1:])


@case
def unneeded_attributes(g: Graph) -> None:
    g.opset = 24
    x, ones = g.input(1, 2, 4), np.ones(2, np.float32)
    g.out("BatchNormalization", x, ones, ones, ones, ones, momentum=0.5, training_mode=0)
    g.out("MaxPool", x, kernel_shape=[3], auto_pad="SAME_UPPER", pads=[0, 0], storage_order=1, ceil_mode=0)
    g.out("ConvTranspose", x, g.normal(2, 1, 3), output_shape=[4], pads=[2, 0], kernel_shape=[3])
    g.out("Resize", x, None, [1.0, 1.0, 2.0], mode="linear", nearest_mode="floor", extrapolation_value=1.0)
    g.out("Resize", x, None, [1.0, 1.0, 1.0], cubic_coeff_a=-0.5, antialias=0, exclude_outside=0)
    g.output(g.op("Reshape", x, [8], allowzero=1), g.op("ReduceSum", x, [1], noop_with_empty_axes=1))
    g.output(g.op("Dropout", x, seed=3), g.op("Cast", x, to=FLOAT, saturate=1, round_mode="up"))
    g.out("QuantizeLinear", x, 0.1, np.array(3, np.int8), axis=2, saturate=0, output_dtype=TensorProto.INT8)
    g.output(*g.many(2, "TopK", x, [1], sorted=0))
