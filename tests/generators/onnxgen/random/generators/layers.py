"""Convolutions, pools, products, normalisations and recurrent cells."""

from typing import Any

import numpy as np

from modelgen.random.dice import require
from onnxgen.random.draft import Draft
from onnxgen.random.generators.registry import draws
from onnxgen.random.value import Shape, Value

IMAGES = (3, 4, 5)


def window(d: Draft, sizes: Shape, *, is_pool: bool = False) -> tuple[list[int], dict[str, Any]]:
    """A kernel that fits these spatial sizes, and the attributes that place it."""
    kernel = [d.dice.choice((1, 2, 2, 3, 3, 3, 4, 5)) for _ in sizes]
    strides = [d.dice.choice((1, 1, 2, 2, 3)) for _ in sizes] if d.dice.chance(0.6) else None
    if d.dice.chance(0.2):
        # docs/onnx.md lists ONNX Runtime's fault where a stride exceeds its window.
        require(all(stride <= size for stride, size in zip(strides or kernel, kernel, strict=True)))
        return kernel, {"strides": strides, "auto_pad": d.dice.choice(("SAME_UPPER", "SAME_LOWER"))}
    dilations = d.maybe([d.dice.randint(1, 3) for _ in sizes], 0.25)
    pads = d.maybe([d.dice.randint(0, size - is_pool) for size in kernel * 2], 0.6)
    for axis, size in enumerate(sizes):
        span = (kernel[axis] - 1) * (dilations[axis] if dilations else 1) + 1
        if span > size + (sum(pads[axis :: len(sizes)]) if pads else 0) or (is_pool and dilations and span > size):
            kernel[axis] = 1
            if pads and is_pool:
                pads[axis :: len(sizes)] = 0, 0
    auto_pad = d.dice.choice((None, None, "NOTSET") if pads else (None, "VALID"))
    return kernel, {"strides": strides, "dilations": dilations, "pads": pads, "auto_pad": auto_pad}


def groups(d: Draft, channels: int) -> tuple[int, int]:
    """How many groups there are, and the output channels of each."""
    count = d.dice.choice((1, 1, channels, d.dice.choice([n for n in range(1, channels + 1) if channels % n == 0])))
    return count, d.dice.size(17 if count == 1 else 3)


