"""Writes the fixtures that come from TensorFlow's own converter: loops, branches, variables and open shapes."""

import argparse
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zlib import crc32

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from modelgen.file import Array
from modelgen.recording import MICRO, REFERENCE, Runtime, Sample, run_where_possible, write

SAMPLES = 5
SEQUENCE = (1, 5, 2)
Layers = keras.layers


def convert(converter: Any, example: Sequence[int] = ()) -> bytes:  # noqa: ANN401
    """With the shape of an example input, the model is quantized to int8."""

    def examples() -> Iterator[list[Array]]:
        random = np.random.default_rng(0)
        return ([random.uniform(-2, 2, example).astype(np.float32)] for _ in range(16))

    if example:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = examples
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def sequential(shape: Sequence[int | None], *layers: object, int8: bool = False) -> bytes:
    model = keras.Sequential([keras.Input(batch_shape=shape), *layers])
    return convert(tf.lite.TFLiteConverter.from_keras_model(model), [size or 1 for size in shape] if int8 else ())


def traced(module: object, **functions: tuple[Callable[..., object], Sequence[object]]) -> bytes:
    """Each function, given with the specifications of its inputs, becomes a signature."""
    signatures = {name: tf.function(call).get_concrete_function(*specs) for name, (call, specs) in functions.items()}
    with TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures)
        return convert(tf.lite.TFLiteConverter.from_saved_model(folder))


def floats(*shape: int | None) -> object:
    return tf.TensorSpec(shape, tf.float32)


def branches() -> bytes:
    weights = tf.random.uniform((4, 3), -1, 1)

    def call(x: tf.Tensor) -> object:
        return tf.cond(x[0, 0] > 0, lambda: tf.nn.relu(x @ weights), lambda: tf.tanh(x[:, 1:]) - 2)

    return traced(tf.Module(), serving_default=(call, [floats(2, 4)]))


def halving() -> bytes:
    """The number of iterations depends on the input, and each has a branch."""

    def turn(count: tf.Tensor, x: tf.Tensor) -> object:
        return count + 1, tf.cond(x[0] > x[1], lambda: x * 0.5, lambda: tf.reverse(x, [0]) * 0.75)

    def call(x: tf.Tensor) -> object:
        return tf.while_loop(lambda _, x: tf.reduce_max(tf.abs(x)) > 0.1, turn, [0, x])

    return traced(tf.Module(), serving_default=(call, [floats(6)]))


def variables() -> bytes:
    module = tf.Module()
    module.window, module.runs = tf.Variable(tf.random.uniform((4, 3))), tf.Variable(7.0)

    def call(x: tf.Tensor) -> object:
        before = module.window.read_value()
        module.window.assign(tf.concat([before[1:], x], 0))
        module.runs.assign(module.runs + 1)
        return before * module.runs, tf.reduce_sum(module.window, 0)

    return traced(module, serving_default=(call, [floats(1, 3)]))


def signatures() -> bytes:
    return traced(
        tf.Module(),
        a_double=(lambda x: tf.reshape(x * 2, [tf.shape(x)[0], -1]), [floats(None, 2, 3)]),
        b_total=(lambda x: tf.reduce_sum(x, 0), [floats(4, 2)]),
    )


def frames() -> bytes:
    """With an open batch, the converter splits shapes into parts, of which some are empty."""
    return traced(tf.Module(), serving_default=(lambda x: tf.signal.frame(x, 8, 3, pad_end=True), [floats(None, 20)]))


def attention(int8: bool) -> bytes:
    x = keras.Input(batch_shape=(1, 6, 8))
    y = Layers.LayerNormalization()(x + Layers.MultiHeadAttention(2, 4)(x, x))
    model = keras.Model(x, Layers.Dense(4, "gelu")(y))
    return convert(tf.lite.TFLiteConverter.from_keras_model(model), (1, 6, 8) if int8 else ())


def with_random_weights(inputs: object, outputs: object) -> bytes:
    """The converter drops a gain of 1, and a bias or a slope of 0."""
    model, random = keras.Model(inputs, outputs), np.random.default_rng(0)
    model.set_weights([random.uniform(-1, 1, each.shape) for each in model.get_weights()])
    return convert(tf.lite.TFLiteConverter.from_keras_model(model))


