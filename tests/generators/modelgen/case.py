"""One use of one operator, with any types and options."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modelgen.file import ABSENT, Array, ModelFile, Shape, options, quantization
from modelgen.recording import MICRO, REFERENCE, Runtime

SAMPLES = 4
DTYPES = {"f": "float", "i": "int", "u": "uint"}
USUAL = {"i8": (0.047, -3), "u8": (0.047, 125), "i16": (0.00019, 0)}
"""The scale and the zero point of the kinds that are quantized unless a case says otherwise."""


@dataclass(frozen=True, eq=False)
class Operand:
    kind: str
    """As in `f32`, `i8`, `bool` or `resource`."""
    shape: Shape
    scales: Sequence[float] = ()
    zero_point: int = 0
    axis: int = 0
    bounds: tuple[float, float] | None = None
    """The range of the stored numbers. By default it is all of a quantized type, or else -4 to 4."""
    contents: Array | None = None
    """Those of a constant, or of every sample of an input."""
    role: str = "input"
    """Or `constant`, or `variable`."""

    @property
    def dtype(self) -> np.dtype[Any]:
        spelt = {"bool": "bool", "i4": "int8"}.get(self.kind) or DTYPES[self.kind[0]] + self.kind[1:]
        return np.dtype(spelt)

    @property
    def scale(self) -> float:
        """The largest, or 1 if it has none."""
        return max(self.scales, default=1.0)

    def within(self, low: float, high: float) -> "Operand":
        return replace(self, bounds=(low, high))

    def scaled(self, scale: float, zero_point: int = 0) -> "Operand":
        """With this quantization, if it has any. The zero point is that of int8."""
        offsets = {"u8": 128 + zero_point, "i16": 0}
        return replace(self, scales=[scale], zero_point=offsets.get(self.kind, zero_point)) if self.scales else self

    def quantized(self, scale: float, zero_point: int) -> "Operand":
        return replace(self, scales=[scale], zero_point=zero_point)

    def shaped(self, *shape: int) -> "Operand":
        return replace(self, shape=shape)

    def plain(self) -> "Operand":
        return replace(self, scales=(), zero_point=0)

    def fixed(self) -> "Operand":
        """As a constant of random numbers."""
        return replace(self, role="constant")

    def variable(self) -> "Operand":
        return replace(self, role="variable")

    def as_result(self) -> "Operand":
        return replace(self, role=self.role if self.role == "variable" else "output", bounds=None, contents=None)

    def draw(self, random: np.random.Generator, extreme: bool = False) -> Array:
        if self.contents is not None:
            return self.contents
        whole = (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max) if self.kind in USUAL else (-4, 4)
        low, high = self.bounds or {"bool": (0, 1), "i4": (-7, 7)}.get(self.kind, whole)
        if extreme:
            return random.choice([low, high], self.shape).astype(self.dtype)
        is_real = self.dtype.kind == "f"
        drawn = (
            random.uniform(low, high, self.shape) if is_real else random.integers(int(low), int(high) + 1, self.shape)
        )
        return np.asarray(drawn).astype(self.dtype)

    def declare(self, file: ModelFile) -> int:
        """A constant must have its contents by now."""
        if self.kind == "resource":
            return file.resource()
        scales = quantization(self.scales, self.zero_point, self.axis) if self.scales else None
        if self.role == "constant" and self.contents is not None:
            return file.constant("constant", self.contents, scales, nibbles=self.kind == "i4")
        return file.tensor(self.role, self.dtype, self.shape, scales, variable=self.role == "variable")

    def settled(self, random: np.random.Generator) -> "Operand":
        """With its contents, if it is a constant."""
        return replace(self, contents=self.draw(random)) if self.role == "constant" else self


def tensor(kind: str, *shape: int) -> Operand:
    scale, zero_point = USUAL.get(kind, (0.0, 0))
    return Operand(kind, shape, [scale] if scale else (), zero_point)


def constant(contents: object, kind: str = "i32") -> Operand:
    array = np.asarray(contents, Operand(kind, ()).dtype)
    return Operand(kind, array.shape, contents=array, role="constant")


def late(contents: object, kind: str = "i32") -> Operand:
    """The same numbers in every sample, but given only at run time."""
    return replace(constant(contents, kind), role="input")


@dataclass(frozen=True)
class Case:
    operator: str
    inputs: Sequence[Operand | None]
    outputs: Sequence[Operand]
    table: str = ""
    """The options' table, less `Options`."""
    fields: dict[str, object] = field(default_factory=dict)
    custom: bytes | None = None
    """The options of a custom operator."""
    is_hybrid: bool = False
    runtimes: Sequence[Runtime] = (MICRO, REFERENCE)
    """The first that takes the case gives its outputs."""
    fixture: str = ""
    """The name of the model that it is part of, if that is not its operator's."""

    def add_to(self, file: ModelFile) -> tuple[list[int], list[int]]:
        """Gives the inputs and the outputs. The constants must have their contents by now."""
        operands = [x.declare(file) if x else ABSENT for x in self.inputs]
        results = [y.as_result().declare(file) for y in self.outputs]
        table = options(f"{self.table}Options", **self.fields) if self.table else None
        file.operator(self.operator, operands, results, table, self.custom)
        return [at for at, x in zip(operands, self.inputs, strict=True) if x and x.role == "input"], results
