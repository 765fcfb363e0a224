//! Constant-folds the operators that have a float64 operand. Any other operator refuses such an operand when it reads
//! it.

mod elementwise;
mod sums;

use tinsmith_graph::{Element, Tensor, TensorType};

use crate::error::Result;
use crate::onnx::float64::{Float64, REFUSAL};
use crate::onnx::node::Node;
use crate::onnx::value::Value;

/// The operators that copy elements, or make zeros, without looking at them.
const MOVES: &str = "Concat DepthToSpace Expand Flatten Gather GatherElements GatherND OneHot Pad Reshape Scatter \
                     ScatterElements ScatterND Slice SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze Where";

fn float64(node: &Node, index: usize) -> Option<Float64> {
    if let Some(Some(Value::Float64(tensor))) = node.operands.get(index) { Some(tensor.clone()) } else { None }
}

/// Imports a node that has a float64 operand. `import` is the operator's usual import function.
pub(super) fn apply(node: &mut Node, import: impl FnOnce(&mut Node) -> Result<Vec<Value>>) -> Result<Vec<Value>> {
    let operator = node.proto.full_name();
    // These operands may be float64 though the result is not. They are rounded as the result will be.
    let (secondary, element) = match &*operator {
        "OneHot" => (0..2, Element::I64),
        "BatchNormalization" => (1..5, Element::F32),
        "Pow" if !node.value(0)?.is_constant(node) => (1..2, Element::F32),
        _ => (0..0, Element::F32),
    };
    for index in secondary {
        if let Some(tensor) = float64(node, index) {
            node.operands[index] = Some(tensor.to(node, element)?);
        }
    }
    if (0..node.operands.len()).all(|index| float64(node, index).is_none()) {
        return import(node);
    }
    if MOVES.split(' ').any(|name| name == operator) {
        return moved(node, import);
    }
    match elementwise::fold(node, &operator).or_else(|| sums::fold(node, &operator)) {
        Some(folded) => Ok(vec![folded?]),
        None => import(node),
    }
}

/// Imports a data movement by running it on int32 positions in one table of all the operands' numbers. The table's
/// first entry is the zero that padding produces.
fn moved(node: &mut Node, import: impl FnOnce(&mut Node) -> Result<Vec<Value>>) -> Result<Vec<Value>> {
    let combines = node.attribute("reduction").is_some_and(|reduction| reduction.text != b"none");
    let (mut table, filler) = (vec![0.0], node.float("value", 0.0));
    if combines || filler != 0.0 {
        return Err(node.error(REFUSAL));
    }
    let count = node.operands.len();
    let data = match &*node.proto.full_name() {
        "Concat" => Vec::from_iter(0..count),
        "Where" => vec![1, 2],
        "Pad" | "Scatter" | "ScatterElements" | "ScatterND" => vec![0, 2],
        _ => Vec::new(),
    };
    // An operand that is not float64 would have its numbers mistaken for positions.
    if data.into_iter().any(|index| node.has(index) && float64(node, index).is_none()) {
        return Err(node.error("its operands mix float64 with another element"));
    }
    for index in 0..count {
        let Some(Float64 { shape, numbers, picks }) = float64(node, index) else { continue };
        node.spend(size_of_val(&*numbers))?;
        let first = table.len() as i64;
        table.extend(numbers.iter());
        node.operands[index] = Some(match picks {
            Some(picks) => node.map(&[picks], |position| &position[0] + first)?.into(),
            None => {
                let positions =
                    Tensor::from_integers(TensorType::plain(Element::I32, shape), first..table.len() as i64);
                Value::constant(node, positions)?
            }
        });
    }
    let results = import(node)?;
    let looked_up = |positions: Value| {
        let TensorType { element: Element::I32, shape, .. } = positions.ty(node) else {
            return Err(node.error(REFUSAL));
        };
        let Some(picks) = positions.held() else { return Ok(Float64::new(shape, []).into()) };
        let Some(known) = node.graph().constant(picks) else {
            return Ok(Float64 { shape, numbers: table[..].into(), picks: Some(picks) }.into());
        };
        let numbers: Option<Vec<f64>> = known.words().map(|position| table.get(position as usize).copied()).collect();
        Ok(Float64::new(shape, numbers.ok_or_else(|| node.error(REFUSAL))?).into())
    };
    results.into_iter().map(looked_up).collect()
}

/// An operand that must be a constant.
fn constant(node: &mut Node, index: usize) -> Result<Float64> {
    if node.value(index)?.is_constant(node) { node.known_float64(index) } else { Err(node.error(REFUSAL)) }
}

/// The row-major strides of a shape, with 0 for an axis of size 1 so that it broadcasts.
fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| if shape[axis] == 1 { 0 } else { shape[axis + 1..].iter().product() }).collect()
}

/// The offset of each index of a shape in row-major order, in a tensor with these strides for the shape's last axes.
fn offsets(node: &Node, shape: &[usize], strides: &[usize]) -> Result<Vec<usize>> {
    let count = shape.iter().fold(1_usize, |count, &len| count.saturating_mul(len));
    node.spend(count.saturating_mul(size_of::<f64>()))?;
    let offset = |mut position: usize| {
        let axes = shape.iter().rev().zip(strides.iter().rev());
        axes.fold(0, |offset, (len, stride)| {
            let at = position % len;
            position /= len;
            offset + at * stride
        })
    };
    Ok((0..count).map(offset).collect())
}

/// The larger number, or NaN if either is.
fn max(a: f64, b: f64) -> f64 {
    if a < b || b.is_nan() { b } else { a }
}

fn min(a: f64, b: f64) -> f64 {
    if b < a || b.is_nan() { b } else { a }
}
