//! Reductions over axes and over windows, by any function, in row-major order.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Aggregate, Axis, Composite, Element, ValueId};

use super::window::Sweep;
use crate::compose::{Reducer, Write, replaced};
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts, Reader};
use crate::stablehlo::node::{Node, other_axes, pick};
use crate::stablehlo::scalar::{Body, Number};

const DILATIONS: [&str; 2] = ["base_dilations", "window_dilations"];

/// Inputs of one shape, which are reduced together.
struct Reduction {
    inputs: Vec<Reader>,
    initial: Vec<Number>,
    body: Body,
}

impl Reduction {
    fn new<'a>(importer: &Importer, node: &Node<'a>) -> Result<Self> {
        let operands = &node.operation.operands;
        let (inputs, initial) = operands.split_at(operands.len() / 2);
        let types = Vec::from_iter(initial.iter().map(|&value| node.ty(value)));
        let body = Body::new(importer, node, &node.regions::<1>()?[0], &[initial, inputs].concat(), &types)?;
        let (inputs, initial) = (importer.readers(inputs)?, importer.readers(initial)?);
        let agree =
            inputs.iter().all(|input| input.shape == inputs[0].shape) && initial.iter().all(|value| value.rank() == 0);
        node.ensure(agree && !inputs.is_empty() && inputs.len() == initial.len(), "its operands")?;
        // The region may work in wider elements than the operands have.
        let promoted = |(value, &argument): (&Reader, _)| {
            let ty = node.ty(argument);
            value.read(&[]).to(ty.element().unwrap_or(value.element), ty.is_complex())
        };
        let initial = initial.iter().zip(&node.operation.regions[0].arguments).map(promoted).collect();
        Ok(Self { inputs, initial, body })
    }

    /// Reduces over every index of `lens`. `place` maps an index to the input's coordinates, and says whether an
    /// element is there.
    fn over(&self, lens: &[usize], place: impl Fn(&[Scalar]) -> (Vec<Scalar>, Scalar)) -> Vec<Number> {
        Number::reduce(lens, &self.initial, |counters, so_far| {
            let (from, exists) = place(counters);
            let next = self.inputs.iter().zip(&self.initial).map(|(input, initial)| {
                Number::select(&exists, &input.read(&from).map(|part| part.to(initial.real.element())), initial)
            });
            self.body.call(&Vec::from_iter(so_far.iter().cloned().chain(next)))
        })
    }
}

pub(super) fn reduce<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let reduction = Reduction::new(importer, node)?;
    let lens = &reduction.inputs[0].shape;
    let mut axes = node.axes("dimensions", lens.len())?;
    axes.sort_unstable();
    let kept = other_axes(lens.len(), &axes);
    let shape = pick(lens, &kept);
    if let Some((input, aggregate)) = aggregate(importer, node, &reduction) {
        let reduced = importer.composer.composite(Composite::Reduce { axes, aggregate }, &[input])?;
        return Ok(vec![importer.composer.reshape(reduced, shape)?]);
    }
    let at = replaced(&vec![Scalar::int(0); lens.len()], &kept, &Scalar::indices(&shape));
    let totals = reduction
        .over(&pick(lens, &axes), |counters| (replaced(&at, &axes, counters), Scalar::of(Element::Bool, true)));
    importer.tensors(&shape, &totals)
}

pub(super) fn reduce_window<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let (reduction, sizes) = (Reduction::new(importer, node)?, node.sizes("window_dimensions")?);
    let sweeps = Sweep::all(node, &reduction.inputs[0].shape, &sizes, DILATIONS)?;
    if let ([input, _], Some(reducer @ (Reducer::Sum | Reducer::Product)), Some((axis, is_reversed))) =
        (&importer.parts(&node.operation.operands)[..], plain_reducer(node, &reduction), running_axis(&sweeps))
    {
        // The window's padding of +0 turns a sum of -0 into +0.
        let is_float_sum = matches!(reducer, Reducer::Sum) && reduction.inputs[0].element.is_float();
        let input = if is_float_sum { importer.composer.map(&[*input], |x| &x[0] + 0.0)? } else { *input };
        return Ok(vec![importer.composer.cumulative(input, axis, reducer, false, is_reversed)?]);
    }
    let shape = Vec::from_iter(sweeps.iter().map(Sweep::output_len));
    let window = sweeps.iter().map(|sweep| sweep.axis().filter(Axis::is_valid)).collect::<Option<Vec<Axis>>>();
    if let (Some((input, aggregate)), Some(window), false) =
        (aggregate(importer, node, &reduction), window, shape.contains(&0))
    {
        return Ok(vec![importer.composer.pool(input, &window, aggregate)?]);
    }
    let at = Scalar::indices(&shape);
    importer.tensors(&shape, &reduction.over(&sizes, |taps| Sweep::tap(&sweeps, &at, taps)))
}

