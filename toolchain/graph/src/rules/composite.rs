//! The type rules of the composite operators.

use super::{Shape, dimensions, element};
use crate::Element::{Bool, F32, I16, I32, U32, U64};
use crate::limits::MAX_WINDOW_EXTENT;
use crate::text::commas;
use crate::verify::{Check, ensure};
use crate::{Axis, Cell, Composite, Fourier, Gate, Recurrent, Resize, TensorType};

/// The types of a composite's results.
pub(super) fn results(composite: &Composite, operands: &[&TensorType]) -> Check<Vec<TensorType>> {
    let Some(&input) = operands.first() else { return Err("there are no operands".to_owned()) };
    match composite {
        Composite::Recurrent(attributes) => return recurrent(attributes, operands),
        Composite::FilterBank { starts } => return Ok(vec![filter_bank(starts, operands)?]),
        _ => {}
    }
    for (at, operand) in operands.iter().enumerate() {
        match composite {
            Composite::Resize(Resize::Nearest(_) | Resize::Repeat(_)) => {}
            Composite::Attention { fill: Some(_), .. } if at == 3 => element("the mask", operand, &[Bool])?,
            Composite::Fourier(Fourier::Real | Fourier::InverseReal { .. }) => {
                element("the signal", operand, &[F32, I16, I32])?;
            }
            _ => element("an operand", operand, &[F32])?,
        }
    }
    let is_counted = match *composite {
        Composite::Normalize { has_gain, has_bias, .. } => {
            operands.len() == 1 + usize::from(has_gain) + usize::from(has_bias)
        }
        Composite::Attention { fill, .. } => matches!((operands.len(), fill), (3, None) | (4, _)),
        _ => operands.len() == 1,
    };
    ensure!(is_counted, "{} does not take {} operands", composite.name(), operands.len());

    let shape = &input.shape[..];
    let result = match composite {
        Composite::Softmax { axes, .. } | Composite::LogSoftmax { axes } => reduced(shape, axes).map(|_| shape.into()),
        Composite::Normalize { axes, .. } => {
            reduced(shape, axes).and_then(|_| broadcast(operands.iter().map(|operand| &operand.shape[..])))
        }
        Composite::LpNormalize { axis, order, .. } => {
            ensure!(matches!(order, 1 | 2), "the norm's order is {order}, but must be 1 or 2");
            reduced(shape, &[*axis]).map(|_| shape.into())
        }
        Composite::LocalResponse { window, .. } => {
            ensure!(windowed(shape, window)? == shape, "the window must keep the shape {shape:?}");
            Ok(shape.into())
        }
        Composite::Reduce { axes, .. } => reduced(shape, axes),
        Composite::Pool { window, bounds: [min, max], .. } => {
            ensure!(min <= max, "clamp {min}..={max} is not a range");
            windowed(shape, window)
        }
        Composite::Resize(attributes) => resized(attributes, input),
        Composite::Attention { .. } => attention(operands),
        Composite::Fourier(kind) => return Ok(vec![TensorType::plain(input.element, transformed(*kind, input)?)]),
        Composite::Recurrent(_) | Composite::FilterBank { .. } => unreachable!("its results have their own types"),
    };
    Ok(vec![input.with_shape(result?)])
}

fn reduced(shape: &[usize], axes: &[usize]) -> Check<Shape> {
    let are_valid = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < shape.len());
    ensure!(are_valid, "axes {axes:?} must ascend and be below {}", shape.len());
    Ok((0..shape.len()).map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] }).collect())
}

fn broadcast<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Check<Shape> {
    shapes.into_iter().try_fold(Shape::new(), |so_far, shape| {
        TensorType::broadcast(&so_far, shape).ok_or_else(|| format!("shapes {so_far:?} and {shape:?} do not broadcast"))
    })
}

fn windowed(shape: &[usize], window: &[Axis]) -> Check<Shape> {
    ensure!(
        window.len() == shape.len() && window.iter().all(Axis::is_valid),
        "the window must have {} axes, with sizes and steps from 1 to {MAX_WINDOW_EXTENT}",
        shape.len()
    );
    Ok(window.iter().zip(shape).map(|(axis, &len)| axis.output_len(len)).collect())
}

fn resized(resize: &Resize, input: &TensorType) -> Check<Shape> {
    let lens: Vec<(usize, usize)> = match resize {
        Resize::Nearest(axes) => axes.iter().map(|(axis, sources)| (*axis, sources.len())).collect(),
        Resize::Repeat(times) => {
            ensure!(times.len() == input.shape.len(), "repeats {times:?} do not fit shape {:?}", input.shape);
            input.shape.iter().zip(times).map(|(len, &times)| len.saturating_mul(times)).enumerate().collect()
        }
        Resize::Bilinear([rows, columns]) => {
            dimensions::<4>("the input", input)?;
            vec![(1, rows.len()), (2, columns.len())]
        }
        Resize::Filter { axis, firsts, weights } => {
            let is_even = !weights.is_empty() && weights.len().is_multiple_of(firsts.len());
            ensure!(is_even, "{} weights do not divide among {} outputs", weights.len(), firsts.len());
            vec![(*axis, firsts.len())]
        }
    };
    let (mut shape, mut axes) = (input.shape.clone(), Vec::from_iter(lens.iter().map(|&(axis, _)| axis)));
    axes.sort_unstable();
    reduced(&shape, &axes)?;
    lens.into_iter().for_each(|(axis, len)| shape[axis] = len);
    Ok(shape)
}

