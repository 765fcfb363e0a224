//! Each operator's type rule. The operands' own types are already known to be valid.

mod composite;
mod linear;

use crate::Element::{Bool, F32, I8, I16, U8};
use crate::limits::{MAX_ADD_SHIFT, MAX_SUMMED_ELEMENTS, MAX_TENSOR_BYTES};
use crate::text::commas;
use crate::verify::{Check, bounded_bytes, ensure};
use crate::{
    Add, Axis, Clamp, Element, External, Graph, Multiplier, Node, Op, Pool, PoolKind, Reduce, ReduceKind, Region,
    Rounding, Slice, Softmax, StateId, TensorType, Value, ValueId, Window, formula,
};

const C_KEYWORDS: &str = "auto bool break case char const continue default do double else enum extern false float for \
    goto if inline int long register restrict return short signed sizeof static struct switch true typedef union \
    unsigned void volatile while";

type Shape = Vec<usize>;

/// Checks a node's attributes and operands, and its results against them.
pub(crate) fn check(graph: &Graph, node: &Node) -> Check {
    let types = |ids: &[ValueId]| ids.iter().map(|&id| &graph[id].ty).collect::<Vec<_>>();
    let agree = |what: &str, found: &[ValueId], expected: &[&TensorType]| {
        ensure!(types(found) == expected, "{what} must be ({}), but are ({})", commas(expected), commas(types(found)));
        Ok(())
    };
    let signature = |region: &Region, inputs: &[ValueId], outputs: &[&TensorType]| {
        agree("a region's inputs", &region.inputs, &types(inputs))?;
        agree("a region's outputs", &region.outputs, outputs)
    };
    let state = |id: &StateId| match graph.states.get(id.0) {
        Some(state) => Ok(&state.initial.ty),
        None => Err(format!("state {} does not exist", id.0)),
    };
    let truth = TensorType::plain(Bool, []);

    match &node.op {
        Op::ReadState(id) => {
            agree("the operands", &node.inputs, &[])?;
            agree("the results", &node.outputs, &[state(id)?])
        }
        Op::WriteState(id) => {
            agree("the operands", &node.inputs, &[state(id)?])?;
            agree("the results", &node.outputs, &[])
        }
        Op::Require(_) => {
            agree("the operands", &node.inputs, &[&truth])?;
            agree("the results", &node.outputs, &[])
        }
        Op::External(External { symbol, .. }) => {
            let is_identifier = symbol.starts_with(|c: char| !c.is_ascii_digit())
                && !C_KEYWORDS.split_whitespace().any(|keyword| keyword == symbol)
                && symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(is_identifier, "{symbol:?} is not a C identifier");
            Ok(())
        }
        Op::Composite(attributes) => {
            let results = composite::results(attributes, &types(&node.inputs))?;
            agree("the results", &node.outputs, &Vec::from_iter(&results))
        }
        Op::If { then, otherwise } => {
            let (condition, arguments) = node.inputs.split_at(node.inputs.len().min(1));
            agree("the first operands", condition, &[&truth])?;
            signature(then, arguments, &types(&node.outputs))?;
            signature(otherwise, arguments, &types(&node.outputs))
        }
        Op::While { condition, body } => {
            agree("the results", &node.outputs, &types(&node.inputs))?;
            signature(condition, &node.inputs, &[&truth])?;
            signature(body, &node.inputs, &types(&node.inputs))
        }
        op => {
            let [result] = types(&node.outputs)[..] else {
                return Err(format!("there must be 1 result, not {}", node.outputs.len()));
            };
            let shape = result_shape(graph, op, &node.inputs, result)?;
            ensure!(shape == result.shape, "the result's shape is {:?}, but the operands give {shape:?}", result.shape);
            Ok(())
        }
    }
}

