//! Real transforms of int16 and int32, bit for bit as the Signal library gives them.
//!
//! Numbers are fixed-point fractions in [-1, 1). Every stage divides by its radix, every product is rounded, and sums
//! wrap. So the result depends on the order of the stages and on the grouping of the terms.

use std::f64::consts::{PI, TAU};

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, ValueId};

use crate::compose::Composer;
use crate::compose::fft::stages::{Bins, Complex, radices, sums_and_differences};
use crate::error::Result;

/// The real FFT, from `[rows, len]` to `[rows, len / 2 + 1, 2]`.
pub(super) fn forward(composer: &mut Composer, signal: ValueId) -> Result<ValueId> {
    let [rows, len] = [0, 1].map(|axis| composer.ty(signal).shape[axis]);
    let plan = Plan::new(composer, composer.ty(signal).element, len, false)?;
    let pairs = composer.reshape(signal, vec![rows, plan.half, 2])?;
    let mixed = plan.transform(composer, pairs)?;
    composer.tensor(&[rows, plan.half + 1, 2], |at| {
        let (bin, is_mirror) = plan.lower_mirror(&at[1]);
        let [sum, twiddled] =
            plan.untangled(&bin, |bin| mixed.read(&at[0], bin)).map(|z| z.map(|x| x.to(Element::I32)));
        let twice = Complex::select(&is_mirror, &(&sum - &twiddled).conjugate(), &(&sum + &twiddled));
        let first = divided(&mixed.read(&at[0], &bin), 2);
        let edge = is_mirror.select(&(&first.re - &first.im), &first.re + &first.im);
        bin.equals(0).select(&at[2].equals(0).select(&edge, 0), (twice.part(&at[2]) >> 1).to(plan.element))
    })
}

/// The inverse real FFT, from `[rows, len / 2 + 1, 2]` to `[rows, len / 2, 2]`, which holds the samples in pairs.
pub(super) fn inverse(composer: &mut Composer, spectrum: ValueId, len: usize) -> Result<ValueId> {
    let spectrum = composer.source(spectrum);
    let plan = Plan::new(composer, spectrum.ty.element, len, true)?;
    let shape = [spectrum.ty.shape[0], plan.half, 2];
    let mixed = composer.tensor(&shape, |at| {
        let read = |bin: &Scalar| Complex::read(&spectrum, &[at[0].clone(), bin.clone()]);
        let (bin, is_mirror) = plan.lower_mirror(&at[1]);
        let [sum, twiddled] = plan.untangled(&bin, read);
        let inner = Complex::select(&is_mirror, &(&sum - &twiddled).conjugate(), &(&sum + &twiddled));
        let [first, last] = [0, plan.half].map(|bin| read(&Scalar::int(bin)).re);
        let edge = divided(&Complex { re: &first + &last, im: first - last }, 2);
        Complex::select(&bin.equals(0), &edge, &inner).part(&at[2])
    })?;
    let pairs = plan.transform(composer, mixed)?;
    composer.tensor(&shape, |at| pairs.read(&at[0], &at[1]).part(&at[2]))
}

/// A real transform is a complex one of half the length, whose bins are mixed with their mirror images.
struct Plan {
    element: Element,
    half: usize,
    is_inverse: bool,
    /// The twiddle factors of the complex transform.
    twiddles: Source,
    /// For each bin up to a quarter of the length, the twiddle factor of the odd samples' contribution.
    mixers: Source,
}

impl Plan {
    fn new(composer: &mut Composer, element: Element, len: usize, is_inverse: bool) -> Result<Self> {
        composer.check_fft_len(len)?;
        let half = len / 2;
        if len < 4 || !len.is_multiple_of(2) || radices(half).iter().any(|&radix| radix > 5) {
            return Err(composer.error(format!(
                "fft_length is {len}, but for {element} must be even and 4 or more, with no prime factor above 5"
            )));
        }
        let mut table = |count: usize, angle: &dyn Fn(f64) -> f64| {
            let sign = if is_inverse { 1.0 } else { -1.0 };
            let points = (0..count).map(|at| (sign * angle(at as f64)).sin_cos());
            let fraction = |part: f64| (one(element) as f64 * part + 0.5).floor() as i64;
            let table = composer.integers(element, points.flat_map(|(sin, cos)| [cos, sin].map(fraction)))?;
            composer.reshape(table, vec![count, 2]).map(|table| composer.source(table))
        };
        let twiddles = table(half, &|power| TAU * power / half as f64)?;
        let mixers = table(half / 2 + 1, &|bin| PI * (bin / half as f64 + 0.5))?;
        Ok(Self { element, half, is_inverse, twiddles, mixers })
    }

