"""Builds a quantized network a layer at a time.

Each layer is also computed in floating point on some calibration samples. That gives its shape, and a scale that
spreads its results over the int8 range.
"""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

from modelgen.file import ABSENT, Array, ModelFile, Shape, options, quantization
from modelgen.tensor import FLOAT, PROBABILITY, Encoding, Tensor
from modelgen.window import Padding, Size, Window, pair

Activation = Literal["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
Index = tuple[int | slice, ...]

BOUNDS: dict[Activation, tuple[float, float]] = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0, math.inf),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
}
CALIBRATION_SAMPLES = 16


@dataclass(frozen=True)
class Weights:
    """Where a layer's parameters come from, and how they are stored."""

    trained: tuple[Array, Array] | None = None
    """The filter, in TFLite's layout, and the bias. Without them, both are drawn from the network's seed."""
    per_channel: bool = True
    bias: bool = True
    reach_minimum: bool = False
    """Stores -128, which TFLite's specification excludes but real files hold."""


SEEDED = Weights()


class Network:
    """Layers take an optional `encoding` for their result, which is otherwise calibrated."""

    def __init__(self, seed: str, *, tight_ranges: bool = True) -> None:
        """With `tight_ranges`, a result's range ends where its activation clamps, as a converter would have it.

        Saturation then does the activation's work, so a test of activations turns this off.
        """
        self.random = np.random.default_rng(zlib.crc32(seed.encode()))
        self.file = ModelFile()
        self.inputs: list[Tensor] = []
        self.macs = 0
        self._tight_ranges = tight_ranges

    def serialize(self, outputs: Sequence[Tensor]) -> bytes:
        return self.file.serialize([x.index for x in self.inputs], [y.index for y in outputs])

    def input(self, *shape: int, encoding: Encoding | None = None) -> Tensor:
        """An input that is calibrated on noise of varied level and contrast."""
        encoding = encoding or Encoding(self.random.uniform(0.01, 0.04), int(self.random.integers(-40, 40)))
        ends = np.sort(self.random.uniform(-0.3, 1.3, (2, CALIBRATION_SAMPLES, *[1] * len(shape))).clip(0, 1), axis=0)
        ends[0, ::2], ends[1, ::2] = 0, 1
        low, high = encoding.decode(np.array(encoding.limits))
        fractions = self.random.uniform(ends[0], ends[1], (CALIBRATION_SAMPLES, *shape))
        return self.input_like(low + fractions * (high - low), encoding)

    def input_like(self, samples: Array, encoding: Encoding) -> Tensor:
        """An input that is calibrated on `samples`."""
        self.inputs.append(self._tensor("input", samples, encoding))
        return self.inputs[-1]

    def constant(self, *shape: int) -> Tensor:
        real = self.random.uniform(-2, 3, shape)
        encoding = Encoding.covering(real)
        index = self.file.constant("constant", encoding.encode(real), encoding.parameters())
        return Tensor(index, encoding, np.broadcast_to(real, (CALIBRATION_SAMPLES, *shape)))

    def conv(
        self,
        x: Tensor,
        channels: int,
        window: Window,
        activation: Activation = "NONE",
        *,
        groups: int = 1,
        weights: Weights = SEEDED,
        encoding: Encoding | None = None,
    ) -> Tensor:
        def apply(kernel: Array) -> Array:
            parts = zip(np.split(window.patches(x.values), groups, -3), np.split(kernel, groups), strict=True)
            return np.concatenate([np.tensordot(p, k, ((-2, -1, -3), (1, 2, 3))) for p, k in parts], -1)

        shape = (channels, *pair(window.kernel), x.channels // groups)
        operands, y = self._weigh(x, apply, shape, 0, weights)
        table = options("Conv2DOptions", **window.convolution_fields(), **_fused(activation))
        return self._activate("CONV_2D", operands, table, y, activation, encoding)

    def depthwise(
        self,
        x: Tensor,
        window: Window,
        activation: Activation = "NONE",
        *,
        multiplier: int = 1,
        weights: Weights = SEEDED,
    ) -> Tensor:
        def apply(kernel: Array) -> Array:
            y: Array = np.einsum("...chw,hwc->...c", window.patches(x.values.repeat(multiplier, -1)), kernel[0])
            return y

        operands, y = self._weigh(x, apply, (1, *pair(window.kernel), x.channels * multiplier), 3, weights)
        if not weights.bias:
            operands.pop()  # TFLite Micro's depthwise kernel crashes on a bias that is marked absent.
        fields = window.convolution_fields() | _fused(activation)
        table = options("DepthwiseConv2DOptions", depthMultiplier=multiplier, **fields)
        return self._activate("DEPTHWISE_CONV_2D", operands, table, y, activation)

    def dense(
        self,
        x: Tensor,
        units: int,
        activation: Activation = "NONE",
        *,
        depth: int | None = None,
        keep_dims: bool = False,
        weights: Weights = SEEDED,
    ) -> Tensor:
        """Reads `x` as rows of `depth` elements, which is its last axis unless given."""
        depth = depth or x.channels
        rows = x.values if keep_dims else x.values.reshape(len(x.values), -1, depth)
        operands, y = self._weigh(x, lambda matrix: rows @ matrix.T, (units, depth), 0, weights)
        table = options("FullyConnectedOptions", keepNumDims=keep_dims, **_fused(activation))
        return self._activate("FULLY_CONNECTED", operands, table, y, activation)

    def max_pool(
        self, x: Tensor, kernel: Size, stride: Size, padding: Padding = "VALID", activation: Activation = "NONE"
    ) -> Tensor:
        return self._pool("MAX_POOL_2D", np.nanmax, x, Window(kernel, stride, padding=padding), activation)

    def average_pool(
        self, x: Tensor, kernel: Size, stride: Size, padding: Padding = "VALID", activation: Activation = "NONE"
    ) -> Tensor:
        return self._pool("AVERAGE_POOL_2D", np.nanmean, x, Window(kernel, stride, padding=padding), activation)

    def mean(self, x: Tensor, *axes: int, keep_dims: bool = False, encoding: Encoding | None = None) -> Tensor:
        y = x.values.mean(tuple({_sample_axis(axis) for axis in axes}), keepdims=keep_dims)
        table = options("ReducerOptions", keepDims=keep_dims)
        return self._emit("MEAN", [x.index, self._integers("axes", axes)], table, y, encoding)

    def add(self, a: Tensor, b: Tensor, activation: Activation = "NONE") -> Tensor:
        y = np.stack([left + right for left, right in zip(a.values, b.values, strict=True)])
        return self._activate("ADD", [a.index, b.index], options("AddOptions", **_fused(activation)), y, activation)

    def softmax(self, x: Tensor, beta: float = 1.0, encoding: Encoding = PROBABILITY) -> Tensor:
        powers = np.exp(beta * (x.values - x.values.max(-1, keepdims=True)))
        y = powers / powers.sum(-1, keepdims=True)
        return self._emit("SOFTMAX", [x.index], options("SoftmaxOptions", beta=beta), y, encoding)

    def logistic(self, x: Tensor) -> Tensor:
        return self._emit("LOGISTIC", [x.index], None, 1 / (1 + np.exp(-x.values)), PROBABILITY)

    def quantize(self, x: Tensor, encoding: Encoding | None = None) -> Tensor:
        return self._emit("QUANTIZE", [x.index], None, x.values, encoding)

    def dequantize(self, x: Tensor) -> Tensor:
        return self._emit("DEQUANTIZE", [x.index], None, x.values, FLOAT)

    def concatenate(self, parts: Sequence[Tensor], axis: int = -1) -> Tensor:
        """Requantizes any part that is not encoded like the first, as TFLite Micro only copies."""
        encoding = parts[0].encoding
        parts = [part if part.encoding == encoding else self.quantize(part, encoding) for part in parts]
        y = np.concatenate([part.values for part in parts], _sample_axis(axis))
        table = options("ConcatenationOptions", axis=axis)
        return self._emit("CONCATENATION", [part.index for part in parts], table, y, encoding)

    def pad(self, x: Tensor, *margins: tuple[int, int]) -> Tensor:
        return self._move("PAD", x, lambda v: np.pad(v, margins), {"margins": margins})

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self._move("RESHAPE", x, lambda v: v.reshape(shape), {"shape": shape})

    def squeeze(self, x: Tensor, *axes: int) -> Tensor:
        """Without `axes`, drops every axis of size 1."""
        table = options("SqueezeOptions", squeezeDims=list(axes))
        return self._move("SQUEEZE", x, lambda v: v.squeeze(axes or None), {}, table)

    def expand_dims(self, x: Tensor, axis: int) -> Tensor:
        return self._move("EXPAND_DIMS", x, lambda v: np.expand_dims(v, axis), {"axis": axis})

    def slice(self, x: Tensor, begin: Shape, size: Shape) -> Tensor:
        """A size of -1 takes the rest of the axis."""
        index = tuple(np.s_[start : None if n == -1 else start + n] for start, n in zip(begin, size, strict=True))
        return self._move("SLICE", x, lambda v: v[index], {"begin": begin, "size": size})

    def strided_slice(self, x: Tensor, index: Index) -> Tensor:
        """Takes what `np.s_[...]` makes of one slice or integer for each axis."""

        def mask(flags: Sequence[bool]) -> int:
            return sum(flag << axis for axis, flag in enumerate(flags))

        spans = [np.s_[item : item + 1] if isinstance(item, int) else item for item in index]
        operands = {
            "begin": [span.start or 0 for span in spans],
            "end": [span.stop or 0 for span in spans],
            "strides": [span.step or 1 for span in spans],
        }
        table = options(
            "StridedSliceOptions",
            beginMask=mask([span.start is None for span in spans]),
            endMask=mask([span.stop is None for span in spans]),
            shrinkAxisMask=mask([isinstance(item, int) for item in index]),
        )
        return self._move("STRIDED_SLICE", x, lambda v: v[index], operands, table)

    def _weigh(
        self, x: Tensor, apply: Callable[[Array], Array], shape: Shape, axis: int, weights: Weights
    ) -> tuple[list[int], Array]:
        """The operands and real results of a linear layer, whose filter has its output channels along `axis`."""
        kernel, bias = weights.trained or self._draw(apply, shape, axis)
        others = tuple(other for other in range(len(shape)) if other != axis or not weights.per_channel)
        scales = (np.abs(kernel).max(others, keepdims=True) / (160 if weights.reach_minimum else 127)).astype("float32")
        stored = np.round(kernel / scales).clip(-128, 127).astype(np.int8)
        if weights.reach_minimum:
            stored.flat[:2] = -128

        filter_parameters = quantization(scales.ravel().tolist(), axis=axis if weights.per_channel else 0)
        operands = [x.index, self.file.constant("weights", stored, filter_parameters), ABSENT]
        y = apply(stored * scales.astype(np.float64))
        if weights.bias:
            steps = scales.ravel() * np.float32(x.encoding.scale)
            operands[2] = self.file.constant("bias", np.round(bias / steps).astype("<i4"), quantization(steps.tolist()))
            y = y + bias
        self.macs += y[0].size * stored.size // shape[axis]
        return operands, y

    def _draw(self, apply: Callable[[Array], Array], shape: Shape, axis: int) -> tuple[Array, Array]:
        """A filter and bias that act as if batch normalization were folded in, so that no depth fades the signal."""
        channels = shape[axis]
        kernel = self.random.normal(size=shape)
        y = apply(kernel).reshape(-1, channels)
        gains = self.random.uniform(1.5, 3.0, channels) / np.maximum(y.std(0), 0.1 * y.std())
        along_axis = [channels if other == axis else 1 for other in range(len(shape))]
        return kernel * gains.reshape(along_axis), self.random.normal(0.5, 0.5, channels) - gains * y.mean(0)

    def _pool(
        self, name: str, reduce: Callable[..., Array], x: Tensor, window: Window, activation: Activation
    ) -> Tensor:
        y = reduce(window.patches(x.values, fill=math.nan), axis=(-2, -1))
        table = options("Pool2DOptions", **window.pool_fields(), **_fused(activation))
        return self._activate(name, [x.index], table, y, activation, x.encoding)

    def _move(
        self,
        name: str,
        x: Tensor,
        move: Callable[[Array], Array],
        operands: Mapping[str, ArrayLike],
        table: object = None,
    ) -> Tensor:
        """An operator that only rearranges `x`, as its constant integer `operands` say."""
        indices = [self._integers(role, value) for role, value in operands.items()]
        return self._emit(name, [x.index, *indices], table, np.stack([move(v) for v in x.values]), x.encoding)

    def _activate(
        self,
        name: str,
        operands: Sequence[int],
        table: object,
        y: Array,
        activation: Activation,
        encoding: Encoding | None = None,
    ) -> Tensor:
        clamped = y.clip(*BOUNDS[activation])
        encoding = encoding or Encoding.covering(clamped if self._tight_ranges else y)
        return self._emit(name, operands, table, clamped, encoding)

    def _emit(self, name: str, operands: Sequence[int], table: object, y: Array, encoding: Encoding | None) -> Tensor:
        result = self._tensor(name.lower(), y, encoding or Encoding.covering(y))
        self.file.operator(name, operands, result.index, table)
        return result

    def _tensor(self, name: str, values: Array, encoding: Encoding) -> Tensor:
        index = self.file.tensor(name, encoding.dtype, values.shape[1:], encoding.parameters())
        return Tensor(index, encoding, encoding.decode(encoding.encode(values)))

    def _integers(self, name: str, values: ArrayLike) -> int:
        return self.file.constant(name, np.array(values, "<i4"))


def _fused(activation: Activation) -> dict[str, int]:
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, activation)}


def _sample_axis(axis: int) -> int:
    """Where a tensor's axis is in its calibration values."""
    return axis + 1 if axis >= 0 else axis
