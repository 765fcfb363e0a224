//! Boards: links a bundle into firmware, runs it on QEMU or on this computer, and flashes it.
//!
//! It sees a bundle as a C programmer does, through a header and an archive. Of a graph it knows only what the statuses
//! mean. Internal to Tinsmith: its API may change in any release.

mod board;
mod clock;
mod dump;
mod error;
mod firmware;
mod folder;
mod image;
mod lineage;
mod process;
mod profile;
mod recognise;
mod run;
mod unix;

pub use board::{Board, Region};
pub use clock::Clock;
pub use dump::Dump;
pub use error::Error;
pub use firmware::{Firmware, Library};
pub use image::{Image, Span};
pub use profile::Step;
pub use run::{Outcome, RunOptions};
pub use unix::clean_up;
