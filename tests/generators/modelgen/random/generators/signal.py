"""The operators of audio front ends."""

from modelgen.case import Case, Operand, constant
from modelgen.cases.custom import TYPE_CODES, custom, numbers
from modelgen.random.dice import limits, require
from modelgen.random.draft import Draft, Form
from modelgen.random.generators import generates

LENGTHS = (4, 6, 8, 10, 12, 16, 18, 20, 30, 32, 50, 64, 128)


def magnitudes(d: Draft, kind: str, count: int) -> Operand:
    """Unsigned numbers of up to any width."""
    top = min(limits(kind)[1], 2**62) >> d.dice.choice((0, d.dice.randrange(limits(kind)[1].bit_length() - 4)))
    return d.pick(kind, shape=(count,), within=(0, top))


def channels(d: Draft, kind: str) -> Operand:
    return magnitudes(d, kind, d.pick(kind, [1]).shape[0])


@generates("AudioSpectrogram", rounds=True)
def spectrogram(d: Draft, form: Form) -> Case:
    x = d.pick("f32", [2])
    require(x.shape[0] > 1)
    size, stride = d.dice.randint(2, x.shape[0]), d.dice.size(9)
    y = x.shaped(x.shape[1], 1 + (x.shape[0] - size) // stride, 2 ** (size - 1).bit_length() // 2 + 1)
    return custom(form.operator, [x], [y], window_size=size, stride=stride, magnitude_squared=d.dice.chance())


@generates("Mfcc", rounds=True)
def mfcc(d: Draft, form: Form) -> Case:
    x = d.pick("f32", shape=(d.dice.size(2), d.dice.size(3), d.dice.choice((33, 65, 129))), within=(0.01, 9))
    bands = d.dice.randint(2, 12)
    y, rate = x.shaped(*x.shape[:2], d.dice.randint(1, bands)), d.dice.choice((8000, 16000))
    bank = {"lower_frequency_limit": d.dice.between(20, 300), "upper_frequency_limit": d.dice.between(2000, 4000)}
    counts = {"filterbank_channel_count": bands, "dct_coefficient_count": y.shape[2]}
    return custom(form.operator, [x, constant(rate)], [y], **bank, **counts)


@generates("SignalWindow", weight=0.5)
def window(d: Draft, form: Form) -> Case:
    x = d.pick("i16", range(1, 4))
    return custom(form.operator, [x, numbers("i16", x.shape[-1]).fixed()], [x], shift=d.dice.randint(10, 15))


@generates("SignalFftAutoScale", weight=0.5)
def auto_scale(d: Draft, form: Form) -> Case:
    peak = 2 ** d.dice.randint(0, 15)
    x = d.pick("i16", [1], within=(-peak, peak - 1))
    return custom(form.operator, [x], [x, Operand("i32", ())])


@generates("SignalEnergy", weight=0.5)
def energy(d: Draft, form: Form) -> Case:
    """Over all bins, since the package does not write the others."""
    x = d.pick("i16", [1], within=(-32767, 32767))
    bins, odd = divmod(x.shape[0], 2)
    require(not odd)
    return custom(form.operator, [x], [Operand("u32", (bins,))], start_index=0, end_index=bins)


@generates("SignalIrfft SignalRfft", rounds=True)
def fft(d: Draft, form: Form) -> Case:
    # The sums of int32 may overflow near its ends.
    x = d.pick(form.kind, range(1, 4), within=(-(2**30), 2**30) if form.kind == "i32" else None)
    if form.operator == "SignalRfft":
        length = d.dice.choice([length for length in LENGTHS if length >= x.shape[-1]][:3] or [0])
    else:
        length = x.shape[-1] - 2
    require(length in LENGTHS)
    y = x.shaped(*x.shape[:-1], length + 2 * (form.operator == "SignalRfft"))
    return custom(form.operator, [x], [y], T=TYPE_CODES[x.kind], fft_length=length)


@generates("SignalFilterBank", weight=0.5)
def filter_bank(d: Draft, form: Form) -> Case:
    x, count = channels(d, "u32"), d.dice.size(9)
    widths = d.dice.arrays.integers(0, x.shape[0] + 1, count + 1)
    starts = [constant(d.dice.arrays.integers(0, x.shape[0] - widths + 1), "i16") for _ in range(2)]
    # Only a bank with no negative weight has a kernel.
    least = d.dice.choice((0, 0, -(2**15)))
    factors = [Operand("i16", x.shape).within(least, 2**15 - 1).fixed() for _ in range(2)]
    operands = [x, *factors, *starts, constant(widths, "i16")]
    return custom(form.operator, operands, [Operand("u64", (count,))], num_channels=count)


@generates("SignalFilterBankSquareRoot", weight=0.5)
def square_root(d: Draft, form: Form) -> Case:
    x = channels(d, "u64")
    return custom(form.operator, [x, d.pick("i32", [0], within=(0, 15))], [Operand("u32", x.shape)])


@generates("SignalFilterBankLog", weight=0.5)
def log(d: Draft, form: Form) -> Case:
    x, fields = (
        channels(d, "u32"),
        {"input_correction_bits": d.dice.randint(0, 4), "output_scale": d.dice.randint(1, 1600)},
    )
    return custom(form.operator, [x], [Operand("i16", x.shape)], **fields)


@generates("SignalPCAN", weight=0.5)
def pcan(d: Draft, form: Form) -> Case:
    x = channels(d, "u32")
    operands = [x, magnitudes(d, "u32", *x.shape), numbers("i16", 125).fixed()]
    return custom(form.operator, operands, [x], snr_shift=d.dice.randint(0, 12))


@generates("SignalFilterBankSpectralSubtraction", weight=0.5, is_stateful=True)
def spectral_subtraction(d: Draft, form: Form) -> Case:
    x, bits = channels(d, "u32"), d.dice.randint(8, 14)
    even, odd, least = (d.dice.randint(0, 1 << bits) for _ in range(3))
    fields = {"smoothing": even, "one_minus_smoothing": (1 << bits) - even, "min_signal_remaining": least}
    fields |= {"alternate_smoothing": odd, "alternate_one_minus_smoothing": (1 << bits) - odd}
    fields |= {"smoothing_bits": d.dice.randint(0, 10), "spectral_subtraction_bits": bits, "clamping": d.dice.chance()}
    return custom(form.operator, [x], [x, x], num_channels=x.shape[0], **fields)


@generates("SignalDelay", weight=0.5, is_stateful=True)
def delay(d: Draft, form: Form) -> Case:
    x = d.pick("i16", range(1, 4))
    return custom(form.operator, [x], [x], delay_length=d.dice.randint(0, 2 * x.shape[-1] + 1))


@generates("SignalFramer", weight=0.5, is_stateful=True)
def framer(d: Draft, form: Form) -> Case:
    """Prefilled, since the package does not write a frame that is incomplete."""
    x = d.pick("i16", range(1, 3))
    step = d.dice.choice([step for step in range(1, x.shape[-1] + 1) if x.shape[-1] % step == 0])
    frames = x.shaped(*x.shape[:-1], x.shape[-1] // step, step + d.dice.randint(0, 9))
    fields = {"frame_size": frames.shape[-1], "frame_step": step, "prefill": True}
    return custom(form.operator, [x], [frames, Operand("bool", ())], **fields)


@generates("SignalStacker", weight=0.5, is_stateful=True)
def stacker(d: Draft, form: Form) -> Case:
    """With a stack due in every run, since the package writes nothing in the others."""
    x, left = d.pick("i16", [1]), d.dice.randint(0, 4)
    fields = {"stacker_left_context": left, "stacker_right_context": 0, "stacker_step": 1, "num_channels": x.shape[0]}
    return custom(form.operator, [x], [x.shaped(x.shape[0] * (left + 1)), Operand("bool", ())], **fields)


@generates("SignalOverlapAdd", rounds=True, weight=0.5, is_stateful=True)
def overlap_add(d: Draft, form: Form) -> Case:
    x = d.pick(form.kind, range(2, 4))
    step = d.dice.randint(1, x.shape[-1])
    y = x.shaped(*x.shape[:-2], x.shape[-2] * step)
    return custom(form.operator, [x], [y], T=TYPE_CODES[x.kind], frame_step=step)
