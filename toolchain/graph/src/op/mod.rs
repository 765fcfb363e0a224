//! The operator families and their attributes. The `reference` crate gives each its meaning.
//!
//! Importers turn scales into [`Multiplier`]s, because formats, and operators within one format, round them
//! differently. Zero points come from the operands' types. Operands and results are int8 unless said otherwise.

mod composite;
mod fault;
mod finish;
mod recurrent;
mod window;

pub use self::composite::{Aggregate, Composite, Fourier, Neighbours, Resize};
pub use self::fault::Fault;
pub use self::finish::{Clamp, Finish, Multiplier, Rescale, Rounding};
pub use self::recurrent::{Activation, Cell, Gate, Lstm, Recurrent};
pub use self::window::{Axis, Window};
use crate::formula::{Formula, Scheduled, Update};
use crate::{Region, StateId, TensorType};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Input `[N, H, W, C]`, constant weights `[O, KH, KW, C / groups]`, constant bias `[O]`.
    /// A depthwise convolution has `groups == C`.
    Conv(Conv),
    /// Input `[batch.., M, K]`, weights `[batch.., O, K]`, constant bias `[O]`; gives `[batch.., M, O]`. Unless
    /// both factors are int8 or float32, the weights must be a constant with no batch axes.
    MatMul(Finish),
    /// Input `[N, H, W, C]`. Padding is ignored, even in an average's divisor.
    Pool(Pool),
    Reduce(Reduce),
    /// Two inputs of one rank; an axis of size 1 broadcasts.
    Add(Add),
    /// An 8-bit input and a constant table of 256 one-byte results, indexed by the input's bits read as unsigned.
    Lookup,
    /// Converts float32 to int8, rounding halves away from zero and saturating.
    Quantize,
    /// Converts int8, uint8 or int16 to float32.
    Dequantize,
    /// Works along the last axis. It takes int8 and gives int8 or int16.
    Softmax(Softmax),
    /// A named operator on real numbers. It is expanded into the other families before lowering.
    Composite(Composite),
    /// Takes any number of operands. The result may have any shape, and has the formula's element type.
    Formula(Formula),
    Scheduled(Scheduled),
    Update(Update),
    /// Reinterprets a tensor of any element type under another shape or quantization.
    Reshape,
    /// Adds `(before, after)` elements on each axis, which hold the result's zero point. It takes any element type, but
    /// the zero point must be 0 for types wider than a byte.
    Pad(Vec<(usize, usize)>),
    /// Takes a strided slice of a tensor of any element type.
    Slice(Slice),
    /// Output axis `i` is input axis `order[i]`, where `order` is this list. It takes any element type.
    Transpose(Vec<usize>),
    /// Joins inputs along an axis by copying their bytes. They may have any element type, but all the same one.
    Concat(usize),
    /// No inputs; gives what the state holds.
    ReadState(StateId),
    /// One input, no outputs. Reads and writes of a state take effect in the order of their nodes.
    WriteState(StateId),
    /// A boolean scalar, no outputs. If it is false, the run goes on and then reports the fault.
    Require(Fault),
    /// Calls a user's function, with any operands and results. These calls are never reordered.
    External(External),
    /// The first operand is a boolean scalar, the condition. The rest are the inputs of either region.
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
    /// The operator's name in the text form.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Conv(_) => "conv",
            Self::MatMul(_) => "matmul",
            Self::Pool(Pool { kind: PoolKind::Average, .. }) => "average_pool",
            Self::Pool(Pool { kind: PoolKind::EvenAverage, .. }) => "even_average_pool",
            Self::Pool(Pool { kind: PoolKind::Sum(..), .. }) => "sum_pool",
            Self::Pool(Pool { kind: PoolKind::Max, .. }) => "max_pool",
            Self::Reduce(Reduce { kind: ReduceKind::Sum(..), .. }) => "sum",
            Self::Add(_) => "add",
            Self::Lookup => "lookup",
            Self::Quantize => "quantize",
            Self::Dequantize => "dequantize",
            Self::Softmax(_) => "softmax",
            Self::Composite(composite) => composite.name(),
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
            Self::Composite(Composite::Recurrent(_))
                | Self::ReadState(_)
                | Self::WriteState(_)
                | Self::Require(_)
                | Self::External(_)
                | Self::If { .. }
                | Self::While { .. }
        )
    }

    /// The epilogue, if this is a convolution or a matrix product.
    pub fn finish(&self) -> Option<&Finish> {
        if let Self::Conv(Conv { finish, .. }) | Self::MatMul(finish) = self { Some(finish) } else { None }
    }

    pub fn finish_mut(&mut self) -> Option<&mut Finish> {
        if let Self::Conv(Conv { finish, .. }) | Self::MatMul(finish) = self { Some(finish) } else { None }
    }

    /// The number of products in each sum of a convolution or a matrix product with these weights.
    pub fn depth(&self, weights: &TensorType) -> usize {
        let first_summed = if let Self::MatMul(_) = self { weights.shape.len() - 1 } else { 1 };
        weights.shape[first_summed..].iter().product()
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

/// A C function that the user supplies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct External {
    /// The function's name, which must be a C identifier.
    pub symbol: String,
    /// Opaque bytes that are passed to the function.
    pub options: Vec<u8>,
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
    /// Averages the stored integers, rounding halves away from zero.
    Average,
    /// Averages the stored integers minus their zero point, rounding halves to even, as ONNX does.
    EvenAverage,
    /// As [`ReduceKind::Sum`], for each window.
    Sum(Multiplier, Rounding),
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
    /// Subtracts the zero point from each element, sums and rescales. A mean has its divisor in the multiplier.
    Sum(Multiplier, Rounding),
}

/// The reduced axes stay, with size 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    pub kind: ReduceKind,
    /// The axes to reduce, in ascending order.
    pub axes: Vec<usize>,
}

/// Each input has its zero point subtracted, and is shifted left and multiplied. Their sum is then rescaled.
#[derive(Clone, Debug, PartialEq)]
pub struct Add {
    pub left_shift: u32,
    pub inputs: [Multiplier; 2],
    pub output: Multiplier,
    pub clamp: Clamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Softmax {
    /// Scales an element's distance below its row's maximum to the argument of `exp`, with 26 fractional bits.
    pub multiplier: Multiplier,
    /// Elements further than this below the maximum count as 0.
    pub radius: i32,
}

impl Softmax {
    /// The exponentials are summed in Q12.19. In a longer row the sum may saturate, and the rounding of its terms may
    /// move an 8-bit result by more than a step.
    pub const LONGEST_ROW: usize = 4095;

    /// The largest distance that any multiplier with this exponent scales to at most 31.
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
