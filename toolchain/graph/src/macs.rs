//! The multiply-accumulates (MACs) of one node. The `reference` crate sums them over a run.

use std::collections::BTreeSet;

use crate::formula::{BinaryOp, Formula, Register, Scheduled, Step, Term, UnaryOp};
use crate::{Graph, Node, Op};

impl Graph {
    /// The MACs of one execution of a node, excluding those of its regions or its expansion. Taps in the padding count.
    pub fn node_macs(&self, node: &Node) -> u64 {
        node.provenance.macs.unwrap_or_else(|| match &node.op {
            Op::Formula(formula) | Op::Scheduled(Scheduled { formula, .. }) => {
                formula.macs().saturating_mul(self[node.outputs[0]].ty.element_count() as u64)
            }
            Op::Conv(_) | Op::MatMul(_) => self.node_tuned_macs(node),
            _ => 0,
        })
    }

    /// Whether a node is a matrix product whose weights are anything but one constant matrix. A tuned kernel must pack
    /// those at run time.
    pub fn packs_weights(&self, node: &Node) -> bool {
        let weights = || &self[node.inputs[1]];
        matches!(node.op, Op::MatMul(_)) && (weights().constant.is_none() || weights().ty.shape.len() > 2)
    }

    /// The MACs of the tuned convolutions and matrix products, for estimates. A branch counts as its costlier side, and
    /// a loop as one iteration.
    pub fn tuned_macs(&self) -> u64 {
        self.sum_tuned_macs(&self.body.nodes)
    }

    fn sum_tuned_macs(&self, nodes: &[Node]) -> u64 {
        nodes.iter().map(|node| self.node_tuned_macs(node)).fold(0, u64::saturating_add)
    }

    /// One node's share of [`Self::tuned_macs`].
    pub fn node_tuned_macs(&self, node: &Node) -> u64 {
        let regions = node.op.regions().into_iter().map(|region| self.sum_tuned_macs(&region.nodes));
        match &node.op {
            Op::Conv(_) | Op::MatMul(_) => {
                let depth = node.op.depth(&self[node.inputs[1]].ty);
                self[node.outputs[0]].ty.element_count() as u64 * depth as u64
            }
            Op::If { .. } => regions.max().unwrap_or(0),
            _ => regions.fold(0, u64::saturating_add),
        }
    }
}

impl Formula {
    /// The MACs for one element: how often a reduction adds a product of two values that are read from tensors. A sum
    /// of squares, as in a normalisation, does not count.
    fn macs(&self) -> u64 {
        let mut is_read = Vec::new();
        for step in &self.steps {
            is_read.push(match step {
                Step::Compute(_, Term::Read(..)) => true,
                Step::Compute(_, term) => term.arguments().iter().any(|argument| is_read[argument.0]),
                Step::Loop { .. } | Step::Carry { .. } => false,
            });
        }
        let mut summed = BTreeSet::new();
        for (at, step) in self.steps.iter().enumerate() {
            let Step::Carry { next, .. } = *step else { continue };
            let terms = self.terms(next);
            if terms.contains(&Register(at)) {
                summed.extend(terms);
            }
        }
        let is_product = |term: &&Register| match self.steps[term.0] {
            Step::Compute(_, Term::Binary(BinaryOp::Mul, [a, b])) => a != b && is_read[a.0] && is_read[b.0],
            _ => false,
        };
        let repeats = self.repeats();
        summed.iter().filter(is_product).map(|term| repeats[term.0] as u64).fold(0, u64::saturating_add)
    }

    /// The register `sum` and all the registers that are added into it, through selections and conversions too.
    fn terms(&self, sum: Register) -> BTreeSet<Register> {
        let (mut terms, mut pending) = (BTreeSet::new(), vec![sum]);
        while let Some(term) = pending.pop() {
            match self.steps[term.0] {
                _ if !terms.insert(term) => {}
                Step::Compute(_, Term::Binary(BinaryOp::Add | BinaryOp::Sub, [a, b]) | Term::Select([_, a, b])) => {
                    pending.extend([a, b]);
                }
                Step::Compute(_, Term::Unary(UnaryOp::Convert, a)) => pending.push(a),
                _ => {}
            }
        }
        terms
    }
}
