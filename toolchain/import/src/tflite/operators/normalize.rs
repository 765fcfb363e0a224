//! Operators that scale each row of the last axis by something of the whole row.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Multiplier, Op, Softmax, TensorType, ValueId};
use tinsmith_reference::{fixed, scales, softmax_exp};

use crate::compose::Reducer;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{Interpolated, centred, inverse_root, logarithm, saturated_to_16_bits, times};
use crate::tflite::rule::{Rule, rule};
use crate::tflite::schema::Options;

pub(super) const RULES: &[Rule] = &[
    rule("L2_NORMALIZATION", 1..=1, "f32 i8 u8", l2_normalization),
    rule("LOCAL_RESPONSE_NORMALIZATION", 1..=1, "f32", local_response_normalization).beyond_micro().note(
        "The window is that of TensorFlow and of LiteRT's usual kernel. Its reference kernel stops one channel short.",
    ),
    rule("LOG_SOFTMAX", 1..=1, "f32 i8", log_softmax),
    rule("SOFTMAX", 1..=1, "f32 i8 u8 i16 i8>i16", softmax)
        .note("The output has the scale and zero point that converters give it."),
];

/// The input, its type, and its last axis.
fn rows(node: &mut Node) -> Result<(ValueId, TensorType, [usize; 1])> {
    let (input, ty) = node.operand(0)?;
    let axis = node.axis(-1, ty.shape.len())?;
    Ok((input, ty, [axis]))
}

/// The sum, over each row, of a function of some operands' elements.
fn row_sums(
    node: &mut Node,
    operands: &[ValueId],
    axis: &[usize],
    term: impl FnOnce(&[Scalar]) -> Scalar,
) -> Result<ValueId> {
    let terms = node.map(operands, term)?;
    node.reduce(terms, axis, Reducer::Sum)
}

fn l2_normalization(node: &mut Node) -> Result<ValueId> {
    if node.options(Options::L2Norm)?.get::<i8>(0)? != 0 {
        return Err(node.error("a fused activation is not supported here"));
    }
    let (input, ty, axis) = rows(node)?;
    let widened = |x: &Scalar| if ty.element == F32 { x.clone() } else { centred(x, &ty) };
    let sums = row_sums(node, &[input], &axis, |x| widened(&x[0]) * widened(&x[0]))?;
    if ty.element == F32 {
        let norms = node.map(&[sums], |sum| sum[0].sqrt().max(1e-6))?;
        return node.each(&[input, norms], |x| &x[0] / &x[1]);
    }
    let [mantissas, exponents] = [0, 1].map(|part| node.map(&[sums], |sum| inverse_root(&sum[0])[part].clone()));
    // The kernel for uint8 shifts left first, and so rounds twice where the one for int8 may round once.
    let early = if node.is_unsigned()? { 7 } else { 0 };
    node.each(&[input, mantissas?, exponents?], |x| {
        times(&(centred(&x[0], &ty) << early), &x[1], &(&x[2] + (7 - early))).clamp(-128, 127).to(I8)
    })
}

fn local_response_normalization(node: &mut Node) -> Result<ValueId> {
    let (options, (input, ty, [axis])) = (node.options(Options::LocalResponseNormalization)?, rows(node)?);
    let radius = (options.get::<i32>(0)?.max(0) as usize).min(ty.shape[axis]);
    let (bias, alpha, beta): (f32, f32, f32) = (options.get(1)?, options.get(2)?, options.get(3)?);
    let mut window = vec![Axis::POINT; ty.shape.len()];
    window[axis] = Axis { size: 2 * radius + 1, pad_before: radius, pad_after: radius, ..Axis::POINT };
    let squares = node.map(&[input], |x| &x[0] * &x[0])?;
    let sums = node.pool(squares, &window, Reducer::Sum)?;
    node.each(&[input, sums], |x| &x[0] * (&x[1] * alpha + bias).pow(-beta))
}

fn int8_softmax(node: &Node, ty: &TensorType, beta: f32) -> Result<Softmax> {
    let scale = node.scale(ty)?;
    scales::softmax(scale, beta)
        .ok_or_else(|| node.error(format!("beta {beta} times the input's scale {scale} must be above 2^-26")))
}

