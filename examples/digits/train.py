"""Trains a small CNN on handwritten digits, quantizes it to int8, and writes digits.tflite and seven.npy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from modelgen.file import Array
from modelgen.network import Network, Weights
from modelgen.recording import run
from modelgen.tensor import Encoding
from modelgen.window import Window

FOLDER = Path(__file__).parent
PIXEL = Encoding(1 / 255, -128)
WINDOW = Window(3, padding="VALID")
HELD_OUT = 360
EPOCHS = 30
BATCH = 32
LEARNING_RATE = 0.03
MOMENTUM = 0.9


@dataclass
class Layer:
    """A filter in TFLite's layout, with the output channels first, and a bias."""

    kernel: Array
    bias: Array


def convolve(x: Array, layer: Layer) -> Array:
    y: Array = np.tensordot(WINDOW.patches(x), layer.kernel, ((4, 5, 3), (1, 2, 3))) + layer.bias
    return y


def forward(layers: list[Layer], images: Array) -> tuple[Array, Array, Array, Array]:
    """The results of the two convolutions, the pooling and the softmax."""
    first = convolve(images, layers[0]).clip(0)
    second = convolve(first, layers[1]).clip(0)
    pooled = Window(2, 2).patches(second).max((4, 5))
    logits = pooled.reshape(len(images), -1) @ layers[2].kernel.T + layers[2].bias
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return first, second, pooled, powers / powers.sum(1, keepdims=True)


def gradients(layers: list[Layer], images: Array, labels: Array) -> list[Layer]:
    """Of the mean cross-entropy, with respect to each layer's parameters."""

    def unpool(x: Array) -> Array:
        return x.repeat(2, 1).repeat(2, 2)

    def of_convolution(x: Array, d_y: Array) -> Layer:
        return Layer(np.einsum("nyxo,nyxchw->ohwc", d_y, WINDOW.patches(x), optimize=True), d_y.sum((0, 1, 2)))

    first, second, pooled, probabilities = forward(layers, images)
    d_logits = (probabilities - np.eye(10)[labels]) / len(labels)
    d_pooled = (d_logits @ layers[2].kernel).reshape(pooled.shape)
    d_second = unpool(d_pooled) * (second == unpool(pooled)) * (second > 0)
    transposed = Layer(layers[1].kernel[:, ::-1, ::-1].swapaxes(0, 3), np.zeros(1))
    d_first = convolve(np.pad(d_second, ((0, 0), (2, 2), (2, 2), (0, 0))), transposed) * (first > 0)
    of_dense = Layer(d_logits.T @ pooled.reshape(len(images), -1), d_logits.sum(0))
    return [of_convolution(images, d_first), of_convolution(first, d_second), of_dense]


def train(images: Array, labels: Array, random: np.random.Generator) -> list[Layer]:
    """Stochastic gradient descent with momentum, from He's initialization."""
    shapes = [(8, 3, 3, 1), (16, 3, 3, 8), (10, 64)]
    layers = [Layer(random.normal(0, np.sqrt(2 / np.prod(s[1:])), s), np.zeros(s[0])) for s in shapes]
    velocities = [Layer(np.zeros(s), np.zeros(s[0])) for s in shapes]
    for epoch in range(EPOCHS):
        rate = LEARNING_RATE * (1 - epoch / EPOCHS)
        for batch in np.array_split(random.permutation(len(images)), len(images) // BATCH):
            slopes = gradients(layers, images[batch], labels[batch])
            for layer, velocity, slope in zip(layers, velocities, slopes, strict=True):
                velocity.kernel = MOMENTUM * velocity.kernel + slope.kernel
                velocity.bias = MOMENTUM * velocity.bias + slope.bias
                layer.kernel -= rate * velocity.kernel
                layer.bias -= rate * velocity.bias
    return layers


def quantize(layers: list[Layer], images: Array) -> bytes:
    """The network as a TFLite file, with its activations' ranges taken from `images`."""
    network = Network("digits")
    x = network.input_like(images[:, np.newaxis], PIXEL)
    for layer in layers[:2]:
        x = network.conv(x, len(layer.bias), WINDOW, "RELU", weights=Weights((layer.kernel, layer.bias)))
    x = network.reshape(network.max_pool(x, 2, 2), 1, -1)
    x = network.dense(x, 10, weights=Weights((layers[2].kernel, layers[2].bias), per_channel=False))
    return network.serialize([network.softmax(x)])


def main() -> None:
    digits = load_digits()
    images, labels = digits.images[..., np.newaxis] / 16, digits.target
    random = np.random.default_rng(0)
    held_out, training = np.split(random.permutation(len(images)), [HELD_OUT])

    layers = train(images[training], labels[training], random)
    model = quantize(layers, images[training])
    inputs = PIXEL.encode(images[held_out, np.newaxis])
    (FOLDER / "digits.tflite").write_bytes(model)
    np.save(FOLDER / "seven.npy", inputs[labels[held_out] == 7][0])

    answers = {
        "float": forward(layers, images[held_out])[-1].argmax(1),
        "int8, under TFLite Micro": np.array([y.argmax() for (y,) in run(model, [[x] for x in inputs])]),
    }
    for name, answer in answers.items():
        right = np.sum(answer == labels[held_out])
        print(f"{name}: {right} of {HELD_OUT} held-out digits ({right / HELD_OUT:.1%})")


if __name__ == "__main__":
    main()
