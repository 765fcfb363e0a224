//! The weights of a convolution or a matrix product, with bounds on what they can accumulate.

use std::ops::RangeInclusive;

use tinsmith_graph::{Element, Finish, Multiplier, Rescale, Tensor, TensorType};

use super::requantizer::Requantizer;
use super::staircase::Encoding;
use crate::isa::Machine;

/// One output channel. Its accumulator is `bias` plus the products of `weights` and the stored inputs.
#[derive(Clone, Debug)]
pub struct Channel {
    pub weights: Vec<i8>,
    /// With the input's zero point folded in.
    pub bias: i32,
    pub multiplier: Multiplier,
}

impl Channel {
    /// Bounds on the accumulator for any input, or `None` if it can wrap.
    pub fn range(&self) -> Option<RangeInclusive<i32>> {
        let (mut low, mut high) = (i64::from(self.bias), i64::from(self.bias));
        for &weight in &self.weights {
            let (a, b) = (i64::from(weight) * -128, i64::from(weight) * 127);
            low += a.min(b);
            high += a.max(b);
        }
        Some(low.try_into().ok()?..=high.try_into().ok()?)
    }
}

pub struct Filter {
    pub channels: Vec<Channel>,
    pub requantizer: Requantizer,
}

impl Filter {
    /// `weights` has the output channels on its first axis. Gives `None` for what the int8 tiles cannot compute.
    pub fn new(
        machine: &Machine,
        weights: &Tensor,
        bias: &Tensor,
        finish: &Finish,
        input: &TensorType,
        output_zero_point: i32,
    ) -> Option<Self> {
        if input.element != Element::I8 || weights.ty.zero_point() != 0 {
            return None;
        }
        let rows = weights.data.chunks_exact(weights.data.len() / weights.ty.shape[0]);
        let channel = |(row, bias): (&[u8], i64)| {
            let weights: Vec<i8> = row.iter().map(|byte| byte.cast_signed()).collect();
            let total: i64 = weights.iter().copied().map(i64::from).sum();
            // Truncating is exact, since accumulators wrap.
            let bias = (bias - total * i64::from(input.zero_point())) as i32;
            Channel { weights, bias, multiplier: Multiplier { mantissa: 0, exponent: 0 } }
        };
        let mut channels: Vec<Channel> = rows.zip(bias.integers()).map(channel).collect();
        let Finish::Rescale(Rescale { multipliers, rounding, clamp }) = finish else {
            return Some(Self { channels, requantizer: Requantizer::unscaled() });
        };
        channels.iter_mut().zip(multipliers).for_each(|(channel, &multiplier)| channel.multiplier = multiplier);
        let encoding = Encoding { zero_point: output_zero_point, clamp: *clamp };
        let requantizer = Requantizer::fit(machine, &mut channels, *rounding, encoding)?;
        Some(Self { channels, requantizer })
    }

    /// The products in each accumulator.
    pub fn depth(&self) -> usize {
        self.channels[0].weights.len()
    }
}
