//! Times runs on QEMU: in instructions by the core's timer, and in cycles by the meter wherever that works.

use std::fmt::Display;
use std::{fs, iter, slice};

use tinsmith_board::{Clock, Error as BoardError, Firmware, RunOptions};
use tinsmith_cycles::{Image, Meter, Model, Span, Timing, Window};
use tinsmith_target::Entry;

use crate::pipeline::Hooks;
use crate::workflow::costs::Time;
use crate::workflow::emulation::Emulation;
use crate::{Bundle, Error};

/// One call of a layer's kernel.
#[derive(Clone, Copy)]
pub struct Step {
    /// The layer's number, or `None` for a step that only moves data.
    pub layer: Option<usize>,
    pub time: Time,
}

/// Why there are no cycles.
#[derive(Clone)]
pub struct NoCycles(pub String);

impl<T: Display> From<T> for NoCycles {
    fn from(reason: T) -> Self {
        Self(reason.to_string())
    }
}

struct Recording {
    windows: Vec<Window>,
    timing: Timing,
}

impl Recording {
    fn last(&self, count: usize) -> Result<&[Window], NoCycles> {
        let start = self.windows.len().checked_sub(count).ok_or(tinsmith_cycles::Error::IncompleteTrace)?;
        Ok(&self.windows[start..])
    }
}

pub struct Stopwatch<'a> {
    emulation: &'a Emulation,
    clock: Option<Clock>,
    /// Once a run gives no cycles, this holds the reason, and later runs go without the meter.
    pub model: Result<Model, NoCycles>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(emulation: &'a Emulation, clock: Option<Clock>) -> Self {
        Self { emulation, clock, model: Model::of(&emulation.target.file).map_err(NoCycles::from) }
    }

    /// The status and the time of each sample's run.
    pub fn runs(&mut self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<(i32, Time)>, Error> {
        let entry = bundle.contents.interface().run().symbol(bundle.name());
        let (runs, recording) =
            self.record(bundle, Span::Call(&entry), |firmware, options| firmware.run_past_faults(samples, options))?;
        let cycles = self.keep(recording.and_then(|recording| {
            let runs = recording.last(runs.len())?.iter().map(slice::from_ref);
            Ok(runs.flat_map(|run| recording.timing.cycles(run)).collect())
        }));
        let timed = runs.into_iter().zip(cycles);
        Ok(timed.map(|((status, outcome), cycles)| (status, self.time(outcome.instructions, cycles))).collect())
    }

    /// The cycles of the longest call of the bundle's `step`, if it has one.
    pub fn longest_call_of_step(&mut self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Option<u64>, Error> {
        if bundle.contents.max_step.is_none() || self.model.is_err() {
            return Ok(None);
        }
        let step = Entry::Step.symbol(bundle.name());
        let (_, recording) =
            self.record(bundle, Span::Call(&step), |firmware, options| firmware.run_past_faults(samples, options))?;
        Ok(recording.ok().and_then(|Recording { windows, timing }| timing.cycles(&windows).into_iter().max()))
    }

    /// The steps of the last sample. The bundle must have been compiled with these hooks.
    pub fn steps(&mut self, bundle: &Bundle, hooks: Hooks, samples: &[Vec<u8>]) -> Result<Vec<Step>, Error> {
        let [before, after] = hooks.symbols(&bundle.contents.name).expect("there are hooks");
        let span = Span::Between(&before, &after);
        let (steps, recording) = self.record(bundle, span, |firmware, options| firmware.profile(samples, options))?;
        // A library with no steps has no hooks for the meter to find, and needs none.
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        let cycles = self.keep(recording.and_then(|recording| {
            // The hooks first time an empty step, which is their own cost.
            let cycles = recording.timing.cycles(recording.last(1 + steps.len())?);
            Ok(cycles[1..].iter().map(|step| step.saturating_sub(cycles[0])).collect())
        }));
        let timed = |(tinsmith_board::Step { layer, instructions }, cycles)| Step {
            layer,
            time: self.time(Some(instructions), cycles),
        };
        Ok(steps.into_iter().zip(cycles).map(timed).collect())
    }

    fn time(&self, instructions: Option<u64>, cycles: Option<u64>) -> Time {
        Time { instructions, cycles, clock: self.clock }
    }

    /// Gives the cycles in turn, and then `None` for ever. If there are none, it keeps the reason.
    fn keep(&mut self, cycles: Result<Vec<u64>, NoCycles>) -> impl Iterator<Item = Option<u64>> + use<> {
        let mut cycles = cycles.map_err(|reason| self.model = Err(reason)).unwrap_or_default().into_iter();
        iter::repeat_with(move || cycles.next())
    }

    /// Runs the bundle's firmware under the meter, or else without it.
    fn record<T>(
        &self,
        bundle: &Bundle,
        span: Span,
        run: impl Fn(&mut Firmware, &RunOptions) -> Result<T, BoardError>,
    ) -> Result<(T, Result<Recording, NoCycles>), Error> {
        self.emulation.with_firmware(bundle, |firmware| {
            let (folder, file) = (firmware.folder().to_owned(), fs::read(firmware.image())?);
            let mut run_with = |arguments: &[String]| {
                let mut options = self.emulation.options.clone();
                options.qemu_arguments.extend_from_slice(arguments);
                run(firmware, &options)
            };
            // The outer error says that the meter cannot be used, and the inner one that the firmware failed.
            let mut run_metered = || -> Result<Result<_, BoardError>, NoCycles> {
                let (model, image) = (self.model.clone()?, Image::parse(&file)?);
                let meter = Meter::new(&folder, &image, span)?;
                match meter.attach(|plugin| run_with(&plugin))? {
                    (result, true) => Ok(result.map(|result| (result, read(&meter, model, &image, bundle)))),
                    (Err(error @ BoardError::TimeLimit { .. }), false) => Ok(Err(error)),
                    (result, false) => Err(refusal(result.err())),
                }
            };
            run_metered().unwrap_or_else(|reason| Ok((run_with(&[])?, Err(reason))))
        })
    }
}

fn read(meter: &Meter, model: Model, image: &Image, bundle: &Bundle) -> Result<Recording, NoCycles> {
    let trace = meter.trace()?;
    // Under a library for one core, another core may only be starting up.
    if bundle.contents.cores > 1 && trace.windows.iter().any(|window| window.other_cores_ran) {
        return Err("several cores share the work, and the model is of one".into());
    }
    Ok(Recording { timing: model.time(image, &trace)?, windows: trace.windows })
}

/// `error` is from the run in which QEMU did not load the meter.
fn refusal(error: Option<BoardError>) -> NoCycles {
    let said = match &error {
        Some(BoardError::Stopped { log, .. }) => log.lines().next().map(|line| format!(" ({line})")),
        _ => None,
    };
    format!("this QEMU does not load the plugin that records the code{}", said.unwrap_or_default()).into()
}
