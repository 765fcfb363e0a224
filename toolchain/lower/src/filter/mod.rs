//! The numbers of a convolution or a matrix product: its element types, weights, biases and epilogue.
//!
//! A filter knows nothing of the image that it slides over. `kernels::product` adds that.

mod deferred;
mod epilogue;
mod packing;
mod side;

use std::ops::RangeInclusive;

use tinsmith_graph::{Element, Finish, Rescale, Rounding, Tensor, TensorType};
use tinsmith_loops::Type;

pub use self::deferred::Deferred;
pub use self::epilogue::{Column, Destination, Epilogue, Sums};
pub use self::packing::{Block, Layout, Section};
pub use self::side::SideConstants;
use crate::elements::stored_type;
use crate::isa::Machine;
use crate::quant::{self, Affine, Channel, Encoding, Forms, Products, Requantizer};

/// With fewer weights than this, the code that unpacks them would take as much flash as they save.
const MIN_4_BIT_WEIGHTS: usize = 256;

/// The types that a tile multiplies and accumulates in. An instruction set picks its tiles by these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Numbers {
    pub input: Element,
    pub weights: Element,
    pub accumulator: Type,
    /// The zero points of the input and the weights, if the tile must subtract them. Otherwise the tile multiplies the
    /// stored values, and the zero points are corrected for outside it.
    pub zero_points: Option<[i32; 2]>,
}

impl Numbers {
    pub const INT8: Self = Self { input: Element::I8, weights: Element::I8, accumulator: Type::I32, zero_points: None };
    /// Symmetric int16 by int8, where 32-bit sums are exact or are meant to wrap.
    pub const INT16: Self = Self { input: Element::I16, zero_points: Some([0, 0]), ..Self::INT8 };
    /// The same with int16 weights.
    pub const HALFWORDS: Self = Self { weights: Element::I16, ..Self::INT16 };
}

/// A filter's weights. The output channels are the first axis.
#[derive(Clone)]
pub enum FilterWeights {
    Constant(Tensor),
    /// They are int8 and packed at run time, or floats that are read in place. Nothing may rely on their values.
    Computed(TensorType),
}

impl FilterWeights {
    pub fn ty(&self) -> &TensorType {
        match self {
            Self::Constant(tensor) => &tensor.ty,
            Self::Computed(ty) => ty,
        }
    }

    pub fn constant(&self) -> Option<&Tensor> {
        if let Self::Constant(tensor) = self { Some(tensor) } else { None }
    }
}

#[derive(Clone)]
pub struct Filter {
    pub numbers: Numbers,
    /// The channels are in this many groups, and an output reads only the inputs of its own.
    pub groups: usize,
    /// The stored input value that represents a real 0, which is the input's zero point.
    pub padding: i32,
    pub weights: FilterWeights,
    /// Whether the weights are int8 from -8 to 7, which the tuned tiles keep two to a byte.
    pub is_4_bit: bool,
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
        if let Some(filter) = Self::int8(machine, [input, output], [&weights, &biases], groups, finish)
            && (filter.depth_multiplier().is_some() || !machine.tiles_outlast_a_step(&filter))
        {
            return filter;
        }
        if let Some(filter) = Self::narrow_sums(machine, [input, output], [&weights, &biases], groups, finish) {
            return filter;
        }
        let accumulator = match input.element {
            Element::F32 => Type::F32,
            _ if biases.ty.element == Element::I64 && largest_sums(input, &weights).any(|sum| sum >= 1 << 31) => {
                Type::I64
            }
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
        Self {
            numbers,
            groups,
            padding: input.zero_point(),
            weights: FilterWeights::Constant(weights),
            is_4_bit: false,
            biases,
            epilogue,
        }
    }

