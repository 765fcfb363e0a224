//! Elementwise operators, with their operands broadcast.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Fault, TensorType, ValueId};

use crate::compose::{functions, wide};
use crate::error::Result;
use crate::limits::MAX_VARIADIC_INPUTS;
use crate::onnx::elements::{self, FLOAT64};
use crate::onnx::float64::REFUSAL;
use crate::onnx::node::Node;
use crate::onnx::quantized::shortcuts;
use crate::onnx::value::Value;

pub(super) fn refuse_axis(node: &Node) -> Result<()> {
    if node.opset() < 7 && node.attribute("axis").is_some() {
        return Err(node.error("broadcasting along `axis` ended with opset 6; export the model at a later opset"));
    }
    Ok(())
}

/// A function of the first `count` operands.
fn map(node: &mut Node, count: usize, function: impl FnOnce(&[Scalar]) -> Scalar) -> Result<Value> {
    refuse_axis(node)?;
    let types = (0..count).map(|index| node.input_type(index)).collect::<Result<Vec<_>>>()?;
    let shape = node.broadcast_shape(types.iter().map(|ty| &ty.shape[..]))?;
    if shape.contains(&0) {
        let zeros: Vec<Scalar> = types.iter().map(|ty| Scalar::of(ty.element, 0)).collect();
        return Ok(Value::Empty(TensorType::plain(function(&zeros).element(), shape)));
    }
    let operands = (0..count).map(|index| operand(node, index)).collect::<Result<Vec<_>>>()?;
    node.map(&operands, function).map(Value::Tensor)
}

/// Returns an operand, recomputing it if it is `x - mean`. A spelled-out layer normalisation reads that difference
/// twice, and with a subtraction of its own each reader can fuse it, so that it is never stored.
fn operand(node: &mut Node, index: usize) -> Result<ValueId> {
    let input = node.input(index)?;
    node.importer.centred.get(&input).copied().map_or(Ok(input), |terms| node.map(&terms, |x| &x[0] - &x[1]))
}

pub(super) fn unary(node: &mut Node, function: impl FnOnce(&Scalar) -> Scalar) -> Result<Value> {
    map(node, 1, |x| function(&x[0]))
}

pub(super) fn binary(node: &mut Node, function: impl FnOnce(&Scalar, &Scalar) -> Scalar) -> Result<Value> {
    map(node, 2, |x| function(&x[0], &x[1]))
}

/// Combines any number of operands. `finish` is then given the result and the number of operands.
fn variadic(
    node: &mut Node,
    combine: impl Fn(&Scalar, &Scalar) -> Scalar,
    finish: fn(Scalar, usize) -> Scalar,
) -> Result<Value> {
    let count = node.operands.len().max(1);
    if count > MAX_VARIADIC_INPUTS {
        return Err(node.error(format!("there are {count} inputs, over the limit of {MAX_VARIADIC_INPUTS}")));
    }
    map(node, count, |x| finish(x[1..].iter().fold(x[0].clone(), |so_far, next| combine(&so_far, next)), count))
}

pub(super) fn sum(node: &mut Node) -> Result<Value> {
    variadic(node, |a, b| a + b, |sum, _| sum)
}

pub(super) fn mean(node: &mut Node) -> Result<Value> {
    variadic(node, |a, b| a + b, |sum, count| sum / count)
}

/// The result is NaN if any operand is.
pub(super) fn extreme(node: &mut Node, pick: fn(&Scalar, &Scalar) -> Scalar) -> Result<Value> {
    let combine =
        |a: &Scalar, b: &Scalar| if b.element().is_float() { b.equals(b).select(&pick(a, b), b) } else { pick(a, b) };
    variadic(node, combine, |extreme, _| extreme)
}

pub(super) fn select(node: &mut Node) -> Result<Value> {
    map(node, 3, |x| x[0].select(&x[1], &x[2]))
}

pub(super) fn add(node: &mut Node) -> Result<Value> {
    let sum = binary(node, |a, b| a + b)?;
    if let Some(real) = sum.held() {
        shortcuts::add(node, real);
    }
    Ok(sum)
}

