//! Unary elementwise operators. Those on 8-bit inputs become lookup tables.

use tinsmith_graph::Element::{F32, I8, I16, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Fault, Multiplier, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::{fixed, scales};

use crate::compose::functions;
use crate::error::Result;
use crate::tflite::importer::can_copy;
use crate::tflite::node::Node;
use crate::tflite::quantized::{centred, inverse_root, quotient, saturated_to_16_bits, stored_within, times};
use crate::tflite::rescale::{bound, multiplied, narrowed};
use crate::tflite::rule::{Rule, rule};
use crate::tflite::tables::{Interpolated, Sigmoid};

pub(super) const RULES: &[Rule] = &[
    rule("ABS", 1..=1, "f32 i8 i16 i32", abs),
    rule("CAST", 1..=1, "f32 i8 u8 i16 i32 u32 i64 bool", cast)
        .giving_any()
        .note("To any of these. A float outside an integer's range saturates."),
    rule("CEIL", 1..=1, "f32", |node| plain(node, Scalar::ceil)),
    rule("COS", 1..=1, "f32", |node| plain(node, Scalar::cos)),
    rule("DEQUANTIZE", 1..=1, "i8>f32 u8>f32 i16>f32 f16>f32", dequantize)
        .note("Float16 weights become float32 at compile time."),
    rule("ELU", 1..=1, "f32 i8", |node| {
        real(node, |x| functions::elu(x, 1.0), |x| if x < 0.0 { exp(x) - 1.0 } else { x })
    }),
    rule("EXP", 1..=1, "f32 i8 i16", |node| real(node, Scalar::exp, exp)).beyond_micro_on("i8 i16"),
    rule("FLOOR", 1..=1, "f32", |node| plain(node, Scalar::floor)),
    rule("GELU", 1..=1, "f32 i8 i16", gelu).beyond_micro(),
    rule("HARD_SWISH", 1..=1, "f32 i8 u8", hard_swish),
    rule("LEAKY_RELU", 1..=1, "f32 i8 u8 i16", leaky_relu),
    rule("LOG", 1..=1, "f32 i8 i16", log).beyond_micro_on("i8 i16"),
    rule("LOGICAL_NOT", 1..=1, "bool", |node| plain(node, |x| !x)),
    rule("LOGISTIC", 1..=1, "f32 i8 u8 i16", logistic),
    rule("NEG", 1..=1, "f32 i32 i64", |node| plain(node, |x| -x)),
    rule("QUANTIZE", 1..=1, QUANTIZATIONS, quantize),
    rule("RELU", 1..=1, "f32 i8 u8 i16", |node| relu(node, [0.0, f32::INFINITY])),
    rule("RELU6", 1..=1, "f32 i8 u8 i16", relu6),
    rule("RELU_0_TO_1", 1..=1, "f32 i8 u8", |node| relu(node, [0.0, 1.0])).beyond_micro(),
    rule("RELU_N1_TO_1", 1..=1, "f32 i8 u8", |node| relu(node, [-1.0, 1.0])).beyond_micro(),
    rule("ROUND", 1..=1, "f32", |node| plain(node, Scalar::round_even)),
    rule("RSQRT", 1..=1, "f32 i8 i16", rsqrt).note(NEGATIVE),
    rule("SIGN", 1..=1, "f32 i32", |node| plain(node, functions::sign)).beyond_micro(),
    rule("SIN", 1..=1, "f32", |node| plain(node, Scalar::sin)),
    rule("SQRT", 1..=1, "f32 i8 i16", sqrt).beyond_micro_on("i8 i16").note(NEGATIVE),
    rule("SQUARE", 1..=1, "f32", |node| plain(node, |x| x * x)),
    rule("TANH", 1..=1, "f32 i8 u8 i16", tanh),
];

const NEGATIVE: &str = "A negative quantized number is an invalid value.";
const QUANTIZATIONS: &str = "f32>i8 f32>u8 f32>i16 i8 i8>u8 i8>i16 i8>i32 u8 u8>i8 i16 i16>i8 i16>i32 i32>i8 i32>i16";

fn exp(x: f32) -> f32 {
    libm::exp(x.into()) as f32
}

fn plain(node: &mut Node, function: impl FnOnce(&Scalar) -> Scalar) -> Result<ValueId> {
    let input = node.operands::<1>()?;
    node.each(&input, |x| function(&x[0]))
}

/// Imports a quantized operator. `function` is given the input minus its zero point. The result's zero point is added
/// to what it returns, which is then clamped.
fn integer(node: &mut Node, clamp: Clamp, function: impl FnOnce(Scalar) -> Scalar) -> Result<ValueId> {
    let (ty, result) = (node.operand(0)?.1, node.result.clone());
    plain(node, |x| stored_within(function(centred(x, &ty)), &result, clamp))
}

/// A function that multiplies the input, minus its zero point, by `slope`, and converts it to the result's scale.
fn rescaling(node: &mut Node, slope: f32) -> Result<impl Fn(&Scalar) -> Scalar + use<>> {
    let ([from, to], bound) = (scales(node)?, bound(&node.operand(0)?.1));
    let multiplier = node.multiplier(quotient(&[from, slope], &[to]))?;
    Ok(move |x: &Scalar| multiplied(x, bound, multiplier))
}

/// The input's scale and the result's.
fn scales(node: &mut Node) -> Result<[f32; 2]> {
    let ty = node.operand(0)?.1;
    Ok([node.scale(&ty)?, node.result_scale()?])
}

fn lookup(node: &mut Node, table: Tensor) -> Result<ValueId> {
    let ([input], table) = (node.operands()?, node.constant(table)?);
    node.give(Op::Lookup, &[input, table])
}

/// Imports a real function. Float32 uses `formula`. For integers, `function` is evaluated in float32 and quantized into
/// a table.
fn real(node: &mut Node, formula: impl FnOnce(&Scalar) -> Scalar, function: impl Fn(f32) -> f32) -> Result<ValueId> {
    if node.result.element == F32 {
        return plain(node, formula);
    }
    let ([from, to], ty, zero_point) = (scales(node)?, node.operand(0)?.1, node.result.zero_point());
    if ty.element == I16 {
        let table = Interpolated::new(node, (from, ty.zero_point()), to, |x| function(x) + zero_point as f32 * to)?;
        return plain(node, |x| table.at(&x.to(I32)).to(I16));
    }
    let entry = |x: i32| i32::from(((function(from * x as f32) * (1.0 / to)).round() + zero_point as f32) as i8);
    lookup(node, scales::table(&ty, I8, entry))
}

fn abs(node: &mut Node) -> Result<ValueId> {
    if node.result.quantization.is_none() {
        return plain(node, Scalar::abs);
    }
    let ([from, to], rescaled) = (scales(node)?, rescaling(node, 1.0)?);
    integer(node, Clamp::of(node.result.element), |x| if from == to { x.abs() } else { rescaled(&x.abs()) })
}

fn cast(node: &mut Node) -> Result<ValueId> {
    let ([input], from) = (node.operands()?, node.described(0)?);
    let (input, to) = (node.as_stored(&from, input)?, node.stored_type(&node.outputs[0], Vec::new())?);
    let converted = node.map_to(&to, &[input], |x| x[0].to(to.element))?;
    node.signed(converted)
}

fn dequantize(node: &mut Node) -> Result<ValueId> {
    let described = node.described(0)?;
    if described.scales.len() > 1 {
        return super::weights::dequantized(node, 0);
    }
    let (input, ty) = node.operand(0)?;
    if ty.element.is_float() {
        return node.cast(input, F32);
    }
    node.scale(&ty)?;
    node.give(Op::Dequantize, &[input])
}

fn quantize(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    if ty.element == F32 {
        return node.quantize(input);
    }
    let rescaled = rescaling(node, 1.0)?;
    integer(node, Clamp::of(node.result.element), |x| rescaled(&x))
}

fn gelu(node: &mut Node) -> Result<ValueId> {
    use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
    if node.flag_attribute("approximate")? {
        let inner = |x: f32| FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044_715 * x * x * x);
        return real(node, functions::approximate_gelu, |x| 0.5 * x * (1.0 + libm::tanh(inner(x).into()) as f32));
    }
    real(node, functions::gelu, |x| 0.5 * x * libm::erfc((x * -FRAC_1_SQRT_2).into()) as f32)
}

