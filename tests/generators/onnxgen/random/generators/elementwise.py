"""Arithmetic, logic and activations."""

import numpy as np
from onnx import helper

from modelgen.random.dice import require
from onnxgen.graph import SAMPLES
from onnxgen.random.draft import ANY, FLOAT, NUMBERS, Draft
from onnxgen.random.generators.registry import draws
from onnxgen.random.value import Value

COEFFICIENTS = {
    "Celu": ["alpha"],
    "Elu": ["alpha"],
    "HardSigmoid": ["alpha", "beta"],
    "LeakyRelu": ["alpha"],
    "Selu": ["alpha", "gamma"],
    "Swish": ["alpha"],
    "ThresholdedRelu": ["alpha"],
}


@draws("Atan Ceil Cos Erf Floor HardSwish Mish Round Sigmoid Sin Softplus Softsign Tanh " + " ".join(COEFFICIENTS))
def function(d: Draft, operator: str) -> Value:
    coefficients = {name: d.maybe(d.dice.between(0.05, 3), 0.7) for name in COEFFICIENTS.get(operator, [])}
    return d.op(operator, d.pick(), **coefficients)


@draws("Exp Log Reciprocal Sqrt")
def partial_function(d: Draft, operator: str) -> Value:
    return d.op(operator, d.pick(within=(-8, 8) if operator == "Exp" else (0.01, 50)))


@draws("Abs Neg Relu Sign")
def signs(d: Draft, operator: str) -> Value:
    return d.op(operator, d.pick(NUMBERS))


@draws("Gelu")
def gelu(d: Draft, operator: str) -> Value:
    return d.op(operator, d.pick(), approximate=d.dice.choice((None, "none", "tanh")))


@draws("Clip")
def clip(d: Draft, operator: str) -> Value:
    x = d.pick(NUMBERS)
    low, high = np.sort(d.array(x.dtype, (2,), (-3, 3)))
    if d.opset >= 11 and d.dice.chance(0.2):
        return d.op(operator, x, d.new(x.dtype, ()), d.new(x.dtype, ()))
    return d.op(operator, x, min=d.maybe(np.asarray(low), 0.8), max=d.maybe(np.asarray(high), 0.8))


@draws("PRelu")
def prelu(d: Draft, operator: str) -> Value:
    x = d.pick()
    shape = tuple(size if d.dice.chance() else 1 for size in x.shape[d.dice.randint(0, x.rank) :])
    return d.op(operator, x, d.other("float32", shape))


@draws("Add Sub Mul Equal Greater GreaterOrEqual Less LessOrEqual")
def binary(d: Draft, operator: str) -> Value:
    x = d.pick(NUMBERS)
    return d.op(operator, *d.dice.sample([x, d.other(x.dtype, d.dice.broadcast(x.shape))], 2))


@draws("Div Mod")
def division(d: Draft, operator: str) -> Value:
    x = d.pick(NUMBERS)
    within = (-9, -2) if d.dice.chance(0.4) and not x.dtype.startswith("u") else (0.3, 9)
    divisor = d.other(x.dtype, d.dice.broadcast(x.shape), within)
    if operator == "Div":
        return d.op(operator, x, divisor)
    # ONNX Runtime takes this remainder of integers in double precision.
    require(x.peak < 2**52)
    return d.op(operator, x, divisor, fmod=1 if x.is_float else d.flag())


@draws("Pow")
def power(d: Draft, operator: str) -> Value:
    if d.dice.chance():
        x = d.pick(within=(0.05, 9))
        return d.op(operator, x, d.other("float32", d.dice.broadcast(x.shape), (-3, 3)))
    x = d.pick((*FLOAT, *FLOAT, "int32", "int64"), within=(-20, 20))
    return d.op(operator, x, d.constant(np.array(d.dice.randint(0, 4), d.dice.choice((x.dtype, "int64")))))


@draws("Max Mean Min Sum")
def variadic(d: Draft, operator: str) -> Value:
    x = d.pick(NUMBERS)
    shapes = [tuple(size if d.opset < 8 or d.dice.chance(0.8) else 1 for size in x.shape) for _ in range(3)]
    return d.op(operator, x, *(d.other(x.dtype, shape) for shape in shapes[: d.dice.randint(0, 3)]))


@draws("And Not Or Xor")
def logic(d: Draft, operator: str) -> Value:
    x = d.pick(["bool"])
    return d.op(operator, x, None if operator == "Not" else d.other("bool", d.dice.broadcast(x.shape)))


@draws("Where")
def where(d: Draft, operator: str) -> Value:
    x = d.pick(NUMBERS)
    shape = d.dice.broadcast(x.shape)
    return d.op(operator, d.other("bool", shape), *d.dice.sample([x, d.other(x.dtype, shape)], 2))


@draws("IsInf IsNaN")
def classify(d: Draft, operator: str) -> Value:
    shape, numbers = d.shape(range(4)), np.array([np.nan, np.inf, -np.inf, 0, 3e38, -1], "float32")
    x = d.input([d.dice.arrays.choice(numbers, shape) for _ in range(SAMPLES)])
    if operator == "IsNaN":
        return d.op(operator, x)
    return d.op(operator, x, detect_negative=d.flag(), detect_positive=d.flag())


@draws("Cast CastLike")
def cast(d: Draft, operator: str) -> Value:
    x, dtype = d.pick(ANY), d.dice.choice(ANY)
    if x.is_float and dtype not in ("float32", "bool"):
        # A float outside the integer's range has no defined result.
        require(np.iinfo(dtype).min <= x.numbers.min() and x.numbers.max() < np.iinfo(dtype).max)
    if operator == "CastLike":
        return d.op(operator, x, d.constant(np.zeros(1, dtype)))
    return d.op(operator, x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
