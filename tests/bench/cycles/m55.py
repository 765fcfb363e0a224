"""Cortex-M55, with the pipes and latencies of LLVM's ARMScheduleM55.td.

A vector instruction holds one of three pipes for two cycles. The next instruction starts in the second of them
if it needs another pipe. Two 16-bit instructions issue together if one of them is simple.
"""

import functools
import re
from dataclasses import dataclass, field

from . import thumb
from .listing import Instruction
from .pipeline import Clock
from .thumb import Operation

REFILL = 2
DIVIDE = 7  # A real core takes 2 to 12.
SLOW_SCALAR = r"mul|ml[as]|sm|um|[su]sat|usad|u?q|[su]h?(add|sub|asx|sax)|[su]bfx|[su]xta|(asr|ls[lr])l|[su]q?r?sh[lr]"
MULTIPLIES = r"vmul|vml|vqr?dm|vrm(ul|l)|vaddl?v|vcm(la|ul)|vfm|vcvt|vrint"
NARROWS = r"v.*(mov|shr)u?n[bt]|vabav"
SLOW_INTEGER = r"v[qr]+shl|vrshr|vadc|vsbc"


@dataclass(frozen=True)
class Timing:
    latency: int = 1
    pipe: str = ""
    beats: int = 1  # It holds the pipe for this many cycles.
    issue: int = 1  # No other instruction starts for this many cycles.
    simple: bool = False


def memory_timing(op: Operation, vector: bool) -> Timing:
    if not vector:
        cycles = 1 + op.words // 2 if op.words > 2 else 1  # Two words move in a cycle.
        return Timing(cycles + 1, "memory", cycles, cycles)
    if len(op.address) < 4:
        return Timing(1, "memory", 2)
    # A gather or a scatter moves two lanes in a cycle.
    beats = 2 if op.suffix.endswith(("32", "64")) else 4 if op.suffix.endswith("16") else 8
    return Timing(beats, "memory", beats)


def vector_timing(op: Operation) -> Timing:
    real, immediate = "f" in op.suffix, op.operands[-1].startswith("#")
    if op.named(NARROWS):
        return Timing(3, "integer", 2)
    if op.named(MULTIPLIES) or (op.named("vmov[te]?$") and immediate):
        return Timing(2, "multiply", 2)
    if real and op.named("vadd|vsub") and not op.operands[-1].startswith("q"):
        return Timing(2, "multiply", 2)
    if real or op.named("vcmp|vpt") or (op.name == "vmov" and not op.operands[0].startswith("q")):
        return Timing(1, "multiply", 2)
    if op.named("vm(ax|in)a?v"):
        return Timing({"8": 4, "16": 3, "32": 2}[op.suffix[1:]], "integer", 2)
    return Timing(2 if op.named(SLOW_INTEGER) else 1, "integer", 2)


def float_timing(op: Operation) -> Timing:
    """Divisions and doubles are not pipelined."""
    double = op.suffix == "f64"
    if op.named("vdiv|vsqrt"):
        cycles = 30 if double else 9 if op.suffix == "f16" else 16
    elif double and op.named("vadd|vsub|vn?mul|vfn?m|vn?ml"):
        cycles = 15 if op.named("vadd|vsub") else 21 if op.named("vn?mul") else 24 if op.named("vf") else 36
    else:
        quick = op.named("vcmp|vmrs|vmsr") or (op.name == "vmov" and not op.operands[-1].startswith(("r", "lr")))
        return Timing(4 if op.named("vn?ml") else 1 if quick else 2, "multiply")
    return Timing(cycles, "multiply", cycles)


@functools.cache
def timing(op: Operation) -> Timing:
    vector = any(re.search(r"\bq\d", operand) for operand in op.operands)
    if op.named(thumb.LOAD) or op.named(thumb.STORE):
        return memory_timing(op, vector)
    if op.named("v") and not op.named("vctp|vpst|vpnot"):
        return vector_timing(op) if vector else float_timing(op)
    if op.named("[su]div"):
        return Timing(DIVIDE, issue=DIVIDE)
    if op.named(SLOW_SCALAR) or op.shifted:
        return Timing(2)
    counts = op.named("add|sub") and op.operands[-1].startswith("#")
    return Timing(simple=counts or op.named("nop|it|mov|[su]xt[bh]$") or bool(thumb.BRANCH.fullmatch(op.name)))


@dataclass
class Core:
    now: int = 0
    ready: Clock = field(default_factory=Clock)
    storable: Clock = field(default_factory=Clock)  # Some vector results reach a store a cycle early.

    def run(self, code: list[Instruction]) -> float:
        began = self.now
        alone: Timing | None = None  # This is the last instruction, while another may still pair with it.
        for op in thumb.operations(code):
            t = timing(op)
            pairs = alone is not None and op.size == 2 and (t.simple or alone.simple)
            data = self.storable if op.named(thumb.STORE) else self.ready
            start = max(self.now - pairs, data.latest(op.reads), self.ready.latest((*op.sums, *op.address, t.pipe)))
            if t.pipe:
                self.ready[t.pipe] = start + t.beats
            self.ready.mark(op.writes, start + t.latency)
            self.storable.mark(op.writes, start + (1 if t.latency == t.beats == 2 and not op.address else t.latency))
            self.ready.mark(op.stepped, start + 1)
            alone = t if op.size == 2 and t.issue == 1 and start >= self.now else None
            self.now = start + t.issue
        self.now += -1 if code[-1].name in ("le", "letp") else REFILL  # A low-overhead loop repeats for free.
        return self.now - began
