"""Reductions and normalisations."""

from collections.abc import Callable

import numpy as np

from modelgen.case import Case, Operand, constant
from modelgen.file import Array
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates
from modelgen.random.generators.binary import result

FUNCTIONS: dict[str, Callable[..., Array]] = {"MEAN": np.mean, "SUM": np.sum, "REDUCE_PROD": np.prod}
SOME = range(1, 6)


@generates("REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN")
@generates("REDUCE_PROD SUM", rounds=True)
@generates("MEAN", rounds=True, weight=3)
def reduce(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, range(1, 5), within=(-2, 2) if form.operator == "REDUCE_PROD" else None)
    rank, keeps_axes = len(x.shape), d.dice.chance()
    axes = [1, 2] if rank == 4 and d.dice.chance() else d.dice.choices(range(rank), k=d.dice.randint(1, rank))
    reals = FUNCTIONS.get(form.operator, np.max)(d.real(x), tuple(set(axes)), keepdims=keeps_axes)
    y = result(d, x.kind, reals, x.scale) if form.operator in FUNCTIONS else x.shaped(*reals.shape[:-1])
    if form.operator == "MEAN" and d.dice.chance(0.3):
        y = x.shaped(*y.shape)
    operands = [x, constant([d.dice.axis(axis, rank) for axis in axes])]
    return Case(form.operator, operands, [y], "Reducer", {"keepDims": keeps_axes})


@generates("ARG_MAX ARG_MIN")
def position(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    axis = d.dice.randrange(len(x.shape))
    y, table = Operand("i32", x.shape[:axis] + x.shape[axis + 1 :]), form.operator.title().replace("_", "")
    return Case(form.operator, [x, constant([d.dice.axis(axis, len(x.shape))])], [y], table, {"outputType": 2})


@generates("TOPK_V2")
def top_k(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    shape = (*x.shape[:-1], d.dice.randint(1, x.shape[-1]))
    return Case(form.operator, [x, constant(shape[-1])], [x.shaped(*shape), Operand("i32", shape)])


@generates("CUMSUM", rounds=True)
def cumsum(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    axis = d.dice.randrange(len(x.shape))
    y = result(d, x.kind, np.abs(d.real(x)).cumsum(axis) * np.sign(d.real(x)), x.scale)
    fields: dict[str, object] = {"exclusive": d.dice.chance(), "reverse": d.dice.chance()}
    return Case(form.operator, [x, constant(d.dice.axis(axis, len(x.shape)))], [y], "Cumsum", fields)


@generates("SOFTMAX", rounds=True, weight=3)
def softmax(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    y = x.scaled(2**-15 if x.kind == "i16" else 2**-8, -128)
    if form.result != form.kind:
        y = Operand("i16", x.shape).quantized(2**-16, -32768)
    return Case(form.operator, [x], [y], "Softmax", {"beta": d.dice.choice((1, d.dice.between(0.1, 4)))})


@generates("LOG_SOFTMAX", rounds=True)
def log_softmax(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, SOME)
    return Case(form.operator, [x], [x.scaled(2**-4, 127)])


@generates("LOCAL_RESPONSE_NORMALIZATION", rounds=True)
def local_response(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, [4], within=(-4, 4))
    fields = {"bias": d.dice.between(1, 3), "alpha": d.dice.between(1e-4, 1), "beta": d.dice.choice((0.5, 0.75, 1))}
    return Case(form.operator, [x], [x], "LocalResponseNormalization", {"radius": d.dice.randint(0, 5), **fields})


@generates("L2_NORMALIZATION", rounds=True)
def l2_normalization(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, range(1, 5))
    return Case(form.operator, [x], [x.scaled(2**-7)], "L2Norm")
