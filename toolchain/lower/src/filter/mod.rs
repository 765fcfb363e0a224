//! The numbers of a convolution or a matrix product: its element types, weights, biases and epilogue.
//!
//! A filter knows nothing of the image that it slides over. `kernels::product` adds that.

mod epilogue;
mod packing;

use std::ops::RangeInclusive;

use tinsmith_graph::{Element, Finish, Tensor, TensorType};
use tinsmith_loops::Type;

pub use self::epilogue::{Column, Destination, Epilogue};
pub use self::packing::{Block, Layout, Section};
use crate::elements::stored_type;
use crate::isa::Machine;
use crate::quant::{self, Channel, Encoding};

/// The types that a tile multiplies and accumulates in. An instruction set picks its tiles by these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Numbers {
    pub input: Element,
    pub weights: Element,
    pub accumulator: Type,
    /// The zero points of the input and the weights, if the tile must subtract them. Otherwise the tile multiplies the
    /// stored values, and the biases already correct for the input's zero point.
    pub zero_points: Option<[i32; 2]>,
}

impl Numbers {
    pub const INT8: Self = Self { input: Element::I8, weights: Element::I8, accumulator: Type::I32, zero_points: None };
}

pub struct Filter {
    pub numbers: Numbers,
    /// The channels are in this many groups, and an output reads only the inputs of its own.
    pub groups: usize,
    /// The stored input value that represents a real 0, which is the input's zero point.
    pub padding: i32,
    /// The output channels are the first axis.
    pub weights: Tensor,
    /// The accumulators' initial values. If this is `None`, they start from 0 and the epilogue adds the biases.
    pub biases: Option<Column>,
    pub epilogue: Epilogue,
}

impl Filter {
    pub fn new(
        machine: &Machine,
        [input, output]: [&TensorType; 2],
        [weights, biases]: [Tensor; 2],
        groups: usize,
        finish: &Finish,
    ) -> Self {
        if let Some(filter) = Self::int8(machine, [input, output], [&weights, &biases], groups, finish) {
            return filter;
        }
        let accumulator = match input.element {
            Element::F32 => Type::F32,
            _ if biases.ty.element == Element::I64 && !sums_fit_32_bits(input, &weights) => Type::I64,
            _ => Type::I32,
        };
        let zero_points = Some([input.zero_point(), weights.ty.zero_point()]);
        let numbers = Numbers { input: input.element, weights: weights.ty.element, accumulator, zero_points };
        let mut epilogue = Epilogue::general(machine, finish, &weights.ty, output);
        let biases = if stored_type(biases.ty.element) == accumulator && !epilogue.scales_sums() {
            Some(Column::Stored(biases))
        } else {
            epilogue.add_biases(biases);
            None
        };
        Self { numbers, groups, padding: input.zero_point(), weights, biases, epilogue }
    }

    /// Builds a filter with [`Numbers::INT8`], if the input is int8, the weights' zero point is 0, and any rescaling
    /// has an exact 32-bit form.
    fn int8(
        machine: &Machine,
        [input, output]: [&TensorType; 2],
        [weights, biases]: [&Tensor; 2],
        groups: usize,
        finish: &Finish,
    ) -> Option<Self> {
        if input.element != Element::I8 || weights.ty.zero_point() != 0 {
            return None;
        }
        let rows = weights.data.chunks_exact(weights.data.len() / weights.ty.shape[0]);
        let channel = |(row, bias): (&[u8], i64)| {
            let weights: Vec<i8> = row.iter().map(|byte| byte.cast_signed()).collect();
            let total: i64 = weights.iter().copied().map(i64::from).sum();
            // Truncating is exact, since accumulators wrap.
            Channel { weights, bias: (bias - total * i64::from(input.zero_point())) as i32 }
        };
        let mut channels: Vec<Channel> = rows.zip(biases.integers()).map(channel).collect();
        let epilogue = match finish {
            Finish::Rescale(rescale) => {
                let encoding = Encoding { zero_point: output.zero_point(), clamp: rescale.clamp };
                let wants_affine = machine.profile.prefers_affine && !machine.saves_flash();
                let requantizer = quant::requantizer(&mut channels, rescale, encoding, wants_affine)?;
                Epilogue::requantizing(machine, requantizer, encoding, Element::I8)
            }
            Finish::Accumulator => Epilogue::ACCUMULATORS,
            Finish::Float { .. } => unreachable!("the verifier gives a float result a float input"),
        };
        let bytes = channels.iter().flat_map(|channel| &channel.weights).map(|weight| weight.cast_unsigned());
        Some(Self {
            numbers: Numbers::INT8,
            groups,
            padding: input.zero_point(),
            weights: Tensor { ty: weights.ty.clone(), data: Vec::from_iter(bytes).into() },
            biases: Some(Column::stored(Element::I32, channels.iter().map(|channel| channel.bias).collect())),
            epilogue,
        })
    }

    /// The number of products that are summed into each accumulator.
    pub fn depth(&self) -> usize {
        self.weights.ty.shape[1..].iter().product()
    }

    /// The number of output channels in each group.
    pub fn group_outputs(&self) -> usize {
        self.weights.ty.shape[0] / self.groups
    }

    pub fn depth_multiplier(&self) -> Option<usize> {
        depth_multiplier(self.groups, &self.weights.ty)
    }

    /// Each output channel's weights, if they are int8.
    pub fn int8_rows(&self) -> impl Iterator<Item = Vec<i8>> {
        self.weights.data.chunks_exact(self.depth()).map(|row| row.iter().map(|byte| byte.cast_signed()).collect())
    }

    /// For [`Numbers::INT8`], the bounds on each channel's accumulator, or `None` for one that can overflow.
    pub fn accumulator_ranges(&self) -> impl Iterator<Item = Option<RangeInclusive<i32>>> {
        let bias = |channel| self.biases.as_ref().map_or(0, |biases| biases.word(channel) as i32);
        self.int8_rows().enumerate().map(move |(channel, weights)| Channel { weights, bias: bias(channel) }.range())
    }
}

/// Returns the number of output channels for each input channel, if a convolution is depthwise. That means that it has
/// several groups, each with one input channel.
pub fn depth_multiplier(groups: usize, weights: &TensorType) -> Option<usize> {
    (groups > 1 && weights.shape.last() == Some(&1)).then(|| weights.shape[0] / groups)
}

/// Whether each channel's products sum to less than 2^31 in magnitude, for any int16 input.
fn sums_fit_32_bits(input: &TensorType, weights: &Tensor) -> bool {
    let magnitudes: Vec<i64> =
        weights.integers().map(|weight| (weight - i64::from(weights.ty.zero_point())).abs()).collect();
    let largest_input = (1 << 15) + i64::from(input.zero_point()).abs();
    magnitudes
        .chunks(magnitudes.len() / weights.ty.shape[0])
        .all(|row| row.iter().sum::<i64>() * largest_input < 1 << 31)
}
