"""Trains a detector of the word "tinsmith" on speech from eSpeak NG. Writes both models, and speech.wav."""

import io
import subprocess
import wave
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from convnet import Classifier, answers, unpadded
from onnx import TensorProto, helper, numpy_helper

from modelgen.file import Array
from modelgen.tensor import Encoding

FOLDER = Path(__file__).parent
RATE = 16_000
FRAME = 512
HOP = 320
BANDS = 24
FEATURE = Encoding(1 / 16, -128)
# A feature is log(1 + power / FLOOR). Silence then gives real zeros, which is also what `reset` leaves in the window.
FLOOR = 0.005

# These dilations see 47 frames, or 0.95 s, and leave one row.
FRAMES = 47
LAYERS = [(unpadded((3, 1), dilation=(gap, 1)), 24) for gap in (1, 2, 4, 8, 8)]
EPOCHS = 10
# The word counts as heard for this many frames after its end.
HEARD_FOR = 8

WAKE_WORD = "tinsmith"
OTHER_WORDS = """
    tin smith blacksmith locksmith goldsmith tinsel timid instant intense dismiss fifteenth sixth myth minutes distance
    hello goodbye yes no stop go left right window kitchen morning evening music weather system listen thirteen seven
    thanks please coffee table garden little something nothing with this since finish switch computer tomorrow business
"""
ACCENTS = ["en-gb", "en-us", "en-gb-scotland", "en-gb-x-rp", "en-029", "en-gb-x-gbclan", "en-gb-x-gbcwmd"]
TRAINING_VOICES = ["m1", "m2", "m3", "m4", "m5", "m6", "f1", "f2", "f3", "f4", "klatt", "klatt2", "croak"]
HELD_OUT_VOICES = ["m7", "f5", "klatt3"]


def mel_weights() -> Array:
    """Triangular bands from 100 Hz to 7 kHz, as `[bins, bands]`."""
    edges = 700 * np.expm1(np.linspace(np.log1p(100 / 700), np.log1p(7000 / 700), BANDS + 2))
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    return np.stack([np.interp(hertz, edges[band : band + 3], [0, 1 / FLOOR, 0]) for band in range(BANDS)], 1)


def taper() -> Array:
    """A Hann window that also scales 16-bit samples to ±1."""
    return np.hanning(FRAME) / 32768


