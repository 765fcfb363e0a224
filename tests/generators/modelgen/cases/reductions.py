"""Reductions, pools and normalisations."""

from collections.abc import Iterator
from functools import partial

from modelgen.case import Case, constant, tensor
from modelgen.recording import OPTIMIZED

SAME, VALID = 0, 1


def along_axes(kind: str) -> Iterator[Case]:
    t = partial(tensor, kind)
    x = t(3, 4, 2)
    takers = {
        "REDUCE_ALL REDUCE_ANY": "bool",
        "REDUCE_MAX REDUCE_MIN": "f32 i8 u8 i16 i32 i64",
        "REDUCE_PROD": "f32 i32 i64",
        "SUM": "f32 i8 u8 i16 i32 i64",
        "MEAN": "f32 i8 u8 i16",
    }
    for name in (name for names, kinds in takers.items() if kind in kinds.split() for name in names.split()):
        scale = (x.scales or [1.0])[0] * {"SUM": 2.3, "MEAN": 0.7}.get(name, 1)
        like = x.scaled(scale, 5) if name in ("SUM", "MEAN") else x
        yield Case(name, [x, constant([0, -1])], [like.shaped(4)], "Reducer")
        yield Case(name, [x, constant([2])], [like.shaped(3, 4, 1)], "Reducer", {"keepDims": True})
    ties = t(3, 6).within(0, 3)
    if kind in ("f32", "i8", "u8", "i32"):
        yield Case("ARG_MAX", [ties, constant(1)], [tensor("i32", 3)], "ArgMax", {"outputType": 2})
        yield Case(
            "ARG_MIN",
            [ties, constant([0])],
            [tensor("i64" if kind == "u8" else "i32", 6)],
            "ArgMin",
            {"outputType": 4 if kind == "u8" else 2},
        )
    if kind != "bool":
        yield Case("TOPK_V2", [ties, constant(4)], [t(3, 4), tensor("i32", 3, 4)])
    if kind in ("f32", "i8", "i32", "i64"):
        for flag in (False, True):
            yield Case("CUMSUM", [x, constant(1)], [x.scaled(0.11, 4)], "Cumsum", {"exclusive": flag, "reverse": flag})


def pools(kind: str) -> Iterator[Case]:
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D") + ("L2_POOL_2D",) * (kind == "f32"):
        for padding, activation, size in ((SAME, 0, (3, 3)), (VALID, 3, (2, 2))):
            window = {"strideW": 2, "strideH": 2, "filterWidth": 2, "filterHeight": 3}
            fields: dict[str, object] = {"padding": padding, "fusedActivationFunction": activation, **window}
            yield Case(name, [tensor(kind, 1, 5, 5, 5)], [tensor(kind, 1, *size, 5)], "Pool2D", fields)


def normalisations() -> Iterator[Case]:
    for source, target in (("f32", "f32"), ("i8", "i8"), ("u8", "u8"), ("i16", "i16"), ("i8", "i16")):
        x, y = tensor(source, 3, 11), tensor(target, 3, 11).scaled(2**-8, -128)
        if target == "i16":
            y = y.scaled(2**-15) if source == "i16" else y.quantized(2**-16, -32768)
        yield Case("SOFTMAX", [x], [y], "Softmax", {"beta": 0.8})
    for kind in ("f32", "i8", "u8"):
        x = tensor(kind, 6, 11)
        yield Case("L2_NORMALIZATION", [x], [x.scaled(2**-7)], "L2Norm")
        if kind != "u8":
            yield from (Case("LOG_SOFTMAX", [x.scaled(s, 3)], [x.scaled(2**-4, 127)]) for s in (0.01, 0.09))
    x = tensor("f32", 1, 2, 2, 7)
    response: dict[str, object] = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.75}
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [x], [x], "LocalResponseNormalization", response, runtimes=[OPTIMIZED])


def cases() -> Iterator[Case]:
    for kind in ("f32", "i8", "u8", "i16", "i32", "i64", "bool"):
        yield from along_axes(kind)
    for kind in ("f32", "i8", "u8", "i16"):
        yield from pools(kind)
    yield from normalisations()
