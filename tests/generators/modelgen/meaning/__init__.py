"""The third oracle: a quantized operator stays within rounding of its meaning on real numbers.

A runtime's result is kept, and must then be matched bit for bit, only where it passes this oracle. Elsewhere the
recording holds the range of integers that are within rounding of the right value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from modelgen.case import Case, Operand
from modelgen.file import Array
from modelgen.meaning.departures import departs
from modelgen.meaning.reals import has_meaning, real_results
from modelgen.meaning.rounding import allowance
from modelgen.recording import Runtime, Sample, raw, write


@dataclass(frozen=True)
class Expected:
    """What one result must be. The samples are the first axis."""

    values: Array
    greatest: Array | None = None
    """If the runtime's bits are not the ones to match, each element may be anything from its value up to this."""


def expected(case: Case, operands: dict[Operand, Array], recorded: Sequence[Array], runtime: Runtime) -> list[Expected]:
    """`operands` has the samples of each operand that is given at run time, and `recorded` those of each result."""
    if not has_meaning(case):
        return [Expected(values) for values in recorded]
    results = []
    for y, values, real in zip(case.outputs, recorded, real_results(case, operands), strict=True):
        low, high = _bounds(y, real, allowance(case, operands, real) if y.scales or y.kind == "bool" else 0)
        is_right = not departs(case, runtime, real) and ((low <= values) & (values <= high)).all()
        results.append(Expected(values) if is_right else Expected(low.astype(y.dtype), high.astype(y.dtype)))
    return results


def write_expected(folder: Path, model: bytes, samples: Sequence[Sample], results: Sequence[Expected]) -> None:
    """Writes a recording. `greatest.bin` has the layout of `expected.bin`, and is left out if the two are equal."""
    least, greatest = (
        [[np.asarray(column[index]) for column in columns] for index in range(len(samples))]
        for columns in ([y.values for y in results], [y.values if y.greatest is None else y.greatest for y in results])
    )
    write(folder, model, samples, least)
    (folder / "greatest.bin").unlink(missing_ok=True)
    if raw(greatest) != raw(least):
        (folder / "greatest.bin").write_bytes(raw(greatest))


def _bounds(y: Operand, real: Array, steps: Array | float) -> tuple[Array, Array]:
    """The least and the greatest stored numbers within some steps of a real one."""
    if not y.scales and y.kind != "bool":
        return real, real
    least, greatest = (0, 1) if y.kind == "bool" else (np.iinfo(y.dtype).min, np.iinfo(y.dtype).max)
    exact = np.nan_to_num(real / y.scale, nan=-np.inf, posinf=1e30, neginf=-1e30) + y.zero_point
    low, high = np.clip([np.ceil(exact - steps), np.floor(exact + steps)], least, greatest).astype(np.int64)
    return low, high
