"""Writes tests/fixtures/embeddings: a gather and then a sum, a weighted sum or a mean, as each format spells them.

Each model has an output for every pairing of a kind of table with a way to combine its rows.
"""

from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from modelgen.file import Array, ModelFile, Shape, options, quantization
from modelgen.recording import REFERENCE, Sample

FOLDER = Path(__file__).resolve().parent.parent / "fixtures/embeddings"
ROWS, WIDTH, BAGS, PICKS = 40, 16, 2, 8

# Scales are powers of two and weights are small integers, so every sum is exact in any order.
RANDOM = np.random.default_rng(0)
STORED = RANDOM.integers(-127, 128, (ROWS, WIDTH)).astype(np.int8)
SCALES = np.exp2(RANDOM.integers(-6, -2, ROWS)).astype(np.float32)
FLOATS = STORED * SCALES[:, None]
FIXED_WEIGHTS = RANDOM.integers(-4, 5, (1, PICKS)).astype(np.float32)
SAMPLES: list[Sample] = [
    [RANDOM.integers(0, ROWS, (BAGS, PICKS)).astype(np.int32), RANDOM.integers(-4, 5, (BAGS, PICKS)).astype(np.float32)]
    for _ in range(3)
]


def tflite_model() -> tuple[bytes, list[Sample]]:
    file = ModelFile()
    indices, weights = (
        file.tensor("indices", np.int32, (BAGS, PICKS)),
        file.tensor("weights", np.float32, (BAGS, PICKS)),
    )
    gathered, by_row, whole = (BAGS, PICKS, WIDTH), quantization(SCALES.tolist()), quantization([0.125], 3)

    def apply(
        name: str, inputs: list[int], shape: Shape, table: object = None, dtype: type = np.float32, scale: object = None
    ) -> int:
        result = file.tensor(name.lower(), dtype, shape, scale)
        file.operator(name, inputs, result, table)
        return result

    def reshape(tensor: int, shape: Shape, dtype: type = np.float32) -> int:
        return apply("RESHAPE", [tensor, file.constant("shape", np.array(shape, np.int32))], shape, dtype=dtype)

    def gather(table: int, dtype: type = np.float32, scale: object = None) -> int:
        return apply("GATHER", [table, indices], gathered, options("GatherOptions"), dtype, scale)

    def reduce(name: str, rows: int, dtype: type = np.float32, scale: object = None) -> int:
        axis = file.constant("axis", np.array([1], np.int32))
        return apply(name, [rows, axis], (BAGS, WIDTH), options("ReducerOptions"), dtype, scale)

    def look_up() -> int:
        operands = [reshape(indices, (BAGS * PICKS,), np.int32), file.constant("table", STORED, by_row)]
        return reshape(apply("EMBEDDING_LOOKUP", operands, (BAGS * PICKS, WIDTH)), gathered)

    def int8_rows() -> int:
        return gather(file.constant("table", STORED, whole), np.int8, whole)

    def product(left: int, rows: int) -> int:
        return apply("BATCH_MATMUL", [left, rows], (BAGS, 1, WIDTH), options("BatchMatMulOptions"))

    tables: list[Callable[[], int]] = [
        lambda: gather(file.constant("table", FLOATS)),
        look_up,
        lambda: gather(apply("DEQUANTIZE", [file.constant("table", STORED, by_row)], STORED.shape)),
        lambda: gather(apply("DEQUANTIZE", [file.constant("table", STORED, whole)], STORED.shape)),
        lambda: apply("DEQUANTIZE", [int8_rows()], gathered),
    ]
    outputs = [reduce(name, int8_rows(), np.int8, quantization([0.5], -2)) for name in ("SUM", "MEAN")]
    for rows in tables:
        weighted = apply("MUL", [rows(), reshape(weights, (BAGS, PICKS, 1))], gathered, options("MulOptions"))
        outputs += [reduce("SUM", rows()), reduce("MEAN", rows()), reduce("SUM", weighted)]
        outputs.append(product(reshape(weights, (BAGS, 1, PICKS)), rows()))
    outputs.append(product(file.constant("fixed", FIXED_WEIGHTS), look_up()))
    model = file.serialize([indices, weights], outputs)
    return model, REFERENCE(model, SAMPLES, len(outputs))


