"""A model is a file and the settings that it is read and quantized with."""

import dataclasses
import math
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from . import _exporters, _program, _runner, _samples, _search
from ._errors import Error, warn
from ._html import Bar, page, table
from ._program import Outcome
from ._results import Bundle, Layer, Port, Profile, Quantization, Report, Verification
from ._runner import Runner
from ._samples import Array
from ._scratch import Scratch

Keywords = Mapping[str, Any]
# An array, or a tuple of them. Which one depends on the model, so a union would only make callers cast.
Outputs: TypeAlias = Any
Metric = Callable[[Outputs, Array], float]

# These say how to calibrate, and the saved ranges then take their place.
CALIBRATION_KEYWORDS = ("calibrate", "save_ranges", "target", "board")
# A quantized model is settled. These would do nothing, or make a library that differs from the model.
QUANTIZING_KEYWORDS = ("calibrate", "save_ranges", "ranges", "precision", "min_snr", "weight_bits", "keep_float", "io")
# What each command can be aimed at.
DESTINATIONS = {
    "build": ("target", "board"),
    "report": ("target", "board"),
    "verify": ("board",),
    "profile": ("board",),
}

DEFAULT_MAX_DROP = 0.01


def load(source: object, *, example: object = None, **flags: object) -> "Model":
    """Reads a model.

    `source` is the path or the bytes of a model, an ONNX model, a PyTorch module or exported program, a Keras model,
    or a scikit-learn estimator. A framework's model is exported as it is now, for inputs like `example`: one array
    with its batch axis, or a tuple or a dict of them.

    Flags such as `dim={"batch": 4}` hold for all that is done with the model.
    """
    if any(flags.get(keyword) is not None for keyword in CALIBRATION_KEYWORDS):
        raise Error(f"{', '.join(CALIBRATION_KEYWORDS)} are for quantize() and build(), and not for load()")
    if isinstance(source, str | os.PathLike):
        source = Path(source).absolute()
        if source.suffix.lower() not in _exporters.SAVED_ENDS:
            if example is not None:
                raise Error("example= is for a framework's model; fix an open size with dim=")
            return Model(source, flags, ())
        if not source.is_file():
            raise Error(f"cannot read {source}: there is no such file")
    scratch = Scratch()
    path = _exporters.export(source, example, scratch.path)
    if _exporters.is_estimator(source):
        # The flags may change the ports or the values, so the check goes without them.
        _exporters.check_estimator(source, example, Model(path, {}, (scratch,)))
    return Model(path, flags, (scratch,))


