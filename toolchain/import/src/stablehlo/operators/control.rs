//! Calls, branches and loops. The graph's regions cannot read outer values, so what a block captures becomes an input.

use std::collections::BTreeSet;

use tinsmith_graph::{Element, Op, Region, ValueId};

use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::node::Node;
use crate::stablehlo::syntax::{Block, Variable};

pub(super) fn call<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    importer.block(&node.callee()?.body, &importer.parts(&node.operation.operands))
}

fn captures(blocks: &[&Block]) -> Vec<Variable> {
    Vec::from_iter(blocks.iter().flat_map(|block| block.captures()).collect::<BTreeSet<_>>())
}

/// The values that are passed into regions. A constant that never changes is not passed, so it stays a constant inside.
struct Crossing {
    /// Each value outside, and whether it is passed in. The captured variables' parts come last.
    values: Vec<(ValueId, bool)>,
    captured: Vec<Variable>,
    own_count: usize,
}

impl Crossing {
    /// `own` has the values other than the captured ones, each with whether it changes.
    fn new(importer: &Importer, own: Vec<(ValueId, bool)>, blocks: &[&Block]) -> Self {
        let (captured, own_count) = (captures(blocks), own.len());
        let values = own.into_iter().chain(importer.parts(&captured).into_iter().map(|part| (part, false)));
        Self {
            values: values.map(|(value, changes)| (value, changes || !importer.is_constant(value))).collect(),
            captured,
            own_count,
        }
    }

    /// Given a replacement for each of `self.values`, keeps those of the values that are passed in.
    fn passed(&self, values: impl IntoIterator<Item = ValueId>) -> Parts {
        values.into_iter().zip(&self.values).filter(|(_, (_, is_passed))| *is_passed).map(|(value, _)| value).collect()
    }

    fn inputs(&self) -> Parts {
        self.passed(self.values.iter().map(|(value, _)| *value))
    }

    /// Builds a region. `build` is given each value's counterpart inside the region.
    fn region<'a>(
        &self,
        importer: &mut Importer<'a>,
        build: impl FnOnce(&mut Importer<'a>, &[ValueId]) -> Result<Parts>,
    ) -> Result<Region> {
        let (outer, outside) = (importer.composer.open_region(), importer.parts(&self.captured));
        let stand_in = |&(value, is_passed)| {
            if is_passed { importer.composer.input(importer.composer.ty(value).clone()) } else { Ok(value) }
        };
        let inside = self.values.iter().map(stand_in).collect::<Result<Parts>>()?;
        importer.bind(&self.captured, &inside[self.own_count..])?;
        let outputs = build(importer, &inside)?;
        importer.bind(&self.captured, &outside)?;
        Ok(importer.composer.close_region(outer, outputs))
    }
}

pub(super) fn branch<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let [then, otherwise] = node.regions()?;
    let choice = selector(importer, node)?;
    choose(importer, node, choice, &[otherwise, then], 0)
}

/// An index that is out of range selects the last branch.
pub(super) fn case<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let (choice, branches) = (selector(importer, node)?, Vec::from_iter(&node.operation.regions));
    node.ensure(!branches.is_empty(), "no branches")?;
    choose(importer, node, choice, &branches, 0)
}

fn selector(importer: &Importer, node: &Node) -> Result<ValueId> {
    let parts = importer.parts(&node.operands::<1>()?);
    node.ensure(parts.len() == 1 && importer.composer.ty(parts[0]).shape.is_empty(), "its choice")?;
    Ok(parts[0])
}

/// Builds a binary tree of `If`s over the branches, which are numbered from `first`.
fn choose<'a>(
    importer: &mut Importer<'a>,
    node: &Node<'a>,
    choice: ValueId,
    branches: &[&'a Block<'a>],
    first: usize,
) -> Result<Parts> {
    let (low, high) = match branches {
        [only] => return importer.block(only, &[]),
        _ => branches.split_at(branches.len() / 2),
    };
    let middle = first + low.len();
    let is_low = importer.composer.map(&[choice], |x| x[0].to(Element::U32).less_than(middle))?;
    if let Some(known) = importer.composer.graph().constant(is_low) {
        let (half, first) = if known.data[0] == 1 { (low, first) } else { (high, middle) };
        return choose(importer, node, choice, half, first);
    }
    let crossing =
        Crossing::new(importer, if branches.len() > 2 { vec![(choice, false)] } else { Vec::new() }, branches);
    let mut half = |half, first| {
        crossing.region(importer, |importer, inside| {
            choose(importer, node, inside.first().copied().unwrap_or(choice), half, first)
        })
    };
    let op = Op::If { then: half(low, first)?, otherwise: half(high, middle)? };
    let results = importer.part_types(&node.operation.results);
    importer.composer.node(op, &[vec![is_low], crossing.inputs()].concat(), results)
}

pub(super) fn repeat<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let ([condition, body], operands) = (node.regions()?, &node.operation.operands);
    let types = |variables: &[Variable]| Vec::from_iter(variables.iter().map(|&variable| node.ty(variable)));
    node.ensure(
        types(&body.arguments) == types(operands) && types(&body.returned) == types(operands),
        "its body's types",
    )?;
    let carried =
        operands.iter().zip(body.arguments.iter().zip(&body.returned)).flat_map(|(&operand, (before, after))| {
            importer.parts(&[operand]).into_iter().map(move |part| (part, before != after))
        });
    let crossing = Crossing::new(importer, carried.collect(), &[condition, body]);
    let count = crossing.own_count;
    let condition = crossing.region(importer, |importer, inside| importer.block(condition, &inside[..count]))?;
    let body = crossing.region(importer, |importer, inside| {
        let next = importer.block(body, &inside[..count])?;
        Ok(crossing.passed(next.into_iter().chain(inside[count..].iter().copied())))
    })?;
    let inputs = crossing.inputs();
    let types = importer.composer.types(&inputs);
    let mut ends = importer.composer.node(Op::While { condition, body }, &inputs, types)?.into_iter();
    Ok(crossing.values[..count]
        .iter()
        .filter_map(|&(value, is_passed)| if is_passed { ends.next() } else { Some(value) })
        .collect())
}
