"""Links a bare-metal program for an emulated core, and runs it under the meter."""

import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import cycles
from .cycles.trace import Sample
from .shell import call

HERE = Path(__file__).resolve().parent
HARNESS = HERE / "harness"
WARNINGS = ("-Wall", "-Wextra", "-Werror")

# harness/start.h defines these statuses.
EXITS = {
    70: "the core trapped. The model may be too large for the emulated machine",
    71: "the model returned an error status. It may need samples of your own, from --input",
    72: "the model wrote outside its memory",
}


def build_meter(folder: Path) -> Path:
    meter = folder / "meter.so"
    call(["cc", "-O2", "-shared", "-fPIC", *WARNINGS, *sorted(HERE.glob("meter/*.c")), "-o", meter])
    return meter


@dataclass(frozen=True)
class Machine:
    """A table of machines.toml."""

    cc: str
    qemu: str
    memory: list[int]
    cycle_model: str

    def link(self, image: Path, main: Path, *more: str | Path) -> None:
        """Compiles `main` with the start-up code and any further arguments, in the image's folder."""
        cc = shlex.split(self.cc)
        flags = ["-O1", "-ffreestanding", "-nostdlib", "-ffunction-sections", *WARNINGS, "-I.", f"-I{HARNESS}"]
        gnu = ["-lgcc", "-Wl,--no-warn-rwx-segments"] if cc[0].endswith("gcc") else []
        places = [f"-Wl,--defsym={name}={at}" for name, at in zip(("BOOT", "CODE", "DATA"), self.memory, strict=True)]
        layout = [f"-T{HARNESS / 'image.ld'}", *places, "-Wl,--gc-sections,--fatal-warnings"]
        call([*cc, *flags, main, HARNESS / "start.c", *more, *gnu, *layout, "-o", image], image.parent)

    def run(self, image: Path, meter: Path) -> list[Sample]:
        """Runs the image in its folder. Each pair of meter_start() and meter_stop() gives one sample."""
        quiet = ["-nographic", "-monitor", "none", "-serial", "none", "-nic", "none"]
        plugin = f"{meter}{cycles.meter_options(self.cycle_model)}"
        command = [*shlex.split(self.qemu), *quiet, "-semihosting", "-kernel", image.name, "-plugin", plugin]
        log = call(command, image.parent, reasons=EXITS).stderr
        return cycles.timed_samples(self.cycle_model, log, image)


MACHINES = {target: Machine(**table) for target, table in tomllib.loads((HERE / "machines.toml").read_text()).items()}
