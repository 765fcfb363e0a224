"""Times a model on this computer, beside LiteRT with XNNPACK or ONNX Runtime, on one thread."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from . import samples
from .models import Compiler, Json, Model
from .samples import Array, Inputs
from .shell import Failure, call

ROUNDS = 21
RUNS_IN_A_ROUND = 50
OK, NOT_READY = 0, 5
FATAL = 4


@dataclass(frozen=True)
class Times:
    microseconds: float
    litert_microseconds: float | None = None
    """LiteRT reads only TFLite files."""
    onnxruntime_microseconds: float | None = None
    """ONNX Runtime reads only ONNX files."""

    def peer(self) -> float | None:
        return self.litert_microseconds or self.onnxruntime_microseconds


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


def litert(path: Path, inputs: Inputs) -> Runtime:
    def fill_inputs() -> None:
        for port, array in zip(ports, arrays, strict=True):
            interpreter.set_tensor(port["index"], array)

    try:
        interpreter = Interpreter(model_path=str(path), num_threads=1)
        interpreter.allocate_tensors()
        ports = interpreter.get_input_details()
        arrays = [
            np.frombuffer(data, port["dtype"]).reshape(port["shape"]) for port, data in zip(ports, inputs, strict=True)
        ]
        fill_inputs()
        interpreter.invoke()
    except (RuntimeError, ValueError) as error:
        raise Failure(f"LiteRT cannot run it on the same inputs: {' '.join(str(error).split())}") from error
    # XNNPACK is the only delegate that LiteRT applies unasked.
    if all(node["op_name"] != "DELEGATE" for node in interpreter._get_ops_details()):
        raise Failure("LiteRT gave no part of it to XNNPACK")
    return Runtime(fill_inputs, interpreter.invoke)


def onnx_runtime(path: Path, manifest: Json, inputs: Inputs) -> Runtime | None:
    """There is none if it cannot run the model on the same inputs, as when `--carry` has made some of them state."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = FATAL
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        feeds = {
            port["name"]: np.frombuffer(data, port["dtype"]).reshape(port["shape"])
            for port, data in zip(manifest["inputs"], inputs, strict=True)
        }
        session.run(None, feeds)
    # Its errors have no other base in common.
    except Exception:
        return None
    return Runtime(lambda: None, lambda: session.run(None, feeds))


def aligned_bytes(size: int, alignment: int) -> Array:
    block = np.zeros(size + alignment, np.uint8)
    return block[-block.ctypes.data % alignment :][:size]


def tinsmith(folder: Path, manifest: Json, inputs: Inputs) -> Runtime:
    """The `host` library in the folder, loaded into this process."""
    call(["cc", "-shared", "-Wl,--undefined=model_run,--no-undefined", "libmodel.a", "-o", "model.so"], folder)
    library = ctypes.CDLL(str(folder / "model.so"))
    arena, state = (aligned_bytes(manifest["ram"][part], manifest["ram"]["align"]) for part in ("arena", "state"))
    # Each pointer keeps its array alive.
    arena_pointer, state_pointer = (block.ctypes.data_as(ctypes.c_void_p) for block in (arena, state))
    library.model_reset(state_pointer)

    def fill_inputs() -> None:
        for port, data in zip(manifest["inputs"], inputs, strict=True):
            arena[port["offset"] :][: port["size"]] = np.frombuffer(data, np.uint8)

    fill_inputs()
    # A run that fails stops early, and would seem fast.
    if (status := library.model_run(arena_pointer, state_pointer)) not in (OK, NOT_READY):
        raise Failure(f"the model returned status {status}. It may need samples of your own, from --input")
    return Runtime(fill_inputs, lambda: library.model_run(arena_pointer, state_pointer))


def measure(compiler: Compiler, model: Model, folder: Path) -> Times:
    """The runtimes take turns, so that a change in the computer's load affects both."""
    manifest = compiler.build(model, "host", folder)
    inputs = samples.load(model.sample_files, manifest["inputs"])[0]
    runtimes = {"microseconds": tinsmith(folder, manifest, inputs)}
    if model.path.suffix == ".tflite":
        runtimes["litert_microseconds"] = litert(model.path, inputs)
    elif model.path.suffix == ".onnx" and (peer := onnx_runtime(model.path, manifest, inputs)):
        runtimes["onnxruntime_microseconds"] = peer
    rounds = [{field: runtime.time_round() for field, runtime in runtimes.items()} for _ in range(ROUNDS)]
    return Times(**{field: median(times[field] for times in rounds) for field in runtimes})
