//! Matrix products whose weights are computed.

use rand::RngExt;
use tinsmith_graph::Element::{I8, I32};
use tinsmith_graph::{Finish, Op, Rescale, Rounding, Tensor, TensorType, ValueId};
use tinsmith_reference::fixed;

use super::Network;
use crate::filters::Goal;
use crate::inputs::{Fill, random_tensor};
use crate::{Multipliers, Style, pick};

impl Network {
    /// Output axis `i` is input axis `order[i]`.
    pub fn transposed(&mut self, x: ValueId, order: impl Into<Vec<usize>>) -> ValueId {
        self.apply(Op::Transpose(order.into()), &[x], self.ty(x).clone())
    }

    /// Multiplies `[batch.., M, K]` by weights `[batch.., O, K]`. With no rounding, the result is the int32 sums. With
    /// [`Multipliers::Shared`], the channels share their bias too.
    pub fn product(&mut self, [x, weights]: [ValueId; 2], rounding: Option<Rounding>, style: Style) -> ValueId {
        let shape = &self.ty(weights).shape;
        let (sums, channels) = (TensorType::plain(I32, []), shape[shape.len() - 2]);
        let zeros = self.add_constant(Tensor::from_integers(sums.with_shape([channels]), vec![0; channels]));
        let (_, samples) = self.trial(&Op::MatMul(Finish::Accumulator), &[x, weights, zeros], &sums);
        let (low, high) = samples
            .iter()
            .flat_map(Tensor::integers)
            .fold((i64::MAX, i64::MIN), |(low, high), sum| (low.min(sum), high.max(sum)));

        // The biases and the multipliers spread the sums over the clamp.
        let goal = Goal::new(&mut self.random, style.activation);
        let spreading = f64::from(goal.clamp.max - goal.clamp.min) / (high - low).max(1) as f64;
        let distinct = if style.multipliers == Multipliers::Shared { 1 } else { channels };
        let channel = |_| {
            let real = spreading * self.random.random_range(0.8..2.0);
            // A power of two makes ties, where the roundings differ.
            let real = pick(&mut self.random, &[real, real, real.log2().round().exp2()]);
            let centre = f64::from(goal.clamp.min.midpoint(goal.clamp.max) - goal.zero_point) / real;
            let bias = match style.multipliers == Multipliers::Extreme && self.random.random_bool(0.3) {
                true => random_tensor(&mut self.random, &sums, Fill::Awkward).word(0),
                false => centre as i64 - low.midpoint(high),
            };
            (bias, fixed::multiplier(real).expect("the multiplier is within range"))
        };
        let (biases, multipliers): (Vec<_>, Vec<_>) =
            Vec::from_iter((0..distinct).map(channel)).into_iter().cycle().take(channels).unzip();
        let operands = [x, weights, self.add_constant(Tensor::from_integers(sums.with_shape([channels]), biases))];
        let Some(rounding) = rounding else { return self.apply(Op::MatMul(Finish::Accumulator), &operands, sums) };
        let ty = TensorType::quantized(I8, [], self.any_scale(), goal.zero_point);
        self.apply(Op::MatMul(Finish::Rescale(Rescale { multipliers, rounding, clamp: goal.clamp })), &operands, ty)
    }
}
