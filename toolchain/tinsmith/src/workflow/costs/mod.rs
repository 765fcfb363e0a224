//! What each of a model's layers takes in a bundle. `profile` and `report` both show it.

mod lines;
mod method;
mod rows;
mod time;

use std::collections::HashMap;
use std::ops::AddAssign;

use serde::{Serialize, Serializer};
use tinsmith_board::Clock;
use tinsmith_bundle::Share;
use tinsmith_graph::Origin;
use tinsmith_import::Outline;
use tinsmith_reference::Macs;

pub use self::lines::Line;
pub use self::method::CycleModel;
use self::rows::{Rows, Tally};
pub use self::time::Time;
use super::numbers::shrink_to;
use super::profile::counting::{Measurement, levels};
use crate::{Bundle, Model};

#[derive(Serialize)]
pub struct Costs {
    pub name: String,
    pub target: String,
    /// Where the instructions were counted, if they were.
    pub board: Option<String>,
    /// The emulated board that ran in its place.
    pub stand_in: Option<String>,
    /// One run of the library as `build` makes it, with no hooks.
    #[serde(flatten)]
    pub time: Time,
    /// The cycles of the longest call of `step`, if the bundle has one.
    pub longest_step: Option<u64>,
    pub clock_hz: Option<Clock>,
    pub cycle_model: Option<CycleModel>,
    /// Why a run gave only instructions.
    pub why_no_cycles: Option<String>,
    pub macs: u64,
    /// False if the MACs depend on the data, and were not measured.
    pub macs_exact: bool,
    /// A layer for each of the model's nodes, in its order, and then any that the compiler added.
    pub layers: Vec<Layer>,
    pub moves: Moves,
    pub other: Other,
}

/// The costs of one layer. Its MACs, flash and time include those of the layers inside it.
#[derive(Default, Serialize)]
pub struct Layer {
    #[serde(serialize_with = "as_text")]
    pub name: Origin,
    /// The model's own name for the node.
    pub node_name: Option<String>,
    /// The list is empty if the layer is a view, was fused into another, or is not needed.
    pub kernels: Vec<&'static str>,
    pub macs: u64,
    pub macs_exact: bool,
    pub flash: Flash,
    /// The number of calls of its kernels.
    pub steps: Option<u64>,
    #[serde(flatten)]
    pub time: Time,
    /// The other nodes whose work its kernels do, wholly or in part.
    #[serde(serialize_with = "as_texts")]
    pub includes: Vec<Origin>,
    /// The layers that include this one.
    #[serde(serialize_with = "as_texts")]
    pub fused_into: Vec<Origin>,
    /// What a branch, a loop, a recurrent layer or a call holds.
    pub inside: Vec<Layer>,
}

fn as_text<S: Serializer>(origin: &Origin, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(origin)
}

