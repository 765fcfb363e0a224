"""How far rounding may take a result from its meaning: one step, and more where an operator rounds on the way."""

import math

import numpy as np

from modelgen.case import Case, Operand
from modelgen.file import Array
from modelgen.meaning import recurrent
from modelgen.meaning.numbers import broadcast_operands, operand
from modelgen.meaning.reals import COMPARISONS

COMPARISON_STEP = 2**-8
"""The runtimes compare on this grid, which is fine enough for operands that are no finer."""
FLOAT_NOISE = 4e-6
"""What the float32 form itself may be off by, as a share of the largest number that it meets."""
NARROW = ("i4", "i8", "u8", "i16")
SUMS = ("ADD", "ADD_N", "CUMSUM", "MEAN", "SUB", "SUM")
MOST_DRIFT = 1 / 16
"""In pixels: how far a bilinear resize's rounded step may move the last pixel."""
LONGEST_INT16_SOFTMAX = 65536
SOFTMAX_STEPS = 32
"""How far the runtimes' largest int16 result may be off before its whole row is computed with more bits."""
SQUARED_DIFFERENCE_STEPS = {"i8": 1, "i16": 16}
"""How far rounding the operands once may move a result. The fixed-point product rounds twice."""
PRODUCTS = ("BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")

INT16_STEPS = {
    # These interpolate in tables.
    "EXP GELU LOG RSQRT": 17,
    "LOGISTIC TANH": 17,
}


def allowance(case: Case, operands: dict[Operand, Array], real: Array) -> Array | float:
    """In steps of the result. A boolean may differ where this is 1."""
    y, inputs = case.outputs[0], [x for x in case.inputs if x and x.scales]
    reals = [operand(x, operands) for x in inputs if x.role != "variable"]
    if case.operator in COMPARISONS:
        return _ties(case, operands)
    peak = max(np.abs(each[np.isfinite(each)]).max(initial=0) for each in [real, *reals * (case.operator in SUMS)])
    steps = next((steps for names, steps in INT16_STEPS.items() if case.operator in names.split()), 1)
    inner = _inner_error(case, operands, real)
    if case.operator in PRODUCTS and y.kind == "i16":
        # A 64-bit sum is rescaled by a multiplier with 15 bits.
        inner = inner + np.abs(real) * 2**-15
    return np.asarray((steps if y.kind == "i16" else 1) + (FLOAT_NOISE * peak + inner) / y.scale)


def _ties(case: Case, operands: dict[Operand, Array]) -> Array | float:
    a, b = (x for x in case.inputs if x)
    if (
        (a.scales, a.zero_point) == (b.scales, b.zero_point)
        or a.kind == "i16"
        or min(a.scale, b.scale) < COMPARISON_STEP
    ):
        return 0
    first, second = broadcast_operands(case, operands)
    return np.asarray(np.abs(first - second) <= 1.5 * COMPARISON_STEP, float)


def may_correct_softmax(real: Array) -> bool:
    """Whether an int16 softmax with these results has a row that the runtimes can get wrong."""
    others, peaks = real.shape[-1] - 1, real.max(-1)
    return 2 * others > SOFTMAX_STEPS and bool((2 * others * peaks**2 + 8 * peaks + 4 > SOFTMAX_STEPS).any())


def _softmax_steps(real: Array) -> Array:
    """Each of the runtimes' exponentials has 15 bits, and is at least that of -10. That is stored as 2."""
    length, peaks = real.shape[-1], real.max(-1, keepdims=True)
    kept = np.minimum(real * (2 * length + 8) + 4, SOFTMAX_STEPS + 14)
    # Beyond -11 the right exponential is below 0.6, and elsewhere an error the other way is at most 1.
    least_excess = np.where(real < peaks * math.exp(-11), 1.4, -1).sum(-1, keepdims=True)
    is_corrected = least_excess * peaks**2 > 2 * SOFTMAX_STEPS
    return np.asarray(np.where(is_corrected, length // 2**14, kept))


def _inner_error(case: Case, operands: dict[Operand, Array], real: Array) -> Array | float:
    """The real error of the roundings before the last."""
    x = next((x for x in case.inputs if x and x.scales), case.outputs[0])
    match case.operator, x.kind:
        case name, _ if name in recurrent.LAYERS:
            return recurrent.LAYERS[name](case, operands)[1]
        case "SQUARED_DIFFERENCE", kind:
            # Each operand is rounded before the subtraction.
            return SQUARED_DIFFERENCE_STEPS[kind] * 1.5 * case.outputs[0].scale
        case "CONV_2D" | "DEPTHWISE_CONV_2D" | "FULLY_CONNECTED" | "TRANSPOSE_CONV", _:
            # A bias is rounded to the scale of the products.
            return math.prod(each.scale for each in case.inputs if each and each.scales and each.kind in NARROW) / 2
        case "SOFTMAX", "i16" if x.shape[-1] <= LONGEST_INT16_SOFTMAX:
            return np.asarray(_softmax_steps(real) * 2**-15)
        case "HARD_SWISH", _:
            # The ramp from -3 to 3 has 15 bits.
            return np.asarray(np.abs(operand(x, operands)) * 2**-13 + case.outputs[0].scale / 2)
        case "RESIZE_BILINEAR", _:
            # Positions and weights have 10 fractional bits.
            drifts = [min(size * 2**-11, MOST_DRIFT) + 2**-9 for size in case.outputs[0].shape[1:3]]
            return float(np.ptp(operand(x, operands)) * sum(drifts))
    return 0
