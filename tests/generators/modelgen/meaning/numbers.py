"""The real numbers that stored ones stand for."""

import numpy as np

from modelgen.case import SAMPLES, Case, Operand
from modelgen.file import Array


def real(x: Operand, stored: Array) -> Array:
    """`stored` may have more axes in front."""
    if not x.scales:
        return stored
    scales = np.array(x.scales, np.float32).astype(np.float64)
    later_axes = (1,) * (len(x.shape) - 1 - x.axis)
    return np.asarray(
        (stored.astype(np.float64) - x.zero_point) * (scales.reshape(-1, *later_axes) if scales.size > 1 else scales[0])
    )


def operand(x: Operand | None, operands: dict[Operand, Array]) -> Array:
    """The real numbers of a constant, or of every sample of another operand. One that is left out is 0."""
    if x is None:
        return np.zeros(())
    return real(x, x.contents if x.role == "constant" and x.contents is not None else operands[x])


def broadcast_operands(case: Case, operands: dict[Operand, Array]) -> list[Array]:
    """The real numbers of each operand, with the samples and then the shape of the result."""
    shape = case.outputs[0].shape
    aligned = (
        operand(x, operands).reshape(-1, *(1,) * (len(shape) - len(x.shape)), *x.shape) for x in case.inputs if x
    )
    return [np.broadcast_to(each, (SAMPLES, *shape)) for each in aligned]


def saturated(x: Operand, reals: Array) -> Array:
    """The nearest numbers within a tensor's range."""
    limits = np.iinfo(x.dtype)
    return np.clip(reals, *real(x, np.array([limits.min, limits.max])))
