"""Convolutions, pools and matrix products."""

import math
from collections.abc import Container
from dataclasses import replace

import numpy as np

from modelgen.case import SAMPLES, Case, Operand, constant
from modelgen.file import Array, Shape
from modelgen.random.dice import Dice, require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates
from modelgen.recording import MICRO
from modelgen.window import Window

WEIGHTS = 2500
"""The most that a layer has."""


def weights(dice: Dice, kind: str, shape: Shape, depth: int, axis: int | None = None) -> Operand:
    """`depth` of them go into a sum. With an `axis`, they mostly have a scale for each of its indices."""
    require(math.prod(shape) <= WEIGHTS)
    peak = dice.between(0.5, 3) / math.sqrt(depth)
    if kind == "f32":
        return Operand(kind, shape, bounds=(-peak, peak)).fixed().settled(dice.arrays)
    if kind == "u8":
        return (
            Operand(kind, shape, [peak / 128], dice.choice((128, dice.randint(90, 160)))).fixed().settled(dice.arrays)
        )
    top, spread = 7 if kind == "i4" else 127, dice.choice((1, 2, 2, 1000))
    count = shape[axis] if axis is not None and dice.chance(0.75) else 1
    scales = [dice.between(peak / top / spread, peak / top) for _ in range(count)]
    w = Operand(kind, shape, scales, axis=axis or 0, bounds=(-top - dice.chance(0.2), top)).fixed()
    contents = w.draw(dice.arrays, extreme=dice.chance(0.1))
    if dice.chance(0.2):
        # The compiler drops a channel that has no weights.
        np.moveaxis(contents, axis or 0, 0)[dice.arrays.random(shape[axis or 0]) < 0.3] = 0
    return replace(w, contents=contents)


def source(d: Draft, form: Form, ranks: Container[int]) -> Operand:
    """A layer's input. A hybrid layer rounds it to 8 bits, so then its extremes are uneven, and make no ties."""
    if not form.is_hybrid:
        return d.pick(form.result, ranks)
    return d.pick("f32", ranks, within=(-d.dice.between(1, 50), d.dice.between(1, 50)))


def require_defined_hybrid(parts: Array, w: Operand) -> None:
    """`parts` has a row for each part of the input that is rounded by itself."""
    # LiteRT's sums are wrong for a weight of -128, and for weights that change from run to run.
    require(w.contents is not None and w.contents.min() > -128 and not w.zero_point)
    low, high = np.minimum(parts.min(-2, keepdims=True), 0), np.maximum(parts.max(-2, keepdims=True), 0)
    # A tie could go either way, by the last bit of a float.
    for step in (np.maximum(high, -low) / 127, (high - low) / 255):
        require(not (np.abs(parts / step % 1 - 0.5) < 1e-4).any())


def spread(d: Draft, x: Operand, w: Operand, depth: int) -> float:
    """About the largest sum of `depth` products."""
    factors = (w.draw(d.dice.arrays).astype(float) - w.zero_point) * w.scale
    return 2 * math.sqrt(depth * np.mean(d.real(x) ** 2) * np.mean(factors**2))


def bias(dice: Dice, kind: str, x: Operand, w: Operand, count: int, peak: float) -> Operand:
    if x.kind == "f32":
        return Operand("f32", (count,), bounds=(-peak, peak)).fixed()
    scales = [x.scale * scale for scale in w.scales]
    return Operand(kind, (count,), scales, bounds=(-peak / max(scales), peak / max(scales))).fixed()


def layer(d: Draft, form: Form, x: Operand, w: Operand, depth: int, shape: Shape) -> tuple[list[Operand], Operand]:
    """The operands and the result. LiteRT's convolution needs a bias."""
    if form.is_hybrid:
        part = depth if len(w.shape) == 2 else math.prod(x.shape[1:])
        require_defined_hybrid(d.real(x).reshape(-1, part, SAMPLES), w)
    peak = spread(d, x, w, depth)
    y = d.dice.covering(x.kind, shape, np.array([-peak, peak]), x.scale * w.scale)
    is_wide = x.kind == "i16" and not (form.operator in ("CONV_2D", "FULLY_CONNECTED") and d.dice.chance(0.3))
    offsets = bias(d.dice, "i64" if is_wide else "i32", x, w, shape[-1], peak / 2)
    # Sums that may overflow 32 bits have no defined result.
    require(is_wide or x.kind != "i16" or depth <= 256)
    return [x, w, offsets] if form.runtime is not MICRO or d.dice.chance(0.85) else [x, w], y


def window(dice: Dice, *, dilates: bool) -> tuple[Window, Shape]:
    """Also gives the size of its kernel."""

    def both(*sizes: int) -> tuple[int, int]:
        first = dice.choice(sizes)
        return first, first if dice.chance(0.7) else dice.choice(sizes)

    kernel, dilation = both(1, 1, 2, 3, 3, 3, 4, 5), both(1, 1, 1, 1, 2, 3) if dilates else 1
    return Window(kernel, both(1, 1, 1, 2, 2, 3), dilation, "SAME" if dice.chance(0.6) else "VALID"), kernel


def slid(over: Window, shape: Shape, channels: int) -> Shape:
    size = over.output_size(shape[1:3])
    require(min(size) > 0)
    return (shape[0], *size, channels)


