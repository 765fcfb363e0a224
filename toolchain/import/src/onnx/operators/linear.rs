//! Matrix products.

use std::rc::Rc;

use tinsmith_graph::{Element, ValueId};

use crate::compose::{Composer, Layer};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::quantized::{self, Product, Scaled, shortcuts};
use crate::onnx::value::Value;

/// As NumPy's `matmul`: a vector counts as one row on the left, and as one column on the right.
pub(super) fn multiply(composer: &mut Composer, left: ValueId, right: ValueId, element: Element) -> Result<ValueId> {
    let [is_row, is_column] = [left, right].map(|operand| composer.ty(operand).shape.len() == 1);
    let left = if is_row { composer.insert_axis(left, 0)? } else { left };
    let right = if is_column { composer.insert_axis(right, 1)? } else { right };
    let product = composer.matmul(left, right, element)?;
    let rank = composer.ty(product).shape.len();
    let added = [is_row.then_some(rank - 2), is_column.then_some(rank - 1)];
    composer.remove_axes(product, &Vec::from_iter(added.into_iter().flatten()))
}

/// Swaps a value's last two axes, if `is_transposed` and it has at least two.
fn transposed(composer: &mut Composer, value: ValueId, is_transposed: bool) -> Result<ValueId> {
    match composer.ty(value).shape.len() {
        rank @ 2.. if is_transposed => composer.move_axis(value, rank - 2, rank - 1),
        _ => Ok(value),
    }
}

/// A product with a matrix of weights, whose output channels are along `weights_axis`.
fn dense(channels: usize, weights_axis: usize, transposes_input: bool) -> Product {
    let run = move |composer: &mut Composer, input, layer: Layer| {
        let input = transposed(composer, input, transposes_input)?;
        let weights = composer.move_axis(layer.weights, weights_axis, 0)?;
        composer.dense(input, Layer { weights, ..layer })
    };
    Product { channels, weights_axis, inner_axes: 0, run: Rc::new(run) }
}

pub(super) fn matmul(node: &mut Node) -> Result<ValueId> {
    let (left, right) = (node.value(0)?, node.value(1)?);
    if let [_, channels] = right.ty(node).shape[..]
        && quantized::as_int8(node, &left).is_some()
        && right.is_constant(node)
    {
        return dense(channels, 1, false).apply(node, &left, &right, None);
    }
    let (left, right) = (node.input(0)?, node.input(1)?);
    let element = node.ty(left).element;
    let real = multiply(node, left, right, element)?;
    let depth = node.ty(left).shape.last().copied().unwrap_or(1);
    shortcuts::matmul(node, real, depth, |composer, a, b| multiply(composer, a, b, Element::I32))?;
    Ok(real)
}

pub(super) fn gemm(node: &mut Node) -> Result<ValueId> {
    let (alpha, beta) = (node.float("alpha", 1.0), node.float("beta", 1.0));
    scaled_gemm(node, alpha, beta)
}

pub(super) fn scaled_gemm(node: &mut Node, alpha: f32, beta: f32) -> Result<ValueId> {
    let (transposes_left, transposes_right) = (node.flag("transA", false), node.flag("transB", false));
    let weights_axis = usize::from(!transposes_right);
    let channels = node.sizes::<2>(1)?[weights_axis];
    let (left, right) = (node.value(0)?, node.value(1)?);
    let addend = (node.has(2) && beta != 0.0).then(|| node.value(2)).transpose()?;
    let element = left.ty(node).element;

    let product = if element == Element::F32 && right.is_constant(node) {
        let product = dense(channels, weights_axis, transposes_left);
        if let (Some(addend), 1.0, 1.0) = (&addend, alpha, beta)
            && let Some(bias) = as_bias(node, addend, channels)?
        {
            return product.apply(node, &left, &right, Some(&bias));
        }
        product.apply(node, &left, &right, None)?
    } else {
        let [left, right] = [(0, transposes_left), (1, transposes_right)].map(|(index, is_transposed)| {
            let matrix = node.input(index)?;
            transposed(node, matrix, is_transposed)
        });
        multiply(node, left?, right?, element)?
    };
    let product = times(node, product, alpha)?;
    let Some(addend) = addend else { return Ok(product) };
    let addend = addend.tensor(node)?;
    let addend = times(node, addend, beta)?;
    node.map(&[product, addend], |x| &x[0] + &x[1])
}

fn times(composer: &mut Composer, value: ValueId, gain: f32) -> Result<ValueId> {
    match composer.ty(value).element {
        _ if gain == 1.0 => Ok(value),
        element if element.is_float() || gain.fract() == 0.0 => composer.map(&[value], |x| &x[0] * gain),
        element => Err(composer.error(format!("{element} cannot be multiplied by {gain}"))),
    }
}

/// Reshapes an addend to a bias vector, if it is a constant row.
fn as_bias(node: &mut Node, addend: &Value, channels: usize) -> Result<Option<Value>> {
    let is_row = matches!(addend.ty(node).shape[..], [len] | [1, len] if len == channels) && addend.is_constant(node);
    let Some(held) = addend.held().filter(|_| is_row) else { return Ok(None) };
    let stored = node.reshape(held, vec![channels])?;
    Ok(Some(match addend {
        Value::Scaled(scaled) => Value::Scaled(Rc::new(Scaled { stored, axis: 0, ..(**scaled).clone() })),
        _ => Value::Tensor(stored),
    }))
}