fn as_texts<S: Serializer>(origins: &[Origin], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(origins.iter().map(Origin::to_string))
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Flash {
    pub total: usize,
    pub code: usize,
    pub constants: usize,
}

impl Flash {
    pub fn new(code: usize, constants: usize) -> Self {
        Self { total: code + constants, code, constants }
    }
}

impl AddAssign for Flash {
    fn add_assign(&mut self, other: Self) {
        *self = Self::new(self.code + other.code, self.constants + other.constants);
    }
}

/// Copies within the arena: rows that slide back in a window, and tensors that are moved together.
#[derive(Default, Serialize)]
pub struct Moves {
    pub steps: Option<u64>,
    #[serde(flatten)]
    pub time: Time,
}

/// What is left of the totals: `run` itself and, in flash, its tables, the moves' code, alignment and helpers.
#[derive(Serialize)]
pub struct Other {
    pub flash: Total,
    #[serde(flatten)]
    pub time: Time,
}

#[derive(Serialize)]
pub struct Total {
    pub total: usize,
}

impl Costs {
    /// The board that QEMU ran.
    pub fn machine(&self) -> Option<&str> {
        self.stand_in.as_deref().or(self.board.as_deref())
    }

    pub(super) fn new(model: &Model, outline: &Outline, bundle: &Bundle, measurement: Option<Measurement>) -> Self {
        let time = measurement.as_ref().map_or(Time::default(), |measured| measured.time);
        let mut moves = Tally { time: time.zero(), ..Tally::default() };
        let mut tallies = Vec::from_iter(flash_shares(bundle).into_iter().map(|flash| Tally { flash, ..moves }));
        for step in measurement.iter().flat_map(|measured| &measured.steps) {
            let tally = step.layer.map_or(&mut moves, |number| &mut tallies[number]);
            tally.steps += 1;
            tally.time += step.time;
        }
        let unmeasured = Macs::of(model.graph_as_read());
        let macs = measurement.as_ref().and_then(|measured| measured.macs.as_ref()).unwrap_or(&unmeasured);
        let mut rows = Rows::new(outline, time.zero());
        rows.add_macs(macs);
        rows.add_kernels(&bundle.layers, &[], &tallies);
        let (layers, macs, macs_exact) = (rows.finish(), macs.total(), macs.is_exact());

        let other = Other {
            flash: Total { total: bundle.flash_size() - layers.iter().map(|layer| layer.flash.total).sum::<usize>() },
            time: layers.iter().map(|layer| layer.time).fold(time.saturating_sub(moves.time), Time::saturating_sub),
        };
        let moves = Moves { steps: measurement.as_ref().map(|_| moves.steps), time: moves.time };
        let longest_step = measurement.as_ref().and_then(|measured| measured.longest_step);
        let (board, cycle_model) = measurement.map(|measured| (measured.board, measured.cycle_model)).unzip();
        Self {
            name: bundle.name().to_owned(),
            target: bundle.contents.target.name.clone(),
            board: board.clone().map(|board| board.name),
            stand_in: board.and_then(|board| board.stand_in),
            time,
            longest_step,
            clock_hz: time.clock,
            cycle_model: cycle_model.clone().and_then(Result::ok).map(CycleModel::from),
            why_no_cycles: cycle_model.and_then(Result::err).map(|reason| reason.0),
            macs,
            macs_exact,
            layers,
            moves,
            other,
        }
    }
}

/// The flash of each of the bundle's layers, indexed by its number.
fn flash_shares(bundle: &Bundle) -> Vec<Flash> {
    let levels = levels(&bundle.layers);
    let mut flash = vec![Flash::default(); levels.iter().map(Vec::len).sum()];
    // The sections are divided among the layers of a level, and the plain layers of the levels above.
    let mut sharers: Vec<&tinsmith_lower::LayerInfo> = Vec::new();
    for level in levels {
        let holders = Vec::from_iter(sharers.extract_if(.., |layer| !layer.inner.is_empty()));
        sharers.extend(level);
        sharers.sort_by_key(|layer| layer.number);
        let symbols = sharers.iter().map(|layer| layer.symbols.iter().map(String::as_str).collect());
        let shares = bundle.contents.object.shares(&Vec::from_iter(symbols));
        let numbers = sharers.iter().map(|layer| layer.number);
        let shares: HashMap<usize, Share> = numbers.zip(shares).collect();
        if holders.is_empty() {
            shares.iter().for_each(|(&number, share)| flash[number] = Flash::new(share.code, share.constants));
        }
        // A branch or a loop reaches the sections of the layers inside it, and keeps what those do not take.
        for holder in holders {
            let divide = |whole: usize, bytes: fn(&Share) -> usize| {
                let parts = holder.inner.iter().map(|each| bytes(&shares[&each.number]) as u64);
                let mut parts = shrink_to(whole as u64, parts.collect());
                parts.push(whole as u64 - parts.iter().sum::<u64>());
                parts
            };
            let whole = flash[holder.number];
            let parts = divide(whole.code, |share| share.code)
                .into_iter()
                .zip(divide(whole.constants, |share| share.constants));
            for (each, (code, constants)) in holder.inner.iter().chain([holder]).zip(parts) {
                flash[each.number] = Flash::new(code as usize, constants as usize);
            }
        }
    }
    flash
}
