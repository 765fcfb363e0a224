"""The custom operators that are built in: audio front ends, streams and detection."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from modelgen.case import Case, Operand, constant, tensor
from modelgen.recording import MICRO, REFERENCE, Sample

TYPE_CODES = {"f32": schema.TensorType.FLOAT32, "i16": schema.TensorType.INT16, "i32": schema.TensorType.INT32}


def custom(name: str, inputs: Sequence[Operand], outputs: Sequence[Operand], **options: object) -> Case:
    return Case(name, inputs, outputs, custom=bytes(flexbuffers.Dumps(options)))


def signal(name: str, inputs: Sequence[Operand], outputs: Sequence[Operand], **options: object) -> Case:
    return replace(custom(f"Signal{name}", inputs, outputs, **options), runtimes=[MICRO])


def numbers(kind: str, *shape: int) -> Operand:
    """Integers over their whole range, or floats up to 1."""
    x = Operand(kind, shape)
    return x.within(-1, 1) if kind == "f32" else x.within(np.iinfo(x.dtype).min, min(np.iinfo(x.dtype).max, 2**62))


def every_width(kind: str, count: int) -> Operand:
    """Unsigned numbers of each width in bits, and the edges at which a root needs another bit."""
    x = Operand(kind, (count,))
    top = int(np.iinfo(x.dtype).max)
    edges = [0, 1, 2, 3, top, 2**32 - 1, 65535**2 + 65535, 65535**2 + 65536]
    random = np.random.default_rng(count)
    spread = [
        int(random.integers(top, dtype=x.dtype)) >> shift % top.bit_length() for shift in range(count - len(edges))
    ]
    return replace(x, contents=np.array(edges + spread, x.dtype))


def spectra() -> Iterator[Case]:
    samples = numbers("i16", 2, 9)
    yield signal("Window", [samples, numbers("i16", 9).fixed()], [samples], shift=13)
    for peak in (0, 3, 1000, 32768):
        samples = numbers("i16", 9).within(-peak, min(peak, 32767))
        yield signal("FftAutoScale", [samples], [samples, numbers("i32")])
    yield signal("Energy", [numbers("i16", 18)], [numbers("u32", 9)], start_index=0, end_index=9)
    for kind, code in TYPE_CODES.items():
        # Half of 240 has every radix.
        for rows, length in ((2, 6), (1, 240)):
            bins = numbers(kind, rows, length + 2)
            yield signal("Rfft", [numbers(kind, rows, length - 1)], [bins], T=code, fft_length=length)
            yield signal("Irfft", [bins], [numbers(kind, rows, length)], T=code, fft_length=length)


def channels() -> Iterator[Case]:
    weights, starts = numbers("i16", 12).fixed(), constant([0, 2, 5, 7], "i16")
    bands = [starts, constant([7, 4, 0, 2], "i16"), constant([2, 3, 0, 5], "i16")]
    yield signal("FilterBank", [numbers("u32", 12), weights, weights, *bands], [numbers("u64", 3)], num_channels=3)
    yield signal("FilterBankSquareRoot", [every_width("u64", 72), numbers("i32").within(0, 3)], [numbers("u32", 72)])
    x = numbers("u32", 40)
    for source, scale in ((every_width("u32", 40), 64), (x, 1600)):
        yield signal("FilterBankLog", [source], [numbers("i16", 40)], input_correction_bits=3, output_scale=scale)
    gains = numbers("i16", 125).fixed()
    yield signal("PCAN", [x.within(0, 99), every_width("u32", 40), gains], [x], snr_shift=6)
    smoothing = {"smoothing": 9000, "one_minus_smoothing": 7384, "smoothing_bits": 10, "spectral_subtraction_bits": 14}
    smoothing |= {"alternate_smoothing": 983, "alternate_one_minus_smoothing": 15401, "min_signal_remaining": 819}
    for clamping, top in ((False, 2**32 - 1), (True, 2**20)):
        name = "FilterBankSpectralSubtraction"
        yield signal(name, [x.within(0, top)], [x, x], num_channels=40, clamping=clamping, **smoothing)


def with_silent_start(frames: int, model: bytes, samples: Sequence[Sample], outputs: int) -> list[Sample]:
    """TFLite Micro does not write the frames before the first whole one, so they hold whatever its arena did."""
    results = MICRO(model, samples, outputs)
    for result in results:
        rows = result[0] if result[0].ndim == 3 else result[0][None, None]
        rows[:, :frames] = 0
        frames = max(frames - rows.shape[1], 0)
    return results


def streams() -> Iterator[Case]:
    x, valid = numbers("i16", 2, 6), tensor("bool")
    yield from (signal("Delay", [x], [x], delay_length=length) for length in (0, 4, 13))
    for size, step, prefill, unwritten in ((7, 3, True, 0), (2, 3, False, 0), (9, 2, False, 4)):
        frames = x.shaped(2, 6 // step, size)
        case = signal("Framer", [x], [frames, valid], frame_size=size, frame_step=step, prefill=prefill)
        yield replace(case, runtimes=[partial(with_silent_start, unwritten)])
    for left, right, step in ((2, 0, 1), (1, 1, 2), (0, 2, 1)):
        context = {"stacker_left_context": left, "stacker_right_context": right, "stacker_step": step}
        case = signal("Stacker", [x.shaped(3)], [x.shaped(3 * (left + 1 + right)), valid], num_channels=3, **context)
        yield replace(case, runtimes=[partial(with_silent_start, right)])
    for kind, step in (("i16", 2), ("i16", 7), ("f32", 3)):
        frames = numbers(kind, 2, 3, 7)
        yield signal("OverlapAdd", [frames], [frames.shaped(2, 3 * step)], T=TYPE_CODES[kind], frame_step=step)


def audio() -> Iterator[Case]:
    for squared in (False, True):
        framing = {"window_size": 25, "stride": 12, "magnitude_squared": squared}
        yield custom("AudioSpectrogram", [numbers("f32", 64, 2)], [numbers("f32", 2, 4, 17)], **framing)
    offset = replace(numbers("f32", 200, 1), contents=np.full((200, 1), 900.3, np.float32))
    yield custom(
        "AudioSpectrogram", [offset], [offset.shaped(1, 1, 129)], window_size=200, stride=1, magnitude_squared=False
    )
    for bands, lowest, highest in ((10, 20.0, 4000.0), (6, 300.7, 8000.0)):
        bank = {"filterbank_channel_count": bands, "lower_frequency_limit": lowest, "upper_frequency_limit": highest}
        powers = numbers("f32", 2, 2, 65).within(0, 9)
        yield custom("Mfcc", [powers, constant(16000)], [powers.shaped(2, 2, 5)], dct_coefficient_count=5, **bank)


def detection(kind: str) -> Iterator[Case]:
    boxes, anchors = tensor(kind, 1, 30, 5), tensor(kind, 30, 4).quantized(1 / 255, 0).within(80, 150).fixed()
    # Four steps of uint8 scores make many ties.
    scores = tensor(kind, 1, 30, 4).quantized(0.25, 10).within(10, 13)
    if kind == "f32":
        anchors, scores = anchors.plain().within(0.3, 0.6), scores.plain().within(0, 1)
    common = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "nms_iou_threshold": 0.4}
    common |= {"nms_score_threshold": 0.4, "detections_per_class": 4}
    # Which of two classes that tie comes first is the C++ library's choice, so only floats report several.
    several = [(False, 4, 2, 2)] if kind == "f32" else []
    for regular, classes, most, labels in [(False, 3, 3, 1), (True, 3, 14, 1), (True, 4, 5, 1), *several]:
        limits = {
            "use_regular_nms": regular,
            "num_classes": classes,
            "max_detections": most,
            "max_classes_per_detection": labels,
        }
        case = custom("TFLite_Detection_PostProcess", [boxes, scores, anchors], [tensor("f32")] * 4, **common, **limits)
        yield replace(case, runtimes=[REFERENCE])


def cases() -> Iterator[Case]:
    for family in (spectra, channels, streams, audio):
        yield from family()
    for kind in ("f32", "u8"):
        yield from detection(kind)
    slot = tensor("i8", 1, 1, 2, 3)
    yield custom("CIRCULAR_BUFFER", [slot], [slot.shaped(1, 3, 2, 3).variable()], cycles_max=1)
