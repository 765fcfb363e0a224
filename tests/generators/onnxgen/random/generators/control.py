"""Branches and loops, whose small bodies also read a value from outside."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from modelgen.random.dice import require
from onnxgen.random.draft import Draft
from onnxgen.random.generators.registry import draws
from onnxgen.random.value import Shape, Value

FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL


class Body:
    def __init__(self, d: Draft) -> None:
        self.d = d
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, element: int, shape: Shape) -> str:
        self.inputs.append(helper.make_tensor_value_info(self.d.name(), element, shape))
        return str(self.inputs[-1].name)

    def op(self, operator: str, *operands: str) -> str:
        self.nodes.append(helper.make_node(operator, operands, [self.d.name()]))
        return str(self.nodes[-1].output[0])

    def mix(self, a: str, b: str) -> str:
        """A function that does not magnify an error, however often it is repeated."""
        combined = self.op(self.d.dice.choice(("Add", "Sub", "Max")), a, b)
        return self.op(self.d.dice.choice(("Abs", "Neg", "Relu", "Tanh")), combined)

    def graph(self, outputs: Sequence[tuple[str, int, Shape]]) -> onnx.GraphProto:
        ports = [helper.make_tensor_value_info(*output) for output in outputs]
        return helper.make_graph(self.nodes, self.d.name(), self.inputs, ports)


@draws("If")
def branch(d: Draft, operator: str) -> list[Value]:
    x = d.pick()
    y, condition = d.other("float32", x.shape), d.new("bool", ())
    bodies = {name: Body(d) for name in ("then_branch", "else_branch")}
    graphs = {name: body.graph([(body.mix(x.name, y.name), FLOAT, x.shape)]) for name, body in bodies.items()}
    return d.add(helper.make_node(operator, [condition.name], [d.name()], **graphs), [condition, x, y])


@draws("Loop")
def loop(d: Draft, operator: str) -> list[Value]:
    x, body, has_scan = d.pick(ranks=range(4)), Body(d), d.dice.chance()
    outside = d.other("float32", x.shape)
    trips = d.constant(np.array(d.dice.randint(1, 4))) if has_scan else d.new("int64", (), (0, 4))
    always = d.constant(np.array(True))
    _, goes_on, carried = body.input(INT64, ()), body.input(BOOL, ()), body.input(FLOAT, x.shape)
    outputs = [(body.op("Identity", goes_on), BOOL, ()), (body.mix(carried, outside.name), FLOAT, x.shape)]
    outputs += [(body.op("Neg", carried), FLOAT, x.shape)] if has_scan else []
    names = [d.name() for _ in outputs[1:]]
    node = helper.make_node(operator, [trips.name, always.name, x.name], names, body=body.graph(outputs))
    return d.add(node, [trips, always, x, outside])


@draws("Scan")
def scan(d: Draft, operator: str) -> list[Value]:
    x, body = d.pick(ranks=range(1, 5)), Body(d)
    axis = d.dice.randrange(x.rank)
    require(d.opset >= 9 and x.shape[axis] <= 9)
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    initial = d.other("float32", shape)
    state = body.mix(body.input(FLOAT, shape), body.input(FLOAT, shape))
    node = helper.make_node(
        operator,
        [initial.name, x.name],
        [d.name(), d.name()],
        body=body.graph([(state, FLOAT, shape), (body.op("Neg", state), FLOAT, shape)]),
        num_scan_inputs=1,
        scan_input_axes=[d.axis(axis, x.rank)],
        scan_input_directions=d.maybe([1]),
        scan_output_axes=d.maybe([d.axis(d.dice.randrange(x.rank), x.rank)]),
        scan_output_directions=d.maybe([1]),
    )
    return d.add(node, [initial, x])
