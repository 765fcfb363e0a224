//! Sums of products in Einstein's notation.

use std::collections::BTreeMap;

use tinsmith_graph::ValueId;
use tinsmith_graph::formula::Scalar;

use crate::compose::Composer;
use crate::error::Result;
use crate::onnx::node::Node;

/// The label of an axis. Labels sort in the order that the result's axes have if the equation does not give one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// One of the axes that `...` stands for, counted back from its last, which is -1.
    Broadcast(isize),
    Letter(char),
}

/// A tensor, and the label of each axis.
struct Term {
    value: ValueId,
    labels: Vec<Label>,
}

/// Parses the labels of one term. `hidden` is the number of axes that `...` stands for.
fn labels(text: &str, hidden: usize) -> Option<Vec<Label>> {
    let letters = |text: &str| {
        text.chars().map(|c| c.is_ascii_alphabetic().then_some(Label::Letter(c))).collect::<Option<Vec<_>>>()
    };
    let Some((before, after)) = text.split_once("...") else { return letters(text) };
    Some([letters(before)?, (-(hidden as isize)..0).map(Label::Broadcast).collect(), letters(after)?].concat())
}

pub(super) fn equation(node: &Node) -> Result<String> {
    Ok(String::from_utf8_lossy(&node.required("equation")?.text).replace(' ', ""))
}

/// The labels of operands of these shapes, and the result's.
pub(super) fn parse(node: &Node, equation: &str, shapes: &[Vec<usize>]) -> Result<(Vec<Vec<Label>>, Vec<Label>)> {
    let misfit = || node.error(format!("the equation {equation:?} does not suit the inputs' shapes"));
    all_labels(equation, shapes).ok_or_else(misfit)
}

fn all_labels(equation: &str, shapes: &[Vec<usize>]) -> Option<(Vec<Vec<Label>>, Vec<Label>)> {
    let (inputs, output) =
        equation.split_once("->").map_or((equation, None), |(inputs, output)| (inputs, Some(output)));
    let texts = Some(Vec::from_iter(inputs.split(','))).filter(|texts| texts.len() == shapes.len())?;
    let term = |(text, shape): (&str, &Vec<usize>)| {
        let rank = shape.len();
        let labels = labels(text, rank.checked_sub(labels(text, 0)?.len())?)?;
        (labels.len() == rank).then_some(labels)
    };
    let terms: Vec<Vec<Label>> = texts.into_iter().zip(shapes).map(term).collect::<Option<_>>()?;
    let mut uses = BTreeMap::new();
    terms.iter().flatten().for_each(|&label| *uses.entry(label).or_insert(0) += 1);
    let is_hidden = |label: &Label| matches!(label, Label::Broadcast(_));
    let result = match output {
        Some(text) => labels(text, uses.keys().filter(|label| is_hidden(label)).count())?,
        None => {
            uses.iter().filter(|&(label, &count)| is_hidden(label) || count == 1).map(|(&label, _)| label).collect()
        }
    };
    let is_valid =
        result.iter().enumerate().all(|(at, label)| uses.contains_key(label) && !result[..at].contains(label));
    is_valid.then_some((terms, result))
}

/// The length of each label's axes, given each operand's labels and shape.
pub(super) fn lens<'a>(
    composer: &Composer,
    operands: impl Iterator<Item = (&'a Vec<Label>, &'a Vec<usize>)>,
) -> Result<BTreeMap<Label, usize>> {
    let mut lens = BTreeMap::new();
    for (&label, &len) in operands.flat_map(|(labels, shape)| labels.iter().zip(shape)) {
        let known = lens.entry(label).or_insert(len);
        *known = composer.broadcast_shape([&[*known][..], &[len]])?[0];
    }
    Ok(lens)
}

/// The product of some terms, summed over every label that is not kept.
fn contract(composer: &mut Composer, terms: &[Term], kept: Vec<Label>) -> Result<Term> {
    let lens = lens(composer, terms.iter().map(|term| (&term.labels, &composer.ty(term.value).shape)))?;
    let summed: Vec<Label> = lens.keys().copied().filter(|label| !kept.contains(label)).collect();
    let [shape, summed_lens] = [&kept, &summed].map(|labels| Vec::from_iter(labels.iter().map(|label| lens[label])));
    let sources: Vec<_> = terms.iter().map(|term| composer.source(term.value)).collect();
    let value = composer.tensor(&shape, |at| {
        Scalar::of(sources[0].ty.element, 0).reduce_over(&summed_lens, |counters, sum| {
            let index: BTreeMap<_, _> = kept.iter().zip(at).chain(summed.iter().zip(counters)).collect();
            let factors = terms.iter().zip(&sources).map(|(term, source)| {
                source.read(&Vec::from_iter(term.labels.iter().map(|label| index[label].clone())))
            });
            sum + factors.reduce(|a, b| a * b).expect("there is a term")
        })
    })?;
    let value = if terms.len() > 1 { composer.with_macs(value, &[&shape, &summed_lens]) } else { value };
    Ok(Term { value, labels: kept })
}

/// Takes the operands two at a time, so that the work does not grow with the product of all their sizes.
pub(super) fn einsum(node: &mut Node) -> Result<ValueId> {
    let equation = equation(node)?;
    let operands = (0..node.operands.len()).map(|index| node.input(index)).collect::<Result<Vec<_>>>()?;
    let (labels, result) = parse(node, &equation, &Vec::from_iter(operands.iter().map(|&id| node.shape(id))))?;
    let mut terms = Vec::from_iter(operands.into_iter().zip(labels).map(|(value, labels)| Term { value, labels }));
    while terms.len() > 2 {
        let pair = terms.split_off(terms.len() - 2);
        let is_needed = |label: &Label| result.contains(label) || terms.iter().any(|term| term.labels.contains(label));
        let mut kept: Vec<Label> = pair.iter().flat_map(|term| &term.labels).copied().filter(is_needed).collect();
        kept.sort_unstable();
        kept.dedup();
        terms.push(contract(node, &pair, kept)?);
    }
    Ok(contract(node, &terms, result)?.value)
}
