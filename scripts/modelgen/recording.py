"""Runs models under TFLite Micro, whose reference kernels define the right answer."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime

from modelgen.file import Array
from modelgen.network import Network
from modelgen.tensor import Tensor

Sample = list[Array]
"""All the inputs of one run, or all its outputs."""

ARENA_BYTES = 16 << 20


def run(model: bytes, samples: Sequence[Sample], outputs: int = 1) -> list[Sample]:
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=ARENA_BYTES)
    results = []
    for sample in samples:
        for index, array in enumerate(sample):
            interpreter.set_input(np.ascontiguousarray(array), index)
        interpreter.invoke()
        results.append([np.array(interpreter.get_output(index)) for index in range(outputs)])
    return results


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

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    for name, runs in (("inputs.bin", samples), ("expected.bin", results)):
        (folder / name).write_bytes(b"".join(array.tobytes() for sample in runs for array in sample))
    return len(samples)
