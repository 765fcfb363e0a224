//! The operator families and their attributes. The `reference` crate gives each its meaning.
//!
//! Importers turn scales into [`Multiplier`]s, because formats, and operators within one format, round them
//! differently. Zero points come from the operands' types. Operands and results are int8 unless said otherwise.

use std::ops::{Range, RangeInclusive};

use crate::formula::{Formula, Scheduled, Update};
use crate::{Element, Region, StateId};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Input `[N, H, W, C]`, constant weights `[O, KH, KW, C / groups]`, constant bias `[O]`.
    /// A depthwise convolution has `groups == C`.
    Conv(Conv),
    /// Input `[M, K]`, constant weights `[O, K]`, constant bias `[O]`; gives `[M, O]`.
    MatMul(Finish),
    /// Input `[N, H, W, C]`. Padding takes no part, not even in an average's divisor.
    Pool(Pool),
    Reduce(Reduce),
    /// Two inputs of one rank; an axis of size 1 broadcasts.
    Add(Add),
    /// An 8-bit input and a constant table of 256 one-byte results, indexed by the input's bits read as unsigned.
    Lookup,
    /// From float32 to int8, rounding halves away from zero and saturating.
    Quantize,
    /// From int8, uint8 or int16 to float32.
    Dequantize,
    /// Along the last axis, from int8 to int8 or int16.
    Softmax(Softmax),
    /// Any operands, or none. The result may have any shape, and has the formula's element.
    Formula(Formula),
    Scheduled(Scheduled),
    Update(Update),
    /// The same elements, of any type, under another shape or quantization.
    Reshape,
    /// Of any element. Adds `(before, after)` elements on each axis, which hold the result's zero point. That must be 0
    /// unless an element is one byte.
    Pad(Vec<(usize, usize)>),
    /// Of any element.
    Slice(Slice),
    /// Of any element. For each of the result's axes, the input's that it is.
    Transpose(Vec<usize>),
    /// Joins inputs of any one element along an axis, copying their bytes.
    Concat(usize),
    /// No inputs; gives what the state holds.
    ReadState(StateId),
    /// One input, no outputs. Reads and writes of a state take effect in the order of their nodes.
    WriteState(StateId),
    /// A boolean scalar, no outputs. If it is false, the run goes on and then reports the fault.
    Require(Fault),
    /// Any operands and results. Such calls keep their order.
    External(External),
    /// A boolean scalar, then the inputs of both regions.
    If {
        then: Region,
        otherwise: Region,
    },
    /// The inputs are carried through `body` while `condition` gives true.
    While {
        condition: Region,
        body: Region,
    },
}

impl Op {
    /// As the text form spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Conv(_) => "conv",
            Self::MatMul(_) => "matmul",
            Self::Pool(Pool { kind: PoolKind::Average, .. }) => "average_pool",
            Self::Pool(Pool { kind: PoolKind::Max, .. }) => "max_pool",
            Self::Reduce(Reduce { kind: ReduceKind::Sum(_), .. }) => "sum",
            Self::Add(_) => "add",
            Self::Lookup => "lookup",
            Self::Quantize => "quantize",
            Self::Dequantize => "dequantize",
            Self::Softmax(_) => "softmax",
            Self::Formula(_) => "formula",
            Self::Scheduled(_) => "scheduled",
            Self::Update(_) => "update",
            Self::Reshape => "reshape",
            Self::Pad(_) => "pad",
            Self::Slice(_) => "slice",
            Self::Transpose(_) => "transpose",
            Self::Concat(_) => "concat",
            Self::ReadState(_) => "read_state",
            Self::WriteState(_) => "write_state",
            Self::Require(_) => "require",
            Self::External(_) => "external",
            Self::If { .. } => "if",
            Self::While { .. } => "while",
        }
    }

    /// Whether the operator gives one result that depends on its operands alone, with no region and no state.
    pub fn is_pure(&self) -> bool {
        !matches!(
            self,
            Self::ReadState(_)
                | Self::WriteState(_)
                | Self::Require(_)
                | Self::External(_)
                | Self::If { .. }
                | Self::While { .. }
        )
    }

    /// Of a convolution or a matrix product.
    pub fn finish(&self) -> Option<&Finish> {
        if let Self::Conv(Conv { finish, .. }) | Self::MatMul(finish) = self { Some(finish) } else { None }
    }

    pub fn finish_mut(&mut self) -> Option<&mut Finish> {
        if let Self::Conv(Conv { finish, .. }) | Self::MatMul(finish) = self { Some(finish) } else { None }
    }

    pub fn regions(&self) -> Vec<&Region> {
        match self {
            Self::If { then, otherwise } => vec![then, otherwise],
            Self::While { condition, body } => vec![condition, body],
            _ => Vec::new(),
        }
    }

    pub fn regions_mut(&mut self) -> Vec<&mut Region> {
        match self {
            Self::If { then, otherwise } => vec![then, otherwise],
            Self::While { condition, body } => vec![condition, body],
            _ => Vec::new(),
        }
    }
}

