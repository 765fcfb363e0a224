"""What a Thumb instruction reads and writes. Timing is left to each core."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .listing import Instruction

OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]!?|[^,\s][^,]*")
REGISTER = re.compile(r"\b(?:[rsdq]\d+|sp|lr)\b")
CONDITIONAL_BRANCH = re.compile(r"b(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)|cbn?z")
BRANCH = re.compile(rf"b|bl|blx|bx|tb[bh]|le|letp|{CONDITIONAL_BRANCH.pattern}")
IF_THEN = re.compile(r"it[te]*")
LOAD = re.compile(r"v?(ld|pop)|pld")
STORE = re.compile(r"v?(st|push)")
COMPARE = re.compile(r"cmp|cmn|tst|teq|vcmp|vpt|vctp|pld")
LONG_SHIFT = r"(asr|ls[lr]|[su]q?r?sh[lr])l$"
TWO_RESULTS = re.compile(rf"ldrd|[su]m(ull|lal|lsl)|umaal|{LONG_SHIFT}|vr?ml[as]l|vaddlv|v[id]w?dup")
ACCUMULATES = re.compile(r"[su]ml[as]l|umaal|v(fn?m|n?ml)[as]s?[te]?$|vcmla|vqr?dmla|v(r?ml|add).*vh?a")
# These keep part of their destination, so they also read it.
MERGES = re.compile(rf"movt|bf[ic]|{LONG_SHIFT}|vs[lr]i|vins|v.*(mov|shr)u?n[bt]|vm(ax|in)(nm)?a?v")
ADDS_FOURTH = re.compile(r"ml[as]|smm?l[as]|usada8")
SHORT_FORM = re.compile(r"(add|adc|sub|sbc|mul|and|orr|eor|bic|lsl|lsr|asr|ror)s?")  # "add r0, r1" reads r0.
SETS_FLAGS = re.compile(rf"cmp|cmn|tst|teq|vmrs|({SHORT_FORM.pattern}|mov|mvn|rsb|orn)s")


@dataclass(frozen=True)
class Operation:
    name: str  # The condition and the suffixes are removed.
    suffix: str  # Examples are "w" and "s32.f32".
    operands: tuple[str, ...]
    size: int
    conditional: bool
    writes: tuple[str, ...]
    reads: tuple[str, ...]
    sums: tuple[str, ...]  # Accumulators are read only to be added to.
    address: tuple[str, ...]
    stepped: tuple[str, ...]  # This holds the base register, if it is written back.

    def named(self, prefix: str | re.Pattern[str]) -> bool:
        return bool(re.match(prefix, self.name))

    @property
    def shifted(self) -> bool:
        return bool(self.operands) and self.operands[-1].startswith(("lsl", "lsr", "asr", "ror", "rrx"))

    @property
    def words(self) -> int:
        """How many registers a load or store moves."""
        return len(self.reads if self.named(STORE) else self.writes)


def registers(*operands: str) -> tuple[str, ...]:
    """Wide floating-point and vector registers are given as the single ones that they overlay."""
    found: list[str] = []
    for name in REGISTER.findall(" ".join(operands)):
        width = {"d": 2, "q": 4}.get(name[0])
        found += [f"s{int(name[1:]) * width + i}" for i in range(width)] if width else [name]
    return tuple(found)


def result_count(name: str, operands: list[str]) -> int:
    if STORE.match(name) or COMPARE.match(name) or BRANCH.fullmatch(name):
        return 0
    pair = name == "vmov" and len(operands) > 2 and not operands[0].startswith("d")
    return 2 if pair or TWO_RESULTS.match(name) else 1


@functools.cache
def decode(instruction: Instruction, conditional: bool) -> Operation:
    name, _, suffix = instruction.name.partition(".")
    name = name[:-2] if conditional else name
    operands = OPERAND.findall(instruction.operands)
    data, place = operands, []
    if name.endswith(("push", "pop")):
        place = ["sp!"]
    elif re.match("v?(ld|st)m", name):
        data, place = operands[1:], operands[:1]
    elif at := [i for i, operand in enumerate(operands) if operand.startswith("[")]:
        data, place = operands[: at[0]], operands[at[0] :]

    count = result_count(name, data)
    writes, reads, address = registers(*data[:count]), registers(*data[count:]), registers(*place)
    sums: tuple[str, ...] = ()
    if ACCUMULATES.match(name):
        sums = writes
    elif ADDS_FOURTH.match(name):
        reads, sums = reads[:2], reads[2:]
    elif MERGES.match(name) or (SHORT_FORM.fullmatch(name) and len(data) == 2):
        reads += writes
    writes += ("flags",) if SETS_FLAGS.fullmatch(name) else ()
    stepped = address[:1] if len(place) > 1 or "!" in "".join(place) else ()
    return Operation(
        name, suffix, tuple(operands), instruction.size, conditional, writes, reads, sums, address, stepped
    )


def operations(code: list[Instruction]) -> Iterator[Operation]:
    covered = 0  # The last IT instruction still covers this many.
    for instruction in code:
        yield decode(instruction, covered > 0)
        covered = len(instruction.name) - 1 if IF_THEN.fullmatch(instruction.name) else max(covered - 1, 0)
