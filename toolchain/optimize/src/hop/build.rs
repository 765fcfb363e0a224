//! Writes the graph that computes only the scheduled rows of each sliding tensor.

use std::collections::HashMap;
use std::ops::Range;

use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Axis, Conv, Graph, Node, Op, Origin, Pool, Slice, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use super::Sliding;
use super::demand::Schedule;
use super::motion::{Reach, RowMap};
use super::pieces::{Piece, Writer, resized};
use crate::formulas::rewritten;
use crate::{dead, reshapes};

struct Builder<'a> {
    sliding: &'a Sliding<'a>,
    graph: Graph,
    pieces: HashMap<ValueId, Vec<Piece>>,
    /// What each sliding tensor holds while the window has only zeros.
    at_rest: HashMap<ValueId, Tensor>,
}

pub fn graph(sliding: &Sliding, maps: &[Option<&RowMap>], schedules: &HashMap<ValueId, Schedule>) -> Graph {
    let mut builder =
        Builder { sliding, graph: sliding.graph.clone(), pieces: HashMap::new(), at_rest: HashMap::new() };
    let nodes = std::mem::take(&mut builder.graph.body.nodes);
    for &position in &sliding.window.inputs {
        let id = builder.graph.body.inputs[position];
        let (ty, end) = (&sliding.graph[id].ty, sliding.window.rows);
        let new = builder.part_of(id, sliding.window.hop);
        builder.graph.body.inputs[position] = new;
        builder.at_rest.insert(id, zeros(ty));
        let pieces = vec![Piece { rows: end - sliding.window.hop..end, id: new }];
        builder.complete(id, pieces, &schedules[&id], &format!("the window of input {position}").as_str().into());
    }
    for (node, map) in nodes.into_iter().zip(maps) {
        match map {
            Some(map) => schedules.get(&node.outputs[0]).into_iter().for_each(|each| builder.slide(&node, map, each)),
            None => builder.graph.body.nodes.push(node),
        }
    }
    reshapes::merge(&mut builder.graph);
    dead::remove(&mut builder.graph);
    builder.graph
}

/// Real zeros, which a quantized tensor stores as its zero point.
fn zeros(ty: &TensorType) -> Tensor {
    let element = &i64::from(ty.zero_point()).to_le_bytes()[..ty.element.bytes()];
    Tensor { ty: ty.clone(), data: element.repeat(ty.element_count()).into() }
}

