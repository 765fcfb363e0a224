//! Counts the instructions of one run on QEMU, for `profile` and `report`.

use std::error::Error;
use std::path::PathBuf;

use clap::Args;
use tinsmith::{Bundle, Model, Options, internal};
use tinsmith_board::{Board, Profile};

use crate::emulation::{Emulation, TimeLimit};
use crate::{noise, samples};

#[derive(Args)]
pub struct Counting {
    /// A .npy file for each of the model's inputs, in order. Its first sample is run [default: random values]
    #[arg(long, value_name = "FILE", requires = "board")]
    pub input: Vec<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
}

/// One run on a board, counted whole and then step by step.
pub struct Measurement {
    pub board: Board,
    pub instructions: u64,
    pub profile: Profile,
}

impl Counting {
    /// The total is that of the bundle itself, and the steps are those of a copy with hooks.
    pub fn measure(
        &self,
        model: &Model,
        board: Board,
        options: Options,
    ) -> Result<(Bundle, Measurement), Box<dyn Error>> {
        if !board.counts_instructions() {
            return Err(
                format!("{} cannot count instructions; choose a bare-metal board that QEMU runs", board.name).into()
            );
        }
        // First, since random inputs take long to make for a model that is far too large.
        let emulation = Emulation::new(board, &self.time_limit)?;
        let bundle = internal::compile_for_board(model, &emulation.board, options)?;
        let graph = internal::graph(model);
        let samples = match self.input[..] {
            [] => noise::samples(graph, 1, 0),
            _ => samples::load(graph, &self.input)?.warn().bytes,
        };
        let instructions = emulation.run(&bundle, &samples[..1])?[0].instructions.expect("the board counts them");
        let profile = emulation.profile(&internal::with_hooks(model, &emulation.target, &bundle)?, &samples[0])?;
        Ok((bundle, Measurement { board: emulation.board, instructions, profile }))
    }
}
