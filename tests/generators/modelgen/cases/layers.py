"""Convolutions, matrix products and recurrent layers."""

from collections.abc import Iterator
from dataclasses import replace

from modelgen.case import Case, Operand, constant, late, tensor
from modelgen.file import Shape

SAME, VALID = 0, 1
RELU, TANH = 1, 4

FORMS = (
    ("f32", "f32", "f32"),
    ("f32", "i8", "f32"),
    ("i8", "i8", "i32"),
    ("i8", "i4", "i32"),
    ("u8", "u8", "i32"),
    ("i16", "i8", "i64"),
    ("i16", "i8", "i32"),
)
"""The input's kind, the weights' and the bias's."""


def weights(kind: str, shape: Shape, axis: int | None = None) -> Operand:
    """Within 0.3 of 0, with a scale for each index of `axis`."""
    if kind in ("f32", "u8"):
        return (
            tensor(kind, *shape).scaled(0.002, 9).fixed()
            if kind == "u8"
            else tensor(kind, *shape).within(-0.3, 0.3).fixed()
        )
    step = 0.03 if kind == "i4" else 0.002
    scales = [step * (1 + at / 16) for at in range(1 if axis is None else shape[axis])]
    return Operand(kind, shape, scales, axis=axis or 0, bounds=None if kind == "i4" else (-127, 127), role="constant")


def bias(kind: str, x: Operand, factors: Operand, count: int) -> Operand:
    if kind == "f32":
        return tensor(kind, count).within(-1, 1).fixed()
    scales = [x.scales[0] * scale for scale in factors.scales]
    return Operand(kind, (count,), scales, bounds=(-1 / scales[0], 1 / scales[0]), role="constant")


def linear(kind: str, factor: str, sums: str) -> Iterator[Case]:
    is_hybrid = (kind, factor) == ("f32", "i8")
    x = tensor(kind, 1, 5, 6, 4)

    def layer(name: str, table: str, x: Operand, w: Operand, shape: Shape, **fields: object) -> Case:
        return Case(name, [x, w, bias(sums, x, w, shape[-1])], [x.shaped(*shape)], table, fields, is_hybrid=is_hybrid)

    steps = {"strideW": 1, "strideH": 2, "dilationWFactor": 1, "dilationHFactor": 1}
    yield layer(
        "CONV_2D",
        "Conv2D",
        x,
        weights(factor, (5, 3, 3, 4), 0),
        (1, 3, 6, 5),
        padding=SAME,
        fusedActivationFunction=RELU,
        **steps,
    )
    for axis in (None, 0) if factor == "i8" else (None,):
        rows, w, is_asymmetric = tensor(kind, 3, 14), weights(factor, (5, 14), axis), is_hybrid and axis == 0
        yield layer("FULLY_CONNECTED", "FullyConnected", rows, w, (3, 5), asymmetricQuantizeInputs=is_asymmetric)
    if is_hybrid:
        yield layer("CONV_2D", "Conv2D", x, weights(factor, (5, 3, 3, 4)), (1, 3, 6, 5), padding=SAME, **steps)
    if (kind, sums) == ("i16", "i32"):
        return
    for times in (1, 2):
        w = weights(factor, (1, 3, 2, 4 * times), 3)
        yield layer(
            "DEPTHWISE_CONV_2D",
            "DepthwiseConv2D",
            x,
            w,
            (1, 3, 6, 4 * times),
            padding=SAME,
            depthMultiplier=times,
            **steps,
        )
    if (kind, factor) in (("f32", "f32"), ("i8", "i8"), ("i16", "i8")):
        x, w = tensor(kind, 1, 3, 2, 3), weights(factor, (2, 3, 4, 3), 0)
        for padding, shape, given in ((SAME, (1, 6, 6, 2), constant), (VALID, (1, 7, 7, 2), late)):
            fields: dict[str, object] = {"padding": padding, "strideH": 2, "strideW": 3}
            yield Case(
                "TRANSPOSE_CONV", [given(shape), w, x, bias(sums, x, w, 2)], [x.shaped(*shape)], "TransposeConv", fields
            )
        late_weights = replace(weights(factor, (5, 14)), role="input")
        yield layer("FULLY_CONNECTED", "FullyConnected", tensor(kind, 3, 14), late_weights, (3, 5))