def features(samples: Array) -> Array:
    """What the front end gives for each hop, before it is quantized."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (FRAME - HOP, 0)), FRAME)[::HOP]
    bands: Array = np.log1p(np.abs(np.fft.rfft(frames * taper())) ** 2 @ mel_weights())
    return bands.astype(np.float32)


def front_end() -> bytes:
    """The same for one frame, as an ONNX model."""
    constants = {
        "taper": taper().astype(np.float32),
        "signal_shape": np.array([1, FRAME, 1]),
        "parts": np.array([2]),
        "mel": mel_weights().astype(np.float32),
        "one": np.array(1, np.float32),
        "scale": np.array(FEATURE.scale, np.float32),
        "zero_point": np.array(FEATURE.zero_point, np.int8),
    }
    nodes = [
        helper.make_node("Cast", ["samples"], ["real"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["real", "taper"], ["tapered"]),
        helper.make_node("Reshape", ["tapered", "signal_shape"], ["signal"]),
        helper.make_node("DFT", ["signal"], ["spectrum"], axis=1, onesided=1),
        helper.make_node("ReduceSumSquare", ["spectrum", "parts"], ["power"], keepdims=0),
        helper.make_node("MatMul", ["power", "mel"], ["bands"]),
        helper.make_node("Add", ["bands", "one"], ["floored"]),
        helper.make_node("Log", ["floored"], ["logarithms"]),
        helper.make_node("QuantizeLinear", ["logarithms", "scale", "zero_point"], ["features"]),
    ]
    graph = helper.make_graph(
        nodes,
        "front_end",
        [helper.make_tensor_value_info("samples", TensorProto.INT16, [1, FRAME])],
        [helper.make_tensor_value_info("features", TensorProto.INT8, [1, BANDS])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def say(word: str, voice: str, random: np.random.Generator) -> Array:
    """One word at a random speed and pitch, with no silence around it, and a peak of 1."""
    manner = ["-v", voice, "-s", str(random.integers(130, 200)), "-p", str(random.integers(25, 75))]
    spoken = subprocess.run(["espeak-ng", *manner, "--stdout", word], check=True, capture_output=True).stdout
    with wave.open(io.BytesIO(spoken)) as file:
        samples, rate = np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate()
    resampled = np.fft.irfft(np.fft.rfft(samples), len(samples) * RATE // rate)
    resampled /= np.abs(resampled).max()
    audible = np.flatnonzero(np.abs(resampled) > 0.01)
    return resampled[audible[0] : audible[-1] + 1]


@dataclass
class Speech:
    samples: Array
    wake_word_ends: list[int]
    """In samples."""


def speak(words: Sequence[str], voice: str, pauses: tuple[float, float], random: np.random.Generator) -> Speech:
    """Words of varied loudness over noise, with a pause of some seconds around each."""

    def pause() -> Array:
        return np.zeros(int(RATE * random.uniform(*pauses)))

    parts, ends = [pause()], []
    for word in words:
        parts.append(say(word, voice, random) * random.uniform(3_000, 25_000))
        if word == WAKE_WORD:
            ends.append(sum(map(len, parts)))
        parts.append(pause())
    samples = np.concatenate(parts)
    noisy = samples + random.normal(0, 10 ** random.uniform(0.5, 2.5), len(samples))
    return Speech(noisy.round().astype("<i2"), ends)


def windows(voices: Sequence[str], speakers: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Windows of features, and for each whether the wake word has just ended."""
    inputs, labels = [], []
    for _ in range(speakers):
        words = random.permutation([WAKE_WORD] * 3 + list(random.choice(OTHER_WORDS.split(), 9)))
        speech = speak(list(words), f"{random.choice(ACCENTS)}+{random.choice(voices)}", (0.02, 0.6), random)
        rows = np.pad(features(speech.samples), ((FRAMES - 1, 0), (0, 0)))
        for frame in range(len(rows) - FRAMES + 1):
            ages = [frame - end // HOP for end in speech.wake_word_ends]
            is_heard = any(0 <= age < HEARD_FOR for age in ages)
            # Just before the word's end and just after its time, either answer will do.
            is_unclear = any(-6 <= age < HEARD_FOR + 6 for age in ages)
            if is_heard or (not is_unclear and random.random() < 0.15):
                inputs.append(rows[frame : frame + FRAMES, np.newaxis])
                labels.append(int(is_heard))
    return np.stack(inputs), np.array(labels)


def main() -> None:
    random = np.random.default_rng(0)
    inputs, labels = windows(TRAINING_VOICES, 160, random)
    classifier = Classifier((FRAMES, 1, BANDS), LAYERS, 2)
    # Features are up to 16, and training starts best from inputs near 1.
    classifier.kernels[0] /= 4
    classifier.train(inputs, labels, EPOCHS)
    model = classifier.quantize(inputs, FEATURE)
    (FOLDER / "detector.tflite").write_bytes(model)
    (FOLDER / "front_end.onnx").write_bytes(front_end())

    inputs, labels = windows(HELD_OUT_VOICES, 30, random)
    heard = answers(model, inputs, FEATURE)
    for label, kind in enumerate(["without", "with"]):
        print(f"held-out windows {kind} the word: {heard[labels == label].sum()} of {np.sum(labels == label)} fire")

    speech = speak(["hello", WAKE_WORD, "locksmith", WAKE_WORD], f"en-us+{HELD_OUT_VOICES[0]}", (0.25, 0.3), random)
    with wave.open(str(FOLDER / "speech.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(speech.samples.tobytes())
    print("in speech.wav, the word ends at", *(f"{1000 * end // RATE} ms" for end in speech.wake_word_ends))


if __name__ == "__main__":
    main()
