//! Chooses the model of a target's pipeline, and says what it leaves out.

use std::collections::hash_map::Entry;

use tinsmith_target::{Architecture, Pipeline, Target};

use crate::cores::{Listing, m7, m55, mca, riscv, simulate, tables};
use crate::disassembler::Disassembler;
use crate::{Error, Image, Timing, Trace};

/// The timing of one kind of core. `docs/cycles.md` gives each one's source.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pipeline: Pipeline,
    architecture: Architecture,
}

impl Model {
    pub fn of(target: &Target) -> Result<Self, Error> {
        use Pipeline::*;
        let model = Self { pipeline: target.pipeline, architecture: target.architecture };
        let knows_instructions = match model.pipeline {
            CortexM0plus | CortexM3 | CortexM4 | CortexM7 | CortexM55 => model.architecture == Architecture::Thumb,
            CortexA53 | CortexA76 => {
                model.architecture == Architecture::AArch64 && !target.features.iter().any(|change| change == "+i8mm")
            }
            Cv32e40p => model.architecture.is_riscv(),
        };
        if knows_instructions { Ok(model) } else { Err(Error::OtherInstructionSet { core: model.core() }) }
    }

    /// The name of the core that is modelled.
    pub fn core(&self) -> &'static str {
        match self.pipeline {
            Pipeline::CortexM0plus => "Cortex-M0+",
            Pipeline::CortexM3 => "Cortex-M3",
            Pipeline::CortexM4 => "Cortex-M4",
            Pipeline::CortexM7 => "Cortex-M7",
            Pipeline::CortexM55 => "Cortex-M55",
            Pipeline::CortexA53 => "Cortex-A53",
            Pipeline::CortexA76 => "Cortex-A76",
            Pipeline::Cv32e40p => "CV32E40P",
        }
    }

    /// The main costs that a chip has and the model lacks.
    pub fn leaves_out(&self) -> Vec<&'static str> {
        let own: &[&str] = match self.pipeline {
            Pipeline::CortexM0plus => &["some chips' slow multiplier"],
            Pipeline::CortexM3 | Pipeline::CortexM4 => &["waits for an address"],
            Pipeline::CortexM7 => &["fetch alignment", "the store buffer"],
            Pipeline::CortexM55 => &["bank conflicts", "waits for flags and predicates"],
            Pipeline::CortexA53 | Pipeline::CortexA76 => &["mispredicted branches"],
            Pipeline::Cv32e40p => &["branch prediction", "the timing of a real multiplier or vector unit"],
        };
        [&["wait states", "cache misses", "unaligned accesses", "interrupts"], own].concat()
    }

    /// Times each transition of a trace that was recorded from this image.
    pub fn time(&self, image: &Image, trace: &Trace) -> Result<Timing, Error> {
        let (mut disassembler, mut listing) = (Disassembler::new(self.architecture), Listing::new());
        let transitions = &trace.transitions;
        for transition in transitions {
            if let Entry::Vacant(entry) = listing.entry(transition.stretch) {
                entry.insert(disassembler.stretch(image, transition.stretch)?);
            }
        }
        let cycles = match self.pipeline {
            Pipeline::CortexM0plus => simulate(tables::CORTEX_M0PLUS, transitions, &listing),
            Pipeline::CortexM3 => simulate(tables::CORTEX_M3, transitions, &listing),
            Pipeline::CortexM4 => simulate(tables::CORTEX_M4, transitions, &listing),
            Pipeline::CortexM7 => simulate(m7::CortexM7::default(), transitions, &listing),
            Pipeline::CortexM55 => simulate(m55::CortexM55::default(), transitions, &listing),
            Pipeline::CortexA53 => mca::estimate(mca::CORTEX_A53, transitions, &listing)?,
            Pipeline::CortexA76 => mca::estimate(mca::CORTEX_A76, transitions, &listing)?,
            Pipeline::Cv32e40p => simulate(riscv::SmallCore::default(), transitions, &listing),
        };
        let predictor = (self.pipeline == Pipeline::CortexM7).then_some(m7::PREDICTOR);
        Ok(Timing::new(transitions, &listing, cycles, predictor))
    }
}
