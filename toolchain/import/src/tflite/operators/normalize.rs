//! Operators that normalise each row of the last axis by a statistic of that row.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Composite, Op, Softmax, TensorType, ValueId};
use tinsmith_reference::{fixed, scales, softmax_exp};

use super::int16_softmax;
use crate::compose::Reducer;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{centred, inverse_root, logarithm, times};
use crate::tflite::rescale::{bound, holding};
use crate::tflite::rule::{MANY, Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("L2_NORMALIZATION", 1..=1, "f32 i8 u8", l2_normalization),
    rule("LOCAL_RESPONSE_NORMALIZATION", 1..=1, "f32", local_response_normalization).beyond_micro().note(
        "The window is that of TensorFlow and of LiteRT's usual kernel. Its reference kernel stops one channel short.",
    ),
    rule("LOG_SOFTMAX", 1..=1, "f32 i8", log_softmax),
    rule("SOFTMAX", 1..=1, "f32 i8 u8 i16 i8>i16", softmax),
];

/// The input, its type, and its last axis.
pub(super) fn rows(node: &mut Node) -> Result<(ValueId, TensorType, [usize; 1])> {
    let (input, ty) = node.operand(0)?;
    let axis = node.axis(-1, ty.shape.len())?;
    Ok((input, ty, [axis]))
}

/// The sum, over each row, of a function of some operands' elements.
pub(super) fn row_sums(
    node: &mut Node,
    operands: &[ValueId],
    axis: &[usize],
    term: impl FnOnce(&[Scalar]) -> Scalar,
) -> Result<ValueId> {
    let terms = node.map(operands, term)?;
    node.reduce(terms, axis, Reducer::Sum)
}

fn l2_normalization(node: &mut Node) -> Result<ValueId> {
    let (input, ty, axis) = rows(node)?;
    if ty.element == F32 {
        return node.composite(Composite::LpNormalize { axis: axis[0], order: 2, least_norm: 1e-6 }, &[input]);
    }
    let largest_sum = bound(&ty).pow(2) * ty.shape[axis[0]] as i64;
    if !node.has_result(1.0 / 128.0, 0)? || holding(largest_sum) != I32 {
        return node.in_floats(l2_normalization);
    }
    let sums = row_sums(node, &[input], &axis, |x| centred(&x[0], &ty) * centred(&x[0], &ty))?;
    let [mantissas, exponents] = [0, 1].map(|part| node.map(&[sums], |sum| inverse_root(&sum[0])[part].clone()));
    // The kernel for uint8 shifts left first, and so rounds twice where the one for int8 may round once.
    let early = if node.is_unsigned()? { 7 } else { 0 };
    node.each(&[input, mantissas?, exponents?], |x| {
        times(&(centred(&x[0], &ty) << early), &x[1], &(&x[2] + (7 - early))).clamp(-128, 127).to(I8)
    })
}

fn local_response_normalization(node: &mut Node) -> Result<ValueId> {
    let (input, ty, [axis]) = rows(node)?;
    let radius = node.optional_attribute("radius")?.map_or(Ok(0), |_| node.count_attribute("radius", 0..=MANY))?;
    let radius = radius.min(ty.shape[axis]);
    let [bias, alpha, beta] = ["bias", "alpha", "beta"].map(|name| node.float_attribute(name));
    let (bias, alpha, beta) = (bias?, alpha?, beta?);
    let mut window = vec![Axis::POINT; ty.shape.len()];
    window[axis] = Axis { size: 2 * radius + 1, pad_before: radius, pad_after: radius, ..Axis::POINT };
    node.composite(Composite::LocalResponse { window, alpha, beta, bias }, &[input])
}

fn int8_softmax(node: &Node, ty: &TensorType, beta: f32) -> Result<Softmax> {
    let scale = node.scale(ty)?;
    scales::softmax(scale, beta)
        .ok_or_else(|| node.error(format!("beta {beta} times the input's scale {scale} must be above 2^-26")))
}

fn softmax(node: &mut Node) -> Result<ValueId> {
    let (beta, (input, ty, axis)) = (node.float_attribute("beta")?, rows(node)?);
    let len = ty.shape[axis[0]];
    let has_integer_form = match (ty.element, node.result.element) {
        (F32, _) => return node.composite(Composite::Softmax { axes: axis.into(), beta }, &[input]),
        (I16, _) => node.has_result(1.0 / 32768.0, 0)? && int16_softmax::can_hold(len, beta),
        _ if len > Softmax::LONGEST_ROW => false,
        (_, I8) => node.has_result(1.0 / 256.0, -128)?,
        _ => node.has_result(1.0 / 65536.0, -32768)?,
    };
    match ty.element {
        _ if !has_integer_form => node.in_floats(softmax),
        I16 => int16_softmax::import(node, beta),
        _ => node.give(Op::Softmax(int8_softmax(node, &ty, beta)?), &[input]),
    }
}

/// The distances from the row's maximum, and the logarithm of the sum, are computed in Q5.26.
fn log_softmax(node: &mut Node) -> Result<ValueId> {
    let (input, ty, axis) = rows(node)?;
    if ty.element == F32 {
        return node.composite(Composite::LogSoftmax { axes: axis.into() }, &[input]);
    }
    if !node.has_result(1.0 / 16.0, 127)? {
        return node.in_floats(log_softmax);
    }
    let softmax = int8_softmax(node, &ty, 1.0)?;
    let exps = node
        .composer
        .integers(I32, (0..256).map(|distance| fixed::rounding_shift(softmax_exp(&softmax, distance), 12)))?;
    let (exps, max) = (node.source(exps), node.reduce(input, &axis, Reducer::Max)?);
    let element = if ty.shape[axis[0]] <= Softmax::LONGEST_ROW { I32 } else { I64 };
    let sums = row_sums(node, &[input, max], &axis, |x| exps.read(&[x[1].to(I32) - x[0].to(I32)]).to(element))?;
    let logs = node.map(&[sums], |sum| if element == I32 { logarithm(&sum[0]) } else { long_logarithm(&sum[0]) })?;
    // The result saturates at -16, so both terms are clamped there. Beyond the radius, the runtimes saturate too early.
    let distances = (0..256).map(|distance| -f64::from(distance) * f64::from(ty.scale().unwrap_or_default()));
    let distances = distances.zip(0..).map(|(real, steps)| match real {
        _ if steps <= softmax.radius => fixed::multiply(-steps, softmax.multiplier).max(-1 << 30),
        _ => (real.max(-16.0) * f64::from(1 << 26)) as i32,
    });
    let distances = node.composer.integers(I32, distances)?;
    let distances = node.source(distances);
    node.each(&[input, max, logs], |x| {
        let distance = distances.read(&[x[1].to(I32) - x[0].to(I32)]);
        ((distance - x[2].min(1 << 30)).rounding_shift(22) + 127).clamp(-128, 127).to(I8)
    })
}

/// As [`logarithm`], for an int64 that may not fit 32 bits.
fn long_logarithm(x: &Scalar) -> Scalar {
    let halvings = (Scalar::of(I64, 33) - x.leading_zeros()).max(0);
    logarithm(&(x >> &halvings).to(I32))
        + halvings.to(I32) * (std::f64::consts::LN_2 * f64::from(1 << 26)).round() as i32
}
