"""Reductions, rankings and transforms along axes."""

import numpy as np

from modelgen.random.dice import require
from onnxgen.random.draft import FLOAT, Draft
from onnxgen.random.generators.registry import draws
from onnxgen.random.value import Value

RANKS = range(1, 6)
SUMMABLE = (*FLOAT * 4, "int32", "int64")


def some_axis(d: Draft, x: Value) -> int:
    return d.axis(d.dice.randrange(x.rank), x.rank)


@draws("""
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
""")
def reduce(d: Draft, operator: str) -> Value:
    match operator:
        case "ReduceLogSum" | "ReduceProd":
            x = d.pick(FLOAT, RANKS, within=(0.5, 1.5))
        case "ReduceL2" | "ReduceLogSumExp":
            x = d.pick(FLOAT, RANKS)
        case "ReduceMax" | "ReduceMin":
            x = d.pick((*SUMMABLE, "int8", "uint8", "bool"), RANKS)
        case _:
            x = d.pick(SUMMABLE, RANKS)
            require(x.peak < 1000)
    axes = [d.axis(axis, x.rank) for axis in d.dice.sample(range(x.rank), d.dice.randint(1, x.rank))]
    return d.op(operator, x, axes=d.maybe(axes, 0.85), keepdims=d.flag())


@draws("ArgMax ArgMin")
def arg_extreme(d: Draft, operator: str) -> Value:
    x = d.pick((*SUMMABLE, "int8", "uint8"), RANKS)
    return d.op(operator, x, axis=d.maybe(some_axis(d, x), 0.8), keepdims=d.flag(), select_last_index=d.flag())


@draws("CumSum")
def cumulative_sum(d: Draft, operator: str) -> Value:
    x = d.pick(SUMMABLE, RANKS)
    return d.op(operator, x, axis=some_axis(d, x), exclusive=d.flag(), reverse=d.flag())


@draws("TopK")
def top_k(d: Draft, operator: str) -> list[Value]:
    x = d.pick(SUMMABLE, RANKS)
    axis = some_axis(d, x)
    k = d.dice.randint(1, x.shape[axis])
    if d.opset < 10:
        return d.many(2, operator, x, axis=axis, k=k)
    return d.many(2, operator, x, axis=axis, K=[k], largest=d.dice.choice((None, 0, 1)))


@draws("LogSoftmax Softmax")
def softmax(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=RANKS)
    return d.op(operator, x, axis=d.maybe(some_axis(d, x), 0.8 if x.rank > 1 else 1))


def spectrum(y: Value) -> Value:
    """ONNX Runtime's transforms work out their factors in float32, and are less exact than other operators."""
    y.error += 3e-5 * y.peak
    return y


@draws("DFT")
def fourier_transform(d: Draft, operator: str) -> Value:
    is_real = d.dice.chance()
    x = d.pick(shape=(d.dice.size(3), d.dice.size(), 1 if is_real else 2))
    onesided = d.flag() if is_real else None
    length = d.maybe(d.dice.size(), 0.3)
    return spectrum(
        d.op(operator, x, axis=1, dft_length=length, onesided=onesided, inverse=None if onesided else d.flag())
    )


@draws("STFT")
def short_time_fourier_transform(d: Draft, operator: str) -> Value:
    length = d.dice.choice((4, 6, 8, 10, 16))
    x = d.pick(shape=(d.dice.size(2), length + d.dice.size(), 1))
    window = d.maybe(d.array("float32", (length,), (0, 1)))
    frames = {"frame_step": np.int64(d.dice.size(8)), "frame_length": length if window is None else d.maybe(length)}
    return spectrum(d.op(operator, x, window=window, onesided=d.flag(), **frames))
