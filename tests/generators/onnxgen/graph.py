"""A graph under construction, with seeded samples for its inputs."""

import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Operand = str | Array | float | list[int] | list[float] | None
"""A value's name, a constant, or nothing for an input that is left out."""

SAMPLES = 3


class Graph:
    def __init__(self, name: str, opset: int = 21) -> None:
        self.name, self.opset = name, opset
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.numbers = itertools.count()
        self.proto = helper.make_graph([], name, [], [])
        self.functions: list[onnx.FunctionProto] = []
        self.samples: list[dict[str, Array]] = [{} for _ in range(SAMPLES)]
        self.tolerance = 0.0
        self.dims: dict[str, int] = {}
        self.convert: Callable[[onnx.ModelProto], onnx.ModelProto] = lambda model: model
        """Makes the model that is recorded from the one that was built."""
        self.amend: Callable[[list[Array]], list[Array]] = lambda outputs: outputs
        """Makes the expected outputs from those of ONNX Runtime."""

    def new_name(self) -> str:
        return f"v{next(self.numbers)}"

    def normal(self, *shape: int, spread: float = 1) -> Array:
        return np.asarray(self.random.normal(0, spread, shape), np.float32)

    def integers(self, shape: Sequence[int], low: int, high: int, dtype: DTypeLike = np.int64) -> Array:
        return np.asarray(self.random.integers(low, high + 1, shape), dtype)

    def input_of(self, draw: Callable[[], Array]) -> str:
        name = self.new_name()
        for sample in self.samples:
            sample[name] = draw()
        example = self.samples[0][name]
        element = helper.np_dtype_to_tensor_dtype(example.dtype)
        self.proto.input.append(helper.make_tensor_value_info(name, element, example.shape))
        return name

    def input(self, *shape: int) -> str:
        return self.input_of(lambda: self.normal(*shape))

    def integer_input(self, shape: Sequence[int], low: int, high: int, dtype: DTypeLike = np.int64) -> str:
        return self.input_of(lambda: self.integers(shape, low, high, dtype))

    def operand(self, given: Operand) -> str:
        if given is None or isinstance(given, str):
            return given or ""
        array, name = np.asarray(given), self.new_name()
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name

    def many(self, count: int, operator: str, *operands: Operand, **attributes: object) -> list[str]:
        """Adds a node with `count` outputs. An operator may have its domain before it."""
        domain, _, operator = operator.rpartition(".")
        inputs, outputs = [self.operand(each) for each in operands], [self.new_name() for _ in range(count)]
        node = helper.make_node(operator, inputs, outputs, domain=domain)
        node.attribute.extend(helper.make_attribute(name, value) for name, value in sorted(attributes.items()))
        self.proto.node.append(node)
        return outputs

    def op(self, operator: str, *operands: Operand, **attributes: object) -> str:
        return self.many(1, operator, *operands, **attributes)[0]

    def output(self, *names: str) -> None:
        self.proto.output.extend(helper.make_empty_tensor_value_info(name) for name in names)

    def out(self, operator: str, *operands: Operand, **attributes: object) -> None:
        self.output(self.op(operator, *operands, **attributes))

    def subgraph(self, inputs: Sequence[tuple[int, list[int]]], build: Callable[..., list[str]]) -> onnx.GraphProto:
        """`build` is given the names of inputs with these elements and shapes, and gives those of the outputs."""
        ports = [helper.make_tensor_value_info(self.new_name(), element, shape) for element, shape in inputs]
        outer, self.proto = self.proto, helper.make_graph([], self.new_name(), ports, [])
        self.output(*build(*(port.name for port in ports)))
        inner, self.proto = self.proto, outer
        return inner

    def model(self) -> onnx.ModelProto:
        domains = sorted({node.domain for node in self.proto.node} - {""})
        opsets = [helper.make_opsetid("", self.opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
        return self.convert(
            helper.make_model(self.proto, opset_imports=opsets, ir_version=10, functions=self.functions)
        )


Case = Callable[[Graph], None]
CASES: list[Case] = []


def case(build: Case) -> Case:
    """Makes a function a fixture of the same name."""
    CASES.append(build)
    return build