/// The quantized form multiplies the input by a ramp from 0 at -3 to 1 at 3, in 16-bit fixed point.
fn hard_swish(node: &mut Node) -> Result<ValueId> {
    if node.result.element == F32 {
        return plain(node, functions::hard_swish);
    }
    let [from, to] = scales(node)?;
    let (gain, ramp) = (
        node.fraction(quotient(&[from / 128.0], &[to]))?,
        node.multiplier(quotient(&[from / 128.0], &[3.0 / 32768.0]))?,
    );
    let product = |x: &Scalar, by: Multiplier| (x * fixed::short_mantissa(by) + (1 << 14)) >> 15;
    integer(node, Clamp::INT8, |x| {
        let fine = x << 7;
        let level = match ramp.exponent {
            ..=0 => product(&fine, ramp).rounding_shift(-ramp.exponent),
            left => saturated_to_16_bits(product(&saturated_to_16_bits(&fine << (left - 1).min(16)), ramp) * 2),
        };
        (((level + (1 << 15)) >> 1) * product(&fine, gain) / (1 << 15)).rounding_shift(-gain.exponent)
    })
}

fn leaky_relu(node: &mut Node) -> Result<ValueId> {
    let alpha = node.float_attribute("alpha")?;
    if node.result.element == F32 {
        return plain(node, |x| functions::leaky_relu(x, &Scalar::float(alpha)));
    }
    let (above, below) = (rescaling(node, 1.0)?, rescaling(node, alpha.abs())?);
    integer(node, Clamp::of(node.result.element), |x| {
        x.less_than(0).select(&(narrowed(below(&x)) * if alpha < 0.0 { -1 } else { 1 }), narrowed(above(&x)))
    })
}

