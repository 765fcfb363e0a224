//! Derives operators' attributes and tables from real scales, rounding as TFLite Micro does.
//!
//! Each function gives `None` for scales that its fixed-point arithmetic cannot express.

use tinsmith_graph::{Add, Clamp, Element, Multiplier, Softmax, Tensor, TensorType};

use crate::fixed;

/// The multiplier for one channel of a convolution or a matrix product.
pub fn product(input: f32, weight: f32, output: f32) -> Option<Multiplier> {
    fixed::multiplier(f64::from(input) * f64::from(weight) / f64::from(output))
}

/// The multiplier for the mean of `count` elements.
pub fn mean(input: f32, output: f32, count: usize) -> Option<Multiplier> {
    let Multiplier { mantissa, exponent } = fixed::multiplier(f64::from(input) / f64::from(output))?;
    // The division truncates, so the mantissa is first shifted left as far as the quotient and the exponent allow.
    let shift = (count.checked_ilog2()? as i32).min(31 + exponent).min(32);
    Some(Multiplier { mantissa: ((i64::from(mantissa) << shift) / count as i64) as i32, exponent: exponent - shift })
}

pub fn add(inputs: [f32; 2], output: f32, clamp: Clamp) -> Option<Add> {
    const LEFT_SHIFT: u32 = 20;
    let common = 2.0 * f64::from(inputs[0].max(inputs[1]));
    let below_one = |real| fixed::multiplier(real).filter(|m| m.exponent <= 0);
    Some(Add {
        left_shift: LEFT_SHIFT,
        inputs: [below_one(f64::from(inputs[0]) / common)?, below_one(f64::from(inputs[1]) / common)?],
        output: below_one(common / (f64::from(1 << LEFT_SHIFT) * f64::from(output)))?,
        clamp,
    })
}

pub fn softmax(input: f32, beta: f32) -> Option<Softmax> {
    let real = f64::from(beta) * f64::from(input) * f64::from(1 << 26);
    (real > 1.0).then(|| match fixed::multiplier(real) {
        Some(multiplier) => Softmax { multiplier, radius: Softmax::widest_radius(multiplier) },
        // One input step changes the exponent by 16 or more, so only a row's maxima count.
        None => Softmax { multiplier: Multiplier { mantissa: i32::MAX, exponent: 30 }, radius: 0 },
    })
}

/// The table of the logistic function on int8, with results of scale 1/256 and zero point -128.
pub fn logistic_table(input: &TensorType) -> Option<Tensor> {
    saturating_table(input, |x| fixed::rounding_shift(fixed::logistic(x), 23) - 128)
}

/// The table of tanh on int8, with results of scale 1/128 and zero point 0.
pub fn tanh_table(input: &TensorType) -> Option<Tensor> {
    saturating_table(input, |x| fixed::rounding_shift(fixed::tanh(x), 24))
}

/// Tabulates `function`, which takes Q4.27 and tends to the ends of int8's range.
fn saturating_table(input: &TensorType, function: fn(i32) -> i32) -> Option<Tensor> {
    let real = f64::from(input.scale()?) * f64::from(1 << 27);
    // With an input scale of 4 or more, inputs beyond the radius could have results that are far from saturated.
    let multiplier = fixed::multiplier(real).filter(|m| (0..30).contains(&m.exponent) && m.mantissa != 0)?;
    // At this distance from the zero point, an input's real value might reach 15, so the result saturates.
    let radius = (15 << 27) >> multiplier.exponent;
    Some(table(input, Element::I8, |x| match x {
        _ if x.abs() < radius => function(fixed::multiply(x, multiplier)).clamp(-128, 127),
        ..0 => -128,
        _ => 127,
    }))
}

/// Tabulates a function of an 8-bit input. The function is given the input minus its zero point.
pub fn table(input: &TensorType, element: Element, function: impl Fn(i32) -> i32) -> Tensor {
    let stored = |bits: u8| if input.element == Element::I8 { i32::from(bits.cast_signed()) } else { i32::from(bits) };
    let results = (0..=u8::MAX).map(|bits| function(stored(bits) - input.zero_point()));
    Tensor::from_integers(TensorType::plain(element, [256]), results)
}
