"""Runs models under TFLite Micro, whose reference kernels define the right answer, or else under LiteRT's."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from modelgen.file import Array
from modelgen.network import Network
from modelgen.tensor import Tensor

Sample = list[Array]
"""All the inputs of one run, or all its outputs."""

Runtime = Callable[[bytes, Sequence[Sample], int], list[Sample]]

ARENA_BYTES = 16 << 20


def run(model: bytes, samples: Sequence[Sample], outputs: int = 1) -> list[Sample]:
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=ARENA_BYTES)
    results = []
    for sample in samples:
        for index, array in enumerate(sample):
            interpreter.set_input(np.asarray(array, order="C"), index)
        interpreter.invoke()
        results.append([np.array(interpreter.get_output(index)) for index in range(outputs)])
    return results


def run_litert(kernels: OpResolverType, model: bytes, samples: Sequence[Sample], outputs: int) -> list[Sample]:
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    results = []
    for sample in samples:
        for port, array in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        results.append([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()[:outputs]])
    return results


MICRO: Runtime = run
REFERENCE: Runtime = partial(run_litert, OpResolverType.BUILTIN_REF)
OPTIMIZED: Runtime = partial(run_litert, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def silence() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def run_where_possible(
    model: bytes, samples: Sequence[Sample], outputs: int, runtimes: Sequence[Runtime]
) -> list[Sample]:
    """Each runtime gets a process of its own, since it may abort on what it does not take."""
    for each in runtimes:
        with (
            ProcessPoolExecutor(1, multiprocessing.get_context("fork"), silence) as pool,
            suppress(RuntimeError, ValueError),
        ):
            return pool.submit(each, model, samples, outputs).result()
    raise ValueError("no runtime takes the model")


def raw(samples: Sequence[Sample]) -> bytes:
    return b"".join(array.tobytes() for sample in samples for array in sample)


def write(folder: Path, model: bytes, samples: Sequence[Sample], results: Sequence[Sample]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    for name, runs in (("inputs.bin", samples), ("expected.bin", results)):
        (folder / name).write_bytes(raw(runs))


def record(folder: Path, network: Network, outputs: Sequence[Tensor], random_samples: int) -> int:
    """Writes `model.tflite`, `inputs.bin` and `expected.bin`, and returns the number of samples.

    The random samples are followed by one of all minimums and one of all maximums.
    """
    inputs = network.inputs
    samples = [[x.encoding.encode(x.values[index]) for x in inputs] for index in range(random_samples)]
    samples += [[np.full(x.shape, x.encoding.limits[end], x.encoding.dtype) for x in inputs] for end in (0, 1)]
    model = network.serialize(outputs)
    results = run(model, samples, len(outputs))
    for index in range(len(outputs)):
        if all(np.array_equal(result[index], results[0][index]) for result in results):
            raise ValueError(f"output {index} of {folder.name} ignores its input, so it would test nothing")

    write(folder, model, samples, results)
    return len(samples)
