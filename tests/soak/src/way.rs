//! The ways to get a graph's outputs.

use std::fmt;

use clap::{Parser, ValueEnum};
use rand::{RngExt, SeedableRng};
use tinsmith::{Optimize, Options, Package, Weights, internal};
use tinsmith_board::Board;
use tinsmith_graph::Graph;
use tinsmith_lower::Forced;
use tinsmith_optimize::hop;
use tinsmith_target::{Pipeline, input_rows};

use crate::Result;
use crate::host::READERS;

/// Compiled code runs in this process, between guard pages.
pub const HOST: &str = "host";
/// The interpreter runs the graph that the passes give.
pub const PASSES: &str = "passes";

/// Where a graph runs, and the options that it is compiled with. A text test spells these as a command line.
#[derive(Clone, Debug, Default, PartialEq, Parser)]
pub struct Way {
    /// A board, `host` or `passes`.
    pub place: String,
    #[arg(long, value_enum, default_value_t)]
    optimize: Goal,
    #[arg(long)]
    cores: Option<usize>,
    #[arg(long)]
    external_weights: bool,
    /// Slides the first input by this many rows, counting round, if it has several.
    #[arg(long)]
    hop: Option<usize>,
    /// Feeds this many of the last inputs.
    #[arg(long)]
    feed: Option<usize>,
    #[arg(long)]
    fast_ram: Option<usize>,
    /// It is raised to the least that the graph allows.
    #[arg(long)]
    max_step: Option<u64>,
    /// Runs the package `image`, and not the library.
    #[arg(long)]
    image: bool,
    /// Limits RAM to three quarters of what the library would take, if that can be met.
    #[arg(long)]
    pub squeeze: bool,
    /// The length of RISC-V's vector registers. The code must be right for any length.
    #[arg(long)]
    pub vector_bits: Option<usize>,
    /// In bytes, in place of the target's own.
    #[arg(long)]
    pub instruction_cache: Option<usize>,
    /// The number of a pipeline, in place of the target's own.
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..Pipeline::ALL.len() as i64))]
    pipeline: Option<u8>,
    /// The number of the tile that each product must take, counting round.
    #[arg(long)]
    candidate: Option<usize>,
    /// Has each layer that can use Winograd's method do so.
    #[arg(long)]
    winograd: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
enum Goal {
    #[default]
    Speed,
    Ram,
    Flash,
}

/// The boards of these names, or else all that QEMU emulates.
pub fn emulators(names: &[String]) -> Result<Vec<Way>> {
    let boards = match names {
        [] => Board::builtins(),
        _ => names.iter().map(|name| Board::find(name)).collect::<Result<_, _>>()?,
    };
    let emulated = boards.into_iter().filter(|board| board.stand_in.is_none() && board.name != HOST);
    Ok(emulated.map(|board| Way::on(&board.name)).collect())
}

impl Way {
    pub fn on(place: &str) -> Self {
        Self { place: place.to_owned(), ..Self::default() }
    }

    /// Gives this place under each goal, and for some seeds with other options too. For the host, the passes come
    /// first.
    pub fn variations(&self, seed: u64) -> Vec<Self> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let [cores, external_weights, squeeze, long_vectors] = [0.12, 0.12, 0.06, 0.5].map(|p| random.random_bool(p));
        let varied = Self {
            cores: cores.then(|| random.random_range(2..=4)),
            external_weights,
            vector_bits: (long_vectors && self.place.ends_with("gcv")).then_some(512),
            instruction_cache: random.random_bool(0.2).then(|| 256 << random.random_range(0..=6)),
            pipeline: random.random_bool(0.15).then(|| random.random_range(0..Pipeline::ALL.len() as u8)),
            candidate: random.random_bool(0.4).then(|| random.random_range(0..720)),
            winograd: random.random_bool(0.7),
            ..self.clone()
        };
        let varied = Self {
            hop: random.random_bool(0.2).then(|| random.random_range(0..4)),
            feed: random.random_bool(0.15).then(|| random.random_range(1..=READERS.len())),
            fast_ram: random.random_bool(0.15).then(|| 16 << random.random_range(0..=10)),
            max_step: (random.random_bool(0.2) && !cores).then(|| 500 << random.random_range(0..=6)),
            image: random.random_bool(0.3) && !cores && self.can_have_image(),
            ..varied
        };
        let passes = (self.place == HOST).then(|| Self::on(PASSES));
        let goals = Goal::value_variants().iter().map(|&optimize| Self { optimize, ..varied.clone() });
        passes.into_iter().chain(goals).chain(squeeze.then(|| Self { squeeze, ..varied.clone() })).collect()
    }

    fn can_have_image(&self) -> bool {
        let Ok(board) = Board::find(&self.place) else { return false };
        ["cortex-m", "rv32", "hazard3"].iter().any(|start| board.target.starts_with(start))
    }

    /// The hop that it takes on this graph.
    pub fn hop(&self, graph: &Graph) -> Option<usize> {
        let rows = input_rows(&graph[*graph.body.inputs.first()?].ty.shape);
        let hop = 1 + self.hop? % rows;
        hop::remembering(graph.clone(), hop).is_ok().then_some(hop)
    }

    pub fn options(&self, graph: &Graph) -> Options {
        let mut options = Options::default();
        options.feed =
            (0..graph.body.inputs.len()).rev().take(self.feed.unwrap_or(0)).map(|at| at.to_string()).collect();
        (options.hop, options.fast_ram, options.max_step) = (self.hop(graph), self.fast_ram, self.max_step);
        options.optimize = match self.optimize {
            Goal::Speed => Optimize::Speed,
            Goal::Ram => Optimize::Ram,
            Goal::Flash => Optimize::Flash,
        };
        options.cores = self.cores;
        options.weights = if self.external_weights { Weights::External } else { Weights::Embedded };
        options.package.extend(self.image.then_some(Package::Image));
        internal::forcing(options, self.candidate.map(Forced::Candidate).or(self.winograd.then_some(Forced::Winograd)))
    }

    pub fn pipeline(&self) -> Option<Pipeline> {
        self.pipeline.map(|number| Pipeline::ALL[usize::from(number)])
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let goal = self.optimize.to_possible_value().filter(|_| self.optimize != Goal::default());
        let flags = [
            goal.map(|goal| format!("optimize {}", goal.get_name())),
            self.cores.map(|cores| format!("cores {cores}")),
            self.external_weights.then(|| "external-weights".to_owned()),
            self.hop.map(|rows| format!("hop {rows}")),
            self.feed.map(|count| format!("feed {count}")),
            self.fast_ram.map(|bytes| format!("fast-ram {bytes}")),
            self.max_step.map(|cycles| format!("max-step {cycles}")),
            self.image.then(|| "image".to_owned()),
            self.squeeze.then(|| "squeeze".to_owned()),
            self.vector_bits.map(|bits| format!("vector-bits {bits}")),
            self.instruction_cache.map(|bytes| format!("instruction-cache {bytes}")),
            self.pipeline.map(|number| format!("pipeline {number}")),
            self.candidate.map(|number| format!("candidate {number}")),
            self.winograd.then(|| "winograd".to_owned()),
        ];
        f.write_str(&self.place)?;
        flags.iter().flatten().try_for_each(|flag| write!(f, " --{flag}"))
    }
}
