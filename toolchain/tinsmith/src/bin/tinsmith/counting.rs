//! Counts the instructions of one run on QEMU, for `profile` and `report`.

use std::error::Error;
use std::path::PathBuf;

use clap::Args;
use tinsmith::{Bundle, Model, Options, internal};
use tinsmith_board::{Board, Step};
use tinsmith_graph::{Fault, Graph, Op, Tensor};
use tinsmith_lower::{HookedSteps, Layer};
use tinsmith_reference::{Macs, evaluate};

use crate::emulation::{Emulation, TimeLimit};
use crate::noise::Noise;
use crate::numbers::shrink_to;
use crate::oracle::{Oracle, tensors};
use crate::samples;

/// A streaming model is given up to so many samples before its first output.
const MAX_STREAMED_SAMPLES: usize = 256;

#[derive(Args)]
pub struct Counting {
    /// A .npy file for each of the model's inputs, in order. Its first sample is run [default: random values]
    #[arg(long, value_name = "FILE", requires = "board")]
    pub input: Vec<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
}

/// One run on a board, counted whole and then step by step.
pub struct Measurement<'a> {
    pub board: Board,
    pub instructions: u64,
    /// In the order that they ran. A branch or a loop follows the steps inside it, with the instructions that are left.
    pub steps: Vec<Step>,
    /// Those of this run, if they depend on the data and the interpreter can count them.
    pub macs: Option<Macs<'a>>,
}

impl Counting {
    /// The total is that of the bundle itself, and the steps are those of copies with hooks.
    pub fn measure<'a>(
        &self,
        model: &'a Model,
        board: Board,
        options: Options,
    ) -> Result<(Bundle, Measurement<'a>), Box<dyn Error>> {
        if !board.counts_instructions() {
            return Err(
                format!("{} cannot count instructions; choose a bare-metal board that QEMU runs", board.name).into()
            );
        }
        // First, since random inputs take long to make for a model that is far too large.
        let emulation = Emulation::new(board, &self.time_limit)?;
        let bundle = internal::compile_for_board(model, &emulation.board, options)?;
        let mut samples = self.samples(internal::graph(model))?;
        let outcomes = emulation.run_past_faults(&bundle, &samples)?;
        let last = outcomes.iter().position(|(status, _)| *status != Fault::NotReady.status()).unwrap_or(0);
        samples.truncate(last + 1);

        let steps_of = |hooked| -> Result<Vec<Step>, Box<dyn Error>> {
            let with_hooks = internal::with_hooks(model, &emulation.target, &bundle, hooked)?;
            let advice =
                if outcomes[last].0 != 0 && self.input.is_empty() { "; give a real sample with --input" } else { "" };
            Ok(emulation.profile(&with_hooks, &samples).map_err(|problem| problem + advice)?)
        };
        let (layers, mut steps) = (internal::layers(&bundle), steps_of(HookedSteps::Outer)?);
        if layers.iter().any(|layer| !layer.inner.is_empty()) {
            steps = with_inner_steps(layers, steps, &steps_of(HookedSteps::Inner)?);
        }
        let macs = if internal::macs_are_exact(&bundle) { None } else { self.macs(model, &samples) };
        let instructions = outcomes[last].1.instructions.expect("the board counts them");
        Ok((bundle, Measurement { board: emulation.board, instructions, steps, macs }))
    }

    /// One sample, or enough for a streaming model to give an output.
    fn samples(&self, graph: &Graph) -> Result<Vec<Vec<u8>>, String> {
        let can_go_wrong =
            !graph.faults().is_empty() || graph.body.all_nodes().iter().any(|node| matches!(node.op, Op::While { .. }));
        let samples = match self.input[..] {
            [] if can_go_wrong => vec![Noise::new(graph, 0).tried(&mut self.oracle(graph)).0],
            [] => vec![Noise::new(graph, 0).untried()],
            _ => samples::load(graph, &self.input)?.warn().bytes,
        };
        let count = if graph.faults().contains(&Fault::NotReady) { MAX_STREAMED_SAMPLES } else { 1 };
        Ok(samples.iter().cycle().take(count).cloned().collect())
    }

    fn oracle<'a>(&self, graph: &'a Graph) -> Oracle<'a> {
        Oracle::new(graph, false, self.time_limit.duration())
    }

    /// The MACs of the last sample's run, in the model as it was read.
    fn macs<'a>(&self, model: &'a Model, samples: &[Vec<u8>]) -> Option<Macs<'a>> {
        let (built, read) = (internal::graph(model), internal::graph_as_read(model));
        // The quantizer may have made integers of float inputs.
        let as_read = |(input, &id): (Tensor, _)| match &read[id].ty {
            ty if ty.element == input.ty.element => input,
            ty => evaluate(&Op::Dequantize, &[input], ty),
        };
        let inputs = |sample: &Vec<u8>| {
            Vec::from_iter(tensors(built, &built.body.inputs, sample).into_iter().zip(&read.body.inputs).map(as_read))
        };
        let ((last, earlier), mut oracle) = (samples.split_last()?, self.oracle(read));
        earlier.iter().try_for_each(|sample| oracle.run(&inputs(sample)).map(drop)).ok()?;
        oracle.macs(&inputs(last)).ok()
    }
}

/// Divides each branch or loop of the main graph into the steps inside it, and what is left.
fn with_inner_steps(layers: &[Layer], outer: Vec<Step>, mut inner: &[Step]) -> Vec<Step> {
    let mut steps = Vec::new();
    for mut step in outer {
        let numbers = step.layer.map(|layer| flattened(&layers[layer].inner)).unwrap_or_default();
        let is_inside = |each: &&Step| numbers.binary_search_by_key(&each.layer, |layer| Some(layer.number)).is_ok();
        let own = inner.split_off(..inner.iter().take_while(is_inside).count()).expect("it has so many");
        // The two counts come from different builds, and the hooks leave an instruction or two in each step.
        let counts = shrink_to(step.instructions, own.iter().map(|each| each.instructions).collect());
        step.instructions -= counts.iter().sum::<u64>();
        steps.extend(own.iter().zip(counts).map(|(each, instructions)| Step { instructions, ..*each }).chain([step]));
    }
    steps
}

/// These layers and all those inside them, in the order of their numbers.
pub fn flattened(layers: &[Layer]) -> Vec<&Layer> {
    let mut all = Vec::from_iter(layers.iter().flat_map(|layer| flattened(&layer.inner)).chain(layers));
    all.sort_by_key(|layer| layer.number);
    all
}
