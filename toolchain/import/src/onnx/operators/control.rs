//! Branches and loops. A subgraph reads the values around it by name, and a region takes them as inputs.

use std::collections::BTreeMap;

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Branch, Element, Op, TensorType, ValueId};

use crate::compose::{Composer, narrow};
use crate::error::Result;
use crate::onnx::importer::Scope;
use crate::onnx::node::Node;
use crate::onnx::proto;
use crate::onnx::value::Value;

/// The outer values that a node's subgraphs read. Constants are left out, since every region sees them.
struct Captures(BTreeMap<String, Value>);

impl Captures {
    fn of(node: &Node) -> Self {
        let captured = |name: &str| {
            Some((name.to_owned(), node.importer.find(name).filter(|value| !value.is_constant(node))?.clone()))
        };
        Self(node.proto.subgraphs().flat_map(proto::Graph::reads).filter_map(captured).collect())
    }

    fn operands(&self) -> Vec<ValueId> {
        self.0.values().filter_map(Value::held).collect()
    }

    /// Binds the captured names within a region, to the region's inputs that pass them in.
    fn scope(&self, composer: &Composer, inputs: &[ValueId]) -> Scope {
        self.0
            .iter()
            .zip(inputs)
            .map(|((name, value), &input)| (name.clone(), value.moved_to(composer, input.into())))
            .collect()
    }
}

fn subgraph<'a>(node: &Node<'a, '_>, name: &str) -> Result<&'a proto::Graph> {
    Ok(node.required(name)?.graph.as_deref().expect("the schema has checked it"))
}

fn list(types: &[TensorType]) -> String {
    Vec::from_iter(types.iter().map(ToString::to_string)).join(", ")
}

fn tensors(composer: &mut Composer, values: &[Value]) -> Result<Vec<ValueId>> {
    values.iter().map(|value| value.tensor(composer)).collect()
}

fn operands_from(node: &mut Node, first: usize) -> Result<Vec<ValueId>> {
    (first..node.operands.len()).map(|index| node.input(index)).collect()
}

pub(super) fn branch(node: &mut Node) -> Result<Vec<Value>> {
    let (then, otherwise, condition) = (subgraph(node, "then_branch")?, subgraph(node, "else_branch")?, node.input(0)?);
    let condition = node.reshape(condition, Vec::new())?;
    if let Some(known) = node.graph().constant(condition) {
        return node.importer.graph(if known.data[0] == 0 { otherwise } else { then }, None, Scope::new());
    }
    let captures = Captures::of(node);
    let input_types = node.types(&captures.operands());
    let mut region = |graph, branch| {
        let (outer, inputs) = (node.open_region(), node.inputs(&input_types)?);
        let scope = captures.scope(node, &inputs);
        let outputs = node.importer.graph(graph, Some(branch), scope)?;
        let outputs = tensors(node, &outputs)?;
        Result::Ok(node.close_region(outer, outputs))
    };
    let (then, otherwise) = (region(then, Branch::Then)?, region(otherwise, Branch::Else)?);
    let (results, others) = (node.types(&then.outputs), node.types(&otherwise.outputs));
    if results != others {
        let [results, others] = [&results, &others].map(|types| list(types));
        return Err(node.error(format!("the branches give ({results}) and ({others}), but shapes must be fixed")));
    }
    let results = node.node(Op::If { then, otherwise }, &[vec![condition], captures.operands()].concat(), results)?;
    Ok(results.into_iter().map(Value::Tensor).collect())
}

/// A loop, as both `Loop` and `Scan` describe it.
struct Loop {
    /// The maximum trip count, as an int32 scalar.
    limit: ValueId,
    /// Whether the first iteration runs, as a boolean scalar.
    goes_on: ValueId,
    /// The initial values that each iteration passes to the next.
    carried: Vec<ValueId>,
    /// The values that every iteration can read, and that do not change.
    shared: Vec<ValueId>,
}

/// The results of one iteration.
struct Iteration {
    goes_on: ValueId,
    /// The carried values, followed by the scan outputs, which are collected from every iteration.
    results: Vec<ValueId>,
}

