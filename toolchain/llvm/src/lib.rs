//! Loop IR to an ELF object, through LLVM. It checks a target's CPU and features, and links libjit.
//!
//! It can load an object for the host into this process.
//! It knows no convolution, and leaves the shape of the loops as it finds it.
//! Internal to Tinsmith: its API may change in any release.

mod backend;
mod data;
mod elf;
mod fatal;
mod features;
mod ffi;
mod helpers;
mod jit;
mod libjit;
mod machine;
mod sections;
mod stack;
mod translate;
mod xtensa;

pub use backend::{Backend, Compiled, Options, version};
pub use data::Data;
pub use fatal::{Fatal, on_fatal};
pub use helpers::Helpers;
pub use jit::Loaded;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The target asks for something that LLVM lacks. This is the only error that is the user's to fix.
    #[error(transparent)]
    Target(#[from] tinsmith_target::Error),
    #[error("the loop IR is malformed: {0}")]
    Malformed(String),
    #[error("LLVM refused the generated code: {0}")]
    Llvm(String),
}

impl From<inkwell::builder::BuilderError> for Error {
    fn from(error: inkwell::builder::BuilderError) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<inkwell::values::InstructionValueError> for Error {
    fn from(error: inkwell::values::InstructionValueError) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<inkwell::support::LLVMString> for Error {
    fn from(message: inkwell::support::LLVMString) -> Self {
        Self::Llvm(message.to_string().trim_end().to_owned())
    }
}
