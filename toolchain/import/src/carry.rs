//! Turns an output and an input of a model into a state that lasts from one run to the next.

use tinsmith_graph::{Graph, Node, Op, State, StateId, Tensor, ValueId};

use crate::error::{Error, Result};

/// Each pair is an output and the input that takes its value in the next run, by name or by position. Both leave the
/// graph's interface. A reset makes the value zero.
pub fn carry(graph: &mut Graph, pairs: &[(String, String)]) -> Result<()> {
    let (mut outputs, mut inputs) = (Vec::new(), Vec::new());
    for (output, input) in pairs {
        let origin = format!("--carry {output}={input}");
        let error = |problem| Error::Invalid { place: origin.clone(), problem };
        let from = find(graph, "output", &graph.body.outputs, output).map_err(error)?;
        let to = find(graph, "input", &graph.body.inputs, input).map_err(error)?;
        let (written, read) = (graph.body.outputs[from], graph.body.inputs[to]);
        let ty = graph[read].ty.clone();
        if graph[written].ty != ty {
            return Err(error(format!("the output is {}, but the input is {ty}", graph[written].ty)));
        }
        if inputs.contains(&to) {
            return Err(error("that input already takes another output".to_owned()));
        }
        let state = StateId(graph.states.len());
        let zeros = std::iter::repeat_n(ty.zero_point(), ty.element_count());
        graph.states.push(State { initial: Tensor::from_integers(ty, zeros) });
        let node = |op, inputs, outputs| Node::new(op, inputs, outputs, &origin);
        graph.body.nodes.insert(0, node(Op::ReadState(state), Vec::new(), vec![read]));
        graph.body.nodes.push(node(Op::WriteState(state), vec![written], Vec::new()));
        outputs.push(from);
        inputs.push(to);
    }
    remove(&mut graph.body.outputs, &outputs);
    remove(&mut graph.body.inputs, &inputs);
    Ok(())
}

/// A position may be written as the header does, as in `input2`.
fn find(graph: &Graph, kind: &str, values: &[ValueId], wanted: &str) -> std::result::Result<usize, String> {
    let position = || wanted.strip_prefix(kind).unwrap_or(wanted).parse().ok().filter(|&at| at < values.len());
    values.iter().position(|&value| graph[value].name == wanted).or_else(position).ok_or_else(|| {
        let known = values.iter().enumerate().map(|(at, &value)| format!("{at} {:?}", graph[value].name));
        format!("there is no {kind} {wanted:?}. Give a position or a name: {}", Vec::from_iter(known).join(", "))
    })
}

fn remove(values: &mut Vec<ValueId>, positions: &[usize]) {
    *values = values.iter().enumerate().filter(|(at, _)| !positions.contains(at)).map(|(_, &value)| value).collect();
}
