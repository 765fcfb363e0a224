"""Functions of one element."""

from collections.abc import Callable

import numpy as np

from modelgen.case import Case, Operand
from modelgen.file import Array
from modelgen.random.dice import limits, require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates
from modelgen.recording import MICRO

ROUGHLY: dict[str, Callable[[Array], Array]] = {
    "ABS": np.abs,
    "ELU": lambda x: np.maximum(x, -1),
    "EXP": np.exp,
    "GELU": lambda x: np.maximum(x, -0.17),
    "HARD_SWISH": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LOG": np.log,
    "RSQRT": lambda x: np.maximum(x, x.max() / 100) ** -0.5,
    "SQRT": np.sqrt,
}
"""Near enough to choose a result's scale by. Any other function is taken for the identity."""


def result(d: Draft, form: Form, x: Operand, gain: float = 1) -> Operand:
    return d.dice.covering(form.result, x.shape, ROUGHLY.get(form.operator, np.asarray)(d.real(x)), x.scale * gain)


@generates("CEIL FLOOR ROUND SIGN", jumps=True)
@generates("ABS LOGICAL_NOT NEG RELU RELU_0_TO_1 RELU_N1_TO_1")
@generates("COS ELU EXP SIN SQUARE", rounds=True)
def anywhere(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    return Case(form.operator, [x], [result(d, form, x)])


@generates("LOG RSQRT SQRT", rounds=True)
def on_positives(d: Draft, form: Form) -> Case:
    if form.kind == "f32":
        x = d.pick("f32", within=(0.01, 100))
    else:
        x = d.pick(form.kind, within=(0, limits(form.kind)[1]))
        require(d.real(x).min() >= 0)
    return Case(form.operator, [x], [result(d, form, x)])


@generates("HARD_SWISH", rounds=True)
def hard_swish(d: Draft, form: Form) -> Case:
    case = anywhere(d, form)
    # The runtimes take no finer result.
    require(all(x and x.scale < 127 * case.outputs[0].scale for x in case.inputs))
    return case


@generates("RELU6")
def relu6(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    return Case(form.operator, [x], [x if d.dice.chance(0.8) else result(d, form, x)])


@generates("GELU", rounds=True)
def gelu(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    return Case(form.operator, [x], [result(d, form, x)], "Gelu", {"approximate": d.dice.chance()})


@generates("LEAKY_RELU", rounds=True)
def leaky_relu(d: Draft, form: Form) -> Case:
    x, alpha = d.pick(form.kind), d.dice.choice((0, 0.5, 1, d.dice.between(0.01, 2), -d.dice.between(0.01, 2)))
    return Case(form.operator, [x], [result(d, form, x, d.dice.choice((1, abs(alpha))))], "LeakyRelu", {"alpha": alpha})


@generates("LOGISTIC TANH", rounds=True, weight=2)
def sigmoid(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    # With a coarser int16, the runtimes' product of an element and its scale may overflow. The importer refuses that.
    require(x.kind != "i16" or x.scale < 5)
    step, zero_point = (2**-8, -128) if form.operator == "LOGISTIC" else (2**-7, 0)
    return Case(form.operator, [x], [x.scaled(2**-15 if x.kind == "i16" else step, zero_point)])


@generates("CAST", weight=2)
def cast(d: Draft, form: Form) -> Case:
    kind = d.dice.choice(("f32", "i8", "i16", "i32", "u32") + ("u8", "i64", "bool") * (form.runtime is not MICRO))
    # A float outside an integer's range has no defined result.
    x = d.pick(form.kind, within=(0 if kind[0] == "u" else -128, 127) if form.kind == "f32" else None)
    return Case(form.operator, [x], [Operand(kind, x.shape)])


@generates("DEQUANTIZE", weight=2)
def dequantize(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    return Case(form.operator, [x], [Operand("f32", x.shape)])


@generates("QUANTIZE", weight=4)
def quantize(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    if x.kind == "i32":
        x = d.new(x.quantized(d.dice.between(1e-6, 1), 0).within(-100_000, 100_000))
    if form.result == "i32":
        y = Operand("i32", x.shape).quantized(x.scale * d.dice.between(1e-3, 10), d.dice.choice((0, -77)))
        return Case(form.operator, [x], [y])
    return Case(form.operator, [x], [result(d, form, x)])
