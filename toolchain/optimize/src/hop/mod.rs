//! Turns a model over a sliding window into one that takes only the window's new rows, and computes only what is new.
//!
//! A tensor *slides* if its rows reappear, further up, in later runs. `motion` finds those tensors, going forwards.
//! `demand` finds the rows that each run needs of them, going backwards. `build` then computes the new rows, keeps the
//! others in the state, and puts a tensor together only where a reader needs it whole.

mod build;
mod demand;
mod formulas;
mod motion;
mod pieces;

use std::collections::{BTreeSet, HashMap};

use tinsmith_graph::{Graph, Origin, Quantization, ValueId};

pub use self::motion::Obstacle;
use self::motion::{Motion, RowMap};

/// The number of depths of reuse that are offered, between none and all.
const MIDDLE_DEPTHS: usize = 2;

#[derive(Clone, Debug)]
pub struct Window {
    pub rows: usize,
    /// The rows by which it moves in each run.
    pub hop: usize,
    /// The positions of the inputs that slide: the first, and each other one with as many rows.
    pub inputs: Vec<usize>,
}

/// A graph whose inputs are a window's new rows.
pub struct Slid {
    pub graph: Graph,
    /// The layers that compute only some of their rows: how many, and of how many.
    pub reusing: Vec<(Origin, [usize; 2])>,
    /// The layers at which reuse ends.
    pub stops: Vec<(Origin, Obstacle)>,
}

/// What slides in a graph.
pub struct Sliding<'a> {
    graph: &'a Graph,
    pub window: Window,
    motions: HashMap<ValueId, Motion>,
    /// For each node that reads a sliding tensor, how its rows follow from that one's, or why they do not.
    maps: Vec<Option<Result<RowMap, Obstacle>>>,
}

/// The graph with inputs of `hop` rows, which remembers the rest of the window and computes everything again.
pub fn remembering(graph: Graph, hop: usize) -> Result<Graph, String> {
    Ok(Sliding::inputs_only(&graph, hop)?.slide(0).graph)
}

impl<'a> Sliding<'a> {
    fn inputs_only(graph: &'a Graph, hop: usize) -> Result<Self, String> {
        let row_axis = |id: ValueId| {
            graph[id].ty.shape.iter().enumerate().find(|(_, len)| **len > 1).map(|(axis, &len)| (axis, len))
        };
        let &first = graph.body.inputs.first().ok_or("--hop needs an input, and the model has none")?;
        let shape = &graph[first].ty.shape;
        let (axis, rows) =
            row_axis(first).ok_or(format!("--hop needs a window, but input 0 has the shape {shape:?}"))?;
        if !(1..=rows).contains(&hop) {
            return Err(format!(
                "--hop is {hop}, but must be from 1 to {rows}, since the rows of input 0 are along axis {axis} of {shape:?}; \
                 if that axis holds the channels, add --channels-last 0"
            ));
        }
        let (mut inputs, mut motions) = (Vec::new(), HashMap::new());
        for (position, &id) in graph.body.inputs.iter().enumerate() {
            let Some((axis, _)) = row_axis(id).filter(|&(_, len)| len == rows) else { continue };
            if matches!(graph[id].ty.quantization, Some(Quantization::PerAxis { axis: scaled, .. }) if scaled == axis) {
                return Err(format!(
                    "--hop cannot slide input {position}, since each of its rows has a scale of its own"
                ));
            }
            inputs.push(position);
            motions.insert(id, Motion { axis, shift: hop, period: 1, steady: 0..rows });
        }
        Ok(Self { graph, window: Window { rows, hop, inputs }, motions, maps: vec![None; graph.body.nodes.len()] })
    }

    /// Analyses an optimised graph.
    pub fn new(graph: &'a Graph, hop: usize) -> Result<Self, String> {
        let mut this = Self::inputs_only(graph, hop)?;
        for (node, map) in graph.body.nodes.iter().zip(&mut this.maps) {
            if node.inputs.iter().any(|id| this.motions.get(id).is_some_and(Motion::repeats_rows)) {
                *map = Some(motion::follow(graph, node, &this.motions).map(|(map, motion)| {
                    this.motions.insert(node.outputs[0], motion);
                    map
                }));
            }
        }
        Ok(this)
    }

    /// Some numbers of nodes that could reuse their rows, rising from none to all that can.
    pub fn depths(&self) -> Vec<usize> {
        let sliding = self.maps.iter().enumerate().filter(|(_, map)| matches!(map, Some(Ok(_))));
        let ends = Vec::from_iter([0].into_iter().chain(sliding.map(|(at, _)| at + 1)));
        let mut depths =
            Vec::from_iter((0..=MIDDLE_DEPTHS + 1).map(|part| ends[(ends.len() - 1) * part / (MIDDLE_DEPTHS + 1)]));
        depths.dedup();
        depths
    }

    /// Builds the graph in which only the first `depth` nodes may reuse their rows.
    pub fn slide(&self, depth: usize) -> Slid {
        let maps = Vec::from_iter(
            self.maps.iter().enumerate().map(|(at, map)| map.as_ref().filter(|_| at < depth)?.as_ref().ok()),
        );
        let schedules = demand::schedules(self, &maps);
        let (mut reusing, mut stops) = (Vec::<(Origin, _)>::new(), Vec::new());
        for (at, node) in self.graph.body.nodes.iter().enumerate() {
            match (&self.maps[at], maps[at]) {
                (_, Some(_)) => {
                    let (id, schedule) = (node.outputs[0], schedules.get(&node.outputs[0]));
                    let computed = schedule.map_or(0, |each| each.computed.iter().map(ExactSizeIterator::len).sum());
                    let rows = self.graph[id].ty.shape[self.motions[&id].axis];
                    let is_work = node.op != tinsmith_graph::Op::Reshape && computed < rows;
                    reusing.extend(is_work.then(|| (node.origin.clone(), [computed, rows])));
                }
                (Some(Err(obstacle)), None) => stops.push((node.origin.clone(), *obstacle)),
                (Some(Ok(_)), None) if node.inputs.iter().any(|id| schedules.contains_key(id)) => {
                    stops.push((node.origin.clone(), Obstacle::Cost));
                }
                _ => {}
            }
        }
        // One of the model's nodes may have become several.
        let mut named = BTreeSet::new();
        stops.retain(|(origin, _)| named.insert(origin.clone()));
        reusing.retain(|(origin, _)| named.insert(origin.clone()));
        Slid { graph: build::graph(self, &maps, &schedules), reusing, stops }
    }
}
