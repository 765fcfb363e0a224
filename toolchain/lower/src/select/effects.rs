//! Selects the nodes that are not pure: state, faults, the user's functions, branches and loops.

use std::rc::Rc;

use tinsmith_graph::{Node, Op, Origin, Region, StateId, TensorType, ValueId};

use super::{Ports, Selector};
use crate::Error;
use crate::footprint::Footprint;
use crate::kernels::{Carry, Control, ExternalCall, Flow, Kernel, Requirement};
use crate::network::{Home, Operand, Pointer};

impl Selector<'_> {
    pub(super) fn effect(&mut self, node: &Node) -> Result<(), Error> {
        let (graph, lowering) = (self.graph, self.lowering);
        let types = |ids: &[ValueId]| -> Vec<&TensorType> { ids.iter().map(|&id| &graph[id].ty).collect() };
        let state = |id: &StateId| lowering.state_offsets[id.0];
        match &node.op {
            Op::ReadState(id) => self.read_cell(&node.origin, node.outputs[0], Pointer::State, state(id)),
            Op::WriteState(id) => self.write_cell(&node.origin, node.inputs[0], Pointer::State, state(id)),
            Op::Require(fault) => {
                self.push_packed(&node.origin, [&node.inputs, &[]], |_, _| Rc::new(Requirement(*fault)))
            }
            Op::External(external) => {
                self.push_packed(&node.origin, [&node.inputs, &node.outputs], |offsets, bytes| {
                    Rc::new(ExternalCall::new(external, &types(&node.inputs), &types(&node.outputs), offsets, bytes))
                })
            }
            Op::If { then, otherwise } => {
                let cells = Vec::from_iter((0..node.outputs.len()).map(|result| node.inputs.len() - 1 + result));
                self.control(node, Flow::Branch, [&node.inputs, &node.outputs], [(then, &cells), (otherwise, &cells)])?;
            }
            Op::While { condition, body } => {
                let (mut carried, mut inputs, mut results) = (Vec::new(), Vec::new(), Vec::new());
                for (position, (&initial, &output)) in node.inputs.iter().zip(&node.outputs).enumerate() {
                    let (input, result) = (inputs.len(), results.len());
                    let fill = graph[initial].constant.as_ref().filter(|data| data.iter().all(|&byte| byte == data[0]));
                    let carry = match fill {
                        _ if body.outputs[position] == body.inputs[position] => Carry::Invariant { input },
                        Some(data) => Carry::Filled { result, byte: data[0], len: data.len() },
                        None => Carry::Copied { result, input },
                    };
                    if let Carry::Invariant { .. } = carry {
                        let unchanged = self.operand(initial);
                        self.operands.insert(output, unchanged);
                    } else {
                        results.push(output);
                    }
                    inputs.extend((!matches!(carry, Carry::Filled { .. })).then_some(initial));
                    carried.push(carry);
                }
                let cells = Vec::from_iter(0..=node.inputs.len());
                let (values, goes_on) = cells.split_at(node.inputs.len());
                self.control(node, Flow::Loop(carried), [&inputs, &results], [(condition, goes_on), (body, values)])?;
            }
            op => unreachable!("{} is pure", op.name()),
        }
        Ok(())
    }

    /// Adds the layer for a branch or a loop. Each region comes with the indices of the cells that its outputs go to.
    fn control(
        &mut self,
        node: &Node,
        flow: Flow,
        [inputs, results]: [&[ValueId]; 2],
        regions: [(&Region, &[usize]); 2],
    ) -> Result<(), Error> {
        let [first, second] = regions.map(|(region, cells)| self.lowering.plan(region, Ports::Cells(cells)));
        let (regions, graph, can_fail) = ([first?, second?], self.graph, self.lowering.can_fail);
        let touches_state = node.any(&|node| matches!(node.op, Op::ReadState(_) | Op::WriteState(_)));
        self.push_packed(&node.origin, [inputs, results], |offsets, bytes| {
            let footprint = Footprint::whole(inputs.iter().map(|&id| graph[id].ty.bytes()), bytes);
            Rc::new(Control { flow, regions, footprint, offsets, touches_state, can_fail })
        });
        Ok(())
    }

    /// Adds a layer whose results lie one after another in one tensor. `kernel` is given their offsets and the size.
    fn push_packed(
        &mut self,
        origin: &Origin,
        [inputs, results]: [&[ValueId]; 2],
        kernel: impl FnOnce(Vec<usize>, usize) -> Rc<dyn Kernel>,
    ) {
        let (offsets, bytes) = crate::pack(results.iter().map(|&id| self.graph[id].ty.bytes()), self.network.align);
        let home = if results.is_empty() { Home::Cell { pointer: Pointer::Status, offset: 0 } } else { Home::Arena };
        let whole = self.storage(format!("results of {origin}"), bytes, home);
        self.operands.extend(results.iter().zip(&offsets).map(|(&id, &offset)| (id, Operand { offset, ..whole })));
        let mut views = self.views(inputs, results);
        let inputs = inputs.iter().map(|&id| self.operand(id)).collect();
        views.outputs.iter_mut().zip(&offsets).for_each(|(view, offset)| view.offset = offset.cast_signed());
        self.push(origin, kernel(offsets, bytes), &[], inputs, whole).views = views;
    }

    fn cell(&mut self, value: ValueId, pointer: Pointer, offset: usize) -> Operand {
        let cell = self.cells.get(&(pointer, offset)).copied().unwrap_or_else(|| {
            self.storage(self.name(value), self.graph[value].ty.bytes(), Home::Cell { pointer, offset })
        });
        self.cells.insert((pointer, offset), cell);
        cell
    }

    pub(super) fn read_cell(&mut self, origin: &Origin, value: ValueId, pointer: Pointer, offset: usize) {
        let (from, to) = (self.cell(value, pointer, offset), self.operand(value));
        self.copy(origin, value, from, to);
    }

    pub(super) fn write_cell(&mut self, origin: &Origin, value: ValueId, pointer: Pointer, offset: usize) {
        let (from, to) = (self.operand(value), self.cell(value, pointer, offset));
        self.copy(origin, value, from, to);
    }
}
