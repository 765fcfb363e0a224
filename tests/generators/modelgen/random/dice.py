"""Awkward sizes, scales and numbers."""

import math
from dataclasses import replace
from random import Random

import numpy as np

from modelgen.case import USUAL, Operand
from modelgen.file import Array, Shape

SIZES = (1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 11, 12, 13, 15, 16, 17, 19, 31, 32, 33)
RANKS = (0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 5)
PEAKS = {"f32": (4, 4, 4, 1, 2**-7, 64), "i32": (4, 100, 30_000, 2**31 - 1), "i64": (4, 100, 2**31, 2**61)}
"""The largest magnitudes of inputs that are not quantized."""
ELEMENTS = 400
"""The most that a new input has."""


def limits(kind: str) -> tuple[int, int]:
    found = np.iinfo(Operand(kind, ()).dtype)
    return int(found.min), int(found.max)


class Dice(Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)
        self._powers_of_two = self.choice((0.1, 0.1, 0.1, 0.9))

    def chance(self, probability: float = 0.5) -> bool:
        return self.random() < probability

    def between(self, low: float, high: float) -> float:
        """A float32, with every octave as likely as any other."""
        return float(np.float32(math.exp(self.uniform(math.log(low), math.log(high)))))

    def size(self, most: int = SIZES[-1]) -> int:
        return self.choice([size for size in SIZES if size <= most])

    def shape(self, rank: int) -> Shape:
        sizes: list[int] = []
        for _ in range(rank):
            sizes.append(self.size(ELEMENTS // math.prod(sizes)))
        self.shuffle(sizes)
        # Images mostly come one at a time, and with more than a pixel.
        return (1, *self.shape(3)) if rank == 4 and self.chance(0.7) else tuple(sizes)

    def axis(self, axis: int, rank: int) -> int:
        """As counted from either end."""
        return axis - rank * self.chance(0.3)

    def broadcast(self, shape: Shape) -> Shape:
        """A shape that broadcasts with this one, and is mostly the same."""
        if self.chance():
            return shape
        sizes = [(self.size(3) if size == 1 else 1) if self.chance(0.4) else size for size in shape]
        return tuple(sizes[self.randint(0, len(shape)) * self.chance() :])

    def activation(self) -> int:
        return self.choice((0, 0, 0, 1, 1, 2, 3))

    def tensor(self, kind: str, shape: Shape) -> Operand:
        """Quantized if its kind usually is."""
        if kind not in USUAL:
            return Operand(kind, shape)
        scale = self.between(0.004, 0.3) if self.chance(0.8) else self.between(1e-6, 1e3)
        zero_point = self.choice((-128, 127, 0, self.randint(-128, 127), self.randint(-20, 20)))
        return Operand(kind, shape, [1.0]).scaled(self._scale(scale / (256 if kind == "i16" else 1)), zero_point)

    def covering(self, kind: str, shape: Shape, reals: Array, unit: float = 0) -> Operand:
        """A result whose quantization mostly spans these numbers, and at times is far too fine or too coarse.

        `unit` is the scale that the operator rescales from.
        """
        if kind not in USUAL:
            return Operand(kind, shape)
        low, high = min(float(reals.min()), 0), max(float(reals.max()), 0)
        require(0 < high - low < 1e20)
        step = max(high, -low) / 32767 if kind == "i16" else (high - low) / 255
        error = self.between(0.6, 1.5) if self.chance(0.85) else self.between(0.05, 40)
        # The runtimes refuse a fused activation whose bounds overflow an int32.
        require(step * error > 1e-8)
        zero_point = round(-128 - 255 * low / (high - low)) if self.chance(0.85) else self.choice((-128, 0, 127))
        scale = self._scale(step * error)
        if unit and self.chance(0.3):
            # With a factor that is all but a short fraction, ties show in which precision it was worked out.
            fraction, exponent = math.frexp(unit / scale)
            scale = float(np.float32(unit / math.ldexp(round(fraction * 8) / 8, exponent)))
        return Operand(kind, shape, [1.0]).scaled(scale, zero_point)

    def _scale(self, scale: float) -> float:
        """At times a tie for an activation's bound, or a power of two, for which some kernels take another path."""
        if self.chance(0.08) and 1e-4 < scale < 1:
            bound = self.choice((1, 6))
            return float(np.float32(bound / (round(bound / scale) + 0.5)))
        return 2.0 ** round(math.log2(scale)) if self.chance(self._powers_of_two) else float(np.float32(scale))

    def samples(self, x: Operand, count: int) -> list[Array]:
        """Some over the whole range, one of small steps that has ties, and one of extremes."""
        peak = self.choice(PEAKS.get(x.kind, [0]))
        wide = x.within(-peak, peak) if peak and not x.bounds else x
        drawn = [wide.draw(self.arrays, extreme=index == count - 1) for index in range(count)]
        if x.contents is None and not x.bounds and x.kind == "f32":
            drawn[1] = np.round(drawn[1] / peak * 8) * peak / 8
        elif x.contents is None and not x.bounds and x.scales:
            low, high = limits(x.kind)
            drawn[1] = replace(x, bounds=(max(x.zero_point - 5, low), min(x.zero_point + 5, high))).draw(self.arrays)
        return [np.asarray(sample, x.dtype) for sample in drawn]


class UnsuitableError(Exception):
    """What was drawn is not worth running, or has no defined result. Something else is drawn in its place."""


def require(condition: object) -> None:
    if not condition:
        raise UnsuitableError
