"""Operators on shapes, and moves of elements whose places are known at compile time."""

import math

import numpy as np
from onnx import numpy_helper

from modelgen.random.dice import require
from onnxgen.random.draft import ANY, NUMBERS, Draft
from onnxgen.random.generators.registry import draws
from onnxgen.random.value import Value

RANKS = range(1, 6)


@draws("Dropout Identity Size")
def plain(d: Draft, operator: str) -> Value:
    return d.op(operator, d.pick(ANY))


@draws("Shape")
def shape(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    return d.op(operator, x, start=d.maybe(d.dice.randint(-6, 2), 0.3), end=d.maybe(d.dice.randint(-2, 6), 0.3))


@draws("Constant ConstantOfShape Range")
def constant(d: Draft, operator: str) -> Value:
    """It is added to a value, so that the graph depends on it."""
    x = d.pick(("float32", "int32", "int64"), RANKS)
    if operator == "Constant":
        made = d.op(operator, value=numpy_helper.from_array(d.array(x.dtype, x.shape[-1:])))
    elif operator == "ConstantOfShape":
        made = d.op(operator, d.op("Shape", x), value=numpy_helper.from_array(d.array(x.dtype, (1,))))
    else:
        start, delta = d.dice.randint(-9, 9), d.dice.choice((-3, -1, 1, 2)) / (4 if x.is_float else 1)
        bounds = (start, start + delta * x.shape[-1], delta)
        made = d.op(operator, *(d.constant(np.array(each, x.dtype)) for each in bounds))
    return d.op("Add", x, made)


@draws("Flatten")
def flatten(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    return d.op(operator, x, axis=d.maybe(d.dice.randint(-x.rank * (d.opset >= 11), x.rank)))


@draws("Reshape")
def reshape(d: Draft, operator: str) -> Value:
    x = d.pick(ANY)
    sizes: list[int] = []
    for _ in range(d.dice.randint(0, 3)):
        rest = x.size // math.prod(sizes)
        sizes.append(d.dice.choice([size for size in range(1, rest + 1) if rest % size == 0]))
    sizes.append(x.size // math.prod(sizes))
    sizes = [0 if x.shape[axis : axis + 1] == (size,) and d.dice.chance() else size for axis, size in enumerate(sizes)]
    if d.dice.chance():
        sizes[d.dice.randrange(len(sizes))] = -1
    return d.op(operator, x, shape=sizes)


@draws("Squeeze")
def squeeze(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    axes = [d.axis(axis, x.rank) for axis, size in enumerate(x.shape) if size == 1 and d.dice.chance(0.7)]
    return d.op(operator, x, axes=axes or None)


@draws("Unsqueeze")
def unsqueeze(d: Draft, operator: str) -> Value:
    x, count = d.pick(ANY, range(4)), d.dice.randint(1, 2)
    return d.op(
        operator, x, axes=[d.axis(axis, x.rank + count) for axis in d.dice.sample(range(x.rank + count), count)]
    )


@draws("Concat")
def concat(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    axis = d.dice.randrange(x.rank)
    sizes = [d.dice.choice((x.shape[axis], d.dice.size(5))) for _ in range(d.dice.choice((0, 1, 1, 1, 2)))]
    parts = [x, *(d.other(x.dtype, (*x.shape[:axis], size, *x.shape[axis + 1 :])) for size in sizes)]
    return d.op(operator, *d.dice.sample(parts, len(parts)), axis=d.axis(axis, x.rank))


@draws("Split")
def split(d: Draft, operator: str) -> list[Value]:
    x = d.pick(ANY, RANKS)
    axis = d.axis(d.dice.randrange(x.rank), x.rank)
    size, count = x.shape[axis], d.dice.randint(1, min(x.shape[axis], 3))
    if d.dice.chance():
        cuts = [0, *sorted(d.dice.sample(range(1, size), count - 1)), size]
        return d.many(count, operator, x, axis=axis, split=np.diff(cuts))
    require(size % count == 0 if d.opset < 18 else math.ceil(size / count) * (count - 1) < size)
    return d.many(count, operator, x, axis=axis, num_outputs=count if d.opset >= 18 else None)


@draws("DepthToSpace SpaceToDepth")
def blocks(d: Draft, operator: str) -> Value:
    block, (channels, height, width) = d.dice.randint(2, 3), (d.dice.size(4) for _ in range(3))
    if operator == "SpaceToDepth":
        return d.op(operator, d.pick(shape=(1, channels, height * block, width * block)), blocksize=block)
    x = d.pick(shape=(1, channels * block**2, height, width))
    return d.op(operator, x, blocksize=block, mode=d.dice.choice((None, "DCR", "CRD")))


@draws("Expand")
def expand(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, range(5))
    return d.op(operator, x, shape=[d.dice.size(3)] + [d.dice.size(4) if size == 1 else 1 for size in x.shape])


@draws("Tile")
def tile(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    return d.op(operator, x, repeats=[d.dice.choice((1, 1, 2, 3)) for _ in x.shape])


@draws("Transpose")
def transpose(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    return d.op(operator, x, perm=d.maybe(d.dice.sample(range(x.rank), x.rank), 0.85))


@draws("Trilu")
def triangle(d: Draft, operator: str) -> Value:
    return d.op(operator, d.pick(ANY, range(2, 6)), k=d.maybe(d.dice.randint(-4, 4)), upper=d.flag())


@draws("Pad")
def pad(d: Draft, operator: str) -> Value:
    x = d.pick(NUMBERS, RANKS)
    mode = d.dice.choice((None, None, "constant", "edge", "reflect", "wrap"))
    require(mode != "wrap" or d.opset >= 19)
    axes = d.dice.sample(range(x.rank), d.dice.randint(1, x.rank)) if d.opset >= 18 and d.dice.chance(0.3) else None
    sizes = [x.shape[axis] for axis in axes or range(x.rank)]
    if mode in (None, "constant"):
        pads = [d.dice.choice((0, 0, 0, 1, 1, 2, -(size > 2))) for size in sizes * 2]
        filler = d.maybe(d.array(x.dtype, ()))
        return d.op(
            operator, x, pads=pads, mode=mode, axes=axes, **{"constant_value" if d.opset >= 11 else "value": filler}
        )
    pads = [min(d.dice.choice((0, 0, 1, 2, 3)), size - (mode == "reflect")) for size in sizes * 2]
    return d.op(operator, x, pads=pads, mode=mode, axes=axes)


@draws("Slice")
def slice_(d: Draft, operator: str) -> Value:
    x = d.pick(ANY, RANKS)
    axes = d.dice.sample(range(x.rank), d.dice.randint(1, x.rank))
    steps = [d.dice.choice((1, 1, 2, 3, -1, -2)) if d.opset >= 10 else 1 for _ in axes]
    starts, ends = [], []
    for axis, step in zip(axes, steps, strict=True):
        size = x.shape[axis]
        start = d.dice.randrange(size)
        end = d.dice.randint(start + 1, size + 2) if step > 0 else d.dice.randint(-size - 2, start - size - 1)
        starts.append(start - size * d.dice.chance(0.3))
        ends.append(end if d.dice.chance(0.8) else 2**62 * (1 if step > 0 else -1))
    axes = [d.axis(axis, x.rank) for axis in axes]
    return d.op(operator, x, starts=starts, ends=ends, axes=axes, steps=None if set(steps) == {1} else steps)
