//! Operators that take samples to the energy of each frequency, and back. Complex numbers are pairs along the last
//! axis.

use tinsmith_graph::Element::{F32, I16, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Fourier, ValueId};

use super::vector;
use crate::compose::Padding;
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::operators::streams::Rows;
use crate::tflite::quantized::saturated_to_16_bits;
use crate::tflite::rule::MANY;

pub(super) fn window(node: &mut Node) -> Result<ValueId> {
    let ((input, ty), (weights, len)) = (node.operand(0)?, vector(node, 1, I16)?);
    let shift = node.count_attribute("shift", 0..=31)?;
    let frames = node.reshape(input, vec![ty.element_count() / len, len])?;
    let frames = node.source(frames);
    let product = |at: &[Scalar]| frames.read(at).to(I32) * weights.read(at).to(I32);
    let weighted = node.composer.tensor(&frames.ty.shape, |at| saturated_to_16_bits(product(at) >> shift).to(I16))?;
    node.reshape(weighted, ty.shape)
}

/// Shifts the samples left as far as they all fit, and gives the shift too.
pub(super) fn auto_scale(node: &mut Node) -> Result<Vec<Binding>> {
    let (samples, len) = vector(node, 0, I16)?;
    let shift = node.composer.tensor(&[], |_| {
        // The magnitude of -32768 wraps, and the next sample then replaces it.
        let peak = Scalar::int(0).reduce(len, |iteration, peak| {
            let sample = samples.read(std::slice::from_ref(iteration)).to(I32);
            sample
                .greater_than(peak)
                .select(&sample, (&sample + peak).less_than(0).select(&-&sample, peak).to(I16).to(I32))
        });
        peak.greater_than(0).select(&(peak.leading_zeros() - 17), 0)
    })?;
    // The mask changes nothing, but shows that the count is in range.
    let bits = (node.source(shift).read(&[]) & 15).to(I16);
    let scaled = node.composer.tensor(&[len], |at| samples.read(at) << bits)?;
    Ok(vec![Binding::Value(scaled), Binding::Value(shift)])
}

pub(super) fn transform(node: &mut Node) -> Result<ValueId> {
    node.check_element("T")?;
    let rows = Rows::new(node, 1)?;
    let len = node.count_attribute("fft_length", rows.len..=MANY)?;
    let (input, ty) = node.operand(0)?;
    let signal = if rows.count == 1 && rows.len < len && ty.element != F32 {
        // Unlike a pad, a concatenation lets the samples be written where the transform reads them.
        let last = ty.shape.len() - 1;
        let zeros = node.fill(&ty.with_shape([&ty.shape[..last], &[len - rows.len]].concat()), 0)?;
        node.concat(&[input, zeros], last)?
    } else {
        let zeros = Padding::Constant(Some(node.fill(&ty.with_shape([]), 0)?));
        node.pad(rows.value, &[(0, 0), (0, (len - rows.len) as i64)], &zeros)?
    };
    let spectrum = fourier(node, signal, Fourier::Real, len)?;
    rows.restore(node, spectrum, &[2 * (len / 2 + 1)])
}

pub(super) fn inverse_transform(node: &mut Node) -> Result<ValueId> {
    let (rows, len) = (Rows::new(node, 1)?, node.count_attribute("fft_length", 1..=MANY)?);
    node.check_element("T")?;
    let bins = len / 2 + 1;
    if rows.len != 2 * bins {
        return Err(node.error(format!(
            "a spectrum has {} numbers, but fft_length {len} needs {}",
            rows.len,
            2 * bins
        )));
    }
    let spectrum = node.reshape(rows.value, vec![rows.count, bins, 2])?;
    let signal = fourier(node, spectrum, Fourier::InverseReal { len }, len)?;
    rows.restore(node, signal, &[len])
}

fn fourier(node: &mut Node, input: ValueId, kind: Fourier, len: usize) -> Result<ValueId> {
    let element = node.ty(input).element;
    node.check_fft_len(len)?;
    if element != F32 && !Fourier::suits_integers(len) {
        return Err(node.error(format!(
            "fft_length is {len}, but for {element} must be even and 4 or more, with no prime factor above 5"
        )));
    }
    node.fourier(input, kind)
}

pub(super) fn energy(node: &mut Node) -> Result<ValueId> {
    let (spectrum, len) = vector(node, 0, I16)?;
    let end = node.count_attribute("end_index", 0..=len / 2)?;
    let start = node.count_attribute("start_index", 0..=end)?;
    let ty = node.result.with_shape([len / 2]);
    node.formula(&ty, |at| {
        let [re, im] = [0, 1].map(|part| spectrum.read(&[&at[0] * 2 + part]).to(I32));
        (&at[0] - start).is_within(end - start).select(&(&re * &re + &im * &im), 0).to(ty.element)
    })
}
