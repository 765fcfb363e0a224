"""Operators that move elements, follow indices, or work on shapes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from modelgen.case import Case, Operand, constant, late, tensor
from modelgen.recording import REFERENCE

KINDS = ("f32", "i8", "u8", "i16", "i32", "i64", "bool")


def shapes(kind: str) -> Iterator[Case]:
    t = partial(tensor, kind)
    yield Case("RESHAPE", [t(2, 3), constant([3, -1])], [t(3, 2)])
    yield Case("SQUEEZE", [t(1, 3, 1)], [t(1, 3)], "Squeeze", {"squeezeDims": [-1]})
    yield Case("EXPAND_DIMS", [t(2, 3), constant(1)], [t(2, 1, 3)])
    yield Case("SHAPE", [t(2, 3)], [tensor("i32", 2)], "Shape", {"outType": 2})
    yield Case("BROADCAST_TO", [t(2, 1), constant([2, 2, 3])], [t(2, 2, 3)])
    if kind != "u8":
        yield Case("FILL", [constant([2, 3]), t()], [t(2, 3)])
    if kind in ("f32", "i8", "i32", "i64"):
        yield Case("ZEROS_LIKE", [t(2, 3)], [t(2, 3)])
    if kind in ("f32", "i32", "i64"):
        yield Case("RANGE", [constant(9, kind), constant(-2, kind), constant(-3, kind)], [t(4)])
        yield Case("RANGE", [late(1, kind), late(7, kind), late(2, kind)], [t(3)])
    if kind in ("i32", "i64"):
        yield Case("BROADCAST_ARGS", [late([4, 1, 3], kind), late([5, 1], kind)], [t(3)])


def slices(kind: str) -> Iterator[Case]:
    t = partial(tensor, kind)
    yield Case("SLICE", [t(3, 5), constant([1, 1]), constant([-1, 3])], [t(2, 3)])
    yield Case("SLICE", [t(3, 5), tensor("i32", 2).within(0, 1), constant([2, 3])], [t(2, 3)])
    ranges = [constant(each) for each in ([1, -1, 0], [2, 0, 0], [1, -2, 1])]
    yield Case("STRIDED_SLICE", [t(2, 5, 3), *ranges], [t(2, 3)], "StridedSlice", {"shrinkAxisMask": 1, "endMask": 4})
    if kind not in ("u8",):
        yield Case("DYNAMIC_UPDATE_SLICE", [t(4, 5), t(2, 3), tensor("i32", 2).within(-2, 5)], [t(4, 5)])
    if kind == "f32":
        row: dict[str, object] = {"shrinkAxisMask": 1, "beginMask": 2, "endMask": 2}
        yield Case(
            "STRIDED_SLICE", [t(4, 3), late([-2, 0]), late([-1, 0]), constant([1, 1])], [t(3)], "StridedSlice", row
        )
        lengths = [constant(each) for each in ([1, 2], [2, 3], [1, 1])]
        yield Case("STRIDED_SLICE", [t(4, 6), *lengths], [t(2, 3)], "StridedSlice", {"offset": True})
    if kind == "i64":
        spelt = [constant(each) for each in ([0, 0, 1], [0, 0, 3], [1, 1, 1])]
        yield Case(
            "STRIDED_SLICE",
            [t(2, 2, 4), *spelt],
            [t(1, 2, 2, 2)],
            "StridedSlice",
            {"newAxisMask": 1, "ellipsisMask": 2},
        )


def moves(kind: str) -> Iterator[Case]:
    t = partial(tensor, kind)
    yield Case("CONCATENATION", [t(2, 1, 3), t(2, 2, 3)], [t(2, 3, 3)], "Concatenation", {"axis": -2})
    yield Case("REVERSE_V2", [t(2, 3, 2), constant([1])], [t(2, 3, 2)])
    yield Case("TRANSPOSE", [t(2, 3, 4), constant([2, 0, 1])], [t(4, 2, 3)])
    yield Case("TILE", [t(2, 3), constant([2, 2])], [t(4, 6)])
    if kind != "i64":
        yield Case("UNPACK", [t(3, 2)], [t(3), t(3)], "Unpack", {"num": 2, "axis": 1})
    if kind == "u8":
        yield Case("CONCATENATION", [t(9).scaled(0.02, 40), t(3)], [t(12)], "Concatenation")
    if kind == "bool":
        return
    yield Case("PACK", [t(3), t(3)], [t(3, 2)], "Pack", {"valuesCount": 2, "axis": 1})
    yield Case("SPLIT", [constant(1), t(2, 6)], [t(2, 3), t(2, 3)], "Split", {"numSplits": 2})
    yield Case("SPLIT_V", [t(2, 5), constant([2, -1]), constant(1)], [t(2, 2), t(2, 3)], "SplitV", {"numSplits": 2})
    amounts = constant([[1, 0], [2, 1]])
    yield Case("PAD", [t(2, 3), amounts], [t(3, 6)])
    yield Case("PADV2", [t(2, 3), amounts, t(1)], [t(3, 6)])
    yield from (Case("MIRROR_PAD", [t(2, 3), amounts], [t(3, 6)], "MirrorPad", {"mode": mode}) for mode in (0, 1))
    block = [constant([2, 3]), constant([[1, 0], [0, 2]])]
    yield Case("SPACE_TO_BATCH_ND", [t(1, 3, 4, 2), *block], [t(6, 2, 2, 2)], runtimes=[REFERENCE])
    yield Case("BATCH_TO_SPACE_ND", [t(6, 2, 2, 2), *block], [t(1, 3, 4, 2)])
    if kind == "f32":
        yield Case("PAD", [t(2, 3), replace(amounts, role="input")], [t(3, 6)])
        yield Case("SPACE_TO_BATCH_ND", [t(2, 5, 2), constant([2]), constant([[0, 1]])], [t(4, 3, 2)])
        yield Case("BATCH_TO_SPACE_ND", [t(4, 3, 2), constant([2]), constant([[0, 1]])], [t(2, 5, 2)])
    if kind != "i16":
        yield Case("DEPTH_TO_SPACE", [t(1, 2, 1, 8)], [t(1, 4, 2, 2)], "DepthToSpace", {"blockSize": 2})
        yield Case("SPACE_TO_DEPTH", [t(1, 4, 2, 2)], [t(1, 2, 1, 8)], "SpaceToDepth", {"blockSize": 2})


def indices(*shape: int, below: int = 3) -> Operand:
    return tensor("i32", *shape).within(0, below - 1)


def indexing(kind: str) -> Iterator[Case]:
    t = partial(tensor, kind)
    yield Case("GATHER", [t(2, 3, 2), indices(2, 2)], [t(2, 2, 2, 2)], "Gather", {"axis": 1})
    yield Case("GATHER_ND", [t(3, 4, 2), indices(3, 2)], [t(3, 2)])
    if kind != "i16":
        yield Case("ONE_HOT", [indices(4, below=5), constant(3), t(), t()], [t(3, 4)], "OneHot", {"axis": 0})
        yield Case("SCATTER_ND", [indices(4, 1), t(4, 2), constant([3, 2])], [t(3, 2)])
    if kind in ("f32", "i8"):
        yield Case("GATHER", [t(2, 3), indices(2, 4)], [t(2, 4)], "Gather", {"axis": 1, "batchDims": 1})
        table = t(3, 4).scaled(0.03).fixed()
        yield from (
            Case("EMBEDDING_LOOKUP", [indices(5), table], [tensor(k, 5, 4).scaled(0.03)]) for k in sorted({kind, "f32"})
        )
    if kind == "i8":
        yield Case("EMBEDDING_LOOKUP", [indices(5), t(3, 4).scaled(0.03)], [tensor("f32", 5, 4)])


def resizes(kind: str) -> Iterator[Case]:
    names = {"RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor", "RESIZE_BILINEAR": "ResizeBilinear"}
    for name, table in names.items():
        for flag in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            yield Case(
                name, [tensor(kind, 1, 3, 5, 2), constant([7, 3])], [tensor(kind, 1, 7, 3, 2)], table, dict(flag)
            )


def cases() -> Iterator[Case]:
    for kind in KINDS:
        for family in (shapes, slices, moves, indexing):
            yield from family(kind)
    for kind in KINDS[:4]:
        yield from resizes(kind)
