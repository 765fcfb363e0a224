"""Fixtures of the operators that do not quantize."""

import numpy as np
from onnx import AttributeProto, TensorProto, helper

from onnxgen.graph import Array, Graph, case

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
END = 2**63 - 1


@case
def arithmetic(g: Graph) -> None:
    x, y, n = g.input(2, 5), g.input(5), g.integer_input([2, 5], -9, 9, np.int32)
    for name in ["Abs", "Atan", "Ceil", "Cos", "Erf", "Exp", "Floor", "Neg", "Reciprocal", "Round", "Sign", "Sin"]:
        g.out(name, x)
    for name in ["Add", "Sub", "Mul", "Div"]:
        g.out(name, x, y)
    for name in ["Max", "Min", "Sum", "Mean"]:
        g.out(name, x, y, 0.25)
    positive, divisors = g.op("Exp", x), np.array([3, -3, 2, -2, 5], np.int32)
    g.output(g.op("Log", positive), g.op("Sqrt", positive), g.op("Pow", positive, y), g.op("Mod", x, y, fmod=1))
    g.output(g.op("Div", n, divisors), g.op("Mod", n, divisors), g.op("Pow", n, np.abs(divisors)))
    g.output(g.op("Cast", g.op("Mul", x, 9.0), to=TensorProto.INT16), g.op("CastLike", n, x))


@case
def half_floats(g: Graph) -> None:
    x = g.input_of(lambda: g.normal(2, 3).astype(np.float16))
    g.out("Cast", g.op("Transpose", g.op("Mul", x, np.array([2, 0.5, -4], np.float16))), to=FLOAT)


@case
def logic(g: Graph) -> None:
    a, b = g.integer_input([3, 4], -2, 2), g.integer_input([4], -2, 2)
    tests = [g.op(name, a, b) for name in ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]]
    g.output(*tests, *(g.op(name, tests[2], tests[4]) for name in ["And", "Or", "Xor"]), g.op("Not", tests[0]))
    quotient = g.op("Div", g.op("Cast", a, to=FLOAT), g.op("Cast", b, to=FLOAT))
    g.output(g.op("Where", tests[1], a, b), g.op("IsNaN", quotient), g.op("IsInf", quotient, detect_negative=0))


@case
def activations(g: Graph) -> None:
    g.opset = 24
    x = g.input_of(lambda: g.normal(2, 3, 4, spread=3))
    for name in ["Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Mish", "HardSwish", "Selu", "Gelu"]:
        g.out(name, x)
    for name in ["Celu", "Elu", "HardSigmoid", "LeakyRelu", "ThresholdedRelu", "Swish"]:
        g.out(name, x, alpha=0.7)
    g.output(g.op("Gelu", x, approximate="tanh"), g.op("PRelu", x, g.normal(3, 1)), g.op("Clip", x, None, 1.0))
    g.output(g.op("Softmax", x, axis=1), g.op("LogSoftmax", x), g.op("Dropout", x))


@case
def convolutions(g: Graph) -> None:
    line, image, volume = g.input(2, 4, 9), g.input(1, 4, 6, 5), g.input(1, 2, 3, 4, 3)
    g.out("Conv", line, g.normal(3, 4, 3), g.normal(3), dilations=[2], pads=[4, 0])
    g.out("Conv", image, g.normal(6, 2, 3, 2), group=2, strides=[2, 1], auto_pad="SAME_LOWER")
    g.out("Conv", image, g.normal(4, 1, 3, 3), g.normal(4), group=4, pads=[1, 0, 1, 2])
    g.out("Conv", volume, g.normal(2, 2, 2, 3, 2), auto_pad="SAME_UPPER")
    g.out("Conv", image, g.input(2, 4, 2, 2))


