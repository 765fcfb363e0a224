//! The summaries that several commands print.

use tinsmith::Bundle;
use tinsmith::workflow::Sizes;
use tinsmith::workflow::quantize::{FloatLayer, NoiseRatio, Summary};
use tinsmith::workflow::text::{INEXACT_MACS, grouped};

use crate::table::{Align, table};

/// The sizes of a bundle, which each command that compiles one prints first.
pub fn sizes(bundle: &Bundle) -> String {
    let sizes = Sizes::of(bundle);
    let [ram, arena, state, stack] = [sizes.ram, sizes.arena, sizes.state, sizes.stack].map(grouped);
    let [flash, code, constants, helpers] = [sizes.flash, sizes.code, sizes.constants, sizes.helpers].map(grouped);
    let macs = grouped(sizes.macs);
    let caveat = if sizes.macs_exact { String::new() } else { format!(" ({INEXACT_MACS})") };
    let external = sizes
        .external_weights
        .map(|(file, bytes)| format!("  the weights are not counted: {} bytes in {file}\n", grouped(bytes)));
    let width = ram.len().max(flash.len()).max(macs.len());
    [
        format!("{} for {}\n", sizes.name, sizes.target),
        format!("  RAM    {ram:>width$} bytes (arena {arena}, state {state}, stack {stack})\n"),
        format!("  flash  {flash:>width$} bytes (code {code}, constants {constants}, helpers {helpers})\n"),
        format!("  MACs   {macs:>width$}{caveat}\n"),
        external.unwrap_or_default(),
    ]
    .concat()
}

/// What quantizing did to a model.
pub fn quantized(Summary { precision, samples, float_layers, layers, outputs }: &Summary) -> String {
    let mut text = match samples {
        0 => format!("quantized to {precision} with saved ranges\n"),
        1 => format!("quantized to {precision} on 1 sample\n"),
        count => format!("quantized to {precision} on {count} samples\n"),
    };
    for FloatLayer { name, reason } in float_layers {
        text += &format!("  {name} stays in float: {reason}\n");
    }
    for (heading, ratios) in [("each layer alone, worst first", layers), ("the whole model", outputs)] {
        let row = |NoiseRatio { name, snr_db }: &NoiseRatio| [format!("    {snr_db:5.1} dB"), name.clone()];
        if !ratios.is_empty() {
            let rows = table([Align::Right, Align::Left], &Vec::from_iter(ratios.iter().map(row)));
            text += &format!("  signal-to-noise ratio of {heading}:\n{rows}");
        }
    }
    text
}
