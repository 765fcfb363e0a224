//! Conditions each of a filter bank's channels, in the Signal library's integer arithmetic.

use std::f64::consts::LN_2;

use tinsmith_graph::Element::{I16, I32, U16, U32, U64};
use tinsmith_graph::formula::{IntoScalar, Scalar};
use tinsmith_graph::{Element, ValueId};

use super::vector;
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::rule::MANY;

/// Spectral subtraction. Returns the channels minus a running estimate of their noise, and that estimate.
pub(super) fn subtract_noise(node: &mut Node) -> Result<Vec<Binding>> {
    let (signal, len) = vector(node, 0, U32)?;
    node.count_attribute("num_channels", len..=len)?;
    let factor = |name: &str| node.count_attribute(name, 0..=MANY).map(|factor| Scalar::of(U32, factor));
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
        let [new, old] = [0, 1].map(|which| (&at[0] & 1).equals(0).select(&even[which], &odd[which]));
        let estimate =
            ((wide_product(&precise(at), &new) + wide_product(&before.read(at), &old)) >> factor_bits).to(U32);
        if is_clamped { estimate.min(precise(at)) } else { estimate }
    })?;
    node.write_state(state, noise)?;
    let estimate = node.source(noise);
    let rest = node.formula(&signal.ty, |at| {
        let least = (wide_product(&signal.read(at), &least_share) >> factor_bits).to(U32);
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
        let [constant, linear, square] = [-2, -1, 0].map(|term| table.read(&[&top_bit * 4 + term]).to(I32));
        let curve = ((((square * &position) >> 5) + (linear << 5)) * &position + (1 << 14)) >> 15;
        let gain = noise.at_most(2).select(&table.read(&[noise.to(I32)]), (constant + curve).to(I16));
        // The ratio has 12 bits of fraction, and the result 6: x^2 / 4 up to 2, and x - 1 from there.
        let ratio = (wide_product(&signal.read(at), &gain.to(U32)) >> shift).to(U32);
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
        let natural = scaled(&binary, U64, (LN_2 * ONE) as u32);
        number.greater_than(1).select(&scaled(&natural, U32, scale).min(i32::from(i16::MAX)), 0).to(I16)
    })
}

/// The position of a uint32's highest set bit, and the next `bits` bits below it, both as int32.
fn octave(number: &Scalar, bits: usize) -> (Scalar, Scalar) {
    let zeros = number.leading_zeros();
    (Scalar::int(31) - zeros.to(I32), (((number << zeros) << 1) >> (32 - bits)).to(I32))
}

fn wide_product(a: &Scalar, b: &Scalar) -> Scalar {
    a.to(U64) * b.to(U64)
}

/// Multiplies by a factor with 16 fractional bits, and rounds. The product is computed in `element`, and may wrap.
fn scaled(number: &Scalar, element: Element, factor: impl IntoScalar) -> Scalar {
    (number.to(element) * factor + (1 << 15)) >> 16
}
