//! What kernels may ask about the processor.

use std::collections::BTreeSet;

use crate::Pipeline;

/// An instruction set. All are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    Thumb,
    Arm,
    AArch64,
    RiscV32,
    RiscV64,
    X86_64,
    Xtensa,
}

impl Architecture {
    pub fn pointer_bytes(self) -> usize {
        match self {
            Self::Thumb | Self::Arm | Self::RiscV32 | Self::Xtensa => 4,
            Self::AArch64 | Self::RiscV64 | Self::X86_64 => 8,
        }
    }

    /// Whether this is 32-bit Arm, in either encoding.
    pub fn is_arm32(self) -> bool {
        matches!(self, Self::Thumb | Self::Arm)
    }

    pub fn is_riscv(self) -> bool {
        matches!(self, Self::RiscV32 | Self::RiscV64)
    }
}

/// A processor's abilities.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Core {
    pub architecture: Architecture,
    /// Every LLVM feature that is on, the implied ones included, without a sign.
    pub features: BTreeSet<String>,
    /// The bytes of code that an inner loop can count on being cached.
    pub instruction_cache: usize,
    pub pipeline: Pipeline,
}

impl Core {
    /// Many microcontrollers fetch from flash through a cache of about this size.
    pub(crate) const DEFAULT_INSTRUCTION_CACHE: usize = 1024;

    /// A core with the default instruction cache, and the pipeline of a generic CPU.
    pub fn new(architecture: Architecture, features: BTreeSet<String>) -> Self {
        let pipeline = Pipeline::of(architecture, "generic");
        Self { architecture, features, instruction_cache: Self::DEFAULT_INSTRUCTION_CACHE, pipeline }
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }

    /// Whether a Cortex-A53 may run this core's code. It can run any code for Armv8.0-A, and often shares a chip with a
    /// larger core.
    pub fn may_be_cortex_a53(&self) -> bool {
        self.architecture == Architecture::AArch64 && !self.has("v8.1a") && !self.has("v8r")
    }
}
