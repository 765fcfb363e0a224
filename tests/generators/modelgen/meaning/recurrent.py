"""The meaning of the layers with memory. Their float forms cannot give it, since a quantized memory has a range.

Each function gives the real results, and the real error that rounding inside the layer may add to them.
"""

from collections.abc import Callable

import numpy as np

from modelgen.case import Case, Operand
from modelgen.file import Array
from modelgen.meaning.numbers import operand, saturated

BOUNDS = {2: (-1.0, 1.0), 3: (0.0, 6.0)}
"""Those of SVDF's fused activations. The runtimes leave a RELU to the result's range, and LiteRT takes nothing else."""
GATE_RANGE = 8
"""An integer LSTM holds each of a gate's two sums in Q3.12."""
DISTURBED_RUNS = 6


def svdf(case: Case, operands: dict[Operand, Array]) -> tuple[Array, Array]:
    x, features, time, bias = (operand(each, operands) for each in case.inputs[:4])
    state, (batch, units) = case.inputs[4], case.outputs[0].shape
    assert state
    memory, results = np.zeros((batch, *time.shape)), []
    for sample in x:
        memory = np.concatenate([memory[..., 1:], saturated(state, sample @ features.T)[..., None]], -1)
        results.append((memory * time).reshape(batch, units, -1).sum(-1) + bias)
    bounds = BOUNDS.get(int(str(case.fields["fusedActivationFunction"])), (-np.inf, np.inf))
    return np.clip(results, *bounds), np.abs(time).reshape(units, -1).sum(-1) * state.scale


def lstm(case: Case, operands: dict[Operand, Array]) -> tuple[Array, Array]:
    """Errors feed back, so their size is found by running the layer again with each rounding disturbed."""
    x, hidden, cell = operand(case.inputs[0], operands), case.inputs[18], case.inputs[19]
    assert hidden
    assert cell
    inputs, recurrences, biases = (
        np.stack([operand(each, operands) for each in case.inputs[first : first + 4]]) for first in (1, 5, 12)
    )
    clip, time_axis = float(str(case.fields["cellClip"])) or np.inf, 1 if case.fields["timeMajor"] else 2
    steps = np.moveaxis(x, time_axis, 1)
    random = np.random.default_rng(0)

    def run(disturbance: float) -> Array:
        def rounded(values: Array, step: float) -> Array:
            return np.asarray(values + disturbance * step * random.choice((-1, 1), values.shape))

        h, c, results = np.zeros(hidden.shape), np.zeros(cell.shape), []
        for row in steps.reshape(-1, *steps.shape[2:]):
            sums = (row @ inputs.swapaxes(1, 2) + biases[:, None], h @ recurrences.swapaxes(1, 2))
            gates = np.clip(np.clip(sums, -GATE_RANGE, GATE_RANGE).sum(0), -GATE_RANGE, GATE_RANGE)
            gates = rounded(gates, 2**-11)
            opening, forgetting, _, output = rounded(1 / (1 + np.exp(-gates)), 2**-14)
            c = np.clip(saturated(cell, rounded(forgetting * c + opening * np.tanh(gates[2]), cell.scale)), -clip, clip)
            h = saturated(hidden, rounded(rounded(output * np.tanh(c), 2**-13), hidden.scale))
            results.append(h)
        return np.moveaxis(np.reshape(results, (*steps.shape[:3], -1)), 1, time_axis)

    exact = run(0)
    return exact, 2 * np.max([np.abs(run(1) - exact) for _ in range(DISTURBED_RUNS)])


LAYERS: dict[str, Callable[[Case, dict[Operand, Array]], tuple[Array, Array]]] = {
    "SVDF": svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
}
