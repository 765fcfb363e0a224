//! Operators that take samples to the energy of each frequency, and back. Complex numbers are pairs along the last
//! axis.

use tinsmith_graph::Element::{F32, I16, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Fourier, ValueId};

use super::{fixed_fft, vector};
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
            sample.greater_than(peak).select(&sample, (-&sample).max(peak).to(I16).to(I32))
        });
        peak.greater_than(0).select(&(peak.leading_zeros() - 17), 0)
    })?;
    let bits = node.source(shift).read(&[]);
    let scaled = node.composer.tensor(&[len], |at| (samples.read(at).to(I32) << bits).to(I16))?;
    Ok(vec![Binding::Value(scaled), Binding::Value(shift)])
}

pub(super) fn transform(node: &mut Node) -> Result<ValueId> {
    node.check_element("T")?;
    let rows = Rows::new(node, 1)?;
    let len = node.count_attribute("fft_length", rows.len..=MANY)?;
    let scalar = node.ty(rows.value).with_shape([]);
    let zeros = Padding::Constant(Some(node.fill(&scalar, 0)?));
    let signal = node.pad(rows.value, &[(0, 0), (0, (len - rows.len) as i64)], &zeros)?;
    let spectrum = if node.result.element == F32 {
        node.fourier(signal, Fourier::Real)
    } else {
        fixed_fft::forward(node, signal)
    }?;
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
    let signal = match node.result.element {
        F32 => node.fourier(spectrum, Fourier::InverseReal { len })?,
        _ => fixed_fft::inverse(node, spectrum, len)?,
    };
    rows.restore(node, signal, &[len])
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