class Model:
    """A network that can be run, quantized and compiled. `load` makes one.

    Samples may be an array, a dict or a tuple with an array for each input, an iterable of those such as a
    `DataLoader`, or the paths of files and folders. Labels that follow a batch's inputs are left out.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    layers: tuple[Layer, ...]
    macs: int
    quantization: Quantization | None
    """What Tinsmith's quantizer did, if this model comes from it."""

    def __init__(self, path: Path, flags: Keywords, scratches: tuple[Scratch, ...]) -> None:
        self._path, self._flags, self._scratches = path, _anchored(flags), scratches
        outcome = _program.run(["serve", str(path), *_program.flags(self._flags)], "reading").checked()
        description = _runner.description(outcome.printed)
        self.inputs = tuple(map(Port._of, description["inputs"]))
        self.outputs = tuple(map(Port._of, description["outputs"]))
        self.layers = tuple(map(Layer._of, description["inspection"]["layers"]))
        self.macs = description["inspection"]["macs"]
        self._names = {layer.label: layer.name for layer in self.layers}
        self.quantization = Quantization._of(outcome.quantized, self._names) if outcome.quantized else None
        self._has_state: bool = description["has_state"]
        self._versions = {file: _version(file) for file in description["files"]}
        self._destination: Keywords = {}
        self._runner: Runner | None = None
        self._lock = threading.Lock()

    def __call__(self, *arrays: object, **named: object) -> Outputs:
        """Runs the model on this computer, and returns its output, or a tuple if it has several.

        Give an array for each input, in order or by name. Samples that are stacked in front run in order, and their
        outputs are stacked alike. Floats are quantized for an input that needs it. Outputs are as the model stores
        them, and `Port.real` dequantizes one. The state carries over until `reset`.
        """
        if arrays and named:
            raise Error("give the inputs either in order or by name")
        mapping = arrays[0] if len(arrays) == 1 and isinstance(arrays[0], Mapping) else named
        given = _samples.by_name(mapping, _names(self.inputs)) if mapping else arrays
        files = [_samples.as_npy(array) for array in given]
        with self._lock:
            reply, outputs = self._running().run(files)
        if "error" in reply:
            error = Error(reply["error"])
            error.status = reply["status"]
            raise error
        for warning in reply["warnings"]:
            warn(warning)
        results = tuple(
            _stacked(port, data, reply["samples"]) for port, data in zip(self.outputs, outputs, strict=True)
        )
        return results[0] if len(results) == 1 else results

    def reset(self) -> None:
        """Returns a recurrent or streaming model to its first state."""
        with self._lock:
            if self._runner and self._runner.is_usable():
                self._runner.reset()
            else:
                self._runner = None

    def quantize(
        self,
        samples: object,
        *,
        held_out: object = None,
        metric: Metric | None = None,
        max_drop: float | None = None,
        **flags: object,
    ) -> "Model":
        """Returns an integer model, calibrated on about a hundred `samples`.

        `target=` or `board=` says whose cycles to save, and is the default of the result's commands. Without either,
        they are those of `cortex-m4f`.

        `held_out` is `(inputs, labels)`, or an iterable of such batches. With it, the search returns the cheapest model
        that it finds whose score is at most `max_drop` below this one's; by default, 0.01. The score is
        `metric(outputs, labels)` on the real values of all the samples, and higher is better. By default it is the
        share of right classes.
        """
        if self.quantization:
            raise Error("this model is quantized already; quantize the float one again")
        if held_out is None and (metric or max_drop is not None):
            raise Error("metric= and max_drop= need held_out=(inputs, labels)")
        with Scratch() as folder:
            flags |= self._as_files({"calibrate": samples}, folder)
            if held_out is None:
                return self._calibrated(flags)
            drop = DEFAULT_MAX_DROP if max_drop is None else max_drop
            return self._searched(flags, self._scorer(held_out, metric or _search.accuracy), drop)

    def build(self, **flags: object) -> Bundle:
        """Writes the library and its header for `target=` or `board=`, into `out=`."""
        return Bundle._of(self._command("build", "building", flags).checked().json()["bundles"][0])

    def verify(self, **flags: object) -> Verification:
        """Runs the library on `board=`, and compares it with the interpreter and with any `expect=` or `labels=`.

        A check that fails raises nothing: the result says what is wrong.
        """
        outcome = self._command("verify", "verifying", flags)
        return Verification._of((outcome if outcome.printed else outcome.checked()).json(), outcome.failure)

    def profile(self, **flags: object) -> Profile:
        """Counts each layer's instructions on `board=`, and models its cycles."""
        return Profile._of(self._command("profile", "profiling", flags).checked().json(), self._names)

    def report(self, **flags: object) -> Report:
        """Draws the graph, the costs and the arena for `target=` or `board=`. `out=` also keeps the page in a file."""
        with Scratch() as folder:
            path = Path(str(flags.get("out") or folder / "report.html"))
            figures = self._command("report", "reporting", flags | {"out": path}).checked().json()
            return Report(path.read_text(encoding="utf-8"), figures)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{it.dtype}{list(it.shape)}" for it in ports) for ports in self._ports().values())
        return f"<tinsmith.Model {self._path.stem!r}: {inputs} -> {outputs}, {self.macs:,} MACs>"

    def _repr_html_(self) -> str:
        ports = [
            (role, port.name, port.dtype, str(list(port.shape)), port.scale, port.scale and port.zero_point)
            for role, ports in self._ports().items()
            for port in ports
        ]
        layers = [
            (
                it.name,
                it.operator,
                ", ".join(str(list(shape)) for shape in it.shapes),
                it.weights,
                it.macs,
                Bar(it.macs),
            )
            for it in self.layers
        ]
        return page(
            f"{self._path.stem}: {self.macs:,} MACs",
            table(["", "name", "type", "shape", "scale", "zero point"], ports),
            self.quantization._repr_html_()
            if self.quantization
            else table(["layer", "operator", "output", "bytes of weights", "MACs", ""], layers),
        )

    def _ports(self) -> dict[str, tuple[Port, ...]]:
        return {"input": self.inputs, "output": self.outputs}

    def _check_files(self) -> None:
        """Each command reads the files again, and must find the model that was loaded."""
        for file, version in self._versions.items():
            if _version(file) != version:
                raise Error(f"{file} has changed or gone since the model was loaded; load it again")

    def _running(self) -> Runner:
        if self._runner and self._runner.is_usable():
            return self._runner
        if self._runner and self._has_state:
            raise Error("the model's state was lost in an interrupted run or a fork; call reset() to start again")
        self._check_files()
        self._runner = Runner([str(self._path), *_program.flags(self._flags)])
        return self._runner

    def _as_files(self, samples: Keywords, folder: Path) -> Keywords:
        sizes = [math.prod(port.shape) for port in self.inputs]
        return _samples.as_files(samples, _names(self.inputs), sizes, _names(self.outputs), folder)

    def _command(self, command: str, task: str, flags: Keywords) -> Outcome:
        self._check_files()
        for keyword in QUANTIZING_KEYWORDS if self.quantization else ():
            # To `verify`, the ratio is a limit to check.
            if keyword in flags and (command, keyword) != ("verify", "min_snr"):
                raise Error(f"this model is quantized already; give {keyword}= when you quantize the float one")
        merged = {**self._flags, **flags}
        if merged.get("target") is None and merged.get("board") is None:
            merged |= {keyword: self._destination.get(keyword) for keyword in DESTINATIONS[command]}
        samples = {keyword: merged[keyword] for keyword in _samples.KEYWORDS if merged.get(keyword) is not None}
        with Scratch() as folder:
            merged |= self._as_files(samples, folder)
            return _program.run([command, str(self._path), "--json", *_program.flags(merged)], task)

    def _calibrated(self, flags: Keywords) -> "Model":
        """The result is made from its saved ranges, so that every later command gets the very same integers."""
        self._check_files()
        scratch = Scratch()
        ranges = scratch.path / "ranges.toml"
        saved = flags.get("save_ranges") or ranges
        merged = {**self._flags, **flags, "save_ranges": saved}
        outcome = _program.run(["serve", str(self._path), *_program.flags(merged)], "quantizing").checked()
        if saved != ranges:
            shutil.copyfile(saved, ranges)
        kept = {keyword: value for keyword, value in merged.items() if keyword not in CALIBRATION_KEYWORDS}
        model = Model(self._path, kept | {"ranges": ranges}, (*self._scratches, scratch))
        model._destination = {keyword: _name_or_path(merged.get(keyword)) for keyword in ("target", "board")}
        assert outcome.quantized
        model.quantization = Quantization._of(outcome.quantized, self._names)
        return model

    def _scorer(self, held_out: object, metric: Metric) -> Callable[["Model"], float]:
        batches, size = [], 0
        for batch in _samples.batches(held_out, _names(self.inputs)):
            if len(batch) == len(self.inputs):
                raise Error("held_out needs labels after the inputs, as in held_out=(inputs, labels)")
            batches.append([_samples.as_array(array).copy() for array in batch])
            size += sum(array.nbytes for array in batches[-1])
            if size > _samples.MAX_BYTES:
                raise Error(f"held_out is over the limit of {_samples.MAX_BYTES >> 20} MiB; give fewer samples")
        if not batches:
            raise Error("held_out has no samples")
        is_batched = self._has_own_batch(batches)
        labels = _joined_labels(self.inputs[0], batches, is_batched)

        def join(port: Port, parts: Iterable[Array]) -> Array:
            shape = port.shape[1:] if is_batched else _sample_shape(port)
            return port.real(np.concatenate([part.reshape(-1, *shape) for part in parts]))

        def score(model: Model) -> float:
            results = [model(*batch[:-1]) for batch in batches]
            model.reset()
            columns = [results] if len(model.outputs) == 1 else zip(*results, strict=True)
            outputs = tuple(join(port, column) for port, column in zip(model.outputs, columns, strict=True))
            return float(metric(outputs[0] if len(outputs) == 1 else outputs, labels))

        return score

    def _has_own_batch(self, batches: list[list[Array]]) -> bool:
        """Whether the model has a batch axis of several samples, which each of `batches` fills once."""
        shapes = [port.shape for port in self.inputs]
        firsts = {port.shape[:1] for port in self.inputs + self.outputs} | {batch[-1].shape[:1] for batch in batches}
        is_filled = all([array.shape for array in batch[:-1]] == shapes for batch in batches)
        return is_filled and len(firsts) == 1 and firsts != {(1,)} and all(len(shape) > 1 for shape in shapes)

    def _searched(self, flags: Keywords, score: Callable[["Model"], float], max_drop: float) -> "Model":
        # A copy runs, so that this model keeps its state.
        self._check_files()
        float_score = score(Model(self._path, self._flags, self._scratches))
        if not math.isfinite(float_score - max_drop):
            raise Error(f"the float model scores {float_score} and max_drop is {max_drop}, but both must be finite")

        def quantize(goal: float) -> tuple[Model, float]:
            model = self._calibrated({**flags, "min_snr": goal, "save_ranges": None})
            assert model.quantization
            return model, min(model.quantization.snr_db, default=goal)

        # The margin keeps a drop of exactly `max_drop` from failing by a rounding error.
        least = float_score - max_drop * (1 + 1e-9)
        lowest = _search.LOWEST if flags.get("min_snr") is None else flags["min_snr"]
        model, trials = _search.search(quantize, score, least, lowest)
        chosen = [trial for trial in trials if trial.passed][-1]
        if flags.get("save_ranges"):
            model = self._calibrated({**flags, "min_snr": chosen.min_snr})
        assert model.quantization
        model.quantization = dataclasses.replace(
            model.quantization, score=chosen.score, float_score=float_score, trials=tuple(trials)
        )
        return model


