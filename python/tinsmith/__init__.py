"""Compiles a trained neural network into a static C library for a microcontroller.

    model = tinsmith.load("net.onnx")
    small = model.quantize(samples)
    small.build(target="cortex-m4f", name="net", out="build")

Each flag of the `tinsmith` command is a keyword of the same spelling, with `_` for `-`. A refusal raises `Error`.
"""

from ._errors import Error, Warning
from ._model import Model, load
from ._results import (
    Bundle,
    Layer,
    LayerCost,
    Port,
    Profile,
    Quantization,
    QuantizedLayer,
    Report,
    Trial,
    Verification,
)

__all__ = [
    "Bundle",
    "Error",
    "Layer",
    "LayerCost",
    "Model",
    "Port",
    "Profile",
    "Quantization",
    "QuantizedLayer",
    "Report",
    "Trial",
    "Verification",
    "Warning",
    "load",
]
