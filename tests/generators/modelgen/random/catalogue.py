"""What may be drawn: every operator and type that the importer takes, less those that are left out with a reason."""

import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from modelgen.random import generators
from modelgen.random.draft import Form
from modelgen.recording import MICRO, OPTIMIZED, REFERENCE, Runtime

MANUAL = Path(__file__).parents[4] / "docs/operators.md"
"""A test keeps its table equal to the importer's rules."""

LEFT_OUT = {
    "it rounds its own inexact state to 8 bits, which jumps with the last bit of a float": "*_LSTM:f32[*]i8",
    "the order of its boxes jumps with the last bit of a float": "TFLite_Detection_PostProcess:*",
}
"""Patterns of `OPERATOR:types`, by reason."""

BEYOND_MICRO = """
    AudioSpectrogram:* LOCAL_RESPONSE_NORMALIZATION:* Mfcc:*
    GELU:* ONE_HOT:* POW:* RANGE:* REDUCE_ANY:* REDUCE_PROD:* RELU_0_TO_1:* RELU_N1_TO_1:* SCATTER_ND:* SELECT:* SIGN:*
    TILE:* TOPK_V2:* EXP:i* LOG:i* SQRT:i* RESIZE_BILINEAR:i16
"""
"""A model with one of these follows LiteRT throughout."""

ALWAYS_MICRO = """
    ADD_N:i8 CIRCULAR_BUFFER:* CUMSUM:i8 FULLY_CONNECTED:i16* QUANTIZE:i8>i32 Signal*:* SQUARED_DIFFERENCE:i16 SVDF:i8*
    UNIDIRECTIONAL_SEQUENCE_LSTM:* ZEROS_LIKE:i8 SOFTMAX:i16 CALL_ONCE:* *VAR*:*
"""
"""Even then these follow the package, so they are kept out of such a model."""

STOOD_IN_FOR = """
    ABS:i32 ADD:i64 ARG_M*:i32 CAST:i64 CUMSUM:i32 CUMSUM:i64 DEQUANTIZE:f16* DYNAMIC_UPDATE_SLICE:i64
    DYNAMIC_UPDATE_SLICE:bool EXPAND_DIMS:i32 EXPAND_DIMS:i64 EXPAND_DIMS:bool FILL:i16 FILL:i64 FILL:bool FLOOR_*:i*
    GATHER*:i16 GATHER*:i32 GATHER*:i64 GATHER*:bool MIRROR_PAD:i16 MUL:i64 NEG:i* *PAD*:i64 MIRROR_PAD:i32
    REDUCE_M*:i16 REDUCE_M*:i32 REDUCE_M*:i64 SELECT_V2:i32 SELECT_V2:i64 SELECT_V2:bool *SLICE:i64 *SPACE*:i16
    *SPACE*:i32 *SPACE*:i64 SPLIT*:i64 SUB:i64 SUM:i32 SUM:i64 TRANSPOSE:i32 TRANSPOSE:i64 TRANSPOSE:bool UNPACK:bool
    *:i16>bool *:u8 *:u8>bool QUANTIZE:f32>u8 *:f32[*]i8 *:i8[*]f32>f32
"""
"""The package has no kernel for these, or one that reads what it never sets, so LiteRT records them alone."""


def matches(form: object, patterns: str) -> bool:
    return any(fnmatchcase(str(form), pattern) for pattern in patterns.split())


def runtime(form: str) -> Runtime:
    # LiteRT's reference kernel for this one stops a channel short.
    if matches(form, "LOCAL_RESPONSE_NORMALIZATION:*"):
        return OPTIMIZED
    return REFERENCE if matches(form, BEYOND_MICRO + STOOD_IN_FOR) else MICRO


def imported() -> Iterator[tuple[str, str]]:
    """Each operator with each of its types, as in `i16*i8` or `i8>bool`."""
    table = MANUAL.read_text().split("<!-- generated: tflite -->")[1].split("<!-- end -->")[0]
    for operator, spelt in re.findall(r"^\| `(\w+)` \| (.*?) \|", table, re.MULTILINE):
        short = re.sub(r"(f)loat|(u)int|(i)nt", r"\1\2\3", spelt).replace(" and ", "*").replace(" to ", ">")
        yield from ((operator, types) for types in short.split(", "))


def forms() -> list[Form]:
    """An operator's weight is shared among its types."""
    pairs = [pair for pair in imported() if not matches(":".join(pair), " ".join(LEFT_OUT.values()))]
    known, counts = generators.by_operator(), Counter(operator for operator, _ in pairs)
    if missing := [operator for operator in counts if operator not in known]:
        raise SystemExit(f"{', '.join(missing)}: add a generator, or a reason to LEFT_OUT in {__file__}")
    found = []
    for operator, types in pairs:
        data, _, result = types.partition(">")
        kinds = tuple(data.split("*"))
        weight = known[operator].weight / counts[operator] * (2 if kinds == ("i8",) else 1)
        found.append(Form(operator, kinds, result or kinds[0], known[operator], runtime(f"{operator}:{types}"), weight))
    return found