fn relu(node: &mut Node, bounds: [f32; 2]) -> Result<ValueId> {
    if node.result.element == F32 {
        return plain(node, |x| functions::bounded(x.clone(), bounds));
    }
    let (rescaled, clamp) = (rescaling(node, 1.0)?, node.clamp_to(bounds)?);
    integer(node, clamp, |x| rescaled(&x))
}

/// TFLite Micro clamps in the input's scale and never rescales, which is right only if the result has that scale.
fn relu6(node: &mut Node) -> Result<ValueId> {
    let ty = node.operand(0)?.1;
    if ty.element == F32 || !node.follows_micro()? || !can_copy(&ty, &node.result) {
        return relu(node, [0.0, 6.0]);
    }
    let six = ((6.0 / node.scale(&ty)?).round() as i32).saturating_add(ty.zero_point()).min(Clamp::of(ty.element).max);
    plain(node, |x| x.clamp(ty.zero_point(), six))
}

/// A quantized input of 0 or less gives the least result that can be stored.
fn log(node: &mut Node) -> Result<ValueId> {
    let least = match node.result.scale() {
        Some(scale) => (Clamp::of(node.result.element).min - node.result.zero_point()) as f32 * scale,
        None => f32::NEG_INFINITY,
    };
    real(node, Scalar::log, |x| if x > 0.0 { libm::log(x.into()) as f32 } else { least })
}

fn require_not_negative(node: &mut Node) -> Result<()> {
    let input = node.operand(0)?.0;
    let source = node.source(input);
    node.require(Fault::InvalidValue, &source.ty.shape, |at| source.read(at).at_least(source.ty.zero_point()))
}

