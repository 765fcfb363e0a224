"""What the Python tests share: small models, and a folder to run the command in."""

import contextlib
import json
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tinsmith import _program

Array = NDArray[Any]

REPOSITORY = Path(__file__).absolute().parents[2]
DIGITS = REPOSITORY / "examples/digits/digits.tflite"
SEVEN = np.load(REPOSITORY / "examples/digits/seven.npy")


def onnx_model(graph: str, **constants: Array) -> onnx.ModelProto:
    """Parses a graph in ONNX's text form. Each node is named after its result."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> net {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in constants.items())
    for node in model.graph.node:
        node.name = f"to_{node.output[0]}"
    return model


class Classifier:
    """Two dense layers, from 32 features to 8 scores."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self.first, self.second = (random.normal(size=shape).astype(np.float32) / 5 for shape in [(32, 64), (64, 8)])
        self.samples = random.normal(size=(160, 32)).astype(np.float32)
        self.scores = np.maximum(self.samples @ self.first, 0) @ self.second
        graph = "(float[1,32] x) => (float[1,8] y) { h = MatMul(x, a) r = Relu(h) y = MatMul(r, b) }"
        self.onnx = onnx_model(graph, a=self.first, b=self.second)


class InFolder(unittest.TestCase):
    """Each test works in a new folder."""

    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory(prefix="tinsmith test é "))))

    def command(self, arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        result = subprocess.run([_program.find(), *arguments.split()], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, status, f"{arguments}: {result.stderr}")
        self.assertNotIn("internal error", result.stderr)
        return result

    def json(self, arguments: str) -> dict[str, Any]:
        return dict(json.loads(self.command(f"{arguments} --json").stdout))

    def refuses(self, arguments: str, *phrases: str) -> None:
        message = self.command(arguments, 1).stderr
        for phrase in phrases:
            self.assertIn(phrase, message)
