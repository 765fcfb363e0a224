"""A graph that grows by a node at a time.

Each node is run alone as it is added. So the next knows the very numbers that it will meet, and how far off they may
be. It can choose its scales by them, or decline them where its result would be undefined or could jump.
"""

import itertools
import math
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper

from modelgen.random.dice import RANKS, Dice, UnsuitableError, require
from onnxgen.graph import SAMPLES, Array
from onnxgen.random import runtime
from onnxgen.random.value import Shape, Value

T = TypeVar("T")

FLOAT = ("float32",)
NUMBERS = (*FLOAT * 8, "int32", "int32", "int64", "int64", "int8", "uint8", "int16", "uint16", "uint32", "uint64")
ANY = (*NUMBERS, "bool")
"""A type is listed as often as it should be drawn."""

ELEMENTS = 1500
"""The most that a result has."""
ROUNDING = 2e-6
"""What one node's floats may be off by, as a share of the largest that it reads or writes."""
WORST_ERROR = 1e-3
"""Likewise, for all the nodes before a result."""

EXACT = """
    Abs Cast CastLike Ceil Clip Concat Constant ConstantOfShape DepthToSpace DequantizeLinear Dropout Expand Flatten
    Floor Gather GatherElements GatherND GlobalMaxPool Identity Max MaxPool Min Mod Neg OneHot Pad ReduceMax ReduceMin
    Relu Reshape Round Scatter Sign Slice SpaceToDepth Split Squeeze ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze
    Where
"""
"""These give the same floats in every implementation."""
JUMPS = "Ceil Floor Mod Round Sign ThresholdedRelu"
"""A small change in a float may make a large one in these results, as it may in any result that is not a float."""


