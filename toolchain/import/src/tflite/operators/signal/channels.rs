//! Gathers energies into bands, and conditions each band, all in the Signal library's integer arithmetic.

use std::f64::consts::LN_2;

use tinsmith_graph::Element::{I16, I32, I64, U16, U32, U64};
use tinsmith_graph::formula::{IntoScalar, Scalar, Source};
use tinsmith_graph::{Element, ValueId};

use super::vector;
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::rule::MANY;

/// Neighbouring channels share a band: one sums it with the `weights`, and the next with the `unweights`.
pub(super) fn filter_bank(node: &mut Node) -> Result<ValueId> {
    let channels = node.count_attribute("num_channels", 1..=MANY)?;
    let (energies, bins) = vector(node, 0, U32)?;
    let [(weights, weight_count), (unweights, unweight_count)] = [vector(node, 1, I16)?, vector(node, 2, I16)?];
    let [first_bins, first_weights, widths] = [node.counts(3)?, node.counts(4)?, node.counts(5)?];
    let fits = |band: usize| {
        let width = *widths.get(band)?;
        Some(
            first_bins.get(band)? + width <= bins
                && first_weights.get(band)? + width <= weight_count.min(unweight_count),
        )
    };
    if let Some(band) = (0..=channels).find(|&band| fits(band) != Some(true)) {
        return Err(node.error(format!("band {band} is missing, or reaches past the {bins} bins or the weights")));
    }
    let widest = widths.into_iter().max().unwrap_or(0);
    let bands = [vector(node, 3, I16)?.0, vector(node, 4, I16)?.0, vector(node, 5, I16)?.0];
    let weighed = |band: Scalar, weights: &Source| {
        let [bin, weight, width] = bands.each_ref().map(|table| table.read(std::slice::from_ref(&band)).to(I32));
        Scalar::of(I64, 0).reduce(widest, |iteration, sum| {
            let weight = iteration.less_than(width).select(&weights.read(&[weight + iteration]), 0);
            sum + weight.to(I64) * energies.read(&[bin + iteration]).to(I64)
        })
    };
    node.composer.tensor(&[channels], |at| (weighed(at[0].clone(), &unweights) + weighed(&at[0] + 1, &weights)).to(U64))
}

pub(super) fn square_root(node: &mut Node) -> Result<ValueId> {
    let ((sums, len), (shift, ty)) = (vector(node, 0, U64)?, node.operand(1)?);
    if ty.element != I32 || ty.element_count() != 1 {
        return Err(node.error(format!("the shift is {ty}, but must be one int32")));
    }
    let shift = node.source(shift).read(&Scalar::indices(&ty.shape));
    node.composer.tensor(&[len], |at| {
        let sum = sums.read(at);
        // The root is capped, so that rounding up never takes it past 16 bits for a 32-bit number, or past 32 bits
        // otherwise.
        let most = (&sum >> 32).equals(0).select(&Scalar::of(U64, 0xffff), u32::MAX);
        nearest_root(sum).min(most).to(U32) >> shift.to(U32)
    })
}

/// The square root of a uint64, rounded to nearest. It is computed a bit at a time.
fn nearest_root(number: Scalar) -> Scalar {
    let ends = Scalar::reduce_all(32, &[number, Scalar::of(U64, 0), Scalar::of(U64, 1_i64 << 62)], |_, so_far| {
        let [rest, root, bit] = [0, 1, 2].map(|at| &so_far[at]);
        let fits = rest.at_least(root + bit);
        vec![fits.select(&(rest - (root + bit)), rest), (root >> 1) + fits.select(bit, 0), bit >> 2]
    });
    &ends[1] + ends[0].greater_than(&ends[1]).to(U64)
}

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
