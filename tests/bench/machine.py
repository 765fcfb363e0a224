"""Links a bare-metal program for an emulated core, and runs it under the meter."""

import json
import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .shell import Failure, call

HERE = Path(__file__).resolve().parent
HARNESS = HERE / "harness"
WARNINGS = ("-Wall", "-Wextra", "-Werror")

# harness/start.h defines these statuses.
EXITS = {
    70: "the core trapped. The model may be too large for the emulated machine",
    71: "the model returned an error status. It may need samples of your own, from --input",
    72: "the model wrote outside its memory",
}

# An entry point has a second symbol with this ending, and the meter may report either.
PAIRING = re.compile(r"_[0-9a-f]+_needs_the_library_built_with_this_header$")


@dataclass(frozen=True)
class Function:
    name: str
    cycles: int
    instructions: int


@dataclass(frozen=True)
class Sample:
    misses: int
    functions: list[Function]
    """The one with the most cycles comes first."""

    @classmethod
    def read(cls, sample: dict[str, Any]) -> Self:
        functions = [Function(**each | {"name": PAIRING.sub("", each["name"])}) for each in sample["functions"]]
        return cls(sample["misses"], sorted(functions, key=lambda function: -function.cycles))

    @property
    def cycles(self) -> int:
        return sum(function.cycles for function in self.functions)

    @property
    def instructions(self) -> int:
        return sum(function.instructions for function in self.functions)


@dataclass(frozen=True)
class Machine:
    """A table of machines.toml."""

    target: str
    cc: str
    qemu: str
    memory: list[int]

    def link(self, image: Path, main: Path, *more: str | Path) -> None:
        """Compiles `main` with the start-up code and any further arguments, in the image's folder."""
        cc = shlex.split(self.cc)
        flags = ["-O1", "-ffreestanding", "-nostdlib", "-ffunction-sections", *WARNINGS, "-I.", f"-I{HARNESS}"]
        gnu = ["-lgcc", "-Wl,--no-warn-rwx-segments"] if cc[0].endswith("gcc") else []
        places = [f"-Wl,--defsym={name}={at}" for name, at in zip(("BOOT", "CODE", "DATA"), self.memory, strict=True)]
        layout = [f"-T{HARNESS / 'image.ld'}", *places, "-Wl,--gc-sections,--fatal-warnings"]
        call([*cc, *flags, main, HARNESS / "start.c", *more, *gnu, *layout, "-o", image], image.parent)

    def run(self, image: Path, meter: Path) -> list[Sample]:
        """Runs the image in its folder, under meter.rs. Each pair of meter_start() and meter_stop() is a sample."""
        quiet = ["-nographic", "-monitor", "none", "-serial", "none", "-nic", "none"]
        qemu = [*shlex.split(self.qemu), *quiet, "-semihosting", "-kernel", image.name]
        samples = json.loads(call([meter, self.target, image.name, *qemu], image.parent, reasons=EXITS).stdout)
        if not samples:
            raise Failure("the meter recorded no run")
        return [Sample.read(sample) for sample in samples]


MACHINES = {
    target: Machine(target, **table) for target, table in tomllib.loads((HERE / "machines.toml").read_text()).items()
}
