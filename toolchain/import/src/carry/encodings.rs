//! Infers the quantization of a carried value whose type has none, from the operators that read and write it.

use std::collections::{BTreeSet, HashMap, HashSet};

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term, UnaryOp, Update};
use tinsmith_graph::{Composite, Graph, Node, Op, Origin, ValueId};

/// A scale or a zero point.
#[derive(Clone, PartialEq)]
pub(crate) enum Parameter {
    /// One number for the whole tensor, or else one for each element.
    Known(Vec<f64>),
    /// The tensor that holds it at run time.
    Computed(ValueId),
    /// The operator has no scale, since its result is in integers too.
    Unstated,
}

impl Parameter {
    fn may_equal(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Unstated, _) | (_, Self::Unstated) | (Self::Computed(_), Self::Computed(_)))
            || self == other
    }

    fn varies(&self) -> bool {
        matches!(self, Self::Known(numbers) if numbers.len() > 1)
    }

    fn describe(&self, what: &str) -> String {
        match self {
            Self::Known(numbers) if self.varies() => format!("{what}s from {} on", numbers[0] as f32),
            Self::Known(numbers) => format!("{what} {}", numbers[0] as f32),
            Self::Computed(_) => format!("a {what} that is known only at run time"),
            Self::Unstated => format!("no {what}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// An operator's statement that some plain integers stand for `scale * (stored - zero_point)`.
pub(crate) struct Encoding {
    pub stored: ValueId,
    pub access: Access,
    pub scale: Parameter,
    pub zero_point: Parameter,
    pub origin: Origin,
}

impl Encoding {
    fn describe(&self) -> String {
        let verb = if self.access == Access::Read { "reads" } else { "writes" };
        let (scale, zero_point) = (self.scale.describe("scale"), self.zero_point.describe("zero point"));
        format!("{} {verb} it with {scale} and {zero_point}", self.origin)
    }

    fn may_equal(&self, other: &Self) -> bool {
        self.scale.may_equal(&other.scale) && self.zero_point.may_equal(&other.zero_point)
    }
}

/// For each tensor, its neighbours in the data flow, and whether every element keeps its position between the two.
type Links = HashMap<ValueId, Vec<(ValueId, bool)>>;

/// The paths along which integers flow unchanged, within a run and from one run to the next.
pub(super) struct Flow<'a> {
    encodings: &'a [Encoding],
    carried: HashSet<ValueId>,
    onward: Links,
    back: Links,
}

impl<'a> Flow<'a> {
    /// Builds the flow graph. Each of `pairs` is a carried output and its input.
    pub fn new(graph: &Graph, encodings: &'a [Encoding], pairs: &[[ValueId; 2]]) -> Self {
        let carried = pairs.iter().map(|pair| pair[1]).collect();
        let mut flow = Self { encodings, carried, onward: Links::new(), back: Links::new() };
        let within = graph.body.all_nodes().into_iter().flat_map(|node| {
            moves(node)
                .into_iter()
                .map(|pair| (pair, matches!(node.op, Op::Reshape | Op::If { .. } | Op::While { .. })))
        });
        let is_plain = |id: ValueId| graph[id].ty.element.is_integer() && graph[id].ty.quantization.is_none();
        for ([from, to], keeps_order) in within.chain(pairs.iter().map(|&pair| (pair, true))) {
            if is_plain(from) && is_plain(to) {
                flow.onward.entry(from).or_default().push((to, keeps_order));
                flow.back.entry(to).or_default().push((from, keeps_order));
            }
        }
        flow
    }

    /// The zero points of a carried input, if any operator states them: either one for all elements, or one for each.
    pub fn zero_points(&self, input: ValueId) -> Result<Option<&'a [f64]>, String> {
        let (reads, writes) = (self.reached(input, Access::Read)?, self.reached(input, Access::Write)?);
        for (these, others) in [(&writes, &reads), (&reads, &writes)] {
            let unmatched = these.iter().find(|this| !others.iter().any(|other| this.may_equal(other)));
            if let (Some(this), Some(other)) = (unmatched, others.first()) {
                return Err(format!("{}, but {}; the two must agree", this.describe(), other.describe()));
            }
        }
        let deciding = if reads.is_empty() { writes } else { reads };
        let Some(first) = deciding.first() else { return Ok(None) };
        let zero_points = |encoding: &'a Encoding| match &encoding.zero_point {
            Parameter::Known(numbers) => Ok(&numbers[..]),
            // A carried zero point itself starts at 0. If nothing reads the value as quantized, a plain 0 will do as
            // well.
            Parameter::Computed(id) if self.carried.contains(id) || encoding.access == Access::Write => Ok(&[0.0][..]),
            _ => Err(format!("no one value to start from stands for 0, since {}", encoding.describe())),
        };
        for other in &deciding {
            if zero_points(other)? != zero_points(first)? {
                let (first, other) = (first.describe(), other.describe());
                return Err(format!("no one value to start from stands for 0, since {first}, and {other}"));
            }
        }
        zero_points(first).map(Some)
    }

    /// The operators that read what an input holds, or those that wrote it in an earlier run.
    fn reached(&self, input: ValueId, access: Access) -> Result<Vec<&'a Encoding>, String> {
        let links = if access == Access::Read { &self.onward } else { &self.back };
        let (mut seen, mut pending) = (HashSet::new(), vec![(input, true)]);
        while let Some((id, is_in_order)) = pending.pop() {
            if seen.insert((id, is_in_order)) {
                pending.extend(links.get(&id).into_iter().flatten().map(|&(next, keeps)| (next, is_in_order && keeps)));
            }
        }
        let mut reached = Vec::new();
        for encoding in self.encodings.iter().filter(|encoding| encoding.access == access) {
            let [in_order, moved] = [true, false].map(|is_in_order| seen.contains(&(encoding.stored, is_in_order)));
            if moved && encoding.zero_point.varies() {
                return Err(format!(
                    "its elements move, and {}, so their zero points are not known",
                    encoding.describe()
                ));
            }
            reached.extend((in_order || moved).then_some(encoding));
        }
        Ok(reached)
    }
}

