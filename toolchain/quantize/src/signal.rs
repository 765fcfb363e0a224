//! What noise is measured against: how each part of each output varies over the samples.
//!
//! Noise is a *share* of that variation's energy, so the noise of several layers adds up.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tinsmith_graph::{Element, Graph, Node, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use super::encoding::reals;
use super::parts::{Part, Variation};

/// A comparison or a choice with at most this many results goes wrong too seldom for the samples to show it.
const FEW_DECISIONS: usize = 16;

/// The noise of wrong decisions, for an error as large as the deciding floats' own variation. Such floats tend to crowd
/// around their threshold.
const WRONG_DECISION: f64 = 4.0;

/// A tensor whose noise is measured.
#[derive(Clone, Copy)]
pub(super) struct Watched {
    pub id: ValueId,
    /// The position of the output that it stands for. Without one, it decides something inside the model.
    pub output: Option<usize>,
}

impl Watched {
    pub fn outputs(graph: &Graph) -> Vec<Self> {
        graph.body.outputs.iter().enumerate().map(|(at, &id)| Self { id, output: Some(at) }).collect()
    }
}

/// The real numbers of each measured tensor, on one sample.
pub(super) type Values = Vec<Vec<f32>>;

pub(super) fn values(tensors: &[Tensor]) -> Values {
    tensors.iter().map(reals).collect()
}

/// A ratio is rounded down to hundredths, so that a file holds it exactly.
pub(super) fn decibels(share: f64) -> f64 {
    (-1000.0 * share.log10()).floor() / 100.0
}

pub(super) fn share(decibels: f64) -> f64 {
    10_f64.powf(-decibels / 10.0)
}

/// The signal-to-noise ratio of each float output of a graph, with the output's position. `exact` and `found` have all
/// the outputs of each sample.
pub fn ratios(graph: &Graph, exact: &[Vec<Tensor>], found: &[Vec<Tensor>]) -> Vec<(usize, f64)> {
    let [exact, found] = [exact, found].map(|samples| Vec::from_iter(samples.iter().map(|outputs| values(outputs))));
    let signal = Signal::new(graph, &Watched::outputs(graph), &exact);
    let shares = Vec::from_iter(exact.iter().zip(&found).map(|(exact, found)| signal.shares(exact, found)));
    let outputs = signal.by_output(&means(shares.iter())).into_iter();
    outputs.filter(|&(at, _)| graph[graph.body.outputs[at]].ty.element.is_float()).collect()
}

/// The mean of each part's noise over some samples.
pub(super) fn means<'a>(samples: impl Iterator<Item = &'a Vec<f64>>) -> Vec<f64> {
    let (mut sums, mut count) = (Vec::new(), 0.0);
    for shares in samples {
        sums.resize(shares.len(), 0.0);
        sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share);
        count += 1.0;
    }
    sums.into_iter().map(|sum| sum / count).collect()
}

/// The tensors to measure.
///
/// An integer output, such as a class, changes too seldom to measure, so the floats that decide it stand for it.
pub(super) fn watched(graph: &Graph) -> Vec<Watched> {
    let behind = |output: ValueId| {
        let mut reached = BTreeSet::from([output]);
        for node in graph.body.nodes.iter().rev() {
            if node.outputs.iter().any(|id| reached.contains(id) && !graph[*id].ty.element.is_float()) {
                reached.extend(node.inputs.iter().filter(|&&id| node.op.is_pure() && graph[id].constant.is_none()));
                // What a loop, a branch or the state gives is measured as it is.
                node.outputs.iter().filter(|_| node.op.is_pure()).for_each(|id| _ = reached.remove(id));
            }
        }
        reached.into_iter().filter(move |id| *id == output || !graph.body.inputs.contains(id))
    };
    let outputs = Watched::outputs(graph)
        .into_iter()
        .flat_map(|output| behind(output.id).map(move |id| Watched { id, ..output }));
    outputs.chain(deciders(graph).into_iter().map(|id| Watched { id, output: None })).collect()
}

