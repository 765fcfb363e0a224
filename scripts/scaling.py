"""Prints the CPU time and the peak memory that `tinsmith build` takes, as models grow."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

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
    Series("MiB a tensor", [2, 20, 200], [tflite.activations]),
]


def measure(arguments: argparse.Namespace, model: Path, goal: str) -> str:
    """One cell of a table. GNU time measures, since a child's peak would otherwise start from this process's size."""
    with TemporaryDirectory() as folder:
        caps = ["prlimit", f"--as={MEMORY_CAP}", f"--cpu={arguments.seconds}"]
        build = [arguments.tool, "build", model, "--target", arguments.target, "-o", folder, *FLAGS[goal]]
        finished = subprocess.run(["time", "-qf", "%U %S %M", *caps, *build], capture_output=True, text=True)
    *messages, figures = finished.stderr.splitlines()
    user, system, kibibytes = map(float, figures.split())
    cell = f"{user + system:.1f} s, {kibibytes / 1024:.0f} MiB"
    if finished.returncode == 0 or any("the model needs at least" in message for message in messages):
        return cell
    print(f"{model.name}, {goal}:", *messages, file=sys.stderr)
    return f"{'refused' if finished.returncode == 1 else 'stopped'} at {cell}"


def rows(arguments: argparse.Namespace, series: Series, generate: Generator, folder: Path) -> list[list[str]]:
    kind = generate.__module__.rpartition(".")[2]
    name, models = f"{kind} {generate.__name__}", []
    goals = [goal for goal in FLAGS if re.search(arguments.only, f"{name} {goal}")]
    for size in series.sizes if goals else []:
        model = folder / f"{kind}_{generate.__name__}_{size}.{EXTENSIONS[kind]}"
        if size <= arguments.up_to and not model.exists():
            model.write_bytes(generate(size))
        models.append(model if size <= arguments.up_to else None)
    return [[name, goal, *(measure(arguments, model, goal) if model else "" for model in models)] for goal in goals]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default=Path("target/release/tinsmith"))
    parser.add_argument("--target", default="cortex-m4f")
    parser.add_argument("--only", default="", metavar="REGEX", help='the rows to run, as in "onnx wide (speed|ram)"')
    parser.add_argument("--up-to", type=int, default=sys.maxsize, metavar="SIZE", help="leave out larger sizes")
    parser.add_argument("--seconds", type=int, default=300, help="the CPU time after which a build is stopped")
    parser.add_argument("--models", type=Path, default=Path("target/scaling"), help="where the models are kept")
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    for series in SERIES:
        print("\n| Model | Goal |", *(f"{size:,} {series.unit} |" for size in series.sizes))
        print("|---" * (2 + len(series.sizes)) + "|")
        for generate in series.generators:
            for row in rows(arguments, series, generate, arguments.models):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
