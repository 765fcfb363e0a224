//! A loop that is a float recurrent layer, as Keras's SimpleRNN, GRU and LSTM are in a TFLite file.
//!
//! Every value that the loop carries must have a [`Role`]. `cell` matches the arithmetic of one step, and `clock` checks
//! that the loop visits each step of the sequence once, in order. Keras reverses a sequence outside the loop.

mod cell;
mod clock;

use tinsmith_graph::formula::{Formula, Register, Step, Term};
use tinsmith_graph::{Composite, Node, Op, Recurrent, Region, Tensor, ValueId};

use self::cell::CellMatch;
use self::clock::Time;
use super::layout::Layout;
use super::matcher::{Expr, Matcher};
use super::replace::{Match, Operand};

/// No such loop carries more values, or has more nodes in a region.
const MAX_CARRIED: usize = 16;
const MAX_NODES: usize = 128;

/// What a carried value holds when the loop ends.
enum Role {
    /// A result of the layer, by its position: the sequence of hidden states, and then the final states.
    Result(usize),
    /// What it held at the start.
    Unchanged(ValueId),
    Counter(Tensor),
}

pub(super) fn layer<'a>(outer: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let Op::While { condition, body } = &node.op else { return None };
    (body.inputs.len() <= MAX_CARRIED && body.nodes.len().max(condition.nodes.len()) <= MAX_NODES).then_some(())?;
    let matcher = Matcher::new(outer.graph, body);
    let CellMatch { cell, activations, input, parameters, states } =
        (0..body.inputs.len()).find_map(|hidden| cell::find(&matcher, body, hidden))?;
    let (sequence, read_time) = step_of_sequence(body, &input)?;
    let (steps, next_hidden) = (matcher.shape(node.inputs[sequence])[0], matcher.elements(body.outputs[states[0]]));

    let (mut roles, mut times) = (Vec::new(), vec![read_time]);
    for (at, (&old, &new)) in body.inputs.iter().zip(&body.outputs).enumerate() {
        roles.push(if let Some(state) = states.iter().position(|&state| state == at) {
            Some(Role::Result(1 + state))
        } else if old == new {
            Some(Role::Unchanged(node.inputs[at]))
        } else if holds(new, &next_hidden) {
            Some(Role::Result(1))
        } else if let Some(write_time) = recording([old, new], &next_hidden, steps) {
            times.push(write_time);
            Some(Role::Result(0))
        } else {
            None
        });
    }
    let counters = clock::run(outer.graph, node, steps, &times)?;
    let roles = roles.into_iter().zip(counters).map(|(role, counter)| role.or(counter.map(Role::Counter)));
    let roles: Vec<Role> = roles.collect::<Option<_>>()?;

    let initial = |at: usize| Operand::whole(&outer.elements(node.inputs[at]));
    let operands = [initial(sequence)].into_iter().chain(parameters.map(|tensor| Some(Operand::Constant(tensor))));
    let operands = operands.chain(states.iter().map(|&state| initial(state))).collect::<Option<_>>()?;
    // Projecting ahead would take more RAM than the loop did.
    let layer = Recurrent {
        cell,
        activations,
        clip: None,
        time_axis: 0,
        is_reversed: false,
        has_lengths: false,
        projects_ahead: false,
    };
    let found = Match::new(operands, move |composer, operands| {
        let results = composer.composite_results(Composite::Recurrent(layer), operands)?;
        let end = |role| match role {
            Role::Result(at) => Ok(results[at]),
            Role::Unchanged(initial) => Ok(initial),
            Role::Counter(last) => composer.constant(last),
        };
        roles.into_iter().map(end).collect()
    });
    Some(found.replacing(condition.nodes.iter().chain(&body.nodes)))
}

/// Whether a value is the hidden state, perhaps reshaped.
fn holds(value: ValueId, hidden: &Expr) -> bool {
    let is_as_large = hidden.matcher.graph[value].ty.element_count() == hidden.layout.shape().iter().product();
    is_as_large && hidden.of(value, hidden.layout.clone()).is(hidden)
}

/// Matches a cell's input as one step of a sequence that the loop does not change. Returns the sequence's position
/// among the carried values, and the step.
fn step_of_sequence(body: &Region, input: &Expr) -> Option<(usize, Time)> {
    let (matcher, gather, shape) = (input.matcher, input.node()?, input.layout.shape());
    let Op::Formula(formula) = &gather.op else { return None };
    let Step::Compute(_, Term::Read(operand, at)) = &formula.steps[formula.results[0].0] else { return None };
    let id = gather.inputs[*operand];
    let sequence = body.inputs.iter().zip(&body.outputs).position(|(&old, &new)| old == id && new == id)?;
    let is_step = input.root().layout == Layout::row_major(&shape)
        && matcher.shape(id).get(1..) == Some(&shape)
        && covers(formula, matcher.shape(gather.outputs[0]), &at[1..], &shape);
    is_step.then(|| Some((sequence, Time::new(matcher.graph, gather, formula, at[0])?)))?
}

/// Matches a carried value that has the hidden state written into one of its steps, and returns that step.
fn recording([old, new]: [ValueId; 2], hidden: &Expr, steps: usize) -> Option<Time> {
    let (matcher, shape) = (hidden.matcher, hidden.layout.shape());
    let node = matcher.producer(new).filter(|node| node.inputs.first() == Some(&old))?;
    let Op::Update(update) = &node.op else { return None };
    let (formula, domain) = (&update.formula, &update.domain);
    let &[when, value, time, ref at @ ..] = &formula.results[..] else { return None };
    let Step::Compute(_, Term::Read(operand, from)) = &formula.steps[value.0] else { return None };
    let is_recording = matches!(formula.steps[when.0], Step::Compute(_, Term::Literal(1)))
        && matcher.shape(old) == [&[steps], &shape[..]].concat()
        && holds(node.inputs[*operand], hidden)
        && covers(formula, domain, from, matcher.shape(node.inputs[*operand]))
        && covers(formula, domain, at, &shape);
    is_recording.then(|| Time::new(matcher.graph, node, formula, time))?
}

/// Whether these coordinates run through a shape in row-major order, as the formula runs through its domain.
fn covers(formula: &Formula, domain: &[usize], at: &[Register], shape: &[usize]) -> bool {
    let index = |(at, &len): (&Register, _)| match formula.steps[at.0] {
        Step::Compute(_, Term::Index(axis)) => Some((axis, len)),
        _ => None,
    };
    let expected = domain.iter().copied().enumerate().filter(|&(_, len)| len > 1);
    at.iter().zip(shape).filter(|&(_, &len)| len > 1).map(index).eq(expected.map(Some))
}
