//! Models the cycles of code that runs on QEMU.
//!
//! The [`Meter`], a plugin for QEMU, records a [`Trace`] of the code that ran. A [`Model`] of a core then times that
//! code from its disassembly. The cycles depend only on the code, so they are the same on every computer.
//!
//! It knows no network and no board, and does not start QEMU. Internal to Tinsmith: its API may change in any release.

mod cores;
mod disassembler;
mod error;
mod image;
mod meter;
mod model;
mod timing;
mod trace;

pub use error::Error;
pub use image::Image;
pub use meter::{Meter, Span};
pub use model::Model;
pub use timing::{Cost, Timing};
pub use trace::{Trace, Window};
