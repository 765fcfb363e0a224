"""Quantization for each index of an axis or for blocks, 16-bit integers, and the dynamic form."""

import numpy as np

from modelgen.random.dice import require
from onnxgen.random.draft import Draft
from onnxgen.random.generators.layers import IMAGES, groups, window
from onnxgen.random.generators.registry import draws
from onnxgen.random.quantized import is_clear_of_ties
from onnxgen.random.value import Encoding, Value

BYTES = ("int8", "uint8")


@draws("DequantizeLinear QuantizeLinear")
def conversion(d: Draft, operator: str) -> Value:
    dtype = d.dice.choice((*BYTES, *BYTES, "int16", "uint16"))
    x = d.pick(["float32" if operator == "QuantizeLinear" else dtype], range(1, 5))
    axis, block = d.dice.randrange(x.rank), d.maybe(d.dice.randint(2, 4), 0.3)
    size = x.shape[axis]
    shape = (*x.shape[:axis], -(-size // block), *x.shape[axis + 1 :]) if block else d.dice.choice(((), (size,)))
    # ONNX Runtime takes a single block's scale for the whole tensor's, and then refuses the block size.
    require(not block or np.prod(shape) > 1)
    scale, zero_point = d.array("float32", shape, (0.01, 0.2)), d.array(dtype, shape, (-100, 100))
    placing = {"axis": d.axis(axis, x.rank) if shape else None, "block_size": block}
    if operator == "DequantizeLinear":
        return d.op(operator, x, x_scale=scale, x_zero_point=d.maybe(zero_point, 0.8), **placing)
    if block:
        spread = [each.repeat(block, axis).take(range(size), axis) for each in (scale, zero_point)]
    else:
        spread = [each.reshape(-1, *[1] * (x.rank - axis - 1)) for each in (scale, zero_point)]
    require(is_clear_of_ties(x, Encoding(*spread)))
    return d.op(operator, x, y_scale=scale, y_zero_point=zero_point, **placing)


@draws("DynamicQuantizeLinear")
def dynamic_quantization(d: Draft, operator: str) -> list[Value]:
    x = d.pick(ranks=range(1, 5))
    require(all(sample.any() for sample in x.samples))
    stored, scale, zero_point = d.many(3, operator, x)
    for sample, step in zip(x.samples, scale.samples, strict=True):
        # The zero point is the lowest number, quantized.
        numbers = Value("", [np.append(sample, min(sample.min(), 0))], error=1e-9)
        require(is_clear_of_ties(numbers, Encoding(step, np.zeros((), "int16"))))
    return [stored, scale, zero_point]


@draws("ConvInteger MatMulInteger")
def integer_product(d: Draft, operator: str) -> Value:
    x = d.pick(BYTES, IMAGES[:2] if operator == "ConvInteger" else range(2, 5))
    dtype = d.dice.choice(BYTES)
    # ONNX Runtime's sums of two products can saturate on x86 unless the weights have seven bits.
    within = (-64, 63) if dtype == "int8" else (0, 127 if x.dtype == "int8" else 255)
    columns = d.dice.size()
    by_column = (columns,) if operator == "MatMulInteger" and d.dice.chance() else ()
    zero_points = d.maybe(d.new(x.dtype, ()), 0.8), d.maybe(d.constant(d.array(dtype, by_column, within)))
    if operator == "MatMulInteger":
        return d.op(operator, x, d.new(dtype, (x.shape[-1], columns), within), *zero_points)
    (kernel, placing), (group, outputs) = window(d, x.shape[2:]), groups(d, x.shape[1])
    weights = d.constant(d.array(dtype, (group * outputs, x.shape[1] // group, *kernel), within))
    return d.op(operator, x, weights, *zero_points, group=group, **placing)
