//! Target descriptions: the shipped ones, a user's own files, and the checks that their fields agree. It also
//! describes the entry points that every generated library has.
//!
//! It does not know LLVM, so whether a CPU or a feature exists is left to the backend, which also fills in [`Core`].
//! Internal to Tinsmith: its API may change in any release.

mod cores;
mod error;
mod file;
mod interface;
mod pipeline;
mod target;

pub use cores::{Architecture, Core};
pub use error::{Error, explain, nearest};
pub use interface::{
    Area, BUSY, Buffer, BufferKind, Entry, FastArea, Interface, input_row_axis, input_rows, reader_symbol,
};
pub use pipeline::Pipeline;
pub use target::{CodeModel, FloatAbi, HOST, RelocationModel, Target};
