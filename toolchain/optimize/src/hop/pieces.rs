//! Emits the nodes that cut, join and remember a tensor's rows.

use std::ops::Range;

use tinsmith_graph::{Graph, Node, Op, Origin, Slice, State, StateId, Tensor, TensorType, ValueId};

use super::motion::Motion;

/// A value that holds some rows of a sliding tensor.
#[derive(Clone)]
pub struct Piece {
    pub rows: Range<usize>,
    pub id: ValueId,
}

/// Adds nodes to the end of a graph's body.
pub struct Writer<'a> {
    pub graph: &'a mut Graph,
    pub origin: &'a Origin,
}

/// The same type with `len` elements along an axis.
pub fn resized(ty: &TensorType, axis: usize, len: usize) -> TensorType {
    let mut ty = ty.clone();
    ty.shape[axis] = len;
    ty
}

impl Writer<'_> {
    fn apply(&mut self, op: Op, inputs: Vec<ValueId>, ty: TensorType) -> ValueId {
        let id = self.graph.add_value(ty);
        self.graph.body.nodes.push(Node::new(op, inputs, vec![id], self.origin));
        id
    }

    pub fn reshape(&mut self, id: ValueId, ty: TensorType) -> ValueId {
        if self.graph[id].ty == ty { id } else { self.apply(Op::Reshape, vec![id], ty) }
    }

    /// Takes `count` elements along an axis, `step` apart.
    fn stride(&mut self, id: ValueId, axis: usize, start: usize, step: usize, count: usize) -> ValueId {
        let ty = resized(&self.graph[id].ty, axis, count);
        if self.graph[id].ty == ty {
            return id;
        }
        let mut slice = Slice { starts: vec![0; ty.shape.len()], steps: vec![1; ty.shape.len()] };
        (slice.starts[axis], slice.steps[axis]) = (start, step.cast_signed());
        self.apply(Op::Slice(slice), vec![id], ty)
    }

    pub fn slice(&mut self, id: ValueId, axis: usize, range: Range<usize>) -> ValueId {
        self.stride(id, axis, range.start, 1, range.len())
    }

    fn concat(&mut self, parts: Vec<ValueId>, axis: usize) -> ValueId {
        let ty = resized(&self.graph[parts[0]].ty, axis, parts.iter().map(|&id| self.graph[id].ty.shape[axis]).sum());
        if let [only] = parts[..] { only } else { self.apply(Op::Concat(axis), parts, ty) }
    }

    /// Puts some rows together from as few of these pieces as hold them.
    pub fn gather(&mut self, pieces: &[Piece], axis: usize, mut rows: Range<usize>) -> ValueId {
        let mut parts = Vec::new();
        while !rows.is_empty() {
            let holders = pieces.iter().filter(|piece| piece.rows.contains(&rows.start));
            let piece = holders.max_by_key(|piece| piece.rows.end).expect("every row that is needed is in a piece");
            let end = rows.end.min(piece.rows.end);
            parts.push(self.slice(piece.id, axis, rows.start - piece.rows.start..end - piece.rows.start));
            rows.start = end;
        }
        self.concat(parts, axis)
    }

    /// Adds a run's newest rows to a state that holds the earlier ones, and returns the latest `len` rows. `at_rest` is
    /// what the newest rows are while the window holds only zeros.
    pub fn remember(&mut self, newest: ValueId, at_rest: &Tensor, motion: &Motion, len: usize) -> ValueId {
        let &Motion { axis, shift, period, .. } = motion;
        // With a longer period, the runs take turns: only every so many of their blocks of rows belong together.
        let blocks = len.div_ceil(shift);
        let all_blocks = (blocks - 1) * period + 1;
        let held = if period == 1 { len } else { all_blocks * shift };
        let (initial, state) = (repeated(at_rest, axis, held), StateId(self.graph.states.len()));
        let ty = initial.ty.clone();
        self.graph.states.push(State { initial });
        let old = self.apply(Op::ReadState(state), Vec::new(), ty.clone());
        let older = self.slice(old, axis, shift..held);
        let all = self.concat(vec![older, newest], axis);
        self.graph.body.nodes.push(Node::new(Op::WriteState(state), vec![all], Vec::new(), self.origin));
        if period == 1 {
            return all;
        }
        let [outer, inner] = [&ty.shape[..axis], &ty.shape[axis + 1..]].map(|shape| shape.iter().product::<usize>());
        let in_blocks = self.reshape(all, ty.with_shape([outer, all_blocks, shift * inner]));
        let own = self.stride(in_blocks, 1, 0, period, blocks);
        let own = self.reshape(own, resized(&ty, axis, blocks * shift));
        self.slice(own, axis, blocks * shift - len..blocks * shift)
    }
}

/// Repeats a tensor along an axis until it has `len` rows, of which the last are the tensor itself.
fn repeated(tensor: &Tensor, axis: usize, len: usize) -> Tensor {
    let (outer, rows) = (tensor.ty.shape[..axis].iter().product::<usize>(), tensor.ty.shape[axis]);
    let row_bytes = tensor.data.len() / outer / rows;
    let skipped = (len.next_multiple_of(rows) - len) * row_bytes;
    let runs =
        tensor.data.chunks(rows * row_bytes).flat_map(|run| run.iter().cycle().skip(skipped).take(len * row_bytes));
    Tensor { ty: resized(&tensor.ty, axis, len), data: runs.copied().collect() }
}