/// The floats from which the model takes a few decisions that change other floats, such as which branch runs.
fn deciders(graph: &Graph) -> BTreeSet<ValueId> {
    let is_float = |id: &ValueId| graph[*id].ty.element.is_float();
    let (mut steer_floats, mut deciders) = (HashSet::new(), BTreeSet::new());
    for node in graph.body.nodes.iter().rev() {
        let steers = |id: &ValueId| steer_floats.contains(id);
        let is_few = |id: &ValueId| graph[*id].ty.element_count() <= FEW_DECISIONS;
        let variables = node.inputs.iter().copied().filter(|&id| graph[id].constant.is_none());
        if node.op.is_pure() && node.outputs.iter().any(|id| steers(id) && is_few(id)) {
            deciders.extend(variables.clone().filter(is_float));
        }
        if node.outputs.iter().any(|id| is_float(id) || steers(id)) {
            steer_floats.extend(variables.filter(|id| !is_float(id)));
        }
    }
    deciders
}

/// The rows along one axis of a tensor.
#[derive(Clone, Copy)]
struct Rows {
    len: usize,
    /// The distance between the elements of a row.
    stride: usize,
}

/// The rows that a node may turn into an integer, as an argmax does. It sees only the differences within each.
fn ranked_rows(graph: &Graph, id: ValueId) -> Vec<Rows> {
    let (TensorType { element, shape, .. }, nodes) = (&graph[id].ty, graph.body.nodes.iter());
    let readers = nodes.filter(|node| element.is_float() && node.op.is_pure() && node.inputs.contains(&id));
    let results = readers.flat_map(|node| &node.outputs).map(|&result| &graph[result].ty);
    let results = Vec::from_iter(results.filter(|ty| !ty.element.is_float() && ty.element != Element::Bool));
    let is_reduced = |&axis: &usize| {
        let count = |lens: &[usize]| lens.iter().filter(|&&len| len == shape[axis]).count();
        shape[axis] > 1 && results.iter().any(|ty| count(&ty.shape) < count(shape))
    };
    let rows = |axis: usize| Rows { len: shape[axis], stride: shape[axis + 1..].iter().product() };
    (0..shape.len()).filter(is_reduced).map(rows).collect()
}

/// A tensor's values, less the mean of each row if there are `rows`.
fn centred(values: &[f32], rows: Option<Rows>) -> Cow<'_, [f32]> {
    let Some(Rows { len, stride }) = rows.filter(|_| !values.is_empty()) else { return Cow::Borrowed(values) };
    let mut centred = values.to_vec();
    for start in (0..values.len()).step_by(len * stride).flat_map(|block| block..block + stride) {
        let row = (start..).step_by(stride).take(len);
        let finite = row.clone().map(|at| f64::from(values[at])).filter(|x| x.is_finite());
        let mean = finite.clone().sum::<f64>() / finite.count().max(1) as f64;
        row.for_each(|at| centred[at] = (f64::from(values[at]) - mean) as f32);
    }
    Cow::Owned(centred)
}

/// A measured tensor, either as it is or with its rows centred.
struct View {
    output: Option<usize>,
    tensor: usize,
    rows: Option<Rows>,
    parts: Vec<Part>,
}

pub(super) struct Signal {
    views: Vec<View>,
    /// The mean of each element of each tensor.
    means: Values,
}

impl Signal {
    /// `exact` has the values of the `measured` tensors on each sample.
    pub fn new(graph: &Graph, measured: &[Watched], exact: &[Values]) -> Self {
        let (labels, mut signal) = (labels(graph, measured), Self { views: Vec::new(), means: Vec::new() });
        for (tensor, &Watched { id, output }) in measured.iter().enumerate() {
            let decides = output.is_none_or(|at| graph.body.outputs[at] != id);
            let ranked = ranked_rows(graph, id).into_iter().filter(|_| decides).map(Some);
            for rows in [None].into_iter().chain(ranked) {
                let samples = Vec::from_iter(exact.iter().map(|all| centred(&all[tensor], rows)));
                let samples = Vec::from_iter(samples.iter().map(|sample| &sample[..]));
                let variation = Variation::new(&samples, graph[id].ty.element_count());
                let parts = variation.parts(&graph[id].ty.shape, |at| labels.get(&id).map_or(0, |all| all.word(at)));
                signal.views.push(View { output, tensor, rows, parts });
                if rows.is_none() {
                    signal.means.push(variation.means.iter().map(|&mean| mean as f32).collect());
                }
            }
        }
        signal
    }

