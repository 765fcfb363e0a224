//! Real transforms of int16 and int32, bit for bit as TFLite Micro's Signal library gives them.
//!
//! Numbers are fixed-point fractions in [-1, 1). Every stage divides by its radix, every product is rounded, and sums
//! wrap. So the result depends on the order of the stages and on the grouping of the terms.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Error, Fourier, ValueId};

use super::Plan;
use super::stages::{Bins, Complex, sums_and_differences};
use crate::Composer;

impl<E: From<Error>> Composer<E> {
    pub(crate) fn fixed_fft(&mut self, value: ValueId, kind: Fourier) -> Result<ValueId, E> {
        let (plan, shape) = (Plan::new(kind, self.ty(value)), self.shape(value));
        let plan = plan.filter(|plan| plan.is_real).ok_or_else(|| self.error("there is no such integer transform"))?;
        let mut table = |count: usize, entry: fn(&Plan, usize) -> [i64; 2]| {
            let table = self.integers(plan.element, (0..count).flat_map(|at| entry(&plan, at)))?;
            self.reshape(table, vec![count, 2]).map(|table| self.source(table))
        };
        let (twiddles, mixers) = (table(plan.points, Plan::twiddle)?, table(plan.points / 2 + 1, Plan::mixer)?);
        let transform = Transform { plan, twiddles, mixers };
        let leading = &shape[..shape.len() - 1 - usize::from(plan.is_inverse)];
        let rows = leading.iter().product();
        let pairs = self.reshape(value, vec![rows, shape.iter().product::<usize>() / rows / 2, 2])?;
        let (result, row) = match plan.is_inverse {
            true => (transform.inverse(self, pairs)?, vec![2 * plan.points]),
            false => (transform.forward(self, pairs)?, vec![plan.points + 1, 2]),
        };
        self.reshape(result, [leading, &row].concat())
    }
}

struct Transform {
    plan: Plan,
    twiddles: Source,
    /// The [mixer](Plan::mixer) of each bin up to a quarter of the length.
    mixers: Source,
}

impl Transform {
    /// From `[rows, len / 2, 2]`, which holds the samples in pairs, to `[rows, len / 2 + 1, 2]`.
    fn forward<E: From<Error>>(&self, composer: &mut Composer<E>, pairs: ValueId) -> Result<ValueId, E> {
        let (rows, mixed) = (composer.ty(pairs).shape[0], self.stages(composer, pairs)?);
        composer.tensor(&[rows, self.plan.points + 1, 2], |at| {
            let (bin, is_mirror) = self.lower_mirror(&at[1]);
            let [sum, twiddled] =
                self.untangled(&bin, |bin| mixed.read(&at[0], bin)).map(|z| z.map(|x| x.to(Element::I32)));
            let twice = Complex::select(&is_mirror, &(&sum - &twiddled).conjugate(), &(&sum + &twiddled));
            let first = self.divided(&mixed.read(&at[0], &bin), 2);
            let edge = is_mirror.select(&(&first.re - &first.im), &first.re + &first.im);
            bin.equals(0).select(&at[2].equals(0).select(&edge, 0), (twice.part(&at[2]) >> 1).to(self.plan.element))
        })
    }

    /// Undoes [`Self::forward`], but for a scale.
    fn inverse<E: From<Error>>(&self, composer: &mut Composer<E>, spectrum: ValueId) -> Result<ValueId, E> {
        let spectrum = composer.source(spectrum);
        let shape = [spectrum.ty.shape[0], self.plan.points, 2];
        let mixed = composer.tensor(&shape, |at| {
            let read = |bin: &Scalar| Complex::read(&spectrum, &[at[0].clone(), bin.clone()]);
            let (bin, is_mirror) = self.lower_mirror(&at[1]);
            let [sum, twiddled] = self.untangled(&bin, read);
            let inner = Complex::select(&is_mirror, &(&sum - &twiddled).conjugate(), &(&sum + &twiddled));
            let [first, last] = [0, self.plan.points].map(|bin| read(&Scalar::int(bin)).re);
            let edge = self.divided(&Complex { re: &first + &last, im: first - last }, 2);
            Complex::select(&bin.equals(0), &edge, &inner).part(&at[2])
        })?;
        let pairs = self.stages(composer, mixed)?;
        composer.tensor(&shape, |at| pairs.read(&at[0], &at[1]).part(&at[2]))
    }

    /// The lower of a bin and its mirror image, and whether the bin counts as the image.
    fn lower_mirror(&self, bin: &Scalar) -> (Scalar, Scalar) {
        (bin.min(Scalar::int(self.plan.points) - bin), (bin * 2).at_least(self.plan.points))
    }

    /// The sum of a bin and the conjugate of its mirror image, and their difference times a twiddle factor. Both are
    /// halved.
    fn untangled(&self, bin: &Scalar, read: impl Fn(&Scalar) -> Complex) -> [Complex; 2] {
        let image = read(&(Scalar::int(self.plan.points) - bin)).conjugate();
        let [own, image] = [read(bin), image].map(|z| self.divided(&z, 2));
        [&own + &image, product(&(&own - &image), &Complex::read(&self.mixers, std::slice::from_ref(bin)))]
    }

    fn stages<E: From<Error>>(&self, composer: &mut Composer<E>, value: ValueId) -> Result<Bins, E> {
        let twiddle = |power: Scalar| Complex::read(&self.twiddles, &[power]);
        composer.fft_stages(value, &self.plan.radices(), |butterfly| {
            let radix = butterfly.radix;
            let term = |index: usize| {
                let input = self.divided(&butterfly.input(Scalar::int(index)), radix);
                if index == 0 { input } else { product(&input, &twiddle(&butterfly.power * index)) }
            };
            let root = |power: usize| twiddle(Scalar::int(power * self.plan.points / radix));
            butterfly.pick(match &Vec::from_iter((0..radix).map(term))[..] {
                [a, b, c] => three_points([a, b, c], &root(1)),
                [a, b, c, d, e] => five_points([a, b, c, d, e], [&root(1), &root(2)]),
                terms => sums_and_differences(terms, self.plan.is_inverse),
            })
        })
    }

    fn divided(&self, z: &Complex, divisor: usize) -> Complex {
        scaled(z, &Scalar::of(self.plan.element, self.plan.reciprocal(divisor)))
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

fn product(a: &Complex, b: &Complex) -> Complex {
    a.map(widened).times(&b.map(widened)).map(|wide| rounded(wide, a.re.element()))
}
