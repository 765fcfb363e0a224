"""Layers whose memory is in variable tensors."""

import numpy as np

from modelgen.case import Case, Operand
from modelgen.cases.custom import custom
from modelgen.random.dice import require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates
from modelgen.random.generators.layers import bias, spread, weights

TANH = 4


@generates("SVDF", rounds=True, is_stateful=True, weight=2)
def svdf(d: Draft, form: Form) -> Case:
    x, dice = d.pick(form.kind, [2]), d.dice
    (batch, depth), units, rank, length = x.shape, dice.size(9), dice.size(3), dice.size(9)
    features = weights(dice, form.kind, (units * rank, depth), depth)
    peak = spread(d, x, features, depth)
    state = dice.covering(
        form.kinds[-1], (batch, units * rank * length), np.array([-peak, peak]), x.scale * features.scale
    ).variable()
    step = dice.between(0.3, 3) / (rank * length) ** 0.5 / (32767 if state.kind == "i16" else 127)
    # The sums are 32 bits wide.
    bounds = {"f32": (-1, 1), "i8": (-127, 127), "i16": (-2000, 2000)}[state.kind]
    time = Operand(state.kind, (units * rank, length), state.scales and [step], bounds=bounds).fixed()
    peak /= 16 if state.kind == "i16" else 1
    operands = [x, features, time, bias(dice, "i32", state, time, units, peak / 2), state]
    y = dice.covering(x.kind, (batch, units), np.array([-peak, peak]), state.scale * time.scale)
    return Case(form.operator, operands, [y], "SVDF", {"rank": rank, "fusedActivationFunction": dice.activation()})


@generates("UNIDIRECTIONAL_SEQUENCE_LSTM", rounds=True, is_stateful=True, weight=2)
def lstm(d: Draft, form: Form) -> Case:
    x, dice = d.pick(form.kind, [3]), d.dice
    require(0.1 < np.abs(d.real(x)).max() < 40 and x.shape[0] * x.shape[1] <= 24)
    time_major, units = dice.chance(), dice.size(9)
    shape = (x.shape[1 if time_major else 0], units)
    hidden = dice.covering(x.kind, shape, np.array([-1, 1])).variable()
    step = 2.0 ** dice.randint(-15, -9) if dice.chance(0.8) else dice.between(2**-15, 2**-9)
    cell = Operand("f32", shape) if x.kind == "f32" else Operand("i16", shape, [step])
    gates = [weights(dice, form.kinds[-1], (units, depth), depth) for depth in (x.shape[2], units) for _ in range(4)]
    biases = [bias(dice, "i64" if x.kind == "i16" else "i32", x, w, units, 1) for w in gates[:4]]
    operands = [x, *gates, *[None] * 3, *biases, None, None, hidden, cell.variable(), *[None] * 4]
    clip = dice.choice((0, 10, dice.between(0.1, 3)))
    fields: dict[str, object] = {"fusedActivationFunction": TANH, "timeMajor": time_major, "cellClip": clip}
    y = Operand(x.kind, (*x.shape[:2], units), hidden.scales, hidden.zero_point)
    return Case(form.operator, operands, [y], "UnidirectionalSequenceLSTM", fields)


@generates("CIRCULAR_BUFFER", is_stateful=True)
def circular_buffer(d: Draft, form: Form) -> Case:
    """With one cycle: the package's Python interface takes a run that ends early for a failure."""
    x = d.pick(form.kind, [4])
    require(x.shape[:2] == (1, 1))
    return custom(form.operator, [x], [x.shaped(1, d.dice.size(6), *x.shape[2:]).variable()], cycles_max=1)
