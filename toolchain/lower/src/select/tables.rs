//! Turns a chain of functions of one byte, such as a scale and an offset for each channel, into one table. The product
//! before the chain may then look its results up itself.

use std::collections::HashMap;
use std::rc::Rc;

use tinsmith_graph::formula::{Formula, Register, Step, Term};
use tinsmith_graph::{Element, Finish, Graph, Node, Op, Region, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use super::Selector;
use crate::byte_table::ByteTable;
use crate::kernels::{ChannelLookup, Kernel, Lookup};

/// A channel's 256 entries must be read this often in a run to be worth their flash.
const MIN_READS: usize = 128;
const MAX_CHANNELS: usize = 128;
/// All the tables by channel in a region take at most 64 KiB.
const MAX_TOTAL_CHANNELS: usize = 256;
/// This bounds the time that evaluating a formula for each entry takes.
const MAX_WORK: usize = 256;

/// The nodes that one table stands for, in order.
pub struct Chain<'a> {
    pub nodes: Vec<&'a Node>,
    pub table: ByteTable,
}

impl Chain<'_> {
    pub fn result(&self) -> ValueId {
        self.nodes[self.nodes.len() - 1].outputs[0]
    }
}

/// The node that reads each value, where that value is read only once.
pub fn only_readers(region: &Region) -> HashMap<ValueId, &Node> {
    let mut readers: HashMap<ValueId, Option<&Node>> = region.outputs.iter().map(|&id| (id, None)).collect();
    for node in &region.nodes {
        for &id in &node.inputs {
            readers.entry(id).and_modify(|reader| *reader = None).or_insert(Some(node));
        }
    }
    readers.into_iter().filter_map(|(id, reader)| Some((id, reader?))).collect()
}

fn is_byte(ty: &TensorType) -> bool {
    matches!(ty.element, Element::I8 | Element::U8)
}

/// The only operand of a node that is not a constant.
fn variable_operand(graph: &Graph, node: &Node) -> Option<usize> {
    let mut variables = (0..node.inputs.len()).filter(|&at| graph[node.inputs[at]].constant.is_none());
    variables.next().filter(|_| variables.next().is_none())
}

/// Whether a formula reads an operand only at the index of the result, and has no other use for any index but the last.
fn varies_only_by_channel(formula: &Formula, operand: usize, shape: &[usize]) -> bool {
    let axis_of =
        |at: &Register| if let Step::Compute(_, Term::Index(axis)) = formula.steps[at.0] { Some(axis) } else { None };
    let is_no_outer_index = |at: &Register| axis_of(at).is_none_or(|axis| axis + 1 == shape.len());
    formula.steps.iter().all(|step| match step {
        Step::Compute(_, Term::Read(own, at)) if *own == operand => {
            at.iter().enumerate().all(|(axis, at)| shape[axis] == 1 || axis_of(at) == Some(axis))
        }
        Step::Compute(_, term) => term.arguments().iter().all(is_no_outer_index),
        Step::Loop { .. } | Step::Carry { .. } => false,
    }) && formula.results.iter().all(is_no_outer_index)
}

/// The table for a node whose result depends only on one byte and on that byte's channel, if it is worth its flash.
fn table_of(graph: &Graph, node: &Node, most_channels: usize) -> Option<ByteTable> {
    let operand = variable_operand(graph, node)?;
    let (from, to) = (&graph[node.inputs[operand]].ty, &graph[*node.outputs.first()?].ty);
    (is_byte(from) && is_byte(to) && from.shape == to.shape).then_some(())?;
    let others = || node.inputs.iter().filter_map(|&id| graph.constant(id));
    let is_uniform = match &node.op {
        Op::Lookup => return Some(ByteTable::new(&others().next()?.data)),
        Op::Add(_) if others().all(|other| other.ty.shape.iter().rev().skip(1).all(|&len| len == 1)) => {
            others().all(|other| other.data.len() == 1)
        }
        Op::Formula(formula) if formula.work() <= MAX_WORK && varies_only_by_channel(formula, operand, &to.shape) => {
            !formula.steps.iter().any(|step| uses_channel(formula, step, operand))
        }
        _ => return None,
    };
    let (&len, outer) = to.shape.split_last()?;
    let channels = if is_uniform { 1 } else { len };
    (channels <= most_channels && to.element_count() >= MIN_READS * channels).then_some(())?;

    // The bytes run along an axis that the formula has an index for.
    let axis = outer.iter().position(|&len| len > 1).unwrap_or(outer.len());
    let mut shape = vec![1; to.shape.len()];
    (shape[outer.len()], shape[axis]) = (channels, 256);
    let plain = |ty: &TensorType| ty.with_shape(shape.clone());
    let bytes = Tensor::from_integers(plain(from), (0..256 * channels).map(|at| (at / channels) as i64));
    let operands = Vec::from_iter(node.inputs.iter().map(|&id| graph.constant(id).unwrap_or_else(|| bytes.clone())));
    let results = evaluate(&node.op, &operands, &plain(to)).data;
    let entries = (0..channels).flat_map(|channel| results[channel..].iter().step_by(channels).copied());
    Some(ByteTable::new(&Vec::from_iter(entries)))
}

