//! All of this crate's Unix-only code.

pub mod crash;
pub mod signals;
