"""Activations, and how their real values map to integers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from modelgen.file import Array, Shape, quantization


@dataclass(frozen=True)
class Encoding:
    """A stored value `q` means `scale * (q - zero_point)`."""

    scale: float
    zero_point: int
    dtype: str = "int8"

    @classmethod
    def covering(cls, values: Array) -> Self:
        """The int8 encoding that spans zero and all but the outliers of `values`."""
        low, high = np.quantile(values, [0.001, 0.999])
        low, high = min(low, 0.0), max(high, 0.0)
        scale = float(np.float32((high - low) / 255))
        return cls(scale, round(-128 - low / scale))

    @property
    def limits(self) -> tuple[int, int]:
        """The extremes of what is stored. Floats have none, so these are what samples keep to."""
        return (-4, 4) if self == FLOAT else (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)

    def parameters(self) -> object:
        """As the file holds it."""
        return None if self == FLOAT else quantization([self.scale], self.zero_point)

    def encode(self, real: Array) -> Array:
        if self == FLOAT:
            return real.astype(self.dtype)
        stored: Array = np.clip(np.round(real / self.scale) + self.zero_point, *self.limits)
        return stored.astype(self.dtype)

    def decode(self, stored: Array) -> Array:
        return (stored.astype(np.float64) - self.zero_point) * self.scale


FLOAT = Encoding(1.0, 0, "float32")

# TFLite fixes these for the results of SOFTMAX and LOGISTIC.
PROBABILITY = Encoding(1 / 256, -128)
PROBABILITY_16 = Encoding(1 / 65536, -32768, "int16")


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    encoding: Encoding
    values: Array
    """Roughly its real values on each calibration sample. The samples are an extra first axis."""

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape[1:])

    @property
    def channels(self) -> int:
        return self.shape[-1]
