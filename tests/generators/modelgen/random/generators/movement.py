"""Operators that move elements by amounts that are known at compile time."""

import math

import numpy as np

from modelgen.case import Case, Operand, constant, late
from modelgen.file import Shape
from modelgen.random.dice import require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates

SOME = range(1, 6)


def with_axis(d: Draft, form: Form, ranks: range = SOME) -> tuple[Operand, int, int]:
    """An operand, one of its axes, and how the file spells that."""
    x = d.pick(form.kind, ranks)
    axis = d.dice.randrange(len(x.shape))
    return x, axis, d.dice.axis(axis, len(x.shape))


def spliced(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def divisor(d: Draft, number: int, most: int) -> int:
    return d.dice.choice([n for n in range(1, most + 1) if number % n == 0])


@generates("RESHAPE", weight=3)
def reshape(d: Draft, form: Form) -> Case:
    x, sizes = d.pick(form.kind), list[int]()
    for _ in range(d.dice.choice((0, 1, 2, 3, 3, 4))):
        sizes.append(divisor(d, math.prod(x.shape) // math.prod(sizes), 17))
    shape = (*sizes, math.prod(x.shape) // math.prod(sizes))
    spelt = spliced(shape, d.dice.randrange(len(shape)), -1) if d.dice.chance() else shape
    return Case(form.operator, [x, constant(spelt)], [x.shaped(*shape)])


@generates("SQUEEZE")
def squeeze(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = [axis for axis in ones if d.dice.chance()]
    y = x.shaped(*(size for axis, size in enumerate(x.shape) if axis not in (axes or ones)))
    return Case(form.operator, [x], [y], "Squeeze", {"squeezeDims": [d.dice.axis(a, len(x.shape)) for a in axes]})


@generates("EXPAND_DIMS")
def expand_dims(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, range(5))
    axis = d.dice.randint(0, len(x.shape))
    y = x.shaped(*x.shape[:axis], 1, *x.shape[axis:])
    return Case(form.operator, [x, constant(d.dice.axis(axis, len(y.shape)))], [y])


@generates("SHAPE")
def shape_of(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    return Case(form.operator, [x], [Operand("i32", (len(x.shape),))], "Shape", {"outType": 2})


@generates("BROADCAST_TO")
def broadcast_to(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, range(5))
    shape = [d.dice.size(5) if size == 1 else size for size in (1,) * (d.dice.chance() or not x.shape) + x.shape]
    return Case(form.operator, [x, constant(shape)], [x.shaped(*shape)])


@generates("BROADCAST_ARGS", weight=0.5)
def broadcast_args(d: Draft, form: Form) -> Case:
    a = d.pick(form.kind, shape=(d.dice.size(5),), within=(1, 9))
    b = constant([1] * d.dice.size(5), form.kind)
    return Case(form.operator, d.dice.sample([a, b], 2), [a.shaped(max(*a.shape, *b.shape))])


@generates("FILL")
def fill(d: Draft, form: Form) -> Case:
    x, shape = d.pick(form.kind, [0]), d.dice.shape(d.dice.choice(SOME))
    return Case(form.operator, [constant(shape), x], [x.shaped(*shape)])


@generates("ZEROS_LIKE", weight=0.5)
def zeros_like(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    return Case(form.operator, [x], [x])


@generates("RANGE", rounds=True)
def steps(d: Draft, form: Form) -> Case:
    start, step, count = d.dice.randint(-9, 9), d.dice.choice((-3, -1, 1, 2)), d.dice.size()
    x = d.new(late(start, form.kind))
    return Case(form.operator, [x, constant(start + step * count, x.kind), constant(step, x.kind)], [x.shaped(count)])


@generates("TILE")
def tile(d: Draft, form: Form) -> Case | list[Case]:
    if d.dice.chance(0.4):
        return upsampling(d, form)
    x = d.pick(form.kind, SOME)
    times = [d.dice.size(3) for _ in x.shape]
    return Case(form.operator, [x, constant(times)], [x.shaped(*np.multiply(x.shape, times).tolist())])


def upsampling(d: Draft, form: Form) -> list[Case]:
    """Repeats each element along one or two axes, as Keras does."""
    x, cases = d.pick(form.kind, range(1, 5)), []
    for axis in d.dice.sample(range(len(x.shape)), min(len(x.shape), d.dice.randint(1, 2))):
        size, times = x.shape[axis], d.dice.randint(2, 3)
        shapes = (spliced(x.shape, axis, *sizes) for sizes in ((size, 1), (size, times), (size * times,)))
        split, tiled, merged = (x.shaped(*shape).as_result() for shape in shapes)
        cases += [
            Case("RESHAPE", [x, constant(split.shape)], [split]),
            Case(form.operator, [split, constant(np.floor_divide(tiled.shape, split.shape))], [tiled]),
            Case("RESHAPE", [tiled, constant(merged.shape)], [merged]),
        ]
        x = merged
    return cases


@generates("CONCATENATION", weight=3)
def concatenation(d: Draft, form: Form) -> Case:
    x, axis, spelt = with_axis(d, form)
    sizes = [d.dice.choice((x.shape[axis], d.dice.size(9))) for _ in range(d.dice.choice((0, 1, 1, 1, 2, 3)))]
    parts = [x, *(d.like(x, spliced(x.shape, axis, size)) for size in sizes)]
    y = x.shaped(*spliced(x.shape, axis, x.shape[axis] + sum(sizes)))
    return Case(form.operator, d.dice.sample(parts, len(parts)), [y], "Concatenation", {"axis": spelt})


@generates("PACK")
def pack(d: Draft, form: Form) -> Case:
    x, count = d.pick(form.kind, range(5)), d.dice.size(4)
    axis, parts = d.dice.randint(0, len(x.shape)), [x, *(d.like(x, x.shape) for _ in range(count - 1))]
    y = x.shaped(*x.shape[:axis], count, *x.shape[axis:])
    return Case(form.operator, parts, [y], "Pack", {"valuesCount": count, "axis": d.dice.axis(axis, len(y.shape))})


@generates("UNPACK")
def unpack(d: Draft, form: Form) -> Case:
    x, axis, spelt = with_axis(d, form)
    count = x.shape[axis]
    require(count <= 5)
    return Case(
        form.operator, [x], [x.shaped(*spliced(x.shape, axis))] * count, "Unpack", {"num": count, "axis": spelt}
    )


@generates("SPLIT")
def split(d: Draft, form: Form) -> Case:
    x, axis, spelt = with_axis(d, form)
    count = divisor(d, x.shape[axis], 4)
    y = x.shaped(*spliced(x.shape, axis, x.shape[axis] // count))
    return Case(form.operator, [constant(spelt), x], [y] * count, "Split", {"numSplits": count})


@generates("SPLIT_V")
def split_v(d: Draft, form: Form) -> Case:
    x, axis, spelt = with_axis(d, form)
    cuts = sorted({0, x.shape[axis], *d.dice.choices(range(x.shape[axis]), k=2)})
    sizes = tuple(np.diff(cuts).tolist())
    given = spliced(sizes, d.dice.randrange(len(sizes)), -1) if d.dice.chance() else sizes
    parts = [x.shaped(*spliced(x.shape, axis, size)) for size in sizes]
    return Case(form.operator, [x, constant(given), constant(spelt)], parts, "SplitV", {"numSplits": len(sizes)})


@generates("REVERSE_V2")
def reverse(d: Draft, form: Form) -> Case:
    x, axis, _ = with_axis(d, form)
    axes = range(axis, d.dice.randint(axis + 1, len(x.shape)))
    return Case(form.operator, [x, constant([d.dice.axis(each, len(x.shape)) for each in axes])], [x])


@generates("TRANSPOSE", weight=2)
def transpose(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    order = d.dice.sample(range(len(x.shape)), len(x.shape))
    return Case(form.operator, [x, constant(order)], [x.shaped(*(x.shape[axis] for axis in order))])


@generates("PAD", weight=2)
@generates("MIRROR_PAD PADV2")
def pad(d: Draft, form: Form) -> Case:
    x, mode = d.pick(form.kind, SOME), d.dice.randint(0, 1)
    amounts = np.array([[d.dice.randint(0, 3) for _ in range(2)] if d.dice.chance() else [0, 0] for _ in x.shape])
    if len(x.shape) == 4 and d.dice.chance():
        amounts[[0, 3]] = 0
    if form.operator == "MIRROR_PAD":
        amounts = np.minimum(amounts, np.array(x.shape)[:, None] - 1 + mode)
    operands, y = [x, constant(amounts)], x.shaped(*(amounts.sum(1) + x.shape).tolist())
    if form.operator == "MIRROR_PAD":
        return Case(form.operator, operands, [y], "MirrorPad", {"mode": mode})
    return Case(form.operator, operands + ([d.like(x, (1,))] if form.operator == "PADV2" else []), [y])
