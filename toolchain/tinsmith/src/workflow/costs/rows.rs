//! Sorts a bundle's layers and a model's MACs into rows: one for each of the model's nodes, with rows inside those that
//! hold others.

use std::collections::HashMap;

use tinsmith_graph::{Origin, Provenance};
use tinsmith_import::Outline;
use tinsmith_lower::LayerInfo;
use tinsmith_reference::Macs;

use super::{Flash, Layer, Time};
use crate::samples::files::describe;
use crate::workflow::numbers::scale_to;

/// What was counted for one of the bundle's layers, without those inside it.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub steps: u64,
    pub time: Time,
    pub flash: Flash,
}

/// The origin and the provenance of each branch or loop around a node, outermost first, and then the node's.
type Path<'a> = [(&'a Origin, &'a Provenance)];

#[derive(Default)]
struct Row {
    /// Its own figures, with nothing inside yet.
    layer: Layer,
    parent: Option<usize>,
    children: Vec<usize>,
    /// A recurrent layer's loop holds no nodes of the model, so each kernel there gets a row. These are the rows, each
    /// with its MACs in one iteration.
    parts: Vec<(usize, u64)>,
    /// The model's MACs that the parts share.
    macs_of_parts: u64,
    /// The MACs of its own kernels, which are outside any loop of parts.
    macs_of_kernels: u64,
}

pub struct Rows<'a> {
    rows: Vec<Row>,
    /// Finds a row from its parent and its name.
    index: HashMap<(Option<usize>, Origin), usize>,
    /// The position of each node of the main graph, by its name.
    positions: HashMap<&'a Origin, usize>,
    /// No time, in the units that were measured.
    zero: Time,
}

impl<'a> Rows<'a> {
    pub fn new(outline: &'a Outline, zero: Time) -> Self {
        let mut rows = Self { rows: Vec::new(), index: HashMap::new(), positions: outline.positions(), zero };
        for node in &outline.nodes {
            rows.add(None, &node.origin);
        }
        rows
    }

    fn add(&mut self, parent: Option<usize>, name: &Origin) -> usize {
        let (row, steps) = (self.rows.len(), self.zero.instructions.and(Some(0)));
        let layer = Layer { steps, ..Layer::named(name.clone(), self.zero) };
        self.rows.push(Row { layer, parent, ..Row::default() });
        self.index.insert((parent, name.clone()), row);
        if let Some(parent) = parent {
            self.rows[parent].children.push(row);
        }
        row
    }

    fn find(&self, parent: Option<usize>, name: &Origin) -> Option<usize> {
        self.index.get(&(parent, name.clone())).copied()
    }

    /// A node's row, and whether the node is inside a loop or a branch that has the same row.
    fn locate(&mut self, path: &Path) -> (usize, bool) {
        let mut names: Vec<&Origin> = Vec::new();
        for (origin, provenance) in path {
            names.extend(provenance.caller.as_ref().filter(|caller| !names.contains(caller)));
            names.push(origin);
        }
        names.dedup();
        // A node of the main graph keeps its own row, even in the branch that a streaming model's pause puts it in.
        let first = names.iter().rposition(|name| self.positions.contains_key(name)).unwrap_or(0);
        let descend = |parent, name: &&Origin| Some(self.find(parent, name).unwrap_or_else(|| self.add(parent, name)));
        let row = names[first..].iter().fold(None, descend).expect("a path is not empty");
        (row, matches!(path, [.., (outer, _), (own, _)] if outer == own))
    }

    pub fn add_macs(&mut self, macs: &Macs) {
        for each in &macs.nodes {
            let path = Vec::from_iter(each.path.iter().map(|node| (&node.origin, &node.provenance)));
            let (row, is_part) = self.locate(&path);
            let Row { layer, macs_of_parts, .. } = &mut self.rows[row];
            let count = if is_part { macs_of_parts } else { &mut layer.macs };
            *count = count.saturating_add(each.macs);
            layer.macs_exact &= each.is_exact;
        }
    }

