"""Turns arrays, dicts and iterables into what the program reads. It is the program that checks shapes and types."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error

Array = NDArray[Any]

# The program refuses a larger file, and an iterable may never end.
MAX_BYTES = 256 << 20


def as_array(value: object) -> Array:
    """Takes whatever NumPy does, and a PyTorch tensor on any device."""
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    except (TypeError, ValueError) as error:
        raise Error(f"cannot make an array of this {type(value).__name__}: {error}") from error
    if array.dtype.kind not in "biuf":
        raise Error(f"expected an array of numbers, but this {type(value).__name__} holds {array.dtype}")
    return array


def as_npy(value: object) -> bytes:
    file = io.BytesIO()
    np.save(file, as_array(value), allow_pickle=False)
    return file.getvalue()


def by_name(arrays: Mapping[Any, Any], names: Sequence[str]) -> list[Any]:
    """Puts a dict's arrays in the order of the ports. Any others are left out, as a batch's labels are."""
    if len(arrays) == len(names) == 1:
        return list(arrays.values())
    if any(name not in arrays for name in names) or len(set(names)) < len(names):
        raise Error(f"the arrays are named {list(arrays)}, but the model needs {list(names)}")
    return [arrays[name] for name in names]


def fields(batch: object, names: Sequence[str]) -> list[Any]:
    """Divides one batch into an array for each port, and then its labels if it has any."""
    if isinstance(batch, Mapping):
        return by_name(batch, names)
    if not (isinstance(batch, list | tuple) and batch):
        return [batch]
    if isinstance(batch[0], Mapping) or (len(names) > 1 and len(batch) == 2 and _is_record(batch[0])):
        return [*fields(batch[0], names), *batch[1:]]
    return list(batch) if _is_record(batch) else [batch]


def _is_record(value: object) -> bool:
    """Whether a value is a list of arrays, and not an array that is spelt as nested lists."""
    return isinstance(value, list | tuple) and len(value) > 0 and len(getattr(value[0], "shape", ())) > 0


def batches(data: object, names: Sequence[str]) -> Iterator[list[Any]]:
    """An array, a dict or a tuple is one batch. Any other iterable gives several."""
    is_one = isinstance(data, Mapping | tuple) or hasattr(data, "__array__")
    for batch in data if isinstance(data, Iterable) and not is_one else [data]:
        found = fields(batch, names)
        if len(found) not in (len(names), len(names) + 1):
            raise Error(f"a batch has {len(found)} arrays, but the model needs {list(names)}, and then any labels")
        yield found


def as_files(data: object, names: Sequence[str], stem: Path) -> list[Any]:
    """Returns paths as they are. Anything else is saved to a file for each port, whose name starts with `stem`."""
    paths = list(data) if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return paths
    files = [stem.with_name(f"{stem.name}{at if len(names) > 1 else ''}.npy") for at in range(len(names))]
    for batch in batches(data, names):
        for path, array in zip(files, batch, strict=False):
            with path.open("ab") as file:
                file.write(as_npy(array))
                if file.tell() > MAX_BYTES:
                    raise Error(f"the samples are over the limit of {MAX_BYTES >> 20} MiB; give fewer")
    if not all(path.exists() for path in files):
        raise Error("there are no samples")
    return files
