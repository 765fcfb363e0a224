//! Lays out what `verify` found, for a person.

use tinsmith::workflow::text::grouped;
use tinsmith::workflow::verify::{
    Accuracy, Comparison, Difference, FaultCount, Fidelity, NotFinite, Reading, Stack, StatusDifference, Verdict,
    describe_status,
};

pub fn verdict(verdict: &Verdict) -> String {
    let mut text = heading(verdict);
    for (label, lines) in findings(verdict) {
        // Only a finding's first line has its label.
        for (index, line) in lines.iter().enumerate() {
            text += &format!("  {:14}{line}\n", if index == 0 { label } else { "" });
        }
    }
    text + if verdict.passed { "passed\n" } else { "FAILED\n" }
}

fn heading(Verdict { samples, board, stand_in, sequence, seed, .. }: &Verdict) -> String {
    let board = stand_in.as_ref().unwrap_or(board);
    let noun = if *samples == 1 { "sample" } else { "samples" };
    let order = match sequence.filter(|_| *samples > 1) {
        Some(true) => ", as one sequence",
        Some(false) => ", each after a reset",
        None => "",
    };
    match seed {
        Some(seed) => format!("{samples} random {noun} (seed {seed}) on {board}{order}\n"),
        None => format!("{samples} {noun} on {board}{order}\n"),
    }
}

/// Returns the label and the lines of each finding.
fn findings(verdict: &Verdict) -> Vec<(&'static str, Vec<String>)> {
    let Verdict { samples, coverage, stack: Stack { used, bound }, .. } = verdict;
    let mut findings = Vec::new();
    for FaultCount { status, samples: count } in &coverage.faults {
        let line = format!("{count} of {samples} in the interpreter, with {}", describe_status(*status));
        findings.push(("no outputs", vec![line]));
    }
    for &NotFinite { output, percent, derived } in &coverage.not_finite {
        let what = format!("{}output {output}", if derived { "the floats behind " } else { "" });
        // Rounding must suggest neither none nor all.
        let percent = percent.clamp(0.1, 99.9);
        findings.push(if coverage.outputs_never_finite.contains(&output) {
            ("never finite", vec![what])
        } else {
            ("not finite", vec![format!("{percent:.1}% of {what}, so that much was not tested")])
        });
    }
    findings.push(("interpreter", comparison(verdict, &verdict.interpreter)));
    findings.extend(verdict.expected.as_ref().map(|expected| ("expected", comparison(verdict, expected))));
    findings.extend(verdict.suspect_place().map(|place| ("first differs", vec![place])));
    findings.extend(verdict.float_model.as_ref().map(|found| ("float model", fidelity(found))));
    findings.extend(verdict.accuracy.as_ref().map(|found| ("accuracy", accuracy(found))));
    findings.push(("stack", vec![format!("{used} bytes used, and the header allows for {bound}")]));
    if let Some(count) = verdict.instructions {
        findings.push(("instructions", vec![format!("up to {}, counted on QEMU", grouped(count))]));
    }
    findings
}

fn comparison(Verdict { samples, coverage, .. }: &Verdict, comparison: &Comparison) -> Vec<String> {
    let Comparison { differing_samples, largest_distance, first, first_status, .. } = comparison;
    let summary = match differing_samples {
        0 if coverage.compared_samples == 0 => "there was no output to compare".to_owned(),
        0 if *largest_distance == 0.0 => "every output is equal".to_owned(),
        0 => format!("every output is within {largest_distance}"),
        _ if first.is_none() => format!("{differing_samples} of {samples} differ"),
        _ => format!("{differing_samples} of {samples} differ, by up to {largest_distance}"),
    };
    let status = first_status.as_ref().map(|StatusDifference { sample, got, expected }| {
        format!("sample {sample}: {}, and not {}", describe_status(*got), describe_status(*expected))
    });
    [Some(summary), first.as_ref().map(difference), status].into_iter().flatten().collect()
}

fn difference(difference: &Difference) -> String {
    let Difference { sample, output, name, differing_elements, elements, element, got, expected } = difference;
    format!(
        "sample {sample}, output {output} {name:?}: {differing_elements} of {elements} elements; \
         element {element} is {got}, not {expected}"
    )
}

fn fidelity(Fidelity { outputs, minimum_db }: &Fidelity) -> Vec<String> {
    let verdict =
        minimum_db.map_or("too few samples to judge by".to_owned(), |minimum| format!("{minimum} dB would pass"));
    outputs
        .iter()
        .map(|output| format!("{} has a signal-to-noise ratio of {:.1} dB; {verdict}", output.name, output.snr_db))
        .collect()
}

/// Gives the accuracy, and explains how the classes were read.
fn accuracy(accuracy: &Accuracy) -> Vec<String> {
    let &Accuracy { correct, total, percent, output, reading, threshold, ties, unanswered, .. } = accuracy;
    let above = threshold.map(|threshold| format!(", which means class 1 above {threshold}")).unwrap_or_default();
    let what = match reading {
        Reading::LargestScore => "a score for each class",
        Reading::Class => "the class itself",
        Reading::Logit => "a logit",
        Reading::Probability => "a probability",
        Reading::Score => "a score",
    };
    let lines = [
        Some(format!("{percent:.2}% ({correct} of {total})")),
        Some(format!("output {output} is read as {what}{above}")),
        (ties > 0).then(|| format!("{ties} tied, and the lower class was taken")),
        (unanswered > 0).then(|| format!("{unanswered} had a NaN or a fault, which counts as wrong")),
    ];
    lines.into_iter().flatten().collect()
}
