//! Kernels that divide another's calls into tasks, which the program's `parallel_for` hook runs on several cores.
//!
//! The planner treats these like any other kernel. Tasks write disjoint bytes and have their own scratch, but run in
//! any order, so a call may read any of its inputs until it ends.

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
/// The alignment of each task's part of the scratch and the constants, which preserves that of the whole.
const SHARE_ALIGN: usize = 16;

/// The number of tasks that it is worth dividing a layer of `cycles` cycles into.
pub fn task_count(cores: usize, cycles: f64) -> usize {
    cores.min((cycles / (2.0 * FORK_CYCLES)) as usize)
}

/// Clears `in_lockstep`, because one task could overwrite an input element before another task has read it.
fn unordered(mut footprint: Footprint) -> Footprint {
    footprint.inputs.iter_mut().for_each(|reads| reads.in_lockstep = false);
    footprint
}

/// The variant of a divided layer. `cycles` is the sum, over the calls, of each call's longest task.
fn divided(footprint: &Footprint, step_rows: usize, cycles: f64) -> Variant {
    let forks = footprint.calls(step_rows) as f64;
    Variant { lag: step_rows, is_divided: true, ..Variant::new(step_rows, cycles + forks * FORK_CYCLES) }
}
