//! Shows what a graph's tensors hold on the samples, even inside its branches and loops.

use std::collections::{HashMap, HashSet};
use std::mem;

use tinsmith_compose::{Composer, Write, extend};
use tinsmith_graph::{Element, Graph, Node, Op, Region, Tensor, TensorType, ValueId};
use tinsmith_reference::{FOLDER, iterations};

use super::encoding::reals;
use super::host::{self, Host, Stage};
use super::{Error, with_outputs};

/// A loop records as many of a tensor's values as fit in this many elements.
const MAX_RECORD: usize = 1 << 15;

/// A loop of unknown length records at most this many of its last iterations.
const LAST_ITERATIONS: usize = 64;

/// Is given a sample's index, a tensor's position in the list, and one value of that tensor.
type Observer<'a> = dyn FnMut(usize, usize, &[f32]) + 'a;

/// Runs the samples in order, and shows each value that these float32 tensors take. A tensor in a loop may take many in
/// one run, and one in a branch none.
pub(super) fn each_value(
    graph: &Graph,
    ids: &[ValueId],
    host: &dyn Host,
    samples: &[Vec<Tensor>],
    observe: &mut Observer,
) -> Result<(), Error> {
    let mut recording = graph.clone();
    let mut body = mem::take(&mut recording.body);
    let records = HashMap::<_, _>::from_iter(record(&mut recording, &mut body, &ids.iter().copied().collect()));
    let recorded = Vec::from_iter((0..ids.len()).filter(|&at| records.contains_key(&ids[at])));
    let recording = with_outputs(Graph { body, ..recording }, recorded.iter().map(|&at| records[&ids[at]]).collect());
    host::run_all(host, &recording, samples, Stage::Calibrating, &mut |sample, outputs| {
        for (&at, output) in recorded.iter().zip(outputs) {
            // A record holds zeros where nothing ran.
            let is_value = |value: &&[f32]| records[&ids[at]] == ids[at] || value.iter().any(|&x| x != 0.0);
            let values = reals(&output);
            values
                .chunks(graph[ids[at]].ty.element_count())
                .filter(is_value)
                .for_each(|each| observe(sample, at, each));
        }
    })
}

/// Pairs each wanted tensor in or under a region with a tensor of that region which holds its values.
fn record(graph: &mut Graph, region: &mut Region, wanted: &HashSet<ValueId>) -> Vec<(ValueId, ValueId)> {
    let own = region.inputs.iter().chain(region.nodes.iter().flat_map(|node| &node.outputs));
    let mut records = Vec::from_iter(own.filter(|id| wanted.contains(id)).map(|&id| (id, id)));
    for node in &mut region.nodes {
        match node.op {
            Op::If { .. } => records.extend(record_branches(graph, node, wanted)),
            Op::While { .. } => records.extend(record_loop(graph, node, wanted)),
            _ => {}
        }
    }
    records
}

fn zeros(graph: &mut Graph, ty: &TensorType) -> ValueId {
    graph.add_constant(Tensor { ty: ty.clone(), data: vec![0; ty.bytes()].into() })
}

fn record_branches(graph: &mut Graph, node: &mut Node, wanted: &HashSet<ValueId>) -> Vec<(ValueId, ValueId)> {
    let (mut sides, mut records) = (node.op.regions_mut(), Vec::new());
    for side in 0..2 {
        for (id, inner) in record(graph, sides[side], wanted) {
            let ty = graph[inner].ty.clone();
            sides[side].outputs.push(inner);
            sides[1 - side].outputs.push(zeros(graph, &ty));
            records.push((id, *node.outputs.push_mut(graph.add_value(ty))));
        }
    }
    records
}

fn record_loop(graph: &mut Graph, node: &mut Node, wanted: &HashSet<ValueId>) -> Vec<(ValueId, ValueId)> {
    let count = iterations(graph, node);
    let inner = record(graph, node.op.regions_mut()[1], wanted);
    let (iteration, _) = carry(graph, node, TensorType::plain(Element::I32, []), |composer, iteration| {
        composer.map(&[iteration], |iteration| &iteration[0] + 1)
    });
    let record_one = |(id, value): (ValueId, ValueId)| {
        let len = graph[value].ty.element_count();
        let rows = count.unwrap_or(LAST_ITERATIONS).min(MAX_RECORD / len).max(1);
        let (_, all) = carry(graph, node, TensorType::plain(Element::F32, [rows, len]), |composer, all| {
            let (flat, iteration) = (composer.reshape(value, vec![len])?, composer.source(iteration).read(&[]));
            let row = match count {
                Some(count) => iteration / count.div_ceil(rows).max(1),
                None => iteration % rows,
            };
            let flat = composer.source(flat);
            composer.update(all, &[len], |at, _| Write::always(flat.read(at), vec![row, at[0].clone()]))
        });
        (id, all)
    };
    inner.into_iter().map(record_one).collect()
}

/// Has a loop carry one more value, which starts as zeros. Returns it as the body's input and as the loop's result.
fn carry(
    graph: &mut Graph,
    node: &mut Node,
    ty: TensorType,
    next: impl FnOnce(&mut Composer, ValueId) -> Result<ValueId, tinsmith_graph::Error>,
) -> (ValueId, ValueId) {
    let [tested, so_far, last] = [(); 3].map(|()| graph.add_value(ty.clone()));
    let (nodes, next) = extend(graph, node, FOLDER, |composer| next(composer, so_far));
    let Op::While { condition, body } = &mut node.op else { unreachable!("only a loop carries values") };
    node.inputs.push(zeros(graph, &ty));
    node.outputs.push(last);
    condition.inputs.push(tested);
    body.inputs.push(so_far);
    body.nodes.extend(nodes);
    body.outputs.push(next.expect("a record is no larger than the limit or its tensor"));
    (so_far, last)
}
