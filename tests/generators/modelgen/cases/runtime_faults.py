"""Cases that the runtimes get wrong. Their fixtures hold the values on real numbers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelgen.case import Case, Operand, constant, tensor
from modelgen.cases.elementwise import argument
from modelgen.cases.layers import bias, lstm, svdf, weights
from modelgen.recording import REFERENCE

RELU6 = 3
UNIT_STRIDES: dict[str, object] = {"strideW": 1, "strideH": 1}


def nearly(x: Operand, number: int) -> Operand:
    """An operand whose stored numbers are all just below one, so that their sum grows."""
    return x.within(number - 3, number)


def copies() -> Iterator[Case]:
    for kind in ("i8", "i16"):
        x = tensor(kind, 1, 2, 3, 2)
        y = x.quantized(x.scale * 0.7, 20)
        yield Case("RELU6", [x], [y])
        yield Case("RESHAPE", [x, constant([12])], [y.shaped(12)])
        yield Case("PAD", [x.shaped(3), constant([[1, 2]])], [y.shaped(6)])
        yield Case("MAXIMUM", [x, y], [x.quantized(x.scale * 1.2, -9)])
        yield Case("SELECT_V2", [tensor("bool", 2), x, y], [x])
        yield Case("PACK", [x.shaped(3), y.shaped(3)], [x.shaped(2, 3)], "Pack", {"valuesCount": 2})
        yield Case("DYNAMIC_UPDATE_SLICE", [x.shaped(5), y.shaped(2), constant([1])], [x.shaped(5)])
        window = {**UNIT_STRIDES, "filterWidth": 2, "filterHeight": 2, "fusedActivationFunction": RELU6}
        yield from (
            Case(name, [x], [x.quantized(x.scale, 20)], "Pool2D", window) for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D")
        )
        yield Case("RESIZE_NEAREST_NEIGHBOR", [x, constant([3, 4])], [y.shaped(1, 3, 4, 2)], "ResizeNearestNeighbor")
    x = tensor("i8", 1, 2, 3, 2)
    yield Case("RESIZE_BILINEAR", [x, constant([3, 4])], [x.scaled(0.01, 7).shaped(1, 3, 4, 2)], "ResizeBilinear")
    yield Case("ZEROS_LIKE", [x], [x.scaled(0.1, 40)])


def fixed_results() -> Iterator[Case]:
    x = argument("i8")
    yield Case("TANH", [x], [x.scaled(0.005, -30)])
    yield Case("LOGISTIC", [x], [x.scaled(0.003, -128)])
    yield Case("LOGISTIC", [x.scaled(5)], [x.scaled(2**-8, -128)])
    yield Case("TANH", [x.scaled(9)], [x.scaled(2**-7)])
    yield Case("L2_NORMALIZATION", [tensor("i8", 3, 5)], [tensor("i8", 3, 5).scaled(0.01, 9)], "L2Norm")
    yield Case("LOG_SOFTMAX", [x.scaled(0.25)], [x.scaled(2**-4, 127)])
    peaked = replace(x.scaled(0.25).shaped(3), contents=np.array([70, 7, 8], np.int8))
    yield Case("LOG_SOFTMAX", [peaked], [peaked.scaled(2**-4, 127)])
    yield Case("SOFTMAX", [tensor("u8", 2, 4)], [tensor("u8", 2, 4).scaled(0.003, -100)], "Softmax", {"beta": 1})


def comparisons() -> Iterator[Case]:
    truths = tensor("bool", 40)
    for kind, scale in (("i8", 1e-4), ("i16", 1e-5)):
        a = tensor(kind, 40).quantized(scale, 0).within(-9, 9)
        for b in (a, a.quantized(scale * 1.7, 3), a.quantized(scale * 2**22, 0).within(-1, 1)):
            if b.scale < 1:
                yield from (Case(name, [a, b], [truths], runtimes=[REFERENCE]) for name in ("EQUAL", "LESS"))


def overflows() -> Iterator[Case]:
    x = nearly(tensor("i8", 40).scaled(0.05), 127)
    yield Case("CUMSUM", [x, constant(0)], [x.scaled(1, -128)], "Cumsum")
    yield Case("ADD_N", [x.shaped(2)] * 36, [x.shaped(2).scaled(1, -128)])
    for kind in ("i8", "i16"):
        x = tensor(kind, 24)
        fine = x.scaled(x.scale * 2**-26)
        yield from (Case(name, [x], [fine]) for name in ("ABS", "QUANTIZE", "RELU"))
        yield from (Case(name, [x, x], [fine]) for name in ("MUL", "SQUARED_DIFFERENCE"))
        yield Case("SUM", [x.shaped(3, 8), constant([1])], [fine.shaped(3)], "Reducer")
        image, filters = x.shaped(1, 2, 2, 6), weights("i8", (3, 1, 1, 6), 0)
        operands = [image, filters, bias("i32", image, filters, 3)]
        yield Case("CONV_2D", operands, [fine.shaped(1, 2, 2, 3)], "Conv2D", UNIT_STRIDES)
    x, heavy = nearly(tensor("i16", 1, 600), 32767), nearly(weights("i8", (2, 600)), 127)
    yield Case("FULLY_CONNECTED", [x, heavy, bias("i32", x, heavy, 2)], [x.shaped(1, 2).scaled(0.05)], "FullyConnected")
    x, light = tensor("i8", 2, 5), weights("i8", (3, 5))
    largest = constant([2**31 - 1, -(2**31), 2**31 - 9]).quantized(x.scale * light.scale, 0)
    yield Case("FULLY_CONNECTED", [x, light, largest], [x.shaped(2, 3).scaled(2000)], "FullyConnected")
    row = nearly(tensor("i8", 4200).scaled(0.001), 0)
    yield Case("LOG_SOFTMAX", [row], [row.scaled(2**-4, 127)])


def layers() -> Iterator[Case]:
    image, filters = tensor("i8", 1, 2, 2, 3), weights("i8", (2, 1, 1, 3), 0)
    offsets = bias("i32", image.scaled(image.scale * 3), filters, 2)
    yield Case("CONV_2D", [image, filters, offsets], [image.shaped(1, 2, 2, 2)], "Conv2D", UNIT_STRIDES)
    image, filters = tensor("i16", 1, 2, 2, 3).quantized(2**-16, -32768), weights("i8", (2, 3, 3, 3), 0)
    result = image.quantized(2**-14, 99).shaped(1, 2, 2, 2)
    yield Case("CONV_2D", [image, filters, bias("i64", image, filters, 2)], [result], "Conv2D", UNIT_STRIDES)
    plain = svdf("i8", "i8")
    memory = plain.inputs[4]
    assert memory
    yield replace(plain, inputs=[*plain.inputs[:4], memory.quantized(memory.scale, 100)])
    yield replace(plain, fields={**plain.fields, "fusedActivationFunction": RELU6})
    plain = lstm("i8", "i8", "i32", time_major=False)
    cell = plain.inputs[19]
    assert cell
    yield replace(plain, inputs=[*plain.inputs[:19], cell.scaled(cell.scale * 1.4), *plain.inputs[20:]])
    x = tensor("i8", 1, 1, 9, 1)
    yield Case("RESIZE_BILINEAR", [x, constant([1, 877])], [x.shaped(1, 1, 877, 1)], "ResizeBilinear")


def tables() -> Iterator[Case]:
    x = tensor("i16", 64).within(1, 400)
    yield Case("LOG", [x], [x.scaled(0.0003)], runtimes=[REFERENCE])
    yield Case("GELU", [x], [x.quantized(0.0001, -20000)], "Gelu", runtimes=[REFERENCE])


def coarse_steps() -> Iterator[Case]:
    x = tensor("i16", 64).quantized(1e-3, 0).within(20000, 20400)
    for other in (x, x.quantized(1.01e-3, 0)):
        yield Case("SQUARED_DIFFERENCE", [x, other], [x.quantized(1e-5, 0)])
    logits = replace(x.shaped(1, 2000), contents=np.array([[20000] + [-20000] * 1999], np.int16))
    yield Case("SOFTMAX", [logits], [logits.quantized(2**-15, 0)], "Softmax", {"beta": 1})


def peaked_rows() -> Iterator[Case]:
    """Int16 softmaxes in which a few elements stand out. The runtimes are right for the last two."""
    for length, scale, beta in ((64, 1e-3, 1), (200, 2e-3, 0.5), (1024, 1e-3, 1), (17, 1e-3, 1), (300, 5e-5, 1)):
        contents = np.random.default_rng(length).integers(-32768, -10000, (2, length)).astype(np.int16)
        contents[:, 3], contents[1, -2:] = 30000, (28000, 25000)
        logits = replace(tensor("i16", 2, length).quantized(scale, 0), contents=contents)
        yield Case("SOFTMAX", [logits], [logits.quantized(2**-15, 0)], "Softmax", {"beta": beta})
    # This layer could meet a peak, but these rows have none, so they keep the runtimes' bits.
    level = tensor("i16", 2, 100).quantized(1e-3, 0).within(-2000, 2000)
    yield Case("SOFTMAX", [level], [level.quantized(2**-15, 0)], "Softmax", {"beta": 1})


def cases() -> Iterator[Case]:
    for family in (copies, fixed_results, comparisons, overflows, layers, tables, coarse_steps, peaked_rows):
        yield from (replace(case, fixture=f"right_{family.__name__}") for case in family())
