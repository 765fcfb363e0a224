"""The graph of one seed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from modelgen.random.dice import Dice, require
from onnxgen.graph import SAMPLES
from onnxgen.random import qoperator, runtime
from onnxgen.random.draft import Draft
from onnxgen.random.generators import GENERATORS
from onnxgen.random.quantized import QuantizedDraft
from onnxgen.random.spellings import SPELLINGS
from onnxgen.random.value import Value

ATTEMPTS = 100
OPSETS = (7, 8, 9, 9, 9, 10, 11, 12, 13, 13, 14, 15, 16, 17, 17, 18, 18, 19, 20, 21, 21, 22, 23, 24, 25)

NETWORKS = """
    Add Add AveragePool Concat Conv Conv Conv Conv ConvTranspose Flatten Gemm Gemm GlobalAveragePool HardSwish LeakyRelu
    MatMul MatMul MaxPool Mul Mul Pad ReduceMean Reshape Resize Sigmoid Softmax Tanh Transpose
"""
"""These have a share of their own, since the compiler fuses their chains and has integer kernels for them."""
FLOAT_NETWORKS = f"{NETWORKS} BatchNormalization BatchNormalization Clip Relu Relu"

FINEST_STEP = 2**-14
"""Twice this is more than the tolerance that every float has."""


def draw(dice: Dice) -> Draft:
    is_quantized, is_network = dice.chance(0.45), dice.chance(0.3)
    opset = dice.choice([opset for opset in OPSETS if opset >= 10 or not is_quantized])
    draft = QuantizedDraft(dice, opset) if is_quantized else Draft(dice, opset)
    networks = (NETWORKS if is_quantized else FLOAT_NETWORKS).split()
    has_qoperators = dice.chance(0.3)
    for _ in range(dice.randint(1, 6)):
        if not is_quantized and dice.chance(0.1):
            with draft.attempt():
                results = dice.choice(SPELLINGS)(draft)
                require(draft.inputs)
                draft.finish(results)
        grow(draft, networks if is_network or (is_quantized and dice.chance(0.6)) else list(GENERATORS))
        if isinstance(draft, QuantizedDraft) and has_qoperators:
            qoperator.fuse_last(draft)
    return draft


def grow(draft: Draft, operators: Sequence[str]) -> None:
    """Adds an operator, which mostly reads what the graph has."""
    known = {x.name for x in draft.values} if draft.dice.chance(0.9) else set()
    for attempt in range(ATTEMPTS):
        # An operator that often declines gets several tries, so that it is not rare.
        if attempt % 4 == 0:
            operator = draft.dice.choice(operators)
        count = len(draft.nodes)
        with draft.attempt():
            draft.schema(operator)
            results = GENERATORS[operator](draft, operator)
            require(draft.inputs and (not known or any(known & set(node.input) for node in draft.nodes[count:])))
            draft.finish(results if isinstance(results, list) else [results])
            return


def record(folder: Path, seed: int) -> set[str]:
    """Writes a fixture, and gives the operators that it uses."""
    dice = Dice(seed)
    draft = draw(dice)
    read = {name for node in draft.nodes for name in node.input}
    outputs = [y for y in draft.values if y in draft.results and (y.name not in read or dice.chance(0.15))]
    tolerance = max((y.error for y in outputs), default=0.0)
    if isinstance(draft, QuantizedDraft) and draft.approximate:
        # Only floats have a tolerance, so these become floats whose step is the tolerance.
        tolerance = float(np.float32(max(tolerance, FINEST_STEP)))
        outputs += [draft.op("DequantizeLinear", y, x_scale=np.float32(tolerance)) for y in draft.approximate]
    dice.shuffle(outputs)

    nodes, needed = _needed(draft.nodes, outputs)
    inputs = dice.sample(draft.inputs, len(draft.inputs))
    constants = [x for x in draft.constants if x.name in needed]
    model = runtime.assemble(draft.opset, nodes, inputs, constants, [runtime.port(y) for y in outputs])
    # The outputs come from the nodes alone. Running them together shows that the file is valid.
    runtime.load(model, inputs)([x.samples for x in inputs])

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model)
    for name, ports in (("inputs.bin", inputs), ("expected.bin", outputs)):
        (folder / name).write_bytes(b"".join(x.samples[index].tobytes() for index in range(SAMPLES) for x in ports))
    (folder / "tolerance.txt").write_text(f"{tolerance:.3g}\n")
    return {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}


def _needed(nodes: Sequence[onnx.NodeProto], outputs: Sequence[Value]) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that the outputs depend on, and the names that they read."""
    kept, names = [], {y.name for y in outputs}
    for node in reversed(nodes):
        if names & set(node.output):
            kept.append(node)
            graphs = [helper.get_attribute_value(each) for each in node.attribute if each.type == each.GRAPH]
            names.update(node.input, *(inner.input for graph in graphs for inner in graph.node))
    return kept[::-1], names
