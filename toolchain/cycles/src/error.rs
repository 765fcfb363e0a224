//! Why there are no cycles.

use std::io;

/// Each message completes the sentence "There are no cycles, because ...".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the model of the {core} does not know this target's instruction set")]
    OtherInstructionSet { core: &'static str },
    #[error("the image cannot be read: {0}")]
    BadImage(#[from] goblin::error::Error),
    #[error("the image has no function named {0}")]
    NoFunction(String),
    #[error("the meter's files cannot be used: {0}")]
    Files(#[from] io::Error),
    #[error("the meter's trace is incomplete")]
    IncompleteTrace,
    #[error("the instruction at {0:#x} is not in the image, or is unknown to LLVM")]
    UnknownInstruction(u64),
    #[error("`{0}` is not installed; on Debian or Ubuntu, run: sudo apt-get install llvm-22")]
    NoMca(&'static str),
    #[error("llvm-mca failed: {0}")]
    Mca(String),
}
