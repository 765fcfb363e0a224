//! Limits the turns of a graph's loops as the interpreter does, since nothing can stop compiled code in this process.

use std::mem;

use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Element, Fault, Graph, Node, Op, Region, Tensor, TensorType, ValueId};
use tinsmith_reference::MAX_TURNS;

use crate::Error;

/// It can mean nothing else, since a graph that calls a function of the user's never runs here.
const ENDLESS: Fault = Fault::ExternalFailed;

/// Makes each loop fail if it turns too often.
pub fn limited(mut graph: Graph) -> Graph {
    let mut body = mem::take(&mut graph.body);
    limit(&mut graph, &mut body);
    Graph { body, ..graph }
}

/// Why a run of such a graph failed.
pub fn explain(error: Error) -> String {
    match error.fault() {
        Some(ENDLESS) => format!("a loop had not ended after {MAX_TURNS} turns"),
        _ => error.to_string(),
    }
}

fn limit(graph: &mut Graph, region: &mut Region) {
    for Node { op, inputs, outputs, origin, .. } in &mut region.nodes {
        op.regions_mut().into_iter().for_each(|inner| limit(graph, inner));
        let Op::While { condition, body } = op else { continue };
        let counter = TensorType::plain(Element::I32, []);
        let [unread, turn, last] = [(); 3].map(|()| graph.add_value(counter.clone()));
        inputs.push(graph.add_constant(Tensor::from_integers(counter, [0])));
        outputs.push(last);
        condition.inputs.push(unread);
        body.inputs.push(turn);

        let turn = graph.source(turn).read(&[]);
        let [is_early, next] = [turn.less_than(MAX_TURNS), &turn + 1].map(|each| compute(graph, body, each, origin));
        body.nodes.push(Node::new(Op::Require(ENDLESS), vec![is_early], Vec::new(), origin));
        body.outputs.push(next);
    }
}

fn compute(graph: &mut Graph, region: &mut Region, scalar: Scalar, origin: &str) -> ValueId {
    let result = graph.add_value(TensorType::plain(scalar.element(), []));
    let (formula, inputs) = Formula::new(&[scalar], None);
    region.nodes.push(Node::new(Op::Formula(formula), inputs, vec![result], origin));
    result
}
