"""int8 models, whose layers all have weights and scales of their own."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from modelgen.file import ModelFile, Shape, options, quantization

RELU = schema.ActivationFunctionType.RELU


class Model:
    """Unlike `modelgen.network.Network` it calibrates nothing, so it is quick at any size."""

    def __init__(self) -> None:
        self.file, self.random = ModelFile(), np.random.default_rng(0)
        self.inputs: list[int] = []
        self.scales: dict[int, float] = {}

    def tensor(self, shape: Shape) -> int:
        scale = float(np.float32(self.random.uniform(0.03, 0.06)))
        index = self.file.tensor("x", np.int8, shape, quantization([scale], -128))
        self.scales[index] = scale
        return index

    def input(self, shape: Shape) -> int:
        self.inputs.append(self.tensor(shape))
        return self.inputs[-1]

    def emit(self, operator: str, operands: list[int], shape: Shape, table: object) -> int:
        y = self.tensor(shape)
        self.file.operator(operator, operands, y, table)
        return y

    def weigh(self, x: int, shape: Shape, channels: int, axis: int | None = None) -> list[int]:
        """The weights have a scale for each index along `axis`, or else one, which ends up in the layer's code."""
        spread = self.random.uniform(0.01, 0.02, 1 if axis is None else channels)
        scales = spread / math.sqrt(math.prod(shape) / channels)
        weights, bias = self.random.integers(-127, 128, shape, np.int8), self.random.integers(0, 999, channels, "<i4")
        return [
            x,
            self.file.constant("weights", weights, quantization(scales.tolist(), axis=axis or 0)),
            self.file.constant("bias", bias, quantization((scales * self.scales[x]).tolist())),
        ]

    def dense(self, x: int, units: int, axis: int | None = None) -> int:
        table = options("FullyConnectedOptions", fusedActivationFunction=RELU)
        return self.emit("FULLY_CONNECTED", self.weigh(x, (units, units), units, axis), (1, units), table)

    def add(self, a: int, b: int, shape: Shape) -> int:
        return self.emit("ADD", [a, b], shape, options("AddOptions"))

    def block(self, x: int, shape: Shape) -> int:
        """Four layers: a pointwise, a depthwise and a full convolution, and an addition that skips them."""
        channels, fields = shape[-1], {"strideW": 1, "strideH": 1, "fusedActivationFunction": RELU}
        full, depthwise = options("Conv2DOptions", **fields), options("DepthwiseConv2DOptions", **fields)
        y = self.emit("CONV_2D", self.weigh(x, (channels, 1, 1, channels), channels, 0), shape, full)
        y = self.emit("DEPTHWISE_CONV_2D", self.weigh(y, (1, 3, 3, channels), channels, 3), shape, depthwise)
        y = self.emit("CONV_2D", self.weigh(y, (channels, 3, 3, channels), channels, 0), shape, full)
        return self.add(x, y, shape)

    def serialize(self, *outputs: int) -> bytes:
        return self.file.serialize(self.inputs, outputs)


def convolutions(layers: int, side: int = 8) -> bytes:
    model, shape = Model(), (1, side, side, 4)
    x = model.input(shape)
    for _ in range(layers // 4):
        x = model.block(x, shape)
    return model.serialize(x)


def dense(layers: int, units: int = 16) -> bytes:
    """No two layers can share their code."""
    model = Model()
    x = model.input((1, units))
    for _ in range(layers):
        x = model.dense(x, units)
    return model.serialize(x)


def wide(layers: int) -> bytes:
    """Every layer has an input of its own, and every result is an output."""
    model = Model()
    outputs = [model.dense(model.input((1, 4)), 4, axis=0) for _ in range(layers)]
    return model.serialize(*outputs)


def weights(megabytes: int) -> bytes:
    return dense(4, math.isqrt(megabytes * 10**6 // 4))


def activations(mebibytes: int) -> bytes:
    return convolutions(8, math.isqrt(mebibytes << 18))
