//! Functions of the elements of float64 constants.

use tinsmith_graph::Element;

use super::{constant, float64, max, min, offsets, strides};
use crate::error::Result;
use crate::onnx::float64::Float64;
use crate::onnx::node::Node;
use crate::onnx::operators::elementwise::{refuse_axis, sought_infinities};
use crate::onnx::value::Value;

/// Constant-folds an elementwise operator. Returns `None` for any other operator.
pub(super) fn fold(node: &mut Node, operator: &str) -> Option<Result<Value>> {
    if let Some(function) = unary(operator) {
        return Some(map(node, 1, |x| function(x[0])).map(Value::from));
    }
    if let Some(function) = binary(operator) {
        let count = node.operands.len().max(if matches!(operator, "Max" | "Mean" | "Min" | "Sum") { 1 } else { 2 });
        let divisor = if operator == "Mean" { count as f64 } else { 1.0 };
        return Some(map(node, count, |x| x[1..].iter().copied().fold(x[0], function) / divisor).map(Value::from));
    }
    Some(match operator {
        "Equal" => test(node, 2, |x| x[0] == x[1]),
        "Greater" => test(node, 2, |x| x[0] > x[1]),
        "GreaterOrEqual" => test(node, 2, |x| x[0] >= x[1]),
        "Less" => test(node, 2, |x| x[0] < x[1]),
        "LessOrEqual" => test(node, 2, |x| x[0] <= x[1]),
        "IsNaN" => test(node, 1, |x| x[0].is_nan()),
        "IsInf" => {
            let sought = sought_infinities(node);
            test(node, 1, |x| sought.iter().any(|&infinity| x[0] == f64::from(infinity)))
        }
        "Clip" => clip(node),
        "Mod" => {
            let truncates = node.flag("fmod", false);
            map(node, 2, |x| if truncates { x[0] % x[1] } else { floor_mod(x[0], x[1]) }).map(Value::from)
        }
        "Pow" => pow(node),
        "Range" => range(node),
        _ => return None,
    })
}

fn unary(operator: &str) -> Option<fn(f64) -> f64> {
    Some(match operator {
        "Abs" => f64::abs,
        "Atan" => libm::atan,
        "Ceil" => f64::ceil,
        "Cos" => libm::cos,
        "Erf" => libm::erf,
        "Exp" => libm::exp,
        "Floor" => f64::floor,
        "Log" => libm::log,
        "Neg" => |x| -x,
        "Reciprocal" => f64::recip,
        "Relu" => |x| max(x, 0.0),
        "Round" => f64::round_ties_even,
        "Sigmoid" => |x| 1.0 / (1.0 + libm::exp(-x)),
        "Sign" => |x| if x == 0.0 { x } else { x.signum() },
        "Sin" => libm::sin,
        "Softplus" => |x| max(x, 0.0) + libm::log1p(libm::exp(-x.abs())),
        "Softsign" => |x| x / (1.0 + x.abs()),
        "Sqrt" => f64::sqrt,
        "Tanh" => libm::tanh,
        _ => return None,
    })
}

fn binary(operator: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match operator {
        "Add" | "Mean" | "Sum" => |a, b| a + b,
        "Div" => |a, b| a / b,
        "Max" => max,
        "Min" => min,
        "Mul" => |a, b| a * b,
        "PRelu" => |x, slope| if x < 0.0 { x * slope } else { x },
        "Sub" => |a, b| a - b,
        _ => return None,
    })
}

/// A function of the first `count` operands, broadcast.
fn map(node: &mut Node, count: usize, function: impl Fn(&[f64]) -> f64) -> Result<Float64> {
    refuse_axis(node)?;
    let operands = (0..count).map(|index| constant(node, index)).collect::<Result<Vec<_>>>()?;
    let shape = node.broadcast_shape(operands.iter().map(|operand| &operand.shape[..]))?;
    let places = operands.iter().map(|operand| offsets(node, &shape, &strides(&operand.shape)));
    let (places, mut arguments) = (places.collect::<Result<Vec<_>>>()?, Vec::new());
    let element = |position: usize| {
        arguments.clear();
        arguments.extend(operands.iter().zip(&places).map(|(operand, places)| operand.numbers[places[position]]));
        function(&arguments)
    };
    Ok(Float64::new(shape, (0..places[0].len()).map(element)))
}

fn test(node: &mut Node, count: usize, holds: impl Fn(&[f64]) -> bool) -> Result<Value> {
    map(node, count, |x| holds(x).into())?.to(node, Element::Bool)
}

fn floor_mod(a: f64, b: f64) -> f64 {
    match a % b {
        0.0 => 0_f64.copysign(b),
        remainder if (remainder < 0.0) != (b < 0.0) => remainder + b,
        remainder => remainder,
    }
}

fn scalar(node: &mut Node, index: usize) -> Result<f64> {
    match *constant(node, index)?.numbers {
        [only] => Ok(only),
        ref many => Err(node.error(format!("input {index} has {} elements, but must have one", many.len()))),
    }
}

fn clip(node: &mut Node) -> Result<Value> {
    let [low, high] = [("min", 1, f32::NEG_INFINITY), ("max", 2, f32::INFINITY)].map(|(name, index, open)| {
        if node.has(index) { scalar(node, index) } else { Ok(node.float(name, open).into()) }
    });
    let (low, high) = (low?, high?);
    map(node, 1, |x| min(max(x[0], low), high)).map(Value::from)
}

/// The result has the base's element type.
fn pow(node: &mut Node) -> Result<Value> {
    let (power, element) = (map(node, 2, |x| libm::pow(x[0], x[1]))?, node.input_type(0)?.element);
    if float64(node, 0).is_some() { Ok(power.into()) } else { power.to(node, element) }
}

fn range(node: &mut Node) -> Result<Value> {
    node.attributes.ignore(|name| name == "stash_type");
    let (start, limit, delta) = (scalar(node, 0)?, scalar(node, 1)?, scalar(node, 2)?);
    if delta == 0.0 {
        return Err(node.error("the step is 0"));
    }
    let shape = node.checked_type(Element::U64, &[((limit - start) / delta).ceil().max(0.0) as i64])?.shape;
    let positions = offsets(node, &shape, &[1])?;
    Ok(Float64::new(shape, positions.into_iter().map(|position| start + position as f64 * delta)).into())
}
