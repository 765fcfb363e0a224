"""Spells `DequantizeLinear`, an operator and `QuantizeLinear` as the one operator that means the same."""

from collections.abc import Sequence

import onnx
from onnx import helper

from onnxgen.random.quantized import QuantizedDraft
from onnxgen.random.value import Value

MICROSOFT = "com.microsoft"

FUSED = {
    "Conv": "QLinearConv",
    "MatMul": "QLinearMatMul",
    "Gemm": f"{MICROSOFT}.QGemm",
    **{
        operator: f"{MICROSOFT}.QLinear{operator}"
        for operator in ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid", "Softmax")
    },
}

UNKNOWN_TO_FUSED = {"beta", "dilations"}
"""Attributes that the operators of the Microsoft domain lack."""


def fuse_last(draft: QuantizedDraft) -> None:
    """Does nothing unless the last two nodes have such a spelling."""
    if len(draft.nodes) < 2 or draft.nodes[-1].op_type != "QuantizeLinear" or draft.nodes[-2].op_type not in FUSED:
        return
    node, result = draft.nodes[-2], draft.results[-1]
    domain, _, operator = FUSED[node.op_type].rpartition(".")
    reals = {x.name: x for x in draft.results}
    stored = [x for name in node.input if name in reals and (x := reals[name].stored)]
    if len(stored) < len(node.input) or not _is_taken(node, domain, stored, result):
        return

    def encoding(x: Value) -> list[str]:
        assert x.encoding
        return [draft.constant(x.encoding.scale).name, draft.constant(x.encoding.zero_point).name]

    is_layer = node.op_type in ("Conv", "Gemm")
    operands = [name for x in (stored[:2] if is_layer else stored) for name in (x.name, *encoding(x))]
    bias = [x.name for x in stored[2:]]
    match node.op_type:
        case "Conv":
            inputs = operands + encoding(result) + bias
        case "Gemm":
            inputs = operands + (bias or [""]) + encoding(result)
        case "Concat":
            inputs = encoding(result) + operands
        case _:
            inputs = operands + encoding(result)
    fused = helper.make_node(operator, inputs, [result.name], domain=domain)
    fused.attribute.extend(node.attribute)
    if node.op_type == "Softmax":
        fused.attribute.append(helper.make_attribute("opset", draft.opset))
    draft.nodes[-2:] = [fused]


def _is_taken(node: onnx.NodeProto, domain: str, stored: Sequence[Value], result: Value) -> bool:
    """Whether ONNX Runtime has the fused operator for these operands."""
    names = {attribute.name for attribute in node.attribute}
    if (domain and names & UNKNOWN_TO_FUSED) or (node.op_type == "Gemm" and "alpha" in names):
        return False
    if node.op_type == "Softmax" and "axis" not in names:
        return False
    if node.op_type not in ("Conv", "Gemm", "MatMul"):
        return all(x.dtype == result.dtype and x.rank for x in stored)
    if stored[0].encoding is None or stored[0].encoding.scale.shape or any(x.dtype != "int32" for x in stored[2:]):
        return False
    weights = stored[1].encoding
    has_one_zero_point = weights is not None and weights.zero_point.min() == weights.zero_point.max()
    return has_one_zero_point and stored[0].dtype == stored[1].dtype == result.dtype
