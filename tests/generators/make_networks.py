"""Writes seeded networks of many designs, to show whether speed and exactness hold on shapes that were not tuned for.

Each folder has model.tflite, inputs.bin and expected.bin, as a fixture does, and a case.toml that describes them.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from modelgen.network import Network, Weights
from modelgen.recording import record
from modelgen.tensor import Encoding, Tensor
from modelgen.window import Size, Window

Design = Callable[[Network], list[Tensor]]
"""Adds layers to an empty network, and returns the outputs."""

NETWORKS: list[Design] = []
RANDOM_SAMPLES = 4
PIXEL = Encoding(1 / 255, -128)
POINT = Window(1)


def network(design: Design) -> Design:
    NETWORKS.append(design)
    return design


def classify(n: Network, x: Tensor, classes: int) -> list[Tensor]:
    """The probabilities, and the features before them, in which softmax cannot hide a small error."""
    features = n.mean(x, 1, 2) if len(x.shape) == 4 else x
    return [n.softmax(n.dense(features, classes)), features]


def separable(n: Network, x: Tensor, channels: int, window: Window, multiplier: int = 1) -> Tensor:
    return n.conv(n.depthwise(x, window, "RELU", multiplier=multiplier), channels, POINT, "RELU")


def inverted_residual(n: Network, x: Tensor, channels: int, expansion: int, kernel: Size, stride: Size) -> Tensor:
    y = n.conv(x, x.channels * expansion, POINT, "RELU6")
    y = n.conv(n.depthwise(y, Window(kernel, stride), "RELU6"), channels, POINT)
    return n.add(x, y) if x.shape == y.shape else y


def upsample(n: Network, x: Tensor) -> Tensor:
    """Repeats each pixel, then each row."""
    batch, height, width, channels = x.shape
    wide = n.reshape(n.concatenate([x, x], 3), batch, height, 2 * width, channels)
    return n.reshape(n.concatenate([wide, wide], 2), batch, 2 * height, 2 * width, channels)


@network
def lenet(n: Network) -> list[Tensor]:
    x = n.input(1, 31, 29, 1, encoding=PIXEL)
    for channels in (6, 17):
        x = n.max_pool(n.conv(x, channels, Window(5, padding="VALID"), "RELU"), 2, 2)
    return classify(n, n.dense(n.dense(n.reshape(x, 1, -1), 101, "RELU"), 59, "RELU"), 11)


@network
def plain_stack(n: Network) -> list[Tensor]:
    x = n.input(1, 37, 37, 3, encoding=PIXEL)
    for channels in (10, 20, 36):
        x = n.max_pool(n.conv(n.conv(x, channels, Window(3), "RELU"), channels, Window(3), "RELU"), 2, 2)
    return classify(n, n.dense(n.reshape(x, 1, -1), 48, "RELU"), 7)


@network
def large_kernels(n: Network) -> list[Tensor]:
    x = n.pad(n.input(1, 61, 47, 3, encoding=PIXEL), (0, 0), (3, 3), (3, 3), (0, 0))
    x = n.max_pool(n.conv(x, 14, Window(7, 2, padding="VALID"), "RELU"), 3, 2, "SAME")
    x = n.conv(n.conv(x, 22, Window(5), "RELU"), 30, Window(5, 3), "RELU")
    return classify(n, separable(n, x, 50, Window(7)), 9)


@network
def prime_channels(n: Network) -> list[Tensor]:
    x = n.input(1, 43, 41, 2)
    for channels, kernel, stride in ((5, 3, 1), (7, 2, 2), (13, 3, 1), (19, 1, 1), (23, 3, 2), (31, 3, 1), (37, 1, 1)):
        x = n.conv(x, channels, Window(kernel, stride), "RELU6")
    return classify(n, x, 13)


@network
def series_along_width(n: Network) -> list[Tensor]:
    x = n.expand_dims(n.input(1, 251, 3), 1)
    for channels, kernel in ((18, 9), (28, 7), (44, 5), (60, 3)):
        x = n.max_pool(n.conv(x, channels, Window((1, kernel)), "RELU"), (1, 2), (1, 2))
    return classify(n, x, 6)


@network
def series_along_height(n: Network) -> list[Tensor]:
    """Causal dilated convolutions with residuals."""
    x = n.conv(n.input(1, 397, 1, 1), 20, Window((11, 1), (3, 1)), "RELU")
    for dilation in (1, 2, 4, 8, 16):
        y = n.pad(x, (0, 0), (2 * dilation, 0), (0, 0), (0, 0))
        y = n.conv(y, 28, Window((3, 1), 1, (dilation, 1), "VALID"), "RELU")
        x = n.add(x, n.conv(y, 20, POINT), "RELU")
    return [n.logistic(n.conv(x, 3, POINT))]


@network
def dilated_context(n: Network) -> list[Tensor]:
    x = n.conv(n.input(1, 45, 53, 1, encoding=PIXEL), 12, Window(3, 2), "RELU")
    for dilation in (2, 3):
        x = n.conv(x, 12, Window(3, 1, dilation), "RELU")
    branches = [separable(n, x, 10, Window(3, 1, dilation)) for dilation in (1, 4, 7)]
    return [n.conv(n.concatenate(branches), 5, POINT)]


@network
def grouped_residuals(n: Network) -> list[Tensor]:
    x = n.conv(n.input(1, 35, 33, 3, encoding=PIXEL), 24, Window(3, 2), "RELU")
    for channels, groups, stride in ((24, 2, 1), (36, 3, 2), (36, 6, 1), (60, 4, 2)):
        y = n.conv(n.conv(x, channels, POINT, "RELU", groups=2), channels, Window(3, stride), "RELU", groups=groups)
        shortcut = x if stride == 1 else n.conv(x, channels, Window(1, stride))
        x = n.add(shortcut, n.conv(y, channels, POINT), "RELU")
    return classify(n, x, 10)


@network
def depth_multipliers(n: Network) -> list[Tensor]:
    x = n.depthwise(n.input(1, 59, 39, 1), Window((7, 5), 2), "RELU", multiplier=10)
    for channels, kernel, stride, multiplier in ((14, 3, 1, 2), (22, 5, 2, 3), (30, 3, 1, 4), (46, 3, 2, 2)):
        x = separable(n, x, channels, Window(kernel, stride), multiplier)
    return classify(n, x, 12)


@network
def inverted_residuals(n: Network) -> list[Tensor]:
    x = n.conv(n.input(1, 67, 67, 3, encoding=PIXEL), 10, Window(3, 2), "RELU6")
    blocks = ((10, 2, 3, 1), (14, 4, 3, 2), (14, 3, 5, 1), (22, 4, 7, 2), (22, 6, 3, 1), (38, 4, 5, 2), (38, 3, 3, 1))
    for block in blocks:
        x = inverted_residual(n, x, *block)
    return classify(n, n.conv(x, 112, POINT, "RELU6"), 21)


@network
def inception(n: Network) -> list[Tensor]:
    x = n.conv(n.input(1, 47, 47, 3, encoding=PIXEL), 18, Window(3, 2, padding="VALID"), "RELU")
    for width, pool in ((6, n.max_pool), (11, n.average_pool), (16, n.max_pool)):
        first = n.conv(x, width, POINT, "RELU")
        branches = [
            (n.conv(x, width, POINT, "RELU"), 2 * width, Window(3)),
            (n.conv(n.conv(x, width, POINT, "RELU"), width, Window((1, 7)), "RELU"), width, Window((7, 1))),
            (pool(x, 3, 1, "SAME"), width, POINT),
        ]
        others = [n.conv(y, channels, window, "RELU", encoding=first.encoding) for y, channels, window in branches]
        x = n.max_pool(n.concatenate([first, *others]), 3, 2)
    return classify(n, x, 15)


@network
def unet(n: Network) -> list[Tensor]:
    x = n.input(1, 40, 56, 1, encoding=PIXEL)
    skips = []
    for channels in (6, 12, 20):
        skips.append(n.conv(x, channels, Window(3), "RELU"))
        x = n.max_pool(skips[-1], 2, 2)
    x = n.conv(x, 28, Window(3), "RELU")
    for skip in reversed(skips):
        x = upsample(n, n.conv(x, skip.channels, POINT, "RELU", encoding=skip.encoding))
        x = n.conv(n.concatenate([skip, x]), skip.channels, Window(3), "RELU")
    return [n.conv(x, 2, POINT)]


@network
def detector(n: Network) -> list[Tensor]:
    """Boxes and scores at three scales."""
    x = n.conv(n.input(1, 71, 95, 1, encoding=PIXEL), 12, Window(5, 2), "RELU")
    x = separable(n, x, 20, Window(3, 2))
    outputs = []
    for channels in (28, 44, 52):
        x = separable(n, separable(n, x, channels, Window(3, 2)), channels, Window(5))
        outputs += [n.reshape(n.conv(x, 12, Window(3)), 1, -1, 4), n.logistic(n.conv(x, 3, POINT))]
    return outputs


@network
def perceptron(n: Network) -> list[Tensor]:
    x = n.input(1, 613)
    for units in (331, 250, 127, 90):
        x = n.dense(x, units, "RELU", weights=Weights(per_channel=False))
    return classify(n, x, 19)


@network
def framewise_perceptron(n: Network) -> list[Tensor]:
    """Dense layers that share their weights among the frames of a sequence."""
    x = n.dense(n.input(1, 29, 39), 54, keep_dims=True)
    for _ in range(3):
        x = n.add(x, n.dense(n.dense(x, 106, "RELU", keep_dims=True), 54, keep_dims=True))
    return classify(n, n.mean(x, 1), 8)


def describe(n: Network, outputs: Sequence[Tensor], samples: int) -> str:
    """The text of case.toml. Tolerances of zero ask for the same bits."""

    def fields(**values: object) -> str:
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())

    def port(tensor: Tensor) -> str:
        return fields(name=n.file.name(tensor.index), dtype=tensor.encoding.dtype, shape=tensor.shape)

    header = fields(
        source="generated",
        license="MIT OR Apache-2.0",
        reference=f"tflite-micro {version('tflite-micro')}",
        samples=samples,
        stateful=False,
        operators=sorted(n.file.operator_names),
        macs=n.macs,
    )
    tables = [f"[[inputs]]\n{port(x)}" for x in n.inputs]
    tables += [f"[[outputs]]\n{port(y)}{fields(atol=0.0, rtol=0.0)}" for y in outputs]
    return "\n".join([header, *tables])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to make one folder for each network")
    root = parser.parse_args().folder
    for design in NETWORKS:
        folder, n = root / design.__name__, Network(design.__name__)
        outputs = design(n)
        samples = record(folder, n, outputs, RANDOM_SAMPLES)
        (folder / "case.toml").write_text(describe(n, outputs, samples))
        print(f"{folder.name:24}{n.macs:12,} MACs")


if __name__ == "__main__":
    main()