    /// Builds a filter that takes no 64-bit step, if the model asks for such sums but none can leave 32 bits.
    fn narrow_sums(
        machine: &Machine,
        [input, output]: [&TensorType; 2],
        [weights, biases]: [&Tensor; 2],
        groups: usize,
        finish: &Finish,
    ) -> Option<Self> {
        let Finish::Rescale(Rescale { multipliers, rounding: Rounding::Wide, clamp }) = finish else { return None };
        let fits = |(sum, bias): (u64, i64)| (sum.saturating_add(bias.unsigned_abs()) < 1 << 31).then_some(bias as i32);
        let biases = largest_sums(input, weights).zip(biases.integers()).map(fits).collect::<Option<_>>()?;
        let encoding = Encoding { zero_point: output.zero_point(), clamp: *clamp };
        let requantizer = Requantizer::Affine(Affine::wide(multipliers, encoding.zero_point)?);
        let zero_points = Some([input.zero_point(), weights.ty.zero_point()]);
        Some(Self {
            numbers: Numbers { input: input.element, weights: weights.ty.element, accumulator: Type::I32, zero_points },
            groups,
            padding: input.zero_point(),
            weights: FilterWeights::Constant(weights.clone()),
            is_4_bit: false,
            biases: Some(Column::stored(Element::I32, biases)),
            epilogue: Epilogue::requantizing(machine, requantizer, encoding, output.element),
        })
    }

    /// Builds a filter with [`Numbers::INT8`], if the input is int8, and any rescaling has an exact 32-bit form. Only
    /// im2col corrects for the weights' zero point, so a depthwise layer's must be 0.
    fn int8(
        machine: &Machine,
        [input, output]: [&TensorType; 2],
        [weights, biases]: [&Tensor; 2],
        groups: usize,
        finish: &Finish,
    ) -> Option<Self> {
        let zero_point = weights.ty.zero_point();
        if input.element != Element::I8 || (zero_point != 0 && depth_multiplier(groups, &weights.ty).is_some()) {
            return None;
        }
        let rows = weights.data.chunks_exact(weights.data.len() / weights.ty.shape[0]);
        let channel = |(row, bias): (&[u8], i64)| {
            let weights: Vec<i8> = row.iter().map(|byte| byte.cast_signed()).collect();
            let total: i64 = weights.iter().map(|&weight| i64::from(weight) - i64::from(zero_point)).sum();
            let products = if zero_point == 0 { Products::Known(weights) } else { Products::of(&weights, zero_point) };
            // Truncating is exact, since accumulators wrap.
            Channel { products, bias: (bias - total * i64::from(input.zero_point())) as i32 }
        };
        let mut channels: Vec<Channel> = rows.zip(biases.integers()).map(channel).collect();
        let epilogue = int8_epilogue(machine, &mut channels, finish, output)?;
        let bytes = channels
            .iter()
            .filter_map(|channel| channel.products.known())
            .flatten()
            .map(|weight| weight.cast_unsigned());
        let fits_4_bits = |byte: &u8| (-8..8).contains(&byte.cast_signed());
        let data = if zero_point == 0 { Vec::from_iter(bytes).into() } else { weights.data.clone() };
        Some(Self {
            numbers: Numbers::INT8,
            groups,
            padding: input.zero_point(),
            weights: FilterWeights::Constant(Tensor { ty: weights.ty.clone(), data }),
            is_4_bit: zero_point == 0
                && weights.data.len() >= MIN_4_BIT_WEIGHTS
                && weights.data.iter().all(fits_4_bits),
            biases: Some(Column::stored(Element::I32, channels.iter().map(|channel| channel.bias).collect())),
            epilogue,
        })
    }

    /// Builds a filter that gives the plain sums of its products.
    pub fn summing(numbers: Numbers, weights: Tensor) -> Self {
        let weights = FilterWeights::Constant(weights);
        Self {
            numbers,
            groups: 1,
            padding: 0,
            weights,
            is_4_bit: false,
            biases: None,
            epilogue: Epilogue::ACCUMULATORS,
        }
    }