/// The input and how its elements combine, if this is a plain sum or maximum of float32 that is computed at run time.
fn aggregate(importer: &Importer, node: &Node, reduction: &Reduction) -> Option<(ValueId, Aggregate)> {
    let [input, _] = importer.parts(&node.operation.operands)[..] else { return None };
    let is_named = reduction.inputs[0].element == Element::F32 && !importer.is_constant(input);
    Some((input, plain_reducer(node, reduction).filter(|_| is_named)?.aggregate()?))
}

/// The reducer, if the region is a plain sum, product or maximum that starts from its identity.
fn plain_reducer(node: &Node, reduction: &Reduction) -> Option<Reducer> {
    let (block, element) = (node.operation.regions.first()?, reduction.inputs[0].element);
    let [only] = &block.operations[..] else { return None };
    let reducer = match only.name {
        "stablehlo.add" => Reducer::Sum,
        "stablehlo.multiply" => Reducer::Product,
        "stablehlo.maximum" => Reducer::Maximum,
        _ => return None,
    };
    let identity = reducer.identity(element).as_literal()?;
    let is_plain = only.operands == block.arguments
        && only.results == block.returned
        && reduction.initial[0].real.element() == element
        && (element == Element::F32 || element.is_integer());
    (is_plain && reduction.initial[0].real.as_literal() == Some(identity)).then_some(reducer)
}

/// Recognises a cumulative reduction, and returns its axis and whether it is reversed. JAX writes one as a window over
/// a whole axis, which would take quadratic time.
fn running_axis(sweeps: &[Sweep]) -> Option<(usize, bool)> {
    let mut moving = sweeps.iter().enumerate().filter(|(_, sweep)| sweep.axis() != Some(Axis::POINT));
    let ((axis, sweep), None) = (moving.next()?, moving.next()) else { return None };
    let (whole, rest) = (Axis { size: sweep.input.len, ..Axis::POINT }, sweep.input.len.checked_sub(1)?);
    let ways = [Axis { pad_before: rest, ..whole }, Axis { pad_after: rest, ..whole }];
    ways.into_iter().position(|way| sweep.axis() == Some(way)).map(|way| (axis, way == 1))
}

pub(super) fn select_and_scatter<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let ([operand, source, initial], [select, scatter], result) = (node.operands()?, node.regions()?, node.result()?);
    node.ensure(!result.is_complex() && !node.ty(operand).is_complex(), "complex numbers")?;
    let select = Body::new(importer, node, select, &[operand, operand], &[result])?;
    let scatter = Body::new(importer, node, scatter, &[source, source], &[result])?;
    let (input, source, initial) = (importer.reader(operand)?, importer.reader(source)?, importer.reader(initial)?);
    let sizes = node.sizes("window_dimensions")?;
    let sweeps = Sweep::all(node, &input.shape, &sizes, DILATIONS)?;
    let fits = sweeps.iter().map(Sweep::output_len).eq(source.shape.iter().copied());
    node.ensure(fits && initial.rank() == 0 && result.shape() == input.shape, "its window")?;

    let base = importer.tensor(result, |_| initial.read(&[]))?[0];
    if source.shape.contains(&0) {
        return Ok(vec![base]);
    }
    let scattered = importer.composer.update(base, &source.shape, |at, so_far| {
        // The carried values are whether an element has been chosen yet, its value, and its coordinates.
        let none =
            [vec![Scalar::of(Element::Bool, false), Scalar::literal(input.element, 0)], vec![Scalar::int(0); at.len()]]
                .concat();
        let chosen = Scalar::reduce_all_over(&sizes, &none, &mut |taps, best| {
            let (from, exists) = Sweep::tap(&sweeps, at, taps);
            let candidate = input.read(&from);
            let stays = &best[0] & &select.call(&[best[1].clone().into(), candidate.clone()])[0].real;
            let wins = exists & !stays;
            let choice = [Scalar::of(Element::Bool, true), candidate.real].into_iter().chain(from);
            choice.zip(best).map(|(new, old)| wins.select(&new, old)).collect()
        });
        let value = scatter.call(&[so_far.read(&chosen[2..]).into(), source.read(at)]).remove(0).real;
        Write { when: chosen[0].clone(), value, at: chosen[2..].to_vec() }
    })?;
    Ok(vec![scattered])
}
