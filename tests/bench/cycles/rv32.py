"""A small RISC-V core: in order, one instruction a cycle, with no branch prediction.

Loads, branches, jumps and division follow OpenHW's CV32E40P user manual. The multiplier takes two stages, and the
FPU three. The vector unit works through one 128-bit register a cycle.
"""

import functools
import math
import re
from dataclasses import dataclass, field

from .listing import Instruction
from .pipeline import Clock

TAKEN_BRANCH, JUMP = 2, 1
DIVIDE = 19  # The CV32E40P takes 3 to 35.
VECTOR_BITS = 128
REGISTER = re.compile(r"\b(?:f?[tsa]\d+|ra|sp|gp|tp)\b")
VECTOR_TYPE = re.compile(r"\be(\d+), m(f?)(\d)")
VECTOR_MEMORY = re.compile(r"v[ls](s|[uo]x|)(?:seg(\d))?ei?(\d+)(?:ff)?\.v")
WHOLE_REGISTERS = re.compile(r"v(?:l|s|mv)(\d)r")


@dataclass(frozen=True)
class Operation:
    writes: tuple[str, ...]
    reads: tuple[str, ...]
    latency: int
    issue: int


@functools.cache
def decode(instruction: Instruction) -> Operation:
    name = instruction.name
    first, _, others = instruction.operands.partition(",")
    if re.fullmatch(r"f?s[bhwd]|b.*|jr|jalr", name):  # Stores and jumps write nothing that can stall.
        first, others = "", instruction.operands
    writes, reads = tuple(REGISTER.findall(first)), tuple(REGISTER.findall(others))
    if re.match("div|rem|fdiv|fsqrt", name):
        return Operation(writes, reads, DIVIDE, DIVIDE)
    latency = 2 if re.fullmatch("f?l[bhwd]u?|mul.*", name) else 3 if re.match("fn?m?(add|sub|ul)|fcvt", name) else 1
    return Operation(writes, reads, latency, 1)


@dataclass
class Core:
    now: int = 0
    ready: Clock = field(default_factory=Clock)
    element_bits: int = 8
    group: float = 1  # This is LMUL, the number of registers in a group.

    def vector_cycles(self, name: str) -> float:
        """A cycle for each register of the widest operand, or one for each element where they go singly."""
        elements = self.group * VECTOR_BITS / self.element_bits
        if whole := WHOLE_REGISTERS.match(name):
            return int(whole[1])
        if memory := VECTOR_MEMORY.fullmatch(name):
            scattered, fields, bits = memory[1], int(memory[2] or 1), int(memory[3])
            return fields * (elements if scattered else math.ceil(elements * bits / VECTOR_BITS))
        if re.match(r"vf?r?div|vrem|vfsqrt|vfw?redosum", name):
            return elements
        if re.fullmatch(r"vf?mv\.(.\.s|s\..)|.*\.mm?|v[ls]m\.v|vm(clr|set|not|mv)\.m", name):
            return 1  # It works on one element, or on a mask.
        return self.group * (2 if re.match(r"vf?w(?!red)|vn(sr|clip|cvt)|vfncvt", name) else 1)

    def run(self, code: list[Instruction]) -> float:
        began = self.now
        for instruction in code:
            op = decode(instruction)
            start = max(self.now, self.ready.latest(op.reads))
            self.now = start + op.issue
            if instruction.name.startswith("vset"):
                if setting := VECTOR_TYPE.search(instruction.operands):
                    self.element_bits = int(setting[1])
                    self.group = 1 / int(setting[3]) if setting[2] else int(setting[3])
            elif instruction.name.startswith("v"):
                self.now = start + math.ceil(self.vector_cycles(instruction.name))
            self.ready.mark(op.writes, start + op.latency)
        self.now += TAKEN_BRANCH if code[-1].name.startswith("b") else JUMP
        return self.now - began
