"""The plain objects that the module returns. Where one has `json`, that is all that the command's `--json` prints."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ._html import Bar, page, table
from ._program import Json
from ._samples import Array


@dataclass(frozen=True)
class Port:
    """An input or an output. It has a `scale` if one holds for the whole quantized tensor."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    scale: float | None
    zero_point: int

    def real(self, stored: ArrayLike) -> Array:
        """The real values that this port's elements stand for."""
        array = np.asarray(stored)
        return array if self.scale is None else (array.astype(np.float32) - self.zero_point) * np.float32(self.scale)

    @staticmethod
    def _of(port: Json) -> "Port":
        encoding = port["quantization"] or {}
        shape = tuple(port["shape"])
        return Port(port["name"], port["dtype"], shape, encoding.get("scale"), encoding.get("zero_point", 0))


@dataclass(frozen=True)
class Layer:
    """A node of the model. `name` is the model's own for it, and `label` is the one in Tinsmith's messages."""

    name: str
    label: str
    operator: str
    shapes: tuple[tuple[int, ...], ...]
    macs: int | None
    weights: int
    """The bytes of its constants, in the file that was loaded."""

    @staticmethod
    def _of(layer: Json) -> "Layer":
        outputs = layer["outputs"]
        name = layer["node_name"] or next((output["name"] for output in outputs), "") or layer["name"]
        shapes = tuple(tuple(output["shape"]) for output in outputs)
        return Layer(name, layer["name"], layer["operator"], shapes, layer["macs"], layer["weights"])


@dataclass(frozen=True)
class QuantizedLayer:
    name: str
    label: str
    precision: str
    snr_db: float | None
    """The signal-to-noise ratio of the worst output, if this layer alone is in integers."""
    reason: str | None
    """Why it has more bits than the search starts from, or stays in float."""


@dataclass(frozen=True)
class Trial:
    """One quantization that was scored on the held-out set."""

    min_snr: float
    score: float
    passed: bool


@dataclass(frozen=True)
class Quantization:
    """What quantizing did. The scores are those on the held-out set, if there was one."""

    samples: int
    min_snr: float
    snr_db: tuple[float, ...]
    """The signal-to-noise ratio of each output."""
    layers: tuple[QuantizedLayer, ...]
    json: Json = field(repr=False)
    score: float | None = None
    float_score: float | None = None
    trials: tuple[Trial, ...] = ()

    @staticmethod
    def _of(summary: Json, names: Mapping[str, str]) -> "Quantization":
        raised = {layer["name"]: layer for layer in summary["float_layers"] + summary["raised_layers"]}
        ratios = {layer["name"]: layer["snr_db"] for layer in summary["layers"]}
        finer = {layer["precision"] for layer in raised.values()}
        usual = {"precision": " or ".join(each for each in summary["integers"] if each not in finer), "reason": None}
        places = {label: at for at, label in enumerate(names)}
        layers = []
        for label in sorted(raised | ratios, key=lambda label: places.get(label, len(places))):
            choice = raised.get(label, usual)
            name = names.get(label, label)
            layers.append(QuantizedLayer(name, label, choice["precision"], ratios.get(label), choice["reason"]))
        # JSON has no infinity, which is the ratio where there is no noise.
        outputs = tuple(float("inf") if each["snr_db"] is None else each["snr_db"] for each in summary["outputs"])
        return Quantization(summary["samples"], summary["min_snr_db"], outputs, tuple(layers), summary)

    def _repr_html_(self) -> str:
        ratios = ", ".join(f"{ratio:.1f} dB" for ratio in self.snr_db) or "not measured"
        title = f"Quantized. Signal-to-noise ratio of the outputs: {ratios}"
        if self.score is not None:
            title += f". Held-out score: {self.score:.4g}, and {self.float_score:.4g} in float"
        rows = [(each.name, each.precision, each.snr_db, Bar(each.snr_db), each.reason) for each in self.layers]
        trials = [(each.min_snr, each.score, "passed" if each.passed else "failed") for each in self.trials]
        layers = table(["layer", "precision", "dB alone", "", ""], rows)
        return page(title, layers, table(["min_snr", "score", ""], trials))


