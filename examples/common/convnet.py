"""Trains a classifier in NumPy: unpadded convolutions with ReLU, then a dense layer. Writes it as int8 TFLite."""

from collections.abc import Sequence

import numpy as np

from modelgen.file import Array
from modelgen.network import Network, Weights
from modelgen.recording import run
from modelgen.tensor import Encoding
from modelgen.window import Size, Window, pair

BATCH = 64
LEARNING_RATE = 0.003
CALIBRATION_SAMPLES = 256


def unpadded(kernel: Size, stride: Size = 1, dilation: Size = 1) -> Window:
    return Window(kernel, stride, dilation, "VALID")


class Classifier:
    def __init__(self, shape: Sequence[int], layers: Sequence[tuple[Window, int]], classes: int) -> None:
        """`shape` is an input's height, width and channels. Each layer has a window and a count of channels."""
        self.random = np.random.default_rng(0)
        self.windows = [window for window, _ in layers]
        size, channels = tuple(shape[:2]), shape[2]
        shapes: list[tuple[int, ...]] = []
        for window, count in layers:
            shapes.append((count, *pair(window.kernel), channels))
            size, channels = window.output_size(size), count
        shapes.append((classes, size[0] * size[1] * channels))
        # He's initialization. Kernels have TFLite's layout, with the output channels first.
        self.kernels = [self.random.normal(0, np.sqrt(2 / np.prod(s[1:])), s).astype(np.float32) for s in shapes]
        self.biases = [np.zeros(s[0], np.float32) for s in shapes]

    def train(self, inputs: Array, labels: Array, epochs: int) -> None:
        """Adam, with a rate that falls to zero."""
        parameters = self.kernels + self.biases
        means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
        orders = (self.random.permutation(len(inputs)) for _ in range(epochs))
        batches = [batch for order in orders for batch in np.array_split(order, len(inputs) // BATCH)]
        for step, batch in enumerate(batches, 1):
            rate = LEARNING_RATE * (1 - step / len(batches)) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            slopes = self._gradients(inputs[batch], labels[batch])
            for parameter, mean, square, slope in zip(parameters, means, squares, slopes, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.001 * (slope**2 - square)
                parameter -= rate * mean / (np.sqrt(square) + 1e-8)

    def quantize(self, inputs: Array, encoding: Encoding) -> bytes:
        """The network and a softmax, with its activations' ranges taken from some of `inputs`."""
        network = Network("classifier")
        x = network.input_like(self.random.choice(inputs, CALIBRATION_SAMPLES)[:, np.newaxis], encoding)
        for window, kernel, bias in zip(self.windows, self.kernels, self.biases, strict=False):
            x = network.conv(x, len(bias), window, "RELU", weights=Weights((kernel, bias)))
        head = Weights((self.kernels[-1], self.biases[-1]), per_channel=False)
        logits = network.dense(network.reshape(x, 1, -1), len(self.biases[-1]), weights=head)
        return network.serialize([network.softmax(logits)])

    def _gradients(self, inputs: Array, labels: Array) -> list[Array]:
        """Of the mean cross-entropy, for each kernel and then each bias."""
        results = [inputs]
        for window, kernel, bias in zip(self.windows, self.kernels, self.biases, strict=False):
            results.append((np.tensordot(window.patches(results[-1]), kernel, ((4, 5, 3), (1, 2, 3))) + bias).clip(0))
        features = results[-1].reshape(len(inputs), -1)
        logits = features @ self.kernels[-1].T + self.biases[-1]
        powers = np.exp(logits - logits.max(1, keepdims=True))
        slope = (powers / powers.sum(1, keepdims=True) - np.eye(logits.shape[1], dtype=np.float32)[labels]) / len(
            labels
        )

        of_kernels, of_biases = [slope.T @ features], [slope.sum(0)]
        slope = (slope @ self.kernels[-1]).reshape(results[-1].shape)
        for index, window in reversed(list(enumerate(self.windows))):
            slope = slope * (results[index + 1] > 0)
            of_kernels.insert(0, np.tensordot(slope, window.patches(results[index]), ((0, 1, 2),) * 2))
            of_kernels[0] = of_kernels[0].transpose(0, 2, 3, 1)
            of_biases.insert(0, slope.sum((0, 1, 2)))
            slope = _spread(slope, self.kernels[index], window, results[index].shape)
        return of_kernels + of_biases


def _spread(slope: Array, kernel: Array, window: Window, shape: tuple[int, ...]) -> Array:
    """The gradient of a convolution's input, from that of its result."""
    total = np.zeros(shape, np.float32)
    (down, across), (row_gap, column_gap) = pair(window.stride), pair(window.dilation)
    for y, x in np.ndindex(kernel.shape[1:3]):
        taps = total[:, y * row_gap :: down, x * column_gap :: across]
        taps[:, : slope.shape[1], : slope.shape[2]] += np.tensordot(slope, kernel[:, y, x], 1)
    return total


def answers(model: bytes, inputs: Array, encoding: Encoding) -> Array:
    """The class that TFLite Micro gives each input."""
    return np.array([scores.argmax() for (scores,) in run(model, [[encoding.encode(x[np.newaxis])] for x in inputs])])
