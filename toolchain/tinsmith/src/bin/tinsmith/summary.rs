//! The sizes of a bundle, which each command that compiles one prints first. Programs read the manifest.

use tinsmith::{Bundle, internal};

use crate::numbers::grouped;

/// Explains a count of MACs that is not exact.
const INEXACT_MACS: &str = "depends on the data: such a loop counts as one turn, and a branch as its dearer side";

/// The line that explains the mark in a table of MACs, if the table has one.
pub fn macs_legend(are_exact: bool) -> String {
    if are_exact { String::new() } else { format!("~ {INEXACT_MACS}\n") }
}

pub fn text(bundle: &Bundle) -> String {
    let contents = internal::contents(bundle);
    let (memory, flash) = (&contents.memory, contents.object.flash());
    let [ram, arena, state, stack] =
        [memory.total(), memory.arena_size, memory.state_size, memory.stack_size].map(grouped);
    let [flash, code, constants, helpers] = [flash.total(), flash.code, flash.constants, flash.helpers].map(grouped);
    let macs = grouped(bundle.macs());
    let caveat = if internal::macs_are_exact(bundle) { String::new() } else { format!(" ({INEXACT_MACS})") };
    let external = contents.weights.as_ref().map(|weights| {
        format!("  the weights are not counted: {} bytes in {}\n", grouped(weights.file.len()), contents.weights_name())
    });
    let width = ram.len().max(flash.len()).max(macs.len());
    [
        format!("{} for {}\n", contents.name, contents.target.name),
        format!("  RAM    {ram:>width$} bytes (arena {arena}, state {state}, stack {stack})\n"),
        format!("  flash  {flash:>width$} bytes (code {code}, constants {constants}, helpers {helpers})\n"),
        format!("  MACs   {macs:>width$}{caveat}\n"),
        external.unwrap_or_default(),
    ]
    .concat()
}
