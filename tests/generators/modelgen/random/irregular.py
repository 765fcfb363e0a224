"""Quantizations that converters seldom write, where a kernel that takes them for granted goes wrong in silence."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelgen.case import USUAL, Case, Operand
from modelgen.meaning.reals import has_meaning
from modelgen.random.dice import Dice, limits, require

LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "SVDF", "TRANSPOSE_CONV", "UNIDIRECTIONAL_SEQUENCE_LSTM")
"""Their weights are symmetric."""
POSITIVE = ("DIV", "LOG", "RSQRT", "SQRT")
"""Another zero point would take their operands outside their domains."""


def irregular(case: Case, dice: Dice, requantized: Callable[[Operand, float, int], Operand]) -> Case:
    """The case with another scale or zero point for one of its tensors."""
    is_layer = case.operator in LAYERS
    operands = [x for x in case.inputs if x and not (is_layer and x.role == "constant")]
    candidates = [x for x in (*operands, *case.outputs) if x.kind in USUAL and len(x.scales) == 1]
    require(candidates and has_meaning(case))
    x = dice.choice(candidates)
    is_result = x in case.outputs
    # A very fine result makes a multiplier so large that its shift overflows.
    extreme = dice.between(2**-20, 2**-4) if is_result else dice.between(2**-10, 2**6)
    scale = float(np.float32(x.scale * dice.choice((1, 1 + 1e-6, dice.between(0.3, 3), dice.between(0.3, 3), extreme))))
    require(scale > 1e-8)
    low, high = limits(x.kind)
    # An LSTM's cell state with a zero point is refused.
    is_cell = case.operator == "UNIDIRECTIONAL_SEQUENCE_LSTM" and x is case.inputs[19]
    keeps_zero_point = dice.chance(0.4) or is_cell or (case.operator in POSITIVE and not is_result)
    zero_point = x.zero_point if keeps_zero_point else dice.choice((low, high, dice.randint(low, high)))
    other = x.quantized(scale, zero_point) if is_result else requantized(x, scale, zero_point)
    inputs, outputs = ([other if each is x else each for each in side] for side in (case.inputs, case.outputs))
    return replace(case, inputs=inputs, outputs=[y for y in outputs if y])
