"""The inputs that a model is measured on. Their types and sizes come from the bundle's manifest."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from .models import Json
from .shell import Failure

RANDOM_SAMPLES = 8

Array = NDArray[Any]
Inputs = list[bytes]
"""One sample: the bytes of each of the model's inputs."""


def load(files: Sequence[Path], ports: Sequence[Json]) -> list[Inputs]:
    """The samples in the files, or seeded random ones if there is no file."""
    if sum(port["size"] for port in ports) == 0:
        raise Failure("the model has no input to give samples to")
    if not files:
        random = np.random.default_rng(0)
        return [[encode(draw(random, port), port) for port in ports] for _ in range(RANDOM_SAMPLES)]
    try:
        if len(files) == 1 and files[0].suffix == ".bin":
            return split_raw(files[0].read_bytes(), ports)
        return split_arrays([array for file in files for array in read_arrays(file, ports)], ports)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise Failure(f"{', '.join(map(str, files))}: {error}") from error


def draw(random: np.random.Generator, port: Json) -> Array:
    shape, dtype = port["shape"], port["dtype"]
    if "float" in dtype:
        return np.asarray(random.standard_normal(shape))
    if dtype == "bool":
        return np.asarray(random.integers(0, 2, shape), dtype)
    if port["quantization"] or dtype in ("int8", "uint8", "int16"):
        limits = np.iinfo(dtype)
        return np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    # A wide integer is usually an index, a count or a divisor, and 1 is valid as any of them.
    return np.ones(shape, dtype)


def encode(array: Array, port: Json) -> bytes:
    """The array as the input stores it. Real numbers are quantized, if the input has one scale."""
    dtype, quantization, real = port["dtype"], port["quantization"] or {}, array.dtype.kind == "f"
    if real and dtype == "bfloat16":
        # NumPy has no such type, but it is the upper half of a float32.
        return array.astype("<f4").reshape(-1).view("<u2")[1::2].tobytes()
    if real and "scale" in quantization:
        limits = np.iinfo(dtype)
        array = np.clip(np.round(array / quantization["scale"]) + quantization["zero_point"], limits.min, limits.max)
    elif array.dtype.name != dtype and dtype not in ("float16", "float32"):
        raise ValueError(f"input {port['name']!r} takes {dtype}, but its samples are {array.dtype.name}")
    return array.astype(np.dtype(dtype).newbyteorder("<")).tobytes()


def read_arrays(file: Path, ports: Sequence[Json]) -> list[Array]:
    """An archive's arrays go by the inputs' names if it has them all, and otherwise by their order in it."""
    if file.suffix not in (".npy", ".npz"):
        raise ValueError("samples must be in a .npy or .npz file")
    loaded = np.load(file)
    if isinstance(loaded, np.ndarray):
        return [loaded]
    with loaded:
        names = [port["name"] for port in ports]
        return [loaded[name] for name in (names if set(names) <= set(loaded.files) else loaded.files)]


def split_arrays(arrays: Sequence[Array], ports: Sequence[Json]) -> list[Inputs]:
    if len(arrays) != len(ports):
        raise ValueError(f"there must be an array for each input: {len(ports)}, not {len(arrays)}")
    columns = []
    for array, port in zip(arrays, ports, strict=True):
        elements = math.prod(port["shape"])
        if array.size == 0 or elements == 0 or array.size % elements != 0:
            raise ValueError(f"input {port['name']!r} is {port['shape']}, but its samples are {list(array.shape)}")
        columns.append([encode(row, port) for row in array.reshape(-1, elements)])
    if len({len(column) for column in columns}) > 1:
        raise ValueError(f"the inputs have different numbers of samples: {[len(column) for column in columns]}")
    return [list(sample) for sample in zip(*columns, strict=True)]


def split_raw(data: bytes, ports: Sequence[Json]) -> list[Inputs]:
    """Each sample is the bytes of every input, in order."""
    size = sum(port["size"] for port in ports)
    if not data or len(data) % size != 0:
        raise ValueError(f"a sample is {size} bytes, but the file has {len(data)}")
    stream = io.BytesIO(data)
    return [[stream.read(port["size"]) for port in ports] for _ in range(len(data) // size)]