    /// Each part's noise on one sample.
    pub fn shares(&self, exact: &Values, found: &Values) -> Vec<f64> {
        let mut shares = Vec::new();
        for view in &self.views {
            let [exact, found] = [exact, found].map(|all| centred(&all[view.tensor], view.rows));
            let own = view.parts.iter().map(|part| part.share(&exact, &found));
            // A wrong decision spoils a whole run, and its chance goes with the error itself and not with its square.
            shares.extend(own.map(|share| if view.output.is_some() { share } else { WRONG_DECISION * share.sqrt() }));
        }
        shares
    }

    /// How far one sample's values are from their means, as a share of the usual distance.
    pub fn strength(&self, exact: &Values) -> f64 {
        self.shares(exact, &self.means).into_iter().filter(|share| share.is_finite()).sum()
    }

    /// Each output's position and its ratio in decibels, which is that of its worst part.
    pub fn by_output(&self, shares: &[f64]) -> Vec<(usize, f64)> {
        let mut worst = BTreeMap::<usize, f64>::new();
        let outputs = self.views.iter().flat_map(|view| view.parts.iter().map(|_| view.output));
        for (output, &share) in outputs.zip(shares).filter_map(|(output, share)| Some((output?, share))) {
            worst.entry(output).and_modify(|worst| *worst = worst.max(share)).or_insert(share);
        }
        worst.into_iter().map(|(output, share)| (output, decibels(share))).collect()
    }

    pub fn part_count(&self) -> usize {
        self.views.iter().map(|view| view.parts.len()).sum()
    }
}

/// For each tensor that comes from a concatenation, a label for each element, which says what it was part of before.
fn labels(graph: &Graph, measured: &[Watched]) -> HashMap<ValueId, Tensor> {
    let mut reached: HashSet<ValueId> = measured.iter().map(|watched| watched.id).collect();
    let mut path = Vec::new();
    for node in graph.body.nodes.iter().rev() {
        if let Some(operands) = placed_operands(graph, node).filter(|_| reached.contains(&node.outputs[0])) {
            reached.extend(&operands);
            path.push((node, operands));
        }
    }
    let ty = |id: ValueId| TensorType::plain(Element::I32, &graph[id].ty.shape[..]);
    let mut labels = HashMap::<ValueId, Tensor>::new();
    for (node, operands) in path.into_iter().rev() {
        if matches!(node.op, Op::Concat(_)) || labels.contains_key(&operands[0]) {
            let whole = |id: ValueId| Tensor::from_integers(ty(id), vec![id.0 as i32 + 1; ty(id).element_count()]);
            let operands =
                Vec::from_iter(operands.iter().map(|id| labels.get(id).cloned().unwrap_or_else(|| whole(*id))));
            let op = if let Op::Formula(_) = node.op { &Op::Reshape } else { &node.op };
            labels.insert(node.outputs[0], evaluate(op, &operands, &ty(node.outputs[0])));
        }
    }
    labels
}

/// If each element of a node's result comes from one element of some operands, returns those operands.
fn placed_operands(graph: &Graph, node: &Node) -> Option<Vec<ValueId>> {
    match &node.op {
        Op::Concat(_) | Op::Reshape | Op::Transpose(_) | Op::Slice(_) | Op::Pad(_) => Some(node.inputs.clone()),
        Op::Formula(formula) if formula.loop_count() == 0 => {
            let is_whole = |id: &ValueId| graph[*id].ty.shape == graph[node.outputs[0]].ty.shape;
            node.inputs.iter().copied().filter(is_whole).find(|&id| graph[id].constant.is_none()).map(|id| vec![id])
        }
        _ => None,
    }
}
