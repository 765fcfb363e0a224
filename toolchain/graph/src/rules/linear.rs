//! The type rule of convolutions and matrix products.

use super::{clamp, constant, dimensions, multiplier, windowed};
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
    let [filters, rows, columns, depth] = weights_shape(finish, operands, result)?;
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
    let [channels, depth] = weights_shape(finish, operands, result)?;
    let [rows, columns] = dimensions("the input", &operands[0].ty)?;
    ensure!(columns == depth, "the input has {columns} columns, but the weights have {depth}");
    Ok(vec![rows, channels])
}

/// Checks the rules that convolutions and matrix products share, and returns the shape of the weights.
fn weights_shape<const RANK: usize>(finish: &Finish, operands: Operands, result: &TensorType) -> Check<[usize; RANK]> {
    let [input, weights, bias] = operands;
    let shape: [usize; RANK] = constant("the weight tensor", weights)?;
    let ([biases], channels) = (constant("the bias", bias)?, shape[0]);
    ensure!(biases == channels, "there are {biases} biases for {channels} output channels");

    let elements @ [a, b, c, d] = [input.ty.element, weights.ty.element, bias.ty.element, result.element];
    let is_known = match finish {
        Finish::Rescale(Rescale { rounding: Rounding::Wide, .. }) => elements == [I16, I8, I64, I16],
        Finish::Rescale(_) => matches!(elements, [I8, I8, I32, I8] | [I16, I8, I32, I16]),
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
    Ok(shape)
}
