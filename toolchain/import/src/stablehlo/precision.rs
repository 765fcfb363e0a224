//! The attributes that ask for a precision: `precision_config`, `algorithm` and `result_accuracy`.

use tinsmith_graph::Element;
use tinsmith_graph::formula::Scalar;

use super::node::Node;
use super::scalar::reduce_precision;
use super::syntax::Attribute;
use crate::error::Result;

/// Checks `precision_config`. Products are computed in float32, which meets every level.
pub(super) fn check_config(node: &Node) -> Result<()> {
    let is_level = |level: &Attribute| matches!(level.text(), Some("DEFAULT" | "HIGH" | "HIGHEST"));
    match node.attribute("precision_config") {
        None => Ok(()),
        Some(Attribute::List(levels)) if levels.iter().all(is_level) => Ok(()),
        Some(_) => Err(node.wrong_type("precision_config", "a list of DEFAULT, HIGH or HIGHEST")),
    }
}

/// Rounds a float to fewer bits, and gives it as float32.
pub(super) type Rounding = fn(&Scalar) -> Scalar;

/// What the `algorithm` of a `dot_general` does to each operand before it is multiplied.
pub(super) fn roundings(node: &Node) -> Result<[Option<Rounding>; 2]> {
    if !node.has("lhs_precision_type") && !node.has("rhs_precision_type") {
        return Ok([None, None]);
    }
    let refusal = |field: &str, value: &str, supported: &str| {
        node.error(format!("an `algorithm` whose `{field}` is {value} is not supported. It must be {supported}"))
    };
    let parts = [("lhs_component_count", "1"), ("rhs_component_count", "1"), ("num_primitive_operations", "1")];
    for (field, supported) in [("accumulation_type", "f32")].into_iter().chain(parts) {
        if node.text(field)? != supported {
            return Err(refusal(field, node.text(field)?, supported));
        }
    }
    // This flag allows less precision, but does not require it.
    node.flag("allow_imprecise_accumulation", false)?;
    let is_real_float =
        |&value| !node.ty(value).is_complex() && node.ty(value).element().is_some_and(Element::is_float);
    if !node.operation.operands.iter().chain(&node.operation.results).all(is_real_float) {
        return Err(node.error("an `algorithm` is supported only on real floats"));
    }
    let rounding = |field| -> Result<Option<Rounding>> {
        Ok(match node.text(field)? {
            "f32" => None,
            "tf32" => Some(|x| reduce_precision(&x.to(Element::F32), 8, 10)),
            "f16" => Some(|x| x.to(Element::F16).to(Element::F32)),
            "bf16" => Some(|x| x.to(Element::Bf16).to(Element::F32)),
            other => return Err(refusal(field, other, "f32, tf32, f16 or bf16")),
        })
    };
    Ok([rounding("lhs_precision_type")?, rounding("rhs_precision_type")?])
}

/// A function's largest error from the true result, in ULPs. It is one more than the bound in `docs/arithmetic.md`,
/// which is measured from the correctly rounded result.
fn error_in_ulps(function: &str) -> Option<usize> {
    match function {
        "sqrt" => Some(1),
        "exponential" | "log" => Some(2),
        "exponential_minus_one" | "log_plus_one" => Some(3),
        "cosine" | "sine" | "tanh" => Some(4),
        _ => None,
    }
}

/// Each function has one implementation, which serves for the default and the highest accuracy, and for a tolerance
/// that its bound meets.
pub(super) fn check_accuracy(node: &Node, function: &str) -> Result<()> {
    let tolerance = |name| match node.attribute(name) {
        None => Ok(0.0),
        Some(given) => given.text().and_then(|text| text.parse().ok()).ok_or_else(|| node.wrong_type(name, "a number")),
    };
    let (absolute, relative, ulps): (f64, f64, _) = (tolerance("atol")?, tolerance("rtol")?, node.size_or("ulps", 0)?);
    let mode = if node.has("mode") { node.choice("mode", &["DEFAULT", "HIGHEST", "TOLERANCE"])? } else { "DEFAULT" };
    if mode != "TOLERANCE" && (absolute, relative, ulps) == (0.0, 0.0, 0) {
        return Ok(());
    }
    let result = node.result()?;
    let Some(bound) = error_in_ulps(function).filter(|_| !result.is_complex()) else {
        return Err(node.error("a `result_accuracy` with a tolerance is not supported for this function"));
    };
    let least = bound as f64
        * match result.element() {
            Some(Element::F16) => 2_f64.powi(-10),
            Some(Element::Bf16) => 2_f64.powi(-7),
            _ => f32::EPSILON.into(),
        };
    let is_at_most_one = matches!(function, "cosine" | "sine" | "tanh");
    if ulps >= bound || relative >= least || (is_at_most_one && absolute >= least) {
        return Ok(());
    }
    Err(node.error(format!(
        "its `result_accuracy` is finer than is supported. Allow {bound} ulps, or an rtol of {:.1e}",
        least * 1.05
    )))
}
