//! Chooses the kernel for a pure node.

use std::rc::Rc;

use tinsmith_graph::{
    Axis, Clamp, Composite, Finish, Node, Op, Pool, PoolKind, ReduceKind, Tensor, TensorType, ValueId, Window,
};

use super::Selector;
use crate::filter::Filter;
use crate::kernels::{
    Addition, Copying, Evaluation, FilterBank, Geometry, Kernel, Lookup, Pooling, Product, ReduceOp, Reduction,
    RowCopy, Transform,
};
use crate::quant::Encoding;

/// The 1x1 window of a matrix product.
pub const POINT_WINDOW: Window = Window { rows: Axis::POINT, columns: Axis::POINT };

pub fn is_global(pool: &Pool, input: &TensorType) -> bool {
    let axes = [(pool.window.rows, input.shape[1]), (pool.window.columns, input.shape[2])];
    axes.iter().all(|(axis, len)| axis.size == *len && axis.pad_before == 0 && axis.output_len(*len) == 1)
}

impl Selector<'_> {
    /// Returns a node's kernel, and the number of bytes that it skips at the start of its first operand.
    pub(super) fn kernel(&self, node: &Node) -> (Rc<dyn Kernel>, usize) {
        let (graph, machine) = (self.graph, self.machine);
        let operands: Vec<&TensorType> = node.inputs.iter().map(|&input| &graph[input].ty).collect();
        let (input, output) = (|| operands[0], &graph[node.outputs[0]].ty);
        let sum = |multiplier, rounding, clamp| {
            let encoding = Encoding { zero_point: output.zero_point(), clamp };
            ReduceOp::Sum { input_zero_point: input().zero_point(), multiplier, rounding, encoding }
        };
        let kernel: Rc<dyn Kernel> = match &node.op {
            Op::Conv(conv) => self.linear(node, self.geometry(node, conv.window), conv.groups, &conv.finish),
            Op::MatMul(finish) => self.linear(node, self.geometry(node, POINT_WINDOW), 1, finish),
            Op::Pool(pool) => {
                let op = match pool.kind {
                    PoolKind::Max => ReduceOp::Max(pool.clamp),
                    PoolKind::Average => ReduceOp::Average(pool.clamp),
                    PoolKind::EvenAverage => {
                        ReduceOp::EvenAverage(Encoding { zero_point: input().zero_point(), clamp: pool.clamp })
                    }
                    PoolKind::Sum(multiplier, rounding) => sum(multiplier, rounding, pool.clamp),
                };
                if is_global(pool, input()) {
                    Rc::new(Reduction::new(machine, &input().shape, &[1, 2], op))
                } else {
                    Rc::new(Pooling::new(machine, self.geometry(node, pool.window), op))
                }
            }
            Op::Reduce(reduce) => {
                let ReduceKind::Sum(multiplier, rounding) = reduce.kind;
                let op = sum(multiplier, rounding, Clamp::INT8);
                Rc::new(Reduction::new(machine, &input().shape, &reduce.axes, op))
            }
            Op::Add(add) => {
                let inputs = [0, 1].map(|side| &graph[node.inputs[side]].ty).map(|ty| (&ty.shape[..], ty.zero_point()));
                Rc::new(Addition::new(add, inputs, &output.shape, output.zero_point()))
            }
            Op::Lookup => Rc::new(Lookup::new(input(), graph.constant(node.inputs[1]).expect("verified"))),
            Op::Quantize => Rc::new(Evaluation::quantize(input(), output)),
            Op::Dequantize => Rc::new(Evaluation::dequantize(input(), output)),
            Op::Softmax(softmax) => Rc::new(Evaluation::softmax(softmax, input(), output)),
            Op::Formula(formula) if let Some(copy) = RowCopy::read(formula, &operands, output) => Rc::new(copy),
            Op::Formula(formula) => Rc::new(Evaluation::formula("formula", formula.clone(), &operands, output)),
            Op::Scheduled(scheduled) => Rc::new(Evaluation::scheduled(scheduled.clone(), &operands, output)),
            Op::Update(update) if let Some(copy) = RowCopy::write(update, &operands) => Rc::new(copy),
            Op::Update(update) => Rc::new(Evaluation::update(update.clone(), &operands)),
            Op::Transpose(order) => Rc::new(Evaluation::transpose(order, input(), output)),
            Op::Pad(amounts) => Rc::new(Copying::pad(input(), output, amounts)),
            Op::Slice(slice) => {
                let (kernel, skipped) = Copying::slice(input(), output, slice);
                return (Rc::new(kernel), skipped);
            }
            Op::Concat(axis) if self.is_tail_of(node.inputs[0], output.bytes()) => {
                Rc::new(Copying::concat(&operands, output, *axis).over_first_input())
            }
            Op::Concat(axis) => Rc::new(Copying::concat(&operands, output, *axis)),
            Op::Composite(Composite::Fourier(kind)) => Rc::new(Transform::new(machine, *kind, input(), output)),
            Op::Composite(Composite::FilterBank { starts }) => {
                let weights = graph.constant(node.inputs[1]).expect("the passes expand any other");
                Rc::new(FilterBank::new(starts, input(), &weights, output))
            }
            Op::Composite(_) => unreachable!("the passes expand every other composite"),
            Op::Reshape => unreachable!("a reshape is always a view"),
            Op::ReadState(_)
            | Op::WriteState(_)
            | Op::Require(_)
            | Op::External(_)
            | Op::If { .. }
            | Op::While { .. } => {
                unreachable!("{} is not pure", node.op.name())
            }
        };
        (kernel, 0)
    }

    /// Whether a value is a view of a later part of a tensor of this size.
    fn is_tail_of(&self, value: ValueId, bytes: usize) -> bool {
        let view = self.operands.get(&value).filter(|operand| operand.offset > 0);
        view.is_some_and(|operand| self.network.tensors[operand.tensor.0].bytes == bytes)
    }

    fn linear(&self, node: &Node, geometry: Geometry, groups: usize, finish: &Finish) -> Rc<dyn Kernel> {
        self.linear_with(node, geometry, groups, finish, self.weights_and_bias(node))
    }

    pub(super) fn weights_and_bias(&self, node: &Node) -> [Tensor; 2] {
        [1, 2].map(|index| self.graph.constant(node.inputs[index]).expect("verified"))
    }

    pub(super) fn linear_with(
        &self,
        node: &Node,
        geometry: Geometry,
        groups: usize,
        finish: &Finish,
        constants: [Tensor; 2],
    ) -> Rc<dyn Kernel> {
        let types = [node.inputs[0], node.outputs[0]].map(|id| &self.graph[id].ty);
        let filter = Filter::new(self.machine, types, constants, groups, finish);
        Product { geometry, filter }.kernel(self.machine, self.lowering.saves_ram, &self.spare_flash)
    }

    pub(super) fn geometry(&self, node: &Node, window: Window) -> Geometry {
        let dense = Geometry::of(&node.op, [node.inputs[0], node.outputs[0]].map(|id| &self.graph[id].ty), window);
        let pitch = self.parts.get(&node.outputs[0]).and_then(|part| part.pitch);
        Geometry { output_pitch: pitch.unwrap_or(dense.output_pitch), ..dense }
    }
}
