//! Elementwise operators.

use tinsmith_graph::{Add, Tensor, TensorType};

use crate::fixed;
use crate::index::{indices, int8, offset};

/// Adds two elements whose zero points have been subtracted. The result's zero point and clamp are not yet applied.
pub fn add_element(add: &Add, a: i32, b: i32) -> i32 {
    let [a, b] = [(a, add.inputs[0]), (b, add.inputs[1])].map(|(x, m)| fixed::multiply(x << add.left_shift, m));
    fixed::multiply(a + b, add.output)
}

pub(crate) fn add(add: &Add, operands: [&Tensor; 2], result: &TensorType) -> Tensor {
    let elements = indices(&result.shape).map(|index| {
        let [a, b] = operands.map(|each| int8(each, offset(&each.ty.shape, &index)) - each.ty.zero_point());
        fixed::store(add_element(add, a, b), result.zero_point(), add.clamp)
    });
    Tensor::from_integers(result.clone(), elements)
}

pub(crate) fn lookup(input: &Tensor, table: &Tensor, result: &TensorType) -> Tensor {
    Tensor { ty: result.clone(), data: input.data.iter().map(|&bits| table.data[usize::from(bits)]).collect() }
}

pub(crate) fn quantize(input: &Tensor, result: &TensorType) -> Tensor {
    let scale = result.scale().expect("a verified result has a scale");
    // The cast saturates, and takes NaN to 0.
    let steps = input.floats().map(|real| (real / scale).round() as i32);
    let elements = steps.map(|steps| steps.saturating_add(result.zero_point()).clamp(i8::MIN.into(), i8::MAX.into()));
    Tensor::from_integers(result.clone(), elements)
}

pub(crate) fn dequantize(input: &Tensor, result: &TensorType) -> Tensor {
    let scale = input.ty.scale().expect("a verified input has a scale");
    let zero_point = i64::from(input.ty.zero_point());
    Tensor::from_floats(result.clone(), input.integers().map(|stored| scale * (stored - zero_point) as f32))
}