/// The pairs `[from, to]` of tensors between which a node copies elements unchanged.
pub(super) fn moves(node: &Node) -> Vec<[ValueId; 2]> {
    let zip = |from: &[ValueId], to: &[ValueId]| Vec::from_iter(from.iter().zip(to).map(|(&from, &to)| [from, to]));
    let operands = match &node.op {
        Op::Reshape | Op::Pad(_) | Op::Slice(_) | Op::Transpose(_) | Op::Concat(_) | Op::Pool(_) => {
            (0..node.inputs.len()).collect()
        }
        Op::Composite(Composite::Resize(_)) => BTreeSet::from([0]),
        Op::Formula(formula) => picked(formula, formula.results[0]),
        Op::Update(Update { formula, .. }) => picked(formula, formula.results[1]).into_iter().chain([0]).collect(),
        Op::If { then, otherwise } => {
            let sides = [then, otherwise].into_iter();
            return sides
                .flat_map(|side| [zip(&node.inputs[1..], &side.inputs), zip(&side.outputs, &node.outputs)])
                .flatten()
                .collect();
        }
        Op::While { body, .. } => {
            let ends = [&node.inputs, &body.outputs].into_iter();
            return ends.flat_map(|from| [zip(from, &body.inputs), zip(from, &node.outputs)]).flatten().collect();
        }
        _ => BTreeSet::new(),
    };
    operands.into_iter().map(|operand| [node.inputs[operand], node.outputs[0]]).collect()
}

/// The operands whose elements can become a register's value with no arithmetic.
fn picked(formula: &Formula, result: Register) -> BTreeSet<usize> {
    let (mut operands, mut seen, mut pending) = (BTreeSet::new(), HashSet::new(), vec![result]);
    while let Some(register) = pending.pop() {
        match &formula.steps[register.0] {
            step if !seen.insert(register) || !step.element().is_integer() => {}
            Step::Compute(_, Term::Read(operand, _)) => operands.extend([operand]),
            // An importer holds uint8 as int8 by flipping the top bit.
            Step::Compute(_, Term::Unary(UnaryOp::Convert, from) | Term::Binary(BinaryOp::Xor, [from, _])) => {
                pending.push(*from);
            }
            Step::Compute(_, Term::Select([_, a, b]) | Term::Binary(BinaryOp::Min | BinaryOp::Max, [a, b]))
            | Step::Carry { initial: a, next: b, .. } => pending.extend([a, b]),
            Step::Compute(..) | Step::Loop { .. } => {}
        }
    }
    operands
}