    /// Builds a filter for a matrix of float weights of this type, which is computed at run time.
    pub fn computed_floats(machine: &Machine, weights: TensorType, biases: &Tensor, finish: &Finish) -> Self {
        let numbers = Numbers { input: Element::F32, weights: Element::F32, accumulator: Type::F32, zero_points: None };
        let epilogue = Epilogue::general(machine, finish, &weights, &weights);
        let biases = biases.words().any(|bits| bits != 0).then(|| Column::Stored(biases.clone()));
        Self {
            numbers,
            groups: 1,
            padding: 0,
            weights: FilterWeights::Computed(weights),
            is_4_bit: false,
            biases,
            epilogue,
        }
    }

    /// Builds a filter with [`Numbers::INT8`] for a matrix of weights of this type, which is computed at run time.
    ///
    /// With zero points `a` and `b`, the sum of `(x - a) * (w - b)` is `Σxw - aΣw - bΣx + depth * ab`. The tile gives
    /// the first term, the packer adds the second to the biases, [`Self::input_summer`] leads to the third, and the
    /// last is in the biases already. The terms may wrap, since their total wraps alike.
    pub fn computed(
        machine: &Machine,
        [input, output]: [&TensorType; 2],
        weights: TensorType,
        biases: &Tensor,
        finish: &Finish,
    ) -> Self {
        let (depth, zero_points) = (weights.shape[1], [input.zero_point(), weights.zero_point()]);
        let channel = |bias: i64| Channel { products: Products::of_any(depth, zero_points), bias: bias as i32 };
        let mut channels: Vec<Channel> = biases.integers().map(channel).collect();
        let epilogue = int8_epilogue(machine, &mut channels, finish, output)
            .unwrap_or_else(|| Epilogue::general(machine, finish, &weights, output));
        let last_term = (depth as i32).wrapping_mul(zero_points[0] * zero_points[1]);
        let biases = channels.iter().map(|channel| channel.bias.wrapping_add(last_term)).collect();
        Self {
            numbers: Numbers::INT8,
            groups: 1,
            padding: input.zero_point(),
            weights: FilterWeights::Computed(weights),
            is_4_bit: false,
            biases: Some(Column::stored(Element::I32, biases)),
            epilogue,
        }
    }

    /// What must be taken from each weight, as a tile with this layout sees it, unless the tile does that itself.
    pub fn uncorrected_zero_point(&self, layout: Layout) -> i32 {
        if self.numbers.zero_points.is_some() { 0 } else { self.weights.ty().zero_point() + layout.weight_offset() }
    }

    /// Has the tile subtract the weights' zero point, as a portable one must. The biases allow for the input's.
    pub fn subtract_zero_point_in_tile(&mut self) {
        let zero_point = self.weights.ty().zero_point();
        self.numbers.zero_points = self.numbers.zero_points.or((zero_point != 0).then_some([0, zero_point]));
    }

    /// If there is an [uncorrected zero point](Self::uncorrected_zero_point), returns a filter of one channel of ones,
    /// which sums each pixel's inputs.
    pub fn input_summer(&self, layout: Layout) -> Option<Self> {
        let (ty, one) = (TensorType::plain(Element::I8, [1, self.depth()]), 1 - layout.weight_offset());
        (self.uncorrected_zero_point(layout) != 0).then(|| Self {
            weights: FilterWeights::Constant(Tensor::from_integers(ty, vec![one; self.depth()])),
            biases: Some(Column::stored(Element::I32, vec![0])),
            epilogue: Epilogue::ACCUMULATORS,
            ..*self
        })
    }

    /// The same filter for windows that lie column by column. Its weights are constants, as `[channels, rows, columns,
    /// inputs]`.
    pub fn with_taps_transposed(&self) -> Option<Self> {
        let weights = self.weights.constant()?;
        let [channels, rows, columns, inputs] = weights.ty.shape[..] else { return None };
        let taps = Vec::from_iter(weights.data.chunks_exact(inputs * weights.ty.element.bytes()));
        let tap = |at: usize| taps[at - at % (rows * columns) + at % rows * columns + at / rows % columns];
        let data = Vec::from_iter((0..taps.len()).flat_map(tap).copied()).into();
        let ty = TensorType { shape: vec![channels, columns, rows, inputs], ..weights.ty.clone() };
        Some(Self { weights: FilterWeights::Constant(Tensor { ty, data }), ..self.clone() })
    }

