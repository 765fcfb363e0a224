//! The expansions of the [Fourier transforms](Fourier).
//!
//! The time grows with the sum of the length's prime factors, so a length with a large one is slow. A transform
//! that has a [`Plan`] is compiled as one kernel, and only the interpreter runs its expansion.

mod fixed;
mod plan;
pub mod stages;

use std::f64::consts::TAU;

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Composite, Element, Error, Fourier, ValueId};

pub use self::plan::Plan;
use self::stages::{Bins, Butterfly, Complex, radices, sums_and_differences};
use crate::Composer;
use crate::limits::MAX_TRANSFORM_LEN;

impl<E: From<Error>> Composer<E> {
    pub fn fourier(&mut self, value: ValueId, kind: Fourier) -> Result<ValueId, E> {
        self.composite(Composite::Fourier(kind), &[value])
    }

    pub(crate) fn fft(&mut self, value: ValueId) -> Result<ValueId, E> {
        let (rows, _) = self.signal_rows(value, &[2])?;
        let bins = self.transform(rows, false)?;
        let spectrum = self.tensor(&self.shape(rows), |at| bins.read(&at[0], &at[1]).part(&at[2]))?;
        self.reshape(spectrum, self.shape(value))
    }

    pub(crate) fn inverse_fft(&mut self, value: ValueId) -> Result<ValueId, E> {
        let (rows, _) = self.signal_rows(value, &[2])?;
        let (shape, sums) = (self.shape(rows), self.transform(rows, true)?);
        let signal = self.tensor(&shape, |at| sums.read(&at[0], &at[1]).part(&at[2]) * (shape[1] as f32).recip())?;
        self.reshape(signal, self.shape(value))
    }

    pub(crate) fn real_fft(&mut self, value: ValueId) -> Result<ValueId, E> {
        let (rows, leading) = self.signal_rows(value, &[])?;
        let signal = self.source(rows);
        let [count, len] = [0, 1].map(|axis| signal.ty.shape[axis]);
        let half = len / 2;
        let spectrum = if len.is_multiple_of(2) {
            // Packing even samples as real parts and odd ones as imaginary halves the work. The two spectra are then
            // separated.
            let pairs = self.reshape(rows, vec![count, half, 2])?;
            let (mixed, twiddles) = (self.transform(pairs, false)?, self.twiddles(half + 1, len, false)?);
            self.tensor(&[count, half + 1, 2], |at| {
                let bin = |bin: Scalar| mixed.read(&at[0], &bin.less_than(half).select(&bin, 0));
                let (own, mirror) = (bin(at[1].clone()), bin(Scalar::int(half) - &at[1]).conjugate());
                let odd = (&own - &mirror).times(&Complex::read(&twiddles, &at[1..2]));
                let [_, twice] = (&own + &mirror).plus_and_minus_i(&odd);
                twice.part(&at[2]) * 0.5
            })?
        } else {
            let complex = self.tensor(&[count, len, 2], |at| at[2].equals(0).select(&signal.read(&at[..2]), 0))?;
            let bins = self.transform(complex, false)?;
            self.tensor(&[count, half + 1, 2], |at| bins.read(&at[0], &at[1]).part(&at[2]))?
        };
        self.reshape(spectrum, [&leading[..], &[half + 1, 2]].concat())
    }

    pub(crate) fn inverse_real_fft(&mut self, value: ValueId, len: usize) -> Result<ValueId, E> {
        let (rows, leading) = self.signal_rows(value, &[2])?;
        let half = self.source(rows);
        let [count, bins] = [0, 1].map(|axis| half.ty.shape[axis]);
        self.check_fft_len(len)?;
        let whole = self.tensor(&[count, len, 2], |at| {
            let bin = at[1].min(Scalar::int(len) - &at[1]);
            let stored = Complex::read(&half, &[at[0].clone(), bin.clone()]);
            let mirrored = Complex::select(&bin.less_than(&at[1]), &stored.conjugate(), &stored);
            bin.less_than(bins).select(&mirrored.part(&at[2]), 0)
        })?;
        let sums = self.transform(whole, true)?;
        let signal = self.tensor(&[count, len], |at| sums.read(&at[0], &at[1]).re * (len as f32).recip())?;
        self.reshape(signal, [&leading[..], &[len]].concat())
    }

    pub fn check_fft_len(&self, len: usize) -> Result<(), E> {
        if (1..=MAX_TRANSFORM_LEN).contains(&len) {
            return Ok(());
        }
        Err(self.error(format!("the transform's length is {len}, but must be from 1 to {MAX_TRANSFORM_LEN}")))
    }

    /// Flattens `[.., n, parts..]` to `[rows, n, parts..]`. Also returns the leading axes that were flattened.
    fn signal_rows(&mut self, value: ValueId, parts: &[usize]) -> Result<(ValueId, Vec<usize>), E> {
        let ty = self.ty(value).clone();
        let split = ty.shape.strip_suffix(parts).and_then(<[usize]>::split_last);
        let Some((&len, leading)) = split.filter(|_| ty.element == Element::F32) else {
            let kind = if parts.is_empty() { "real" } else { "complex" };
            return Err(self.error(format!("a transform takes {kind} float32 signals, not {ty}")));
        };
        self.check_fft_len(len)?;
        Ok((self.reshape(value, [&[leading.iter().product(), len], parts].concat())?, leading.to_vec()))
    }

    /// The twiddle factors: the first `count` powers of the `len`th root of unity.
    fn twiddles(&mut self, count: usize, len: usize, is_inverse: bool) -> Result<Source, E> {
        let circle = if is_inverse { TAU } else { -TAU };
        let powers = (0..count).map(|power| (circle * power as f64 / len as f64).sin_cos());
        let table = self.floats(powers.flat_map(|(sin, cos)| [cos as f32, sin as f32]))?;
        let table = self.reshape(table, vec![count, 2])?;
        Ok(self.source(table))
    }

    /// The unscaled transform of a `[rows, n, 2]` tensor.
    fn transform(&mut self, value: ValueId, is_inverse: bool) -> Result<Bins, E> {
        let len = self.ty(value).shape[1];
        let twiddles = self.twiddles(len, len, is_inverse)?;
        self.fft_stages(value, &radices(len), |butterfly @ Butterfly { radix, power, output, .. }| {
            let twiddled = |index, power| butterfly.input(index).times(&Complex::read(&twiddles, &[power]));
            let first = butterfly.input(Scalar::int(0));
            if radix.is_power_of_two() {
                // In the first stage, every twiddle factor is 1.
                let term = |index: usize| match power.as_literal() {
                    Some(0) => butterfly.input(Scalar::int(index)),
                    _ => twiddled(Scalar::int(index), power * index),
                };
                let terms = Vec::from_iter([first].into_iter().chain((1..*radix).map(term)));
                return butterfly.pick(sums_and_differences(&terms, is_inverse));
            }
            let step = power + output * (len / radix);
            let sums = Scalar::reduce_all(radix - 1, &[first.re, first.im, step.clone()], |iteration, so_far| {
                let (term, next) = (twiddled(iteration + 1, so_far[2].clone()), &so_far[2] + &step);
                vec![&so_far[0] + term.re, &so_far[1] + term.im, next.less_than(len).select(&next, &next - len)]
            });
            Complex { re: sums[0].clone(), im: sums[1].clone() }
        })
    }
}
