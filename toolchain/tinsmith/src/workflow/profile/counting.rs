//! Times one run on QEMU, whole and step by step, for `profile` and `report`.

use std::collections::HashMap;
use std::iter;
use std::path::PathBuf;
use std::time::Duration;

use tinsmith_board::{Board, Clock};
use tinsmith_cycles::Model as CoreModel;
use tinsmith_graph::{Fault, Graph, Op, Tensor};
use tinsmith_lower::{HookedSteps, LayerInfo};
use tinsmith_reference::{Macs, evaluate};

use super::metering::{NoCycles, Step, Stopwatch};
use crate::board::compile_for_board;
use crate::pipeline::{Hooks, compile_like};
use crate::workflow::costs::Time;
use crate::workflow::emulation::Emulation;
use crate::workflow::oracle::{Oracle, tensors};
use crate::workflow::random_samples::RandomSamples;
use crate::workflow::{Observer, samples};
use crate::{Bundle, Error, Model, Options};

/// A streaming model is given up to this many samples before its first output.
const MAX_STREAMED_SAMPLES: usize = 256;

pub struct Counter<'a> {
    /// The files whose first sample is run. With none, a random sample is.
    pub input: &'a [PathBuf],
    /// It takes the place of the board's.
    pub clock: Option<Clock>,
    pub time_limit: Duration,
    pub observer: Observer<'a>,
}

/// One run on a board, counted whole and then step by step.
pub struct Measurement<'a> {
    pub board: Board,
    pub time: Time,
    /// The cycles of the longest call of `step`, if the bundle has one.
    pub longest_step: Option<u64>,
    pub cycle_model: Result<CoreModel, NoCycles>,
    /// The steps in the order that they ran. A branch or a loop follows its inner steps, and has the remainder.
    pub steps: Vec<Step>,
    /// The MACs of this run, if they depend on the data and the interpreter can count them.
    pub macs: Option<Macs<'a>>,
}

impl Counter<'_> {
    /// Compiles the model and counts a run. The bundle itself gives the total, and copies with hooks give the steps.
    pub fn measure<'a>(
        &self,
        model: &'a Model,
        board: Board,
        options: Options,
    ) -> Result<(Bundle, Measurement<'a>), Error> {
        if !board.counts_instructions() {
            let name = board.name;
            return Err(Error::other(format!(
                "{name} cannot count instructions; choose a bare-metal board that QEMU runs"
            )));
        }
        let emulation = Emulation::new(board, self.time_limit, self.observer)?;
        // Compiling comes first, since random inputs take long to make for a model that is far too large.
        let bundle = compile_for_board(model, &emulation.board, options)?;
        let mut samples = self.samples(model)?;
        let mut stopwatch = Stopwatch::new(&emulation, self.clock.or(emulation.board.clock));
        let runs = stopwatch.runs(&bundle, &samples)?;
        let last = runs.iter().position(|(status, _)| *status != Fault::NotReady.status()).unwrap_or(0);
        samples.truncate(last + 1);
        let (status, mut time) = runs[last];

        let advice = if status != 0 && self.input.is_empty() { "; give a real sample with --input" } else { "" };
        let mut steps_at = |depth| {
            let hooks = Hooks::Steps(HookedSteps { depth });
            let with_hooks = compile_like(model, &emulation.target, &bundle, hooks)?;
            stopwatch.steps(&with_hooks, hooks, &samples).map_err(|error| Error::other(format!("{error}{advice}")))
        };
        let mut steps = steps_at(0)?;
        for (above, layers) in levels(&bundle.layers).windows(2).enumerate() {
            steps = with_inner_steps(&layers[0], steps, &steps_at(above + 1)?);
        }
        let longest_step = stopwatch.longest_call_of_step(&bundle, &samples)?;
        let cycle_model = stopwatch.model;
        let parts = steps.iter_mut().map(|step| &mut step.time);
        match cycle_model {
            // The hooks disturb the pipeline at each step's ends, which may add a few cycles.
            Ok(_) => time.confine(parts, |time| &mut time.cycles),
            Err(_) => parts.chain([&mut time]).for_each(|time| time.cycles = None),
        }
        let macs = if bundle.macs_are_exact { None } else { self.macs(model, &samples) };
        Ok((bundle, Measurement { board: emulation.board, time, longest_step, cycle_model, steps, macs }))
    }

    /// One sample, or enough for a streaming model to give an output.
    fn samples(&self, model: &Model) -> Result<Vec<Vec<u8>>, Error> {
        let graph = &model.graph;
        let can_go_wrong =
            !graph.faults().is_empty() || graph.body.all_nodes().iter().any(|node| matches!(node.op, Op::While { .. }));
        let samples = match self.input[..] {
            [] if can_go_wrong => vec![RandomSamples::new(graph, 0).draw_and_run(&mut self.oracle(graph)).0],
            [] => vec![RandomSamples::new(graph, 0).draw()],
            _ => samples::load(model, self.input, self.observer)?.bytes,
        };
        let count = if graph.faults().contains(&Fault::NotReady) { MAX_STREAMED_SAMPLES } else { 1 };
        Ok(samples.iter().cycle().take(count).cloned().collect())
    }

    fn oracle<'a>(&self, graph: &'a Graph) -> Oracle<'a> {
        Oracle::new(graph, false, self.time_limit)
    }

    /// The MACs of the last sample's run, in the model as it was read.
    fn macs<'a>(&self, model: &'a Model, samples: &[Vec<u8>]) -> Option<Macs<'a>> {
        let (built, read) = (&model.graph, model.graph_as_read());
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

