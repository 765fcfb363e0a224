//! AArch64 cores, by llvm-mca. A stretch costs what one more iteration would add if it ran in a loop.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::thread;

use super::Listing;
use crate::Error;
use crate::disassembler::Instruction;
use crate::trace::Transition;

const PROGRAM: &str = "llvm-mca-22";

// LLVM's tables for these two cores are poor, so each takes those of a close relative.
pub const CORTEX_A53: &[&str] = &["-mcpu=cortex-a55"];
pub const CORTEX_A76: &[&str] = &["-mcpu=neoverse-n1", "-dispatch=4"];

/// A stretch of fewer instructions is timed over several iterations.
const SHORTEST: usize = 64;
/// At most this many instructions fill the pipeline first.
const WARM_UP: usize = 256;

/// Times each transition by its own stretch alone. `core` is llvm-mca's arguments.
pub fn estimate(core: &[&str], transitions: &[Transition], listing: &Listing) -> Result<Vec<f64>, Error> {
    let stretches = Vec::from_iter(listing);
    let totals = total_cycles(core, &String::from_iter(stretches.iter().map(|(_, code)| regions(code))))?;
    if totals.len() != 2 * stretches.len() {
        return Err(Error::Mca(format!("it timed {} of {} regions", totals.len(), 2 * stretches.len())));
    }
    let mut cycles = HashMap::new();
    for ((stretch, code), [warm_up, whole]) in stretches.into_iter().zip(totals.as_chunks().0) {
        cycles.insert(stretch, ((whole - warm_up) / iterations(code) as f64).max(1.0));
    }
    Ok(transitions.iter().map(|transition| cycles[&transition.stretch]).collect())
}

fn iterations(code: &[Instruction]) -> usize {
    1 + SHORTEST / code.len()
}

/// A warm-up that ends as the code does, and then the same warm-up followed by the iterations.
fn regions(code: &[Instruction]) -> String {
    let line = |Instruction { mnemonic, operands, .. }: &Instruction| match &**mnemonic {
        // llvm-mca would charge a call 100 cycles.
        "bl" => format!("b {operands}\n"),
        "blr" => format!("br {operands}\n"),
        _ => format!("{mnemonic} {operands}\n"),
    };
    let lines = Vec::from_iter(code.iter().cycle().take(iterations(code) * code.len()).map(line));
    let (warm_up, all) = (lines[lines.len().saturating_sub(WARM_UP)..].concat(), lines.concat());
    format!("# LLVM-MCA-BEGIN\n{warm_up}# LLVM-MCA-END\n# LLVM-MCA-BEGIN\n{warm_up}{all}# LLVM-MCA-END\n")
}

/// The cycles of each region in the source.
fn total_cycles(core: &[&str], source: &str) -> Result<Vec<f64>, Error> {
    let mut command = Command::new(PROGRAM);
    command.arg("-mtriple=aarch64").args(core).args(["-iterations=1", "-all-views=false", "-summary-view"]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Error::NoMca(PROGRAM),
        _ => Error::Mca(cause.to_string()),
    })?;
    let mut input = child.stdin.take().expect("it is piped");
    let output = thread::scope(|scope| {
        // A write fails only if the program has ended, which its status shows.
        scope.spawn(move || input.write_all(source.as_bytes()));
        child.wait_with_output()
    });
    let output = output.map_err(|cause| Error::Mca(cause.to_string()))?;

    let complaints = String::from_utf8_lossy(&output.stderr);
    match complaints.lines().find(|line| line.contains("error")) {
        Some(error) => Err(Error::Mca(error.to_owned())),
        None if !output.status.success() => Err(Error::Mca(output.status.to_string())),
        None => {
            let total = |line: &str| line.strip_prefix("Total Cycles:")?.trim().parse::<f64>().ok();
            Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(total).collect())
        }
    }
}
