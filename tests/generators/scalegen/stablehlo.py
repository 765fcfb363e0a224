"""Float models, as text."""

import itertools
import math

import numpy as np


class Function:
    """All its inputs and results are rows of one length."""

    def __init__(self, units: int) -> None:
        self.units, self.row = units, f"tensor<1x{units}xf32>"
        self.random = np.random.default_rng(0)
        self.inputs: list[str] = []
        self.lines: list[str] = []

    def input(self) -> str:
        self.inputs.append(f"%arg{len(self.inputs)}")
        return self.inputs[-1]

    def emit(self, text: str) -> str:
        name = f"%{len(self.lines)}"
        self.lines.append(f"  {name} = stablehlo.{text}\n")
        return name

    def binary(self, operator: str, a: str, b: str) -> str:
        return self.emit(f"{operator} {a}, {b} : {self.row}")

    def number(self) -> str:
        return self.emit(f"constant dense<{self.random.normal():e}> : {self.row}")

    def product(self, x: str) -> str:
        matrix, data = f"tensor<{self.units}x{self.units}xf32>", self.random.normal(size=self.units**2).astype("<f4")
        w = self.emit(f'constant dense<"0x{data.tobytes().hex()}"> : {matrix}')
        return self.emit(f"dot_general {x}, {w}, contracting_dims = [1] x [0] : ({self.row}, {matrix}) -> {self.row}")

    def serialize(self, y: str) -> bytes:
        inputs, body = ", ".join(f"{name}: {self.row}" for name in self.inputs), "".join(self.lines)
        return f"func.func @main({inputs}) -> {self.row} {{\n{body}  return {y} : {self.row}\n}}\n".encode()


def dense(layers: int, units: int = 8) -> bytes:
    f = Function(units)
    x, floor = f.input(), f.number()
    for _ in range(layers // 2):
        x = f.binary("maximum", f.product(x), floor)
    return f.serialize(x)


def elementwise(layers: int) -> bytes:
    f = Function(64)
    x = f.input()
    for operator in itertools.islice(itertools.cycle(["multiply", "add", "maximum", "subtract"]), layers):
        x = f.binary(operator, x, f.number())
    return f.serialize(x)


def wide(layers: int) -> bytes:
    """Half the layers each have an input of their own, and their results are all alive before the rest add them."""
    f = Function(8)
    total, *others = [f.product(f.input()) for _ in range(layers // 2)]
    for other in others:
        total = f.binary("add", total, other)
    return f.serialize(total)


def weights(megabytes: int) -> bytes:
    return dense(8, math.isqrt(megabytes * 10**6 // 16))
