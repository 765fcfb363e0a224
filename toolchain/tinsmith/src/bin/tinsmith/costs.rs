//! What each of a model's layers takes in a bundle. `profile` and `report` both show it.

use std::collections::HashMap;

use serde::Serialize;
use tinsmith::{Bundle, internal};
use tinsmith_import::Outline;

use crate::counting::Measurement;

#[derive(Serialize)]
pub struct Costs {
    pub name: String,
    pub target: String,
    /// Where the instructions were counted, if they were.
    pub board: Option<String>,
    /// The emulated board that ran in its place.
    pub stand_in: Option<String>,
    /// Of the library as `build` makes it, with no hooks.
    pub instructions: Option<u64>,
    pub macs: u64,
    /// One for each of the model's nodes, in its order, then any that the compiler added.
    pub layers: Vec<Layer>,
    pub moves: Moves,
    pub other: Other,
}

#[derive(Default, Serialize)]
pub struct Layer {
    pub name: String,
    /// None if the layer is a view, was folded into another, or is not needed.
    pub kernels: Vec<&'static str>,
    pub macs: u64,
    pub flash: Flash,
    /// Calls of its kernels.
    pub steps: Option<u64>,
    pub instructions: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct Flash {
    pub total: usize,
    pub code: usize,
    pub constants: usize,
}

/// Copies within the arena: rows that slide back in a window, and tensors that are moved together.
#[derive(Default, Serialize)]
pub struct Moves {
    pub steps: Option<u64>,
    pub instructions: Option<u64>,
}

/// What is left of the totals: `run` itself and, in flash, its tables, the moves' code, alignment and helpers.
#[derive(Serialize)]
pub struct Other {
    pub flash: Total,
    pub instructions: Option<u64>,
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

    pub fn new(outline: &Outline, bundle: &Bundle, measurement: Option<Measurement>) -> Self {
        let (contents, kernels) = (internal::contents(bundle), internal::layers(bundle));
        let zero = measurement.as_ref().map(|_| 0);
        let new_layer = |name: &str, macs| Layer {
            name: name.to_owned(),
            macs,
            steps: zero,
            instructions: zero,
            ..Layer::default()
        };
        let mut layers: Vec<_> =
            outline.nodes.iter().map(|node| new_layer(&node.origin, node.macs.unwrap_or(0))).collect();
        let mut rows: HashMap<&str, usize> = outline.nodes.iter().map(|node| node.origin.as_str()).zip(0..).collect();

        let symbols: Vec<Vec<&str>> =
            kernels.iter().map(|kernel| kernel.symbols.iter().map(String::as_str).collect()).collect();
        for (index, (kernel, share)) in kernels.iter().zip(contents.object.shares(&symbols)).enumerate() {
            let row = *rows.entry(&kernel.origin).or_insert_with(|| {
                layers.push(new_layer(&kernel.origin, 0));
                layers.len() - 1
            });
            let layer = &mut layers[row];
            layer.kernels.push(kernel.kernel);
            layer.flash.code += share.code;
            layer.flash.constants += share.constants;
            layer.flash.total += share.code + share.constants;
            if let Some(tally) = measurement.as_ref().and_then(|measured| measured.profile.layers.get(&index)) {
                layer.steps = layer.steps.map(|steps| steps + tally.steps);
                layer.instructions = layer.instructions.map(|count| count + tally.instructions);
            }
        }

        let moves = measurement.as_ref().map(|measured| measured.profile.moves);
        let instructions = measurement.as_ref().map(|measured| measured.instructions);
        let in_layers: u64 = layers.iter().filter_map(|layer| layer.instructions).sum();
        let other = Other {
            flash: Total { total: bundle.flash_size() - layers.iter().map(|layer| layer.flash.total).sum::<usize>() },
            instructions: instructions
                .zip(moves)
                .map(|(all, moves)| all.saturating_sub(in_layers + moves.instructions)),
        };
        let board = measurement.map(|measured| measured.board);
        Self {
            name: bundle.name().to_owned(),
            target: contents.target.name.clone(),
            board: board.clone().map(|board| board.name),
            stand_in: board.and_then(|board| board.stand_in),
            instructions,
            macs: bundle.macs(),
            layers,
            moves: Moves { steps: moves.map(|moves| moves.steps), instructions: moves.map(|moves| moves.instructions) },
            other,
        }
    }
}