fn check_result_scale(node: &Node, steps: f32, tolerance: f32) -> Result<()> {
    let scale = node.result_scale()?;
    if (scale * steps - 1.0).abs() > tolerance {
        return Err(node.error(format!("the output's scale is {scale}, but must be 1/{steps}")));
    }
    Ok(())
}

fn softmax(node: &mut Node) -> Result<ValueId> {
    let (beta, (input, ty, axis)) = (node.options(Options::Softmax)?.get(0)?, rows(node)?);
    match (ty.element, node.result.element) {
        (F32, _) => return node.softmax(input, &axis, beta),
        (I16, _) => return int16_softmax(node, beta),
        (_, I8) => check_result_scale(node, 256.0, 0.0)?,
        _ => check_result_scale(node, 65536.0, 0.001)?,
    }
    let softmax = int8_softmax(node, &ty, beta)?;
    node.give(Op::Softmax(softmax), &[input])
}

/// Both the exponential, from -10 to 0, and the reciprocal of its sum come from tables.
fn int16_softmax(node: &mut Node, beta: f32) -> Result<ValueId> {
    const RANGE: f32 = 65535.0;
    check_result_scale(node, 32768.0, 0.001)?;
    let (input, ty, axis) = rows(node)?;
    let multiplier = node.multiplier(f64::from(node.scale(&ty)?) * f64::from(beta) / (10.0 / f64::from(RANGE)))?;
    let exp = Interpolated::new(node, (10.0 / RANGE, 0x7fff), 2.0 / RANGE, |x| libm::exp(x.into()) as f32)?;
    let reciprocal = Interpolated::new(node, (1.0 / RANGE, -0x8000), 2.0 / RANGE, |x| 1.0 / (1.0 + x))?;

    let max = node.reduce(input, &axis, Reducer::Max)?;
    let exps = node.map(&[input, max], |x| {
        exp.at(&saturated_to_16_bits((x[0].to(I32) - x[1].to(I32)).multiplied(multiplier) + 0x7fff)).to(I16)
    })?;
    let sums = row_sums(node, &[exps], &axis, |x| x[0].to(I32))?;
    node.each(&[exps, sums], |x| {
        let zeros = x[1].leading_zeros();
        let fraction = (((x[1].to(I64) << (&zeros - 1).to(I64)) + (1 << 13)) >> 14).to(I32) - (3 << 15);
        let shift = (Scalar::int(31) - zeros).to(I64);
        let product = x[0].to(I64) * reciprocal.at(&saturated_to_16_bits(fraction)).to(I64);
        ((product + (Scalar::of(I64, 1) << (&shift - 1))) >> shift).clamp(0, 0x7fff).to(I16)
    })
}

/// Distances from the row's maximum, and the logarithm of the sum, are in Q5.26.
fn log_softmax(node: &mut Node) -> Result<ValueId> {
    let (input, ty, axis) = rows(node)?;
    if ty.element == F32 {
        return node.log_softmax(input, &axis);
    }
    check_result_scale(node, 16.0, 0.0)?;
    let softmax @ Softmax { multiplier, radius } = int8_softmax(node, &ty, 1.0)?;
    let Multiplier { mantissa, exponent } = multiplier;
    let inverse = node.fraction(f64::from(1_u32 << (31 - exponent)) / f64::from(mantissa))?;
    let exps = node
        .composer
        .integers(I32, (0..256).map(|distance| fixed::rounding_shift(softmax_exp(&softmax, distance), 12)))?;
    let (exps, max) = (node.source(exps), node.reduce(input, &axis, Reducer::Max)?);
    let sums = row_sums(node, &[input, max], &axis, |x| exps.read(&[x[1].to(I32) - x[0].to(I32)]))?;
    let logs = node.map(&[sums], |sum| logarithm(&sum[0]))?;
    node.each(&[input, max, logs], |x| {
        let (difference, log) = (x[0].to(I32) - x[1].to(I32), &x[2]);
        let lowest = (log + i32::MIN).multiplied(inverse).max(-radius - 1);
        let level = ((difference.multiplied(multiplier) - log).rounding_shift(22) + 127).clamp(-128, 127);
        difference.greater_than(lowest).select(&level, -128).to(I8)
    })
}
