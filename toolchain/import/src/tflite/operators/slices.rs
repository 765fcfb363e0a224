//! Slices, whose starts may be known only at run time.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Fault, ValueId};

use super::ANY;
use crate::compose::narrow;
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::rule::{Rule, rule, rule_of_many};

pub(super) const RULES: &[Rule] = &[
    rule("DYNAMIC_UPDATE_SLICE", 3..=3, "f32 i8 i16 i32 i64 bool", dynamic_update_slice)
        .data(&[0, 1])
        .note("The starts are clamped."),
    rule_of_many("SLICE", 3..=3, ANY, slice),
    rule_of_many("STRIDED_SLICE", 4..=4, ANY, strided_slice),
];

/// The entries of a vector with one for each of `count` axes, as int32.
fn entries(node: &mut Node, vector: ValueId, count: usize) -> Result<Vec<Scalar>> {
    let found = node.ty(vector).clone();
    if found.element_count() != count || !found.element.is_integer() {
        return Err(node.error(format!("{found} must hold an integer for each of {count} axes")));
    }
    let flat = node.reshape(vector, vec![count])?;
    Ok((0..count).map(|axis| narrow(&node.source(flat).read(&[Scalar::int(axis)]))).collect())
}

fn dynamic_update_slice(node: &mut Node) -> Result<ValueId> {
    let (base, part, starts) = (node.operand_as_result(0)?, node.operand_as_result(1)?, node.operand(2)?.0);
    let starts = entries(node, starts, node.ty(base).shape.len())?;
    node.update_slice(base, part, &starts)
}

/// A constant operand with an entry for each of `count` axes. Entries are clamped to int32, which changes no slice.
fn per_axis(node: &Node, position: usize, count: usize) -> Result<Vec<i64>> {
    let entries = node.integers(position)?;
    if entries.len() != count {
        return Err(node.error(format!("{entries:?} must have an entry for each of {count} axes")));
    }
    Ok(entries.into_iter().map(|entry| entry.clamp(i32::MIN.into(), i32::MAX.into())).collect())
}

/// Takes `start`, `start + step` and so on up to but not including `end`, on each axis.
fn take(node: &mut Node, input: ValueId, ranges: Vec<[i64; 3]>) -> Result<Binding> {
    let (mut starts, mut steps, mut shape) = (Vec::new(), Vec::new(), Vec::new());
    for (axis, [start, end, step]) in ranges.into_iter().enumerate() {
        let distance = (end - start) * step.signum();
        if distance == 0 {
            return Ok(Binding::Empty);
        }
        if start < 0 || distance < 0 {
            return Err(node.error(format!("on axis {axis}, {start} to {end} in steps of {step} selects no elements")));
        }
        starts.push(start as usize);
        steps.push(step as isize);
        shape.push((distance as usize).div_ceil(step.unsigned_abs() as usize));
    }
    node.slice(input, &starts, &steps, &shape).map(Binding::Value)
}

/// As [`take`], from starts that are known only at run time. It is a fault if any element lies outside the input.
fn take_at(node: &mut Node, input: ValueId, starts: &[Scalar], steps: &[i64], shape: &[usize]) -> Result<ValueId> {
    let source = node.source(input);
    if shape.len() != starts.len() || shape.iter().zip(steps).any(|(&len, step)| len as i64 * step.abs() >= 1 << 30) {
        return Err(node.error(format!("a slice of shape {shape:?} does not suit the input {}", source.ty)));
    }
    let moved =
        |at: &[Scalar]| Vec::from_iter(at.iter().zip(starts).zip(steps).map(|((at, start), &step)| start + at * step));
    let last = Vec::from_iter(shape.iter().map(|&len| Scalar::int(len) - 1));
    node.require(Fault::IndexOutOfRange, &[], |_| source.contains(starts) & source.contains(&moved(&last)))?;
    node.formula(&source.ty.with_shape(shape), |at| source.read(&moved(at)))
}

