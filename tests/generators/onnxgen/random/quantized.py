"""A draft whose operators read `DequantizeLinear` and are followed by `QuantizeLinear`.

A result near a tie could round either way, and one step can grow to many through the layers after it. So each scale is
chosen to leave every element of every sample further from a tie than its floats can be off. There is then one right
integer for each element, the nearest to its meaning on real numbers, and the soak accepts no other. Ties remain only
where nothing has rounded, since they must then go to even.
"""

from collections.abc import Container, Sequence

import numpy as np
import onnx

from modelgen.random.dice import Dice, UnsuitableError, require
from onnxgen.graph import SAMPLES, Array
from onnxgen.random.draft import FLOAT, ROUNDING, Draft
from onnxgen.random.value import Encoding, Shape, Value

SCALES_TRIED = 300
MOST_EXACT_TERMS = 250
"""So many products of two bytes, and a bias, add up to less than 2^24."""


def is_clear_of_ties(x: Value, encoding: Encoding) -> bool:
    """The encoding's arrays must broadcast to the value's shape."""
    if not x.error and encoding.is_dyadic:
        return True
    steps, limits = x.numbers / encoding.scale, np.iinfo(encoding.zero_point.dtype)
    is_near = np.abs(steps % 1 - 0.5) <= x.error / encoding.scale + ROUNDING / 4 * np.abs(steps)
    stored = steps + encoding.zero_point
    return not np.any(is_near & (limits.min - 1 < stored) & (stored < limits.max + 1))


def covering(dice: Dice, x: Value, dtype: str, is_dyadic: bool) -> Encoding:
    """An encoding that mostly spans a value's numbers, and at times is far too fine or too coarse."""
    low, high, limits = min(x.numbers.min(), 0), max(x.numbers.max(), 0), np.iinfo(dtype)
    require(high - low > 1e-6)
    steps = limits.max - limits.min
    fitting = round(limits.min - steps * low / (high - low))
    zero_point = fitting if dice.chance(0.8) else dice.choice((limits.min, 0, limits.max))
    scale = (high - low) / steps * (dice.between(0.6, 1.5) if dice.chance(0.85) else dice.between(0.1, 30))
    nearby = [2.0 ** round(np.log2(scale))] * is_dyadic + list(scale * dice.arrays.uniform(0.9, 1.2, SCALES_TRIED))
    for each in nearby:
        if is_clear_of_ties(x, encoding := Encoding(np.array(each, "float32"), np.array(zero_point, dtype))):
            return encoding
    raise UnsuitableError