/// Whether a step uses an index, other than to read `operand`.
fn uses_channel(formula: &Formula, step: &Step, operand: usize) -> bool {
    let is_index = |at: &Register| matches!(formula.steps[at.0], Step::Compute(_, Term::Index(_)));
    match step {
        Step::Compute(_, Term::Read(own, _)) if *own == operand => false,
        Step::Compute(_, term) => term.arguments().iter().any(is_index),
        Step::Loop { .. } | Step::Carry { .. } => true,
    }
}

impl<'a> Selector<'a> {
    /// The longest chain that starts with this node, which reads `input`.
    fn chain(&self, input: ValueId, first: &'a Node) -> Option<Chain<'a>> {
        let channels = |id: ValueId| self.graph[id].ty.shape.last().copied();
        let next = |node: &&Node| node.outputs.first().and_then(|result| self.only_readers.get(result)).copied();
        let most_channels = MAX_TOTAL_CHANNELS.saturating_sub(self.table_channels).clamp(1, MAX_CHANNELS);
        let (mut chain, mut reshapes): (Option<Chain>, _) = (None, Vec::new());
        for node in std::iter::successors(Some(first), next) {
            if node.op == Op::Reshape {
                reshapes.push(node);
                continue;
            }
            let suits = |table: &ByteTable| table.channels() == 1 || Some(table.channels()) == channels(input);
            let Some(table) = table_of(self.graph, node, most_channels).filter(suits) else { break };
            let (mut nodes, table) = match chain {
                Some(earlier) => (earlier.nodes, earlier.table.then(&table)),
                None => (Vec::new(), table),
            };
            nodes.extend(reshapes.drain(..).chain([node]));
            chain = Some(Chain { nodes, table });
        }
        chain
    }

    /// The chain that a product's epilogue should look its results up for. On vectors, a pass of its own is as fast.
    pub(super) fn chain_after(&self, node: &Node) -> Option<Chain<'a>> {
        let finish = if let Op::Conv(conv) = &node.op {
            &conv.finish
        } else if let Op::MatMul(finish) = &node.op {
            finish
        } else {
            return None;
        };
        let (result, machine) = (node.outputs[0], self.machine);
        let suits = matches!(finish, Finish::Rescale(_)) && self.graph[result].ty.element == Element::I8;
        (suits && machine.profile.lanes == 1 && !machine.saves_flash() && self.lowering.cores < 2).then_some(())?;
        self.chain(result, self.only_readers.get(&result)?)
    }

    /// The chain that starts at a node, if one lookup is faster than its nodes.
    pub(super) fn chain_from(&self, node: &'a Node) -> Option<Chain<'a>> {
        let looks_up_fast = self.machine.profile.lanes == 1 || self.machine.profile.gathers;
        (looks_up_fast && !self.machine.saves_flash() && node.op != Op::Reshape).then_some(())?;
        let chain = self.chain(node.inputs[variable_operand(self.graph, node)?], node)?;
        (chain.nodes.len() > 1 || node.op != Op::Lookup).then_some(chain)
    }

    /// Notes that the current node's layer does the work of a chain too.
    pub(super) fn join(&mut self, chain: &Chain<'a>) {
        self.joined.extend(chain.nodes.iter().map(|node| node.outputs[0]));
        self.newly_joined.extend(&chain.nodes);
        self.table_channels += chain.table.channels() - 1;
    }

    pub(super) fn look_up(&mut self, chain: &Chain<'a>) {
        self.join(chain);
        let (graph, first, result) = (self.graph, chain.nodes[0], chain.result());
        let input = first.inputs[variable_operand(graph, first).expect("a chain has an input")];
        let ty = &graph[input].ty;
        let kernel: Rc<dyn Kernel> = match chain.table.channels() {
            1 => Rc::new(Lookup::new(ty, chain.table.to_tensor())),
            _ => Rc::new(ChannelLookup::new(ty, chain.table.clone())),
        };
        let (kernel, views) = (self.spread(first, kernel), self.views(&[input], &[result]));
        let (source, target) = (self.operand(input), self.operand(result));
        self.push(&first.origin, kernel, &ty.shape, vec![source], target).views = views;
    }
}
