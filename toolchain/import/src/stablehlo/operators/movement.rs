//! Data movement whose positions are known at compile time. A complex tensor's two parts move alike.

use tinsmith_graph::ValueId;

use super::window::Spacing;
use crate::compose::{Composer, Padding};
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::node::{Node, pick};
use crate::stablehlo::scalar::Number;
use crate::stablehlo::syntax::Type;

fn each_part(
    importer: &mut Importer,
    node: &Node,
    change: impl Fn(&mut Composer, ValueId) -> Result<ValueId>,
) -> Result<Parts> {
    importer.parts(&node.operands::<1>()?).into_iter().map(|part| change(&mut importer.composer, part)).collect()
}

pub(super) fn forward(importer: &mut Importer, node: &Node) -> Result<Parts> {
    Ok(importer.parts(&node.operation.operands))
}

pub(super) fn member(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let ([tuple], index) = (node.operands()?, node.size("index")?);
    let members = if let Type::Tuple(members) = node.ty(tuple) { &members[..] } else { &[] };
    node.ensure(index < members.len(), "its index")?;
    let start = members[..index].iter().map(|member| member.parts().len()).sum();
    Ok(importer.parts(&[tuple]).into_iter().skip(start).take(members[index].parts().len()).collect())
}

/// Broadcasts a value to a shape. The value's axis `i` becomes axis `axes[i]`.
pub(super) fn spread(importer: &mut Importer, value: ValueId, axes: &[usize], shape: &[usize]) -> Result<ValueId> {
    let source = importer.composer.source(value);
    let ty = source.ty.with_shape(shape);
    let result = if ty.element_count() == source.ty.element_count() && axes.is_sorted() {
        importer.composer.retype(value, &ty)?
    } else {
        importer.composer.formula(&ty, |at| source.read(&pick(at, axes)))?
    };
    if result != value && importer.is_constant(value) {
        let origin = importer.broadcasts.get(&value).map(|(small, inner)| (*small, pick(axes, inner)));
        importer.broadcasts.insert(result, origin.unwrap_or_else(|| (value, axes.to_vec())));
    }
    Ok(result)
}

fn broadcast_to(importer: &mut Importer, node: &Node, axes: &[usize]) -> Result<Parts> {
    let ([operand], shape) = (node.operands()?, node.result()?.shape());
    let lens = node.shape(operand);
    let fits = |(&len, &axis): (&usize, &usize)| shape.get(axis).is_some_and(|&size| len == 1 || len == size);
    node.ensure(axes.len() == lens.len() && lens.iter().zip(axes).all(fits), &format!("axes {axes:?}"))?;
    importer.parts(&[operand]).into_iter().map(|part| spread(importer, part, axes, &shape)).collect()
}

pub(super) fn broadcast_in_dim(importer: &mut Importer, node: &Node) -> Result<Parts> {
    broadcast_to(importer, node, &node.axes("broadcast_dimensions", node.result()?.shape().len())?)
}

pub(super) fn broadcast(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let shape = node.result()?.shape();
    let added = shape.len().saturating_sub(node.shape(node.operands::<1>()?[0]).len());
    node.agrees("broadcast_sizes", &shape[..added])?;
    broadcast_to(importer, node, &Vec::from_iter(added..shape.len()))
}

pub(super) fn reshape(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let shape = node.result()?.shape();
    each_part(importer, node, |composer, part| composer.reshape(part, shape.clone()))
}

pub(super) fn transpose(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let order = node.sizes("permutation")?;
    each_part(importer, node, |composer, part| composer.transpose(part, &order))
}

pub(super) fn reverse(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let axes = node.axes("dimensions", node.result()?.shape().len())?;
    each_part(importer, node, |composer, part| composer.reverse(part, &axes))
}

pub(super) fn slice(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let [starts, limits, strides] = ["start_indices", "limit_indices", "strides"].map(|name| node.sizes(name));
    let (starts, limits, strides) = (starts?, limits?, strides?);
    node.ensure(!strides.contains(&0), "strides of 0")?;
    let lens = node.shape(node.operands::<1>()?[0]);
    let fits = [&starts, &limits, &strides].iter().all(|each| each.len() == lens.len())
        && limits.iter().zip(&lens).all(|(limit, len)| limit <= len);
    node.ensure(fits, "its start_indices, limit_indices and strides")?;
    let ranges = starts.iter().zip(limits).zip(&strides);
    let shape = Vec::from_iter(ranges.map(|((&start, limit), &stride)| limit.saturating_sub(start).div_ceil(stride)));
    let steps = Vec::from_iter(strides.iter().map(|stride| stride.cast_signed()));
    each_part(importer, node, |composer, part| composer.slice(part, &starts, &steps, &shape))
}

pub(super) fn concatenate(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let (parts, axis) = (importer.parts(&node.operation.operands), node.size("dimension")?);
    let count = node.result()?.parts().len();
    let join =
        |first| importer.composer.concat(&Vec::from_iter(parts.iter().copied().skip(first).step_by(count)), axis);
    (0..count).map(join).collect()
}

pub(super) fn pad(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let ([operand, filler], result) = (node.operands()?, node.result()?);
    let (input, outside) = (importer.reader(operand)?, importer.reader(filler)?);
    let [low, high, interior] =
        ["edge_padding_low", "edge_padding_high", "interior_padding"].map(|name| node.each(name, input.rank()));
    let (low, high, interior) = (low?, high?, interior?);
    let spacing = |axis: usize| Spacing {
        len: input.shape[axis],
        step: interior[axis] + 1,
        before: low[axis],
        after: high[axis],
    };
    let spacings = Vec::from_iter((0..input.rank()).map(spacing));
    let fits = spacings.iter().map(Spacing::padded_len).eq(result.shape().into_iter().map(|len| len as i64));
    node.ensure(fits && outside.rank() == 0 && interior.iter().all(|&gap| gap >= 0), "its paddings")?;

    if let ([part], [filler], true) =
        (&importer.parts(&[operand])[..], &importer.parts(&[filler])[..], interior.iter().all(|&gap| gap == 0))
    {
        let amounts = Vec::from_iter(low.into_iter().zip(high));
        return Ok(vec![importer.composer.pad(*part, &amounts, &Padding::Constant(Some(*filler)))?]);
    }
    importer.tensor(result, |at| {
        let (from, is_inside) = Spacing::locate(&spacings, at);
        Number::select(&is_inside, &input.read(&from), &outside.read(&[]))
    })
}
