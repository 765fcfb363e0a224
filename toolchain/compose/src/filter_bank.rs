//! The [filter bank](Composite::FilterBank).

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Composite, Element, Error, Graph, Node, ValueId};

use crate::Composer;

/// The kernel cuts each band into pieces of this many bins.
pub const PIECE_LEN: usize = 4;

/// The kernel takes constant weights, if they are floats or fit uint16. A band's last piece must not leave the input.
pub(crate) fn has_kernel(graph: &Graph, node: &Node) -> bool {
    let Some(weights) = graph.constant(node.inputs[1]) else { return false };
    graph[node.inputs[0]].ty.shape.last() >= Some(&weights.ty.shape[1].next_multiple_of(PIECE_LEN))
        && (weights.ty.element == Element::F32 || weights.words().all(|weight| u16::try_from(weight).is_ok()))
}

impl<E: From<Error>> Composer<E> {
    pub fn filter_bank(&mut self, input: ValueId, weights: ValueId, starts: Vec<usize>) -> Result<ValueId, E> {
        let sums = self.composite(Composite::FilterBank { starts }, &[input, weights])?;
        let (shape, width) = (self.shape(sums), self.ty(weights).shape[1]);
        Ok(self.with_macs(sums, &[&shape, &[width]]))
    }

    pub(crate) fn expand_filter_bank(&mut self, operands: &[ValueId], starts: &[usize]) -> Result<ValueId, E> {
        let starts = self.integers(Element::I32, starts.iter().map(|&start| start as i32))?;
        let [input, weights, starts] = [operands[0], operands[1], starts].map(|id| self.source(id));
        let (&[bands, width], last) = (&weights.ty.shape[..], input.ty.shape.len() - 1) else {
            return Err(self.error(format!("the weights are {}, but must have two axes", weights.ty)));
        };
        let element = if input.ty.element == Element::F32 { Element::F32 } else { Element::U64 };
        self.tensor(&[&input.ty.shape[..last], &[bands]].concat(), |at| {
            Scalar::of(element, 0).reduce(width, |tap, sum| {
                let bin = input.read(&[&at[..last], &[starts.read(at) + tap]].concat());
                sum + weights.read(&[at[last].clone(), tap.clone()]).to(element) * bin.to(element)
            })
        })
    }
}