@case
def transposed_convolutions(g: Graph) -> None:
    line, image = g.input(2, 4, 5), g.input(1, 4, 3, 4)
    g.out("ConvTranspose", line, g.normal(4, 2, 4), g.normal(2), strides=[3], pads=[1, 2], output_padding=[1])
    g.out("ConvTranspose", image, g.normal(4, 3, 2, 3), g.normal(6), group=2, strides=[1, 2], pads=[0, 3, 0, 1])
    g.out("ConvTranspose", image, g.normal(4, 1, 3, 2), group=4, dilations=[2, 1])
    g.out("ConvTranspose", image, g.normal(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    g.out("ConvTranspose", image, g.normal(4, 2, 3, 3), strides=[2, 2], output_shape=[6, 8])


@case
def products(g: Graph) -> None:
    a, b, vector = g.input(2, 3, 4), g.input(4, 3), g.input(4)
    g.output(g.op("MatMul", a, b), g.op("MatMul", a, g.normal(4, 5)), g.op("MatMul", vector, b))
    g.output(g.op("MatMul", g.normal(2, 3), a), g.op("MatMul", a, vector))
    g.out("Gemm", b, g.normal(5, 3), g.normal(5), transB=1)
    g.out("Gemm", b, g.normal(4, 2), g.normal(3, 1), transA=1, alpha=0.5, beta=2.0)
    g.output(g.op("Einsum", a, b, equation="...ij,jk"), g.op("Einsum", a, b, vector, equation="bij,ji,j->b"))


@case
def pools(g: Graph) -> None:
    x = g.input(2, 2, 6, 7)
    g.output(*g.many(2, "MaxPool", x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1))
    g.out("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 3])
    for counts in (0, 1):
        g.out("AveragePool", x, kernel_shape=[3, 3], strides=[2, 3], pads=[1, 1, 1, 1], count_include_pad=counts)
    g.out("AveragePool", x, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1)
    g.output(g.op("GlobalAveragePool", x), g.op("GlobalMaxPool", x))


@case
def normalisation(g: Graph) -> None:
    g.opset = 23
    x, gain, bias = g.input(2, 4, 3, 2), g.normal(4), g.normal(4)
    g.out("BatchNormalization", x, gain, bias, g.normal(4), np.abs(g.normal(4)), epsilon=0.01)
    g.output(g.op("InstanceNormalization", x, gain, bias), g.op("GroupNormalization", x, gain, bias, num_groups=2))
    g.output(*g.many(3, "LayerNormalization", x, g.normal(3, 2), g.normal(3, 2), axis=2))
    g.output(g.op("RMSNormalization", x, g.normal(2)), g.op("LpNormalization", x, axis=1), g.op("LRN", x, size=3))


@case
def reductions(g: Graph) -> None:
    x, ties = g.input(2, 3, 4), g.integer_input([3, 9], 0, 3, np.int32)
    for name in ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]:
        g.out(f"Reduce{name}", x, [-1, 0], keepdims=len(name) % 2)
    g.output(g.op("ReduceLogSum", g.op("Abs", x)), g.op("CumSum", x, 1, exclusive=1, reverse=1))
    g.output(g.op("ArgMax", ties, axis=1), g.op("ArgMin", ties, axis=1, select_last_index=1, keepdims=0))
    g.output(*g.many(2, "TopK", ties, [4]), *g.many(2, "TopK", x, [2], axis=1, largest=0))


@case
def suppression(g: Graph) -> None:
    boxes, scores = g.input_of(lambda: np.abs(g.normal(2, 6, 4)) + 1), g.input(2, 2, 6)
    for has_centres in (0, 1):
        g.out("NonMaxSuppression", boxes, scores, [3], [0.2], [0.0], center_point_box=has_centres)
    g.amend = lambda outputs: [np.pad(y, [(0, 12 - len(y)), (0, 0)], constant_values=-1) for y in outputs]


@case
def shape_arithmetic(g: Graph) -> None:
    x = g.input(2, 3, 4)
    shape = g.op("Shape", x)
    nothing, last = g.op("Slice", shape, [0], [0]), g.op("Gather", shape, -1)
    sizes = g.op("Concat", g.op("Add", nothing, 1), g.op("Unsqueeze", last, [0]), [-1], axis=0)
    g.output(g.op("Reshape", x, sizes), g.op("Reshape", x, [0, -1]), g.op("Flatten", x, axis=-1), g.op("Size", x))
    g.out("Add", x, g.op("Cast", g.op("Range", g.op("ReduceProd", nothing, keepdims=0), 9, 2), to=FLOAT))
    filled = g.op("ConstantOfShape", g.op("Shape", x, start=1), value=helper.make_tensor("", FLOAT, [1], [1.5]))
    g.out("Mul", g.op("Squeeze", g.op("Unsqueeze", g.op("Identity", x), [0, -1])), filled)
    g.out("Sub", x, g.op("Constant", value_floats=[1.0, 2.0, 3.0, 4.0]))


@case
def movement(g: Graph) -> None:
    x = g.input(1, 8, 2, 4)
    g.output(g.op("Transpose", x, perm=[2, 0, 3, 1]), g.op("Concat", x, g.normal(1, 8, 1, 4), x, axis=-2))
    g.output(g.op("Slice", x, [-2, 1], [-END, END], [1, 3], [-3, 2]), *g.many(3, "Split", x, axis=1, num_outputs=3))
    g.output(g.op("Tile", x, [2, 1, 1, 2]), g.op("Expand", x, [2, 1, 1, 1]), g.op("Trilu", x, 1, upper=0))
    g.output(*(g.op("DepthToSpace", x, blocksize=2, mode=mode) for mode in ["DCR", "CRD"]))
    g.output(g.op("SpaceToDepth", x, blocksize=2), g.op("Pad", x, [1, 2], 0.5, [3]))
    g.output(*(g.op("Pad", x, [0, -5, 0, 2, 0, 2, 1, 0], mode=mode) for mode in ["edge", "reflect", "wrap"]))


@case
def resizing(g: Graph) -> None:
    x = g.input(1, 2, 4, 5)
    g.out("Resize", x, None, [1.0, 1, 2, 3], coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    g.out("Resize", x, None, None, [1, 2, 7, 3])
    for mode, transform in [("linear", "align_corners"), ("linear", "pytorch_half_pixel"), ("cubic", "half_pixel")]:
        g.out("Resize", x, None, None, [1, 2, 6, 4], mode=mode, coordinate_transformation_mode=transform)
    g.out("Resize", x, None, [1.0, 1, 0.5, 0.6], mode="linear", antialias=1)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    g.out("Resize", x, [0.0, 0, 0.2, 0.5, 1, 1, 0.9, 1.3], None, [1, 2, 3, 4], mode="linear", **crop)


@case
def indexing(g: Graph) -> None:
    x, picks, pairs = g.input(3, 4), g.integer_input([2, 4], -3, 2), g.integer_input([5, 2], -3, 2)
    g.output(g.op("Gather", x, picks, axis=1), g.op("GatherElements", x, picks), g.op("GatherND", x, pairs))
    g.out("ScatterElements", x, picks, g.input(2, 4), reduction="add")
    g.output(g.op("ScatterND", x, pairs, g.input(5), reduction="max"), g.op("OneHot", picks, 3, [-1.0, 2.0], axis=1))


@case
def signals(g: Graph) -> None:
    real, pairs = g.input(2, 20, 1), g.input(1, 6, 2, 2)
    g.output(g.op("DFT", real, 16, onesided=1), g.op("DFT", pairs, 8, 1), g.op("DFT", pairs, None, 1, inverse=1))
    g.out("STFT", real, 4, np.hanning(8))


@case
def recurrence(g: Graph) -> None:
    x, lengths, hidden = g.input(4, 2, 3), g.integer_input([2], 1, 4, np.int32), 3

    def weights(ways: int, gates: int) -> list[Array]:
        rows = gates * hidden
        return [g.normal(ways, rows, 3), g.normal(ways, rows, hidden, spread=0.5), g.normal(ways, 2 * rows)]

    both = {"hidden_size": hidden, "direction": "bidirectional"}
    g.output(*g.many(3, "LSTM", x, *weights(2, 4), lengths, g.input(2, 2, 3), g.input(2, 2, 3), g.normal(2, 9), **both))
    g.out("LSTM", x, *weights(1, 4), hidden_size=hidden, clip=0.8, input_forget=1)
    g.output(*g.many(2, "GRU", x, *weights(2, 3), linear_before_reset=1, **both))
    g.out("GRU", x, *weights(1, 3), lengths, hidden_size=hidden, direction="reverse")
    g.out("GRU", g.input(1, 2, 3), *weights(1, 3), None, g.input(1, 2, 3), hidden_size=hidden)
    g.out("RNN", x, *weights(1, 1), hidden_size=hidden, activations=["LeakyRelu"], activation_alpha=[0.3])


@case
def control_flow(g: Graph) -> None:
    x, rows, iterations = g.input(3), g.input(3, 4), g.integer_input([], 0, 5)
    then, otherwise = g.subgraph([], lambda: [g.op("Exp", x)]), g.subgraph([], lambda: [g.op("Identity", g.normal(3))])
    g.out("If", g.op("Greater", g.op("Gather", x, [0]), 0.0), then_branch=then, else_branch=otherwise)

    def accumulate(iteration: str, goes_on: str, total: str) -> list[str]:
        total = g.op("Add", total, g.op("Mul", x, g.op("Cast", iteration, to=FLOAT)))
        return [g.op("Identity", goes_on), total, g.op("Neg", total)]

    def double(_iteration: str, _goes_on: str, total: str) -> list[str]:
        total = g.op("Add", total, total)
        return [g.op("Less", g.op("ReduceL1", total, keepdims=0), 20.0), total]

    carried: list[tuple[int, list[int]]] = [(INT64, []), (BOOL, []), (FLOAT, [3])]
    g.output(*g.many(2, "Loop", 4, np.array(True), x, body=g.subgraph(carried, accumulate)))
    g.output(
        *(g.op("Loop", limit, np.array(True), x, body=g.subgraph(carried, double)) for limit in (iterations, None))
    )
    body = g.subgraph([(FLOAT, [3])] * 2, lambda total, row: [g.op("Add", total, row), g.op("Mul", total, x)])
    backwards = {"scan_input_directions": [1], "scan_output_directions": [1]}
    g.output(*g.many(2, "Scan", x, rows, body=body, num_scan_inputs=1, scan_input_axes=[1], **backwards))


@case
def functions(g: Graph) -> None:
    leak = helper.make_node("LeakyRelu", ["x"], ["leaked"])
    leak.attribute.append(AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT))
    nodes, opsets = [leak, helper.make_node("Clip", ["leaked", "", "most"], ["y"])], [helper.make_opsetid("", g.opset)]
    g.functions.append(helper.make_function("own", "Squash", ["x", "most"], ["y"], nodes, opsets, ["slope"]))
    x = g.input(8)
    g.output(g.op("own.Squash", x, 0.5, slope=0.3), g.op("own.Squash", x))


@case
def opset_7(g: Graph) -> None:
    g.opset = 7
    x = g.input(1, 2, 3, 4)
    g.output(g.op("Softmax", x), g.op("Clip", x, min=-0.5, max=1.0), g.op("ReduceSum", x, axes=[1]))
    g.output(g.op("Slice", x, starts=[1], ends=[3], axes=[3]), g.op("Pad", x, pads=[0, 0, 1, 0] * 2, value=2.0))
    g.output(*g.many(2, "Split", x, axis=3, split=[1, 3]), *g.many(2, "TopK", x, k=2), g.op("Squeeze", x, axes=[0]))
    g.output(*(g.op("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode) for mode in ["nearest", "linear"]))


@case
def opset_10(g: Graph) -> None:
    g.opset = 10
    x = g.input(1, 2, 5, 4)
    g.output(g.op("Resize", x, [1.0, 1, 0.7, 1.5]), g.op("Resize", x, [1.0, 1, 2, 0.5], mode="linear"))
    g.out("Scatter", x, np.array([[[[1, 0, 3]]]]), g.input(1, 1, 1, 3), axis=3)


@case
def open_sizes(g: Graph) -> None:
    g.dims = {"batch": 2, "v0:1": 3}
    g.out("Relu", g.input(2, 3))
    sizes = g.proto.input[0].type.tensor_type.shape.dim
    sizes[0].dim_param = "batch"
    sizes[1].Clear()


@case
def external_data(g: Graph) -> None:
    g.out("Gemm", g.input(2, 3), g.normal(3, 4), g.normal(4))


@case
def network(g: Graph) -> None:
    """Channels first, with what an exporter leaves between its convolutions."""
    x = g.op("Conv", g.input(1, 3, 8, 8), g.normal(4, 3, 3, 3, spread=0.3), pads=[1] * 4)
    x = g.op("Relu", g.op("BatchNormalization", x, g.normal(4), g.normal(4), g.normal(4), np.abs(g.normal(4)) + 0.5))
    y = g.op("Clip", g.op("Conv", x, g.normal(4, 1, 3, 3), g.normal(4), group=4, pads=[1] * 4), 0.0, 6.0)
    x = g.op("MaxPool", g.op("Concat", g.op("Add", x, y), x, axis=1), kernel_shape=[2, 2], strides=[2, 2])
    x = g.op("Conv", x, g.normal(6, 8, 1, 1, spread=0.2), g.normal(6))
    x = g.op("Mul", x, g.op("Sigmoid", g.op("Conv", g.op("GlobalAveragePool", x), g.normal(6, 6, 1, 1, spread=0.3))))
    x = g.op("Flatten", g.op("GlobalAveragePool", g.op("LeakyRelu", x)))
    g.out("Gemm", x, g.normal(5, 6), g.normal(5), transB=1)


@case
def spelled_out(g: Graph) -> None:
    """GELU, SiLU, hard swish and layer normalisation, as exporters write them."""
    x = g.input(3, 8)
    g.out("Mul", g.op("Mul", x, g.op("Add", g.op("Erf", g.op("Div", x, 2**0.5)), 1.0)), 0.5)
    g.out("Mul", x, g.op("Sigmoid", x))
    g.out("Mul", x, g.op("HardSigmoid", x, alpha=1 / 6))
    centred = g.op("Sub", x, g.op("ReduceMean", x, [-1]))
    spread = g.op("Sqrt", g.op("Add", g.op("ReduceMean", g.op("Pow", centred, 2.0), [-1]), 1e-5))
    g.out("Add", g.op("Mul", g.op("Div", centred, spread), g.normal(8)), g.normal(8))