class Draft:
    def __init__(self, dice: Dice, opset: int) -> None:
        self.dice, self.opset = dice, opset
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[Value] = []
        self.constants: list[Value] = []
        self.results: list[Value] = []
        self.values: list[Value] = []
        """What the next operator may read. The newest is last."""
        self._numbers = itertools.count()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Takes back all that was added if it proves unsuitable."""
        before = self.nodes[:], self.inputs[:], self.constants[:], self.results[:], self.values[:]
        try:
            with np.errstate(all="ignore"):
                yield
        except UnsuitableError:
            self.nodes, self.inputs, self.constants, self.results, self.values = before

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def maybe(self, value: T, probability: float = 0.5) -> T | None:
        """At times nothing, so that an attribute or an input takes its default."""
        return value if self.dice.chance(probability) else None

    def flag(self) -> int | None:
        return self.dice.choice((None, 0, 1, 1))

    def axis(self, axis: int, rank: int) -> int:
        """As counted from either end, where the opset allows."""
        return self.dice.axis(axis, rank) if self.opset >= 11 else axis

    def schema(self, operator: str) -> onnx.defs.OpSchema:
        require(onnx.defs.has(operator, self.opset))
        schema = onnx.defs.get_schema(operator, self.opset)
        require(not schema.deprecated)
        return schema

    def array(self, dtype: str, shape: Shape, within: tuple[float, float] | None = None) -> Array:
        if dtype == "float32":
            low, high = within or (-4, 4)
            return np.asarray(self.dice.arrays.uniform(low, high, shape), dtype)
        if dtype == "bool":
            return np.asarray(self.dice.arrays.random(shape) < 0.5)
        low, high = within or self.dice.choice(((-4, 4), (-300, 300), (-30_000, 30_000)))
        low, high = max(math.ceil(low), np.iinfo(dtype).min), min(int(high), np.iinfo(dtype).max)
        return np.asarray(self.dice.arrays.integers(low, high + 1, shape), dtype)

    def constant(self, array: Array) -> Value:
        self.constants.append(Value(self.name(), [np.asarray(array)] * SAMPLES))
        return self.constants[-1]

    def input(self, samples: Sequence[Array]) -> Value:
        self.inputs.append(Value(self.name(), [np.asarray(sample) for sample in samples]))
        return self.inputs[-1]

    def given(self, samples: Sequence[Array]) -> Value:
        """An input, or at times a constant."""
        return self.constant(samples[0]) if self.inputs and self.dice.chance(0.4) else self.input(samples)

    def new(self, dtype: str, shape: Shape, within: tuple[float, float] | None = None) -> Value:
        samples = [self.array(dtype, shape, within) for _ in range(SAMPLES)]
        if dtype == "float32" and not within:
            # Halves give ties and zeros.
            samples[1] = np.round(samples[1] * 2) / 2
        return self.given(samples)

    def pick(
        self,
        dtypes: Sequence[str] = FLOAT,
        ranks: Container[int] = range(6),
        *,
        shape: Shape | None = None,
        within: tuple[float, float] | None = None,
    ) -> Value:
        """A value that the graph has if one suits, and else a new one."""
        for x in self.candidates():
            fits = x.dtype in dtypes and x.rank in ranks and shape in (None, x.shape)
            if fits and (not within or within[0] <= x.numbers.min() <= x.numbers.max() <= within[1]):
                return x
        return self.new(self.dice.choice(dtypes), self.shape(ranks) if shape is None else shape, within)

    def candidates(self) -> list[Value]:
        return self.values[::-1] if self.dice.chance(0.7) else self.dice.sample(self.values, len(self.values))

    def shape(self, ranks: Container[int]) -> Shape:
        return self.dice.shape(self.dice.choice([rank for rank in RANKS if rank in ranks]))

    def other(self, dtype: str, shape: Shape, within: tuple[float, float] | None = None) -> Value:
        """A further operand, which is often new."""
        return self.pick([dtype], shape=shape, within=within) if self.dice.chance() else self.new(dtype, shape, within)

    def weights(self, shape: Shape, axis: int) -> Value:
        """Mostly a constant. The output channels run along `axis`."""
        bound = 2 / math.sqrt(math.prod(shape) / shape[axis])
        samples = [self.array("float32", shape, (-bound, bound)) for _ in range(SAMPLES)]
        return self.constant(samples[0]) if self.dice.chance(0.85) else self.input(samples)

    def bias(self, x: Value, weights: Value, shape: Shape) -> Value:
        """For a layer with this input and these weights."""
        return self.constant(self.array("float32", shape, (-2, 2)))

    def op(self, operator: str, *operands: Value | None, **parameters: object) -> Value:
        return self.many(1, operator, *operands, **parameters)[0]

    def many(self, count: int, operator: str, *operands: Value | None, **parameters: object) -> list[Value]:
        """Adds a node with `count` outputs.

        A parameter becomes an attribute or a constant input, whichever the opset has by that name.
        """
        schema, slots = self.schema(operator), dict(enumerate(operands))
        attributes: dict[str, Any] = {}
        positions = {each.name: index for index, each in enumerate(schema.inputs)}
        for name, given in parameters.items():
            if given is None:
                continue
            if name in schema.attributes:
                attributes[name] = given.tolist() if isinstance(given, np.ndarray) else given
            else:
                require(name in positions)
                slots[positions[name]] = given if isinstance(given, Value) else self.constant(np.asarray(given))
        used = {index: x for index, x in slots.items() if x}
        require(count <= schema.max_output and all(_takes(schema, index, x) for index, x in used.items()))
        names = [used[index].name if index in used else "" for index in range(max(used, default=-1) + 1)]
        require(schema.min_input <= len(names) <= schema.max_input)
        node = helper.make_node(operator, names, [self.name() for _ in range(count)], **attributes)
        return self.add(node, list(used.values()))

    def add(self, node: onnx.NodeProto, operands: Sequence[Value]) -> list[Value]:
        """`operands` are all that the node and its subgraphs read."""
        operands = list(dict.fromkeys(operands))
        inputs = [x for x in operands if x not in self.constants]
        constants = [x for x in operands if x in self.constants]
        ports = [helper.make_empty_tensor_value_info(name) for name in node.output]
        try:
            run = runtime.load(runtime.assemble(self.opset, [node], inputs, constants, ports), inputs)
            found = run([x.samples for x in inputs])
            is_exact = not any(x.error for x in inputs)
            shaken = found if is_exact else run([self._shake(x) for x in inputs])
        except RuntimeError as error:
            raise RuntimeError(f"{node.op_type} of opset {self.opset}: {error}") from None
        results = [Value(name, samples) for name, samples in zip(node.output, found, strict=True)]
        require(all(0 < y.size <= ELEMENTS and all(each.shape == y.shape for each in y.samples) for y in results))
        # The caller of a `QuantizeLinear` has kept its operand clear of ties.
        jumps = node.op_type in JUMPS.split() or not all(y.is_float for y in results)
        require(is_exact or not jumps or node.op_type == "QuantizeLinear")
        for y, others in zip(results, shaken, strict=True):
            if y.is_float:
                peak = max(x.peak for x in [y, *operands] if x.is_float)
                require(peak < 1e9)
                y.error = 2 * Value("", [a - b for a, b in zip(y.samples, others, strict=True)]).peak
                y.error += ROUNDING * peak * self.rounds(node, operands)
                require(y.error <= WORST_ERROR * y.peak)
        self.nodes.append(node)
        self.results += results
        return results

    def rounds(self, node: onnx.NodeProto, operands: Sequence[Value]) -> bool:
        return node.op_type not in EXACT.split()

    def finish(self, results: list[Value]) -> None:
        """Lets later operators read an operator's results."""
        self.values += [x for x in self.inputs if x not in self.values and x.peak < math.inf]
        self.values += results

    def _shake(self, x: Value) -> list[Array]:
        """Running these shows what a node makes of its operands' errors."""
        if not x.error:
            return x.samples
        return [np.asarray(each + self.dice.arrays.choice((-1, 1), x.shape) * x.error, x.dtype) for each in x.samples]


def _takes(schema: onnx.defs.OpSchema, index: int, x: Value) -> bool:
    formal = schema.inputs[min(index, len(schema.inputs) - 1)]
    return f"tensor({x.dtype.replace('float32', 'float')})" in formal.types