fn attention(operands: &[&TensorType]) -> Check<Shape> {
    let [q, k, v] = [0, 1, 2].map(|at| operands[at].shape.split_last_chunk());
    let misfit = || format!("the queries, keys, values and mask ({}) do not go together", commas(operands));
    let (Some((q, &[queries, depth])), Some((k, &[keys, key_depth])), Some((v, &[values, width]))) = (q, k, v) else {
        return Err(misfit());
    };
    let scores = [broadcast([q, k])?, vec![queries, keys]].concat();
    let masked = broadcast([&scores[..]].into_iter().chain(operands.get(3).map(|mask| &mask.shape[..])))?;
    let batch = masked.strip_suffix(&[queries, keys]).filter(|_| (depth, keys) == (key_depth, values));
    Ok([broadcast([batch.ok_or_else(misfit)?, v])?, vec![queries, width]].concat())
}

fn transformed(kind: Fourier, input: &TensorType) -> Check<Shape> {
    let shape = &input.shape[..];
    let suits_integers = match (kind, shape) {
        (Fourier::Real, &[.., len]) => Fourier::suits_integers(len),
        (Fourier::InverseReal { len }, &[.., bins, _]) => Fourier::suits_integers(len) && bins == len / 2 + 1,
        _ => false,
    };
    ensure!(input.element == F32 || suits_integers, "there is no fixed-point transform of {input}");
    match (kind, shape) {
        (Fourier::Forward | Fourier::Inverse, [.., _, 2]) => Ok(shape.into()),
        (Fourier::Real, [leading @ .., len]) => Ok([leading, &[len / 2 + 1, 2]].concat()),
        (Fourier::InverseReal { len }, [leading @ .., _, 2]) => Ok([leading, &[len]].concat()),
        _ => Err(format!("shape {shape:?} is not that of a signal")),
    }
}

fn filter_bank(starts: &[usize], operands: &[&TensorType]) -> Check<TensorType> {
    let &[input, weights] = operands else { return Err("a filter bank takes an input and weights".to_owned()) };
    element("the input", input, &[F32, U32])?;
    let (weight, result) = if input.element == F32 { (F32, F32) } else { (I32, U64) };
    element("the weights", weights, &[weight])?;
    let [bands, width] = dimensions("the weights", weights)?;
    let fits = |bins: usize| starts.len() == bands && starts.iter().all(|start| start.saturating_add(width) <= bins);
    match input.shape.split_last() {
        Some((&bins, leading)) if fits(bins) => Ok(TensorType::plain(result, [leading, &[bands]].concat())),
        _ => Err(format!("{bands} bands of {width} that start at {starts:?} do not fit {input}")),
    }
}

fn recurrent(layer: &Recurrent, operands: &[&TensorType]) -> Check<Vec<TensorType>> {
    let Recurrent { cell, time_axis, .. } = *layer;
    let count = cell.usual_activations().len();
    ensure!(layer.activations.len() == count, "there must be {count} activations, not {}", layer.activations.len());
    ensure!(time_axis < 2, "the time axis is {time_axis}, but must be 0 or 1");
    if let Cell::Lstm(lstm) = cell {
        ensure!(Gate::USUAL_ORDER.iter().all(|gate| lstm.gates.contains(gate)), "each gate must occur once");
    }
    let [first, second, depth] = dimensions("the sequence", operands[0])?;
    let batch = if time_axis == 0 { second } else { first };
    let units = operands.get(3).and_then(|weights| weights.shape.last()).copied().unwrap_or(1);
    let (rows, real) = (cell.gate_count() * units, |shape: &[usize]| TensorType::plain(F32, shape));
    let states = vec![real(&[batch, units]); cell.state_count()];

    let mut expected =
        Vec::from([&[first, second, depth], &[rows, depth][..], &[rows], &[rows, units], &[rows]].map(real));
    expected.extend(states.clone());
    expected.extend(cell.has_peepholes().then(|| real(&[3 * units])));
    expected.extend(layer.has_lengths.then(|| TensorType::plain(I32, [batch])));
    let agree = operands.iter().copied().eq(&expected);
    ensure!(agree, "the operands must be ({}), but are ({})", commas(&expected), commas(operands));
    Ok([vec![real(&[first, second, units])], states].concat())
}
