"""What an operator means: the result of its float32 form on the real numbers that its operands stand for."""

from dataclasses import replace

import numpy as np

from modelgen.body import Body
from modelgen.case import SAMPLES, Case, Operand, constant
from modelgen.file import Array
from modelgen.meaning import recurrent
from modelgen.meaning.numbers import broadcast_operands, real
from modelgen.recording import REFERENCE

ON_STORED_NUMBERS = ("CAST", "SHAPE")
COMPARISONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
}
"""These are worked out in float64, which holds the real numbers exactly."""


def has_meaning(case: Case) -> bool:
    """The Signal operators and the other custom ones are defined by their integer arithmetic."""
    if case.custom or case.operator in ON_STORED_NUMBERS or any(isinstance(x, Body) for x in case.fields.values()):
        return False
    is_quantized = any(x and x.scales for x in (*case.inputs, *case.outputs))
    is_integer = any(y.kind != "f32" for y in case.outputs)
    return is_integer and (is_quantized or bool(case.fields.get("fusedActivationFunction")))


def real_results(case: Case, operands: dict[Operand, Array]) -> list[Array]:
    """The samples are the first axis of each."""
    if case.operator in recurrent.LAYERS:
        return [recurrent.LAYERS[case.operator](case, operands)[0]]
    if case.operator in COMPARISONS:
        return [COMPARISONS[case.operator](*broadcast_operands(case, operands)).astype(np.float64)]
    twins = {x: _float_twin(x) for x in case.inputs if x}
    twin = replace(
        case,
        # On real numbers, quantizing changes nothing.
        operator="CAST" if case.operator == "QUANTIZE" else case.operator,
        inputs=[x and twins[x] for x in case.inputs],
        outputs=[_float_twin(y.as_result()) for y in case.outputs],
    )
    if case.operator == "CONV_2D" and len(case.inputs) == 2:
        # LiteRT's float convolution needs a bias.
        twin = replace(twin, inputs=[*twin.inputs, constant(np.zeros(case.outputs[0].shape[-1]), "f32")])
    given = list(operands)
    model = Body([twins[x] for x in given], [twin], twin.outputs).serialize()
    columns = [real(x, operands[x]).astype(twins[x].dtype) for x in given]
    samples = [[np.asarray(column[index]) for column in columns] for index in range(SAMPLES)]
    results = [np.stack(each) for each in zip(*REFERENCE(model, samples, len(twin.outputs)), strict=True)]
    return [each if each.dtype.kind == "i" else each.astype(np.float64) for each in results]


def _float_twin(x: Operand) -> Operand:
    if not x.scales:
        return x
    contents = None if x.contents is None else np.asarray(real(x, x.contents), np.float32)
    return Operand("f32", x.shape, contents=contents, role=x.role)
