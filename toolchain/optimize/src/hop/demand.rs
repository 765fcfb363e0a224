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
    fn new(needed: Range<usize>, motion: &Motion, is_needed_whole: bool) -> Self {
        let steady = needed.start.max(motion.steady.start)..needed.end.min(motion.steady.end);
        if steady.len() <= motion.shift {
            return Self { computed: vec![needed], kept: None, is_needed_whole };
        }
        let ends = [needed.start..steady.start, steady.end - motion.shift..needed.end];
        Self {
            computed: ends.into_iter().filter(|rows| !rows.is_empty()).collect(),
            kept: Some(steady),
            is_needed_whole,
        }
    }
}

/// The schedule of each sliding tensor that is needed. `maps` has an entry for each node that reuses its rows.
pub fn schedules(sliding: &Sliding, maps: &[Option<&RowMap>]) -> HashMap<ValueId, Schedule> {
    let Sliding { graph, motions, .. } = sliding;
    let len = |id: &ValueId| graph[*id].ty.shape[motions[id].axis];
    let mut demands = Demands::default();
    let need_whole = |demands: &mut Demands, ids: &[ValueId]| {
        ids.iter().filter(|id| motions.contains_key(id)).for_each(|id| demands.add(*id, 0..len(id), true));
    };
    need_whole(&mut demands, &graph.body.outputs);
    let mut schedules = HashMap::new();
    for (node, map) in graph.body.nodes.iter().zip(maps).rev() {
        let Some(map) = map else {
            need_whole(&mut demands, &node.inputs);
            continue;
        };
        let result = node.outputs[0];
        let Some((needed, is_needed_whole)) = demands.0.remove(&result) else { continue };
        let schedule = Schedule::new(needed, &motions[&result], is_needed_whole);
        for (id, reach) in node.inputs.iter().zip(&map.reaches).filter_map(|(id, reach)| Some((id, (*reach)?))) {
            schedule.computed.iter().for_each(|rows| demands.add(*id, reach.sources(rows, len(id)), false));
        }
        schedules.insert(result, schedule);
    }
    for id in sliding.window.inputs.iter().map(|&position| graph.body.inputs[position]) {
        // An input's newest rows are given, whether or not they are needed yet.
        let (needed, is_needed_whole) = demands.0.remove(&id).unwrap_or((len(&id)..len(&id), false));
        let start = needed.start.min(len(&id) - sliding.window.hop);
        schedules.insert(id, Schedule::new(start..len(&id), &motions[&id], is_needed_whole));
    }
    schedules
}

/// For each tensor, the rows from the first to the last that is needed, and whether it is needed in one piece.
#[derive(Default)]
struct Demands(HashMap<ValueId, (Range<usize>, bool)>);

impl Demands {
    fn add(&mut self, id: ValueId, rows: Range<usize>, is_whole: bool) {
        let (known, was_whole) = self.0.entry(id).or_insert((rows.clone(), false));
        *known = known.start.min(rows.start)..known.end.max(rows.end);
        *was_whole |= is_whole;
    }
}