/// A C function of the user's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct External {
    /// An identifier.
    pub symbol: String,
    /// Passed on as they are.
    pub options: Vec<u8>,
}

/// Why a run gave no valid outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Fault {
    #[error("an index is outside its axis")]
    IndexOutOfRange,
    #[error("an integer is divided by zero")]
    DivisionByZero,
    #[error("a value is outside those that its operator takes")]
    InvalidValue,
    #[error("a function of the program's own reported a failure")]
    ExternalFailed,
    #[error("a streaming model needs more inputs before its next output")]
    NotReady,
}

impl Fault {
    pub const ALL: [Self; 5] =
        [Self::IndexOutOfRange, Self::DivisionByZero, Self::InvalidValue, Self::ExternalFailed, Self::NotReady];

    /// What `run` returns. Firmware depends on these numbers.
    pub fn status(self) -> i32 {
        match self {
            Self::IndexOutOfRange => 1,
            Self::DivisionByZero => 2,
            Self::InvalidValue => 3,
            Self::ExternalFailed => 4,
            Self::NotReady => 5,
        }
    }

    pub fn of_status(status: i32) -> Option<Self> {
        Self::ALL.into_iter().find(|fault| fault.status() == status)
    }

    /// As the text form and the header spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::IndexOutOfRange => "index_out_of_range",
            Self::DivisionByZero => "division_by_zero",
            Self::InvalidValue => "invalid_value",
            Self::ExternalFailed => "external_failed",
            Self::NotReady => "not_ready",
        }
    }
}

/// The real number `mantissa * 2^(exponent - 31)`, with `mantissa >= 0` and `exponent` in `-31..=30`.
///
/// It applies with [`Rounding::Twice`], unless an operator says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Multiplier {
    pub mantissa: i32,
    pub exponent: i32,
}

/// Inclusive bounds on a stored result: its type's range, narrowed by a fused activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Clamp {
    pub min: i32,
    pub max: i32,
}

impl Clamp {
    /// All of int8: no fused activation.
    pub const INT8: Self = Self { min: i8::MIN as i32, max: i8::MAX as i32 };

    /// All of an integer element, as far as an int32 reaches.
    pub fn of(element: Element) -> Self {
        let (min, max) = element.range().map_or((i64::MIN, i64::MAX), RangeInclusive::into_inner);
        Self { min: min.try_into().unwrap_or(i32::MIN), max: max.try_into().unwrap_or(i32::MAX) }
    }
}

/// What becomes of a sum of products and its bias, and so which elements take part.
///
/// Integer inputs and weights count less their zero points. The weights are int8, and the sum wraps as the bias's
/// element does: int32, or for int16 inputs int64 too.
#[derive(Clone, Debug, PartialEq)]
pub enum Finish {
    /// Gives the input's element, int8 or int16.
    Rescale(Rescale),
    /// Gives the sum itself.
    Accumulator,
    /// Clamps a float32. The weights are float32, or int8 with a scale for each output channel. The products are
    /// summed in any order.
    Float { min: f32, max: f32 },
}

impl Finish {
    pub const FLOAT: Self = Self::Float { min: f32::NEG_INFINITY, max: f32::INFINITY };
}

/// How a [`Multiplier`] applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// As in TFLite: the product's high half with halves upwards, then the shift with halves away from zero.
    Twice,
    /// As in TFLite for a 64-bit sum: the mantissa is rounded to 16 bits, and the product with halves upwards.
    Wide,
    /// As in ONNX: the exact product, with halves to even.
    Once,
}