def onnx_model() -> tuple[bytes, list[Sample]]:
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def constant(contents: Array) -> str:
        constants.append(numpy_helper.from_array(contents, f"constant{len(constants)}"))
        return str(constants[-1].name)

    def apply(name: str, *inputs: str, **attributes: int) -> str:
        nodes.append(helper.make_node(name, inputs, [f"value{len(nodes)}"], None, None, None, None, **attributes))
        return str(nodes[-1].output[0])

    def gather(table: str) -> str:
        return apply("Gather", table, "indices")

    def along(name: str, value: str, axis: int, **attributes: int) -> str:
        return apply(name, value, constant(np.array([axis])), **attributes)

    def floats(value: str) -> str:
        return apply("Cast", value, to=onnx.TensorProto.FLOAT)

    tables: list[Callable[[], str]] = [
        lambda: gather(constant(FLOATS)),
        lambda: gather(apply("DequantizeLinear", constant(STORED), constant(SCALES), axis=0)),
        lambda: apply("Mul", floats(gather(constant(STORED))), gather(constant(SCALES[:, None]))),
        lambda: gather(apply("Mul", floats(constant(STORED)), constant(SCALES[:, None]))),
    ]
    outputs = []
    for rows in tables:
        weighted = apply("Mul", rows(), along("Unsqueeze", "weights", 2))
        outputs += [along("ReduceSum", rows(), 1, keepdims=0), along("ReduceMean", rows(), 1, keepdims=0)]
        outputs.append(along("ReduceSum", weighted, 1, keepdims=0))
        outputs.append(along("Squeeze", apply("MatMul", along("Unsqueeze", "weights", 1), rows()), 1))

    declare, kinds = helper.make_tensor_value_info, onnx.TensorProto
    inputs = [declare("indices", kinds.INT32, (BAGS, PICKS)), declare("weights", kinds.FLOAT, (BAGS, PICKS))]
    results = [declare(name, kinds.FLOAT, (BAGS, WIDTH)) for name in outputs]
    graph = helper.make_graph(nodes, "embeddings", inputs, results, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8).SerializeToString()
    session = onnxruntime.InferenceSession(model)
    return model, [session.run(None, {"indices": indices, "weights": weights}) for indices, weights in SAMPLES]


def stablehlo_model() -> tuple[bytes, list[Sample]]:
    def bags(indices: jax.Array, weights: jax.Array) -> list[jax.Array]:
        stored, scales = jnp.asarray(STORED), jnp.asarray(SCALES)
        tables: list[Callable[[], jax.Array]] = [
            lambda: jnp.asarray(FLOATS)[indices],
            lambda: stored[indices] * scales[indices][..., None],
            lambda: jnp.take(stored * scales[:, None], indices, axis=0),
        ]
        outputs = []
        for rows in tables:
            outputs += [rows().sum(1), rows().mean(1), (rows() * weights[..., None]).sum(1)]
            outputs.append(jnp.einsum("bp,bpw->bw", weights, rows()))
        return outputs

    text = jax.jit(bags).lower(*SAMPLES[0]).as_text()
    return text.encode(), [[np.asarray(output) for output in jax.jit(bags)(*sample)] for sample in SAMPLES]


def main() -> None:
    for extension, (model, results) in {
        "tflite": tflite_model(),
        "onnx": onnx_model(),
        "mlir": stablehlo_model(),
    }.items():
        folder = FOLDER / extension
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"model.{extension}").write_bytes(model)
        for name, runs in (("inputs.bin", SAMPLES), ("expected.bin", results)):
            (folder / name).write_bytes(b"".join(array.tobytes() for run in runs for array in run))


if __name__ == "__main__":
    main()
