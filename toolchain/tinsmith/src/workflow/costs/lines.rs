//! Lays layers out as the lines of a table, for `profile` and `report`.

use tinsmith_graph::{Branch, Origin};

use super::{Flash, Layer, Time};
use crate::workflow::text::{grouped, marked};

/// A layer as a line of a table. Its figures leave out the layers inside it, so that a table's lines add up.
pub struct Line<'a> {
    pub layer: &'a Layer,
    /// How many layers it is inside.
    pub depth: usize,
    /// The layer's name, without the name of the layer around it.
    pub name: Origin,
    pub macs: u64,
    pub flash: Flash,
    pub time: Time,
}

impl Layer {
    /// A layer with no MACs and no flash.
    pub fn named(name: impl Into<Origin>, time: Time) -> Self {
        let name = name.into();
        Self { node_name: name.name().map(str::to_owned), name, time, macs_exact: true, ..Self::default() }
    }

    /// Its own line, and then those of the layers inside it.
    pub fn lines(&self) -> Vec<Line<'_>> {
        let inside = |figure: fn(&Layer) -> u64| self.inside.iter().map(figure).fold(0, u64::saturating_add);
        let mut lines = vec![Line {
            layer: self,
            depth: 0,
            name: self.name.clone(),
            macs: self.macs - inside(|each| each.macs),
            flash: Flash::new(
                self.flash.code - inside(|each| each.flash.code as u64) as usize,
                self.flash.constants - inside(|each| each.flash.constants as u64) as usize,
            ),
            time: self.inside.iter().map(|each| each.time).fold(self.time, Time::saturating_sub),
        }];
        for mut line in self.inside.iter().flat_map(Self::lines) {
            line.depth += 1;
            line.name = line.name.relative_to(&self.name);
            lines.push(line);
        }
        lines
    }
}

impl Line<'_> {
    /// Spells the MACs, with a mark if they depend on the data. The text is empty if there are none.
    pub fn macs_text(&self) -> String {
        let is_marked = !self.layer.macs_exact && (self.macs > 0 || self.layer.inside.is_empty());
        if self.macs == 0 && !is_marked { String::new() } else { marked(self.macs, !is_marked) }
    }

    /// Says which branch the layer is in, which nodes were fused into it, and which layers it was fused into.
    pub fn note(&self) -> String {
        let Layer { includes, fused_into, inside, kernels, time, .. } = self.layer;
        let list = |names: &[Origin]| Vec::from_iter(names.iter().map(|name| name.innermost().to_string())).join(", ");
        let partly =
            if kernels.is_empty() && inside.iter().all(|each| each.kernels.is_empty()) { "" } else { "partly " };
        let branch = self.name.node().and_then(|node| node.branch).map(|branch| match branch {
            Branch::Then => "then branch",
            Branch::Else => "else branch",
        });
        let unit = if time.cycles.is_some() { "cycles" } else { "instructions" };
        let notes = [
            branch.map(str::to_owned),
            (!includes.is_empty()).then(|| format!("includes {}", list(includes))),
            (!fused_into.is_empty()).then(|| format!("{partly}fused into {}", list(fused_into))),
            time.cost()
                .filter(|_| *time != self.time)
                .map(|all| format!("{} {unit} with the rows inside it", grouped(all))),
        ];
        Vec::from_iter(notes.into_iter().flatten()).join("; ")
    }
}
