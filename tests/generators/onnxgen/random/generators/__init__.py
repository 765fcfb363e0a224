"""A function for each operator, which adds one with random operands and attributes to a draft."""

from onnxgen.random.generators import control, conversions, elementwise, indexing, layers, movement, reductions, resize
from onnxgen.random.generators.registry import GENERATORS

__all__ = [
    "GENERATORS",
    "control",
    "conversions",
    "elementwise",
    "indexing",
    "layers",
    "movement",
    "reductions",
    "resize",
]
