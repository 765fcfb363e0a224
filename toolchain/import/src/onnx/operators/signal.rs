//! Fourier transforms. A signal's last axis has size 1 if it is real, and 2 if it is complex.

use tinsmith_graph::{Fourier, ValueId};

use crate::compose::{Composer, Padding};
use crate::error::Result;
use crate::onnx::node::Node;

/// Truncates or zero-pads the last two axes to these sizes.
fn fitted(composer: &mut Composer, signal: ValueId, sizes: [usize; 2]) -> Result<ValueId> {
    let shape = composer.shape(signal);
    let wanted = shape[..shape.len() - 2].iter().chain(&sizes);
    let amounts = Vec::from_iter(shape.iter().zip(wanted).map(|(&len, &size)| (0, size as i64 - len as i64)));
    composer.pad(signal, &amounts, &Padding::Constant(None))
}

/// The transform of length `len` of a `[.., n, parts]` signal.
fn transform(
    composer: &mut Composer,
    signal: ValueId,
    len: usize,
    is_inverse: bool,
    is_one_sided: bool,
) -> Result<ValueId> {
    let shape = composer.shape(signal);
    let last = shape.len() - 1;
    composer.check_fft_len(len)?;
    match (shape[last], is_inverse, is_one_sided) {
        (1, false, true) => {
            let fitted = fitted(composer, signal, [len, 1])?;
            let real = composer.remove_axes(fitted, &[last])?;
            composer.fourier(real, Fourier::Real)
        }
        (2, true, true) => {
            let real = composer.fourier(signal, Fourier::InverseReal { len })?;
            composer.insert_axis(real, last)
        }
        (1 | 2, _, false) => {
            let complex = fitted(composer, signal, [len, 2])?;
            composer.fourier(complex, if is_inverse { Fourier::Inverse } else { Fourier::Forward })
        }
        _ => Err(composer.error(format!(
            "the last axis has size {}, but must have 1 for a real signal or 2 for a complex one; a one-sided transform \
             takes a real signal, and its inverse a complex one",
            shape[last]
        ))),
    }
}

fn known_size(node: &mut Node, index: usize, what: &str) -> Result<Option<usize>> {
    node.has(index).then(|| node.known_integer(index).and_then(|size| node.at_least(1, what, size))).transpose()
}

pub(super) fn dft(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = (node.input(0)?, node.input_type(0)?.shape);
    let axis =
        if node.has(2) { node.known_integer(2)? } else { node.int("axis", if node.opset() < 20 { 1 } else { -2 }) };
    let (axis, inner) = (node.axis(axis, shape.len())?, node.axis(-2, shape.len())?);
    if axis > inner {
        return Err(node.error("the last axis holds the parts of a complex number, and cannot be transformed"));
    }
    let (is_inverse, is_one_sided) = (node.flag("inverse", false), node.flag("onesided", false));
    let natural = if is_inverse && is_one_sided { 2 * (shape[axis] - 1) } else { shape[axis] };
    let (len, signal) = (known_size(node, 1, "dft_length")?.unwrap_or(natural), node.move_axis(input, axis, inner)?);
    let result = transform(node, signal, len, is_inverse, is_one_sided)?;
    node.move_axis(result, inner, axis)
}

pub(super) fn stft(node: &mut Node) -> Result<ValueId> {
    let (input, [batch, samples, parts]) = (node.input(0)?, node.sizes(0)?);
    let step = known_size(node, 1, "frame_step")?.ok_or_else(|| node.error("frame_step is missing"))?;
    let natural = if node.has(2) { node.sizes::<1>(2)?[0] } else { samples };
    let len = known_size(node, 3, "frame_length")?.unwrap_or(natural);
    let room = samples
        .checked_sub(len)
        .ok_or_else(|| node.error(format!("a frame of {len} exceeds the {samples} samples")))?;
    let window = node.has(2).then(|| node.shaped(2, &[len])).transpose()?;
    let (signal, window) = (node.source(input), window.map(|id| node.source(id)));
    let frames = node.tensor(&[batch, room / step + 1, len, parts], |at| {
        let sample = signal.read(&[at[0].clone(), &at[1] * step + &at[2], at[3].clone()]);
        window.iter().fold(sample, |sample, window| sample * window.read(&at[..3]))
    })?;
    let is_one_sided = node.flag("onesided", true);
    transform(node, frames, len, false, is_one_sided)
}