@draws("Conv")
def conv(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=IMAGES)
    (kernel, placing), (group, outputs) = window(d, x.shape[2:]), groups(d, x.shape[1])
    weights = d.weights((group * outputs, x.shape[1] // group, *kernel), 0)
    bias = d.bias(x, weights, (group * outputs,)) if d.dice.chance(0.7) else None
    return d.op(
        operator, x, weights, bias, group=group if group > 1 else d.maybe(1), kernel_shape=d.maybe(kernel), **placing
    )


@draws("ConvTranspose")
def conv_transpose(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=(3, 4))
    (kernel, placing), (group, outputs) = window(d, x.shape[2:]), groups(d, x.shape[1])
    rank = len(kernel)
    strides, dilations = placing["strides"] or [1] * rank, placing.get("dilations") or [1] * rank
    pads = placing.get("pads") or [0] * 2 * rank
    whole = [(x.shape[2 + axis] - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1 for axis in range(rank)]
    require(all(size > sum(pads[axis::rank]) for axis, size in enumerate(whole)))
    if placing["auto_pad"] in (None, "NOTSET") and d.dice.chance(0.4):
        placing["output_padding"] = [d.dice.randrange(stride) for stride in strides]
    elif placing["auto_pad"] is None and not placing["pads"] and d.opset >= 11:
        placing["output_shape"] = [max(size - d.dice.randint(0, 3), 1) for size in whole]
    weights = d.weights((x.shape[1], outputs, *kernel), 1)
    bias = d.bias(x, weights, (group * outputs,)) if d.dice.chance(0.7) else None
    return d.op(operator, x, weights, bias, group=group, kernel_shape=d.maybe(kernel), **placing)


@draws("AveragePool MaxPool")
def pool(d: Draft, operator: str) -> list[Value]:
    x = d.pick(("float32",) * 5 + ("int8", "uint8"), IMAGES)
    kernel, placing = window(d, x.shape[2:], is_pool=True)
    # docs/onnx.md lists where ONNX Runtime's `ceil_mode` differs from the specification's.
    ceil_mode = d.maybe(1, 0.3) if placing["auto_pad"] in (None, "NOTSET") else None
    if ceil_mode and d.opset < 22:
        # The older shape inference counts a window that starts past the input, which nothing computes.
        pads, strides = placing["pads"] or [0] * len(kernel), placing["strides"] or [1] * len(kernel)
        require(
            all(stride + pad <= size for stride, pad, size in zip(strides, pads[-len(kernel) :], kernel, strict=True))
        )
    if operator == "AveragePool":
        placing["count_include_pad"] = None if ceil_mode else d.flag()
    has_indices = operator == "MaxPool" and d.dice.chance(0.15)
    if has_indices:
        placing["storage_order"] = d.flag()
    return d.many(1 + has_indices, operator, x, kernel_shape=kernel, ceil_mode=ceil_mode, **placing)


@draws("GlobalAveragePool GlobalMaxPool")
def global_pool(d: Draft, operator: str) -> Value:
    return d.op(operator, d.pick(ranks=IMAGES))


@draws("Gemm")
def gemm(d: Draft, operator: str) -> Value:
    x, trans_a, trans_b, columns = d.pick(ranks=[2]), d.maybe(1, 0.2), d.flag(), d.dice.size()
    rows, depth = x.shape[::-1] if trans_a else x.shape
    weights = d.weights((columns, depth), 0) if trans_b else d.weights((depth, columns), 1)
    if d.dice.chance(0.7):
        bias = d.maybe(d.bias(x, weights, (columns,)), 0.8)
    else:
        bias = d.other("float32", d.dice.choice(((), (1, columns), (rows, 1), (rows, columns))))
    factors = {name: d.maybe(d.dice.uniform(-2, 2), 0.2) for name in ("alpha", "beta")}
    return d.op(operator, x, weights, bias, transA=trans_a, transB=trans_b, **factors)


@draws("MatMul")
def matmul(d: Draft, operator: str) -> Value:
    x = d.pick(("float32",) * 9 + ("int32",), range(1, 5))
    if x.is_float and d.dice.chance(0.5):
        return d.op(operator, x, d.weights((x.shape[-1], d.dice.size()), 1))
    if x.is_float and x.rank > 1 and d.dice.chance(0.3):
        return d.op(operator, d.weights((d.dice.size(), x.shape[-2]), 0), x)
    shape = (*d.dice.broadcast(x.shape[:-2]), x.shape[-1], d.dice.size(9)) if d.dice.chance(0.8) else x.shape[-1:]
    return d.op(operator, x, d.other(x.dtype, shape))


@draws("Einsum")
def einsum(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=range(1, 5))
    sizes = dict(zip("abcd", x.shape, strict=False))
    terms, operands = ["".join(sizes)], [x]
    sizes["z"] = d.dice.size(5)
    for _ in range(d.dice.choice((0, 1, 1, 1, 2))):
        terms.append("".join(d.dice.sample(list(sizes), d.dice.randint(1, min(3, len(sizes))))))
        operands.append(d.other("float32", tuple(sizes[letter] for letter in terms[-1])))
    letters = sorted(set("".join(terms)))
    result = "->" + "".join(d.dice.sample(letters, d.dice.randint(0, len(letters))))
    return d.op(operator, *operands, equation=",".join(terms) + result * d.dice.chance(0.8))


def epsilon(d: Draft) -> float | None:
    return d.maybe(d.dice.between(1e-6, 0.1))


def require_spread(numbers: np.ndarray[Any, Any], axes: tuple[int, ...]) -> None:
    """A variance that is small beside the squares is mostly rounding, in a way that depends on the formula."""
    require(np.all(numbers.var(axes) >= 0.02 * np.square(numbers).max()))


@draws("BatchNormalization")
def batch_normalization(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=range(2, 6))
    statistics = [d.constant(d.array("float32", x.shape[1:2], within)) for within in ((-2, 2),) * 3 + ((0.2, 4),)]
    return d.op(operator, x, *statistics, epsilon=epsilon(d), momentum=d.maybe(0.8))


@draws("GroupNormalization InstanceNormalization")
def group_normalization(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=IMAGES)
    count = groups(d, x.shape[1])[0] if operator == "GroupNormalization" else None
    require_spread(x.numbers.reshape(len(x.samples), x.shape[0], count or x.shape[1], -1), (3,))
    scale, bias = (d.other("float32", x.shape[1:2]) for _ in range(2))
    return d.op(operator, x, scale, bias, epsilon=epsilon(d), num_groups=count)


@draws("LayerNormalization RMSNormalization")
def layer_normalization(d: Draft, operator: str) -> list[Value]:
    x = d.pick(ranks=range(1, 5))
    axis, is_centred = d.dice.randrange(x.rank), operator == "LayerNormalization"
    require_spread(x.numbers, tuple(range(axis + 1, x.rank + 1)))
    scale, bias = d.other("float32", x.shape[axis:]), d.maybe(d.constant(d.array("float32", x.shape[axis:])))
    count = d.dice.choice((1, 1, 3)) if is_centred else 1
    return d.many(
        count, operator, x, scale, bias if is_centred else None, axis=d.axis(axis, x.rank), epsilon=epsilon(d)
    )


@draws("LpNormalization")
def lp_normalization(d: Draft, operator: str) -> Value:
    x = d.pick(ranks=range(1, 5))
    return d.op(operator, x, axis=d.maybe(d.axis(d.dice.randrange(x.rank), x.rank)), p=d.dice.choice((None, 1, 2)))


@draws("LRN")
def local_response_normalization(d: Draft, operator: str) -> Value:
    coefficients = {name: d.maybe(d.dice.between(0.2, 1.5)) for name in ("alpha", "beta", "bias")}
    return d.op(operator, d.pick(ranks=[4], within=(-5, 5)), size=d.dice.choice((1, 3, 5)), **coefficients)


@draws("GRU LSTM RNN")
def recurrent(d: Draft, operator: str) -> list[Value]:
    x, hidden = d.pick(ranks=[3]), d.dice.size(9)
    (steps, batch, depth), gates = x.shape, {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    require(steps <= 6)
    direction = d.dice.choice((None, "forward", "reverse", "bidirectional"))
    ways = 2 if direction == "bidirectional" else 1

    def small(*shape: int) -> Value:
        return d.constant(d.array("float32", (ways, *shape), (-0.4, 0.4)))

    def state() -> Value | None:
        return d.new("float32", (ways, batch, hidden), (-1, 1)) if d.dice.chance() else None

    # docs/onnx.md lists ONNX Runtime's difference for a length of 0.
    lengths = d.new("int32", (batch,), (1, steps)) if d.dice.chance(0.3) else None
    weights = small(gates * hidden, depth), small(gates * hidden, hidden), d.maybe(small(2 * gates * hidden))
    extra: dict[str, Any] = {"linear_before_reset": d.flag()} if operator == "GRU" else {}
    if operator == "LSTM":
        extra = {"initial_c": state(), "P": d.maybe(small(3 * hidden), 0.3)}
    functions = ["Sigmoid"] * (operator != "RNN") + d.dice.choices(("Tanh", "Relu", "Softsign"), k=1 + (gates == 4))
    extra |= {"activations": d.maybe(functions * ways, 0.3), "direction": direction}
    count = d.dice.randint(1, 2 + (gates == 4))
    return d.many(count, operator, x, *weights, lengths, state(), hidden_size=hidden, **extra)
