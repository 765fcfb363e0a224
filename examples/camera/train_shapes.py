"""Trains two classifiers of drawn shapes. The first knows discs and squares, and the second knows crosses too."""

from pathlib import Path

import numpy as np
from convnet import Classifier, answers, unpadded

from modelgen.file import Array
from modelgen.tensor import Encoding

FOLDER = Path(__file__).parent
SIDE = 48
PIXEL = Encoding(1 / 255, -128)
MODELS = {"two_shapes": (2, 8), "three_shapes": (3, 12)}
"""The classes of each, and the channels of its first layer."""
EPOCHS = 10


def draw(shape: int, random: np.random.Generator) -> Array:
    """A light shape on a dark ground, with noise. camera.c draws the same shapes."""
    y, x = np.abs(np.mgrid[:SIDE, :SIDE] - random.integers(19, 29, (2, 1, 1)))
    radius = random.integers(10, 18)
    square = np.maximum(x, y) <= radius
    inside = [x * x + y * y <= radius * radius, square, square & (3 * np.minimum(x, y) <= radius)][shape]
    levels = np.where(inside, random.uniform(0.6, 0.9), random.uniform(0.1, 0.3))
    pixels: Array = (levels + random.normal(0, 0.03, levels.shape)).clip(0, 1)
    return pixels[..., np.newaxis].astype(np.float32)


def pictures(classes: int, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    labels = random.integers(classes, size=count)
    return np.stack([draw(label, random) for label in labels]), labels


def main() -> None:
    random = np.random.default_rng(0)
    for name, (classes, channels) in MODELS.items():
        layers = [(unpadded(3, 2), count) for count in (channels, 16, 16, 16)]
        classifier = Classifier((SIDE, SIDE, 1), layers, classes)
        inputs, labels = pictures(classes, 3000, random)
        classifier.train(inputs, labels, EPOCHS)
        model = classifier.quantize(inputs, PIXEL)
        (FOLDER / f"{name}.tflite").write_bytes(model)

        inputs, labels = pictures(classes, 500, random)
        print(f"{name}: {np.sum(answers(model, inputs, PIXEL) == labels)} of {len(labels)} new pictures")


if __name__ == "__main__":
    main()
