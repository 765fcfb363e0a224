"""Operators that resize or rearrange the pixels of an image."""

import math

from modelgen.case import Case, constant
from modelgen.random.dice import require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates
from modelgen.random.generators.movement import divisor
from modelgen.recording import MICRO


def table(form: Form) -> str:
    return form.operator.title().replace("_", "")


@generates("RESIZE_NEAREST_NEIGHBOR", weight=2)
@generates("RESIZE_BILINEAR", rounds=True, weight=2)
def resize(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, [4])
    size = [d.dice.choice((2 * old, d.dice.size())) for old in x.shape[1:3]]
    fields = d.dice.choice(({}, {"alignCorners": True}, {"halfPixelCenters": True}))
    return Case(
        form.operator, [x, constant(size)], [x.shaped(x.shape[0], *size, x.shape[3])], table(form), dict(fields)
    )


@generates("DEPTH_TO_SPACE")
def depth_to_space(d: Draft, form: Form) -> Case:
    x, block = d.pick(form.kind, [4]), d.dice.choice((1, 2, 2, 2, 2, 3, 3, 4))
    batch, rows, columns, channels = x.shape
    require(channels % block**2 == 0)
    y = x.shaped(batch, rows * block, columns * block, channels // block**2)
    return Case(form.operator, [x], [y], table(form), {"blockSize": block})


@generates("SPACE_TO_DEPTH")
def space_to_depth(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, [4])
    batch, rows, columns, channels = x.shape
    block = divisor(d, math.gcd(rows, columns), 4)
    y = x.shaped(batch, rows // block, columns // block, channels * block**2)
    return Case(form.operator, [x], [y], table(form), {"blockSize": block})


@generates("SPACE_TO_BATCH_ND")
def space_to_batch(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, (3, 4))
    # The package pads with a value that it never sets.
    amounts = [[d.dice.randint(0, 2) * (form.runtime is not MICRO) for _ in range(2)] for _ in x.shape[1:-1]]
    padded = [size + sum(ends) for size, ends in zip(x.shape[1:-1], amounts, strict=True)]
    block = [divisor(d, size, 4) for size in padded]
    sizes = (size // step for size, step in zip(padded, block, strict=True))
    y = x.shaped(x.shape[0] * math.prod(block), *sizes, x.shape[-1])
    return Case(form.operator, [x, constant(block), constant(amounts)], [y])


@generates("BATCH_TO_SPACE_ND")
def batch_to_space(d: Draft, form: Form) -> Case:
    x, block = d.pick(form.kind, (3, 4)), list[int]()
    for _ in x.shape[1:-1]:
        block.append(divisor(d, x.shape[0] // math.prod(block), 4))
    crops = [[d.dice.randint(0, 1), d.dice.randint(0, 2)] for _ in block]
    sizes = [size * step - sum(crop) for size, step, crop in zip(x.shape[1:-1], block, crops, strict=True)]
    require(min(sizes) > 0)
    y = x.shaped(x.shape[0] // math.prod(block), *sizes, x.shape[-1])
    return Case(form.operator, [x, constant(block), constant(crops)], [y])