/// The shape that a pure operator gives. Only a formula, a reshape and a slice look at the shape that `result` has.
pub(crate) fn result_shape(graph: &Graph, op: &Op, inputs: &[ValueId], result: &TensorType) -> Check<Shape> {
    let operands: Vec<&Value> = inputs.iter().map(|&id| &graph[id]).collect();
    match (op, &operands[..]) {
        (Op::Conv(conv), &[input, weights, bias]) => return linear::conv(conv, [input, weights, bias], result),
        (Op::MatMul(finish), &[input, weights, bias]) => return linear::matmul(finish, [input, weights, bias], result),
        (Op::Composite(attributes), _) => {
            let types = Vec::from_iter(operands.iter().map(|operand| &operand.ty));
            return Ok(composite::results(attributes, &types)?.remove(0).shape);
        }
        (Op::Formula(attributes), _) => return formula::rule::formula(attributes, &operands, result),
        (Op::Scheduled(attributes), _) => return formula::rule::scheduled(attributes, &operands, result),
        (Op::Update(attributes), _) => return formula::rule::update(attributes, &operands, result),
        _ => {}
    }
    let Some(first) = operands.first().map(|value| &value.ty) else { return Err("there are no operands".to_owned()) };
    let (takes, gives): (&[Element], &[Element]) = match op {
        Op::Lookup => (&[I8, U8], &[I8, U8, Bool]),
        Op::Quantize => (&[F32], &[I8]),
        Op::Dequantize => (&[I8, U8, I16], &[F32]),
        Op::Softmax(_) => (&[I8], &[I8, I16]),
        Op::Reshape | Op::Pad(_) | Op::Slice(_) | Op::Transpose(_) | Op::Concat(_) => {
            (&[first.element], &[first.element])
        }
        _ => (&[I8], &[I8]),
    };
    element("the input", first, takes)?;
    element("the result", result, gives)?;

    match (op, &operands[..]) {
        (Op::Pool(attributes), [_]) => pool(attributes, first),
        (Op::Reduce(attributes), [_]) => reduce(attributes, first),
        (Op::Add(attributes), [_, second]) => add(attributes, first, &second.ty),
        (Op::Lookup, [_, table]) => {
            element("the table", &table.ty, &[result.element])?;
            ensure!(constant("the table", table)? == [256], "the table must have 256 entries");
            Ok(first.shape.clone())
        }
        (Op::Quantize | Op::Dequantize, [_]) => {
            ensure!(first.scale().or(result.scale()).is_some(), "the integer side must have one scale");
            Ok(first.shape.clone())
        }
        (Op::Softmax(attributes), [_]) => softmax(attributes, first, result),
        (Op::Reshape, [_]) => {
            let fits = bounded_bytes(result.element, &result.shape) == Some(first.bytes());
            ensure!(fits, "shapes {:?} and {:?} differ in their number of elements", first.shape, result.shape);
            Ok(result.shape.clone())
        }
        (Op::Pad(amounts), [_]) => pad(amounts, first, result),
        (Op::Transpose(order), [_]) => transpose(order, first),
        (Op::Slice(attributes), [_]) => slice(attributes, first, result),
        (Op::Concat(axis), parts) => concat(*axis, parts),
        _ => Err(format!("{} does not take {} operands", op.name(), operands.len())),
    }
}

fn element(what: &str, ty: &TensorType, allowed: &[Element]) -> Check {
    let names = || allowed.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
    ensure!(allowed.contains(&ty.element), "{what} is {}, but must be {}", ty.element, names());
    Ok(())
}

fn dimensions<const RANK: usize>(what: &str, ty: &TensorType) -> Check<[usize; RANK]> {
    ty.shape[..].try_into().map_err(|_| format!("{what} has shape {:?}, but must have {RANK} axes", ty.shape))
}

fn constant<const RANK: usize>(what: &str, value: &Value) -> Check<[usize; RANK]> {
    ensure!(value.constant.is_some(), "{what} must be a constant");
    dimensions(what, &value.ty)
}

fn multiplier(Multiplier { mantissa, exponent }: Multiplier, max_exponent: i32) -> Check {
    ensure!(mantissa >= 0, "a multiplier's mantissa is {mantissa}, but must not be negative");
    ensure!(
        (-31..=max_exponent).contains(&exponent),
        "a multiplier's exponent is {exponent}, outside -31..={max_exponent}"
    );
    Ok(())
}

fn clamp(Clamp { min, max }: Clamp, element: Element) -> Check {
    let all = Clamp::of(element);
    ensure!(all.min <= min && min <= max && max <= all.max, "clamp {min}..={max} is not a range of {element}");
    Ok(())
}

/// Checks a window's axis, and returns the input's length including its padding.
fn padded_len(what: &str, axis: &Axis, len: usize) -> Check<usize> {
    let Axis { size, stride, dilation, pad_before, pad_after } = *axis;
    ensure!(size.min(stride).min(dilation) >= 1, "the window's size, stride and dilation must be at least 1");
    let padded = len.saturating_add(pad_before).saturating_add(pad_after);
    let span = (size - 1).saturating_mul(dilation).saturating_add(1);
    ensure!(span <= padded, "the window spans {span} {what}, but the padded input has {padded}");
    ensure!(stride.max(dilation) <= padded, "the stride or the dilation exceeds the padded input's {padded} {what}");
    Ok(padded)
}

fn windowed(window: &Window, input: &TensorType) -> Check<[usize; 4]> {
    let [batch, height, width, channels] = dimensions("the input", input)?;
    let padded =
        [batch, padded_len("rows", &window.rows, height)?, padded_len("columns", &window.columns, width)?, channels];
    let fits = bounded_bytes(input.element, &padded).is_some();
    ensure!(fits, "the padded input {padded:?} is over the limit of {} MiB", MAX_TENSOR_BYTES >> 20);
    Ok([batch, window.rows.output_len(height), window.columns.output_len(width), channels])
}

fn summed(count: usize) -> Check {
    ensure!(
        count <= MAX_SUMMED_ELEMENTS,
        "{count} elements go into each result, over the limit of {MAX_SUMMED_ELEMENTS}"
    );
    Ok(())
}

fn rescaled_sum(scale: Multiplier, rounding: Rounding) -> Check {
    ensure!(rounding != Rounding::Wide, "a sum of int8 is not wide");
    multiplier(scale, 30)
}

