"""Finds the models to measure, and builds their bundles."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .shell import Failure, call

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/digits/digits.tflite"
NETWORK_GENERATOR = ROOT / "tests/generators/make_networks.py"
SUFFIXES = (".tflite", ".onnx", ".mlir")

Json = dict[str, Any]


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    sample_files: Sequence[Path]
    """With none, the inputs are random."""


@dataclass(frozen=True)
class Compiler:
    tool: Path
    flags: Sequence[str] = ()

    def build(self, model: Model, target: str, folder: Path) -> Json:
        """Writes a bundle named `model` into the folder, and returns its manifest."""
        call([self.tool, "build", model.path, "--target", target, "--name", "model", "--out", folder, *self.flags])
        manifest: Json = json.loads((folder / "model.json").read_text())
        if manifest["cores"] > 1:
            raise Failure("the benchmark runs one core. For two, use `tinsmith profile --board virt-rv32imac-dual`")
        if manifest["weights"]:
            raise Failure("the benchmark needs the weights in the library. Leave out `--weights external`")
        if manifest["fast"] or any(port["offset"] is None for port in manifest["inputs"]):
            raise Failure("the benchmark gives only an arena. For `--feed` and `--fast-ram`, use `tinsmith profile`")
        return manifest


def own_models(folder: Path) -> list[Path]:
    """Writes the generated networks into the folder, and returns it with the example."""
    call([sys.executable, NETWORK_GENERATOR, folder])
    return [EXAMPLE, folder]


def model_files(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    if not place.is_dir():
        raise Failure(f"there is no file or folder {place}")
    if found := sorted(path for path in place.rglob("*") if path.suffix in SUFFIXES and path.is_file()):
        return found
    raise Failure(f"{place} has no model: no name in it ends with {', '.join(SUFFIXES)}")


def samples_beside(path: Path) -> list[Path]:
    candidates = [path.with_suffix(".npy"), path.with_suffix(".npz")]
    # The fixtures and the generated networks each have a folder with model.* and inputs.bin.
    if path.stem == "model":
        candidates.append(path.with_name("inputs.bin"))
    return [file for file in candidates if file.is_file()][:1]


def find(places: Sequence[Path], sample_files: Sequence[Path] = ()) -> list[Model]:
    """The models among these files and in these folders. Any `sample_files` replace the samples beside each."""
    paths = [path for place in places for path in model_files(place)]
    names = [path.absolute().parent.name if path.stem == "model" else path.stem for path in paths]
    uses = Counter(names)
    return [
        Model(name if uses[name] == 1 else str(path), path, sample_files or samples_beside(path))
        for name, path in zip(names, paths, strict=True)
    ]