fn slice(node: &mut Node) -> Result<Vec<Binding>> {
    let operands @ [input, starts, _] = node.operands()?;
    let lens = node.shape(input);
    let sizes = node.is_known(2)?.then(|| per_axis(node, 2, lens.len())).transpose()?;
    if let Some(sizes) = &sizes
        && node.is_known(1)?
    {
        let starts = per_axis(node, 1, lens.len())?;
        let end = |axis: usize| if sizes[axis] == -1 { lens[axis] as i64 } else { starts[axis] + sizes[axis] };
        return Ok(vec![take(node, input, (0..lens.len()).map(|axis| [starts[axis], end(axis), 1]).collect())?]);
    }
    let known = sizes.and_then(|sizes| sizes.into_iter().map(|size| usize::try_from(size).ok()).collect());
    let Some(shape): Option<Vec<usize>> = known.or_else(|| node.fixed_shape(0).ok().filter(|shape| !shape.is_empty()))
    else {
        return Ok(vec![Binding::Unsized(operands)]);
    };
    let starts = entries(node, starts, lens.len())?;
    Ok(vec![Binding::Value(take_at(node, input, &starts, &vec![1; lens.len()], &shape)?)])
}

/// Recognises a dynamic slice update that is written as a concatenation: the part of a tensor before some position, a
/// new part, and the rest of the tensor. Keras writes a loop's results this way. The sizes are checked at run time,
/// since only then are they known.
pub(super) fn dynamic_concatenation(node: &mut Node, axis: i64) -> Result<Option<ValueId>> {
    let is_unsized = |node: &mut Node, position| -> Result<bool> {
        Ok(!node.is_known(position)? && matches!(node.operand_binding(position)?, Binding::Unsized(_)))
    };
    if node.operand_count() != 3 || !is_unsized(node, 0)? || !is_unsized(node, 2)? {
        return Ok(None);
    }
    let (Binding::Unsized([base, starts, sizes]), Binding::Unsized([same, later_starts, later_sizes])) =
        (node.operand_binding(0)?, node.operand_binding(2)?)
    else {
        unreachable!("both are unsized");
    };
    let (shape, lens) = (node.operand(1)?.1.shape, node.shape(base));
    let axis = node.axis(axis, lens.len())?;
    if base != same
        || shape.len() != lens.len()
        || (0..lens.len()).any(|other| other != axis && shape[other] != lens[other])
    {
        return Ok(None);
    }
    let [starts, sizes, later_starts, later_sizes] =
        [starts, sizes, later_starts, later_sizes].map(|vector| entries(node, vector, lens.len()));
    let ([starts, sizes], [later_starts, later_sizes]) = ([starts?, sizes?], [later_starts?, later_sizes?]);
    let place =
        Vec::from_iter((0..lens.len()).map(|other| if other == axis { sizes[axis].clone() } else { Scalar::int(0) }));
    let reaches_end = |start: &Scalar, size: &Scalar, len: usize| size.equals(-1) | (start + size).equals(len);
    let holds = (0..lens.len()).fold(Scalar::of(Element::Bool, true), |holds, other| {
        let fits = match other == axis {
            true => {
                sizes[axis].is_within((lens[axis] + 1).saturating_sub(shape[axis]))
                    & later_starts[axis].equals(&sizes[axis] + shape[axis])
            }
            false => reaches_end(&starts[other], &sizes[other], lens[other]) & later_starts[other].equals(0),
        };
        holds & fits & starts[other].equals(0) & reaches_end(&later_starts[other], &later_sizes[other], lens[other])
    });
    node.require(Fault::IndexOutOfRange, &[], |_| holds.clone())?;
    let result = node.result.clone();
    let (base, part) = (node.requantized(base, &result)?, node.operand_as_result(1)?);
    node.update_slice(base, part, &place).map(Some)
}

/// What a strided slice does to one axis of its input, or where it adds one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spec {
    /// Takes a range. The number is the index of its entries in the begin, end and stride operands.
    Range(usize),
    /// Takes one element, and drops the axis.
    Pick(usize),
    Whole,
    New,
}

fn specs(node: &Node, entries: usize, rank: usize) -> Result<Vec<Spec>> {
    let (ellipses, new) = (node.int_attribute("ellipsis_mask")?, node.int_attribute("new_axis_mask")?);
    let picks = node.int_attribute("shrink_axis_mask")?;
    let spec = |at: usize| match () {
        () if has(ellipses, at) => Spec::Whole,
        () if has(new, at) => Spec::New,
        () if has(picks, at) => Spec::Pick(at),
        () => Spec::Range(at),
    };
    let mut specs: Vec<Spec> = (0..entries).map(spec).collect();
    let ellipsis = specs.iter().position(|&spec| spec == Spec::Whole).map_or(entries..entries, |at| at..at + 1);
    let named = specs.iter().filter(|&&spec| spec != Spec::New).count() - ellipsis.len();
    let rest = rank.checked_sub(named).ok_or_else(|| node.error(format!("it slices {named} axes of {rank}")))?;
    specs.splice(ellipsis, vec![Spec::Whole; rest]);
    Ok(specs)
}

