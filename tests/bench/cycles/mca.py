"""AArch64 cores, by llvm-mca. A stretch costs what one more iteration would add if it ran in a loop."""

import re

from ..shell import Failure, call
from .listing import Instruction, Listing
from .trace import Sample

SHORTEST = 64  # A stretch of fewer instructions is timed over several iterations.
WARM_UP = 256  # At most this many instructions fill the pipeline first.
JUMPS = {"bl": "b", "blr": "br"}  # llvm-mca would charge a call 100 cycles.


def regions(code: list[Instruction], iterations: int) -> str:
    """A warm-up that ends as the code does, and then the same warm-up followed by the iterations."""
    lines = [f"{JUMPS.get(name, name)} {operands}\n" for name, operands, _ in code] * iterations
    warm_up = lines[-WARM_UP:]
    return "".join(f"# LLVM-MCA-BEGIN\n{''.join(part)}# LLVM-MCA-END\n" for part in (warm_up, warm_up + lines))


def estimate(samples: list[Sample], listing: Listing, *core: str) -> None:
    steps = [step for sample in samples for step in sample.steps]
    distinct = {step.stretch: step for step in steps}
    codes = {stretch: listing.code(step) for stretch, step in distinct.items()}
    iterations = {stretch: 1 + SHORTEST // len(code) for stretch, code in codes.items()}
    source = "".join(regions(code, iterations[stretch]) for stretch, code in codes.items())
    command = ["llvm-mca-22", "-mtriple=aarch64", *core, "-iterations=1", "-all-views=false", "-summary-view"]
    report = call(command, text=source)
    totals = [int(n) for n in re.findall(r"Total Cycles: +(\d+)", report.stdout)]
    if len(totals) != 2 * len(codes) or "error" in report.stderr:
        raise Failure(f"llvm-mca: {' '.join(report.stderr.split())[:400]}")
    added = {stretch: totals[2 * i + 1] - totals[2 * i] for i, stretch in enumerate(codes)}
    for step in steps:
        step.cycles = round(max(added[step.stretch] / iterations[step.stretch], 1) * step.times)
