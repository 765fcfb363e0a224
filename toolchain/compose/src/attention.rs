//! Scaled dot-product attention.

use tinsmith_graph::{Composite, Element, Error, ValueId};

use crate::Composer;

impl<E: From<Error>> Composer<E> {
    /// Its stages are the scaled scores, the mask if there is one, the softmax, and the product with the values.
    pub(crate) fn expand_attention(
        &mut self,
        operands: &[ValueId],
        scale: f32,
        fill: Option<f32>,
    ) -> Result<ValueId, E> {
        let [queries, keys, values] = [0, 1, 2].map(|at| operands[at]);
        let rank = self.ty(keys).shape.len();
        let transposed = self.move_axis(keys, rank - 2, rank - 1)?;
        let mut scores = self.matmul(queries, transposed, Element::F32)?;
        if scale != 1.0 {
            scores = self.map(&[scores], |x| &x[0] * scale)?;
        }
        if let Some(&mask) = operands.get(3) {
            self.next_stage();
            scores =
                self.map(&[scores, mask], |x| fill.map_or_else(|| &x[0] + &x[1], |fill| x[1].select(&x[0], fill)))?;
        }
        self.next_stage();
        let axes = vec![self.ty(scores).shape.len() - 1];
        let shares = self.composite(Composite::Softmax { axes, beta: 1.0 }, &[scores])?;
        self.next_stage();
        self.matmul(shares, values, Element::F32)
    }
}
