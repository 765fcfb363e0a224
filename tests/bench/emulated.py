"""Measures a model on an emulated core: its cycles, instructions, RAM, flash and fetch misses."""

import struct
from dataclasses import dataclass
from pathlib import Path

from . import samples
from .machine import HARNESS, MACHINES, Function, Machine
from .models import Compiler, Json, Model
from .shell import call


@dataclass(frozen=True)
class Cost:
    """docs/benchmark.md defines each figure."""

    macs: int
    samples: int
    cycles: int
    mean_cycles: int
    instructions: int
    ram: int
    stack: int
    flash: int
    misses: float
    functions: list[Function]


def ports_header(manifest: Json) -> str:
    lines = []
    for kind, ports in (("INPUTS", manifest["inputs"]), ("OUTPUTS", manifest["outputs"])):
        places = ", ".join(f"{{{port['offset']}, {port['size']}}}" for port in ports)
        lines.append(f"#define {kind} {places}\n")
    return "".join(lines)


def link(machine: Machine, image: Path, *defines: str) -> tuple[int, int]:
    """Links the harness with the bundle in the image's folder, and returns the image's bytes of flash and of RAM."""
    machine.link(image, HARNESS / "harness.c", HARNESS / "empty.c", "libmodel.a", *defines)
    text, data, bss = map(int, call(["size", image]).stdout.splitlines()[1].split()[:3])
    return text + data, data + bss


def measure(compiler: Compiler, model: Model, target: str, meter: Path, folder: Path) -> Cost:
    machine, image = MACHINES[target], folder / "image.elf"
    manifest = compiler.build(model, target, folder)
    inputs = samples.load(model.sample_files, manifest["inputs"])
    (folder / "inputs.bin").write_bytes(b"".join(data for sample in inputs for data in sample))
    (folder / "ports.h").write_text(ports_header(manifest))
    flash, ram = link(machine, image)
    harness_flash, harness_ram = link(machine, folder / "empty.elf", "-DEMPTY")

    runs = machine.run(image, meter)
    worst = max(runs, key=lambda run: run.cycles)
    arena, state, stack = struct.unpack("<3I", (folder / "sizes.bin").read_bytes())
    return Cost(
        macs=manifest["macs"],
        samples=len(runs),
        cycles=worst.cycles,
        mean_cycles=sum(run.cycles for run in runs) // len(runs),
        instructions=max(run.instructions for run in runs),
        ram=arena + state + stack + ram - harness_ram,
        stack=stack,
        flash=flash - harness_flash,
        misses=round(100 * worst.misses / worst.instructions, 2),
        functions=worst.functions,
    )