def products() -> Iterator[Case]:
    for kind in ("f32", "i8", "i16"):
        y = tensor(kind, 2, 3, 4).scaled(0.0012 if kind == "i16" else 0.3, 6)
        yield Case("BATCH_MATMUL", [tensor(kind, 2, 3, 5), tensor(kind, 1, 5, 4)], [y], "BatchMatMul")
        yield Case(
            "BATCH_MATMUL",
            [tensor(kind, 2, 5, 3), tensor(kind, 4, 5).fixed()],
            [y],
            "BatchMatMul",
            {"adjX": True, "adjY": True},
        )
    hybrid = [tensor("f32", 2, 3, 5), weights("i8", (5, 4))]
    spread = [constant((1, 4, 4, 2)), weights("i8", (2, 3, 3, 3), 0), tensor("f32", 1, 2, 2, 3)]
    fields: dict[str, object] = {"padding": SAME, "strideH": 2, "strideW": 2}
    yield Case("TRANSPOSE_CONV", spread, [tensor("f32", 1, 4, 4, 2)], "TransposeConv", fields, is_hybrid=True)
    yield Case("BATCH_MATMUL", hybrid, [tensor("f32", 2, 3, 4)], "BatchMatMul", is_hybrid=True)
    x, uneven = tensor("i8", 2, 9), weights("i8", (4, 9)).quantized(0.002, 17)
    yield Case("FULLY_CONNECTED", [x, uneven, None], [x.shaped(2, 4)], "FullyConnected")


def svdf(kind: str, memory: str) -> Case:
    x, state = tensor(kind, 2, 5), tensor(memory, 2, 6 * 3).scaled(0.0002 if memory == "i16" else 0.05).variable()
    time = tensor(memory, 6, 3).scaled(0.00002 if memory == "i16" else 0.005).fixed()
    inputs = [x, weights(kind, (6, 5)), time, bias("f32" if kind == "f32" else "i32", state, time, 3), state]
    return Case("SVDF", inputs, [x.shaped(2, 3)], "SVDF", {"rank": 2, "fusedActivationFunction": RELU})


def lstm(kind: str, factor: str, sums: str, time_major: bool) -> Case:
    x = tensor(kind, 3, 2, 5)
    batch = x.shape[1 if time_major else 0]
    hidden = tensor(kind, batch, 4).scaled(2**-15 if kind == "i16" else 0.007, 3)
    cell = tensor("f32" if kind == "f32" else "i16", batch, 4).scaled(2**-13 if time_major else 2**-11)
    gates = [weights(factor, (4, depth)) for depth in (5, 4) for _ in range(4)]
    biases = [bias(sums, x, gates[0], 4)] * 4
    inputs = [x, *gates, *[None] * 3, *biases, None, None, hidden.variable(), cell.variable(), *[None] * 4]
    fields: dict[str, object] = {"fusedActivationFunction": TANH, "timeMajor": time_major, "cellClip": 1.5 * time_major}
    is_hybrid = (kind, factor) == ("f32", "i8")
    fields["asymmetricQuantizeInputs"] = is_hybrid and time_major
    return Case(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        inputs,
        [hidden.shaped(3, 2, 4)],
        "UnidirectionalSequenceLSTM",
        fields,
        is_hybrid=is_hybrid,
    )


def cases() -> Iterator[Case]:
    for form in FORMS:
        yield from linear(*form)
    yield from products()
    yield from (svdf(*kinds) for kinds in (("f32", "f32"), ("i8", "i8"), ("i8", "i16")))
    yield from (lstm(*FORMS[form], time_major) for form in (0, 1, 2, 5) for time_major in (False, True))
