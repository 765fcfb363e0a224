//! The tables in which TFLite's functions of int16 interpolate.

use tinsmith_graph::Element::{I16, I32, U16};
use tinsmith_graph::formula::{Scalar, Source};

use super::node::Node;
use crate::error::Result;

/// The logistic function and tanh on int16, which interpolate in one table of the logistic function of `i / 24`.
pub(super) struct Sigmoid(Source);

impl Sigmoid {
    /// The entries that TFLite has one above the nearest.
    const RAISED: [u8; 44] = [
        4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39, 40, 41, 43, 44, 45, 46,
        49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255,
    ];

    pub fn new(node: &mut Node) -> Result<Self> {
        let entry = |at: u8| {
            (65536.0 / (1.0 + libm::exp(-f64::from(at) / 24.0))).round() as i64 + i64::from(Self::RAISED.contains(&at))
        };
        let table = node.composer.integers(U16, (0..=u8::MAX).map(entry))?;
        Ok(Self(node.source(table)))
    }

    /// At a magnitude with this many bits between two entries, and with as many more bits itself.
    fn interpolate(&self, x: &Scalar, bits: i32, limit: i32) -> Scalar {
        let (at, fraction) = (x.abs() >> bits, x.abs() & ((1 << bits) - 1));
        let [low, high] = [0, 1].map(|next| self.0.read(&[at.clamp(0, 254) + next]).to(I32));
        at.less_than(255).select(&((&low << bits) + fraction * (high - &low)), limit)
    }

    /// In Q0.15, for an int32 that has 3 * 4096 for 1.
    pub fn logistic(&self, x: &Scalar) -> Scalar {
        let level = self.interpolate(x, 9, 0x7fff << 10);
        (x.less_than(0).select(&(Scalar::int((1 << 25) - 1) - &level), &level) + (1 << 9)) >> 10
    }

    /// Likewise.
    pub fn tanh(&self, x: &Scalar) -> Scalar {
        let level = self.interpolate(x, 8, 0xffff << 8) - (1 << 23);
        ((&level ^ (x >> 31)) + (1 << 7)) >> 8
    }
}

/// A function of int16 as 513 samples, between which a lookup interpolates.
pub(super) struct Interpolated {
    samples: Source,
    /// The first argument of a stretch where interpolation is too coarse, and the result for each argument from there.
    exact: Option<(i32, Source)>,
}

impl Interpolated {
    /// An error of up to this many steps, a sixteenth of an int8's, counts as the table's rounding.
    const TOLERANCE: u16 = 16;

    /// `from` and `to` are the scale and the zero point of the argument, and the scale of the result.
    pub fn new(node: &mut Node, from: (f32, i32), to: f32, function: impl Fn(f32) -> f32) -> Result<Self> {
        node.spend(1 << 13)?;
        let samples = Self::samples(from, to, &function);
        let interpolated = |x: i32| {
            let [low, high] = [256, 257].map(|first| samples[((x >> 7) + first) as usize]);
            low.wrapping_add(((i32::from(high.wrapping_sub(low)) * (x & 0x7f) + 64) >> 7) as i16)
        };
        let right = |x: i32| (function(from.0 * (x - from.1) as f32) / to).round() as i16;
        let error = |x: i32| right(x).abs_diff(interpolated(x));
        // A logarithm or a reciprocal root bends too sharply near 0, as does any function where it saturates.
        // A bend shows along its whole stretch between two samples, so a few probes find the stretches to search.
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
        // Each sample takes half of the error that interpolation would have in the middle of its stretch.
        let sample = |at: u16| {
            let (x, next) = (first + f32::from(at) * step, first + f32::from(at + 1) * step);
            let error = ((level(next) + level(x).round()) / 2.0).round() - level(x + step / 2.0).round();
            level(x).round() - (error / 2.0).round()
        };
        (0..512).map(sample).chain([level(last).round()]).map(|sample| sample as i16).collect()
    }

    /// For an int32 within int16.
    pub fn at(&self, x: &Scalar) -> Scalar {
        let [low, high] = [256, 257].map(|first| self.samples.read(&[(x >> 7) + first]).to(I32));
        let slope = (high - &low).to(I16).to(I32);
        let interpolated = (low + ((slope * (x & 0x7f) + 64) >> 7)).to(I16).to(I32);
        let Some((first, exact)) = &self.exact else { return interpolated };
        let at = x - *first;
        at.is_within(exact.ty.shape[0]).select(&exact.read(std::slice::from_ref(&at)).to(I32), interpolated)
    }
}
