//! Turns a match into nodes, unless something outside it reads one of its inner values.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use tinsmith_compose::{Composer, extend};
use tinsmith_graph::{Composite, Error, Graph, Node, Op, Origin, Provenance, Tensor, ValueId};
use tinsmith_reference::FOLDER;

use super::layout::Layout;
use super::matcher::{Expr, Matcher};

/// No spelling has more nodes than this.
const MAX_INNER_NODES: usize = 64;

/// Given a match's operands, composes a value for each result of its last node. It may still need reshaping.
type Build = Box<dyn FnOnce(&mut Composer, &[ValueId]) -> Result<Vec<ValueId>, Error>>;

/// What a pattern has found.
pub(super) struct Match {
    operands: Vec<Operand>,
    build: Build,
    stages: Vec<Origin>,
    fused: BTreeSet<Origin>,
}

impl Match {
    pub fn new(
        operands: Vec<Operand>,
        build: impl FnOnce(&mut Composer, &[ValueId]) -> Result<Vec<ValueId>, Error> + 'static,
    ) -> Self {
        Self { operands, build: Box::new(build), stages: Vec::new(), fused: BTreeSet::new() }
    }

    pub fn composite(composite: Composite, operands: Vec<Operand>) -> Self {
        Self::new(operands, |composer, operands| composer.composite_results(composite, operands))
    }

    /// Gives the new operator its [stages](Provenance::stages).
    pub fn with_stages(self, stages: Vec<Origin>) -> Self {
        Self { stages, ..self }
    }

    /// Records, for profiles, nodes that it replaces besides the arithmetic between its operands and its last node.
    pub fn replacing<'a>(mut self, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        self.fused.extend(nodes.into_iter().map(|node| node.origin.clone()));
        self
    }
}

pub(super) enum Operand {
    /// All the elements of a value, under a layout that only reshapes and transposes it.
    Value(ValueId, Layout),
    Constant(Tensor),
}

impl Operand {
    /// An operand that broadcasts to the domain of `elements`.
    pub fn broadcast(elements: &Expr) -> Option<Self> {
        let whole = |source: Expr| {
            let (value, layout) = (source.tensor()?, source.layout.without_broadcasts());
            layout.is_permutation(source.matcher.graph[value].ty.element_count()).then_some(Self::Value(value, layout))
        };
        elements.sources().find_map(whole).or_else(|| elements.constant().map(Self::Constant))
    }

    /// An operand whose shape is the domain of `elements`.
    pub fn whole(elements: &Expr) -> Option<Self> {
        Self::broadcast(elements).filter(|operand| operand.shape() == elements.layout.shape())
    }

    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Value(_, layout) => layout.shape(),
            Self::Constant(tensor) => tensor.ty.shape.clone(),
        }
    }

    pub fn compose(self, composer: &mut Composer) -> Result<ValueId, Error> {
        let (value, layout) = match self {
            Self::Value(value, layout) => (value, layout),
            Self::Constant(tensor) => return composer.constant(tensor),
        };
        let (shape, own) = (layout.shape(), composer.shape(value));
        if layout == Layout::row_major(&shape) {
            return composer.reshape(value, shape);
        }
        // These are the result's axes, in the order that the value has them. Axes of size 1 could go anywhere, so they
        // go where the value has its own. The transpose then needs no reshape, and can cancel with another.
        let mut axes = Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis] > 1));
        axes.sort_by_key(|&axis| Reverse(layout.axes[axis].stride));
        let mut places = (0..own.len()).filter(|&place| own[place] == 1);
        for axis in (0..shape.len()).filter(|&axis| shape[axis] == 1) {
            axes.insert(places.next().unwrap_or(0).min(axes.len()), axis);
        }
        let stored = composer.reshape(value, axes.iter().map(|&axis| shape[axis]).collect())?;
        let mut order = vec![0; axes.len()];
        axes.iter().enumerate().for_each(|(place, &axis)| order[axis] = place);
        composer.transpose(stored, &order)
    }
}

/// A match whose inner values have no other readers.
pub(super) struct Replacement(Match);

impl Replacement {
    pub fn new(matcher: &Matcher, last: &Node, mut found: Match) -> Option<Self> {
        // The pattern may have reached an operand along several chains of moves. None of those is inside it.
        let value = |operand: &Operand| if let Operand::Value(id, _) = operand { Some(*id) } else { None };
        let operands = BTreeSet::from_iter(found.operands.iter().filter_map(value).flat_map(|id| matcher.sources(id)));
        let is_outside = |id| matcher.sources(id).any(|id| operands.contains(&id) || matcher.is_given(id));

        let (mut inner_uses, mut pending) = (HashMap::new(), last.inputs.clone());
        found.fused.extend(last.provenance.fused.iter().cloned());
        while let Some(id) = pending.pop() {
            let Some(node) = matcher.producer(id).filter(|_| !is_outside(id)) else { continue };
            let uses = inner_uses.entry(id).or_insert(0);
            *uses += 1;
            if *uses == 1 {
                (inner_uses.len() <= MAX_INNER_NODES).then_some(())?;
                pending.extend(&node.inputs);
                let call = node.provenance.caller.iter().filter(|_| node.provenance.caller != last.provenance.caller);
                found.fused.extend(node.provenance.fused.iter().chain([&node.origin]).chain(call).cloned());
            }
        }
        found.fused.remove(&last.origin);
        inner_uses.into_iter().all(|(id, uses)| matcher.uses(id) == uses).then_some(Self(found))
    }

    /// The nodes that take the place of the match's last one, unless they would break one of the graph's limits.
    pub fn nodes(self, graph: &mut Graph, last: &Node) -> Option<Vec<Node>> {
        let Match { operands, build, stages, fused } = self.0;
        let (mut nodes, results) = extend(graph, last, FOLDER, |composer| {
            let operands = operands.into_iter().map(|operand| operand.compose(composer));
            let operands = operands.collect::<Result<Vec<_>, _>>()?;
            build(composer, &operands)
        });
        let results = results.ok()?;
        if let Some(operator) = nodes.iter_mut().rfind(|node| matches!(node.op, Op::Composite(_) | Op::Formula(_))) {
            operator.provenance = Provenance { stages, fused, ..operator.provenance.clone() };
        }
        for (&result, &output) in results.iter().zip(&last.outputs) {
            match nodes.last_mut() {
                Some(node) if node.outputs == [result] && graph[result].ty == graph[output].ty => {
                    node.outputs[0] = output
                }
                _ => {
                    let provenance = Provenance { caller: last.provenance.caller.clone(), ..Provenance::default() };
                    nodes.push(Node { provenance, ..Node::new(Op::Reshape, vec![result], vec![output], &last.origin) });
                }
            }
        }
        Some(nodes)
    }
}
