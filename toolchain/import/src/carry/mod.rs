//! Turns an output and an input of a model into a state that lasts from one run to the next.

mod arithmetic;
mod encodings;
mod spelled;

use tinsmith_graph::{Graph, Node, Op, Origin, State, StateId, Tensor, TensorType, ValueId};

use self::encodings::Flow;
pub(crate) use self::encodings::{Access, Encoding, Parameter};
use self::spelled::Spelled;
use crate::error::{Error, Result};

/// Turns each pair into a state. A pair is an output and the input that takes its value in the next run, each by name
/// or by position. Both leave the graph's interface. A reset sets the state to its zero point, which comes from its
/// type, or else from `encodings`, or else from the model's own arithmetic.
pub(crate) fn carry(graph: &mut Graph, pairs: &[(String, String)], encodings: &[Encoding]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let origins = Vec::from_iter(pairs.iter().map(|(output, input)| Origin::from(format!("--carry {output}={input}"))));
    let (mut outputs, mut inputs, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for ((output, input), origin) in pairs.iter().zip(&origins) {
        let error = |problem| Error::Invalid { place: origin.clone(), problem };
        let from = find(graph, "output", &graph.body.outputs, output).map_err(error)?;
        let to = find(graph, "input", &graph.body.inputs, input).map_err(error)?;
        let (written, read) = (graph.body.outputs[from], graph.body.inputs[to]);
        if graph[written].ty != graph[read].ty {
            return Err(error(format!("the output is {}, but the input is {}", graph[written].ty, graph[read].ty)));
        }
        if inputs.contains(&to) {
            return Err(error("that input already takes another output".to_owned()));
        }
        outputs.push(from);
        inputs.push(to);
        ends.push([written, read]);
    }
    let (flow, spelled) = (Flow::new(graph, encodings, &ends), Spelled::new(graph, &ends));
    let initial = |&[_, read]: &[ValueId; 2]| match flow.zero_points(read)? {
        None => real_zeros(&graph[read].ty, spelled.zero_points(read)?.as_deref()),
        stated => real_zeros(&graph[read].ty, stated),
    };
    let initials = Vec::from_iter(ends.iter().map(initial));
    for (([written, read], origin), initial) in ends.into_iter().zip(origins).zip(initials) {
        let initial = initial.map_err(|problem| Error::Invalid { place: origin.clone(), problem })?;
        let state = StateId(graph.states.len());
        graph.states.push(State { initial });
        let node = |op, inputs, outputs| Node::new(op, inputs, outputs, &origin);
        graph.body.nodes.insert(0, node(Op::ReadState(state), Vec::new(), vec![read]));
        graph.body.nodes.push(node(Op::WriteState(state), vec![written], Vec::new()));
    }
    remove(&mut graph.body.outputs, &outputs);
    remove(&mut graph.body.inputs, &inputs);
    Ok(())
}

fn real_zeros(ty: &TensorType, stated: Option<&[f64]>) -> std::result::Result<Tensor, String> {
    let zero_points = stated.map_or(vec![ty.zero_point().into()], |stated| stated.iter().map(|&x| x as i64).collect());
    if let Some(outside) = zero_points.iter().find(|&&zero_point| ty.element.word(zero_point) != zero_point) {
        return Err(format!("it must start at its zero point, {outside}, which {ty} cannot hold"));
    }
    Ok(Tensor::from_integers(ty.clone(), zero_points.into_iter().cycle().take(ty.element_count())))
}

/// Finds an input or an output by name or by position. A position may be written as in the header, such as `input2`.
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

#[cfg(test)]
mod tests {
    use crate::{Options, import_with};

    #[test]
    fn a_quantized_type_gives_the_start_and_must_be_the_same_at_both_ends() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/tflite/op_maximum/model.tflite");
        let carrying = |output: &str, input: &str| {
            let options = Options { carries: vec![(output.to_owned(), input.to_owned())], ..Options::default() };
            import_with(&std::fs::read(path).unwrap(), &options)
        };
        for (output, input, zero_point) in [("1", "2", -3), ("2", "4", 125)] {
            assert!(carrying(output, input).unwrap().states[0].initial.words().all(|word| word == zero_point));
        }
        assert!(carrying("1", "4").unwrap_err().to_string().contains("but the input is"));
    }
}
