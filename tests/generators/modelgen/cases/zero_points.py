"""int16 with a zero point, as an int8 softmax gives. PAD fills it with that, and the Signal operators with 0."""

from collections.abc import Iterator
from dataclasses import replace

from modelgen.case import Case, constant, tensor
from modelgen.cases.custom import TYPE_CODES, signal


def cases() -> Iterator[Case]:
    x = tensor("i16", 5).quantized(2**-16, -32768)
    filled = [
        Case("PAD", [x, constant([[1, 2]])], [x.shaped(8)]),
        signal("Delay", [x], [x], delay_length=3),
        signal("Rfft", [x], [x.shaped(10)], T=TYPE_CODES[x.kind], fft_length=8),
    ]
    return (replace(case, fixture="zero_point_of_int16") for case in filled)
