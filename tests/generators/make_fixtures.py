"""Writes tests/fixtures/tflite: small models of each operator, with the outputs that TFLite Micro gives."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from modelgen import case, cases
from modelgen.body import Body
from modelgen.file import ModelFile
from modelgen.fixture import record as record_cases
from modelgen.network import BOUNDS, Network, Weights
from modelgen.recording import record, write
from modelgen.tensor import FLOAT, PROBABILITY_16, Encoding, Tensor
from modelgen.window import Window

Fixture = Callable[[Network], list[Tensor]]
"""Adds layers to an empty network, and returns the outputs."""

FIXTURES: list[Fixture] = []
RANDOM_SAMPLES = 3
PER_TENSOR = Weights(per_channel=False)
NO_BIAS = Weights(bias=False)
EXTREME = Weights(reach_minimum=True)


def fixture(build: Fixture) -> Fixture:
    FIXTURES.append(build)
    return build


@fixture
def add(n: Network) -> list[Tensor]:
    a, b = n.input(2, 3, 5, 7), n.input(2, 3, 5, 7)
    return [*(n.add(a, b, activation) for activation in BOUNDS), n.add(a, a)]


@fixture
def add_broadcast(n: Network) -> list[Tensor]:
    x, channels, rows, columns = n.input(2, 3, 4, 5), n.input(5), n.input(1, 3, 1, 1), n.input(2, 1, 4, 5)
    return [n.add(x, channels), n.add(rows, x, "RELU"), n.add(rows, columns)]


@fixture
def add_constant(n: Network) -> list[Tensor]:
    x = n.input(1, 4, 5, 6)
    return [n.add(x, n.constant(1, 4, 5, 6)), n.add(n.constant(6), x, "RELU6"), n.add(x, n.constant())]


@fixture
def add_unequal_scales(n: Network) -> list[Tensor]:
    return [n.add(n.input(1, 131, encoding=Encoding(0.5, 127)), n.input(1, 131, encoding=Encoding(0.003, -128)))]


@fixture
def average_pool(n: Network) -> list[Tensor]:
    x = n.input(2, 7, 6, 5)
    return [
        n.average_pool(x, 2, 2),
        n.average_pool(x, 3, 1, "SAME"),
        n.average_pool(x, (4, 3), (3, 2), "SAME"),
        n.average_pool(x, (7, 6), 1),
    ]


@fixture
def concatenation(n: Network) -> list[Tensor]:
    a = n.input(2, 3, 4, 3)
    b, narrow = n.input(2, 3, 4, 3, encoding=a.encoding), n.input(2, 3, 4, 1, encoding=a.encoding)
    return [*(n.concatenate([a, b], axis) for axis in (0, 1, -2)), n.concatenate([a, narrow, b, a], 3)]


@fixture
def conv(n: Network) -> list[Tensor]:
    return [n.conv(n.input(1, 7, 6, 3), 5, Window(3))]


@fixture
def conv_activations(n: Network) -> list[Tensor]:
    x = n.input(1, 5, 5, 4)
    return [n.conv(x, 6, Window(3, padding="VALID"), activation) for activation in BOUNDS]


@fixture
def conv_dilated(n: Network) -> list[Tensor]:
    x = n.input(1, 9, 8, 3)
    return [n.conv(x, 3, w) for w in (Window(3, 1, 2), Window((3, 2), 1, (2, 3), "VALID"), Window((2, 3), 2, (3, 2)))]


@fixture
def conv_grouped(n: Network) -> list[Tensor]:
    x = n.input(2, 5, 4, 6)
    return [n.conv(x, 4, Window(3), groups=2), n.conv(x, 9, Window(1), groups=3), n.conv(x, 6, Window(3, 2), groups=6)]


@fixture
def conv_larger_than_image(n: Network) -> list[Tensor]:
    x = n.input(1, 3, 2, 1)
    return [n.conv(x, 7, Window((7, 5))), n.conv(x, 7, Window((3, 2), padding="VALID"))]


@fixture
def conv_pointwise(n: Network) -> list[Tensor]:
    x = n.input(1, 5, 3, 19)
    return [n.conv(x, 17, Window(1), "RELU"), n.conv(x, 8, Window(1, 2))]


@fixture
def conv_strided(n: Network) -> list[Tensor]:
    x = n.input(2, 8, 9, 2)
    return [n.conv(x, 3, w) for w in (Window(3, 2), Window((5, 2), (1, 3), padding="VALID"), Window((2, 4), (3, 2)))]


@fixture
def conv_weights(n: Network) -> list[Tensor]:
    x = n.input(1, 4, 5, 8, encoding=Encoding(0.02, -128))
    return [n.conv(x, 4, Window(3), weights=weights) for weights in (PER_TENSOR, NO_BIAS, EXTREME)]


@fixture
def dense(n: Network) -> list[Tensor]:
    x = n.input(1, 37)
    return [n.dense(x, 13, weights=weights) for weights in (Weights(), PER_TENSOR, NO_BIAS, EXTREME)]


@fixture
def dense_activations(n: Network) -> list[Tensor]:
    x = n.input(3, 16)
    return [n.dense(x, 10, activation, weights=PER_TENSOR) for activation in BOUNDS]


@fixture
def dense_high_rank(n: Network) -> list[Tensor]:
    x = n.input(2, 3, 2, 5)
    bare = Weights(per_channel=False, bias=False)
    return [n.dense(x, 7), n.dense(x, 4, keep_dims=True, weights=bare), n.dense(x, 9, depth=30, weights=PER_TENSOR)]


@fixture
def depthwise(n: Network) -> list[Tensor]:
    x = n.input(1, 5, 6, 7)
    return [n.depthwise(x, Window(3), activation) for activation in BOUNDS]


@fixture
def depthwise_multiplier(n: Network) -> list[Tensor]:
    x, mono = n.input(2, 5, 4, 3), n.input(1, 9, 7, 1)
    return [n.depthwise(x, Window(3), multiplier=2), n.depthwise(mono, Window((5, 4), 2), multiplier=8)]


@fixture
def depthwise_weights(n: Network) -> list[Tensor]:
    x = n.input(1, 4, 5, 8, encoding=Encoding(0.02, 127))
    return [n.depthwise(x, Window(3), weights=weights) for weights in (PER_TENSOR, NO_BIAS, EXTREME)]


@fixture
def depthwise_windows(n: Network) -> list[Tensor]:
    x = n.input(1, 8, 9, 4)
    windows = (Window(3, 2), Window((5, 2), (1, 3), padding="VALID"), Window(3, 1, 2), Window(2, 2, (3, 2), "VALID"))
    return [n.depthwise(x, window) for window in windows]


@fixture
def dequantize(n: Network) -> list[Tensor]:
    return [n.dequantize(n.input(1, 101))]


@fixture
def expand_dims_and_squeeze(n: Network) -> list[Tensor]:
    x = n.input(1, 4, 1, 3)
    return [n.squeeze(x), n.squeeze(x, 0), n.expand_dims(n.squeeze(x, -2), 1), n.expand_dims(x, -1)]


@fixture
def logistic(n: Network) -> list[Tensor]:
    return [
        n.logistic(n.input(1, 200, encoding=e)) for e in (Encoding(0.004, -128), Encoding(0.06, 9), Encoding(0.3, 0))
    ]


@fixture
def max_pool(n: Network) -> list[Tensor]:
    x = n.input(2, 7, 6, 5)
    return [
        n.max_pool(x, 2, 2),
        n.max_pool(x, 3, 1, "SAME"),
        n.max_pool(x, (4, 3), (3, 2), "SAME"),
        n.max_pool(x, 6, 1),
    ]


@fixture
def mean_axes(n: Network) -> list[Tensor]:
    x = n.input(2, 3, 5, 4)
    return [n.mean(x, *axes) for axes in ((0,), (1,), (-1,), (3, 1), (2, 2), (0, 1, 2, 3))]


@fixture
def mean_low_rank(n: Network) -> list[Tensor]:
    return [n.mean(n.input(1, 23, 6), 1), n.mean(n.input(5, 17), 1, keep_dims=True)]


@fixture
def mean_spatial(n: Network) -> list[Tensor]:
    x = n.input(2, 5, 7, 9)
    return [n.mean(x, 1, 2), n.mean(x, 1, 2, keep_dims=True), n.mean(x, 2, 1, keep_dims=True, encoding=x.encoding)]


@fixture
def network_float_ends(n: Network) -> list[Tensor]:
    x = n.conv(n.quantize(n.input(1, 8, 7, 2, encoding=FLOAT)), 6, Window(3, 2), "RELU")
    x = n.dense(n.reshape(n.max_pool(x, 2, 2), 1, -1), 5)
    return [n.dequantize(n.softmax(x))]


@fixture
def network_residual(n: Network) -> list[Tensor]:
    x = n.conv(n.pad(n.input(1, 11, 9, 3), (0, 0), (1, 1), (1, 1), (0, 0)), 8, Window(3, 2, padding="VALID"), "RELU6")
    y = n.depthwise(n.conv(x, 16, Window(1), "RELU6"), Window(3), "RELU6")
    x = n.add(x, n.conv(y, 8, Window(1)))
    return [x, n.softmax(n.dense(n.mean(x, 1, 2), 6))]


@fixture
def pad(n: Network) -> list[Tensor]:
    x = n.input(1, 3, 4, 3)
    return [
        n.pad(x, (0, 0), (1, 2), (2, 0), (0, 0)),
        n.pad(x, (1, 0), (0, 1), (0, 0), (2, 1)),
        n.pad(n.input(3, 5), (0, 1), (3, 2)),
    ]


@fixture
def pool_activations(n: Network) -> list[Tensor]:
    x = n.input(1, 4, 6, 5, encoding=Encoding(0.07, -10))
    return [pool(x, 2, 2, "VALID", activation) for pool in (n.average_pool, n.max_pool) for activation in BOUNDS]


@fixture
def quantize_float(n: Network) -> list[Tensor]:
    # The second input holds exact ties, and both reach past the int8 range.
    ties = np.arange(-3 * 64, 3 * 64).reshape(RANDOM_SAMPLES, 1, -1) * 0.75
    x, y = n.input(1, 67, encoding=FLOAT), n.input_like(ties, FLOAT)
    return [n.quantize(x, Encoding(0.023, -7)), n.quantize(y, Encoding(0.5, 3))]


@fixture
def quantize_int8(n: Network) -> list[Tensor]:
    x = n.input(1, 150, encoding=Encoding(0.05, 11))
    return [n.quantize(x, e) for e in (Encoding(0.13, -20), Encoding(0.031, 5), Encoding(0.1, 0), Encoding(0.05, -3))]


@fixture
def quantize_uint8(n: Network) -> list[Tensor]:
    unsigned, signed = (
        n.input(1, 150, encoding=Encoding(0.05, 131, "uint8")),
        n.input(1, 150, encoding=Encoding(0.05, 3)),
    )
    return [
        n.quantize(unsigned, signed.encoding),
        n.quantize(unsigned, Encoding(0.037, -9)),
        n.quantize(signed, unsigned.encoding),
        n.quantize(signed, Encoding(0.043, 100, "uint8")),
    ]


@fixture
def reshape(n: Network) -> list[Tensor]:
    x = n.input(2, 3, 4, 2)
    return [n.reshape(x, 1, -1), n.reshape(x, 4, 2, 6)]


@fixture
def slices(n: Network) -> list[Tensor]:
    x = n.input(2, 5, 4, 6)
    return [
        n.slice(x, (0, 1, 0, 0), (-1, 3, -1, -1)),
        n.slice(x, (1, 2, 1, 3), (1, -1, 2, 2)),
        n.slice(n.input(3, 9), (1, 4), (2, -1)),
    ]


@fixture
def softmax(n: Network) -> list[Tensor]:
    return [
        n.softmax(n.input(3, 10, encoding=Encoding(0.03, 5))),
        n.softmax(n.input(1, 2, 3, 7, encoding=Encoding(0.2, -40))),
        n.softmax(n.input(1, 101, encoding=Encoding(0.1, 0)), beta=0.6),
    ]


@fixture
def softmax_int16(n: Network) -> list[Tensor]:
    inputs = [n.input(3, 10, encoding=Encoding(0.03, 5)), n.input(2, 33, encoding=Encoding(0.2, -40))]
    return [n.softmax(x, encoding=PROBABILITY_16) for x in inputs]


@fixture
def strided_slices(n: Network) -> list[Tensor]:
    x = n.input(2, 5, 4, 6)
    indices = (np.s_[:, -3:, :, :], np.s_[:, 1:4:2, :-1, ::3], np.s_[1, :, -1, 2:99], np.s_[:1, ::-1, 3:0:-2, 4::-1])
    return [n.strided_slice(x, index) for index in indices]


def custom_operator() -> bytes:
    """No runtime has this operator. The test that reads the model defines it."""
    file, x = ModelFile(), case.tensor("f32", 2, 3)
    return file.serialize(*case.Case("Scale", [x], [x], custom=bytes([3])).add_to(file))


def unset_variables(folder: Path) -> None:
    """Variables that are read before anything is assigned to them, two with another zero point than they are read with.

    The last is assigned only in a branch that is never taken. TFLite Micro copies the stored numbers, so the outputs
    are worked out here: a real 0, and then the real numbers of the run before.
    """
    inputs = [case.tensor("i8", 3).scaled(0.1, zero_point) for zero_point in (21, -9, 40)]
    steps, outputs = [], [inputs[0].as_result() for _ in inputs]
    for name, x, y in zip("abc", inputs, outputs, strict=True):
        handle = case.Operand("resource", ())
        steps.append(case.Case("VAR_HANDLE", [], [handle], "VarHandle", {"sharedName": name}))
        steps += [case.Case("READ_VARIABLE", [handle], [y]), case.Case("ASSIGN_VARIABLE", [handle, x], [])]
    find, _, assign = steps[-3:]
    bodies = {"thenSubgraphIndex": Body(inputs[2:], [find, assign], []), "elseSubgraphIndex": Body(inputs[2:], [], [])}
    steps[-1] = case.Case("IF", [case.constant([False], "bool"), inputs[2]], [], "If", dict(bodies))
    model, random = Body(inputs, steps, outputs).serialize(), np.random.default_rng(0)
    samples = [[x.draw(random) for x in inputs] for _ in range(RANDOM_SAMPLES)]
    zeros = np.full(3, outputs[0].zero_point)
    held = [[zeros + each - x.zero_point for x, each in zip(inputs[:2], sample, strict=False)] for sample in samples]
    results = [[np.clip(each, -128, 127).astype(np.int8) for each in (*pair, zeros)] for pair in [[zeros] * 2, *held]]
    write(folder, model, samples, results[:-1])


def right_subgraphs(folder: Path) -> None:
    """A loop and a branch whose subgraphs have other scales than their operands and results.

    The runtimes copy the stored numbers. Here the loop doubles a real number twice, and the branch passes it on.
    """
    x, flag, iterations = case.tensor("i8", 5).scaled(0.25, 4).within(-4, 12), case.tensor("bool"), case.constant(2)
    carried, doubled, y = (x.scaled(*each).as_result() for each in ((0.125, -3), (0.25, 9), (0.125, 20)))
    counter, left, goes_on = iterations.as_result(), iterations.as_result(), flag.as_result()
    test = Body([counter, carried], [case.Case("GREATER", [counter, case.constant(0)], [goes_on])], [goes_on])
    steps = [case.Case("ADD", [carried, carried], [doubled]), case.Case("SUB", [counter, case.constant(1)], [left])]
    loop: dict[str, object] = {"condSubgraphIndex": test}
    loop["bodySubgraphIndex"] = Body([counter, carried], steps, [left, doubled])
    branches = {
        "thenSubgraphIndex": Body([carried], [], [carried]),
        "elseSubgraphIndex": Body([doubled], [], [doubled]),
    }
    outputs = [y, y.as_result()]
    nodes = [
        case.Case("WHILE", [iterations, x], [iterations.as_result(), outputs[0]], "While", loop),
        case.Case("IF", [flag, x], outputs[1:], "If", dict(branches)),
    ]
    random = np.random.default_rng(0)
    samples = [[x.draw(random), np.array(index % 2, bool)] for index in range(RANDOM_SAMPLES)]
    results = [[(sample[0] - 4) * np.int8(2 * times) + 20 for times in (4, 1)] for sample in samples]
    write(folder, Body([x, flag], nodes, outputs).serialize(), samples, results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parents[1] / "fixtures/tflite")
    parser.add_argument("--only", default="", help="write only the fixtures whose names match this regular expression")
    arguments = parser.parse_args()
    for build in FIXTURES:
        if re.search(arguments.only, build.__name__):
            network = Network(build.__name__, tight_ranges=False)
            record(arguments.folder / build.__name__, network, build(network), RANDOM_SAMPLES)
    (arguments.folder / "custom_operator.tflite").write_bytes(custom_operator())
    for make in (unset_variables, right_subgraphs):
        if re.search(arguments.only, make.__name__):
            make(arguments.folder / make.__name__)
    for name, together in cases.by_fixture().items():
        if re.search(arguments.only, name):
            record_cases(arguments.folder / name, together)


if __name__ == "__main__":
    main()