@generates("CONV_2D", rounds=True, weight=10)
def conv(d: Draft, form: Form) -> Case:
    x, (over, kernel) = source(d, form, [4]), window(d.dice, dilates=True)
    channels = x.shape[3]
    groups = d.dice.choice([n for n in range(1, 5) if channels % n == 0]) if d.dice.chance(0.15) else 1
    filters, depth = groups * d.dice.size(), math.prod(kernel) * channels // groups
    w = weights(d.dice, form.kinds[-1], (filters, *kernel, channels // groups), depth, 0)
    require(not form.is_hybrid or groups == 1 or len(w.scales) == filters)
    operands, y = layer(d, form, x, w, depth, slid(over, x.shape, filters))
    fields = {**over.convolution_fields(), "fusedActivationFunction": d.dice.activation()}
    return Case(form.operator, operands, [y], "Conv2D", dict(fields))


@generates("DEPTHWISE_CONV_2D", rounds=True, weight=7)
def depthwise(d: Draft, form: Form) -> Case:
    x, (over, kernel) = source(d, form, [4]), window(d.dice, dilates=True)
    times = d.dice.choice((1, 1, 1, 1, 2, 3, 8))
    w = weights(d.dice, form.kinds[-1], (1, *kernel, x.shape[3] * times), math.prod(kernel), 3)
    require(not form.is_hybrid or len(w.scales) == w.shape[3])
    operands, y = layer(d, form, x, w, math.prod(kernel), slid(over, x.shape, w.shape[3]))
    fields = {**over.convolution_fields(), "fusedActivationFunction": d.dice.activation(), "depthMultiplier": times}
    return Case(form.operator, operands, [y], "DepthwiseConv2D", dict(fields))


@generates("TRANSPOSE_CONV", rounds=True, weight=3)
def transpose_conv(d: Draft, form: Form) -> Case:
    x, (over, kernel) = source(d, form, [4]), window(d.dice, dilates=False)
    sizes = [[n for n in range(1, 110) if over.output_size((n, n))[axis] == x.shape[axis + 1]] for axis in (0, 1)]
    require(all(sizes))
    shape = (x.shape[0], *map(d.dice.choice, sizes), d.dice.size(9))
    w = weights(d.dice, form.kind, (shape[3], *kernel, x.shape[3]), 2 * x.shape[3], 0)
    (_, _, *offsets), y = layer(d, form, x, w, 2 * x.shape[3], shape)
    fields = {**over.shared_fields(), "fusedActivationFunction": d.dice.activation()}
    operands = [constant(shape), w, x, *offsets]
    return Case(form.operator, operands, [y], "TransposeConv", dict(fields))


@generates("FULLY_CONNECTED", rounds=True, weight=6)
def fully_connected(d: Draft, form: Form) -> Case:
    x, units, keeps_axes = source(d, form, range(1, 6)), d.dice.size(), d.dice.chance(0.3)
    depth = x.shape[-1] if keeps_axes else math.prod(x.shape[d.dice.randrange(len(x.shape)) :])
    w = weights(
        d.dice, form.kinds[-1], (units, depth), depth, 0 if form.kinds[-1] == "i8" and d.dice.chance() else None
    )
    if form.kinds == ("i8",) and len(w.scales) == 1 and form.runtime is MICRO:
        w = replace(w, zero_point=d.dice.choice((0, 0, d.dice.randint(-40, 40))))
    if len(w.scales) < 2 and len(form.kinds) == 1 and d.dice.chance(0.1):
        w = d.new(replace(w, role="input"))
    rows = x.shape[:-1] if keeps_axes else (math.prod(x.shape) // depth,)
    operands, y = layer(d, form, x, w, depth, (*rows, units))
    fields: dict[str, object] = {"fusedActivationFunction": d.dice.activation(), "keepNumDims": keeps_axes}
    fields["asymmetricQuantizeInputs"] = form.is_hybrid and d.dice.chance()
    return Case(form.operator, operands, [y], "FullyConnected", fields)


@generates("BATCH_MATMUL", rounds=True, weight=3)
def batch_matmul(d: Draft, form: Form) -> Case:
    a, flips, columns = source(d, form, range(2, 6)), (d.dice.chance(0.3), d.dice.chance(0.3)), d.dice.size(17)
    rows, depth = a.shape[:-3:-1] if flips[0] else a.shape[-2:]
    batch = d.dice.broadcast(a.shape[:-2]) if d.dice.chance() else ()
    shape = (*batch, columns, depth) if flips[1] else (*batch, depth, columns)
    require(math.prod(shape) <= WEIGHTS)
    b = d.new(weights(d.dice, "i8", shape, depth)) if form.is_hybrid else d.pick(form.kind, shape=shape)
    left, right = (np.swapaxes(d.real(x), -2, -3) if flip else d.real(x) for x, flip in zip((a, b), flips, strict=True))
    if form.is_hybrid:
        # With more than one batch axis, LiteRT scales a row by another's step.
        require(len(a.shape) <= 3)
        require_defined_hybrid(left, b)
    reals = np.einsum("...iks,...kjs->...ijs", left, right)
    y = d.dice.covering(form.kind, (*reals.shape[:-3], rows, columns), reals, a.scale * b.scale)
    fields = {"adjX": flips[0], "adjY": flips[1], "asymmetricQuantizeInputs": form.is_hybrid and d.dice.chance()}
    return Case(form.operator, [a, b], [y], "BatchMatMul", dict(fields))


@generates("MAX_POOL_2D", weight=3)
@generates("AVERAGE_POOL_2D", rounds=True, weight=3)
@generates("L2_POOL_2D", rounds=True)
def pool(d: Draft, form: Form) -> Case:
    x, (over, _) = d.pick(form.kind, [4]), window(d.dice, dilates=False)
    if d.dice.chance(0.15):
        over = Window((x.shape[1], x.shape[2]), padding="VALID")
    fields = {**over.pool_fields(), "fusedActivationFunction": d.dice.activation()}
    return Case(form.operator, [x], [x.shaped(*slid(over, x.shape, x.shape[3]))], "Pool2D", dict(fields))