    /// `tallies` is indexed by the layers' numbers.
    pub fn add_kernels(&mut self, kernels: &[LayerInfo], outer: &Path, tallies: &[Tally]) {
        for kernel in kernels {
            let path = [outer, &[(&kernel.origin, &kernel.provenance)]].concat();
            let (node_row, is_part) = self.locate(&path);
            let row = if is_part && kernel.inner.is_empty() { self.add_part(node_row, kernel) } else { node_row };
            if kernel.inner.is_empty() {
                self.rows[row].macs_of_kernels = self.rows[row].macs_of_kernels.saturating_add(kernel.macs);
            }
            let (layer, Tally { steps, time, flash }) = (&mut self.rows[row].layer, tallies[kernel.number]);
            layer.kernels.push(kernel.kernel);
            layer.flash += flash;
            layer.steps = layer.steps.map(|so_far| so_far + steps);
            layer.time += time;
            self.mark_fused(row, &kernel.provenance);
            self.add_kernels(&kernel.inner, &path, tallies);
        }
    }

    fn add_part(&mut self, parent: usize, kernel: &LayerInfo) -> usize {
        let gives = kernel.views.outputs.first().map(|view| format!(": {}", describe(&view.ty)));
        let name = format!("part {}{}", self.rows[parent].parts.len(), gives.unwrap_or_default());
        let row = self.add(Some(parent), &name.into());
        self.rows[parent].parts.push((row, kernel.macs));
        row
    }

    fn mark_fused(&mut self, host: usize, provenance: &Provenance) {
        // A fused node is beside its host, in the main graph, or in a function whose call was fused too.
        let calls = provenance.fused.iter().filter_map(|name| self.find(None, name)).map(Some);
        let parents = Vec::from_iter([self.rows[host].parent, None].into_iter().chain(calls));
        for name in &provenance.fused {
            let found = parents.iter().find_map(|&parent| self.find(parent, name));
            let is_own = found == Some(host) || found.is_some() && found == self.rows[host].parent;
            if is_own || self.rows[host].layer.includes.contains(name) {
                continue;
            }
            self.rows[host].layer.includes.push(name.clone());
            if let Some(fused) = found {
                let host = self.rows[host].layer.name.clone();
                self.rows[fused].layer.fused_into.push(host);
            }
        }
    }

    /// The rows of the main graph, each with the figures of those inside it added to its own.
    pub fn finish(mut self) -> Vec<Layer> {
        let outermost = Vec::from_iter((0..self.rows.len()).filter(|&row| self.rows[row].parent.is_none()));
        outermost.into_iter().map(|row| self.take(row)).collect()
    }

    fn take(&mut self, row: usize) -> Layer {
        let Row { mut layer, mut children, parts, mut macs_of_parts, macs_of_kernels, .. } =
            std::mem::take(&mut self.rows[row]);
        // If a loop was recognised as a recurrent layer, the parts have replaced the model's nodes inside it.
        let is_replaced = |child: &mut usize| !parts.is_empty() && self.rows[*child].layer.kernels.is_empty();
        for child in Vec::from_iter(children.extract_if(.., is_replaced)) {
            let replaced = self.take(child);
            macs_of_parts = macs_of_parts.saturating_add(replaced.macs);
            layer.includes.retain(|name| *name != replaced.name);
        }
        // A product that was taken out of the loop is not among the parts.
        let ahead = macs_of_kernels.saturating_sub(layer.macs).min(macs_of_parts);
        let shares = scale_to(macs_of_parts - ahead, parts.iter().map(|&(_, macs)| macs).collect());
        layer.macs = layer.macs.saturating_add(macs_of_parts - shares.iter().sum::<u64>());
        for (&(part, _), macs) in parts.iter().zip(shares) {
            (self.rows[part].layer.macs, self.rows[part].layer.macs_exact) = (macs, layer.macs_exact || macs == 0);
        }
        layer.includes.sort();
        for child in children {
            let inner = self.take(child);
            layer.macs = layer.macs.saturating_add(inner.macs);
            layer.macs_exact &= inner.macs_exact;
            layer.flash += inner.flash;
            layer.time += inner.time;
            layer.inside.push(inner);
        }
        layer
    }
}
