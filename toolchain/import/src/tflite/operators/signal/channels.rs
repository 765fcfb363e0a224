//! Conditions each of a filter bank's channels, in the Signal library's integer arithmetic.

use std::f64::consts::LN_2;

use tinsmith_graph::Element::{I16, I32, U16, U32, U64};
use tinsmith_graph::ValueId;
use tinsmith_graph::formula::Scalar;

use super::vector;
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::rule::MANY;

/// Spectral subtraction. Returns the channels minus a running estimate of their noise, and that estimate.
pub(super) fn subtract_noise(node: &mut Node) -> Result<Vec<Binding>> {
    let (signal, len) = vector(node, 0, U32)?;
    node.count_attribute("num_channels", len..=len)?;
    let factor = |name: &str| node.count_attribute(name, 0..=MANY);
    let [even, odd] = [
        [factor("smoothing")?, factor("one_minus_smoothing")?],
        [factor("alternate_smoothing")?, factor("alternate_one_minus_smoothing")?],
    ];
    let least_share = factor("min_signal_remaining")?;
    let extra_bits = node.count_attribute("smoothing_bits", 0..=31)?;
    let factor_bits = node.count_attribute("spectral_subtraction_bits", 0..=63)?;
    let is_clamped = node.flag_attribute("clamping")?;

    let state = node.filled_state(&signal.ty, 0)?;
    let before = node.read_state(state)?;
    let before = node.source(before);
    let precise = |at: &[Scalar]| signal.read(at) << extra_bits;
    let noise = node.formula(&signal.ty, |at| {
        let [new, old] = [0, 1].map(|which| (&at[0] & 1).equals(0).select(&Scalar::of(U32, even[which]), odd[which]));
        let total = even[0].saturating_add(even[1]).max(odd[0].saturating_add(odd[1]));
        let estimate = weighted_sum(&[[precise(at), new], [before.read(at), old]], total, factor_bits);
        if is_clamped { estimate.min(precise(at)) } else { estimate }
    })?;
    node.write_state(state, noise)?;
    let estimate = node.source(noise);
    let rest = node.formula(&signal.ty, |at| {
        let least = weighted_sum(&[[signal.read(at), Scalar::of(U32, least_share)]], least_share, factor_bits);
        ((precise(at) - estimate.read(at).min(precise(at))) >> extra_bits).max(least)
    })?;
    Ok(vec![Binding::Value(rest), Binding::Value(noise)])
}

/// Per-channel amplitude normalization: a gain that falls with the noise, then a soft threshold.
pub(super) fn normalize_gain(node: &mut Node) -> Result<ValueId> {
    /// The table has the gains at 0, 1 and 2, and a quadratic's three terms and a spare entry for each bit width from 2
    /// to 32.
    const TABLE_LEN: usize = 125;
    let [(signal, len), (noise, noise_len)] = [vector(node, 0, U32)?, vector(node, 1, U32)?];
    let ((table, table_len), shift) = (vector(node, 2, I16)?, node.count_attribute("snr_shift", 0..=63)?);
    if noise_len != len || table_len < TABLE_LEN {
        return Err(node.error(format!(
            "there are {noise_len} noise estimates and {table_len} gains, but there must be {len} and {TABLE_LEN}"
        )));
    }
    node.composer.tensor(&[len], |at| {
        let noise = noise.read(at);
        let (top_bit, position) = octave(&noise, 10);
        // 0 and 1 have no bits below their highest, so their curve is flat and only the constant term differs.
        let last = top_bit.max(1) * 4;
        let first = noise.less_than(2).select(&(noise.to(I32) & 1), &last - 2);
        let [constant, linear, square] = [first, &last - 1, last].map(|term| table.read(&[term]).to(I32));
        let curve = ((((square * &position) >> 5) + (linear << 5)) * &position + (1 << 14)) >> 15;
        let gain = (constant + curve).to(I16).to(I32);
        // The ratio has 12 bits of fraction, and the result 6: x^2 / 4 up to 2, and x - 1 from there.
        let ratio = amplified(&signal.read(at), &gain, shift);
        ratio.less_than(2 << 12).select(&((&ratio * &ratio) >> 20), (&ratio >> 6) - (1 << 6))
    })
}

