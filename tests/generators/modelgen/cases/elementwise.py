"""Functions of one element, and of several tensors' elements."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelgen.case import Case, Operand, constant, tensor
from modelgen.recording import MICRO, REFERENCE

NUMBERS = "f32 i8 u8 i16 i32 i64"
RELU, RELU6 = 1, 3


def argument(kind: str) -> Operand:
    """One byte takes every value."""
    if kind in ("i8", "u8"):
        return replace(tensor(kind, 256), contents=np.arange(256).astype(tensor(kind).dtype))
    return tensor(kind, 128 if kind == "i16" else 19)


def result(x: Operand, scale: float = 0.031, zero_point: int = 11) -> Operand:
    return tensor(x.kind, *x.shape).scaled(scale / (250 if x.kind == "i16" else 1), zero_point)


def unary() -> Iterator[Case]:
    kinds = {
        "f32": "CEIL COS FLOOR SIN SQUARE",
        "f32 i8": "ELU",
        "f32 i8 u8": "HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1",
        "f32 i8 i16": "EXP",
        "f32 i8 i16 i32": "ABS",
        "f32 i8 u8 i16": "RELU",
        "f32 i32": "SIGN",
        "f32 i32 i64": "NEG",
        "bool": "LOGICAL_NOT",
    }
    for taken, names in kinds.items():
        yield from (Case(name, [argument(k)], [result(argument(k))]) for name in names.split() for k in taken.split())
    yield Case("HARD_SWISH", [argument("i8").scaled(0.004, 20)], [result(argument("i8"), 0.002, -40)])
    yield Case(
        "ROUND", [replace(tensor("f32", 12), contents=np.arange(-3, 3, 0.5, dtype=np.float32))], [tensor("f32", 12)]
    )
    yield from (Case(name, [argument("f32").within(0.01, 9)], [argument("f32")]) for name in ("LOG", "SQRT", "RSQRT"))
    for x in (argument("i8").scaled(0.02, -128), argument("i16").within(0, 32767)):
        yield from (Case(name, [x], [result(x, 0.02, -128)]) for name in ("RSQRT", "SQRT"))
        yield Case("LOG", [argument(x.kind)], [result(x)])
    for x in map(argument, ("f32", "i8", "u8", "i16")):
        wide = x.scaled(0.0003) if x.kind == "i16" else x.scaled(0.07, 9)
        yield Case("RELU6", [wide], [wide])
        for scale in (2**-12, 2**-11, 0.0003) if x.kind == "i16" else (0.07,):
            step = 2**-15 if x.kind == "i16" else 2**-8
            yield Case("LOGISTIC", [x.scaled(scale, 9)], [x.scaled(step, -128)])
            yield Case("TANH", [x.scaled(scale, 9)], [x.scaled(step * (1 if x.kind == "i16" else 2))])
        slopes = (0.2,) if x.kind == "u8" else (0.2, -0.4)
        yield from (Case("LEAKY_RELU", [x], [result(x)], "LeakyRelu", {"alpha": a}) for a in slopes)
        if x.kind != "u8":
            yield from (Case("GELU", [x], [result(x)], "Gelu", {"approximate": a}) for a in (False, True))


def conversions() -> Iterator[Case]:
    kinds = ["f32", "i8", "u8", "i16", "i32", "u32", "i64", "bool"]
    for at, kind in enumerate(kinds):
        x = tensor(kind, 9).plain().within(0, 1 if kind == "bool" else 100)
        yield from (Case("CAST", [x], [tensor(kinds[(at + on) % len(kinds)], 9).plain()]) for on in (1, 3, 7))
    yield Case("CAST", [tensor("f32", 9)], [tensor("i32", 9)])
    yield Case("CAST", [tensor("u8", 9)], [tensor("f32", 9)])
    yield from (Case("DEQUANTIZE", [tensor(kind, 9)], [tensor("f32", 9)]) for kind in ("i8", "u8", "i16", "f16"))
    wide = Operand("i32", (19,), [0.0002], bounds=(-40000, 40000))
    pairs = "f32>i8 f32>u8 f32>i16 i8>i8 i8>u8 i8>i16 i8>i32 u8>u8 u8>i8 i16>i16 i16>i8 i16>i32 i32>i8 i32>i16"
    for source, target in (pair.split(">") for pair in pairs.split()):
        x = wide if source == "i32" else tensor(source, 19)
        yield Case("QUANTIZE", [x], [wide if target == "i32" else result(tensor(target, 19))])


def pair(name: str, kind: str, scale: float = 0.09, table: str = "", activation: int = 0) -> Iterator[Case]:
    a, b = tensor(kind, 2, 3, 5), result(tensor(kind, 2, 3, 5))
    fields: dict[str, object] = {"fusedActivationFunction": activation} if table else {}
    yield Case(name, [a, b], [result(a, scale, -7)], table, fields)
    yield Case(name, [replace(a, shape=(2, 1, 5)), replace(b, shape=(3, 1))], [result(a, scale, -7)], table)


def binary() -> Iterator[Case]:
    for kind in NUMBERS.split():
        yield from pair("ADD", kind, table="Add", activation=RELU6)
        yield from pair("SUB", kind, table="Sub", activation=RELU)
        yield from pair("MUL", kind, 0.2, table="Mul", activation=RELU6)
        same = [tensor(kind, 2, 7), tensor(kind, 7)]
        yield from (Case(name, same, same[:1]) for name in ("MAXIMUM", "MINIMUM"))
    for kind in ("f32", "i8", "i16", "i32"):
        yield from pair("SQUARED_DIFFERENCE", kind, 0.3)
    for kind in ("f32", "i8"):
        yield Case("ADD_N", [tensor(kind, 2, 7)] * 3, [result(tensor(kind, 2, 7), 0.12)])
    for kind, slopes in (("f32", "f32"), ("i8", "i8"), ("i16", "i8"), ("u8", "u8")):
        x = tensor(kind, 1, 2, 3, 5)
        yield Case("PRELU", [x, tensor(slopes, 1, 1, 5).scaled(0.004, 5).fixed()], [result(x)])
    for kind in ("f32", "i32", "i64"):
        x, divisors = tensor(kind, 3, 4).within(-50, 50), constant([-7, -2, 3, 5], kind)
        yield Case("FLOOR_MOD", [x, divisors], [x])
        if kind != "i64":
            yield from (Case(name, [x, divisors], [x]) for name in ("DIV", "FLOOR_DIV"))
            yield Case("DIV", [x, x.within(1, 9)], [x], "Div", {"fusedActivationFunction": RELU})
            yield Case("POW", [x.within(-3 if kind == "i32" else 0.1, 5), x.within(0, 6)], [x])
    for low, high in ((-128, -20), (20, 127)):
        x = tensor("i8", 4, 9)
        yield Case("DIV", [x, result(x).within(low, high)], [result(x, 0.04)], "Div")


def logic() -> Iterator[Case]:
    truths = tensor("bool", 3, 8)
    for kind in ("f32", "i8", "i16", "i32", "i64", "bool", "u8"):
        a, b = tensor(kind, 3, 8).within(0, 1 if kind == "bool" else 3), tensor(kind, 8).within(0, 1)
        names = ["EQUAL", "NOT_EQUAL"] + ["GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"] * (kind != "bool")
        # TFLite Micro's GREATER takes int16, but never sets the scales that it then uses.
        runtimes = [REFERENCE] if kind == "i16" else [MICRO, REFERENCE]
        b = b.scaled(0.094, -1)
        if kind == "u8":
            a, b = a.within(120, 135), b.within(125, 130)
        if kind == "i16":
            a, b = a.within(-999, 999), b.within(-2, 2)
        yield from (Case(name, [a, b], [truths], runtimes=runtimes) for name in names)
    yield from (Case(name, [truths, tensor("bool", 8)], [truths]) for name in ("LOGICAL_AND", "LOGICAL_OR"))
    for kind in (*NUMBERS.split(), "bool"):
        x = tensor(kind, 3, 8)
        yield Case("SELECT", [truths if kind != "f32" else tensor("bool", 3), x, x], [x])
        yield Case("SELECT_V2", [tensor("bool", 3, 1), x, tensor(kind, 8)], [x])


def cases() -> Iterator[Case]:
    for family in (unary, conversions, binary, logic):
        yield from family()
