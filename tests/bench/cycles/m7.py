"""Cortex-M7, from LLVM's ARMScheduleM7.td and jnk0le's measurements of an STM32H743.

Two neighbours issue together unless they clash or the second must wait for an operand. Latencies count to the
late ALU. The shifter and the address adders stand a stage before it, and accumulators and stored data after it.
"""

import functools
import re
from collections import Counter
from dataclasses import dataclass, field

from . import thumb
from .listing import Instruction, Listing
from .pipeline import Clock
from .thumb import Operation
from .trace import Sample, Step

MISPREDICTION = 7  # A real core takes 6 or 8.
DIVIDE = 7  # A real core takes 3 to 12.
MULTIPLIES = r"mul|ml[as]|sm|um"
EXTRACTS = r"bf[ic]|[su]bfx|rbit|rev|[su]xta|pkh|[su]sat"  # These go through the shifter.
DSP = r"[su]xt|clz|sel|usad|(s|u|q|sh|uh|uq)(d?add|d?sub|asx|sax)"
PLACE = re.compile(r"\[(\w+)(?:, #(-?\w+))?\]")


@dataclass(frozen=True)
class Timing:
    units: frozenset[str] = frozenset()  # The two instructions of a pair cannot share a unit.
    latency: int = 1
    early: tuple[str, ...] = ()  # These operands are needed a cycle sooner.
    sum_slack: int = 1  # The accumulator is needed this many cycles later.
    leads: bool = False  # It can only be the first of a pair.
    alone: int = 0  # Nothing else issues for this many cycles.
    hurries: bool = False  # It runs a stage early if its operands allow.


def units(*names: str) -> frozenset[str]:
    return frozenset(names)


def memory_timing(op: Operation) -> Timing:
    if op.words > 1 or op.operands[-1].startswith("{"):
        cycles = max((op.words + 1) // 2, 1)
        return Timing(latency=cycles, alone=cycles)
    if op.named(thumb.STORE):
        return Timing(units("store", "multiplier"))
    return Timing(latency=2 if op.named("ldrs?[bh]") else 1)


def float_timing(op: Operation) -> Timing:
    if op.named("vdiv|vsqrt"):
        return Timing(latency=16, alone=15)
    if op.named("vfn?m|vn?ml"):
        fused = op.named("vf")
        return Timing(units("float", "float mac"), 5 if fused else 6, sum_slack=2 if fused else 3)
    if op.named("vmov"):
        return Timing(latency=3 if op.writes[0].startswith("s") else 1, alone=1 if len(op.operands) > 2 else 0)
    return Timing(units("float"), 1 if op.named("vcmp|vmrs") else 3)


def shifted_constant(op: Operation) -> bool:
    """Whether an immediate is a byte that the shifter must move into place."""
    if not op.operands or not op.operands[-1].startswith("#") or op.size == 2 or op.named("(add|sub|mov)[wt]"):
        return False
    value = int(op.operands[-1][1:], 0) & 0xFFFFFFFF
    return value > 0xFF and value >> 16 != value & 0xFFFF


@functools.cache
def timing(op: Operation) -> Timing:
    if op.named(thumb.LOAD) or op.named(thumb.STORE):
        return memory_timing(op)
    if op.named("v"):
        return float_timing(op)
    if thumb.BRANCH.fullmatch(op.name):
        return Timing(units("branch"), alone=2 if op.named("tb") else 0)
    if op.named("[su]div"):
        return Timing(latency=DIVIDE, alone=DIVIDE)
    if op.named(MULTIPLIES):
        return Timing(units("multiplier"), 2)
    if op.named(EXTRACTS):
        source = thumb.registers(*op.operands[1:])[-1:]
        return Timing(units("shifter"), 2 if op.named("[su]sat") else 1, source, leads=True)
    if op.named(DSP):
        return Timing(latency=2 if op.named("u?q|usad") else 1, leads=True)
    if op.shifted:
        return Timing(units("shifter"), early=op.reads[-1:])
    if shifted_constant(op):
        return Timing(units("shifter"))
    return Timing(hurries=op.named("(add|sub|mov|lsl|lsr|asr|ror)[sw]?$") and not op.conditional)


def clash(first: Operation, second: Operation) -> bool:
    a, b = timing(first), timing(second)
    if a.alone or b.alone or b.leads or a.units & b.units:
        return True
    return "float mac" in a.units | b.units and first.named("v") and second.named("v")


def bank_conflicts(first: Operation, second: Operation) -> float:
    """Two loads pair if one word is even and the other odd. Unless they share a base, that is a toss-up."""
    if not (first.named(thumb.LOAD) and second.named(thumb.LOAD)):
        return 0
    a, b = (PLACE.search(", ".join(op.operands)) for op in (first, second))
    if not a or not b or a[1] != b[1]:
        return 0.5
    return int(a[2] or "0", 0) // 4 % 2 == int(b[2] or "0", 0) // 4 % 2


@dataclass
class Core:
    now: int = 0
    ready: Clock = field(default_factory=Clock)
    loaded: Clock = field(default_factory=Clock)  # A load's result reaches the multiplier and the shifter late.

    def operands_ready(self, op: Operation, t: Timing) -> int:
        return max(
            self.ready.latest(op.reads) - (2 if op.named(thumb.STORE) else 0),
            self.ready.latest((*op.address, *t.early)) + 1,
            self.ready.latest(op.sums) - t.sum_slack,
            self.loaded.latest(op.reads) if t.early or op.named(MULTIPLIES) else 0,
            self.ready["flags"] if op.conditional and "branch" not in t.units else 0,
        )

    def run(self, code: list[Instruction]) -> float:
        began, conflicts = self.now, 0.0
        first: Operation | None = None  # This is the last instruction, while another may still pair with it.
        for op in thumb.operations(code):
            t = timing(op)
            start = max(self.now - (first is not None and not clash(first, op)), self.operands_ready(op, t))
            second = start < self.now
            if first and second:
                conflicts += bank_conflicts(first, op)
            hurried = t.hurries and self.ready.latest(op.reads) < start and not (second and op.named("add|sub|mov"))
            self.ready.mark(op.writes, start + t.latency - hurried)
            self.ready.mark({"flags"} & {*op.writes}, start + 1)
            self.ready.mark(op.stepped, start)
            self.loaded.mark(op.writes, start + 2 if op.named("ld") else 0)
            first = None if second else op
            self.now = start + max(t.alone, 1)
        return self.now - began + conflicts


def add_mispredictions(samples: list[Sample], listing: Listing) -> None:
    """Each conditional branch is predicted to go the way that it mostly goes."""
    branches = {
        i
        for i, instruction in enumerate(listing.instructions)
        if thumb.CONDITIONAL_BRANCH.fullmatch(instruction.name.partition(".")[0])
    }
    for sample in samples:
        met: list[tuple[Step, int, bool]] = []
        lead = Counter[int]()  # It counts the times that a branch is taken, less the times that it is not.
        for step in sample.steps:
            indices = listing.indices(step)
            for branch in branches.intersection(indices):
                taken = branch == indices[-1]
                met.append((step, branch, taken))
                lead[branch] += step.times if taken else -step.times
        for step, branch, taken in met:
            if taken != (lead[branch] > 0):
                step.cycles += MISPREDICTION * step.times
