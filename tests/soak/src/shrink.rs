//! Makes a failing case small, by trying smaller ones until none of them fails.

use std::collections::{HashMap, HashSet};

use tinsmith_graph::formula::{Formula, Register, Scalar, Scheduled, Source, Step, Term};
use tinsmith_graph::{Element, Graph, Node, Op, Region, TensorType, ValueId, verify};

use crate::case::Case;
use crate::trial::interpret;

/// Gives the smaller case that has this number, or `None` if there is no such case.
type Cut = fn(&Case, usize) -> Option<Case>;

/// Gives the number of candidates that a cut has for a case.
type Count = fn(&Case) -> usize;

/// The cuts that remove most come first.
const CUTS: &[(Cut, Count)] = &[
    (only_sample, |case| case.samples.len()),
    (without_sample, |case| case.samples.len()),
    (only_output, |case| case.graph.body.nodes.iter().map(|node| node.outputs.len()).sum()),
    (without_output, |case| case.graph.body.outputs.len()),
    (without_node, |case| case.graph.body.nodes.len()),
    (with_region_inlined, |case| 2 * case.graph.body.nodes.len()),
    (ending_at_step, steps),
    (without_step, steps),
];

pub fn shrink(mut case: Case, fails: &mut dyn FnMut(&Case) -> bool) -> Case {
    loop {
        let before = size(&case);
        for (cut, count) in CUTS {
            let mut number = 0;
            while number < count(&case) {
                let candidate = cut(&case, number).filter(|cut| verify(&cut.graph).is_ok()).map(pruned);
                match candidate.filter(|candidate| size(candidate) < size(&case) && fails(candidate)) {
                    Some(smaller) => case = smaller,
                    None => number += 1,
                }
            }
        }
        if size(&case) == before {
            return case;
        }
    }
}

fn size(case: &Case) -> [usize; 4] {
    let body = &case.graph.body;
    [body.all_nodes().len(), steps(case), body.outputs.len(), case.samples.len()]
}

fn only_sample(case: &Case, number: usize) -> Option<Case> {
    Some(Case { samples: vec![case.samples[number].clone()], ..case.clone() })
}

fn without_sample(case: &Case, number: usize) -> Option<Case> {
    let mut case = case.clone();
    case.samples.remove(number);
    Some(case)
}

fn with_outputs(case: &Case, outputs: Vec<ValueId>) -> Case {
    let mut case = case.clone();
    case.graph.body.outputs = outputs;
    case
}

fn only_output(case: &Case, number: usize) -> Option<Case> {
    let result = case.graph.body.nodes.iter().flat_map(|node| &node.outputs).nth(number)?;
    Some(with_outputs(case, vec![*result]))
}

fn without_output(case: &Case, number: usize) -> Option<Case> {
    let mut outputs = case.graph.body.outputs.clone();
    outputs.remove(number);
    (!outputs.is_empty()).then(|| with_outputs(case, outputs))
}

/// Removes a node. Its results become inputs, which hold what it gave.
fn without_node(case: &Case, number: usize) -> Option<Case> {
    let results = case.graph.body.nodes[number].outputs.clone();
    let given = interpret(&with_outputs(case, results.clone()).graph, &case.samples).ok()?;
    let mut case = case.clone();
    case.graph.body.nodes.remove(number);
    case.graph.body.inputs.extend(results);
    case.samples = case.samples.into_iter().zip(given.outputs).map(|(old, new)| [old, new].concat()).collect();
    Some(case)
}

/// Replaces a branch with one of its sides, or a loop with one iteration.
fn with_region_inlined(case: &Case, number: usize) -> Option<Case> {
    let (at, mut case) = (number / 2, case.clone());
    let body = &mut case.graph.body;
    let node = body.nodes[at].clone();
    let region = *node.op.regions().get(number % 2).filter(|region| region.outputs.len() == node.outputs.len())?;
    body.nodes.splice(at..=at, region.nodes.iter().cloned());
    // A branch's operands start with its condition.
    let arguments = region.inputs.iter().rev().zip(node.inputs.iter().rev());
    for (&old, &new) in node.outputs.iter().zip(&region.outputs).chain(arguments) {
        renumber(body, &mut |id| if id == old { new } else { id });
    }
    Some(case)
}

fn formula(node: &mut Node) -> Option<&mut Formula> {
    match &mut node.op {
        Op::Formula(formula) | Op::Scheduled(Scheduled { formula, .. }) => Some(formula),
        _ => None,
    }
}

