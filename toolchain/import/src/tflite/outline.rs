//! Lists a model's main graph, even if it cannot be imported.

use std::collections::{BTreeSet, HashMap, HashSet};

use tinsmith_graph::Graph;

use super::schema::{Model, Operator, Subgraph, Tensor};
use super::{operators, origin, ports};
use crate::error::{Error, Result};
use crate::limits::Totals;
use crate::{Options, Outline, OutlineNode, OutlineTensor};

pub(crate) fn outline(file: &[u8], options: &Options, imported: Result<Graph>) -> Result<Outline> {
    let totals = Totals::default();
    let model = Model::read(file, &totals)?;
    let subgraph = model.subgraph(ports::entry(&model, options)?)?;
    let inputs: HashMap<i32, usize> = subgraph.inputs.iter().copied().zip(0..).collect();
    let (mut nodes, mut writers, mut constants) = (Vec::new(), HashMap::new(), HashMap::new());
    for (index, operator) in subgraph.clone().operators().enumerate() {
        let operator = operator?;
        let operands: BTreeSet<i32> = operator.inputs.iter().copied().filter(|&tensor| tensor != -1).collect();
        let mut weight_bytes = 0;
        for &operand in &operands {
            // Tensors may share a buffer, so buffers are counted by address.
            let data = subgraph.tensor(operand)?.data;
            constants.insert(data.as_ptr_range(), data.len() as u64);
            weight_bytes += data.len() as u64;
        }
        let sources = |of: &HashMap<i32, usize>| operands.iter().filter_map(|tensor| of.get(tensor).copied()).collect();
        nodes.push(OutlineNode {
            origin: origin(None, index, &operator.name),
            source_nodes: sources(&writers),
            source_inputs: sources(&inputs),
            outputs: tensors(&subgraph, &operator.outputs)?,
            macs: macs(&subgraph, &operator),
            macs_are_exact: true,
            weight_bytes,
            supported: true,
            operator: operator.name,
        });
        writers.extend(operator.outputs.iter().map(|&tensor| (tensor, index)));
    }
    let mut outline = Outline {
        inputs: tensors(&subgraph, &subgraph.inputs)?,
        outputs: tensors(&subgraph, &subgraph.outputs)?,
        nodes,
        output_nodes: subgraph.outputs.iter().map(|tensor| writers.get(tensor).copied()).collect(),
        weight_bytes: constants.values().sum(),
        refusal: None,
    };
    match imported {
        Ok(graph) => correct_from_graph(&mut outline, &graph),
        Err(refusal) => mark_refused(&mut outline, refusal),
    }
    Ok(outline)
}

fn tensors(subgraph: &Subgraph, indices: &[i32]) -> Result<Vec<OutlineTensor>> {
    let describe = |Tensor { name, element, shape, scales, zero_points, .. }| OutlineTensor {
        name,
        element: element.name(),
        shape: shape.into_iter().map(i64::from).collect(),
        quantization: if let ([scale], [zero, ..]) = (&scales[..], &zero_points[..]) {
            Some((*scale, *zero))
        } else {
            None
        },
    };
    indices.iter().map(|&index| subgraph.tensor(index).map(describe)).collect()
}

/// An operator's MACs, from the shapes that the file declares.
fn macs(subgraph: &Subgraph, operator: &Operator) -> Option<u64> {
    let shape = |tensors: &[i32], position: usize| Some(subgraph.tensor(*tensors.get(position)?).ok()?.shape);
    let count = |sizes: &[i32]| sizes.iter().try_fold(1_u64, |count, &size| count.checked_mul(size.try_into().ok()?));
    // The MACs are one tensor's element count, times the number of weights that each of its elements takes.
    let (tensor, weights) = (shape(&operator.outputs, 0), shape(&operator.inputs, 1));
    let (tensor, depth) = match operator.name.as_str() {
        "CONV_2D" | "FULLY_CONNECTED" => (tensor?, count(weights?.get(1..)?)?),
        "DEPTHWISE_CONV_2D" => (tensor?, count(weights?.get(1..3)?)?),
        "TRANSPOSE_CONV" => (shape(&operator.inputs, 2)?, count(weights?.get(..3)?)?),
        "BATCH_MATMUL" | "SVDF" | "UNIDIRECTIONAL_SEQUENCE_LSTM" | "IF" | "WHILE" => return None,
        _ => return operators::find(operator).map(|_| 0),
    };
    count(&tensor).filter(|_| !tensor.is_empty())?.checked_mul(depth)
}

/// Corrects an outline from the imported graph, since a file may omit shapes, and nodes with only constant operands
/// cost nothing.
fn correct_from_graph(outline: &mut Outline, graph: &Graph) {
    outline.count_macs(graph);
    let shape = |id| graph[id].ty.shape.iter().map(|&size| size as i64).collect::<Vec<_>>();
    let mut by_origin: HashMap<_, Vec<_>> = HashMap::new();
    graph.body.nodes.iter().for_each(|node| by_origin.entry(&node.origin).or_default().push(node));
    for node in &mut outline.nodes {
        let parts = by_origin.remove(&node.origin).unwrap_or_default();
        let results = parts.iter().flat_map(|part| &part.outputs);
        for tensor in &mut node.outputs {
            if let Some(&id) = results.clone().rfind(|&&id| graph[id].name == tensor.name) {
                tensor.shape = shape(id);
            }
        }
    }
    for (tensor, &id) in outline.outputs.iter_mut().zip(&graph.body.outputs) {
        tensor.shape = shape(id);
    }
}

fn mark_refused(outline: &mut Outline, refusal: Error) {
    let named: HashSet<usize> = match &refusal {
        Error::Unsupported { found, .. } => {
            found.iter().flat_map(|each| &each.nodes).filter(|node| node.subgraph == 0).map(|node| node.index).collect()
        }
        Error::Invalid { place, .. } => {
            outline.nodes.iter().position(|node| node.origin == *place).into_iter().collect()
        }
        Error::Empty | Error::UnknownFormat | Error::Foreign(_) | Error::Damaged(_) => HashSet::new(),
    };
    for (index, node) in outline.nodes.iter_mut().enumerate() {
        node.supported = !named.contains(&index);
    }
    outline.refusal = Some(refusal);
}
