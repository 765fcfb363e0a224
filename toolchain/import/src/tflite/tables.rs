//! The tables in which TFLite's functions of int16 interpolate.

use tinsmith_graph::Element::{I16, I32};
use tinsmith_graph::formula::{Scalar, Source};

use super::node::Node;
use crate::error::Result;

/// The logistic function and tanh on int16, which interpolate in one table of the logistic function of `i / 24`.
pub(super) struct Sigmoid(Source);

impl Sigmoid {
    /// The entries that are one greater in TFLite's table than the correctly rounded value.
    const RAISED: [u8; 44] = [
        4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39, 40, 41, 43, 44, 45, 46,
        49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255,
    ];

    pub fn new(node: &mut Node) -> Result<Self> {
        let entry = |at: u8| {
            (65536.0 / (1.0 + libm::exp(-f64::from(at) / 24.0))).round() as i64 + i64::from(Self::RAISED.contains(&at))
        };
        // The entries are stored less one half. The last is repeated, since interpolating at it reads one further.
        let table = node.composer.integers(I16, (0..=u8::MAX).chain([u8::MAX]).map(|at| entry(at) - 0x8000))?;
        Ok(Self(node.source(table)))
    }

    /// Interpolates the table at `|x|`, whose low `bits` bits are the fraction between two entries, but no further than
    /// the entry `last`. The result has `bits` extra fractional bits, and is inverted if `x` is negative.
    fn interpolate(&self, x: &Scalar, bits: i32, last: i32) -> Scalar {
        let size = x.abs().min(last << bits);
        let (at, fraction) = (&size >> bits, &size & ((1 << bits) - 1));
        let [low, high] = [0, 1].map(|next| self.0.read(&[&at + next]).to(I32));
        ((&low << bits) + fraction * (high - &low)) ^ (x >> 31)
    }

    /// The logistic function in Q0.15, for an int32 in which `3 * 4096` stands for 1.
    ///
    /// The runtimes saturate from entry 255 on, to the value of entry 254. All that lie between round alike.
    pub fn logistic(&self, x: &Scalar) -> Scalar {
        (self.interpolate(x, 9, 254) + ((1 << 24) + (1 << 9))) >> 10
    }

    /// The hyperbolic tangent, in the same formats as [`Self::logistic`].
    pub fn tanh(&self, x: &Scalar) -> Scalar {
        (self.interpolate(x, 8, 255) + (1 << 7)) >> 8
    }
}

/// A function of int16 as 513 samples, between which a lookup interpolates.
pub(super) struct Interpolated {
    samples: Source,
    /// An exact table for the range where interpolation is too coarse: its first argument, and the result for each
    /// argument from there.
    exact: Option<(i32, Source)>,
}

impl Interpolated {
    /// An error of up to this many steps, a sixteenth of an int8 step, is accepted as the table's rounding.
    const TOLERANCE: u16 = 16;

    /// Tabulates `function`. `from` is the argument's scale and zero point, and `to` is the result's scale.
    pub fn new(node: &mut Node, from: (f32, i32), to: f32, function: impl Fn(f32) -> f32) -> Result<Self> {
        node.spend(1 << 13)?;
        let samples = Self::samples(from, to, &function);
        let interpolated = |x: i32| {
            let [low, high] = [256, 257].map(|first| samples[((x >> 7) + first) as usize]);
            low.wrapping_add(((i32::from(high.wrapping_sub(low)) * (x & 0x7f) + 64) >> 7) as i16)
        };
        let right = |x: i32| (function(from.0 * (x - from.1) as f32) / to).round() as i16;
        let error = |x: i32| right(x).abs_diff(interpolated(x));
        // A logarithm or a reciprocal root bends too sharply near 0, as does any function where it saturates. A bend
        // causes error along the whole segment between two samples, so a few probes find the segments to search.
        let stretches = (-0x8000..0x8000).step_by(128).map(|start| start..start + 128);
        let bent = stretches.filter(|stretch| stretch.clone().step_by(14).any(|x| error(x) > Self::TOLERANCE / 2));
        let far = Vec::from_iter(bent.flatten().filter(|&x| error(x) > Self::TOLERANCE));
        let exact = match (far.first(), far.last()) {
            (Some(&first), Some(&last)) => {
                let result = |x| if error(x) > Self::TOLERANCE { right(x) } else { interpolated(x) };
                let table = node.composer.integers(I16, (first..=last).map(result))?;
                Some((first, node.source(table)))
            }
            _ => None,
        };
        let samples = node.composer.integers(I16, samples)?;
        Ok(Self { samples: node.source(samples), exact })
    }

    fn samples(from: (f32, i32), to: f32, function: impl Fn(f32) -> f32) -> Vec<i16> {
        let [first, last] = [-0x8000, 0x7fff].map(|stored| from.0 * (stored - from.1) as f32);
        let (step, steps_per_unit) = ((last - first) / 512.0, 65536.0 / (to * 32767.0 - to * -32768.0));
        let level = |x: f32| function(x) * steps_per_unit;
        // Each sample is biased by half of the error that interpolation would have in the middle of its segment.
        let sample = |at: u16| {
            let (x, next) = (first + f32::from(at) * step, first + f32::from(at + 1) * step);
            let error = ((level(next) + level(x).round()) / 2.0).round() - level(x + step / 2.0).round();
            level(x).round() - (error / 2.0).round()
        };
        (0..512).map(sample).chain([level(last).round()]).map(|sample| sample as i16).collect()
    }

    /// Evaluates the function at an int32 that is within int16's range.
    pub fn at(&self, x: &Scalar) -> Scalar {
        let [low, high] = [256, 257].map(|first| self.samples.read(&[(x >> 7) + first]).to(I32));
        let slope = (high - &low).to(I16).to(I32);
        let interpolated = (low + ((slope * (x & 0x7f) + 64) >> 7)).to(I16).to(I32);
        let Some((first, exact)) = &self.exact else { return interpolated };
        let at = x - *first;
        at.is_within(exact.ty.shape[0]).select(&exact.read(std::slice::from_ref(&at)).to(I32), interpolated)
    }
}
