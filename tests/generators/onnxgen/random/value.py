"""A tensor of a random graph, with its numbers in each sample."""

from dataclasses import dataclass

import numpy as np

from onnxgen.graph import Array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Encoding:
    """Stored integers stand for `scale * (stored - zero_point)`."""

    scale: Array
    zero_point: Array

    @property
    def is_dyadic(self) -> bool:
        """Whether each scale is a power of two, so that scaling does not round."""
        return bool(np.all(np.frexp(self.scale)[0] == 0.5))


@dataclass(eq=False)
class Value:
    name: str
    samples: list[Array]
    error: float = 0.0
    """How far another implementation's floats may be from these."""
    encoding: Encoding | None = None
    """Set on quantized integers."""
    stored: "Value | None" = None
    """The integers that these floats were dequantized from."""

    @property
    def shape(self) -> Shape:
        return tuple(self.samples[0].shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.samples[0].size

    @property
    def dtype(self) -> str:
        return str(self.samples[0].dtype)

    @property
    def is_float(self) -> bool:
        return self.dtype == "float32"

    @property
    def numbers(self) -> Array:
        """All the samples, along a new first axis."""
        return np.stack(self.samples).astype(np.float64)

    @property
    def peak(self) -> float:
        """The largest magnitude, which is infinite if there is a NaN."""
        return float(np.nan_to_num(np.abs(self.numbers).max(initial=0), nan=np.inf))