fn pool(pool: &Pool, input: &TensorType) -> Check<Shape> {
    let shape = windowed(&pool.window, input)?;
    for axis in [pool.window.rows, pool.window.columns] {
        ensure!(axis.dilation == 1, "a pool's dilation must be 1");
        ensure!(axis.pad_before.max(axis.pad_after) < axis.size, "a pool's padding must be smaller than its window");
    }
    summed(pool.window.rows.size * pool.window.columns.size)?;
    if let PoolKind::Sum(scale, rounding) = pool.kind {
        rescaled_sum(scale, rounding)?;
    }
    clamp(pool.clamp, I8)?;
    Ok(shape.to_vec())
}

fn reduce(Reduce { kind: ReduceKind::Sum(scale, rounding), axes }: &Reduce, input: &TensorType) -> Check<Shape> {
    let rank = input.shape.len();
    let valid = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < rank);
    ensure!(valid, "axes {axes:?} must ascend and be below {rank}");
    rescaled_sum(*scale, *rounding)?;
    summed(axes.iter().map(|&axis| input.shape[axis]).product())?;
    Ok((0..rank).map(|axis| if axes.contains(&axis) { 1 } else { input.shape[axis] }).collect())
}

fn add(add: &Add, a: &TensorType, b: &TensorType) -> Check<Shape> {
    element("the second input", b, &[I8])?;
    ensure!(add.left_shift <= MAX_ADD_SHIFT, "the left shift is {}, over the limit of {MAX_ADD_SHIFT}", add.left_shift);
    [add.inputs[0], add.inputs[1], add.output].into_iter().try_for_each(|each| multiplier(each, 0))?;
    clamp(add.clamp, I8)?;
    let pairs = || a.shape.iter().zip(&b.shape);
    let broadcasts = a.shape.len() == b.shape.len() && pairs().all(|(a, b)| a == b || *a.min(b) == 1);
    ensure!(broadcasts, "shapes {:?} and {:?} do not broadcast", a.shape, b.shape);
    Ok(pairs().map(|(a, b)| *a.max(b)).collect())
}

fn softmax(softmax: &Softmax, input: &TensorType, result: &TensorType) -> Check<Shape> {
    ensure!(!input.shape.is_empty(), "the input must have an axis");
    multiplier(softmax.multiplier, 30)?;
    ensure!(softmax.multiplier.exponent >= 0, "the multiplier's exponent must not be negative");
    let widest = Softmax::widest_radius(softmax.multiplier);
    ensure!((0..=widest).contains(&softmax.radius), "radius {} is outside 0..={widest}", softmax.radius);
    let lowest = if result.element == I8 { i8::MIN.into() } else { i32::from(i16::MIN) };
    ensure!(result.zero_point() == lowest, "the result's zero point is {}, but must be {lowest}", result.zero_point());
    Ok(input.shape.clone())
}

fn pad(amounts: &[(usize, usize)], input: &TensorType, result: &TensorType) -> Check<Shape> {
    ensure!(result.element.bytes() == 1 || result.zero_point() == 0, "padding of {} must be 0", result.element);
    ensure!(amounts.len() == input.shape.len(), "{} paddings do not fit shape {:?}", amounts.len(), input.shape);
    let padded = |(len, (before, after)): (&usize, &(usize, usize))| len.saturating_add(*before).saturating_add(*after);
    Ok(input.shape.iter().zip(amounts).map(padded).collect())
}

fn slice(Slice { starts, steps }: &Slice, input: &TensorType, result: &TensorType) -> Check<Shape> {
    let rank = input.shape.len();
    ensure!(
        [starts.len(), steps.len(), result.shape.len()] == [rank; 3],
        "starts, steps and result must have {rank} axes"
    );
    for (axis, &len) in input.shape.iter().enumerate() {
        let (start, step, count) = (starts[axis], steps[axis], result.shape[axis]);
        ensure!((1..=len).contains(&step.unsigned_abs()), "step {step} does not suit axis {axis}, of size {len}");
        let last = start as i128 + (count as i128 - 1) * step as i128;
        let inside = start < len && (0..len as i128).contains(&last);
        ensure!(inside, "elements {start} to {last} are outside axis {axis}, of size {len}");
    }
    Ok(result.shape.clone())
}

fn transpose(order: &[usize], input: &TensorType) -> Check<Shape> {
    let rank = input.shape.len();
    let is_permutation = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
    ensure!(is_permutation, "{order:?} is not an order of {rank} axes");
    Ok(order.iter().map(|&axis| input.shape[axis]).collect())
}

fn concat(axis: usize, parts: &[&Value]) -> Check<Shape> {
    let first = &parts[0].ty.shape;
    ensure!(axis < first.len(), "shape {first:?} has no axis {axis}");
    let mut shape = first.clone();
    for Value { ty, .. } in &parts[1..] {
        element("an input", ty, &[parts[0].ty.element])?;
        let joins = ty.shape.len() == first.len() && (0..first.len()).all(|at| at == axis || ty.shape[at] == first[at]);
        ensure!(joins, "shapes {first:?} and {:?} do not join along axis {axis}", ty.shape);
        shape[axis] = shape[axis].saturating_add(ty.shape[axis]);
    }
    Ok(shape)
}