pub(super) fn sub(node: &mut Node) -> Result<Value> {
    let difference = binary(node, |a, b| a - b)?;
    if let [Value::Tensor(whole), Value::Tensor(mean), Value::Tensor(centred)] =
        [node.value(0)?, node.value(1)?, difference.clone()]
        && node.graph()[mean].constant.is_none()
        && node.ty(mean).element_count() < node.ty(whole).element_count()
    {
        node.importer.centred.insert(centred, [whole, mean]);
    }
    Ok(difference)
}

pub(super) fn mul(node: &mut Node) -> Result<Value> {
    let product = binary(node, |a, b| a * b)?;
    product.held().map_or(Ok(()), |real| shortcuts::multiply(node, real))?;
    Ok(product)
}

/// Fails the run if the second operand is an integer 0.
pub(super) fn divide(node: &mut Node, function: impl FnOnce(&Scalar, &Scalar) -> Scalar) -> Result<Value> {
    if node.has(0) && node.has(1) && node.input_type(1)?.element.is_integer() {
        let divisor = node.input(1)?;
        let divisor = node.source(divisor);
        node.require(Fault::DivisionByZero, &divisor.ty.shape, |at| divisor.read(at).differs_from(0))?;
    }
    binary(node, function)
}

pub(super) fn modulo(node: &mut Node) -> Result<Value> {
    let truncates = node.flag("fmod", false);
    divide(node, |a, b| match (truncates, functions::floor_mod(a, b)) {
        (true, _) => a % b,
        // A zero remainder takes the divisor's sign too.
        (false, rest) if a.element().is_float() => {
            rest.equals(0).select(&b.less_than(0).select(&Scalar::float(-0.0), 0), &rest)
        }
        (false, rest) => rest,
    })
}

/// The number that an operand holds, if it is a constant that holds one.
fn known_number(node: &mut Node, index: usize) -> Result<Option<f64>> {
    let is_known =
        node.has(index) && node.value(index)?.is_constant(node) && node.input_type(index)?.element_count() == 1;
    is_known.then(|| Ok(node.known_floats(index)?[0])).transpose()
}

pub(super) fn pow(node: &mut Node) -> Result<Value> {
    let known = known_number(node, 1)?;
    binary(node, |base, exponent| match known {
        // Exporters write a variance's square and GELU's cube as `Pow`.
        Some(1.0) => base.clone(),
        Some(2.0) => base * base,
        Some(3.0) => base * base * base,
        Some(0.5) if base.element().is_integer() => wide::square_root(base),
        Some(0.5) => base.sqrt(),
        _ if base.element().is_integer() && exponent.element().is_integer() => integer_power(base, exponent),
        _ if base.element().is_integer() => {
            let (real, whole) = (base.to(Element::F32).pow(exponent), exponent.to(Element::I32));
            whole.to(Element::F32).equals(exponent).select(&integer_power(base, &whole), real.to(base.element()))
        }
        // A float32 cannot tell whether a large integer is odd, which decides the sign.
        _ if exponent.element().is_integer() && known.is_none_or(|number| number.abs() > f64::from(1 << 24)) => {
            let size = base.abs().pow(exponent.to(Element::F32));
            (base.bits_as(Element::I32).less_than(0) & (exponent & 1).equals(1)).select(&-&size, &size)
        }
        _ => base.pow(exponent.to(Element::F32)),
    })
}

fn integer_power(base: &Scalar, exponent: &Scalar) -> Scalar {
    functions::truncated_power(&functions::power(base, &exponent.abs()), base, exponent)
}

pub(super) fn relu(node: &mut Node) -> Result<Value> {
    let result = unary(node, |x| x.max(0))?;
    result.held().map_or(Ok(()), |real| shortcuts::clamp(node, real, [0.0, f32::INFINITY]))?;
    Ok(result)
}

