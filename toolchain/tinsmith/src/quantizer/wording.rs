//! The quantizer's findings, in words for a person.

use tinsmith_graph::Graph;
use tinsmith_quantize::{Culprit, Precision, Reason, Shortfall};

use crate::QuantizeOptions;

/// A port is told to take int16 only if that leaves this many decibels to spare.
const MARGIN: f64 = 3.0;

pub(crate) fn reason(reason: Reason) -> String {
    match reason {
        Reason::Asked => "as asked".to_owned(),
        Reason::NoIntegerForm => "it has no integer form".to_owned(),
        Reason::Range => "its values are not finite, keep growing, or are too far apart".to_owned(),
        Reason::Unmeasured => "the ranges lack it; calibrate again, with samples that reach it".to_owned(),
        Reason::Noise(precision, ratio) => format!("in {} it alone gives {ratio:.1} dB", precision.name()),
        Reason::Faster => "that is faster on this target".to_owned(),
        Reason::Saved => "as the ranges say".to_owned(),
    }
}

/// Names the output that is too noisy, what is at fault, and what would work. `has_samples` tells whether the choices
/// were searched for under these very settings.
pub(super) fn shortfall(graph: &Graph, shortfall: &Shortfall, options: &QuantizeOptions, has_samples: bool) -> String {
    let Shortfall { output, limit, culprits } = shortfall;
    let mut lines = vec![match output {
        Some((at, ratio)) => {
            let name = &graph[graph.body.outputs[*at]].name;
            format!("output {at} {name:?} has a signal-to-noise ratio of {ratio:.1} dB, and the limit is {limit} dB")
        }
        None => format!("the saved ranges show that an output would be below the limit of {limit} dB"),
    }];
    lines.extend(culprits.iter().map(|Culprit { name, precision, ratio, .. }| {
        format!("  {name} in {} alone gives {ratio:.1} dB", precision.name())
    }));

    let (ports, layers): (Vec<_>, Vec<_>) = culprits.iter().partition(|culprit| culprit.is_port);
    let wider = |port: &Culprit| {
        let suits_int16 =
            port.precision < Precision::Int16 && port.in_int16.is_some_and(|ratio| ratio >= limit + MARGIN);
        format!("--io {}={}", port.name.replace(' ', ""), if suits_int16 { "int16" } else { "float32" })
    };
    let mut remedies = Vec::from_iter(ports.into_iter().map(wider));
    let blames_layers = !layers.is_empty() || remedies.is_empty();
    let others = [
        (blames_layers && !has_samples, "--calibrate SAMPLES"),
        (blames_layers && options.precision != crate::Precision::Auto, "--precision auto"),
    ];
    remedies.extend(others.into_iter().filter(|&(helps, _)| helps).map(|(_, flag)| flag.to_owned()));
    if remedies.is_empty() {
        remedies.push("--io float32".to_owned());
    }
    lines.push(format!("use {}, or accept the loss with --min-snr", remedies.join(" ")));
    lines.join("\n")
}
