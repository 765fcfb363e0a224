//! Operators on real numbers that keep their names until after quantization.
//!
//! Each has one expansion into simpler nodes, in the `compose` crate. That is its meaning, and what is compiled if
//! nothing replaces it. Operands and results are float32 unless said otherwise.

use super::{Axis, Recurrent};

#[derive(Clone, Debug, PartialEq)]
pub enum Composite {
    /// The softmax of `beta` times the input, over all of `axes` together.
    Softmax {
        axes: Vec<usize>,
        beta: f32,
    },
    LogSoftmax {
        axes: Vec<usize>,
    },
    /// Layer, instance or group normalisation if it is centred, and RMS normalisation if not. The operands are the
    /// input, then the gain and the bias if it has them. Those two broadcast.
    Normalize {
        axes: Vec<usize>,
        epsilon: f32,
        is_centred: bool,
        /// Whether a centred one's variance is `max(mean(x^2) - mean(x)^2, 0)`, which loses digits if the mean is large.
        is_one_pass: bool,
        has_gain: bool,
        has_bias: bool,
    },
    /// Divides by the L1 or L2 norm along an axis, or by `least_norm` if that is larger. A norm of 0 gives 0.
    LpNormalize {
        axis: usize,
        order: u8,
        least_norm: f32,
    },
    /// Local response normalisation: `x * (alpha * s + bias)^-beta`, where `s` is the sum of squares in a window.
    LocalResponse {
        window: Vec<Axis>,
        alpha: f32,
        beta: f32,
        bias: f32,
    },
    /// The reduced axes stay, with size 1.
    Reduce {
        axes: Vec<usize>,
        aggregate: Aggregate,
    },
    /// `window` has an [`Axis`] for each of the input's axes, and its padding adds no element. The result is clamped
    /// to `bounds`.
    Pool {
        window: Vec<Axis>,
        aggregate: Aggregate,
        bounds: [f32; 2],
    },
    Resize(Resize),
    /// `softmax(scale * q * k^T + mask) * v`, for `q` of `[.., M, D]`, `k` of `[.., N, D]` and `v` of `[.., N, E]`. The
    /// mask is an optional fourth operand. The leading axes broadcast.
    Attention {
        scale: f32,
        /// With a fill, the mask is boolean and is not added. The score is the fill wherever the mask is false.
        fill: Option<f32>,
    },
    Fourier(Fourier),
    /// A banded matrix product, from `[.., bins]` and weights `[bands, width]` to `[.., bands]`. Each band weighs the
    /// `width` bins from its start on. It also takes uint32 with int32 weights, and then gives uint64, which wraps.
    /// Whether a bin that is not finite reaches a band that gives it no weight is left open.
    FilterBank {
        starts: Vec<usize>,
    },
    Recurrent(Recurrent),
}

/// How a reduction or a pool combines its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregate {
    Sum {
        divisor: f32,
    },
    /// The sum over the number of elements, which leaves out any padding.
    Mean,
    /// The greatest element that is not NaN.
    Max,
    /// IEEE 754's maximum, in which NaN propagates and +0 is above -0.
    Maximum,
}

impl Aggregate {
    pub const SUM: Self = Self::Sum { divisor: 1.0 };
}

/// The importers work out where each output falls, since each format has its own rules for that.
#[derive(Clone, Debug, PartialEq)]
pub enum Resize {
    /// For each axis that changes, the input position that each output copies. It takes any element type.
    Nearest(Vec<(usize, Vec<i32>)>),
    /// Repeats each element in place, this many times on each axis. It takes any element type. Unlike
    /// [`Self::Nearest`], its expansion can be streamed, but cannot fuse into a formula that reads it.
    Repeat(Vec<usize>),
    /// Interpolates the rows and the columns of an `[N, H, W, C]` image in one pass.
    Bilinear([Vec<Neighbours>; 2]),
    /// Output `i` of an axis is a weighted sum of the inputs from `firsts[i]` on, with positions clamped to the axis.
    /// Every output has the same number of weights.
    Filter { axis: usize, firsts: Vec<i32>, weights: Vec<f32> },
}

/// The two input positions around an output, and the weight of the higher one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbours {
    pub low: i32,
    pub high: i32,
    pub share: f32,
}

/// A discrete Fourier transform of any length. A complex signal is `[.., n, 2]`: the real part, then the imaginary.
///
/// The real transforms also take int16 and int32, as fractions in [-1, 1). Then both directions divide by the length,
/// which must [suit them](Self::suits_integers).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fourier {
    Forward,
    /// Undoes [`Self::Forward`], so it divides by the length.
    Inverse,
    /// From `[.., n]` to `[.., n / 2 + 1, 2]`.
    Real,
    /// From `[.., bins, 2]` to `[.., len]`. Missing bins are zero, and spare ones are ignored.
    InverseReal {
        len: usize,
    },
}

impl Fourier {
    /// Whether a fixed-point transform can have this length: even, 4 or more, and with no prime factor above 5.
    pub fn suits_integers(len: usize) -> bool {
        let without = |mut rest: usize, prime: usize| {
            while rest.is_multiple_of(prime) {
                rest /= prime;
            }
            rest
        };
        len >= 4 && len.is_multiple_of(2) && [2, 3, 5].into_iter().fold(len, without) == 1
    }
}

impl Composite {
    /// The bounds of a pool that clamps nothing.
    pub const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

    /// The operator's name in the text form.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Softmax { .. } => "composite.softmax",
            Self::LogSoftmax { .. } => "composite.log_softmax",
            Self::Normalize { .. } => "composite.normalize",
            Self::LpNormalize { .. } => "composite.lp_normalize",
            Self::LocalResponse { .. } => "composite.local_response",
            Self::Reduce { .. } => "composite.reduce",
            Self::Pool { .. } => "composite.pool",
            Self::Resize(_) => "composite.resize",
            Self::Attention { .. } => "composite.attention",
            Self::Fourier(_) => "composite.fourier",
            Self::FilterBank { .. } => "composite.filter_bank",
            Self::Recurrent(_) => "composite.recurrent",
        }
    }

    /// The same operator on a tensor whose axis `order[i]` is this one's axis `i`, unless its axes have fixed places.
    pub fn on_axes(&self, order: &[usize]) -> Option<Self> {
        let mut moved = self.clone();
        match &mut moved {
            Self::Softmax { axes, .. }
            | Self::LogSoftmax { axes }
            | Self::Normalize { axes, .. }
            | Self::Reduce { axes, .. } => {
                axes.iter_mut().for_each(|axis| *axis = order[*axis]);
                axes.sort_unstable();
            }
            Self::LpNormalize { axis, .. } | Self::Resize(Resize::Filter { axis, .. }) => *axis = order[*axis],
            Self::LocalResponse { window, .. } | Self::Pool { window, .. } => {
                window.clone().into_iter().zip(order).for_each(|(axis, &to)| window[to] = axis);
            }
            Self::Resize(Resize::Nearest(axes)) => axes.iter_mut().for_each(|(axis, _)| *axis = order[*axis]),
            Self::Resize(Resize::Repeat(times)) => {
                times.clone().into_iter().zip(order).for_each(|(own, &to)| times[to] = own);
            }
            Self::Resize(Resize::Bilinear(_))
            | Self::Attention { .. }
            | Self::Fourier(_)
            | Self::FilterBank { .. }
            | Self::Recurrent(_) => {
                return None;
            }
        }
        Some(moved)
    }
}