/// Divides each branch or loop among `level` into the steps inside it, and what is left. `inner` is from a run whose
/// hooks reach one level deeper than those of `outer`.
fn with_inner_steps(level: &[&LayerInfo], outer: Vec<Step>, mut inner: &[Step]) -> Vec<Step> {
    let level: HashMap<_, _> = level.iter().map(|layer| (Some(layer.number), layer)).collect();
    let mut steps = Vec::new();
    for mut step in outer {
        // A plain step inside a region is in both runs, where it separates one call of a nested loop from the next.
        if let Some((_, rest)) = inner.split_first().filter(|(same, _)| same.layer == step.layer) {
            inner = rest;
            steps.push(step);
            continue;
        }
        let numbers = level.get(&step.layer).map(|layer| flattened(&layer.inner)).unwrap_or_default();
        let is_inside = |each: &&Step| numbers.binary_search_by_key(&each.layer, |layer| Some(layer.number)).is_ok();
        let mut own = inner.split_off(..inner.iter().take_while(is_inside).count()).expect("it has so many").to_vec();
        // The two counts come from different builds, and the hooks leave an instruction or two in each step.
        step.time.confine(own.iter_mut().map(|each| &mut each.time), |time| &mut time.instructions);
        step.time.confine(own.iter_mut().map(|each| &mut each.time), |time| &mut time.cycles);
        step.time = own.iter().fold(step.time, |left, each| left.saturating_sub(each.time));
        steps.extend(own.into_iter().chain([step]));
    }
    steps
}

/// These layers, then those directly inside them, and so on.
pub fn levels(layers: &[LayerInfo]) -> Vec<Vec<&LayerInfo>> {
    let levels = iter::successors(Some(Vec::from_iter(layers)), |level| {
        Some(level.iter().flat_map(|layer| &layer.inner).collect())
    });
    levels.take_while(|level| !level.is_empty()).collect()
}

/// These layers and all those inside them, in the order of their numbers.
pub fn flattened(layers: &[LayerInfo]) -> Vec<&LayerInfo> {
    let mut all = Vec::from_iter(layers.iter().flat_map(|layer| flattened(&layer.inner)).chain(layers));
    all.sort_by_key(|layer| layer.number);
    all
}
