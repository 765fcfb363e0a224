"""Times the steps on a model of an in-order core."""

import copy
from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from .listing import Instruction, Listing
from .trace import Sample, Stretch


class Core(Protocol):
    def run(self, code: list[Instruction]) -> float:
        """Issues a stretch, takes the jump at its end, and returns the cycles that passed."""


class Clock(Counter[str]):
    """The cycle in which each register or unit is ready."""

    def latest(self, names: Iterable[str]) -> int:
        return max((self[name] for name in names), default=0)

    def mark(self, names: Iterable[str], cycle: int) -> None:
        for name in names:
            self[name] = cycle


def simulate(samples: list[Sample], listing: Listing, idle: Core) -> None:
    """Times each step once, starting from the state in which the stretch before it first left the core."""
    after: dict[Stretch, Core] = {}
    cycles: dict[tuple[Stretch, Stretch], float] = {}
    for sample in samples:
        for step in sample.steps:
            key = step.before, step.stretch
            if key not in cycles:
                core = copy.deepcopy(after.get(step.before, idle))
                cycles[key] = core.run(listing.code(step))
                after.setdefault(step.stretch, core)
            step.cycles = round(cycles[key] * step.times)
