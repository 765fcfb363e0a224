//! The summaries that several commands print.

use std::collections::BTreeMap;

use tinsmith::Bundle;
use tinsmith::workflow::quantize::{NoiseRatio, RaisedLayer, Summary};
use tinsmith::workflow::text::{INEXACT_MACS, grouped};
use tinsmith::workflow::{Hop, Sizes};

use crate::table::{Align, table};

/// A summary lists this many of the noisiest layers. Its JSON has all.
const LISTED_LAYERS: usize = 12;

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
    let fast = sizes.fast.map(|(size, _)| format!("fast {}, ", grouped(size))).unwrap_or_default();
    let fast_share = sizes.fast.map(|(_, share)| {
        format!("  the fast area takes about {:.0}% of the accesses to itself and the arena\n", 100.0 * share)
    });
    let image = sizes.image.map(|(file, bytes, ram)| {
        format!("  as an image: {} bytes in {file}, which needs {} bytes of RAM\n", grouped(bytes), grouped(ram))
    });
    let width = ram.len().max(flash.len()).max(macs.len());
    [
        format!("{} for {}\n", sizes.name, sizes.target),
        format!("  RAM    {ram:>width$} bytes (arena {arena}, {fast}state {state}, stack {stack})\n"),
        format!("  flash  {flash:>width$} bytes (code {code}, constants {constants}, helpers {helpers})\n"),
        format!("  MACs   {macs:>width$}{caveat}\n"),
        external.unwrap_or_default(),
        fast_share.unwrap_or_default(),
        sizes.hop.as_ref().map(hop).unwrap_or_default(),
        image.unwrap_or_default(),
    ]
    .concat()
}

/// What a sliding window reuses, and what stops it from reusing more.
fn hop(Hop { rows, window, inputs, macs, reusing, stops }: &Hop) -> String {
    let inputs = Vec::from_iter(inputs.iter().map(|input| format!("input {input}"))).join(" and ");
    let mut lines =
        vec![format!("  each run takes {rows} of the {window} rows of {inputs}, and does {} MACs", grouped(*macs))];
    let mut list = |all: Vec<String>| {
        lines.extend(all.iter().take(LISTED_LAYERS).map(|line| format!("    {line}")));
        lines.extend(
            (all.len() > LISTED_LAYERS)
                .then(|| format!("    and {} more, which the manifest lists", all.len() - LISTED_LAYERS)),
        );
    };
    list(
        reusing
            .iter()
            .map(|each| format!("{} computes {} of its {} rows", each.name, each.computed_rows, each.rows))
            .collect(),
    );
    list(
        stops
            .iter()
            .map(|each| format!("{} is computed whole, with all that follows it: {}", each.name, each.reason))
            .collect(),
    );
    lines.join("\n") + "\n"
}

/// What quantizing did to a model.
pub fn quantized(summary: &Summary) -> String {
    let Summary { integers, samples, min_snr_db, float_layers, raised_layers, layers, outputs, .. } = summary;
    let source = if *samples == 0 { "with saved ranges".to_owned() } else { format!("on {samples} samples") };
    let mut text = match &integers[..] {
        [] => format!("left in float, {source}\n"),
        [only] => format!("quantized to {only} {source}\n"),
        [coarser @ .., last] => format!("quantized to {} and {last} {source}\n", coarser.join(", ")),
    };
    text += &(raised(raised_layers, "is raised to") + &raised(float_layers, "stays in"));
    let listed = &layers[..layers.len().min(LISTED_LAYERS)];
    let headings = [
        "with only this layer in integers, worst first".to_owned(),
        format!("of the whole model, which must reach {min_snr_db} dB"),
    ];
    for (heading, ratios) in headings.iter().zip([listed, outputs]) {
        let row = |NoiseRatio { name, snr_db }: &NoiseRatio| [format!("    {snr_db:5.1} dB"), name.clone()];
        if !ratios.is_empty() {
            let rows = table([Align::Right, Align::Left], &Vec::from_iter(ratios.iter().map(row)));
            text += &format!("  signal-to-noise ratio {heading}:\n{rows}");
        }
    }
    if outputs.is_empty() {
        text += "  the ranges do not say how noisy these settings are; `verify --input SAMPLES` measures that\n";
    }
    text
}

/// A line for each layer. Many that are only faster so get one line together.
fn raised(layers: &[RaisedLayer], verb: &str) -> String {
    let for_speed = layers.iter().filter(|layer| layer.is_for_speed).count();
    let is_listed = |layer: &&RaisedLayer| !layer.is_for_speed || for_speed <= LISTED_LAYERS;
    let line =
        |RaisedLayer { name, precision, reason, .. }: &RaisedLayer| format!("  {name} {verb} {precision}: {reason}\n");
    let mut text: String = layers.iter().filter(is_listed).map(line).collect();
    let mut others = BTreeMap::<_, usize>::new();
    layers
        .iter()
        .filter(|layer| !is_listed(layer))
        .for_each(|layer| *others.entry((layer.precision, &layer.reason)).or_default() += 1);
    for ((precision, reason), count) in others {
        text += &format!("  each of {count} other layers {verb} {precision}: {reason}\n");
    }
    text
}