pub(super) fn clip(node: &mut Node) -> Result<Value> {
    let [min, max] = [("min", 1), ("max", 2)].map(|(name, index)| match node.attribute(name) {
        Some(attribute) => Ok(Some(Scalar::float(attribute.float))),
        None => node.scalar(index),
    });
    let (min, max) = (min?, max?);
    let result = unary(node, |x| {
        let raised = min.iter().fold(x.clone(), |x, min| x.max(min));
        max.iter().fold(raised, |x, max| x.min(max))
    })?;
    let known = |bound: Option<Scalar>, open: f32| {
        bound.map_or(Some(open), |bound| bound.as_literal().map(|bits| f32::from_bits(bits as u32)))
    };
    if let (Some(real), Some(min), Some(max)) =
        (result.held(), known(min, f32::NEG_INFINITY), known(max, f32::INFINITY))
    {
        shortcuts::clamp(node, real, [min, max])?;
    }
    Ok(result)
}

/// A function of an element and of the attribute `alpha`.
pub(super) fn with_alpha(node: &mut Node, default: f32, function: fn(&Scalar, f32) -> Scalar) -> Result<Value> {
    let alpha = node.float("alpha", default);
    unary(node, |x| function(x, alpha))
}

pub(super) fn leaky_relu(node: &mut Node) -> Result<Value> {
    with_alpha(node, 0.01, |x, alpha| functions::leaky_relu(x, &Scalar::float(alpha)))
}

pub(super) fn sigmoid(node: &mut Node) -> Result<Value> {
    unary(node, functions::logistic)
}

pub(super) fn selu(node: &mut Node) -> Result<Value> {
    let (alpha, gamma) = (node.float("alpha", 1.673_263_2), node.float("gamma", 1.050_701));
    unary(node, |x| functions::elu(x, alpha) * gamma)
}

pub(super) fn hard_sigmoid(node: &mut Node) -> Result<Value> {
    let (alpha, beta) = (node.float("alpha", 0.2), node.float("beta", 0.5));
    unary(node, |x| functions::hard_sigmoid(x, alpha, beta))
}

pub(super) fn gelu(node: &mut Node) -> Result<Value> {
    let is_exact = node.choice("approximate", [("none", true), ("tanh", false)])?;
    unary(node, if is_exact { functions::gelu } else { functions::approximate_gelu })
}

pub(super) fn sought_infinities(node: &Node) -> Vec<f32> {
    let signs = [("detect_negative", f32::NEG_INFINITY), ("detect_positive", f32::INFINITY)];
    signs.into_iter().filter(|(name, _)| node.flag(name, true)).map(|sign| sign.1).collect()
}

pub(super) fn is_inf(node: &mut Node) -> Result<Value> {
    let sought = sought_infinities(node);
    unary(node, |x| {
        sought.into_iter().fold(Scalar::of(Element::Bool, false), |found, infinity| found | x.equals(infinity))
    })
}

/// Converts the first operand to the element type with this code.
fn convert(node: &mut Node, code: i64) -> Result<Value> {
    // `round_mode` is checked but unused, since it affects only 8-bit floats.
    node.choice("round_mode", [("up", ()), ("down", ()), ("nearest", ())])?;
    let value = node.value(0)?;
    if value.element_code(node) == code {
        return Ok(value);
    }
    if code == i64::from(FLOAT64) {
        return if value.is_constant(node) { node.known_float64(0).map(Value::from) } else { Err(node.error(REFUSAL)) };
    }
    let element = elements::element(code).map_err(|problem| node.error(problem))?;
    if let Value::Float64(tensor) = value { tensor.to(node, element) } else { unary(node, |x| x.to(element)) }
}

pub(super) fn cast(node: &mut Node) -> Result<Value> {
    let code = node.required("to")?.integer;
    convert(node, code)
}

pub(super) fn cast_like(node: &mut Node) -> Result<Value> {
    let code = node.value(1)?.element_code(node);
    convert(node, code)
}

/// At inference, nothing is dropped.
pub(super) fn dropout(node: &mut Node) -> Result<Vec<Value>> {
    let is_training = node.has(2) && node.known_integer(2)? != 0 && known_number(node, 1)? != Some(0.0);
    node.refuse_training(is_training)?;
    let mut results = vec![node.value(0)?];
    if node.wants_output(1) {
        let ty = node.input_type(0)?;
        let mask = if node.opset() < 10 { ty } else { TensorType::plain(Element::Bool, ty.shape) };
        results.push(node.fill(&mask, 1)?.into());
    }
    Ok(results)
}
