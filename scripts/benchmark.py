"""Prints what models cost on emulated boards, then times them on this computer beside LiteRT with XNNPACK."""

import argparse
import ctypes
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from modelgen.file import Array

BOARDS = ["mps2-an386", "mps3-an547", "virt-rv32imc"]
ROUNDS = 21
RUNS_IN_A_ROUND = 50


def execute(*command: object) -> str:
    """What the command printed. If it fails, so does the benchmark."""
    finished = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if finished.returncode != 0:
        sys.exit(f"{' '.join(finished.args)} failed:\n{finished.stderr}")
    return finished.stdout


class Model:
    """A TFLite file, loaded into LiteRT on one thread, with a seeded input."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.parent.name if path.stem == "model" else path.stem
        self.litert = Interpreter(model_path=str(path), num_threads=1)
        self.litert.allocate_tensors()
        # XNNPACK is the only delegate that LiteRT applies unasked.
        if all(node["op_name"] != "DELEGATE" for node in self.litert._get_ops_details()):
            sys.exit(f"{path}: LiteRT gave no part of it to XNNPACK")
        random = np.random.default_rng(0)
        self.ports = self.litert.get_input_details()
        self.inputs: list[Array] = [
            random.integers(-128, 128, port["shape"]).astype(port["dtype"]) for port in self.ports
        ]


@dataclass(frozen=True)
class Compiler:
    tool: Path
    goal: str

    def __call__(self, command: str, model: Model, *arguments: object) -> str:
        return execute(self.tool, command, model.path, "--optimize", self.goal, *arguments)


@dataclass(frozen=True)
class Runtime:
    fill_inputs: Callable[[], None]
    run: Callable[[], object]

    def time_round(self) -> float:
        """The median microseconds of a run. A run may overwrite its inputs, so each gets them afresh, off the clock."""
        times = []
        for _ in range(RUNS_IN_A_ROUND):
            self.fill_inputs()
            start = time.perf_counter_ns()
            self.run()
            times.append(time.perf_counter_ns() - start)
        return median(times) / 1000


def litert(model: Model) -> Runtime:
    def fill_inputs() -> None:
        for port, array in zip(model.ports, model.inputs, strict=True):
            model.litert.set_tensor(port["index"], array)

    return Runtime(fill_inputs, model.litert.invoke)


def aligned_bytes(size: int, alignment: int) -> Array:
    block = np.zeros(size + alignment, np.uint8)
    return block[-block.ctypes.data % alignment :][:size]


def tinsmith(compiler: Compiler, model: Model) -> Runtime:
    """The `host` library, loaded into this process."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        compiler("build", model, "--target", "host", "--name", "net", "--out", folder)
        execute("cc", "-shared", "-Wl,--undefined=net_run", folder / "libnet.a", "-o", folder / "net.so")
        library = ctypes.CDLL(str(folder / "net.so"))
        manifest = json.loads((folder / "net.json").read_text())
    arena, state = (aligned_bytes(manifest["ram"][part], manifest["ram"]["align"]) for part in ("arena", "state"))
    # Each pointer keeps its array alive.
    arena_pointer, state_pointer = (block.ctypes.data_as(ctypes.c_void_p) for block in (arena, state))
    library.net_reset(state_pointer)

    def fill_inputs() -> None:
        for port, array in zip(manifest["inputs"], model.inputs, strict=True):
            arena[port["offset"] :][: port["size"]] = array.reshape(-1).view(np.uint8)

    return Runtime(fill_inputs, lambda: library.net_run(arena_pointer, state_pointer))


def figure(pattern: str, report: str) -> int:
    found = re.search(pattern.replace("#", "([0-9,]+)"), report)
    if found is None:
        sys.exit(f"expected {pattern!r} in:\n{report}")
    return int(found[1].replace(",", ""))


def print_costs(compiler: Compiler, models: Sequence[Model], board: str) -> None:
    print(f"\n{board}: instructions counted on QEMU, which are not a chip's cycles; RAM and flash in bytes")
    print(f"{'':24}{'MACs':>12}{'instructions':>14}{'per MAC':>9}{'RAM':>10}{'flash':>10}")
    for model in models:
        with TemporaryDirectory() as folder:
            files = [Path(folder, f"{index}.npy") for index in range(len(model.inputs))]
            for file, array in zip(files, model.inputs, strict=True):
                np.save(file, array)
            report = compiler("run", model, "--board", board, *(f"--input={file}" for file in files))
        macs, count, ram, flash = (figure(each, report) for each in ("MACs +#", "# instructions", "RAM +#", "flash +#"))
        print(f"{model.name:24}{macs:12,}{count:14,}{count / max(macs, 1):9.2f}{ram:10,}{flash:10,}", flush=True)


def print_times(compiler: Compiler, models: Sequence[Model]) -> None:
    print(f"\nhost, beside LiteRT {version('ai-edge-litert')} with XNNPACK on one thread: microseconds for a run")
    print(f"Medians of {ROUNDS} interleaved rounds. Each time includes a call from Python. Above 1, we are faster.")
    print(f"{'':24}{'LiteRT':>12}{'Tinsmith':>14}{'ratio':>9}")
    ratios = []
    for model in models:
        runtimes = litert(model), tinsmith(compiler, model)
        rounds = [[runtime.time_round() for runtime in runtimes] for _ in range(ROUNDS)]
        theirs, ours = (median(times) for times in zip(*rounds, strict=True))
        ratios.append(theirs / ours)
        print(f"{model.name:24}{theirs:12,.1f}{ours:14,.1f}{ratios[-1]:9.2f}", flush=True)
    print(f"{'geometric mean':50}{geometric_mean(ratios):9.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="TFLite files")
    parser.add_argument("--tool", type=Path, required=True, help="the tinsmith command")
    parser.add_argument("--board", action="append", help=f"may be given again (default: {', '.join(BOARDS)})")
    parser.add_argument("--optimize", default="speed", metavar="GOAL", help="as for tinsmith build")
    arguments = parser.parse_args()
    compiler, models = Compiler(arguments.tool, arguments.optimize), [Model(path) for path in arguments.models]
    for board in arguments.board or BOARDS:
        # This computer counts no instructions, and is timed in any case.
        if board != "host":
            print_costs(compiler, models, board)
    print_times(compiler, models)


if __name__ == "__main__":
    main()