/// Lists the node's index and the step's index for every step of the formulas outside regions.
fn all_steps(case: &Case) -> Vec<(usize, usize)> {
    let count = |node: &Node| formula(&mut node.clone()).map_or(0, |formula| formula.steps.len());
    let nodes = case.graph.body.nodes.iter().enumerate();
    nodes.flat_map(|(at, node)| (0..count(node)).map(move |step| (at, step))).collect()
}

fn steps(case: &Case) -> usize {
    all_steps(case).len()
}

/// Makes one step's value the only output.
fn ending_at_step(case: &Case, number: usize) -> Option<Case> {
    let (node, step) = all_steps(case)[number];
    let result = case.graph.body.nodes[node].outputs[0];
    let mut case = with_outputs(case, vec![result]);
    case.graph.body.nodes.truncate(node + 1);
    let formula = formula(&mut case.graph.body.nodes[node])?;
    formula.results = vec![Register(step)];
    let element = formula.steps[step].element();
    case.graph[result].ty = TensorType::plain(element, case.graph[result].ty.shape.clone());
    Some(case)
}

/// Replaces a step with 0, which brings in no subnormal number and no rounding.
fn without_step(case: &Case, number: usize) -> Option<Case> {
    let ((node, step), mut case) = (all_steps(case)[number], case.clone());
    let Step::Compute(element, term) = &mut formula(&mut case.graph.body.nodes[node])?.steps[step] else { return None };
    (!term.arguments().is_empty() && *element != Element::Bool).then(|| *term = Term::Literal(0))?;
    Some(case)
}

/// Removes the steps, nodes, inputs and values that nothing needs. The passes could, but they are under test.
fn pruned(mut case: Case) -> Case {
    let mut live: HashSet<ValueId> = case.graph.body.outputs.iter().copied().collect();
    for mut node in std::mem::take(&mut case.graph.body.nodes).into_iter().rev() {
        let has_effect = node.any(&|node| node.outputs.is_empty());
        if has_effect || node.outputs.iter().any(|id| live.contains(id)) {
            prune_steps(&case.graph, &mut node);
            live.extend(&node.inputs);
            case.graph.body.nodes.insert(0, node);
        }
    }
    let inputs = &mut case.graph.body.inputs;
    for unread in (0..inputs.len()).rev() {
        if !live.contains(&inputs[unread]) {
            inputs.remove(unread);
            case.samples.iter_mut().for_each(|sample| drop(sample.remove(unread)));
        }
    }
    let Graph { values, body, .. } = &mut case.graph;
    let (old_values, mut new_ids) = (std::mem::take(values), HashMap::new());
    renumber(body, &mut |id| {
        *new_ids.entry(id).or_insert_with(|| {
            values.push(old_values[id.0].clone());
            ValueId(values.len() - 1)
        })
    });
    case
}

fn prune_steps(graph: &Graph, node: &mut Node) {
    let (operands, results) = (node.inputs.clone(), node.outputs.clone());
    let Some(formula) = formula(node) else { return };
    let source = |operand: usize| Source::new(operands[operand], graph[operands[operand]].ty.clone());
    let trees =
        formula.expand(&Scalar::indices(&graph[results[0]].ty.shape), &mut |_, operand, at| source(operand).read(at));
    let (needed, operands) = Formula::new(&trees, None);
    *formula = needed;
    node.inputs = operands;
}

fn renumber(region: &mut Region, new_id: &mut dyn FnMut(ValueId) -> ValueId) {
    region.inputs.iter_mut().for_each(|id| *id = new_id(*id));
    for node in &mut region.nodes {
        node.inputs.iter_mut().chain(&mut node.outputs).for_each(|id| *id = new_id(*id));
        node.op.regions_mut().into_iter().for_each(|inner| renumber(inner, new_id));
    }
    region.outputs.iter_mut().for_each(|id| *id = new_id(*id));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_in_one_kind_of_node_leaves_that_node_alone() {
        let has_pad = |case: &Case| case.graph.body.nodes.iter().any(|node| matches!(node.op, Op::Pad(_)));
        let is_large = |case: &Case| case.graph.body.nodes.len() > 4 && case.graph.states.is_empty();
        for case in (0..).map(Case::random).filter(|case| has_pad(case) && is_large(case)).take(10) {
            let small = shrink(case, &mut |case| has_pad(case) && !case.samples.is_empty());
            assert_eq!(size(&small), [1, 0, 1, 1], "{}", small.graph);
            interpret(&small.graph, &small.samples).unwrap();
        }
    }
}