impl Builder<'_> {
    /// A new value for some of a sliding tensor's rows.
    fn part_of(&mut self, whole: ValueId, rows: usize) -> ValueId {
        let id = self.graph.add_value(resized(&self.graph[whole].ty, self.sliding.motions[&whole].axis, rows));
        self.graph[id].name = self.graph[whole].name.clone();
        id
    }

    fn slide(&mut self, node: &Node, map: &RowMap, schedule: &Schedule) {
        let (result, graph) = (node.outputs[0], self.sliding.graph);
        let operand = |&id: &ValueId| graph.constant(id).unwrap_or_else(|| self.at_rest[&id].clone());
        let at_rest = evaluate(&node.op, &Vec::from_iter(node.inputs.iter().map(operand)), &graph[result].ty);
        self.at_rest.insert(result, at_rest);
        let pieces =
            schedule.computed.iter().map(|rows| Piece { rows: rows.clone(), id: self.compute(node, map, rows) });
        let pieces = pieces.collect();
        self.complete(result, pieces, schedule, &node.origin);
    }

    /// Adds the remembered rows to the computed ones, and defines the whole tensor if that is needed.
    fn complete(&mut self, id: ValueId, mut pieces: Vec<Piece>, schedule: &Schedule, origin: &Origin) {
        let motion = &self.sliding.motions[&id];
        if let Some(kept) = &schedule.kept {
            let newest = kept.end - motion.shift..kept.end;
            let at_rest = self.rows_at_rest(id, &newest);
            let mut writer = Writer { graph: &mut self.graph, origin };
            let newest = writer.gather(&pieces, motion.axis, newest);
            pieces.insert(0, Piece { rows: kept.clone(), id: writer.remember(newest, &at_rest, motion, kept.len()) });
        }
        if schedule.is_needed_whole {
            let rows = 0..self.graph[id].ty.shape[motion.axis];
            let whole = Writer { graph: &mut self.graph, origin }.gather(&pieces, motion.axis, rows);
            self.graph.body.nodes.push(Node::new(Op::Reshape, vec![whole], vec![id], origin));
        }
        self.pieces.insert(id, pieces);
    }

    fn rows_at_rest(&self, id: ValueId, rows: &Range<usize>) -> Tensor {
        let (whole, axis) = (&self.at_rest[&id], self.sliding.motions[&id].axis);
        let mut slice = Slice { starts: vec![0; whole.ty.shape.len()], steps: vec![1; whole.ty.shape.len()] };
        slice.starts[axis] = rows.start;
        evaluate(&Op::Slice(slice), std::slice::from_ref(whole), &resized(&whole.ty, axis, rows.len()))
    }

    /// Emits the node for some of its rows, and returns those.
    fn compute(&mut self, node: &Node, map: &RowMap, rows: &Range<usize>) -> ValueId {
        let (Sliding { graph: original, motions, .. }, result) = (self.sliding, node.outputs[0]);
        let mut sources = HashMap::new();
        for (&id, reach) in node.inputs.iter().zip(&map.reaches).filter_map(|(id, reach)| Some((id, (*reach)?))) {
            let (axis, mut writer) = (motions[&id].axis, Writer { graph: &mut self.graph, origin: &node.origin });
            let rows = reach.sources(rows, original[id].ty.shape[axis]);
            sources
                .entry(id)
                .or_insert_with(|| Piece { id: writer.gather(&self.pieces[&id], axis, rows.clone()), rows });
        }
        let inputs = node.inputs.iter().map(|id| sources.get(id).map_or(*id, |piece| piece.id)).collect();
        let mut part = node.part(node.op.clone(), inputs, vec![self.part_of(result, rows.len())]);
        let all_rows = original[result].ty.shape[map.axis] as u64;
        part.provenance.macs = node.provenance.macs.map(|macs| macs * rows.len() as u64 / all_rows);

        if let Op::Formula(formula) = &node.op {
            part = self.formula(node, formula, &part, map.axis, rows.start, &sources);
        } else if let (Some(reach), Some(source)) = (map.reaches[0], sources.get(&node.inputs[0])) {
            let padding = padding(reach, rows, &source.rows);
            match &mut part.op {
                Op::Reshape => return self.reshape(&part, map.axis, reach.units(rows), reach, source),
                Op::Conv(Conv { window, .. }) | Op::Pool(Pool { window, .. }) if map.axis > 0 => {
                    let along = if map.axis == 1 { &mut window.rows } else { &mut window.columns };
                    *along =
                        Axis { pad_before: padding.0, pad_after: padding.1, ..*along }.normalized(source.rows.len());
                }
                Op::Pad(_) if padding.0 + padding.1 >= rows.len() => {
                    return self.graph.add_constant(self.rows_at_rest(result, rows));
                }
                Op::Pad(amounts) => amounts[map.axis] = padding,
                Op::Slice(slice) => {
                    slice.starts[map.axis] = 0;
                    slice.steps[map.axis] = if rows.len() == 1 { 1 } else { slice.steps[map.axis] };
                }
                _ => {}
            }
        }
        self.graph.body.nodes.push_mut(part).outputs[0]
    }

    /// The formula for the rows from `first` on, which reads these pieces in place of its sliding operands.
    fn formula(
        &self,
        node: &Node,
        formula: &Formula,
        part: &Node,
        axis: usize,
        first: usize,
        sources: &HashMap<ValueId, Piece>,
    ) -> Node {
        let mut indices = Scalar::indices(&self.graph[part.outputs[0]].ty.shape);
        indices[axis] = &indices[axis] + first;
        let Node { op, inputs, .. } = rewritten(&self.graph, node, formula, &indices, |_, id, at| {
            let Some(piece) = sources.get(&id) else { return self.graph.source(id).read(at) };
            let (mut at, axis) = (at.to_vec(), self.sliding.motions[&id].axis);
            at[axis] = &at[axis] - piece.rows.start;
            self.graph.source(piece.id).read(&at)
        });
        Node { op, inputs, ..part.clone() }
    }

    /// Reshapes these elements of each run of rows. They need not start or end with a row of the source.
    fn reshape(&mut self, part: &Node, axis: usize, units: Range<isize>, reach: Reach, source: &Piece) -> ValueId {
        let ty = self.graph[part.outputs[0]].ty.clone();
        let (skipped, len) = (
            units.start.cast_unsigned() - source.rows.start * reach.units_in_row,
            source.rows.len() * reach.units_in_row,
        );
        let mut writer = Writer { graph: &mut self.graph, origin: &part.origin };
        let flat = writer.reshape(source.id, ty.with_shape([ty.shape[..axis].iter().product(), len]));
        let wanted = writer.slice(flat, 1, skipped..skipped + units.len());
        writer.reshape(wanted, ty)
    }
}

/// The padding that some rows read before and after their sources.
fn padding(reach: Reach, rows: &Range<usize>, sources: &Range<usize>) -> (usize, usize) {
    let units = reach.units(rows);
    let beyond = [sources.start.cast_signed() - units.start, units.end - sources.end.cast_signed()];
    beyond.map(|count| count.max(0).cast_unsigned()).into()
}
