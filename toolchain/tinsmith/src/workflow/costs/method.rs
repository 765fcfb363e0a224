//! Says where the times come from, and how far to trust them.

use serde::Serialize;
use tinsmith_cycles::Model;

use super::Costs;
use crate::workflow::text::grouped;

/// The model that gave the cycles.
#[derive(Serialize)]
pub struct CycleModel {
    pub core: &'static str,
    pub leaves_out: Vec<&'static str>,
}

impl From<Model> for CycleModel {
    fn from(model: Model) -> Self {
        Self { core: model.core(), leaves_out: model.leaves_out() }
    }
}

impl Costs {
    /// The sentences that go with any table of times. There are none if nothing was run.
    pub fn method(&self) -> Vec<String> {
        let Some(machine) = self.machine() else { return Vec::new() };
        let longest = |cycles| format!("The longest call of {}_step took {} cycles.", self.name, grouped(cycles));
        let mut sentences = Vec::from_iter(self.longest_step.map(longest));
        sentences.push(format!("The instructions were counted on QEMU's {machine}."));
        if let Some(reason) = &self.why_no_cycles {
            sentences.push(format!("They are not a chip's cycles. There are no modelled cycles, because {reason}."));
        }
        if let Some(CycleModel { core, leaves_out }) = &self.cycle_model {
            let (last, others) = leaves_out.split_last().expect("no model is perfect");
            sentences.extend([
                format!("The cycles come from a model of the {core}, not from a chip."),
                format!("The model leaves out {} and {last}.", others.join(", ")),
                match self.clock_hz {
                    Some(clock) => format!("The milliseconds are those cycles at {clock}; --clock gives another rate."),
                    None => "This board has no clock; for milliseconds, give one as in --clock 80MHz.".to_owned(),
                },
            ]);
        }
        sentences
    }
}