/// A quantized root is rounded towards zero.
fn sqrt(node: &mut Node) -> Result<ValueId> {
    if node.result.element == F32 {
        return plain(node, Scalar::sqrt);
    }
    let ([from, to], clamp) = (scales(node)?, Clamp::of(node.result.element));
    require_not_negative(node)?;
    integer(node, clamp, |x| ((x.max(0).to(F32) * from).sqrt() / to).min(65536.0).to(I32))
}

fn rsqrt(node: &mut Node) -> Result<ValueId> {
    if node.result.element == F32 {
        return plain(node, |x| Scalar::float(1.0) / x.sqrt());
    }
    let ([from, to], clamp) = (scales(node)?, Clamp::of(node.result.element));
    let Multiplier { mantissa, exponent } = node.multiplier(1.0 / (f64::from(from).sqrt() * f64::from(to)))?;
    require_not_negative(node)?;
    if node.result.element == I16 && !node.is_for_micro {
        return real(node, Scalar::clone, |x| if x > 0.0 { 1.0 / x.sqrt() } else { 32767.0 * to });
    }
    integer(node, clamp, |x| {
        let [root, shift] = inverse_root(&x);
        let scaled = times(&times(&Scalar::int(1), root, &(shift + 20)), mantissa, &Scalar::int(exponent - 20));
        x.equals(0).select(&Scalar::int(clamp.max - clamp.min), scaled)
    })
}

fn logistic(node: &mut Node) -> Result<ValueId> {
    if node.result.element == I16 {
        return sigmoid_16(node, 0, Sigmoid::logistic);
    }
    match micro_table(node, (1.0 / 256.0, -128), scales::logistic_table)? {
        Some(table) => lookup(node, table),
        None => real(node, functions::logistic, |x| 1.0 / (1.0 + exp(-x))),
    }
}

fn tanh(node: &mut Node) -> Result<ValueId> {
    if node.result.element == I16 {
        return sigmoid_16(node, 1, Sigmoid::tanh);
    }
    match micro_table(node, (1.0 / 128.0, 0), scales::tanh_table)? {
        Some(table) => lookup(node, table),
        None => real(node, Scalar::tanh, |x| libm::tanh(x.into()) as f32),
    }
}

/// TFLite Micro's table for int8, if the model follows that runtime and the result has the one quantization that its
/// kernel supports.
fn micro_table(
    node: &mut Node,
    (scale, zero_point): (f32, i32),
    table: fn(&TensorType) -> Option<Tensor>,
) -> Result<Option<Tensor>> {
    let applies = node.result.element == I8 && node.follows_micro()? && node.has_result(scale, zero_point)?;
    Ok(if applies { table(&node.operand(0)?.1) } else { None })
}

/// Imports the logistic function or tanh on int16. An input scale within a thousandth of an octave of `2^(n - 12)`, for
/// `n` from 0 to `doublings`, is treated as exactly that.
fn sigmoid_16(node: &mut Node, doublings: i32, function: fn(&Sigmoid, &Scalar) -> Scalar) -> Result<ValueId> {
    let ([from, to], ty) = (scales(node)?, node.operand(0)?.1);
    let is_power = |scale: f32, exponent: i32| (libm::log2f(scale) - exponent as f32).abs() < 1e-3;
    if !is_power(to, -15) || ty.zero_point() != 0 || node.result.zero_point() != 0 {
        return Err(node.error("the output's scale must be 1/32768, and both zero points 0"));
    }
    let real = f64::from(from) * 4096.0 * 3.0;
    let (factor, shift) = match (0..=doublings).find(|doublings| is_power(from, doublings - 12)) {
        Some(doublings) => (3 << doublings, 0),
        None => {
            let shift = (0..31).find(|&shift| real * f64::from(1 << shift) > 32767.0 / 2.0);
            let shift = shift.filter(|_| real < 65536.0).ok_or_else(|| node.scales_error(&[from]))?;
            ((real * f64::from(1 << shift)) as i32, shift)
        }
    };
    let table = Sigmoid::new(node)?;
    plain(node, |x| function(&table, &((x.to(I32) * factor + (1 << shift >> 1)) >> shift)).to(I16))
}
