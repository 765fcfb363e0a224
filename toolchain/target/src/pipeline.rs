//! How a core overlaps its instructions.

use serde::Deserialize;

use crate::Architecture;

/// The timing that code is tuned for. Each is named after a core that has it. It never changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pipeline {
    /// One instruction at a time, and two cycles for every load and store.
    CortexM0plus,
    /// Neighbouring loads overlap. A multiply-add takes two cycles, and a long multiply more.
    CortexM3,
    /// Neighbouring loads overlap, and every multiply takes one cycle.
    CortexM4,
    /// Two instructions at a time, in order, with one multiplier.
    CortexM7,
    /// A vector instruction takes two beats, and the next overlaps it if it needs another unit.
    CortexM55,
    /// Two instructions at a time, in order, with results that take several cycles.
    CortexA53,
    /// The core reorders instructions itself.
    CortexA76,
    /// One instruction in each cycle, and a stall if a load's or a multiply's result is used at once.
    Cv32e40p,
}

impl Pipeline {
    pub const ALL: [Self; 8] = [
        Self::CortexM0plus,
        Self::CortexM3,
        Self::CortexM4,
        Self::CortexM7,
        Self::CortexM55,
        Self::CortexA53,
        Self::CortexA76,
        Self::Cv32e40p,
    ];

    /// The pipeline that is nearest to a CPU's, given LLVM's name for the CPU.
    pub fn of(architecture: Architecture, cpu: &str) -> Self {
        match (architecture, cpu.trim_start_matches("cortex-")) {
            (Architecture::RiscV32 | Architecture::RiscV64 | Architecture::Xtensa, _) => Self::Cv32e40p,
            (Architecture::X86_64, _) => Self::CortexA76,
            (_, "m0" | "m0plus" | "m1" | "m23" | "sc000") => Self::CortexM0plus,
            (_, "m3" | "sc300") => Self::CortexM3,
            (_, "m7" | "r4" | "r4f" | "r5" | "r52" | "r52plus") => Self::CortexM7,
            (_, "m52" | "m55" | "m85" | "star-mc3") => Self::CortexM55,
            (Architecture::Thumb, _) if !cpu.starts_with("cortex-a") => Self::CortexM4,
            // Code for an in-order core loses little on a larger one, so it suits a generic CPU too.
            (Architecture::Thumb | Architecture::Arm, _)
            | (_, "generic" | "a34" | "a35" | "a53" | "a55" | "a320" | "a510" | "a520" | "r82") => Self::CortexA53,
            _ => Self::CortexA76,
        }
    }
}
