"""Writes tests/fixtures/onnx: small seeded models, with the outputs that ONNX Runtime gives."""

import logging
import shutil
from pathlib import Path

import onnx
import onnxruntime

from onnxgen import corners, floats, quantized, schemas  # noqa: F401 (importing them lists their cases)
from onnxgen.graph import CASES, Graph

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures/onnx"


def record(graph: Graph, folder: Path) -> None:
    model, options = graph.model(), onnxruntime.SessionOptions()
    # Each node then runs as ONNX defines it, and not in some fused form.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    results = [graph.amend(session.run(None, sample)) for sample in graph.samples]

    folder.mkdir(parents=True)
    is_external = graph.name == "external_data"
    onnx.save(model, folder / "model.onnx", save_as_external_data=is_external, location="weights.bin", size_threshold=0)
    (folder / "inputs.bin").write_bytes(b"".join(x.tobytes() for sample in graph.samples for x in sample.values()))
    (folder / "expected.bin").write_bytes(b"".join(y.tobytes() for result in results for y in result))
    if graph.dims:
        (folder / "dims.txt").write_text("".join(f"{name}={size}\n" for name, size in graph.dims.items()))
    if graph.tolerance:
        (folder / "tolerance.txt").write_text(f"{graph.tolerance}\n")


def main() -> None:
    logging.disable(logging.WARNING)
    shutil.rmtree(FIXTURES, ignore_errors=True)
    # ONNX Runtime defines this one, but cannot run it.
    operators = {"com.microsoft.QLinearReduceMean"}
    for build in CASES:
        graph = Graph(build.__name__)
        build(graph)
        record(graph, FIXTURES / graph.name)
        nodes = onnx.load(FIXTURES / graph.name / "model.onnx").graph.node
        operators |= {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}
    (FIXTURES / "schemas.txt").write_text("".join(schemas.describe(operators)))
    print(f"{len(CASES)} fixtures")


if __name__ == "__main__":
    main()