class QuantizedDraft(Draft):
    def __init__(self, dice: Dice, opset: int) -> None:
        super().__init__(dice, opset)
        self.dtypes = dice.choice((["int8"], ["int8"], ["uint8"], ["int8", "uint8"]))
        self.is_dyadic = dice.chance(0.15)
        self.approximate: list[Value] = []
        """Results that may be one step away, and so feed nothing."""

    def scale(self, low: float, high: float) -> float:
        scale = self.dice.between(low, high)
        return float(2.0 ** round(np.log2(scale))) if self.is_dyadic else scale

    def dequantize(self, stored: Value, axis: int | None = None) -> Value:
        assert stored.encoding
        scale, zero_point = stored.encoding.scale, stored.encoding.zero_point
        is_implied = not zero_point.any() and self.dice.chance(0.3)
        x = self.op(
            "DequantizeLinear", stored, x_scale=scale, x_zero_point=None if is_implied else zero_point, axis=axis
        )
        x.stored = stored
        return x

    def quantize(self, x: Value, encoding: Encoding | None = None) -> Value:
        """With this encoding if it leaves no ties, and else with one that does."""
        if not (encoding and is_clear_of_ties(x, encoding)):
            encoding = covering(self.dice, x, self.dice.choice(self.dtypes), self.is_dyadic)
        stored = self.op("QuantizeLinear", x, y_scale=encoding.scale, y_zero_point=encoding.zero_point)
        stored.encoding = encoding
        return stored

    def new(self, dtype: str, shape: Shape, within: tuple[float, float] | None = None) -> Value:
        if dtype != "float32":
            return super().new(dtype, shape, within)
        if within or self.dice.chance(0.25):
            x = self.dequantize(self.quantize(super().new(dtype, shape, within)))
            require(not within or within[0] <= x.numbers.min() <= x.numbers.max() <= within[1])
            return x
        dtype = self.dice.choice(self.dtypes)
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        samples = [self.array(dtype, shape, (low, high)) for _ in range(SAMPLES)]
        samples[-1] = np.asarray(self.dice.arrays.choice((low, high), shape), dtype)
        stored = self.given(samples)
        zero_point = self.dice.choice((low, high, low + 128, self.dice.randint(low, high)))
        stored.encoding = Encoding(np.array(self.scale(0.004, 0.1), "float32"), np.array(zero_point, dtype))
        return self.dequantize(stored)

    def pick(
        self,
        dtypes: Sequence[str] = FLOAT,
        ranks: Container[int] = range(6),
        *,
        shape: Shape | None = None,
        within: tuple[float, float] | None = None,
    ) -> Value:
        if "float32" not in dtypes:
            return super().pick(dtypes, ranks, shape=shape, within=within)
        for x in self.candidates():
            if (x.is_float or x.encoding) and x.rank in ranks and shape in (None, x.shape):
                x = self.dequantize(x) if x.encoding else x
                require(not within or within[0] <= x.numbers.min() <= x.numbers.max() <= within[1])
                return x
        return self.new("float32", self.shape(ranks) if shape is None else shape, within)

    def weights(self, shape: Shape, axis: int) -> Value:
        dtype = "uint8" if self.dice.chance(0.2) else "int8"
        channels = (shape[axis],) if self.opset >= 13 and self.dice.chance() else ()
        bound = 2 / np.sqrt(np.prod(shape) / shape[axis]) / 128
        scales = np.reshape([self.scale(bound / 3, bound) for _ in np.ndindex(channels)], channels)
        middle = 128 * (dtype == "uint8")
        spread = 20 * self.dice.chance(0.25)
        stored = self.constant(self.array(dtype, shape, (middle - 128, middle + 127)))
        stored.encoding = Encoding(
            scales.astype("float32"), self.array(dtype, channels, (middle - spread, middle + spread))
        )
        return self.dequantize(stored, axis if channels else None)

    def bias(self, x: Value, weights: Value, shape: Shape) -> Value:
        """A whole number of the sums' steps, as int32 or as floats."""
        if not (x.stored and x.stored.encoding and weights.stored and weights.stored.encoding):
            return super().bias(x, weights, shape)
        step: Array = np.asarray(x.stored.encoding.scale * weights.stored.encoding.scale)
        require(step.shape in ((), shape))
        counts = self.array("int32", shape, (-20_000, 20_000))
        if self.dice.chance(0.2):
            return self.constant(np.asarray(counts * step, "float32"))
        stored = self.constant(counts)
        stored.encoding = Encoding(step, np.zeros(step.shape, "int32"))
        return self.dequantize(stored, 0 if step.shape else None)

    def rounds(self, node: onnx.NodeProto, operands: Sequence[Value]) -> bool:
        """Sums of products of small integers are exact in float32."""
        is_dyadic = all(x.stored and x.stored.encoding and x.stored.encoding.is_dyadic for x in operands)
        is_product = node.op_type in ("Conv", "ConvTranspose", "MatMul", "Mul")
        is_short = node.op_type == "Mul" or any(x.size <= MOST_EXACT_TERMS for x in operands[:2])
        return not (is_dyadic and is_product and is_short) and super().rounds(node, operands)

    def finish(self, results: list[Value]) -> None:
        operator = self.nodes[-1].op_type
        if operator == "Softmax":
            usual = Encoding(np.array(1 / 256, "float32"), np.array(np.iinfo(self.dtypes[0]).min, self.dtypes[0]))
            self.approximate.append(self.quantize(results[0], self.maybe(usual)))
            results = []
        encodings = {x.name: x.stored.encoding for x in self.results if x.stored}
        same = encodings.get(self.nodes[-1].input[0]) if results and self.nodes[-1].input else None
        super().finish([self._stored(y, same) if y.is_float else y for y in results])

    def _stored(self, y: Value, same: Encoding | None) -> Value:
        """Mostly quantized, at times after an activation. An exact operator often keeps its operand's encoding."""
        if self.dice.chance(0.15):
            y = self.op("Relu", y)
        elif self.dice.chance(0.12):
            low, high = self.dice.choice(((0, 6), (-1, 1), (self.dice.uniform(-2, 0), self.dice.uniform(0, 2))))
            y = self.op("Clip", y, min=np.array(low, "float32"), max=np.array(high, "float32"))
        if self.dice.chance(0.12):
            return y
        return self.quantize(
            y, same if same and not same.scale.shape and not y.error and self.dice.chance(0.7) else None
        )