fn has(mask: i32, position: usize) -> bool {
    position < 32 && mask >> position & 1 == 1
}

fn strided_slice(node: &mut Node) -> Result<Vec<Binding>> {
    let ((input, ty), ends_are_lengths) = (node.operand(0)?, node.flag_attribute("offset")?);
    let (begin_mask, end_mask) = (node.int_attribute("begin_mask")?, node.int_attribute("end_mask")?);
    let count = node.integers(3)?.len();
    let (steps, specs) = (per_axis(node, 3, count)?, specs(node, count, ty.shape.len())?);
    let axes: Vec<(Spec, i64)> =
        specs.iter().copied().filter(|&spec| spec != Spec::New).zip(ty.shape.iter().map(|&len| len as i64)).collect();
    let step = |spec: Spec| if let Spec::Range(at) = spec { steps[at] } else { 1 };
    // This gives the first position, and the one past the last, in the direction of the step.
    let ends = |spec: Spec, len: i64| if step(spec) > 0 { [0, len] } else { [len - 1, -1] };

    let sliced = if node.is_known(1)? && node.is_known(2)? {
        let (begins, stops) = (per_axis(node, 1, count)?, per_axis(node, 2, count)?);
        let range = |&(spec, len): &(Spec, i64)| {
            let [first, past_last] = ends(spec, len);
            let (Spec::Range(at) | Spec::Pick(at)) = spec else { return [first, past_last, 1] };
            let resolve =
                |at: i64| (if at < 0 { at + len } else { at }).clamp(first.min(past_last), first.max(past_last));
            let start = if has(begin_mask, at) { first } else { resolve(begins[at]) };
            let end = match spec {
                Spec::Pick(_) => start + 1,
                _ if has(end_mask, at) => past_last,
                _ => resolve(stops[at] + if ends_are_lengths { start } else { 0 }),
            };
            [start, end, step(spec)]
        };
        match take(node, input, axes.iter().map(range).collect())? {
            Binding::Value(sliced) => sliced,
            empty => return Ok(vec![empty]),
        }
    } else {
        let begins = node.operand(1)?.0;
        let (begins, mut declared) =
            (entries(node, begins, count)?, node.declared_shape(0).unwrap_or_default().into_iter());
        let (mut starts, mut shape) = (Vec::new(), Vec::new());
        let mut lens = axes.iter().map(|axis| axis.1);
        for &spec in &specs {
            let size = if matches!(spec, Spec::Pick(_)) { Some(1) } else { declared.next().filter(|&size| size > 0) };
            let Some(len) = (spec != Spec::New).then(|| lens.next()).flatten() else { continue };
            let is_whole = |at| has(begin_mask & end_mask, at) && steps[at].abs() == 1;
            let size = size.or(Some(len).filter(|_| !matches!(spec, Spec::Range(at) if !is_whole(at))));
            shape.push(size.ok_or_else(|| {
                node.error("the size of the result depends on data; export the model with constant sizes")
            })? as usize);
            starts.push(match spec {
                Spec::Range(at) | Spec::Pick(at) if !has(begin_mask, at) => {
                    begins[at].less_than(0).select(&(&begins[at] + len), &begins[at])
                }
                _ => Scalar::int(ends(spec, len)[0]),
            });
        }
        take_at(node, input, &starts, &Vec::from_iter(axes.iter().map(|axis| step(axis.0))), &shape)?
    };
    let mut sizes = node.shape(sliced).into_iter();
    let size = |spec: &Spec| match spec {
        Spec::New => Some(1),
        Spec::Pick(_) => sizes.next().and(None),
        Spec::Range(_) | Spec::Whole => sizes.next(),
    };
    let shape = specs.iter().filter_map(size).collect();
    Ok(vec![Binding::Value(node.reshape(sliced, shape)?)])
}
