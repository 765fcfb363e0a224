"""Resampling, away from the cases that docs/onnx.md lists as differences of ONNX Runtime."""

from fractions import Fraction
from typing import Any

import numpy as np

from modelgen.random.dice import require
from onnxgen.random.draft import Draft
from onnxgen.random.generators.registry import draws
from onnxgen.random.value import Value

SCALES = (0.5, 0.75, 1, 1.25, 1.5, 2, 2, 2, 3, 4)
TRANSFORMS = (None, "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")


def has_inexact_ties(size: int, resized: int, scale: Fraction, transform: str | None) -> bool:
    """Whether a coordinate falls on a half or a whole, and float32 might put it on either side."""
    if transform == "align_corners":
        scale = Fraction(max(resized - 1, 1), max(size - 1, 1))
    if scale.denominator & (scale.denominator - 1) == 0:
        return False
    offset = Fraction(0 if transform in ("align_corners", "asymmetric") else 1, 2)
    return any((2 * ((index + offset) / scale - offset)).denominator == 1 for index in range(resized))


@draws("Resize Upsample")
def resize(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=[4])
    mode = d.dice.choice((None, "nearest", "linear", "linear", "cubic" if d.opset >= 11 else None))
    is_nearest = mode in (None, "nearest")
    scales = [Fraction(d.dice.choice([scale for scale in SCALES if scale >= 1 or d.opset >= 11])) for _ in range(2)]
    sizes = [int(size * scale) for size, scale in zip(x.shape[2:], scales, strict=True)]
    require(
        all(
            resized and (resized != size or scale == 1)
            for size, resized, scale in zip(x.shape[2:], sizes, scales, strict=True)
        )
    )
    factors = np.array([1, 1, *scales], "float32")
    if d.opset < 11:
        return d.op(operator, x, scales=factors, mode=mode)

    transform = d.dice.choice(TRANSFORMS)
    extra: dict[str, Any] = {"scales": factors, "roi": np.zeros(0, "float32") if d.opset < 13 else None}
    if d.opset >= 13 and d.dice.chance():
        sizes = [d.dice.randint(1, 2 * size + 1) for size in x.shape[2:]]
        scales = [Fraction(resized, size) for size, resized in zip(x.shape[2:], sizes, strict=True)]
        extra = (
            {"sizes": sizes, "axes": [2, 3]} if d.opset >= 18 and d.dice.chance() else {"sizes": [*x.shape[:2], *sizes]}
        )
    if is_nearest:
        require(not any(has_inexact_ties(*axis, transform) for axis in zip(x.shape[2:], sizes, scales, strict=True)))
        extra["nearest_mode"] = d.dice.choice((None, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"))
    elif mode == "cubic":
        extra |= {"cubic_coeff_a": d.maybe(-0.5), "exclude_outside": d.flag()}
    y = d.op(operator, x, mode=mode, coordinate_transformation_mode=transform, **extra)
    if not is_nearest:
        # A coordinate in float32 is off by a share of its size.
        y.error += 4e-7 * max(x.shape[2:]) * x.peak
    return y
