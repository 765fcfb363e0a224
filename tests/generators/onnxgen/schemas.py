"""What ONNX and ONNX Runtime define of the operators that the fixtures use."""

from collections.abc import Iterator
from typing import Any

import onnx.defs
from onnxruntime.capi import onnxruntime_pybind11_state as runtime


def describe(operators: set[str]) -> Iterator[str]:
    """Gives a line for each version of each: its name, its first opset, its most inputs, and `attribute:type`s."""
    microsoft = [schema for schema in runtime.get_all_operator_schema() if schema.domain == "com.microsoft"]
    # The two packages have schema classes of their own, with the same members.
    schemas: list[Any] = [*onnx.defs.get_all_schemas_with_history(), *microsoft]
    for schema in sorted(schemas, key=lambda schema: (schema.domain, schema.name, schema.since_version)):
        name = f"{schema.domain}.{schema.name}".lstrip(".")
        if name in operators:
            attributes = [f"{key}:{int(each.type)}" for key, each in sorted(schema.attributes.items())]
            yield " ".join([name, str(schema.since_version), str(schema.max_input), *attributes]) + "\n"