def _names(ports: tuple[Port, ...]) -> list[str]:
    return [port.name for port in ports]


def _anchored(flags: Keywords) -> dict[str, Any]:
    """Makes the paths that a model keeps absolute, since the working folder may change."""
    anchored = dict(flags)
    for keyword in ("ranges", "add_object"):
        if (paths := flags.get(keyword)) is not None:
            anchored[keyword] = [
                Path(path).absolute() for path in (paths if isinstance(paths, list | tuple) else [paths])
            ]
    return anchored


def _name_or_path(value: object) -> object:
    """A target or a board may be a path, which must outlast a change of the working folder."""
    is_path = isinstance(value, os.PathLike) or (isinstance(value, str) and (os.sep in value or os.path.isfile(value)))
    return Path(str(value)).absolute() if is_path else value


def _version(file: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _sample_shape(port: Port) -> tuple[int, ...]:
    return port.shape[port.shape[:1] == (1,) :]


def _joined_labels(port: Port, batches: list[list[Array]], is_batched: bool) -> Array:
    """Puts the samples on the first axis, which the label of a lone sample may lack. `port` is the first input."""
    are_lone = [not is_batched and batch[0].size == math.prod(port.shape) for batch in batches]
    # A label's first axis of size 1 is its own only if the inputs have no batch axis either.
    are_bare = all(are_lone) and all(it[0].shape[:1] != (1,) or it[0].shape == _sample_shape(port) for it in batches)
    parts = [
        labels[None] if are_bare or (is_lone and labels.shape[:1] != (1,)) else labels
        for (*_, labels), is_lone in zip(batches, are_lone, strict=True)
    ]
    try:
        return np.concatenate(parts)
    except ValueError as error:
        raise Error(f"the labels of held_out's batches do not fit together: {error}") from error


def _stacked(port: Port, data: bytes, samples: int) -> Array:
    """Several samples take the place of a first axis of size 1, or else get a new one."""
    shape = port.shape if samples == 1 else (samples, *_sample_shape(port))
    if port.dtype == "bfloat16":
        return np.frombuffer(np.frombuffer(data, "<u2").astype("<u4") << 16, "<f4").reshape(shape)
    return np.frombuffer(data, port.dtype).reshape(shape).copy()
