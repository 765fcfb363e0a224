"""Moves of elements whose places are another tensor's numbers."""

import numpy as np

from onnxgen.graph import SAMPLES, Array
from onnxgen.random.draft import ANY, Draft
from onnxgen.random.generators.registry import draws
from onnxgen.random.value import Shape, Value

RANKS = range(1, 5)


def indices(d: Draft, shape: Shape, size: int) -> Value:
    return d.new(d.dice.choice(("int32", "int64")), shape, (-size * (d.opset >= 11), size - 1))


def reduction(d: Draft, x: Value) -> str | None:
    names = [None] + ["add", "mul"] * (d.opset >= 16) + ["max", "min"] * (d.opset >= 18)
    return None if x.dtype == "bool" else d.dice.choice(names)


@draws("Gather")
def gather(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    axis = d.axis(d.dice.randrange(x.rank), x.rank)
    shape = tuple(d.dice.size(4) for _ in range(d.dice.randint(0, 2)))
    return d.op(operator, x, indices(d, shape, x.shape[axis]), axis=axis or d.maybe(0))


@draws("GatherElements")
def gather_elements(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    axis = d.axis(d.dice.randrange(x.rank), x.rank)
    shape = tuple(d.dice.randint(1, size) for size in x.shape)
    return d.op(operator, x, indices(d, shape, x.shape[axis]), axis=axis)


@draws("GatherND")
def gather_nd(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    batch = d.dice.randrange(x.rank) if d.opset >= 12 and d.dice.chance(0.3) else 0
    sizes = np.array(x.shape[batch : d.dice.randint(batch + 1, x.rank)])
    shape = (*x.shape[:batch], d.dice.size(4), len(sizes))
    places = d.given([d.dice.arrays.integers(-sizes, sizes, shape) for _ in range(SAMPLES)])
    return d.op(operator, x, places, batch_dims=batch or None)


@draws("OneHot")
def one_hot(d: Draft, operator: str) -> Value:
    depth, shape = d.dice.size(9), d.shape(range(1, 3))
    x = d.new("int64", shape, (-depth * (d.opset >= 11), depth + 1))
    values = d.array(d.dice.choice(("float32", "int64")), (2,))
    return d.op(operator, x, depth=depth, values=values, axis=d.maybe(d.axis(d.dice.randint(0, x.rank), x.rank + 1)))


@draws("Scatter ScatterElements")
def scatter_elements(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    axis = d.dice.randrange(x.rank)
    shape, combine = tuple(d.dice.randint(1, size) for size in x.shape), reduction(d, x)

    def distinct() -> Array:
        """Without a reduction, two updates of one element have no defined result."""
        order = d.dice.arrays.random((*shape[:axis], x.shape[axis], *shape[axis + 1 :])).argsort(axis)
        return order.take(range(shape[axis]), axis)

    places = indices(d, shape, x.shape[axis]) if combine else d.given([distinct() for _ in range(SAMPLES)])
    return d.op(operator, x, places, d.other(x.dtype, shape), axis=d.axis(axis, x.rank), reduction=combine)


@draws("ScatterND")
def scatter_nd(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    depth, combine = d.dice.randint(1, x.rank), reduction(d, x)
    every = np.array(list(np.ndindex(x.shape[:depth])))
    count = d.dice.size(min(len(every), 6))
    places = d.given([d.dice.arrays.choice(every, count, replace=bool(combine)) for _ in range(SAMPLES)])
    return d.op(operator, x, places, d.other(x.dtype, (count, *x.shape[depth:])), reduction=combine)
