//! Works out which rows of each sliding tensor a run computes, and which it takes from the state.

use std::collections::HashMap;
use std::ops::Range;

use tinsmith_graph::ValueId;

use super::Sliding;
use super::motion::{Motion, RowMap};

pub struct Schedule {
    /// The rows that each run computes, in order.
    pub computed: Vec<Range<usize>>,
    /// The rows that the state holds, if it holds any. The last [`Motion::shift`] of them are among those computed.
    pub kept: Option<Range<usize>>,
    /// Whether it is an output, or is read by a node that does not slide.
    pub is_needed_whole: bool,
}

impl Schedule {
    fn new(Demand { rows: needed, is_whole }: Demand, motion: &Motion) -> Self {
        let hull_within = |zone: Range<usize>| {
            let parts = needed.iter().map(|rows| rows.start.max(zone.start)..rows.end.min(zone.end));
            parts.filter(|rows| !rows.is_empty()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
        };
        let Range { start, end } = motion.steady;
        let [top, steady, bottom] = [0..start, start..end, end..usize::MAX].map(hull_within);
        let kept = steady.clone().filter(|rows| rows.len() > motion.shift);
        let newest = kept.as_ref().map(|rows| rows.end - motion.shift..rows.end).or(steady);
        let mut computed = Vec::from_iter([top, newest, bottom].into_iter().flatten());
        computed.dedup_by(|later, earlier| {
            let touches = later.start == earlier.end;
            earlier.end = if touches { later.end } else { earlier.end };
            touches
        });
        Self { computed, kept, is_needed_whole: is_whole }
    }
}

/// What a tensor's readers need of it.
#[derive(Default)]
struct Demand {
    rows: Vec<Range<usize>>,
    /// Whether one needs all the rows in one piece.
    is_whole: bool,
}

/// The schedule of each sliding tensor that is needed. `maps` has an entry for each node that reuses its rows.
pub fn schedules(sliding: &Sliding, maps: &[Option<&RowMap>]) -> HashMap<ValueId, Schedule> {
    let Sliding { graph, motions, window, .. } = sliding;
    let len = |id: &ValueId| graph[*id].ty.shape[motions[id].axis];
    let whole = |id: &ValueId| {
        motions.contains_key(id).then(|| (*id, Demand { rows: Vec::from_iter(Some(0..len(id))), is_whole: true }))
    };
    let mut demands = HashMap::<_, _>::from_iter(graph.body.outputs.iter().filter_map(whole));
    let mut schedules = HashMap::new();
    for (node, map) in graph.body.nodes.iter().zip(maps).rev() {
        let Some(map) = map else {
            demands.extend(node.inputs.iter().filter_map(whole));
            continue;
        };
        let result = node.outputs[0];
        let Some(demand) = demands.remove(&result) else { continue };
        let schedule = Schedule::new(demand, &motions[&result]);
        for (id, reach) in node.inputs.iter().zip(&map.reaches).filter_map(|(id, reach)| Some((id, (*reach)?))) {
            let sources = schedule.computed.iter().map(|rows| reach.sources(rows, len(id)));
            demands.entry(*id).or_default().rows.extend(sources);
        }
        schedules.insert(result, schedule);
    }
    for id in window.inputs.iter().map(|&position| graph.body.inputs[position]) {
        // An input's newest rows are given, whether or not they are needed yet.
        let mut demand = demands.remove(&id).unwrap_or_default();
        demand.rows.push(window.rows - window.hop..window.rows);
        schedules.insert(id, Schedule::new(demand, &motions[&id]));
    }
    schedules
}