def spellings() -> bytes:
    """Layers that the converter spells out in smaller operators."""
    x, image = keras.Input(batch_shape=(1, 6, 8)), keras.Input(batch_shape=(1, 3, 2, 4))
    normalized = Layers.RMSNormalization()(Layers.LayerNormalization(center=False)(x))
    attended = Layers.GroupQueryAttention(2, 4, 2)(normalized, x, use_causal_mask=True)
    grouped, slopes = Layers.GroupNormalization(2)(image), np.array([0.1, 0.2, -0.3, 1], np.float32)
    upsampled = Layers.UpSampling2D((2, 3))(keras.ops.maximum(grouped, grouped * slopes))
    return with_random_weights([x, image], [attended, upsampled])


def cells() -> bytes:
    """Recurrent layers with other options than their defaults."""
    x, hidden, cell = (keras.Input(batch_shape=shape) for shape in ((2, 4, 3), (2, 2), (2, 2)))
    rnn = Layers.SimpleRNN(3, "relu", use_bias=False, go_backwards=True, return_sequences=True)
    gru = Layers.GRU(2, reset_after=False, recurrent_activation="hard_sigmoid")
    lstm = Layers.LSTM(2, return_sequences=True, return_state=True)
    return with_random_weights([x, hidden, cell], [gru(rnn(x)), *lstm(x, initial_state=[hidden, cell])])


def decoder(int8: bool) -> bytes:
    """The batch is open, so the converter computes shapes at run time."""
    return sequential(
        (None, 4, 4, 3),
        Layers.Conv2DTranspose(4, 3, 2, "same", activation="relu"),
        Layers.UpSampling2D(interpolation="bilinear"),
        Layers.Conv2D(2, 3, dilation_rate=1 if int8 else 2, activation="swish"),
        Layers.Flatten(),
        Layers.Dense(3),
        int8=int8,
    )


def rescaling(shape: Sequence[int] = (1, 64)) -> bytes:
    """GELU makes it a model for LiteRT, whose RELU6 rescales."""
    x = keras.Input(batch_shape=shape)
    y = Layers.Activation("gelu")(x) * 5
    return convert(tf.lite.TFLiteConverter.from_keras_model(keras.Model(x, Layers.ReLU(6)(y) + y)), shape)


EITHER = (MICRO, REFERENCE)
# TFLite Micro trusts the shapes in the file, so it is wrong where those are placeholders: in loops, and in the batches
# that stand for a dilation.
FIXTURES: dict[str, tuple[Callable[[], bytes], Sequence[Runtime]]] = {
    "attention": (lambda: attention(int8=False), EITHER),
    "attention_int8": (lambda: attention(int8=True), EITHER),
    "bidirectional": (
        lambda: sequential(SEQUENCE, Layers.Bidirectional(Layers.GRU(3, return_sequences=True))),
        [REFERENCE],
    ),
    "branches": (branches, EITHER),
    "cells": (cells, [REFERENCE]),
    "decoder": (lambda: decoder(int8=False), [REFERENCE]),
    "decoder_int8": (lambda: decoder(int8=True), EITHER),
    "frames": (frames, [REFERENCE]),
    "gru": (lambda: sequential(SEQUENCE, Layers.GRU(3)), [REFERENCE]),
    "halving": (halving, [REFERENCE]),
    "lstm": (lambda: sequential(SEQUENCE, Layers.LSTM(4, return_sequences=True), Layers.LSTM(3)), [REFERENCE]),
    "rescaling": (rescaling, EITHER),
    "signatures": (signatures, [REFERENCE]),
    "simple_rnn": (lambda: sequential((2, 5, 2), Layers.SimpleRNN(3, return_sequences=True)), [REFERENCE]),
    "spellings": (spellings, [REFERENCE]),
    "variables": (variables, EITHER),
}


def record(folder: Path, model: bytes, runtimes: Sequence[Runtime]) -> None:
    ports, random = Interpreter(model_content=model), np.random.default_rng(crc32(folder.name.encode()))

    def draw(port: dict[str, Any]) -> Array:
        low, high = (-2, 2) if port["dtype"] == np.float32 else (-128, 128)
        return np.asarray(random.uniform(low, high, port["shape"]), port["dtype"])

    samples: list[Sample] = [[draw(port) for port in ports.get_input_details()] for _ in range(SAMPLES)]
    write(folder, model, samples, run_where_possible(model, samples, len(ports.get_output_details()), runtimes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parents[1] / "fixtures/tflite")
    parser.add_argument("--only", default="", help="write only the fixtures whose names match this regular expression")
    arguments = parser.parse_args()
    for name, (build, runtimes) in FIXTURES.items():
        if re.search(arguments.only, name):
            keras.utils.set_random_seed(crc32(name.encode()))
            record(arguments.folder / f"converted_{name}", build(), runtimes)


if __name__ == "__main__":
    main()
