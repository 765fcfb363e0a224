"""Checks the meter and each cycle model on loops whose cost is worked out below, then measures the example."""

import json
import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from . import emulated, models
from .machine import MACHINES
from .shell import call

# `cargo test` builds both programs.
BUILT = models.ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
TINSMITH, METER = BUILT / "tinsmith", BUILT / "examples/meter"
SAMPLE = models.EXAMPLE.with_name("seven.npy")

# The two runs differ by 100 iterations, so subtracting one from the other removes the cost of the call.
MAIN = """
#include "start.h"
void loop(long iterations, long *data);
static long data[8];
int main(void) {
    for (volatile long iterations = 100; iterations <= 200; iterations += 100) {
        meter_start();
        loop(iterations, data);
        meter_stop();
    }
    return 0;
}
"""
THUMB = ".syntax unified; .thumb; .thumb_func; loop:"
PRODUCT = f"{THUMB} 1: ldr r2, [r1]; ldr r3, [r1, #4]; mla r12, r2, r3, r12; subs r0, #1; bne 1b; bx lr"
CHAIN = "loop: 1: mul w2, w2, w2; mul w2, w2, w2; subs x0, x0, #1; b.ne 1b; ret"


class Iteration(NamedTuple):
    instructions: int
    cycles: int
    misses: int = 0


LOOPS = [
    # A load, a store and a taken branch take 2 cycles each.
    ("cortex-m0plus", f"{THUMB} 1: ldr r2, [r1]; str r2, [r1]; subs r0, #1; bne 1b; bx lr", Iteration(4, 7)),
    # The loads take 2 and 1, and the branch 3. `mla` takes 2 on the M3, and 1 on the M4.
    ("cortex-m3", PRODUCT, Iteration(5, 9)),
    ("cortex-m4f", PRODUCT, Iteration(5, 8)),
    # The loop is 64 lines of a cache that holds 32, so every line misses.
    (
        "cortex-m4f",
        f".balign 32; {THUMB} 1: .rept 1021; nop; .endr; subs r0, #1; bne.w 1b; bx lr",
        Iteration(1023, 1025, misses=64),
    ),
    # The loads pair. `mla` waits a cycle for them and pairs with `subs`. The branch is predicted.
    ("cortex-m7", PRODUCT, Iteration(5, 4)),
    # The load and the product overlap in two pipes, and `le` is free.
    (
        "cortex-m55",
        f"{THUMB} push {{lr}}; dls lr, r0; 1: vldrb.8 q0, [r1]; vmlava.s8 r2, q0, q1; le lr, 1b; pop {{pc}}",
        Iteration(3, 2),
    ),
    # The load and the multiply each stall the next instruction, and the branch adds 2.
    (
        "rv32imc",
        "loop: 1: lw a2, 0(a1); mul a2, a2, a2; add a3, a3, a2; addi a0, a0, -1; bnez a0, 1b; ret",
        Iteration(5, 9),
    ),
    # The load fills two registers, and the widening multiply four.
    (
        "rv32gcv",
        ".option arch, +v; loop: vsetvli a2, zero, e8, m2, ta, ma;"
        "1: vle8.v v2, (a1); vwmul.vv v4, v2, v2; addi a0, a0, -1; bnez a0, 1b; ret",
        Iteration(4, 10),
    ),
    # The A55 issues in order: the second multiply after 3 cycles, `subs` after 1 more, and the branch after 3 more.
    ("cortex-a53", CHAIN, Iteration(4, 7)),
    # The N1 does the rest out of order, so only the multiplies count, at 2 cycles each.
    ("cortex-a76", CHAIN, Iteration(4, 4)),
]

# A board for each model of a core.
BOARDS = {
    "cortex-m0plus": "microbit-large",
    "cortex-m3": "mps2-an385",
    "cortex-m4f": "mps2-an386",
    "cortex-m7": "mps2-an500",
    "cortex-m55": "mps3-an547",
    "rv32gcv": "virt-rv32gcv",
    "cortex-a53": "virt-cortex-a53",
    "cortex-a76": "virt-cortex-a76",
}


def measure_example(target: str, folder: Path) -> emulated.Cost:
    [model] = models.find([models.EXAMPLE.parent], [SAMPLE])
    return emulated.measure(models.Compiler(TINSMITH), model, target, METER, folder)


class Bench(unittest.TestCase):
    scratch: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.scratch = Path(cls.enterClassContext(TemporaryDirectory()))

    def time_loop(self, index: int) -> list[float]:
        target, assembly, _ = LOOPS[index]
        folder, machine = self.scratch / str(index), MACHINES[target]
        folder.mkdir()
        (folder / "main.c").write_text(MAIN)
        (folder / "loop.s").write_text(f".text; .global loop; {assembly}\n")
        machine.link(folder / "loop.elf", folder / "main.c", "loop.s")
        short, long = machine.run(folder / "loop.elf", METER)
        return [(getattr(long, figure) - getattr(short, figure)) / 100 for figure in Iteration._fields]

    def test_each_loop_costs_what_its_core_charges(self) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            measured = list(pool.map(self.time_loop, range(len(LOOPS))))
        for (target, _, expected), figures in zip(LOOPS, measured, strict=True):
            with self.subTest(target):
                # The first run finds the cache cold, which moves the misses by a few hundredths.
                self.assertEqual([*figures[:2], round(figures[2])], list(expected))

    def test_the_example_is_run_on_its_sample_and_agrees_with_its_manifest(self) -> None:
        folder = self.scratch / "digits"
        cost = measure_example("cortex-m4f", folder)
        manifest = json.loads((folder / "model.json").read_text())

        self.assertEqual(np.fromfile(folder / "outputs.bin", np.int8).argmax(), 7)
        # An M4 does at most two products in an instruction.
        self.assertGreater(cost.instructions, cost.macs / 2)
        self.assertGreater(cost.cycles, cost.instructions)
        self.assertEqual(sum(function.cycles for function in cost.functions), cost.cycles)
        self.assertEqual(cost.ram - cost.stack, manifest["ram"]["arena"])
        self.assertIn(cost.stack, range(1, manifest["ram"]["stack"] + 1))
        self.assertAlmostEqual(cost.flash, manifest["flash"]["total"], delta=64)

    def test_a_profile_gives_the_same_cycles_from_other_firmware(self) -> None:
        def both(target: str) -> tuple[int, int]:
            flags = ["--board", BOARDS[target], "--input", str(SAMPLE), "--json"]
            profile = json.loads(call([TINSMITH, "profile", models.EXAMPLE, *flags]).stdout)
            return profile["cycles"], measure_example(target, self.scratch / target).cycles

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for target, (profiled, measured) in zip(BOARDS, pool.map(both, BOARDS), strict=True):
                # Only the benchmark counts the call itself.
                self.assertAlmostEqual(profiled, measured, delta=measured / 100, msg=target)
