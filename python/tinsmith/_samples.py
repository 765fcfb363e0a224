"""Turns arrays, dicts and iterables into what the program reads. It is the program that checks shapes and types."""

import io
import math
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

KEYWORDS = ("input", "calibrate", "expect", "labels")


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


def _divided(data: object) -> Iterable[object]:
    """An array, a dict or a tuple is one batch. Any other iterable gives several."""
    is_one = isinstance(data, Mapping | tuple) or hasattr(data, "__array__")
    return data if isinstance(data, Iterable) and not is_one else [data]


def _inputs_and_labels(batch: object, inputs: Sequence[str]) -> list[Any]:
    found = fields(batch, inputs)
    if len(found) not in (len(inputs), len(inputs) + 1):
        raise Error(f"a batch has {len(found)} arrays, but the model needs {list(inputs)}, and then any labels")
    return found


def batches(data: object, inputs: Sequence[str]) -> Iterator[list[Any]]:
    return (_inputs_and_labels(batch, inputs) for batch in _divided(data))


def _answers(batch: object, inputs: Sequence[str], names: Sequence[str]) -> list[Any]:
    """Returns a batch's labels or expected outputs. They stand alone, or follow the inputs."""
    is_nested = isinstance(batch, list | tuple) and len(batch) > 1 and any(map(_is_group, batch))
    found = fields(batch, inputs if is_nested else names)
    if is_nested or len(found) > len(names):
        found = found[len(inputs) :]
        found = fields(found[0], names) if len(found) == 1 and _is_group(found[0]) else found
    if len(found) != len(names):
        raise Error(f"a batch must have an array for each of {list(names)}, alone or after the inputs {list(inputs)}")
    return found


def _is_group(value: object) -> bool:
    return isinstance(value, Mapping) or _is_record(value)


def _check_labels(found: Sequence[Any], sizes: Sequence[int]) -> None:
    """Refuses to leave out, as labels, an array that may well be more samples."""
    if len(found) == len(sizes) or not hasattr(found[-1], "shape"):
        return
    shape, first = tuple(found[-1].shape), as_array(found[0])
    is_class_list = len(shape) == 1 < first.ndim and first.size == shape[0] * sizes[0]
    if not shape or is_class_list or not {math.prod(shape), math.prod(shape[1:])} & set(sizes):
        return
    # An autoencoder's labels are its inputs, so nothing is lost.
    if not np.array_equal(first, as_array(found[-1])):
        raise Error(
            f"the tuple's last array would be left out as labels, but its shape {list(shape)} is that of samples; "
            "give several batches as a list, or give the inputs without their labels"
        )


def as_files(
    given: Mapping[str, object], inputs: Sequence[str], sizes: Sequence[int], outputs: Sequence[str], folder: Path
) -> dict[str, list[Any]]:
    """Returns the paths for each of `KEYWORDS` in `given`. `sizes` has the number of elements in each input."""
    ports = {"input": inputs, "calibrate": inputs, "expect": outputs, "labels": ["labels"]}
    files: dict[str, list[Any]] = {}
    shared: dict[int, list[str]] = {}
    for keyword, data in given.items():
        count, paths = len(ports[keyword]), list(data) if isinstance(data, list | tuple) else [data]
        if paths and all(isinstance(path, str | os.PathLike) for path in paths):
            is_series = count == 1 < len(paths) and keyword != "labels"
            files[keyword] = [_gathered(paths, folder / keyword)] if is_series else paths
        else:
            files[keyword] = [folder / f"{keyword}{at if count > 1 else ''}.npy" for at in range(count)]
            shared.setdefault(id(data), []).append(keyword)

    # A loader may shuffle, or run only once. So one pass serves all the keywords that it is given for.
    for keywords in shared.values():
        data, answers = given[keywords[0]], {"expect", "labels"}.intersection(keywords)
        for batch in _divided(data):
            for keyword in keywords:
                if keyword in answers:
                    found = _answers(batch, inputs, ports[keyword])
                else:
                    found = _inputs_and_labels(batch, inputs)
                    if isinstance(data, tuple) and not answers:
                        _check_labels(found, sizes)
                    if "labels" in answers and len(found) == len(inputs) and not isinstance(batch, Mapping):
                        raise Error(f"{keyword}= and labels= are the same batches, but no labels follow the inputs")
                    found = found[: len(inputs)]
                for path, array in zip(files[keyword], found, strict=True):
                    _append(path, array)
        if not all(path.exists() for keyword in keywords for path in files[keyword]):
            raise Error("there are no samples")
    return files


def _append(path: Path, array: object) -> None:
    with path.open("ab") as file:
        file.write(as_npy(array))
        if file.tell() > MAX_BYTES:
            raise Error(f"the samples are over the limit of {MAX_BYTES >> 20} MiB; give fewer")


def _gathered(paths: Sequence[Any], folder: Path) -> Path:
    """The program takes one path for a port, so several become a folder of links. Numbers keep their order."""
    folder.mkdir()
    for at, path in enumerate(map(Path, paths)):
        if not os.path.exists(path):
            raise Error(f"cannot read {path}: there is no such file")
        (folder / f"{at}-{path.name}").symlink_to(path.absolute())
    return folder