    /// The number of products that are summed into each accumulator.
    pub fn depth(&self) -> usize {
        self.weights.ty().shape[1..].iter().product()
    }

    /// The number of output channels in each group.
    pub fn group_outputs(&self) -> usize {
        self.weights.ty().shape[0] / self.groups
    }

    pub fn depth_multiplier(&self) -> Option<usize> {
        depth_multiplier(self.groups, self.weights.ty())
    }

    /// Each output channel's int8 weights. Returns `None` if they are computed.
    pub fn int8_rows(&self) -> Option<Vec<Vec<i8>>> {
        (0..self.weights.ty().shape[0]).map(|channel| self.int8_row(channel)).collect()
    }

    pub fn int8_row(&self, channel: usize) -> Option<Vec<i8>> {
        let row = &self.weights.constant()?.data[channel * self.depth()..][..self.depth()];
        Some(row.iter().map(|byte| byte.cast_signed()).collect())
    }

    /// For [`Numbers::INT8`], whether the sums that a tile gives are known to stay within these bounds.
    pub fn sums_stay_within(&self, bounds: &RangeInclusive<i32>) -> bool {
        let bias = |channel| self.biases.as_ref().map_or(0, |biases| biases.word(channel) as i32);
        let stays = |(channel, weights)| {
            let range = Channel { products: Products::Known(weights), bias: bias(channel) }.range();
            range.is_some_and(|range| bounds.contains(range.start()) && bounds.contains(range.end()))
        };
        self.int8_rows().is_some_and(|rows| rows.into_iter().enumerate().all(stays))
    }
}

/// The epilogue of a filter with [`Numbers::INT8`], if any rescaling has an exact 32-bit form. It may change the
/// channels, but not their results.
fn int8_epilogue(
    machine: &Machine,
    channels: &mut [Channel],
    finish: &Finish,
    output: &TensorType,
) -> Option<Epilogue> {
    match finish {
        Finish::Rescale(_) if output.element != Element::I8 => Some(Epilogue::general(machine, finish, output, output)),
        Finish::Rescale(rescale) => {
            let encoding = Encoding { zero_point: output.zero_point(), clamp: rescale.clamp };
            let forms = if machine.saves_flash() { Forms::Stepwise } else { machine.profile.requantizers };
            let requantizer = quant::requantizer(channels, rescale, encoding, forms)?;
            Some(Epilogue::requantizing(machine, requantizer, encoding, Element::I8))
        }
        Finish::Accumulator => Some(Epilogue::ACCUMULATORS),
        Finish::Float { .. } => unreachable!("the verifier gives a float result a float input"),
    }
}

/// Returns the number of output channels for each input channel, if a convolution is depthwise. That means that it has
/// several groups, each with one input channel.
pub fn depth_multiplier(groups: usize, weights: &TensorType) -> Option<usize> {
    (groups > 1 && weights.shape.last() == Some(&1)).then(|| weights.shape[0] / groups)
}

/// For each channel, a bound on the magnitude of its products' sum, for any int16 input.
fn largest_sums(input: &TensorType, weights: &Tensor) -> impl Iterator<Item = u64> {
    let (depth, largest_input) =
        (weights.ty.element_count() / weights.ty.shape[0], (1 << 15) + u64::from(input.zero_point().unsigned_abs()));
    let magnitude = |at: usize| weights.word(at).abs_diff(weights.ty.zero_point().into());
    (0..weights.ty.shape[0])
        .map(move |row| (row * depth..(row + 1) * depth).map(magnitude).sum::<u64>() * largest_input)
}
