//! A common view of the weights and biases of a convolution or a matrix product.

use std::sync::Arc;

use tinsmith_graph::{Axis, Conv, Element, Finish, Graph, Node, Op, Tensor, ValueId};

/// The weights and the bias of each output channel, to read and to edit.
pub(super) struct Filters {
    pub weights: Vec<i8>,
    pub biases: Vec<i32>,
    pub groups: usize,
    /// The number of input channels that each filter reads.
    depth: usize,
    /// For each tap of the window, whether it ever falls in the padding.
    padded_taps: Vec<bool>,
}

/// A weight, and the input channel that it multiplies.
pub(super) struct Term {
    /// The weight's index in [`Filters::weights`].
    pub index: usize,
    pub input_channel: usize,
    /// Whether, for some outputs, it multiplies the padding instead.
    pub meets_padding: bool,
}

impl Filters {
    /// Returns `None` unless the node rescales products of an int8 input and one constant set of symmetric weights.
    pub fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let Finish::Rescale(_) = node.op.finish()? else { return None };
        if graph[node.inputs[0]].ty.element != Element::I8 || graph[node.inputs[1]].ty.zero_point() != 0 {
            return None;
        }
        let (groups, padded_taps) = match &node.op {
            Op::Conv(Conv { window, groups, .. }) => {
                let shape = &graph[node.inputs[0]].ty.shape;
                let (rows, columns) = (padded_taps(window.rows, shape[1]), padded_taps(window.columns, shape[2]));
                (*groups, rows.iter().flat_map(|row| columns.iter().map(move |column| row | column)).collect())
            }
            Op::MatMul(_) if graph[node.inputs[1]].ty.shape.len() == 2 => (1, vec![false]),
            _ => return None,
        };
        let (weights, biases) = (graph.constant(node.inputs[1])?, graph.constant(node.inputs[2])?);
        Some(Self {
            weights: weights.integers().map(|weight| weight as i8).collect(),
            biases: biases.integers().map(|bias| bias as i32).collect(),
            groups,
            depth: *weights.ty.shape.last()?,
            padded_taps,
        })
    }

    pub fn count(&self) -> usize {
        self.biases.len()
    }

    pub fn terms(&self, filter: usize) -> impl Iterator<Item = Term> {
        let (depth, taps) = (self.depth, self.padded_taps.len());
        let first_channel = filter / (self.count() / self.groups) * depth;
        self.padded_taps.iter().enumerate().flat_map(move |(tap, &meets_padding)| {
            let start = (filter * taps + tap) * depth;
            (0..depth).map(move |at| Term { index: start + at, input_channel: first_channel + at, meets_padding })
        })
    }

    /// Zeroes a filter's weights, so that its accumulator is always `bias`.
    pub fn clear(&mut self, filter: usize, bias: i32) {
        let len = self.weights.len() / self.count();
        self.weights[filter * len..][..len].fill(0);
        self.biases[filter] = bias;
    }

    /// Gives the node these constants. The old ones are left alone, since other nodes may share them.
    pub fn store(self, graph: &mut Graph, node: &mut Node) {
        replace(graph, &mut node.inputs[1], self.weights.into_iter().map(i8::cast_unsigned).collect());
        replace(graph, &mut node.inputs[2], self.biases.into_iter().flat_map(i32::to_le_bytes).collect());
    }
}

fn padded_taps(axis: Axis, len: usize) -> Vec<bool> {
    let ends = [0, axis.output_len(len) - 1];
    (0..axis.size).map(|tap| ends.iter().any(|&output| axis.source(output, tap, len).is_none())).collect()
}

fn replace(graph: &mut Graph, id: &mut ValueId, data: Arc<[u8]>) {
    if graph[*id].constant.as_ref() != Some(&data) {
        *id = graph.add_constant(Tensor { ty: graph[*id].ty.clone(), data });
    }
}