pub(super) fn logarithm(node: &mut Node) -> Result<ValueId> {
    const ONE: f64 = 65536.0;
    const SEGMENTS: u32 = 128;
    let (signal, len) = vector(node, 0, U32)?;
    let correction = node.count_attribute("input_correction_bits", 0..=31)?;
    let scale = node.count_attribute("output_scale", 0..=MANY)?;
    // This is how far the binary logarithm lies above a straight line, over one octave.
    let bulge = |segment: u32| {
        let x = f64::from(segment) / f64::from(SEGMENTS);
        (((1.0 + x).log2() - x) * ONE).round() as u16
    };
    let bulges = node.composer.integers(U16, (0..=SEGMENTS).map(bulge))?;
    let bulges = node.source(bulges);
    node.composer.tensor(&[len], |at| {
        let number = signal.read(at) << correction;
        let (whole, fraction) = octave(&number, 16);
        let [from, to] = [0, 1].map(|end| bulges.read(&[(&fraction >> 9) + end]).to(I32));
        // The library divides by the octave's width here, where the segment's would be more exact.
        let binary = (whole << 16) + &fraction + &from + (((to - &from) * (&fraction & 511)) >> 16);
        let natural = binary.high_multiply(((LN_2 * ONE) as i32) << 15).to(U32);
        let scaled = (natural * scale + (1 << 15)) >> 16;
        number.greater_than(1).select(&scaled.min(i32::from(i16::MAX)), 0).to(I16)
    })
}

/// The position of a uint32's highest set bit, and the next `bits` bits below it, both as int32. The position for 0
/// is 31.
fn octave(number: &Scalar, bits: usize) -> (Scalar, Scalar) {
    let zeros = number.leading_zeros() & 31;
    (Scalar::int(31) - zeros.to(I32), (((number << zeros) << 1) >> (32 - bits)).to(I32))
}

/// The sum of products of uint32, shifted right by `bits` and wrapped to 32 bits. The second factors sum to at most
/// `total`.
///
/// Vector units and small cores have no 64-bit product, so where it is exact, the bits above and below the point are
/// multiplied apart.
fn weighted_sum(terms: &[[Scalar; 2]], total: usize, bits: usize) -> Scalar {
    let sum = |product: &dyn Fn(&[Scalar; 2]) -> Scalar| {
        terms.iter().map(product).reduce(|sum, term| sum + term).expect("there is a term")
    };
    if bits >= 32 || (total as u128) << bits > 1 << 32 {
        return (sum(&|[x, factor]| x.to(U64) * factor.to(U64)) >> bits).to(U32);
    }
    sum(&|[x, factor]| (x >> bits) * factor) + (sum(&|[x, factor]| (x & ((1_u32 << bits) - 1)) * factor) >> bits)
}

/// As [`weighted_sum`], for one int16 gain in an int32. The library reads a negative one as a uint32.
fn amplified(x: &Scalar, gain: &Scalar, bits: usize) -> Scalar {
    if bits > 16 {
        return weighted_sum(&[[x.clone(), gain.to(U32)]], u32::MAX as usize, bits);
    }
    let (x, whole) = (x.to(I32), (x >> bits).to(I32));
    (whole * gain + (((&x & ((1 << bits) - 1)) * gain) >> bits) + ((x << (32 - bits)) & (gain >> 31))).to(U32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_products_equal_wide_ones() {
        let numbers = [0, 1, 0x3fff, 0x4000, 0x1234_5678, 0x8000_0000, 0xdead_beef, u32::MAX];
        let mut composer = crate::compose::composer();
        let vector = composer.integers(U32, numbers).unwrap();
        let mut check = |found: &dyn Fn(&Scalar) -> Scalar, factor: u32, bits: usize| {
            let found = composer.map(&[vector], |x| found(&x[0])).unwrap();
            let found = composer.graph().constant(found).unwrap();
            let expected = numbers.map(|x| i64::from(((u64::from(x) * u64::from(factor)) >> bits) as u32));
            assert_eq!(Vec::from_iter(found.words()), expected, "times {factor}, shifted by {bits}");
        };
        for bits in [0, 1, 6, 14, 16, 17, 31, 32, 63] {
            for gain in [i16::MIN, -1, 0, 819, i16::MAX].map(i32::from) {
                check(&|x| amplified(x, &Scalar::int(gain), bits), gain.cast_unsigned(), bits);
            }
            for total in [0, 2, 3, 1 << 15, (1 << 15) + 1, 1 << 18, (1 << 18) + 1, u32::MAX] {
                let terms = |x: &Scalar| [total / 2, total - total / 2].map(|part| [x.clone(), Scalar::of(U32, part)]);
                check(&|x| weighted_sum(&terms(x), total as usize, bits), total, bits);
            }
        }
    }
}
