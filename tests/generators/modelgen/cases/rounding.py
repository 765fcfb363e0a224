"""Scales that show how LiteRT rounds, where it is the runtime to equal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelgen.case import Case, constant, tensor
from modelgen.cases.elementwise import argument
from modelgen.recording import REFERENCE

SCALE, WEIGHT = np.float32(0.05), np.float32(0.1)


def just_short_of_a_tie(kind: str) -> Iterator[Case]:
    """Each factor is a short fraction in single precision, and a little less in double."""
    x = argument(kind).scaled(float(SCALE))
    yield Case("RELU", [x], [x.scaled(float(SCALE) / 0.75)])
    one, matrix = (
        constant(np.full((1,) * rank, x.zero_point + 1), kind).quantized(float(WEIGHT), x.zero_point) for rank in (4, 2)
    )
    image, zero = tensor(kind, 1, 4, 8, 1).scaled(float(SCALE)), constant([0]).quantized(float(SCALE * WEIGHT), 0)
    y = image.scaled(float(2 * SCALE * WEIGHT))
    yield Case("CONV_2D", [image, one, zero], [y], "Conv2D", {"strideW": 1, "strideH": 1})
    # Rounding twice takes 3/8 to 1.
    y = image.scaled(float(8 * SCALE * WEIGHT)).shaped(32, 1)
    yield Case("FULLY_CONNECTED", [image, matrix, zero], [y], "FullyConnected")


def beyond_micro() -> Iterator[Case]:
    yield Case("SIGN", [tensor("i32", 3)], [tensor("i32", 3)])
    yield from just_short_of_a_tie("i8")
    for x in (argument("i8").scaled(scale) for scale in (2**-7, 20)):
        yield Case("LOGISTIC", [x], [x.scaled(2**-8, -128)])
        yield Case("TANH", [x], [x.scaled(2**-7)])


def cases() -> Iterator[Case]:
    for name, together in (("rounding_uint8", just_short_of_a_tie("u8")), ("rounding_beyond_micro", beyond_micro())):
        yield from (replace(case, runtimes=[REFERENCE], fixture=name) for case in together)
