//! Convolutions. Our kernels are channels-last, so each is placed between two transposes. The transposes between two
//! layers cancel in a later pass.

use std::rc::Rc;

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Element, ValueId};

use super::window::{AutoPad, check_pads, explicit, numbers, spatial, window};
use crate::compose::{Composer, Layer, Padding};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::quantized::Product;

fn groups(node: &Node) -> Result<usize> {
    node.at_least(1, "group", node.int("group", 1))
}

fn apply(node: &mut Node, product: Product) -> Result<ValueId> {
    let bias = node.has(2).then(|| node.value(2)).transpose()?;
    if let Some(shape) = bias.as_ref().map(|bias| bias.ty(node).shape).filter(|shape| *shape != [product.channels]) {
        return Err(node.error(format!("the bias has shape {shape:?}, but there are {} channels", product.channels)));
    }
    let (input, weights) = (node.value(0)?, node.value(1)?);
    product.apply(node, &input, &weights, bias.as_ref())
}

pub(super) fn conv(node: &mut Node) -> Result<ValueId> {
    let product = forward(node)?;
    apply(node, product)
}

/// The window's sizes, which the weights decide and `kernel_shape` may repeat.
fn kernel_shape(node: &Node) -> Result<Vec<usize>> {
    let sizes = spatial(node, 1)?;
    match node.ints("kernel_shape") {
        Some(stated) if !stated.iter().copied().eq(sizes.iter().map(|&size| size as i64)) => {
            let weights = format!("the weights' shape {:?}", node.input_type(1)?.shape);
            Err(node.contradiction("kernel_shape", format!("{stated:?}"), weights))
        }
        _ => Ok(sizes),
    }
}

/// The weights are `[O, C / groups, window..]`.
pub(super) fn forward(node: &Node) -> Result<Product> {
    with_zero_point(node, None)
}

/// As [`forward`]. With a zero point that is computed at run time, the product gives plain sums.
pub(super) fn with_zero_point(node: &Node, zero_point: Option<ValueId>) -> Result<Product> {
    let (window, groups) = (window(node, &kernel_shape(node)?)?, groups(node)?);
    check_pads(node, &window)?;
    let (inner_axes, last) = (window.len(), window.len() + 1);
    let run = move |composer: &mut Composer, input, layer: Layer| {
        let (input, weights) = (composer.move_axis(input, 1, last)?, composer.move_axis(layer.weights, 1, last)?);
        let result = match zero_point {
            Some(zero_point) => composer.dynamic_convolve(input, zero_point, weights, &window, groups)?,
            None => composer.convolve(input, Layer { weights, ..layer }, &window, groups)?,
        };
        composer.move_axis(result, last, 1)
    };
    Ok(Product { channels: node.input_type(1)?.shape[0], weights_axis: 0, inner_axes, run: Rc::new(run) })
}

/// The weights are `[C, O / groups, window..]`.
pub(super) fn conv_transpose(node: &mut Node) -> Result<ValueId> {
    let (sizes, groups) = (kernel_shape(node)?, groups(node)?);
    let (filters, last) = (node.input_type(1)?.shape, sizes.len() + 1);
    if !filters[0].is_multiple_of(groups) {
        return Err(node.error(format!("weights of shape {filters:?} do not divide into {groups} groups")));
    }
    let (depth, channels) = (filters[0] / groups, filters[1] * groups);
    let (window, lens) = transposed_window(node, &sizes, channels)?;
    let run = move |composer: &mut Composer, input, layer: Layer| {
        let grouped = composer.reshape(layer.weights, [&[groups, depth], &filters[1..]].concat())?;
        let transposed = composer.move_axis(grouped, 1, last + 1)?;
        let weights = composer.reshape(transposed, [&[channels], &sizes[..], &[depth]].concat())?;
        let (input, layer) = (composer.move_axis(input, 1, last)?, Layer { weights, ..layer });
        let result = if groups == 1 && window.len() <= 2 && window.iter().any(|axis| axis.stride > 1) {
            composer.convolve_transposed(input, layer, &window, &lens)?
        } else {
            convolve_spread(composer, input, layer, &window, &lens, groups)?
        };
        composer.move_axis(result, last, 1)
    };
    apply(node, Product { channels, weights_axis: 1, inner_axes: last - 1, run: Rc::new(run) })
}

