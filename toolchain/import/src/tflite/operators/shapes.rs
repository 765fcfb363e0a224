//! Operators that change a shape, report one, or fill one.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Fault, TensorType, ValueId};

use super::ANY;
use crate::compose::Padding;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::rule::{Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("BROADCAST_ARGS", 2..=2, "i32 i64", broadcast_args).data(&[]),
    rule("BROADCAST_TO", 2..=2, ANY, broadcast_to),
    rule("EXPAND_DIMS", 2..=2, ANY, expand_dims),
    rule("FILL", 2..=2, "f32 i8 i16 i32 i64 bool", fill).data(&[1]),
    rule("RANGE", 3..=3, "f32 i32 i64", range).beyond_micro().data(&[]),
    rule("RESHAPE", 1..=2, ANY, reshape),
    rule("SHAPE", 1..=1, ANY, shape).giving_any(),
    rule("SQUEEZE", 1..=1, ANY, squeeze),
    rule("ZEROS_LIKE", 1..=1, "f32 i8 i32 i64", zeros_like),
];

/// The shape of `count` elements that a list of sizes asks for, where one size may be -1.
fn resolve_shape(node: &Node, sizes: &[i64], count: usize) -> Result<Vec<usize>> {
    let product = |shape: &[usize]| shape.iter().try_fold(1, |product: usize, &size| product.checked_mul(size));
    let mut shape: Vec<usize> = sizes.iter().map(|&size| usize::try_from(size).unwrap_or(0)).collect();
    if let Some(open) = sizes.iter().position(|&size| size == -1) {
        shape[open] = 1;
        shape[open] = product(&shape).and_then(|known| count.checked_div(known)).unwrap_or(0);
    }
    if product(&shape) == Some(count) {
        return Ok(shape);
    }
    Err(node.error(format!("shape {sizes:?} cannot hold the {count} elements that there are")))
}

/// Reshapes a value to the result's shape in the file, or else to the one that `derive` infers from the options and
/// operands.
///
/// TFLite Micro uses the declared shape and LiteRT the inferred one, so a file in which they differ is refused.
/// `source` names what the inferred shape comes from.
pub(super) fn reshape_as_declared(
    node: &mut Node,
    value: ValueId,
    source: &str,
    derive: impl FnOnce(&Node) -> Result<Vec<usize>>,
) -> Result<ValueId> {
    let (derived, count) = (derive(node), node.ty(value).element_count());
    let declared = node.declared_shape(0).filter(|sizes| sizes.iter().filter(|&&size| size == -1).count() <= 1);
    let Some(declared) = declared else { return node.reshape(value, derived?) };
    let shape = resolve_shape(node, &declared, count)?;
    match derived {
        // Writers give a scalar either no axis or one.
        Ok(derived) if derived != shape && count > 1 => {
            let label = node.outputs[0].label();
            Err(node.error(format!("{source} gives the shape {derived:?}, which contradicts {shape:?} of {label}")))
        }
        _ => node.reshape(value, shape),
    }
}

fn change_shape(
    node: &mut Node,
    source: &str,
    derive: impl FnOnce(&Node, &TensorType) -> Result<Vec<usize>>,
) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    reshape_as_declared(node, input, source, |node| derive(node, &ty))
}

fn reshape(node: &mut Node) -> Result<ValueId> {
    let new_shape = node.list_attribute("new_shape");
    let source = if node.has_operand(1) { "the shape operand" } else { "`new_shape`" };
    change_shape(node, source, |node, input| {
        let sizes = match node.has_operand(1) {
            true if !node.is_known(1)? => return node.fixed_shape(0),
            true => node.integers(1)?,
            false => new_shape,
        };
        resolve_shape(node, if sizes == [0] { &[] } else { &sizes }, input.element_count())
    })
}

fn squeeze(node: &mut Node) -> Result<ValueId> {
    let listed = node.list_attribute("squeeze_dims");
    change_shape(node, "`squeeze_dims`", |node, input| {
        let rank = input.shape.len();
        let axes = listed.into_iter().map(|axis| node.axis(axis, rank)).collect::<Result<Vec<_>>>()?;
        let stays = |axis: &usize| if axes.is_empty() { input.shape[*axis] != 1 } else { !axes.contains(axis) };
        Ok((0..rank).filter(stays).map(|axis| input.shape[axis]).collect())
    })
}

fn expand_dims(node: &mut Node) -> Result<ValueId> {
    change_shape(node, "the axis operand", |node, input| {
        let mut shape = input.shape.clone();
        shape.insert(node.axis_operand(1, shape.len() + 1)?, 1);
        Ok(shape)
    })
}

fn shape(node: &mut Node) -> Result<ValueId> {
    let (shape, element) = (node.operand(0)?.1.shape, node.result.element);
    node.check_element("out_type")?;
    let sizes = node.composer.integers(Element::I64, shape.into_iter().map(|size| size as i64))?;
    node.cast(sizes, element)
}

fn broadcast_args(node: &mut Node) -> Result<ValueId> {
    let mut shapes = node.operands::<2>()?;
    let rank = shapes.iter().map(|&shape| node.ty(shape).element_count()).max().unwrap_or(0);
    let one = node.result.clone();
    let padding = Padding::Constant(Some(node.fill(&one, 1)?));
    for shape in &mut shapes {
        let missing = (rank - node.ty(*shape).element_count()) as i64;
        *shape = node.pad(*shape, &[(missing, 0)], &padding)?;
    }
    let [a, b] = shapes.map(|shape| node.source(shape));
    node.require(Fault::InvalidValue, &[rank], |at| {
        a.read(at).equals(b.read(at)) | a.read(at).equals(1) | b.read(at).equals(1)
    })?;
    node.each(&shapes, |sizes| sizes[0].equals(1).select(&sizes[1], &sizes[0]))
}

fn broadcast_to(node: &mut Node) -> Result<ValueId> {
    let ([input], shape) = (node.operands()?, node.shape_from(1, |shape| shape)?);
    node.broadcast_to(input, &shape)
}

fn fill(node: &mut Node) -> Result<ValueId> {
    let (value, shape) = (node.operand(1)?.0, node.shape_from(0, |shape| shape)?);
    let scalar = node.reshape(value, Vec::new())?;
    node.broadcast_to(scalar, &shape)
}

fn zeros_like(node: &mut Node) -> Result<ValueId> {
    let shape = node.operand(0)?.1.shape;
    let ty = node.result.with_shape(shape);
    node.fill(&ty, ty.zero_point())
}

fn range(node: &mut Node) -> Result<ValueId> {
    let bounds = node.operands::<3>()?;
    let count = node.map(&bounds, |x| {
        if x[2].element().is_float() {
            return ((&x[1] - &x[0]) / &x[2]).ceil().to(Element::I64);
        }
        let [start, limit, step] = [0, 1, 2].map(|at| x[at].to(Element::I64));
        (limit - start + &step - step.clamp(-1, 1)) / step
    })?;
    let shape = match node.graph().constant(count) {
        Some(count) => count.integers().map(|count| count.try_into().unwrap_or(0)).collect(),
        None => node.fixed_shape(0)?,
    };
    let [start, _, step] = bounds.map(|bound| node.source(bound).read(&[Scalar::int(0)]));
    node.composer.tensor(&shape, |at| at.iter().fold(start, |start, at| start + at.to(step.element()) * &step))
}
