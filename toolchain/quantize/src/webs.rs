//! Webs: the sets of tensors that hold the same numbers, through reshapes, transposes, state and the edges of regions.
//!
//! A web has one range, and is stored in one type.

use tinsmith_graph::{Element, Graph, Node, Op, ValueId};

/// Disjoint sets of a graph's values.
#[derive(Clone)]
pub(super) struct Partition {
    parents: Vec<usize>,
    sizes: Vec<usize>,
}

impl Partition {
    /// Starts with the webs. A constant belongs to none, since unrelated loops may start from the same one.
    pub fn webs(graph: &Graph) -> Self {
        let mut webs = Self { parents: (0..graph.values.len()).collect(), sizes: vec![1; graph.values.len()] };
        for mut link in links(graph) {
            link.retain(|&id| graph[id].constant.is_none());
            for &other in link.iter().skip(1) {
                webs.join(link[0], other);
            }
        }
        webs
    }

    /// The member that stands for a value's set.
    pub fn root(&self, ValueId(mut at): ValueId) -> ValueId {
        while self.parents[at] != at {
            at = self.parents[at];
        }
        ValueId(at)
    }

    pub fn join(&mut self, a: ValueId, b: ValueId) {
        let mut roots = [a, b].map(|id| self.root(id).0);
        roots.sort_by_key(|&root| self.sizes[root]);
        let [small, large] = roots;
        if small != large {
            self.parents[small] = large;
            self.sizes[large] += self.sizes[small];
        }
    }
}

/// Whether a node gives its operand's numbers in another arrangement.
pub(super) fn is_view(node: &Node) -> bool {
    matches!(node.op, Op::Reshape | Op::Transpose(_))
}

/// Whether a node only passes on the members of webs, and so neither writes nor reads one.
pub(super) fn is_link(node: &Node) -> bool {
    is_view(node) || matches!(node.op, Op::ReadState(_) | Op::WriteState(_) | Op::If { .. } | Op::While { .. })
}

/// Lists of float32 tensors that hold the same numbers.
pub(super) fn links(graph: &Graph) -> Vec<Vec<ValueId>> {
    let mut links = vec![Vec::new(); graph.states.len()];
    let by_position = |lists: &[&[ValueId]]| {
        Vec::from_iter((0..lists[0].len()).map(|at| Vec::from_iter(lists.iter().map(|list| list[at]))))
    };
    for node in graph.body.all_nodes() {
        let (inputs, outputs) = (&node.inputs[..], &node.outputs[..]);
        match &node.op {
            Op::ReadState(state) | Op::WriteState(state) => links[state.0].extend(inputs.iter().chain(outputs)),
            Op::If { then, otherwise } => {
                links.extend(by_position(&[&inputs[1..], &then.inputs, &otherwise.inputs]));
                links.extend(by_position(&[outputs, &then.outputs, &otherwise.outputs]));
            }
            Op::While { condition, body } => {
                links.extend(by_position(&[inputs, outputs, &condition.inputs, &body.inputs, &body.outputs]));
            }
            _ if is_view(node) => links.push([inputs, outputs].concat()),
            _ => {}
        }
    }
    links.retain(|link| link.first().is_some_and(|&id| graph[id].ty.element == Element::F32));
    links
}

/// What writes or reads a web.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    /// The layer at this position, whose precision is open.
    Layer(usize),
    /// A port, or a node that has no integer form. It works on this element.
    Fixed(Element),
}

#[derive(Clone, Default)]
pub(super) struct Web {
    pub writers: Vec<End>,
    /// Each comes with how often it runs in one run of the model.
    pub readers: Vec<(End, f64)>,
    pub element_count: usize,
    pub is_state: bool,
}

impl Web {
    /// The element that it is stored in, which is the widest that a reader takes. `reads` gives each layer's.
    pub fn element(&self, reads: impl Fn(usize) -> Element) -> Element {
        let elements = self.readers.iter().map(|&(reader, _)| match reader {
            End::Layer(layer) => reads(layer),
            End::Fixed(element) => element,
        });
        elements.max_by_key(|element| element.bytes()).unwrap_or(Element::F32)
    }

    /// The layers that write or read it.
    pub fn layers(&self) -> impl Iterator<Item = usize> {
        let ends = self.writers.iter().copied().chain(self.readers.iter().map(|&(reader, _)| reader));
        ends.filter_map(|end| if let End::Layer(layer) = end { Some(layer) } else { None })
    }
}
