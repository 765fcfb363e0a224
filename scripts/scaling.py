"""Prints the CPU time and the peak memory that `tinsmith build` takes, as models grow."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/generators"))

from scalegen import onnx, stablehlo, tflite

Generator = Callable[[int], bytes]

EXTENSIONS = {"tflite": "tflite", "onnx": "onnx", "stablehlo": "mlir"}
MEMORY_CAP = 4 << 30
FLAGS = {
    "speed": ["--optimize", "speed"],
    "ram": ["--optimize", "ram"],
    "flash": ["--optimize", "flash"],
    # Nothing fits, so the search builds every plan before it refuses.
    "limit": ["--ram-limit", "1"],
}
UNDER_EVERY_GOAL = ["tflite convolutions", "onnx wide", "stablehlo dense", "tflite activations"]
"""Unless more is asked for, the other models and the largest sizes are built for speed alone."""


@dataclass(frozen=True)
class Series:
    unit: str
    sizes: Sequence[int]
    generators: Sequence[Generator]


SERIES = [
    Series(
        "layers",
        [100, 1000, 10000],
        [
            *(tflite.convolutions, tflite.dense, tflite.wide),
            *(onnx.convolutions, onnx.elementwise, onnx.wide),
            *(stablehlo.dense, stablehlo.elementwise, stablehlo.wide),
        ],
    ),
    Series("MB of weights", [4, 40], [tflite.weights, onnx.weights, stablehlo.weights]),
    Series("MiB per tensor", [2, 20, 200], [tflite.activations]),
]


def measure(arguments: argparse.Namespace, model: Path, goal: str) -> tuple[str, str]:
    """The time's cell and the memory's.

    GNU time measures, since a child's peak would otherwise start from this process's size.
    """
    with TemporaryDirectory() as folder:
        caps = ["prlimit", f"--as={MEMORY_CAP}", f"--cpu={arguments.seconds}"]
        build = [arguments.tool, "build", model, "--target", arguments.target, "-o", folder, *FLAGS[goal]]
        finished = subprocess.run(["time", "-qf", "%U %S %M", *caps, *build], capture_output=True, text=True)
    *messages, figures = finished.stderr.splitlines()
    user, system, kibibytes = map(float, figures.split())
    time, memory = f"{user + system:.1f}", f"{kibibytes / 1024:,.0f}"
    if finished.returncode == 0 or any("the model needs at least" in message for message in messages):
        return time, memory
    print(f"{model.name}, {goal}:", *messages, file=sys.stderr)
    return f"{'refused' if finished.returncode == 1 else 'stopped'} at {time}", memory


def is_wanted(arguments: argparse.Namespace, name: str, goal: str, size: int) -> bool:
    is_quick = goal == "speed" or (name in UNDER_EVERY_GOAL and size <= 1000)
    return size <= arguments.up_to and (
        re.search(arguments.only, f"{name} {goal}") is not None if arguments.only else is_quick
    )


def print_rows(arguments: argparse.Namespace, generate: Generator, sizes: Sequence[int], folder: Path) -> None:
    kind = generate.__module__.rpartition(".")[2]
    name = f"{kind} {generate.__name__}"

    def cells(goal: str, size: int) -> tuple[str, str]:
        model = folder / f"{kind}_{generate.__name__}_{size}.{EXTENSIONS[kind]}"
        if not model.exists():
            model.write_bytes(generate(size))
        return measure(arguments, model, goal)

    for goal in FLAGS:
        pairs = [cells(goal, size) if is_wanted(arguments, name, goal, size) else ("", "") for size in sizes]
        times, memories = zip(*pairs, strict=True)
        if any(times):
            print(f"| {name} | {goal} |", " | ".join(times + memories), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default=Path("target/release/tinsmith"))
    parser.add_argument("--target", default="cortex-m4f")
    parser.add_argument("--only", metavar="REGEX", help='the rows to run in full, as in "onnx wide ram"; "." is all')
    parser.add_argument("--up-to", type=int, default=sys.maxsize, metavar="SIZE", help="leave out larger sizes")
    parser.add_argument("--seconds", type=int, default=300, help="the CPU time after which a build is stopped")
    arguments = parser.parse_args()
    print("Time is in seconds, and memory in MiB.")
    with TemporaryDirectory() as folder:
        for series in SERIES:
            columns = [f"{figure}, {size:,} {series.unit} |" for figure in ("Time", "Memory") for size in series.sizes]
            print("\n| Model | Goal |", *columns)
            print("|---|---|" + "--:|" * len(columns))
            for generate in series.generators:
                print_rows(arguments, generate, series.sizes, Path(folder))


if __name__ == "__main__":
    main()
