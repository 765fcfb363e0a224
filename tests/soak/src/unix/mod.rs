//! All of this crate's Unix-only code.

pub mod guarded;
pub mod isolate;
