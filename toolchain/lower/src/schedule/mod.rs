//! Reorders straight code for a core that issues in order, so that fewer instructions wait for a result or a unit.
//!
//! [`timing`] describes each pipeline, and [`list`] is the scheduler. It takes the loop IR's statements, or lines of
//! Thumb assembly. A wrong estimate of what LLVM makes of a statement costs only time, never a result.

mod assembly;
mod list;
mod statements;
#[cfg(test)]
mod tests;
mod timing;

pub use self::timing::Scheduler;
