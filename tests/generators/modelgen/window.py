"""The geometry of convolution and pooling."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from modelgen.file import Array, Shape

Padding = Literal["SAME", "VALID"]
Size = int | tuple[int, int]
"""Height and width, or one number for both."""


def pair(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


@dataclass(frozen=True)
class Window:
    kernel: Size
    stride: Size = 1
    dilation: Size = 1
    padding: Padding = "SAME"

    def patches(self, images: Array, fill: float = 0.0) -> Array:
        """Takes `[..., height, width, channels]` to `[..., rows, columns, channels, kernel height, kernel width]`."""
        strides, dilations = pair(self.stride), pair(self.dilation)
        spans = [(kernel - 1) * dilation + 1 for kernel, dilation in zip(pair(self.kernel), dilations, strict=True)]
        margins = [(0, 0)] * images.ndim
        if self.padding == "SAME":
            for axis, span, stride in zip((-3, -2), spans, strides, strict=True):
                total = max(span - 1 - (images.shape[axis] - 1) % stride, 0)
                margins[axis] = (total // 2, total - total // 2)
        padded = np.pad(images, margins, constant_values=fill)
        views = np.lib.stride_tricks.sliding_window_view(padded, spans, (-3, -2))
        return views[..., :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]

    def output_size(self, size: Shape) -> Shape:
        """From an input's height and width. A window that does not fit gives 0 or less."""
        axes = zip(size, pair(self.kernel), pair(self.stride), pair(self.dilation), strict=True)
        is_valid = self.padding == "VALID"
        return tuple((n - 1 - is_valid * (kernel - 1) * dilation) // stride + 1 for n, kernel, stride, dilation in axes)

    def convolution_fields(self) -> dict[str, int]:
        height, width = pair(self.dilation)
        return {**self.shared_fields(), "dilationHFactor": height, "dilationWFactor": width}

    def pool_fields(self) -> dict[str, int]:
        height, width = pair(self.kernel)
        return {**self.shared_fields(), "filterHeight": height, "filterWidth": width}

    def shared_fields(self) -> dict[str, int]:
        height, width = pair(self.stride)
        return {"strideH": height, "strideW": width, "padding": getattr(schema.Padding, self.padding)}
