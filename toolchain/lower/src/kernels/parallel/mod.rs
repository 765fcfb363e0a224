//! Kernels that divide another's calls into tasks, which the program's `parallel_for` hook runs on several cores.
//!
//! To the planner each is one more kernel. Tasks write different bytes and have scratch of their own, but keep no
//! order, so a call may read any of its inputs until it ends.

mod channels;
mod fastest;
mod fork;
mod rows;

pub use channels::ByChannels;
pub use fastest::Fastest;
pub use rows::ByRows;

use super::Variant;
use crate::footprint::Footprint;

/// Roughly, the cycles to wake the other cores and to wait for the last of them.
const FORK_CYCLES: f64 = 400.0;
/// Keeps each task's scratch and constants aligned as the whole is.
const SHARE_ALIGN: usize = 16;

/// Into how many tasks it pays to divide a layer of so many cycles.
pub fn task_count(cores: usize, cycles: f64) -> usize {
    cores.min((cycles / (2.0 * FORK_CYCLES)) as usize)
}

/// One task may write an element before another has read the one that lies there.
fn unordered(mut footprint: Footprint) -> Footprint {
    footprint.inputs.iter_mut().for_each(|reads| reads.in_lockstep = false);
    footprint
}

/// `cycles` are those of the longest task of each call, summed.
fn divided(footprint: &Footprint, step_rows: usize, cycles: f64) -> Variant {
    let forks = footprint.calls(step_rows) as f64;
    Variant { lag: step_rows, is_divided: true, ..Variant::new(step_rows, cycles + forks * FORK_CYCLES) }
}
