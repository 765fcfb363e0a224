"""The meter's log. meter/steps.h says what a stretch and a step are."""

import re
from collections import Counter
from dataclasses import dataclass

from ..shell import Failure

# An entry point has a second symbol with this ending, and QEMU may report either.
PAIRING = re.compile(r"_[0-9a-f]+_needs_the_library_built_with_this_header$")

Stretch = tuple[int, int]
"""The address of the first instruction, and the address after the last."""


@dataclass
class Step:
    before: Stretch
    stretch: Stretch
    times: int
    instructions: int  # This and the cycles are totals over all the times.
    cycles: int
    function: str


@dataclass(frozen=True)
class Function:
    name: str
    cycles: int
    instructions: int


@dataclass
class Sample:
    steps: list[Step]  # They are in the order in which each was first taken.
    misses: int

    @property
    def instructions(self) -> int:
        return sum(step.instructions for step in self.steps)

    @property
    def cycles(self) -> int:
        return sum(step.cycles for step in self.steps)

    def functions(self) -> list[Function]:
        """The totals of each function, with the most cycles first."""
        instructions, cycles = Counter[str](), Counter[str]()
        for step in self.steps:
            instructions[step.function] += step.instructions
            cycles[step.function] += step.cycles
        return [Function(name, count, instructions[name]) for name, count in cycles.most_common()]


def read_samples(log: str) -> list[Sample]:
    samples: list[Sample] = []
    steps: list[Step] = []
    for line in log.splitlines():
        match line.split():
            case ["step:", a, b, c, d, times, instructions, cycles, function]:
                before, stretch = (int(a, 16), int(b, 16)), (int(c, 16), int(d, 16))
                name = PAIRING.sub("", function)
                steps.append(Step(before, stretch, int(times), int(instructions), int(cycles), name))
            case ["meter:", _, _, misses]:
                samples.append(Sample(steps, int(misses.removeprefix("misses="))))
                steps = []
    if not samples:
        raise Failure("the meter recorded no run")
    return samples
