//! The stages and the constants of a transform that the Fourier kernel computes.

use std::f64::consts::{PI, TAU};

use tinsmith_graph::{Element, Fourier, TensorType};

use super::stages::radices;

/// A butterfly's code grows with the square of its radix, so a length with a larger prime factor is expanded.
const LARGEST_RADIX: usize = 7;

/// A complex transform, or a real one. That is a complex transform of half the length, whose bins are mixed with their
/// mirror images.
///
/// A fixed-point result depends on the order of the stages and on every bit of the constants, so the expansion and the
/// kernel both take them from here.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub element: Element,
    /// The length of the complex transform.
    pub points: usize,
    pub is_real: bool,
    pub is_inverse: bool,
}

impl Plan {
    /// Returns `None` for a transform that the kernel does not take. It takes every fixed-point one.
    pub fn new(kind: Fourier, input: &TensorType) -> Option<Self> {
        let (points, is_real, is_inverse) = match (kind, &input.shape[..]) {
            (Fourier::Forward, &[.., len, _]) => (len, false, false),
            (Fourier::Inverse, &[.., len, _]) => (len, false, true),
            (Fourier::Real, &[.., len]) if len.is_multiple_of(2) => (len / 2, true, false),
            (Fourier::InverseReal { len }, &[.., bins, _]) if len.is_multiple_of(2) && bins > len / 2 => {
                (len / 2, true, true)
            }
            _ => return None,
        };
        let has_stages = points > 1 && radices(points).iter().all(|&radix| radix <= LARGEST_RADIX);
        has_stages.then_some(Self { element: input.element, points, is_real, is_inverse })
    }

    /// The radix of each stage, in order: primes from the largest down, then fours.
    pub fn radices(&self) -> Vec<usize> {
        radices(self.points).into_iter().rev().collect()
    }

    /// A power of the complex transform's root of unity, as the [words](Element::word) of its two parts.
    pub fn twiddle(&self, power: usize) -> [i64; 2] {
        self.on_circle(TAU * power as f64 / self.points as f64)
    }

    /// The twiddle factor of the odd samples' contribution to a bin of a real transform.
    pub fn mixer(&self, bin: usize) -> [i64; 2] {
        self.on_circle(PI * (bin as f64 / self.points as f64 + 0.5))
    }

    /// The word to multiply by, in place of a division.
    pub fn reciprocal(&self, divisor: usize) -> i64 {
        match self.element {
            Element::F32 => (divisor as f32).recip().to_bits().into(),
            _ => self.one() / divisor as i64,
        }
    }

    /// The fixed-point fraction nearest to 1.
    fn one(&self) -> i64 {
        (1 << (8 * self.element.bytes() - 1)) - 1
    }

    fn on_circle(&self, angle: f64) -> [i64; 2] {
        let (sin, cos) = if self.is_inverse { angle } else { -angle }.sin_cos();
        [cos, sin].map(|part| match self.element {
            Element::F32 => (part as f32).to_bits().into(),
            _ => (self.one() as f64 * part + 0.5).floor() as i64,
        })
    }
}
