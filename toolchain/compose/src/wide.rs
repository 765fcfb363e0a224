//! Integer operations whose results fit their element type, but whose intermediate sums do not.

use tinsmith_graph::Element::{self, F32, I32, I64, U64};
use tinsmith_graph::formula::{Scalar, Source};

use crate::functions::{floor_div, floor_mod};
use crate::{Reducer, replaced};

const LOW_HALF: i64 = 0xffff_ffff;

/// Splits an integer into `high * 2^32 + low`, each an int64. Either half can be summed over a whole tensor without
/// overflow.
pub fn halves(x: &Scalar) -> [Scalar; 2] {
    let x = if x.element() == U64 { x.clone() } else { x.to(I64) };
    [(&x >> 32).to(I64), (&x & LOW_HALF).to(I64)]
}

/// Divides the sums of `count` numbers' [`halves`] by `count`. Gives the quotient, rounded down, and the remainder.
pub fn divide_halves([high, low]: &[Scalar; 2], count: &Scalar) -> [Scalar; 2] {
    let rest = (floor_mod(high, count) << 32) + low;
    [(floor_div(high, count) << 32) + &rest / count, &rest % count]
}

fn summed_halves(source: &Source, axes: &[usize], at: &[Scalar]) -> [Scalar; 2] {
    [0, 1].map(|half| Reducer::Sum.along(source, axes, at, |x| halves(&x)[half].clone()))
}

/// The mean along some axes, rounded towards zero.
pub(crate) fn mean(source: &Source, axes: &[usize], at: &[Scalar]) -> Scalar {
    let (element, count) = (source.ty.element, axes.iter().map(|&axis| source.ty.shape[axis]).product::<usize>());
    if element.bytes() < 8 {
        let fits_int32 = (count as u128) << (8 * element.bytes()) < 1 << 31;
        let sum = Reducer::Sum.along(source, axes, at, |x| x.to(if fits_int32 { I32 } else { I64 }));
        return (sum / count).to(element);
    }
    let [quotient, remainder] = divide_halves(&summed_halves(source, axes, at), &Scalar::of(I64, count));
    let quotient = quotient.to(element);
    &quotient + (quotient.less_than(0) & remainder.differs_from(0)).to(element)
}

/// The sum along some axes, worked out exactly and only then rounded to float32.
pub fn real_sum(source: &Source, axes: &[usize], at: &[Scalar]) -> Scalar {
    let [high, low] = summed_halves(source, axes, at);
    let high = high + (&low >> 32);
    let whole = (&high << 32) + (low & LOW_HALF);
    (&whole >> 32).equals(&high).select(&whole.to(F32), high.to(F32) * (1_u64 << 32) as f32)
}

/// The square of an integer, as the high and the low uint64 of 128 bits.
fn square(x: &Scalar) -> [Scalar; 2] {
    let size = if x.element().is_signed() { x.to(I64).abs().to(U64) } else { x.to(U64) };
    if x.element().bytes() < 8 {
        return [Scalar::of(U64, 0), &size * &size];
    }
    let (high, low) = (&size >> 32, &size & LOW_HALF);
    let cross = &high * &low;
    add(&[&high * &high, &low * &low], &[&cross >> 31, &cross << 33])
}

fn add(a: &[Scalar], b: &[Scalar]) -> [Scalar; 2] {
    let low = &a[1] + &b[1];
    [&a[0] + &b[0] + low.less_than(&b[1]).to(U64), low]
}

/// The integer square root of a 128-bit number, as this element type. It is found a bit at a time.
fn root(number: &[Scalar], element: Element) -> Scalar {
    let bits = 8 * element.bytes() - usize::from(element.is_signed());
    Scalar::of(element, 0).reduce(bits, |iteration, root| {
        let larger = root | (Scalar::of(element, 1) << (Scalar::int(bits - 1) - iteration).to(element));
        let [high, low] = square(&larger);
        (high.less_than(&number[0]) | (high.equals(&number[0]) & low.at_most(&number[1]))).select(&larger, root)
    })
}

/// The square root, rounded down. That of a negative number is 0.
pub fn square_root(x: &Scalar) -> Scalar {
    root(&[Scalar::of(U64, 0), x.max(0).to(U64)], x.element())
}

/// The square root of the sum of squares along some axes, rounded down.
pub fn euclidean_norm(source: &Source, axes: &[usize], at: &[Scalar]) -> Scalar {
    let (lens, zero) = (Vec::from_iter(axes.iter().map(|&axis| source.ty.shape[axis])), Scalar::of(U64, 0));
    let sum = Scalar::reduce_all_over(&lens, &[zero.clone(), zero], &mut |counters, sum| {
        add(sum, &square(&source.read(&replaced(at, axes, counters)))).into()
    });
    root(&sum, source.ty.element)
}
