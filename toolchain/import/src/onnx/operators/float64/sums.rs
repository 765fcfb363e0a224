//! Reductions, running sums and products of float64 constants.

use tinsmith_graph::Element;

use super::{constant, max, min, offsets, strides};
use crate::error::Result;
use crate::onnx::float64::Float64;
use crate::onnx::node::Node;
use crate::onnx::operators::{einsum, reduce};
use crate::onnx::value::Value;

/// Constant-folds a reduction, a running sum or a product. Returns `None` for any other operator.
pub(super) fn fold(node: &mut Node, operator: &str) -> Option<Result<Value>> {
    let combine: fn(&[f64]) -> f64 = match operator {
        "ReduceL1" => |row| sum(row, f64::abs),
        "ReduceL2" => |row| sum(row, |x| x * x).sqrt(),
        "ReduceLogSum" => |row| libm::log(sum(row, |x| x)),
        "ReduceLogSumExp" => log_sum_exp,
        "ReduceMax" => |row| row.iter().copied().fold(f64::NEG_INFINITY, max),
        "ReduceMean" => |row| sum(row, |x| x) / row.len() as f64,
        "ReduceMin" => |row| row.iter().copied().fold(f64::INFINITY, min),
        "ReduceProd" => |row| row.iter().product(),
        "ReduceSum" => |row| sum(row, |x| x),
        "ReduceSumSquare" => |row| sum(row, |x| x * x),
        "ArgMax" => return Some(position(node, |a, b| a > b)),
        "ArgMin" => return Some(position(node, |a, b| a < b)),
        "CumSum" => return Some(cumulative_sum(node)),
        "Einsum" => return Some(einsum::equation(node).and_then(|equation| contract(node, &equation))),
        "MatMul" => return Some(matmul(node)),
        _ => return None,
    };
    Some(reduce::axes(node).and_then(|(axes, keeps_axes)| reduced(node, &axes, keeps_axes, combine)).map(Value::from))
}

fn sum(row: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    row.iter().fold(0.0, |sum, &x| sum + term(x))
}

fn log_sum_exp(row: &[f64]) -> f64 {
    let shift = row.iter().copied().fold(f64::MIN, f64::max).min(f64::MAX);
    libm::log(sum(row, |x| libm::exp(x - shift))) + shift
}

/// The offsets at which the rows along some axes start, and those of a row's elements from its start.
fn rows(node: &Node, shape: &[usize], axes: &[usize]) -> Result<(Vec<usize>, Vec<usize>)> {
    let [starts, steps] = [false, true].map(|is_reduced| {
        let lens = (0..shape.len()).map(|axis| if axes.contains(&axis) == is_reduced { shape[axis] } else { 1 });
        offsets(node, &Vec::from_iter(lens), &strides(shape))
    });
    node.spend(shape.iter().product())?;
    Ok((starts?, steps?))
}

fn reduced(node: &mut Node, axes: &[usize], keeps_axes: bool, combine: impl Fn(&[f64]) -> f64) -> Result<Float64> {
    let Float64 { shape, numbers, .. } = constant(node, 0)?;
    let (starts, steps) = rows(node, &shape, axes)?;
    let row = |start: &usize| combine(&Vec::from_iter(steps.iter().map(|step| numbers[start + step])));
    Ok(Float64::new(reduce::result_shape(&shape, axes, keeps_axes), starts.iter().map(row)))
}

fn position(node: &mut Node, precedes: fn(f64, f64) -> bool) -> Result<Value> {
    let axis = node.own_axis(0, node.input_type(0)?.shape.len())?;
    let (takes_last, keeps_axes) = (node.flag("select_last_index", false), node.flag("keepdims", true));
    let beats = |next, best| if takes_last { !precedes(best, next) } else { precedes(next, best) };
    let best =
        |row: &[f64]| (1..row.len()).fold(0, |best, at| if beats(row[at], row[best]) { at } else { best }) as f64;
    reduced(node, &[axis], keeps_axes, best)?.to(node, Element::I64)
}

fn cumulative_sum(node: &mut Node) -> Result<Value> {
    let (Float64 { shape, numbers, .. }, axis) = (constant(node, 0)?, node.known_integer(1)?);
    let (starts, mut steps) = rows(node, &shape, &[node.axis(axis, shape.len())?])?;
    let (is_exclusive, mut sums) = (node.flag("exclusive", false), vec![0.0; numbers.len()]);
    if node.flag("reverse", false) {
        steps.reverse();
    }
    for start in starts {
        steps.iter().fold(0.0, |before, step| {
            let after = before + numbers[start + step];
            sums[start + step] = if is_exclusive { before } else { after };
            after
        });
    }
    Ok(Float64::new(shape, sums).into())
}

fn matmul(node: &mut Node) -> Result<Value> {
    let (left, right) = (node.input_type(0)?.shape, node.input_type(1)?.shape);
    // This is checked here since an einsum equation would broadcast a depth of 1.
    if left.last() != right.get(right.len().saturating_sub(2)) {
        return Err(node.error(format!("a matrix of shape {left:?} cannot multiply one of {right:?}")));
    }
    let equation = match (left.len(), right.len()) {
        (1, 1) => "k,k->",
        (1, _) => "k,...kj->...j",
        (_, 1) => "...k,k->...",
        _ => "...ik,...kj->...ij",
    };
    contract(node, equation)
}

fn contract(node: &mut Node, equation: &str) -> Result<Value> {
    let operands = (0..node.operands.len()).map(|index| constant(node, index)).collect::<Result<Vec<_>>>()?;
    let shapes = Vec::from_iter(operands.iter().map(|operand| operand.shape.clone()));
    let (labels, kept) = einsum::parse(node, equation, &shapes)?;
    let lens = einsum::lens(node, labels.iter().zip(&shapes))?;
    let order = Vec::from_iter(kept.iter().chain(lens.keys().filter(|label| !kept.contains(label))));
    let domain = Vec::from_iter(order.iter().map(|label| lens[label]));
    let mut products = Vec::new();
    for (operand, labels) in operands.iter().zip(&labels) {
        let own = strides(&operand.shape);
        let stride = |&label| labels.iter().zip(&own).filter(|pair| pair.0 == label).map(|pair| pair.1).sum();
        let places = offsets(node, &domain, &Vec::from_iter(order.iter().map(stride)))?;
        products.resize(places.len(), 1.0);
        products.iter_mut().zip(places).for_each(|(product, place)| *product *= operand.numbers[place]);
    }
    let shape = domain[..kept.len()].to_vec();
    let results = offsets(node, &shape, &strides(&shape))?;
    let terms = products.len() / results.len().max(1);
    Ok(Float64::new(shape, results.into_iter().map(|at| sum(&products[at * terms..][..terms], |x| x))).into())
}
