"""Fixtures of quantized operators, and of a network that ONNX Runtime's own tools quantize."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

from onnxgen.floats import network
from onnxgen.graph import Array, Graph, Operand, case

Encoding = tuple[float, Array]


def signed(scale: float, zero_point: int) -> Encoding:
    return scale, np.array(zero_point, np.int8)


def unsigned(scale: float, zero_point: int) -> Encoding:
    return scale, np.array(zero_point, np.uint8)


def stored_input(g: Graph, encoding: Encoding, *shape: int) -> tuple[str, float, Array]:
    limits = np.iinfo(encoding[1].dtype)
    return g.integer_input(shape, limits.min, limits.max, encoding[1].dtype), *encoding


def weights(g: Graph, axis: int, *shape: int) -> str:
    scales = g.random.uniform(0.002, 0.004, shape[axis])
    return g.op("DequantizeLinear", g.integers(shape, -127, 127, np.int8), scales, axis=axis)


@case
def conversions(g: Graph) -> None:
    x, scales, zero_points = g.input(2, 3, 4), [0.01, 0.02, 0.05], np.array([3, 100, 200], np.uint8)
    g.output(g.op("QuantizeLinear", x, *signed(0.013, -5)), g.op("QuantizeLinear", x, 0.01))
    wide = 0.0001, np.array(7, np.int16)
    g.out("com.microsoft.DequantizeLinear", g.op("com.microsoft.QuantizeLinear", x, *wide), *wide)
    g.out("QuantizeLinear", g.op("Cast", g.integer_input([16], -9, 9), to=onnx.TensorProto.FLOAT), *signed(2.0, 1))
    stored = g.op("QuantizeLinear", x, scales, zero_points)
    g.output(stored, g.op("DequantizeLinear", stored, scales, zero_points), *g.many(3, "DynamicQuantizeLinear", x))
    g.out("DequantizeLinear", stored, np.abs(g.normal(2, 3, 2)), axis=2, block_size=2)


@case
def qdq_layers(g: Graph) -> None:
    image = g.op("DequantizeLinear", *stored_input(g, signed(0.021, -7), 1, 4, 5, 6))
    rows = g.op("DequantizeLinear", *stored_input(g, unsigned(0.017, 120), 3, 8))
    conv = g.op("Conv", image, weights(g, 0, 5, 4, 3, 3), pads=[1] * 4)
    g.out("QuantizeLinear", g.op("Clip", conv, -1.0, 2.0), *signed(0.031, 4))
    depthwise = g.op("Conv", g.op("Pad", image, [0, 0, 1, 1] * 2), weights(g, 0, 4, 1, 3, 3), group=4)
    g.out("QuantizeLinear", g.op("Flatten", g.op("Relu", depthwise)), *unsigned(0.019, 30))
    g.out("QuantizeLinear", g.op("ConvTranspose", image, weights(g, 1, 4, 2, 3, 3), strides=[2, 2]), *signed(0.03, 0))
    g.out("QuantizeLinear", g.op("MatMul", rows, g.op("Transpose", weights(g, 0, 5, 8))), *signed(0.023, 9))
    g.out("QuantizeLinear", g.op("MatMul", rows, g.op("Transpose", rows)), *signed(0.147, -30))
    g.out("Gemm", rows, weights(g, 1, 8, 4))


@case
def qdq_float_bias(g: Graph) -> None:
    """The sums are whole numbers, and the bias is not."""
    rows = g.op("DequantizeLinear", g.integer_input([3, 4], -3, 3, np.int8), 1.0)
    matrix = g.op("DequantizeLinear", g.integers([4, 2], -2, 2, np.int8), 1.0)
    result = g.op("Gemm", rows, matrix, [0.4, -1.3])
    g.output(result, g.op("QuantizeLinear", result, *signed(0.125, 0)))


@case
def qdq_between_layers(g: Graph) -> None:
    x = g.op("DequantizeLinear", *stored_input(g, signed(0.0213, -7), 1, 3, 4, 6))
    y = g.op("DequantizeLinear", *stored_input(g, unsigned(0.0171, 99), 1, 3, 4, 6))
    results = [g.op(name, x, y) for name in ["Add", "Mul"]] + [g.op("Concat", x, y, axis=1)]
    results += [g.op(name, x, kernel_shape=[2, 3]) for name in ["MaxPool", "AveragePool"]]
    results += [g.op("GlobalAveragePool", y), g.op("Mul", x, g.op("Sigmoid", x)), g.op("Slice", y, [1], [3], [2])]
    for result in [*results, g.op("Resize", x, None, [1.0, 1, 2, 2])]:
        g.out("QuantizeLinear", result, *signed(0.0377, 3))


@case
def qlinear(g: Graph) -> None:
    x, y = (stored_input(g, unsigned(scale, 110), 1, 3, 4, 4) for scale in (0.0213, 0.0171))
    rows, result = stored_input(g, unsigned(0.0191, 131), 2, 6), unsigned(0.0377, 120)
    filters = g.integers([2, 3, 2, 2], 0, 255, np.uint8), *unsigned(0.0031, 117)
    matrix = g.integers([6, 4], -64, 63, np.int8), *signed(0.0073, 0)
    g.out("QLinearConv", *x, *filters, *result, g.integers([2], -9999, 9999, np.int32), pads=[1, 0, 0, 1])
    g.out("QLinearMatMul", *rows, *matrix, *result)
    g.out("ConvInteger", x[0], filters[0], x[2], filters[2], pads=[1] * 4)
    g.out("MatMulInteger", rows[0], matrix[0], g.integer_input([], 0, 255, np.uint8))

    def microsoft(name: str, *operands: Operand, **attributes: float | list[int]) -> None:
        g.out(f"com.microsoft.{name}", *operands, **attributes)

    microsoft("QGemm", *rows, *matrix, g.integers([4], -9999, 9999, np.int32), *result)
    microsoft("QLinearAdd", *x, *y, *result)
    microsoft("QLinearMul", *x, *y, *result)
    microsoft("QLinearConcat", *result, *x, *y, axis=2)
    microsoft("QLinearWhere", g.integer_input([4], 0, 1, np.bool_), *x, *y, *result)
    microsoft("QLinearSigmoid", *x, *unsigned(1 / 256, 0))
    microsoft("QLinearLeakyRelu", *x, *result, alpha=0.2)
    for is_last in (0, 1):
        microsoft("QLinearAveragePool", *x, *result, kernel_shape=[2, 2], channels_last=is_last)
        microsoft("QLinearGlobalAveragePool", *x, *result, channels_last=is_last)


@case
def quantized_softmax(g: Graph) -> None:
    """The integer kernel may be one step away."""
    g.tolerance = 1 / 250
    x = stored_input(g, signed(0.03, 5), 2, 5, 3)
    usual, other = signed(1 / 256, -128), unsigned(1 / 255, 0)
    g.out("DequantizeLinear", g.op("com.microsoft.QLinearSoftmax", *x, *usual, axis=-1, opset=13), *usual)
    real = g.op("Softmax", g.op("DequantizeLinear", *x), axis=1)
    g.out("DequantizeLinear", g.op("QuantizeLinear", real, *other), *other)


def quantize_network(g: Graph, quantize: Callable[[onnx.ModelProto, Path], object]) -> None:
    def convert(model: onnx.ModelProto) -> onnx.ModelProto:
        with TemporaryDirectory() as folder:
            quantize(onnx.shape_inference.infer_shapes(model), Path(folder) / "model.onnx")
            return onnx.load(Path(folder) / "model.onnx")

    network(g)
    g.convert = convert


def calibrate_network(g: Graph, **options: object) -> None:
    samples = iter(g.samples)
    reader = SimpleNamespace(get_next=lambda: next(samples, None))
    quantize_network(g, lambda model, path: quantize_static(model, path, reader, **options))


@case
def network_qdq(g: Graph) -> None:
    calibrate_network(g, quant_format=QuantFormat.QDQ, per_channel=True)


@case
def network_qoperator(g: Graph) -> None:
    options = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
    calibrate_network(g, quant_format=QuantFormat.QOperator, **options)


@case
def network_dynamic(g: Graph) -> None:
    quantize_network(g, lambda model, path: quantize_dynamic(model, path, weight_type=QuantType.QUInt8))