impl Loop {
    /// Builds the loop. Returns the final carried values, and then the scan outputs, stacked on a new first axis.
    /// `iterate` is given the iteration's number, the carried values, the shared ones and the captured names.
    fn run(
        self,
        node: &mut Node,
        is_reversed: impl Fn(usize) -> bool,
        iterate: impl FnOnce(&mut Node, ValueId, [&[ValueId]; 2], Scope) -> Result<Iteration>,
    ) -> Result<Vec<ValueId>> {
        let (captures, first) = (Captures::of(node), node.fill(&TensorType::plain(Element::I32, []), 0)?);
        let mut operands =
            [&[first, self.limit, self.goes_on], &self.carried[..], &self.shared, &captures.operands()].concat();
        let (carried, known_types) = (3..3 + self.carried.len(), node.types(&operands));

        let (outer, mut next) = (node.open_region(), node.inputs(&known_types)?);
        let (number, (shared, captured)) = (next[0], next[carried.end..].split_at(self.shared.len()));
        let scope = captures.scope(node, captured);
        let Iteration { goes_on, mut results } = iterate(node, number, [&next[carried.clone()], shared], scope)?;
        let collected = results.split_off(results.len().min(carried.len()));
        if node.types(&results) != known_types[carried.clone()] {
            let (before, after) = (list(&known_types[carried]), list(&node.types(&results)));
            return Err(
                node.error(format!("an iteration takes ({before}) and gives ({after}), but shapes must be fixed"))
            );
        }
        (next[0], next[2]) = (node.map(&[number], |number| &number[0] + 1)?, goes_on);
        next.splice(carried.clone(), results);
        for (index, part) in collected.into_iter().enumerate() {
            let count = self.count(node, goes_on)?;
            let ty = node.ty(part).with_shape([vec![count], node.shape(part)].concat());
            operands.push(node.fill(&ty, 0)?);
            let (whole, part) = (Composer::input(node, ty.clone())?, node.insert_axis(part, 0)?);
            let mut starts = vec![Scalar::int(0); ty.shape.len()];
            starts[0] = position(node, number, count, is_reversed(index));
            next.push(node.update_slice(whole, part, &starts)?);
        }
        let body = node.close_region(outer, next);

        let all_types = node.types(&operands);
        let (outer, inputs) = (node.open_region(), node.inputs(&all_types)?);
        let holds = node.map(&inputs[..3], |x| x[0].less_than(&x[1]) & &x[2])?;
        let condition = node.close_region(outer, vec![holds]);
        let results = node.node(Op::While { condition, body }, &operands, all_types)?;
        Ok([&results[carried], &results[known_types.len()..]].concat())
    }

    /// The trip count, which must be known since it is part of the scan outputs' shapes.
    fn count(&self, composer: &Composer, goes_on: ValueId) -> Result<usize> {
        let known = |value| composer.graph().constant(value).and_then(|tensor| tensor.words().next());
        match [self.limit, self.goes_on, goes_on].map(known) {
            [Some(count @ 1..), Some(1), Some(1)] if count < i32::MAX.into() => Ok(count as usize),
            _ => {
                Err(composer
                    .error("it collects an output from each iteration, so their number must be fixed and above 0"))
            }
        }
    }
}

/// The position in a sequence that an iteration works on.
fn position(composer: &Composer, number: ValueId, count: usize, is_reversed: bool) -> Scalar {
    let number = composer.source(number).read(&[]);
    if is_reversed { Scalar::int(count - 1) - number } else { number }
}

fn run_body(node: &mut Node, mut scope: Scope, arguments: &[ValueId]) -> Result<Vec<ValueId>> {
    let body = subgraph(node, "body")?;
    if body.inputs.len() != arguments.len() {
        return Err(node.error(format!(
            "the body takes {} inputs, but must take {}",
            body.inputs.len(),
            arguments.len()
        )));
    }
    scope.extend(body.inputs.iter().zip(arguments).map(|(port, &argument)| (port.name.clone(), argument.into())));
    let outputs = node.importer.graph(body, None, scope)?;
    tensors(node, &outputs)
}

fn truth(composer: &mut Composer) -> Result<ValueId> {
    composer.fill(&TensorType::plain(Element::Bool, []), true)
}

pub(super) fn repeat(node: &mut Node) -> Result<Vec<Value>> {
    let (limit, condition, always) = (node.scalar(0)?, node.scalar(1)?, truth(node)?);
    if limit.is_none() && condition.is_none() {
        return Err(node.error("it has neither a trip count nor a condition, and so never ends"));
    }
    let has_condition = condition.is_some();
    let repetition = Loop {
        limit: node.tensor(&[], |_| limit.map_or(Scalar::int(i32::MAX), |limit| narrow(&limit)))?,
        goes_on: condition.map_or(Ok(always), |condition| node.tensor(&[], |_| condition))?,
        carried: operands_from(node, 2)?,
        shared: Vec::new(),
    };
    let iterate = |node: &mut Node, number, [carried, _]: [&[ValueId]; 2], scope| {
        let number = node.cast(number, Element::I64)?;
        let outputs = run_body(node, scope, &[&[number, always], carried].concat())?;
        let (&condition, results) = outputs.split_first().ok_or_else(|| node.error("the body gives no condition"))?;
        let goes_on = if has_condition { node.reshape(condition, Vec::new())? } else { always };
        Ok(Iteration { goes_on, results: results.to_vec() })
    };
    Ok(repetition.run(node, |_| false, iterate)?.into_iter().map(Value::Tensor).collect())
}