    /// The lower of a bin and its mirror image, and whether the bin counts as the image.
    fn lower_mirror(&self, bin: &Scalar) -> (Scalar, Scalar) {
        (bin.min(Scalar::int(self.half) - bin), (bin * 2).at_least(self.half))
    }

    /// The sum of a bin and the conjugate of its mirror image, and their difference times a twiddle factor. Both are
    /// halved.
    fn untangled(&self, bin: &Scalar, read: impl Fn(&Scalar) -> Complex) -> [Complex; 2] {
        let [own, image] = [read(bin), read(&(Scalar::int(self.half) - bin)).conjugate()].map(|z| divided(&z, 2));
        [&own + &image, product(&(&own - &image), &Complex::read(&self.mixers, std::slice::from_ref(bin)))]
    }

    fn transform(&self, composer: &mut Composer, value: ValueId) -> Result<Bins> {
        let twiddle = |power: Scalar| Complex::read(&self.twiddles, &[power]);
        let mut radices = radices(self.half);
        radices.reverse();
        composer.fft_stages(value, &radices, |butterfly| {
            let radix = butterfly.radix;
            let term = |index: usize| {
                let input = divided(&butterfly.input(Scalar::int(index)), radix);
                if index == 0 { input } else { product(&input, &twiddle(&butterfly.power * index)) }
            };
            let root = |power: usize| twiddle(Scalar::int(power * self.half / radix));
            butterfly.pick(match &Vec::from_iter((0..radix).map(term))[..] {
                [a, b, c] => three_points([a, b, c], &root(1)),
                [a, b, c, d, e] => five_points([a, b, c, d, e], [&root(1), &root(2)]),
                terms => sums_and_differences(terms, self.is_inverse),
            })
        })
    }
}

fn three_points([a, b, c]: [&Complex; 3], root: &Complex) -> Vec<Complex> {
    let sum = b + c;
    let [second, third] = (a - &sum.map(|part| part >> 1)).plus_and_minus_i(&scaled(&(b - c), &root.im));
    vec![a + &sum, second, third]
}

fn five_points([a, b, c, d, e]: [&Complex; 5], [once, twice]: [&Complex; 2]) -> Vec<Complex> {
    let ([outer, inner], [outer_gap, inner_gap]) = ([b + e, c + d], [b - e, c - d]);
    let centre = |near: &Complex, far: &Complex| a + &(&scaled(&outer, &near.re) + &scaled(&inner, &far.re));
    let [second, fifth] =
        centre(once, twice).plus_and_minus_i(&(&scaled(&outer_gap, &once.im) + &scaled(&inner_gap, &twice.im)));
    let [third, fourth] =
        centre(twice, once).plus_and_minus_i(&(&scaled(&outer_gap, &twice.im) - &scaled(&inner_gap, &once.im)));
    vec![a + &(&outer + &inner), second, third, fourth, fifth]
}

/// The fixed-point fraction nearest to 1.
fn one(element: Element) -> i64 {
    (1 << (8 * element.bytes() - 1)) - 1
}

fn widened(x: &Scalar) -> Scalar {
    x.to(if x.element() == Element::I16 { Element::I32 } else { Element::I64 })
}

fn rounded(wide: &Scalar, element: Element) -> Scalar {
    let bits = 8 * element.bytes() - 1;
    ((wide + (1_i64 << (bits - 1))) >> bits).to(element)
}

fn scaled(z: &Complex, factor: &Scalar) -> Complex {
    z.map(|part| rounded(&(widened(part) * widened(factor)), part.element()))
}

fn divided(z: &Complex, divisor: usize) -> Complex {
    let element = z.re.element();
    scaled(z, &Scalar::of(element, one(element) / divisor as i64))
}

fn product(a: &Complex, b: &Complex) -> Complex {
    a.map(widened).times(&b.map(widened)).map(|wide| rounded(wide, a.re.element()))
}
