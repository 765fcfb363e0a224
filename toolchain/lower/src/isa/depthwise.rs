//! One step of a depthwise convolution: multiplies a few weights by their inputs, and adds the products to the sums of
//! neighbouring outputs.

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::Isa;

/// An input, and the sums that it goes into.
pub struct DepthwiseInput {
    /// The input's byte offset from [`DepthwiseStep::inputs`], or `None` if it is in the padding.
    pub offset: Option<isize>,
    /// For each product of this input, the index of the sum and the index of the weight.
    pub uses: Vec<(usize, usize)>,
}

pub struct DepthwiseStep<'a> {
    pub sums: &'a [Var],
    /// The address of the weights, which are `weight_count` consecutive vectors.
    pub weights: Expr,
    pub weight_count: usize,
    pub inputs: Expr,
    /// The distinct inputs, by ascending offset.
    pub each: Vec<DepthwiseInput>,
    /// What the padding holds.
    pub padding: i8,
}

impl DepthwiseStep<'_> {
    /// The portable expansion.
    pub fn expand(&self, isa: &(impl Isa + ?Sized), b: &mut Builder) {
        let bytes = Type::I8.with_lanes(self.sums[0].ty.lanes);
        let weights: Vec<Expr> = (0..self.weight_count)
            .map(|index| isa.widen(b, self.weights.at(index * bytes.lanes).load(bytes)))
            .collect();
        for batch in self.each.chunks(isa.profile().depthwise.inputs) {
            let load = |input: &DepthwiseInput| {
                input.offset.map_or(Expr::int(bytes, self.padding.into()), |at| self.inputs.at(at).load(bytes))
            };
            let values: Vec<Expr> = batch.iter().map(|input| isa.widen(b, load(input))).collect();
            let mut touched = Vec::new();
            for (value, input) in values.iter().zip(batch) {
                for &(sum, weight) in &input.uses {
                    let sum = self.sums[sum];
                    b.assign(sum, sum + value.to(Type::I32) * weights[weight].to(Type::I32));
                    if !touched.contains(&sum) {
                        touched.push(sum);
                    }
                }
            }
            isa.hold(b, &touched);
        }
    }
}