pub(super) fn scan(node: &mut Node) -> Result<Vec<Value>> {
    let results = if node.opset() < 9 {
        scan_each_batch(node)?
    } else {
        let operands = operands_from(node, 0)?;
        scan_over(node, operands, "scan_input_directions")?
    };
    Ok(results.into_iter().map(Value::Tensor).collect())
}

/// In opset 8, every input and output has a batch axis first.
fn scan_each_batch(node: &mut Node) -> Result<Vec<ValueId>> {
    if node.has(0) {
        return Err(node.error("`sequence_lens` ended with opset 8; export the model at a later opset"));
    }
    let (operands, shape) = (operands_from(node, 1)?, node.input_type(1)?.shape);
    let mut batches = Vec::new();
    for batch in 0..shape[node.axis(0, shape.len())?] {
        let part =
            |&operand| node.slice_axis(operand, 0, batch..batch + 1).and_then(|part| node.remove_axes(part, &[0]));
        let parts = operands.iter().map(part).collect::<Result<_>>()?;
        batches.push(scan_over(node, parts, "directions")?);
    }
    (0..batches[0].len())
        .map(|index| node.stack(&Vec::from_iter(batches.iter().map(|results| results[index])), 0))
        .collect()
}

fn scan_over(node: &mut Node, mut carried: Vec<ValueId>, directions: &str) -> Result<Vec<ValueId>> {
    let scanned = node.at_least(1, "num_scan_inputs", node.required("num_scan_inputs")?.integer)?;
    let states =
        carried.len().checked_sub(scanned).ok_or_else(|| node.error("`num_scan_inputs` exceeds the inputs"))?;
    let [input_axes, input_directions, output_axes, output_directions] =
        ["scan_input_axes", directions, "scan_output_axes", "scan_output_directions"].map(|name| {
            let given = node.ints(name).unwrap_or_default();
            move |index: usize| given.get(index).copied().unwrap_or(0)
        });
    let collected = subgraph(node, "body")?.outputs.len().saturating_sub(states);
    let counts = [
        ("scan_input_axes", scanned),
        (directions, scanned),
        ("scan_output_axes", collected),
        ("scan_output_directions", collected),
    ];
    for (name, count) in counts {
        if let Some(given) = node.ints(name).filter(|given| !given.is_empty() && given.len() != count) {
            return Err(node.contradiction(name, format!("{given:?}"), format!("the number of sequences, {count}")));
        }
    }
    let mut shared = carried.split_off(states);
    for (index, sequence) in shared.iter_mut().enumerate() {
        let axis = node.axis(input_axes(index), node.ty(*sequence).shape.len())?;
        *sequence = node.move_axis(*sequence, axis, 0)?;
    }
    let count = node.shape(shared[0])[0];
    if shared.iter().any(|&sequence| node.shape(sequence)[0] != count) {
        return Err(node.error("the scanned inputs differ in length"));
    }
    let (limit, goes_on) = (node.fill(&TensorType::plain(Element::I32, []), count)?, truth(node)?);
    let iterate = |node: &mut Node, number, [carried, shared]: [&[ValueId]; 2], scope| {
        let mut arguments = carried.to_vec();
        for (index, &sequence) in shared.iter().enumerate() {
            let (sequence, first) =
                (node.source(sequence), [position(node, number, count, input_directions(index) != 0)]);
            arguments.push(node.tensor(&sequence.ty.shape[1..], |at| sequence.read(&[&first, at].concat()))?);
        }
        Ok(Iteration { goes_on, results: run_body(node, scope, &arguments)? })
    };
    let mut results =
        Loop { limit, goes_on, carried, shared }.run(node, |index| output_directions(index) != 0, iterate)?;
    for (index, collected) in results[states..].iter_mut().enumerate() {
        let axis = node.axis(output_axes(index), node.ty(*collected).shape.len())?;
        *collected = node.move_axis(*collected, 0, axis)?;
    }
    Ok(results)
}