impl Rounding {
    pub const ALL: [Self; 3] = [Self::Twice, Self::Wide, Self::Once];

    pub fn name(self) -> &'static str {
        match self {
            Self::Twice => "twice",
            Self::Wide => "wide",
            Self::Once => "once",
        }
    }
}

/// Takes an accumulator to the result's type: multiply, add the zero point, clamp.
#[derive(Clone, Debug, PartialEq)]
pub struct Rescale {
    /// One for each output channel.
    pub multipliers: Vec<Multiplier>,
    pub rounding: Rounding,
    pub clamp: Clamp,
}

/// How a window moves along one spatial axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad_before: usize,
    pub pad_after: usize,
}

impl Axis {
    /// A window of one element that visits them all.
    pub const POINT: Self = Self { size: 1, stride: 1, dilation: 1, pad_before: 0, pad_after: 0 };

    /// The distance from the first tap to the last, inclusive.
    pub fn span(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    pub fn output_len(&self, input_len: usize) -> usize {
        (self.pad_before + input_len + self.pad_after).checked_sub(self.span()).map_or(0, |room| room / self.stride + 1)
    }

    /// With the least padding that gives `input_len / stride` outputs, rounded up. An odd element goes after.
    pub fn padded_same(self, input_len: usize) -> Self {
        let covered = (input_len.div_ceil(self.stride) - 1) * self.stride + self.span();
        let padding = covered.saturating_sub(input_len);
        Self { pad_before: padding / 2, pad_after: padding.div_ceil(2), ..self }
    }

    /// The same taps, with a stride or a dilation that is never taken made as small as it can be. Neither then
    /// exceeds the padded input, as the verifier asks.
    pub fn normalized(self, input_len: usize) -> Self {
        let positions = Self { stride: 1, ..self }.output_len(input_len).max(1);
        Self { stride: self.stride.min(positions), dilation: if self.size > 1 { self.dilation } else { 1 }, ..self }
    }

    /// Where a tap of an output's window falls, or `None` in the padding.
    pub fn source(&self, output: usize, tap: usize, input_len: usize) -> Option<usize> {
        (output * self.stride + tap * self.dilation).checked_sub(self.pad_before).filter(|&at| at < input_len)
    }

    /// The outputs whose windows touch no padding.
    pub fn interior(&self, input_len: usize) -> Range<usize> {
        let start = self.pad_before.div_ceil(self.stride).min(self.output_len(input_len));
        start..Self { pad_after: 0, ..*self }.output_len(input_len).max(start)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub rows: Axis,
    pub columns: Axis,
}

/// Padding holds the input's zero point.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    pub window: Window,
    pub groups: usize,
    pub finish: Finish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    /// Of the stored integers, rounding halves away from zero.
    Average,
    Max,
}

/// The window has no dilation, and always holds an element of the input.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub kind: PoolKind,
    pub window: Window,
    pub clamp: Clamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReduceKind {
    /// The sum of the elements less their zero point, rescaled. A mean has its divisor in the multiplier.
    Sum(Multiplier),
}

/// The reduced axes stay, with size 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    pub kind: ReduceKind,
    /// Ascending.
    pub axes: Vec<usize>,
}

/// Each input, less its zero point, is shifted left and multiplied; their sum is rescaled.
#[derive(Clone, Debug, PartialEq)]
pub struct Add {
    pub left_shift: u32,
    pub inputs: [Multiplier; 2],
    pub output: Multiplier,
    pub clamp: Clamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Softmax {
    /// Takes an element's distance from its row's maximum to the exponent, with 26 fractional bits.
    pub multiplier: Multiplier,
    /// Elements further than this below the maximum count as 0.
    pub radius: i32,
}

impl Softmax {
    /// The furthest distance that a multiplier of this exponent is sure to scale to at most 31.
    pub fn widest_radius(multiplier: Multiplier) -> i32 {
        (31 << 26) >> multiplier.exponent
    }
}

/// On each axis, the result's elements start at `starts` and are `steps` apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub starts: Vec<usize>,
    pub steps: Vec<isize>,
}