/// The spatial sizes in `output_shape`. Some exporters put the batch and the channels first.
fn output_shape(node: &Node, rank: usize, channels: usize) -> Result<Option<Vec<usize>>> {
    let Some(given) = node.ints("output_shape") else { return Ok(None) };
    let mut outer = numbers(node, "output_shape", if given.len() == rank + 2 { rank + 2 } else { rank }, 1)?;
    let (lens, batch) = (outer.split_off(outer.len() - rank), node.input_type(0)?.shape[0]);
    if !outer.is_empty() && outer != [batch, channels] {
        let other = format!("a batch of {batch} with {channels} channels");
        return Err(node.contradiction("output_shape", format!("{given:?}"), other));
    }
    Ok(Some(lens))
}

/// Returns the window and the output's spatial sizes. The window's `pad_before` is the amount cropped from the start of
/// the output.
fn transposed_window(node: &Node, sizes: &[usize], channels: usize) -> Result<(Vec<Axis>, Vec<usize>)> {
    let (mut window, auto_pad, mut lens) = (explicit(node, sizes)?, AutoPad::of(node)?, spatial(node, 0)?);
    let (extra, stated) =
        (numbers(node, "output_padding", sizes.len(), 0)?, output_shape(node, sizes.len(), channels)?);
    let mut cut_window = window.clone();
    for (at, (axis, len)) in window.iter_mut().zip(&mut lens).enumerate() {
        if extra[at] >= axis.stride.max(axis.dilation) {
            let other = format!("a stride of {} and a dilation of {}", axis.stride, axis.dilation);
            return Err(node.contradiction("output_padding", format!("{extra:?}"), other));
        }
        let full = axis.stride * (*len - 1) + extra[at] + axis.span();
        *len = match (&stated, auto_pad) {
            (Some(stated), _) if stated[at] >= full + axis.stride => {
                let other = format!("the {full} elements that the input reaches on axis {}", at + 2);
                return Err(node.contradiction("output_shape", format!("{stated:?}"), other));
            }
            (Some(stated), _) => stated[at],
            (None, AutoPad::SameUpper | AutoPad::SameLower) => *len * axis.stride,
            (None, AutoPad::Explicit | AutoPad::Valid) => {
                *len = full.saturating_sub(axis.pad_before + axis.pad_after);
                continue;
            }
        };
        let cut = full.saturating_sub(*len);
        axis.pad_before = if auto_pad == AutoPad::SameUpper { cut / 2 } else { cut.div_ceil(2) };
        cut_window[at] = Axis { pad_after: cut - axis.pad_before, ..*axis };
    }
    // The specification says that `output_shape` overrides `pads`.
    if stated.is_some() {
        node.attributes.ignore(|name| name == "pads");
    } else {
        check_pads(node, &cut_window)?;
    }
    Ok((window, lens))
}

/// Computes a transposed convolution as a plain one, by inserting zeros between the input's elements and reversing the
/// weights.
fn convolve_spread(
    composer: &mut Composer,
    mut input: ValueId,
    layer: Layer,
    window: &[Axis],
    lens: &[usize],
    groups: usize,
) -> Result<ValueId> {
    let source = composer.source(input);
    let mut shape = source.ty.shape.clone();
    shape[1..].iter_mut().zip(window).for_each(|(len, axis)| *len = (*len - 1) * axis.stride + 1);
    if shape != source.ty.shape {
        input = composer.formula(&source.ty.with_shape(&shape[..]), |at| {
            let (mut from, mut is_kept) = (at.to_vec(), Scalar::of(Element::Bool, true));
            for (at, axis) in from[1..].iter_mut().zip(window).filter(|(_, axis)| axis.stride > 1) {
                is_kept = is_kept & (&*at % axis.stride).equals(0);
                *at = &*at / axis.stride;
            }
            is_kept.select(&source.read(&from), source.ty.zero_point())
        })?;
    }
    let (mut cuts, mut plain) = (vec![(0, 0); shape.len()], Vec::new());
    for (at, (axis, &len)) in window.iter().zip(lens).enumerate() {
        let before = axis.span() as i64 - 1 - axis.pad_before as i64;
        let after = (len + axis.pad_before) as i64 - shape[at + 1] as i64;
        cuts[at + 1] = (before.min(0), after.min(0));
        plain.push(Axis { stride: 1, pad_before: before.max(0) as usize, pad_after: after.max(0) as usize, ..*axis });
    }
    let input = composer.pad(input, &cuts, &Padding::Constant(None))?;
    let weights = composer.reverse(layer.weights, &Vec::from_iter(1..=window.len()))?;
    let convolved = composer.convolve(input, Layer { weights, ..layer }, &plain, groups)?;
    Ok(composer.with_macs(convolved, &[&source.ty.shape[..=window.len()], &composer.shape(weights)]))
}
