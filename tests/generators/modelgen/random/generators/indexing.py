"""Slices, and operators that follow indices."""

import numpy as np

from modelgen.case import Case, Operand, constant
from modelgen.random.dice import require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates
from modelgen.random.generators.movement import SOME, spliced, with_axis


def indices(d: Draft, shape: tuple[int, ...], below: int) -> Operand:
    return d.pick("i32", shape=shape, within=(0, below - 1))


def few(d: Draft, most: int) -> tuple[int, ...]:
    return tuple(d.dice.size(5) for _ in range(d.dice.randint(0, most)))


@generates("SLICE", weight=2)
def slice_of(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    starts = [d.dice.randrange(size) * d.dice.chance() for size in x.shape]
    rests = [size - start for size, start in zip(x.shape, starts, strict=True)]
    sizes = [d.dice.choice((-1, rest, d.dice.randint(1, rest))) for rest in rests]
    y = x.shaped(*(rest if size < 0 else size for size, rest in zip(sizes, rests, strict=True)))
    kind = d.dice.choice(("i32", "i64"))
    return Case(form.operator, [x, constant(starts, kind), constant(sizes, kind)], [y])


@generates("STRIDED_SLICE", weight=3)
def strided_slice(d: Draft, form: Form) -> Case:
    x, masks = d.pick(form.kind, range(1, 5)), dict.fromkeys(("beginMask", "endMask", "shrinkAxisMask"), 0)
    spans, shape = [], []
    for axis, size in enumerate(x.shape):
        if d.dice.chance(0.15):
            at = d.dice.randrange(-size, size)
            spans.append((at, at + 1, 1))
            masks["shrinkAxisMask"] |= 1 << axis
            continue
        length = 0
        while not length:
            start, end = (d.dice.choice((None, d.dice.randint(-size - 2, size + 2))) for _ in range(2))
            step = d.dice.choice((1, 1, 1, 2, 3, -1, -2))
            length = len(range(size)[start:end:step])
        spans.append((start or 0, end or 0, step))
        shape.append(length)
        masks["beginMask"] |= (start is None) << axis
        masks["endMask"] |= (end is None) << axis
    operands = [x, *(constant(each) for each in zip(*spans, strict=True))]
    return Case(form.operator, operands, [x.shaped(*shape)], "StridedSlice", dict(masks))


@generates("DYNAMIC_UPDATE_SLICE")
def update_slice(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    update = d.like(x, tuple(d.dice.choice((size, d.dice.randint(1, size))) for size in x.shape))
    starts = d.pick(d.dice.choice(("i32", "i64")), shape=(len(x.shape),), within=(-2, max(x.shape)))
    return Case(form.operator, [x, update, starts], [x])


@generates("GATHER", weight=2)
def gather(d: Draft, form: Form) -> Case:
    x, axis, spelt = with_axis(d, form, range(1, 5))
    batch, own = d.dice.randint(0, axis) * d.dice.chance(0.3), few(d, 2)
    at, y = indices(d, x.shape[:batch] + own, x.shape[axis]), x.shaped(*spliced(x.shape, axis, *own))
    return Case(form.operator, [x, at], [y], "Gather", {"axis": spelt, "batchDims": batch})


@generates("GATHER_ND")
def gather_nd(d: Draft, form: Form) -> Case:
    x, own = d.pick(form.kind, range(1, 5)), few(d, 2)
    depth = d.dice.randint(1, len(x.shape))
    return Case(form.operator, [x, indices(d, (*own, depth), min(x.shape[:depth]))], [x.shaped(*own, *x.shape[depth:])])


@generates("EMBEDDING_LOOKUP")
def embedding_lookup(d: Draft, form: Form) -> Case:
    table = d.pick(form.kind, range(2, 5))
    require(table.zero_point == 0 or form.result == form.kind)
    at = indices(d, (d.dice.size(9),), table.shape[0])
    y = table if form.result == form.kind else Operand(form.result, ())
    return Case(form.operator, [at, table], [y.shaped(*at.shape, *table.shape[1:])])


@generates("ONE_HOT")
def one_hot(d: Draft, form: Form) -> Case:
    on, depth = d.pick(form.kind, [0]), d.dice.size(9)
    at = d.pick("i32", range(4), within=(-1, depth))
    axis = d.dice.randint(0, len(at.shape))
    y = on.shaped(*np.insert(np.array(at.shape, int), axis, depth).tolist())
    return Case(form.operator, [at, constant(depth), on, d.like(on, ())], [y], "OneHot", {"axis": axis})


@generates("SCATTER_ND", rounds=True)
def scatter_nd(d: Draft, form: Form) -> Case:
    updates, outer = d.pick(form.kind, range(1, 4), within=(0, 1)), (d.dice.size(5), *few(d, 1))
    at, shape = indices(d, (updates.shape[0], len(outer)), min(outer)), outer + updates.shape[1:]
    return Case(form.operator, [at, updates, constant(shape)], [updates.shaped(*shape)])
