//! What the passes share: walking regions, and rebuilding one a node at a time.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use tinsmith_compose::Composer;
use tinsmith_graph::{Error, Graph, Node, Op, Origin, Provenance, Quantization, Region, TensorType, ValueId};
use tinsmith_reference::FOLDER;

/// Visits every region, inner ones first. While it is visited, a region is detached from the graph.
pub(crate) fn each_region(graph: &mut Graph, mut visit: impl FnMut(&mut Graph, &mut Region)) {
    fn descend(graph: &mut Graph, region: &mut Region, visit: &mut impl FnMut(&mut Graph, &mut Region)) {
        for inner in region.nodes.iter_mut().flat_map(|node| node.op.regions_mut()) {
            descend(graph, inner, visit);
        }
        visit(graph, region);
    }
    let mut body = mem::take(&mut graph.body);
    descend(graph, &mut body, &mut visit);
    graph.body = body;
}

/// Passes each node in order to `rule`, which emits either the node or its replacements.
pub fn each_node(graph: &mut Graph, mut rule: impl FnMut(&mut Rewriter, Node)) {
    each_region(graph, |graph, region| {
        let mut readers: HashMap<ValueId, usize> = region.outputs.iter().map(|&id| (id, 1)).collect();
        region.nodes.iter().flat_map(distinct_inputs).for_each(|id| *readers.entry(id).or_default() += 1);
        let mut rewriter = Rewriter { graph, nodes: Vec::new(), producers: HashMap::new(), readers };
        for node in mem::take(&mut region.nodes) {
            rule(&mut rewriter, node);
        }
        region.nodes = rewriter.nodes;
    });
}

fn distinct_inputs(node: &Node) -> BTreeSet<ValueId> {
    node.inputs.iter().copied().collect()
}

/// A region that is being rebuilt. Nodes that lose their readers stay, until dead code is removed.
pub struct Rewriter<'a> {
    pub graph: &'a mut Graph,
    nodes: Vec<Node>,
    producers: HashMap<ValueId, usize>,
    /// How many nodes read each value. Being an output counts as one more.
    readers: HashMap<ValueId, usize>,
}

impl Rewriter<'_> {
    pub fn ty(&self, id: ValueId) -> &TensorType {
        &self.graph[id].ty
    }

    pub fn producer(&self, id: ValueId) -> Option<&Node> {
        self.producers.get(&id).map(|&at| &self.nodes[at])
    }

    /// The value whose bytes `id` holds: itself, or the one at the start of its chain of reshapes.
    pub fn before_reshapes(&self, mut id: ValueId) -> ValueId {
        while let Some(Node { op: Op::Reshape, inputs, .. }) = self.producer(id) {
            id = inputs[0];
        }
        id
    }

    /// Whether a value has only one reader, and so has each earlier value in its chain of reshapes.
    pub fn has_one_reader(&self, id: ValueId) -> bool {
        let earlier =
            |&id: &ValueId| self.producer(id).filter(|node| node.op == Op::Reshape).map(|node| node.inputs[0]);
        std::iter::successors(Some(id), earlier).all(|id| self.readers.get(&id).is_none_or(|&count| count == 1))
    }

    /// Updates the reader counts for `new` replacing `old`. A pure node that loses its last reader no longer counts as
    /// a reader.
    pub fn recount(&mut self, old: &Node, new: &Node) {
        distinct_inputs(new).into_iter().for_each(|id| *self.readers.entry(id).or_default() += 1);
        let mut released = Vec::from_iter(distinct_inputs(old));
        while let Some(id) = released.pop() {
            let count = self.readers.entry(id).or_default();
            *count = count.saturating_sub(1);
            if *count == 0 {
                released
                    .extend(self.producer(id).filter(|node| node.op.is_pure()).into_iter().flat_map(distinct_inputs));
            }
        }
    }

    /// Records, for profiles, that the producer of `operand` is fused into `node`. Call it before [`Self::recount`].
    pub fn note_fusion(&mut self, node: &mut Node, operand: ValueId) {
        let (is_last_reader, at) = (self.has_one_reader(operand), self.producers[&self.before_reshapes(operand)]);
        let fused = &mut self.nodes[at].provenance.fused;
        // Moving the set out of a node that is now dead keeps a long chain from taking quadratic time.
        let fused = if is_last_reader { mem::take(fused) } else { fused.clone() };
        node.absorb(&self.nodes[at], fused);
    }

    pub fn emit(&mut self, node: Node) {
        self.producers.extend(node.outputs.iter().map(|&id| (id, self.nodes.len())));
        self.nodes.push(node);
    }

    /// Emits a composition in place of a product, whose provenance goes to the composition's first product. If
    /// `compose` fails, the node stays.
    pub(crate) fn replace(&mut self, node: &Node, compose: impl FnOnce(&mut Composer) -> Result<ValueId, Error>) {
        let (mut nodes, Ok(result)) = tinsmith_compose::extend(self.graph, node, FOLDER, compose) else {
            return self.emit(node.clone());
        };
        let macs = Some(self.graph.node_macs(node));
        if let Some(product) = nodes.iter_mut().find(|each| each.op.finish().is_some()) {
            product.provenance = Provenance { macs, ..node.provenance.clone() };
        }
        match nodes.last_mut().filter(|last| last.outputs == [result]) {
            Some(last) => last.outputs.clone_from(&node.outputs),
            None => nodes.push(Node::new(Op::Reshape, vec![result], node.outputs.clone(), &node.origin)),
        }
        nodes.into_iter().for_each(|each| self.emit(each));
    }

    /// Emits a reshape to a new value.
    pub fn reshape(&mut self, input: ValueId, ty: TensorType, origin: &Origin) -> ValueId {
        let output = self.graph.add_value(ty);
        self.emit(Node::new(Op::Reshape, vec![input], vec![output], origin));
        output
    }
}

/// A type with another shape. Per-axis scales are dropped if their axis moves, so the reader must not need them.
pub(crate) fn reshaped(ty: &TensorType, shape: impl Into<Vec<usize>>) -> TensorType {
    let shape = shape.into();
    match ty.quantization {
        Some(Quantization::PerAxis { axis, .. }) if shape.get(..=axis) != ty.shape.get(..=axis) => {
            TensorType::plain(ty.element, shape)
        }
        _ => ty.with_shape(shape),
    }
}

/// Maps a list with an item for each axis of `from` to the axes of `to`, a shape that differs only in axes of size 1.
///
/// Axes of size 1 get `neutral`. Returns `None` if one of them had another item, or if the shapes differ in any other
/// way.
pub(crate) fn carry_axes<T: Copy + PartialEq>(items: &[T], from: &[usize], to: &[usize], neutral: T) -> Option<Vec<T>> {
    let mut axes = from.iter().zip(items).filter(|&(&len, &item)| len > 1 || item != neutral);
    let carry = |len: &usize| match len {
        1 => Some(neutral),
        _ => axes.next().filter(|&(found, _)| found == len).map(|(_, &item)| item),
    };
    let carried = to.iter().map(carry).collect::<Option<_>>()?;
    axes.next().is_none().then_some(carried)
}
