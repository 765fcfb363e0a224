//! The int16 softmax: the runtimes' arithmetic, and a finer one for the rows that theirs gets wrong.
//!
//! The runtimes hold each exponential in 15 bits, and never below 2/32767. In a long row with a peak, those errors add
//! up in the sum, and so lower the peak.

use tinsmith_graph::Element::{I16, I32, I64};
use tinsmith_graph::ValueId;
use tinsmith_graph::formula::{Scalar, Source};

use super::normalize::{row_sums, rows};
use crate::compose::Reducer;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::saturated_to_16_bits;
use crate::tflite::rescale::{multiplied, narrowed};
use crate::tflite::tables::Interpolated;

/// An error of up to this many steps in a row's largest result counts as rounding. It is 16 for each of the two tables,
/// as for the other int16 functions.
const TOLERANCE: i32 = 32;
/// The runtimes' 32-bit sum can hold this many exponentials.
const LONGEST_ROW: usize = 1 << 16;
/// The number of steps from the least int16 to the greatest.
const RANGE: f32 = 65535.0;

/// Whether the integer arithmetic can take rows of this length, with this beta.
pub(super) fn can_hold(len: usize, beta: f32) -> bool {
    len <= LONGEST_ROW && beta >= 0.0
}

/// Both the exponential, from -10 to 0, and the reciprocal of its sum come from tables.
pub(super) fn import(node: &mut Node, beta: f32) -> Result<ValueId> {
    let (input, ty, axis) = rows(node)?;
    let step = f64::from(node.scale(&ty)?) * f64::from(beta);
    let multiplier = node.multiplier(step / (10.0 / f64::from(RANGE)))?;
    let exp = Interpolated::new(node, (10.0 / RANGE, 0x7fff), 2.0 / RANGE, |x| libm::exp(x.into()) as f32)?;
    let reciprocal = Interpolated::new(node, (1.0 / RANGE, -0x8000), 2.0 / RANGE, |x| 1.0 / (1.0 + x))?;
    let quotient = |exp: &Scalar, sum: &Scalar| {
        let zeros = sum.leading_zeros();
        let fraction = (((sum.to(I64) << (&zeros - 1).to(I64)) + (1 << 13)) >> 14).to(I32) - (3 << 15);
        let shift = (Scalar::int(31) - zeros).to(I64);
        let product = exp.to(I64) * reciprocal.at(&saturated_to_16_bits(fraction)).to(I64);
        ((product + (Scalar::of(I64, 1) << (&shift - 1))) >> shift).clamp(0, 0x7fff).to(I16)
    };

    let max = node.reduce(input, &axis, Reducer::Max)?;
    let exps = node.map(&[input, max], |x| {
        let distance = narrowed(multiplied(&(x[0].to(I32) - x[1].to(I32)), 0xffff, multiplier));
        exp.at(&saturated_to_16_bits(distance + 0x7fff)).to(I16)
    })?;
    let sums = row_sums(node, &[exps], &axis, |x| x[0].to(I32))?;
    if largest_loss(ty.shape[axis[0]], step) <= f64::from(TOLERANCE) {
        return node.each(&[exps, sums], |x| quotient(&x[0], &x[1]));
    }

    let fine_exp = FineExp::new(node, step)?;
    let fine_sums = row_sums(node, &[input, max], &axis, |x| fine_exp.at(&x[0], &x[1]).to(I64))?;
    // This is a row's largest result in Q30, or 0 if the runtimes' result stands.
    let peaks = node.map(&[sums, fine_sums], |x| {
        let peak = (Scalar::literal(I64, 1 << 60) / &x[1]).to(I32);
        let error = quotient(&exp.at(&Scalar::int(0x7fff)), &x[0]).to(I32) - peak.rounding_shift(15);
        error.abs().greater_than(TOLERANCE).select(&peak, 0)
    })?;
    node.each(&[exps, sums, input, max, peaks], |x| {
        let fine = fine_exp.at(&x[2], &x[3]).high_multiply(&x[4]).rounding_shift(14).min(0x7fff);
        x[4].equals(0).select(&quotient(&x[0], &x[1]), fine.to(I16))
    })
}

/// The most steps that errors of 2 in the other exponentials can take from a row's largest result. A step of the input
/// lowers an exponent by `step`, so a small one leaves no room for a peak.
fn largest_loss(len: usize, step: f64) -> f64 {
    let others = len as f64 - 1.0;
    let least_sum = 1.0 + others * libm::exp(-step * f64::from(RANGE));
    2.0 * others / (least_sum * least_sum)
}

/// Exponentials in Q30, as the product of a table's entry for each byte of the distance from the row's maximum.
struct FineExp {
    high: Source,
    low: Source,
}

impl FineExp {
    fn new(node: &mut Node, step: f64) -> Result<Self> {
        let mut table = |step: f64, bits: u32| {
            let entry = |byte: i32| (libm::exp(-step * f64::from(byte)) * f64::from(1_u32 << bits)).round() as i32;
            node.composer.integers(I32, (0..256).map(entry)).map(|table| node.source(table))
        };
        Ok(Self { high: table(256.0 * step, 30)?, low: table(step, 31)? })
    }

    fn at(&self, x: &Scalar, max: &Scalar) -> Scalar {
        let distance = max.to(I32) - x.to(I32);
        self.high.read(&[&distance >> 8]).high_multiply(self.low.read(&[distance & 0xff]))
    }
}
