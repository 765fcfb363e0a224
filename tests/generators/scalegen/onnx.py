"""Float models, channels first."""

import itertools
import math

from onnxgen.graph import Graph


def serialize(graph: Graph, y: str) -> bytes:
    graph.output(y)
    return bytes(graph.model().SerializeToString())


def convolutions(layers: int) -> bytes:
    g = Graph("convolutions")
    x = g.input(1, 4, 8, 8)
    for _ in range(layers // 4):
        y = g.op("Relu", g.op("Conv", x, g.normal(4, 4, 3, 3), g.normal(4), pads=[1] * 4))
        x = g.op("Add", x, g.op("Conv", y, g.normal(4, 4, 1, 1), g.normal(4)))
    return serialize(g, x)


def elementwise(layers: int) -> bytes:
    g = Graph("elementwise")
    x = g.input(1, 64)
    for operator in itertools.islice(itertools.cycle(["Mul", "Add", "Max", "Sub"]), layers):
        x = g.op(operator, x, g.normal(1))
    return serialize(g, x)


def wide(layers: int) -> bytes:
    """Every layer has an input of its own, and all are concatenated."""
    g = Graph("wide")
    return serialize(g, g.op("Concat", *[g.op("MatMul", g.input(1, 8), g.normal(8, 8)) for _ in range(layers)], axis=1))


def weights(megabytes: int) -> bytes:
    g, units = Graph("weights"), math.isqrt(megabytes * 10**6 // 16)
    x = g.input(1, units)
    for _ in range(4):
        x = g.op("Relu", g.op("MatMul", x, g.normal(units, units)))
    return serialize(g, x)
