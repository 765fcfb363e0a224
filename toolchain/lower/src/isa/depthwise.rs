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
    /// Whether the sum of any two of a channel's products fits an int16.
    pub pairs_fit: bool,
}

impl DepthwiseStep<'_> {
    fn bytes(&self) -> Type {
        Type::I8.with_lanes(self.sums[0].ty.lanes)
    }

    fn load(&self, input: &DepthwiseInput) -> Expr {
        input.offset.map_or(Expr::int(self.bytes(), self.padding.into()), |at| self.inputs.at(at).load(self.bytes()))
    }

    fn load_weights(&self, index: usize) -> Expr {
        self.weights.at(index * self.bytes().lanes).load(self.bytes())
    }

    /// For a core that multiplies bytes into halfwords. It sums two products before it widens them, if they fit.
    pub fn expand_in_halfwords(&self, b: &mut Builder, multiply: impl Fn(Expr, Expr) -> Expr) {
        let weights = Vec::from_iter((0..self.weight_count).map(|index| b.bind("weights", self.load_weights(index))));
        let mut waiting: Vec<Option<Expr>> = vec![None; self.sums.len()];
        let mut products_left = vec![self.weight_count; self.sums.len()];
        for input in &self.each {
            let value = b.bind("inputs", self.load(input));
            for &(sum, weight) in &input.uses {
                let product = multiply(value.clone(), weights[weight].clone());
                products_left[sum] -= 1;
                match waiting[sum].take() {
                    None if self.pairs_fit && products_left[sum] > 0 => waiting[sum] = Some(b.bind("product", product)),
                    None => b.advance(self.sums[sum], product.to(Type::I32)),
                    Some(first) => b.advance(self.sums[sum], (first + product).to(Type::I32)),
                }
            }
        }
    }

    /// The portable expansion.
    pub fn expand(&self, isa: &(impl Isa + ?Sized), b: &mut Builder) {
        let weights = Vec::from_iter((0..self.weight_count).map(|index| isa.widen(b, self.load_weights(index))));
        // A full strip leaves room for one input less.
        let registers = isa.profile().depthwise;
        let at_once = (registers.inputs - usize::from(self.sums.len() == registers.accumulators)).max(1);
        for batch in self.each.chunks(at_once) {
            let values: Vec<Expr> = batch.iter().map(|input| isa.widen(b, self.load(input))).collect();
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
