//! What float and fixed-point transforms share: complex numbers, and a formula for each factor of the length.

use std::ops::{Add, Sub};

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Error, ValueId};

use crate::Composer;

#[derive(Clone)]
pub struct Complex {
    pub re: Scalar,
    pub im: Scalar,
}

impl Complex {
    /// Reads the real and the imaginary part from the last axis.
    pub fn read(source: &Source, at: &[Scalar]) -> Self {
        let [re, im] = [0, 1].map(|part| source.read(&[at, &[Scalar::int(part)]].concat()));
        Self { re, im }
    }

    pub fn part(&self, part: &Scalar) -> Scalar {
        part.equals(0).select(&self.re, &self.im)
    }

    pub fn map(&self, change: impl Fn(&Scalar) -> Scalar) -> Self {
        Self { re: change(&self.re), im: change(&self.im) }
    }

    pub fn conjugate(&self) -> Self {
        Self { re: self.re.clone(), im: -&self.im }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self { re: &self.re * &other.re - &self.im * &other.im, im: &self.re * &other.im + &self.im * &other.re }
    }

    pub fn select(condition: &Scalar, then: &Self, otherwise: &Self) -> Self {
        Self { re: condition.select(&then.re, &otherwise.re), im: condition.select(&then.im, &otherwise.im) }
    }

    /// Returns `[self + i * other, self - i * other]`.
    pub fn plus_and_minus_i(&self, other: &Self) -> [Self; 2] {
        [
            Self { re: &self.re - &other.im, im: &self.im + &other.re },
            Self { re: &self.re + &other.im, im: &self.im - &other.re },
        ]
    }
}

impl Add for &Complex {
    type Output = Complex;

    fn add(self, other: Self) -> Complex {
        Complex { re: &self.re + &other.re, im: &self.im + &other.im }
    }
}

impl Sub for &Complex {
    type Output = Complex;

    fn sub(self, other: Self) -> Complex {
        Complex { re: &self.re - &other.re, im: &self.im - &other.im }
    }
}

/// The factors of a length: fours, then primes in ascending order.
pub fn radices(mut len: usize) -> Vec<usize> {
    let mut radices = Vec::new();
    for radix in [4].into_iter().chain(2..=len.isqrt()) {
        while len.is_multiple_of(radix) {
            radices.push(radix);
            len /= radix;
        }
    }
    radices.extend((len > 1).then_some(len));
    radices
}

/// The radix-2 or radix-4 butterfly, which needs no multiplication.
pub fn sums_and_differences(terms: &[Complex], is_inverse: bool) -> Vec<Complex> {
    let [a, b, c, d] = terms else { return vec![&terms[0] + &terms[1], &terms[0] - &terms[1]] };
    let (even, odd, [plus, minus]) = (a + c, b + d, (a - c).plus_and_minus_i(&(b - d)));
    let [second, fourth] = if is_inverse { [plus, minus] } else { [minus, plus] };
    vec![&even + &odd, second, &even - &odd, fourth]
}

/// Merges one bin of each of `radix` short transforms into as many bins of a longer one.
pub struct Butterfly<'a> {
    pub radix: usize,
    /// The twiddle factor of input `j` is the whole transform's root of unity raised to `j * power`.
    pub power: Scalar,
    /// Which of the outputs is wanted.
    pub output: Scalar,
    read: &'a dyn Fn(Scalar) -> Complex,
}

impl Butterfly<'_> {
    pub fn input(&self, index: Scalar) -> Complex {
        (self.read)(index)
    }

    /// Selects the wanted output. All the outputs are computed only once, since the loop over them is the innermost.
    pub fn pick(&self, outputs: Vec<Complex>) -> Complex {
        let choose =
            |rest, (index, output): (usize, &Complex)| Complex::select(&self.output.equals(index), output, &rest);
        outputs.iter().enumerate().skip(1).fold(outputs[0].clone(), choose)
    }
}

/// Spectra in the layout that the last stage leaves: `[rows, len / radix, radix, 2]`.
pub struct Bins(Source);

impl Bins {
    pub fn read(&self, row: &Scalar, bin: &Scalar) -> Complex {
        let butterflies = self.0.ty.shape[1];
        Complex::read(&self.0, &[row.clone(), bin % butterflies, bin / butterflies])
    }
}

impl<E: From<Error>> Composer<E> {
    /// Transforms `[rows, len, 2]` with Stockham's decimation-in-time algorithm, which needs no digit reversal.
    pub(super) fn fft_stages(
        &mut self,
        mut value: ValueId,
        radices: &[usize],
        butterfly: impl Fn(&Butterfly) -> Complex,
    ) -> Result<Bins, E> {
        let [rows, mut left] = [0, 1].map(|axis| self.ty(value).shape[axis]);
        // The value holds `high * low` bins of each of `left` interleaved subsequences, as `[rows, low, left, high, 2]`.
        let (mut high, mut low) = (1, 1);
        for &radix in radices {
            left /= radix;
            let inputs = self.reshape(value, vec![rows, low, radix, left, high, 2])?;
            let inputs = self.source(inputs);
            value = self.tensor(&[rows, high, low, left, radix, 2], |at| {
                let read = &|index| {
                    Complex::read(&inputs, &[at[0].clone(), at[2].clone(), index, at[3].clone(), at[1].clone()])
                };
                let power = (&at[1] * low + &at[2]) * left;
                butterfly(&Butterfly { radix, power, output: at[4].clone(), read }).part(&at[5])
            })?;
            // An odd radix sums products in a loop, but a transform counts no MACs, whatever its length.
            self.with_macs(value, &[&[0]]);
            (high, low) = (radix, high * low);
        }
        let bins = self.reshape(value, vec![rows, low, high, 2])?;
        Ok(Bins(self.source(bins)))
    }
}
