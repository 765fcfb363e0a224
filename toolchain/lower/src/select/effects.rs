//! Selects the nodes that are not pure: state, faults, the user's functions, branches and loops.

use std::rc::Rc;

use tinsmith_graph::{Node, Op, Origin, Region, StateId, TensorType, ValueId};

use super::{Ports, Selector};
use crate::Error;
use crate::footprint::Footprint;
use crate::kernels::{Control, ExternalCall, Flow, Kernel, Requirement};
use crate::network::{Home, Operand, Pointer};

impl Selector<'_> {
    pub(super) fn effect(&mut self, node: &Node) -> Result<(), Error> {
        let (graph, lowering) = (self.graph, self.lowering);
        let types = |ids: &[ValueId]| -> Vec<&TensorType> { ids.iter().map(|&id| &graph[id].ty).collect() };
        let state = |id: &StateId| lowering.state_offsets[id.0];
        match &node.op {
            Op::ReadState(id) => self.read_cell(&node.origin, node.outputs[0], Pointer::State, state(id)),
            Op::WriteState(id) => self.write_cell(&node.origin, node.inputs[0], Pointer::State, state(id)),
            Op::Require(fault) => self.push_packed(node, &[], |_, _| Rc::new(Requirement(*fault))),
            Op::External(external) => self.push_packed(node, &node.outputs, |offsets, bytes| {
                Rc::new(ExternalCall::new(external, &types(&node.inputs), &types(&node.outputs), offsets, bytes))
            }),
            Op::If { then, otherwise } => {
                let cells = Vec::from_iter((0..node.outputs.len()).map(|result| node.inputs.len() - 1 + result));
                self.control(node, Flow::Branch, &node.outputs, [(then, &cells), (otherwise, &cells)])?;
            }
            Op::While { condition, body } => {
                let (mut carried, mut results) = (Vec::new(), Vec::new());
                for (position, &output) in node.outputs.iter().enumerate() {
                    let changes = body.outputs[position] != body.inputs[position];
                    carried.push(changes.then_some(results.len()));
                    if changes {
                        results.push(output);
                    } else {
                        let unchanged = self.operand(node.inputs[position]);
                        self.operands.insert(output, unchanged);
                    }
                }
                let cells = Vec::from_iter(0..=node.inputs.len());
                let (values, goes_on) = cells.split_at(node.inputs.len());
                self.control(node, Flow::Loop(carried), &results, [(condition, goes_on), (body, values)])?;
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
        results: &[ValueId],
        regions: [(&Region, &[usize]); 2],
    ) -> Result<(), Error> {
        let [first, second] = regions.map(|(region, cells)| self.lowering.plan(region, Ports::Cells(cells)));
        let (regions, graph, can_fail) = ([first?, second?], self.graph, self.lowering.can_fail);
        let touches_state = node.any(&|node| matches!(node.op, Op::ReadState(_) | Op::WriteState(_)));
        self.push_packed(node, results, |offsets, bytes| {
            let footprint = Footprint::whole(node.inputs.iter().map(|&id| graph[id].ty.bytes()), bytes);
            Rc::new(Control { flow, regions, footprint, offsets, touches_state, can_fail })
        });
        Ok(())
    }

    /// Adds a layer whose results lie one after another in one tensor. `kernel` is given their offsets and the size.
    fn push_packed(
        &mut self,
        node: &Node,
        results: &[ValueId],
        kernel: impl FnOnce(Vec<usize>, usize) -> Rc<dyn Kernel>,
    ) {
        let (offsets, bytes) = crate::pack(results.iter().map(|&id| self.graph[id].ty.bytes()), self.network.align);
        let home = if results.is_empty() { Home::Cell { pointer: Pointer::Status, offset: 0 } } else { Home::Arena };
        let whole = self.storage(format!("results of {}", node.origin), bytes, home);
        self.operands.extend(results.iter().zip(&offsets).map(|(&id, &offset)| (id, Operand { offset, ..whole })));
        let inputs = node.inputs.iter().map(|&id| self.operand(id)).collect();
        let mut views = self.views(&node.inputs, results);
        views.outputs.iter_mut().zip(&offsets).for_each(|(view, offset)| view.offset = offset.cast_signed());
        self.push(&node.origin, kernel(offsets, bytes), &[], inputs, whole).views = views;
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
