"""Operators as exporters spell them out, which the compiler recognises. Some are near misses, which it must not."""

import math
from collections.abc import Callable

import numpy as np

from modelgen.random.dice import require
from onnxgen.random.draft import FLOAT, Draft
from onnxgen.random.value import Value

NEAR_MISS = 0.1
"""How often each detail that could differ from the definition does."""


def number(d: Draft, value: float) -> Value:
    return d.constant(np.array(value, "float32"))


def commuted(d: Draft, operator: str, a: Value, b: Value) -> Value:
    return d.op(operator, *d.dice.sample((a, b), 2))


def some_axes(d: Draft, x: Value) -> list[int]:
    axes = sorted(d.dice.sample(range(x.rank), d.dice.randint(1, min(x.rank, 2))))
    require(math.prod(x.shape[axis] for axis in axes) > 1)
    return axes


def reduced(d: Draft, operator: str, x: Value, axes: list[int]) -> Value:
    return d.op(operator, x, axes=some_axes(d, x) if d.dice.chance(NEAR_MISS) else axes)


def parameter(d: Draft, x: Value, within: tuple[float, float] = (-2, 2)) -> Value:
    shape = tuple(d.dice.choice((1, size)) for size in x.shape[d.dice.randint(0, x.rank) :])
    return d.constant(d.array("float32", shape, within))


def normalization(d: Draft) -> list[Value]:
    x = d.pick(FLOAT, range(1, 5))
    axes, epsilon = some_axes(d, x), number(d, d.dice.choice((1e-5, 1e-3, 0.5)))
    y = d.op("Sub", x, reduced(d, "ReduceMean", x, axes)) if d.dice.chance(0.7) else x
    squares = d.op("Mul", y, y) if d.dice.chance() else d.op("Pow", y, number(d, 2))
    variance = d.op("ReduceMean", squares, axes=axes)
    if d.dice.chance(NEAR_MISS):
        spread = d.op("Add", d.op("Sqrt", variance), epsilon)
    else:
        spread = d.op("Sqrt", commuted(d, "Add", variance, epsilon))
    y = d.op("Div", y, spread) if d.dice.chance() else commuted(d, "Mul", y, d.op("Reciprocal", spread))
    for operator in ("Mul", "Add"):
        y = commuted(d, operator, y, parameter(d, x)) if d.dice.chance(0.7) else y
    return [spread, y] if d.dice.chance(NEAR_MISS) else [y]


def softmax(d: Draft) -> list[Value]:
    x = d.pick(FLOAT, range(1, 5))
    axes = some_axes(d, x)
    shifted = d.op("Sub", x, reduced(d, "ReduceMax", x, axes))
    exps = d.op("Exp", shifted)
    total = d.op("ReduceSum", exps, axes=axes)
    return [d.op("Div", exps, total) if d.dice.chance() else d.op("Sub", shifted, d.op("Log", total))]


def attention(d: Draft) -> list[Value]:
    q = d.pick(FLOAT, range(2, 5))
    *batch, queries, depth = q.shape
    keys, last = d.dice.size(9), q.rank - 1
    shared = [d.dice.choice((1, size, size)) for size in batch]
    k, v = (d.other("float32", (*shared, keys, size), (-1, 1)) for size in (depth, d.dice.size(9)))
    scores = d.op("MatMul", q, d.op("Transpose", k, perm=[*range(last - 1), last, last - 1]))
    scores = d.op(d.dice.choice(("Mul", "Div")), scores, number(d, d.dice.between(0.3, 2))) if d.flag() else scores
    mask_shape = (d.dice.choice((1, queries)), keys)
    match d.dice.randrange(3):
        case 0:
            scores = commuted(d, "Add", scores, d.new("float32", mask_shape))
        case 1:
            scores = d.op("Where", d.new("bool", mask_shape), *d.dice.sample((scores, number(d, -20)), 2))
    shares = d.op("Softmax", scores, axis=last - d.dice.chance(NEAR_MISS))
    y = d.op("MatMul", shares, v)
    return [shares, y] if d.dice.chance(NEAR_MISS) else [y]


def prelu(d: Draft) -> list[Value]:
    x = d.pick(FLOAT)
    slopes = parameter(d, x, (-1, 2 if d.dice.chance(3 * NEAR_MISS) else 1))
    if d.dice.chance():
        return [commuted(d, "Max", x, commuted(d, "Mul", x, slopes))]
    negative = commuted(d, "Mul", d.op("Relu", d.op("Neg", x)), slopes)
    return [d.op(d.dice.choice(("Add", "Sub")), d.op("Relu", x), negative)]


def upsampling(d: Draft) -> list[Value]:
    y = d.pick((*FLOAT, "int8", "int32"), range(1, 5))
    for axis in d.dice.sample(range(y.rank), d.dice.randint(1, min(y.rank, 2))):
        times, shape = d.dice.randint(2, 3), list(y.shape)
        place = axis + (not d.dice.chance(NEAR_MISS))
        repeats = [times if each == place else 1 for each in range(y.rank + 1)]
        shape[axis] *= times
        y = d.op("Reshape", d.op("Tile", d.op("Unsqueeze", y, axes=[place]), repeats=repeats), shape=shape)
    return [y]


SPELLINGS: tuple[Callable[[Draft], list[Value]], ...] = (normalization, softmax, attention, prelu, upsampling)
