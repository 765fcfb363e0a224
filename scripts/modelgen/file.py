"""Collects tensors and operators, and serializes them as a TFLite flatbuffer."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

ABSENT = -1
"""Stands for an optional operand that is left out."""


def options(table: str, **fields: object) -> object:
    """One of the schema's option tables, such as `Conv2DOptions`."""
    return getattr(schema, f"{table}T")(**fields)


def quantization(scales: Sequence[float], zero_point: int = 0, axis: int = 0) -> object:
    """One scale for a whole tensor, or one for each index along `axis`."""
    zero_points = [zero_point] * len(scales)
    return schema.QuantizationParametersT(scale=list(scales), zeroPoint=zero_points, quantizedDimension=axis)


class ModelFile:
    """A model with one subgraph. Tensors are known by their indices."""

    def __init__(self) -> None:
        self.operator_names: list[str] = []
        self._tensors: list[schema.TensorT] = []
        self._operators: list[object] = []
        self._buffers = [schema.BufferT()]  # Buffer 0 is the empty one that all activations share.

    def tensor(self, name: str, dtype: DTypeLike, shape: Shape, quantized: object = None, buffer: int = 0) -> int:
        index = len(self._tensors)
        element = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        self._tensors.append(
            schema.TensorT(
                name=f"{name}_{index}", type=element, shape=list(shape), quantization=quantized, buffer=buffer
            )
        )
        return index

    def name(self, tensor: int) -> str:
        return str(self._tensors[tensor].name)

    def constant(self, name: str, data: Array, quantized: object = None) -> int:
        self._buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        return self.tensor(name, data.dtype, data.shape, quantized, len(self._buffers) - 1)

    def operator(self, name: str, inputs: Sequence[int], output: int, table: object = None) -> None:
        if name not in self.operator_names:
            self.operator_names.append(name)
        operator = schema.OperatorT(opcodeIndex=self.operator_names.index(name), inputs=list(inputs), outputs=[output])
        if table is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__.removesuffix("T"))
            operator.builtinOptions = table
        self._operators.append(operator)

    def serialize(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        codes = [getattr(schema.BuiltinOperator, name) for name in self.operator_names]
        graph = schema.SubGraphT(
            name="main", tensors=self._tensors, operators=self._operators, inputs=list(inputs), outputs=list(outputs)
        )
        model = schema.ModelT(
            version=3,
            operatorCodes=[schema.OperatorCodeT(builtinCode=c, deprecatedBuiltinCode=min(c, 127)) for c in codes],
            subgraphs=[graph],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
