"""Functions of several tensors' elements."""

import numpy as np

from modelgen.case import Case, Operand
from modelgen.file import Array, Shape
from modelgen.random.dice import limits, require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates
from modelgen.recording import MICRO

FUNCTIONS = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}


def pair(d: Draft, form: Form, *, alike: bool = False) -> tuple[Operand, Operand]:
    a = d.pick(form.kind)
    shape = d.dice.broadcast(a.shape)
    b = d.like(a, shape) if alike or d.dice.chance(0.2) else d.pick(form.kind, shape=shape)
    return (a, b) if d.dice.chance(0.7) else (b, a)


def joint(*operands: Operand) -> Shape:
    return np.broadcast_shapes(*(x.shape for x in operands))


def result(d: Draft, kind: str, reals: Array, unit: float) -> Operand:
    """Signed overflow has no defined result."""
    require(kind not in ("i32", "i64") or np.abs(reals).max() < limits(kind)[1] / 2)
    return d.dice.covering(kind, reals.shape[:-1], reals, unit)


def arithmetic(d: Draft, form: Form, a: Operand, b: Operand) -> Case:
    unit = {"MUL": a.scale * b.scale, "DIV": a.scale / b.scale}.get(form.operator, a.scale)
    y = result(d, form.kind, FUNCTIONS[form.operator](d.real(a), d.real(b)), unit)
    fields: dict[str, object] = {"fusedActivationFunction": d.dice.activation()}
    if form.operator in ("ADD", "SUB"):
        # Converters clear it. With it LiteRT has another kernel for int16, which the package lacks.
        fields["potScaleInt16"] = form.runtime is MICRO and d.dice.chance()
    return Case(form.operator, [a, b], [y], form.operator.title(), fields)


@generates("ADD MUL SUB", rounds=True, weight=5)
def total(d: Draft, form: Form) -> Case:
    a, b = pair(d, form)
    case = arithmetic(d, form, a, b)
    # The runtimes abort on a sum whose steps are finer than those that they add in.
    require(form.operator == "MUL" or max(a.scale, b.scale) < 2**14 * case.outputs[0].scale)
    return case


def divisor(d: Draft, x: Operand) -> Operand:
    low, high = {"f32": (0.25, 9), "i8": (30, 127)}.get(x.kind) or (1, d.dice.choice((3, 1000)))
    within = (low, high) if d.dice.chance() else (-high, -low)
    found = d.pick(x.kind, shape=d.dice.broadcast(x.shape), within=within)
    require(d.real(found).all())
    return found


@generates("DIV", rounds=True, weight=2)
def div(d: Draft, form: Form) -> Case:
    a = d.pick(form.kind)
    b = divisor(d, a)
    case = arithmetic(d, form, a, b)
    if a.kind == "i8":
        # The package shifts by 32 or more, which is undefined, where the quotient is below about half a step.
        steps = np.maximum(np.abs(d.real(a)), a.scale / 2) / np.abs(d.real(b)) / case.outputs[0].scale
        require(steps.min() >= 1)
    return case


@generates("FLOOR_DIV FLOOR_MOD", jumps=True)
def floor_div(d: Draft, form: Form) -> Case:
    a = d.pick(form.kind)
    b = divisor(d, a)
    return Case(form.operator, [a, b], [Operand(a.kind, joint(a, b))])


@generates("POW", rounds=True)
def power(d: Draft, form: Form) -> Case:
    a = d.pick(form.kind, within=(0.1, 5) if form.kind == "f32" else (-9, 9))
    b = d.pick(form.kind, shape=d.dice.broadcast(a.shape), within=(-4 if form.kind == "f32" else 0, 6))
    return Case(form.operator, [a, b], [Operand(a.kind, joint(a, b))])


@generates("SQUARED_DIFFERENCE", rounds=True)
def squared_difference(d: Draft, form: Form) -> Case:
    a, b = pair(d, form)
    return Case(form.operator, [a, b], [result(d, form.kind, (d.real(a) - d.real(b)) ** 2, max(a.scale, b.scale) ** 2)])


@generates("MAXIMUM MINIMUM")
def extreme(d: Draft, form: Form) -> Case:
    a, b = pair(d, form, alike=True)
    return Case(form.operator, [a, b], [a.shaped(*joint(a, b))])


@generates("ADD_N", rounds=True)
def add_n(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind)
    terms = [x, *(d.like(x, x.shape) for _ in range(d.dice.randint(1, 3)))]
    return Case(form.operator, terms, [result(d, x.kind, np.sum([d.real(term) for term in terms], 0), x.scale)])


@generates("PRELU", rounds=True)
def prelu(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, range(1, 5))
    slopes = d.new(d.dice.tensor(form.kinds[-1], d.dice.broadcast(x.shape)))
    require(joint(x, slopes) == x.shape)
    reals = np.where(d.real(x) < 0, d.real(x) * d.real(slopes), d.real(x))
    return Case(form.operator, [x, slopes], [result(d, x.kind, reals, x.scale * d.dice.choice((1, slopes.scale)))])


@generates("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR NOT_EQUAL")
def compare(d: Draft, form: Form) -> Case:
    a, b = pair(d, form, alike=d.dice.chance())
    # The runtimes abort on a scale of 1 or more.
    require(all(scale < 1 for scale in (*a.scales, *b.scales)))
    return Case(form.operator, [a, b], [Operand("bool", joint(a, b))])


@generates("SELECT SELECT_V2")
def select(d: Draft, form: Form) -> Case:
    if form.operator == "SELECT":
        a = d.pick(form.kind, range(1, 5))
        b, shape = d.like(a, a.shape), d.dice.choice((a.shape, a.shape[:1]))
    else:
        a, b = pair(d, form, alike=True)
        shape = d.dice.broadcast(joint(a, b))
    condition = d.pick("bool", shape=shape)
    y = a if form.operator == "SELECT" else a.shaped(*joint(a, b, condition))
    return Case(form.operator, [condition, a, b], [y])