@dataclass(frozen=True)
class Bundle:
    """A library and its header, on the disk. Sizes are in bytes, and `ram` counts the arena, state and stack."""

    name: str
    target: str
    ram: int
    flash: int
    folder: Path
    files: tuple[Path, ...]
    json: Json = field(repr=False)

    @staticmethod
    def _of(built: Json) -> "Bundle":
        folder, ram, flash = Path(built["folder"]).absolute(), built["ram"]["total"], built["flash"]["total"]
        files = tuple(folder / name for name in built["files"])
        return Bundle(built["name"], built["target"]["name"], ram, flash, folder, files, built)

    def _repr_html_(self) -> str:
        parts = [("RAM", part) for part in ("arena", "state", "stack")]
        parts += [("flash", part) for part in ("code", "constants", "helpers")]
        rows = [(memory, part, size := self.json[memory.lower()][part], Bar(size)) for memory, part in parts]
        title = f"{self.name} for {self.target}: {self.ram:,} bytes of RAM, {self.flash:,} of flash, in {self.folder}"
        return page(title, table(["memory", "part", "bytes", ""], rows))


@dataclass(frozen=True)
class Verification:
    """What a run on a board showed. It is true if it passed."""

    passed: bool
    failure: str | None
    board: str
    samples: int
    accuracy: float | None
    """A percentage, if there were labels."""
    json: Json = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    @staticmethod
    def _of(verdict: Json, failure: str | None) -> "Verification":
        accuracy = verdict["accuracy"] and verdict["accuracy"]["percent"]
        return Verification(verdict["passed"], failure, verdict["board"], verdict["samples"], accuracy, verdict)


@dataclass(frozen=True)
class LayerCost:
    """A layer's share of a run. It includes the layers inside it, and those that were fused into it."""

    name: str
    label: str
    kernels: tuple[str, ...]
    instructions: int | None
    cycles: int | None
    macs: int
    flash: int

    @staticmethod
    def _of(layer: Json, names: Mapping[str, str]) -> "LayerCost":
        label, kernels, flash = layer["name"], tuple(layer["kernels"]), layer["flash"]["total"]
        name = names.get(label, label)
        return LayerCost(name, label, kernels, layer["instructions"], layer["cycles"], layer["macs"], flash)


@dataclass(frozen=True)
class Profile:
    """One run on an emulated board. The cycles come from a model of the core, and are `None` where there is none."""

    board: str
    instructions: int
    cycles: int | None
    milliseconds: float | None
    layers: tuple[LayerCost, ...]
    json: Json = field(repr=False)

    @staticmethod
    def _of(costs: Json, names: Mapping[str, str]) -> "Profile":
        layers = tuple(LayerCost._of(layer, names) for layer in costs["layers"])
        return Profile(costs["board"], costs["instructions"], costs["cycles"], costs["milliseconds"], layers, costs)

    def _repr_html_(self) -> str:
        title = f"On {self.board}: {self.instructions:,} instructions"
        title += "" if self.cycles is None else f", {self.cycles:,} modelled cycles"
        title += "" if self.milliseconds is None else f", {self.milliseconds:.3g} ms"
        rows = [
            (
                it.name,
                ", ".join(it.kernels),
                it.macs,
                it.flash,
                it.instructions,
                it.cycles,
                Bar(it.cycles or it.instructions),
            )
            for it in self.layers
        ]
        return page(title, table(["layer", "kernel", "MACs", "flash", "instructions", "cycles", ""], rows))


@dataclass(frozen=True)
class Report:
    """A web page with the graph, each layer's cost, and the arena over time."""

    html: str = field(repr=False)
    json: Json = field(repr=False)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's.
        style = "width:100%;height:40em;border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
