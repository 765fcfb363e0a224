//! The type rule of convolutions and matrix products.

use super::{clamp, constant, multiplier, windowed};
use crate::Element::{F32, I8, I16, I32, I64};
use crate::verify::{Check, ensure};
use crate::{Conv, Finish, Quantization, Rescale, Rounding, TensorType, Value};

/// The input, the weights and the bias.
type Operands<'a> = [&'a Value; 3];

pub(super) fn conv(
    Conv { window, groups, finish }: &Conv,
    operands: Operands,
    result: &TensorType,
) -> Check<Vec<usize>> {
    let [filters, rows, columns, depth] = constant("the weight tensor", operands[1])?;
    numbers(finish, operands, filters, result)?;
    ensure!([operands[0].ty.element, result.element] != [I8, I16], "a convolution of int8 cannot give int16");
    let [batch, height, width, channels] = windowed(window, &operands[0].ty)?;
    let size = [window.rows.size, window.columns.size];
    ensure!(size == [rows, columns], "the window is {size:?}, but the weights are [{rows}, {columns}]");
    ensure!(
        depth.checked_mul(*groups) == Some(channels),
        "{groups} groups of {depth} do not make {channels} input channels"
    );
    ensure!(filters.is_multiple_of(*groups), "{filters} output channels do not divide into {groups} groups");
    Ok(vec![batch, height, width, filters])
}

pub(super) fn matmul(finish: &Finish, operands: Operands, result: &TensorType) -> Check<Vec<usize>> {
    let [input, weights, _] = operands;
    if input.ty.element != weights.ty.element || input.ty.element == I16 {
        constant::<2>("the weight tensor, unless both factors are int8 or float32,", weights)?;
    }
    let (batch, [rows, columns]) = matrices("the input", &input.ty)?;
    let (weights_batch, [channels, depth]) = matrices("the weight tensor", &weights.ty)?;
    numbers(finish, operands, channels, result)?;
    ensure!(batch == weights_batch, "the input has batch axes {batch:?}, but the weights have {weights_batch:?}");
    ensure!(columns == depth, "the input has {columns} columns, but the weights have {depth}");
    Ok([batch, &[rows, channels]].concat())
}

/// Splits a shape into its batch axes and the shape of each matrix.
fn matrices<'a>(what: &str, ty: &'a TensorType) -> Check<(&'a [usize], [usize; 2])> {
    let split = ty.shape.split_last_chunk().map(|(batch, &matrix)| (batch, matrix));
    split.ok_or_else(|| format!("{what} has shape {:?}, but must have 2 axes or more", ty.shape))
}

/// Checks the element types, the bias and the epilogue of a convolution or a matrix product.
fn numbers(finish: &Finish, [input, weights, bias]: Operands, channels: usize, result: &TensorType) -> Check {
    let [biases] = constant("the bias", bias)?;
    ensure!(biases == channels, "there are {biases} biases for {channels} output channels");

    let elements @ [a, b, c, d] = [input.ty.element, weights.ty.element, bias.ty.element, result.element];
    let is_known = match finish {
        Finish::Rescale(Rescale { rounding: Rounding::Wide, .. }) => elements == [I16, I8, I64, I16],
        Finish::Rescale(_) => matches!(elements, [I8, I8, I32, I8 | I16] | [I16, I8, I32, I16] | [I16, I16, I32, I8]),
        Finish::Accumulator => matches!(elements, [I8 | I16, I8, I32, I32] | [I16, I8, I64, I64]),
        Finish::Float { .. } => matches!(elements, [F32, F32 | I8, F32, F32]),
    };
    ensure!(is_known, "{a} times {b} weights, with a bias of {c}, cannot give {d}");
    match finish {
        Finish::Rescale(Rescale { multipliers, rounding, clamp: bounds }) => {
            let count = multipliers.len();
            ensure!(count == channels, "there are {count} multipliers for {channels} output channels");
            multipliers
                .iter()
                .try_for_each(|&each| multiplier(each, if *rounding == Rounding::Wide { 14 } else { 30 }))?;
            clamp(*bounds, result.element)?;
        }
        Finish::Accumulator => {}
        Finish::Float { min, max } => {
            ensure!(min <= max, "clamp {min}..={max} is not a range");
            let has_scales = matches!(weights.ty.quantization, Some(Quantization::PerAxis { axis: 0, .. }));
            ensure!(b == F32 || has_scales, "int8 weights for floats need a scale for each output channel");
        }
    }
    Ok(())
}
