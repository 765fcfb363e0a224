//! Limits a graph's loops as the interpreter does, since nothing can stop compiled code in this process.

use std::mem;

use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Element, Fault, Graph, Node, Op, Origin, Region, Tensor, TensorType, ValueId};
use tinsmith_reference::MAX_ITERATIONS;

use crate::Error;

/// The fault that a loop over the limit raises. It is otherwise unused, as no graph here calls a user's function.
const ENDLESS: Fault = Fault::ExternalFailed;

/// Makes each loop fail after too many iterations.
pub fn limited(mut graph: Graph) -> Graph {
    let mut body = mem::take(&mut graph.body);
    limit(&mut graph, &mut body);
    Graph { body, ..graph }
}

/// Says why a run of a limited graph failed.
pub fn explain(error: Error) -> String {
    match error.fault() {
        Some(ENDLESS) => format!("a loop had not ended after {MAX_ITERATIONS} iterations"),
        _ => error.to_string(),
    }
}

fn limit(graph: &mut Graph, region: &mut Region) {
    for Node { op, inputs, outputs, origin, .. } in &mut region.nodes {
        op.regions_mut().into_iter().for_each(|inner| limit(graph, inner));
        let Op::While { condition, body } = op else { continue };
        let counter = TensorType::plain(Element::I32, []);
        let [unread, iteration, last] = [(); 3].map(|()| graph.add_value(counter.clone()));
        inputs.push(graph.add_constant(Tensor::from_integers(counter, [0])));
        outputs.push(last);
        condition.inputs.push(unread);
        body.inputs.push(iteration);

        let iteration = graph.source(iteration).read(&[]);
        let [is_early, next] =
            [iteration.less_than(MAX_ITERATIONS), &iteration + 1].map(|each| compute(graph, body, each, origin));
        body.nodes.push(Node::new(Op::Require(ENDLESS), vec![is_early], Vec::new(), origin));
        body.outputs.push(next);
    }
}

fn compute(graph: &mut Graph, region: &mut Region, scalar: Scalar, origin: &Origin) -> ValueId {
    let result = graph.add_value(TensorType::plain(scalar.element(), []));
    let (formula, inputs) = Formula::new(&[scalar], None);
    region.nodes.push(Node::new(Op::Formula(formula), inputs, vec![result], origin));
    result
}
