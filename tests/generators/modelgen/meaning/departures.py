"""The cases in which we do not follow the runtime's arithmetic, as `docs/tflite.md` lists them.

Their bits may differ from the runtime's even on samples where that happens to be right. The faults that depend on the
samples, such as overflow, need no entry: there we give the runtime's bits wherever they are right.
"""

import math

import numpy as np

from modelgen.case import USUAL, Case, Operand
from modelgen.file import Array
from modelgen.meaning.reals import COMPARISONS
from modelgen.meaning.rounding import LONGEST_INT16_SOFTMAX, SQUARED_DIFFERENCE_STEPS, may_correct_softmax
from modelgen.recording import MICRO, Runtime

RESCALING = """
    ABS ADD BATCH_MATMUL DIV ELU EXP GELU HARD_SWISH LEAKY_RELU LOG MEAN MUL PRELU QUANTIZE RELU RELU_0_TO_1
    RELU_N1_TO_1 RSQRT SQRT SUB SUM ARG_MAX ARG_MIN
"""
"""The runtimes heed every scale of these. Most others copy stored numbers."""
LONGEST_8_BIT_SOFTMAX = 4095
FIXED_RESULTS = {"L2_NORMALIZATION": (2**-7, 0), "LOG_SOFTMAX": (2**-4, 127), "TANH": (2**-7, 0)}
FIXED_RESULTS |= dict.fromkeys(("LOGISTIC", "SOFTMAX"), (2**-8, -128))
"""The quantization that the runtimes take an 8-bit result to have."""
BIASES = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), (0, 1, 2)),
    "TRANSPOSE_CONV": (2, 1, 3),
    "SVDF": (4, 2, 3),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (0, 1, 12),
}
"""The positions of a layer's input, weights and bias."""


def departs(case: Case, runtime: Runtime, real: Array) -> bool:
    """`real` is the meaning of the result."""
    inputs, y = [x for x in case.inputs if x and x.kind in USUAL and x.scales], case.outputs[0]
    if case.operator == "SQUARED_DIFFERENCE":
        return _rounds_operands_coarsely(inputs, y)
    if case.operator in (*RESCALING.split(), *COMPARISONS) or (case.operator, y.kind) == ("CONCATENATION", "u8"):
        return False
    if case.operator in ("LOGISTIC", "TANH") and y.kind != "i16":
        # LiteRT's tables heed every scale.
        if runtime is not MICRO:
            return False
        if inputs[0].scale >= 4:
            return True
    if case.operator in BIASES:
        return _layer_departs(case)
    if case.operator in FIXED_RESULTS:
        return _normalization_departs(case.operator, inputs[0], y, real)
    if case.operator in ("ADD_N", "CUMSUM"):
        return any(x.zero_point or _quantization(x) != _quantization(inputs[0]) for x in inputs)
    if case.operator in ("SCATTER_ND", "ZEROS_LIKE") and y.zero_point:
        return True
    return len({_quantization(x) for x in (*inputs, *case.outputs) if x.scales}) > 1


def _quantization(x: Operand) -> tuple[float, int]:
    return x.scale, x.zero_point


def _rounds_operands_coarsely(inputs: list[Operand], y: Operand) -> bool:
    a, b = (x.scale for x in inputs)
    error = 2 * max(a, b) if y.kind == "i16" else (a != b) * max(a, b) / 64
    largest_difference = math.sqrt((np.iinfo(y.dtype).max - y.zero_point) * y.scale)
    return (2 * largest_difference + error) * error > SQUARED_DIFFERENCE_STEPS[y.kind] * y.scale


def _layer_departs(case: Case) -> bool:
    x, weights, bias = (case.inputs[at] if at < len(case.inputs) else None for at in BIASES[case.operator])
    assert x
    assert weights
    y = case.outputs[0]
    if bias and not np.allclose(bias.scales, np.multiply(weights.scales, x.scale), rtol=1e-5, atol=0):
        return True
    if case.operator == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        hidden, cell = case.inputs[18:20]
        assert hidden
        assert cell
        if math.log2(cell.scale) % 1 or _quantization(hidden) != _quantization(y):
            return True
    return any(each.kind == "i16" and each.zero_point for each in (x, y))


def _normalization_departs(operator: str, x: Operand, y: Operand, real: Array) -> bool:
    if operator == "SOFTMAX" and x.kind != "i16" and x.shape[-1] > LONGEST_8_BIT_SOFTMAX:
        return True
    if y.kind == "i16":
        if (operator, x.kind) == ("SOFTMAX", "i16") and (
            x.shape[-1] > LONGEST_INT16_SOFTMAX or may_correct_softmax(real)
        ):
            return True
        return _quantization(y) not in ((2**-15, 0), (2**-16, -32768))
    scale, zero_point = FIXED_RESULTS[operator]
    if _quantization(y) != (scale, zero_point + 128 * (y.kind == "u8")):
        return True
    if operator == "LOG_SOFTMAX":
        # The runtime saturates past a radius, which for some scales ends short of -16.
        _, exponent = math.frexp(x.scale)
        return (math.floor(math.ldexp(31, -exponent)) + 1) * x.scale < 16
    return False
