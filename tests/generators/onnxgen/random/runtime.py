"""Runs nodes under ONNX Runtime, each as ONNX defines it and not in some fused form."""

from collections.abc import Callable, Sequence

import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from modelgen.random.dice import UnsuitableError
from onnxgen.graph import SAMPLES, Array
from onnxgen.random.value import Value

Samples = list[list[Array]]
"""For each input or output, its array in each sample."""


def port(x: Value) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.samples[0].dtype), x.shape)


def assemble(
    opset: int,
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[Value],
    constants: Sequence[Value],
    outputs: Sequence[onnx.ValueInfoProto],
) -> bytes:
    initializers = [numpy_helper.from_array(x.samples[0], x.name) for x in constants]
    graph = helper.make_graph(nodes, "random", [port(x) for x in inputs], outputs, initializers)
    domains = sorted({node.domain for node in nodes} - {""})
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def load(model: bytes, inputs: Sequence[Value]) -> Callable[[Samples], Samples]:
    """Gives a function from the inputs' samples to the outputs'. A refusal is a `RuntimeError`."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    refusals = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.RuntimeException)
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except errors.NotImplemented as error:
        raise UnsuitableError from error
    except refusals as error:
        raise RuntimeError(str(error)) from None

    def run(samples: Samples) -> Samples:
        feeds = [{x.name: each[index] for x, each in zip(inputs, samples, strict=True)} for index in range(SAMPLES)]
        try:
            return [list(each) for each in zip(*(session.run(None, feed) for feed in feeds), strict=True)]
        except errors.NotImplemented as error:
            raise UnsuitableError from error
        except refusals as error:
            raise RuntimeError(str(error)) from None

    return run
