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


def operator_code(name: str) -> object:
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    custom = name if code == schema.BuiltinOperator.CUSTOM else None
    version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has no first version of it.
    return schema.OperatorCodeT(
        builtinCode=code, deprecatedBuiltinCode=min(code, 127), customCode=custom, version=version
    )


class ModelFile:
    """A model's main subgraph, or with a `caller` another of that model. Tensors are known by their indices."""

    def __init__(self, caller: "ModelFile | None" = None) -> None:
        self._tensors: list[schema.TensorT] = []
        self._operators: list[object] = []
        self.operator_names: list[str] = caller.operator_names if caller else []
        self._called: list[object] = caller._called if caller else []
        # Buffer 0 is the empty one that all activations share.
        self._buffers: list[object] = caller._buffers if caller else [schema.BufferT()]

    def tensor(
        self, name: str, dtype: DTypeLike, shape: Shape, quantized: object = None, variable: bool = False
    ) -> int:
        index = len(self._tensors)
        element = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        self._tensors.append(
            schema.TensorT(
                name=f"{name}_{index}", type=element, shape=list(shape), quantization=quantized, isVariable=variable
            )
        )
        return index

    def resource(self) -> int:
        """A resource variable's handle."""
        index = self.tensor("handle", np.int32, ())
        self._tensors[index].type = schema.TensorType.RESOURCE
        return index

    def name(self, tensor: int) -> str:
        return str(self._tensors[tensor].name)

    def constant(self, name: str, data: Array, quantized: object = None, nibbles: bool = False) -> int:
        """With `nibbles`, int8 data is stored as int4, two to a byte."""
        index = self.tensor(name, data.dtype, data.shape, quantized)
        stored: Array = np.frombuffer(data.tobytes(), np.uint8)
        if nibbles:
            pairs = np.append(stored, [0] * (stored.size % 2)).astype(np.uint8).reshape(-1, 2) & 15
            stored, self._tensors[index].type = pairs[:, 0] | pairs[:, 1] << 4, schema.TensorType.INT4
        self._tensors[index].buffer = len(self._buffers)
        self._buffers.append(schema.BufferT(data=stored))
        return index

    def operator(
        self,
        name: str,
        inputs: Sequence[int],
        outputs: int | Sequence[int],
        table: object = None,
        custom: bytes | None = None,
    ) -> None:
        """A name that the schema lacks is a custom operator's, and `custom` holds its options."""
        if name not in self.operator_names:
            self.operator_names.append(name)
        results = [outputs] if isinstance(outputs, int) else list(outputs)
        operator = schema.OperatorT(opcodeIndex=self.operator_names.index(name), inputs=list(inputs), outputs=results)
        operator.customOptions = list(custom) if custom else None
        if table is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__.removesuffix("T"))
            operator.builtinOptions = table
        self._operators.append(operator)

    def close(self, inputs: Sequence[int], outputs: Sequence[int]) -> int:
        """Ends a subgraph that has a caller, and gives its index."""
        self._called.append(self._subgraph("called", inputs, outputs))
        return len(self._called)

    def _subgraph(self, name: str, inputs: Sequence[int], outputs: Sequence[int]) -> object:
        return schema.SubGraphT(
            name=name, tensors=self._tensors, operators=self._operators, inputs=list(inputs), outputs=list(outputs)
        )

    def serialize(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        model = schema.ModelT(
            version=3,
            operatorCodes=[operator_code(name) for name in self.operator_names],
            subgraphs=[self._subgraph("main", inputs, outputs), *self._called],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
