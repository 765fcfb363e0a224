"""Finds the least signal-to-noise ratio, and so the cheapest precisions, at which a metric holds up."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ._errors import Error
from ._results import Trial
from ._samples import Array

Candidate = TypeVar("Candidate")

# In decibels. A step of 6 halves the noise's amplitude.
LOWEST = 6.0
STEP = 6.0
HIGHEST = 96.0


def accuracy(outputs: object, labels: Array) -> float:
    """The share of samples whose largest score, or whose only integer, is their class."""
    if isinstance(outputs, tuple):
        # A classifier may give its label beside its scores, as those of scikit-learn do.
        chosen = [each for each in outputs if each.dtype.kind in "iu" and each.size == len(each)]
        outputs = chosen[0] if len(chosen) == 1 else outputs
    if not isinstance(outputs, np.ndarray) or (outputs.size == len(outputs) and outputs.dtype.kind == "f"):
        raise Error("the model's outputs are not one row of class scores, so give a metric=")
    rows = outputs.reshape(len(outputs), -1)
    is_one_hot = rows.shape[1] > 1 and labels.shape == rows.shape
    classes = labels.argmax(1) if is_one_hot else labels.reshape(-1)
    if len(classes) != len(rows) or not np.array_equal(classes, np.round(classes)):
        raise Error(f"labels of shape {labels.shape} are not a class for each of {len(rows)} samples; give a metric=")
    return float(np.mean((rows.argmax(1) if rows.shape[1] > 1 else rows[:, 0]) == classes))


def search(
    quantize: Callable[[float], tuple[Candidate, float]],
    score: Callable[[Candidate], float],
    least_score: float,
    lowest: float,
) -> tuple[Candidate, list[Trial]]:
    """Raises the goal from `lowest` until the score is enough.

    `quantize` gives a candidate for a goal, and the ratio that it reached.
    """
    trials: list[Trial] = []

    def attempt(goal: float) -> tuple[Candidate, float]:
        candidate, reached = quantize(goal)
        found = score(candidate)
        trials.append(Trial(goal, found, found >= least_score))
        return candidate, reached

    def shortfall(cause: object) -> Error:
        best = max(trial.score for trial in trials)
        return Error(f"the best score was {best:.4g}, but {least_score:.4g} is needed, and {cause}")

    candidate, reached = attempt(lowest)
    while not trials[-1].passed:
        # Any goal up to the ratio that was reached would give the same precisions again.
        failed = max(reached, trials[-1].min_snr)
        if failed >= HIGHEST:
            raise shortfall("less noise does not help; check that the metric gives the same score each time")
        try:
            candidate, reached = attempt(float(math.ceil(failed + STEP)))
        except Error as error:
            raise shortfall(f"the settings allow no less noise: {error}") from error
        if trials[-1].passed:
            cheaper, _ = attempt(float(math.ceil(failed + STEP / 2)))
            return (cheaper if trials[-1].passed else candidate), trials
    return candidate, trials
