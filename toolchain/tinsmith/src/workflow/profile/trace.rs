//! A profile in Chrome's Trace Event Format, which Perfetto and `chrome://tracing` show.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tinsmith_bundle::{NamedFile, Origin, WriteError, blank_seal, sealed};

use super::counting::{Measurement, flattened};
use crate::workflow::Observer;
use crate::workflow::event::warn;
use crate::{Bundle, Error};

const FORMAT: u32 = 1;

/// Refuses, before any work, a path that may not be replaced.
pub fn check(path: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
    NamedFile { path, inputs, recognise: &recognise }.check().map_err(advise)
}

pub fn write(path: &Path, inputs: &[PathBuf], trace: &str, observer: Observer) -> Result<(), Error> {
    warn(observer, NamedFile { path, inputs, recognise: &recognise }.write(&sealed(trace)).map_err(advise)?);
    Ok(())
}

fn advise(error: WriteError) -> Error {
    Error::other(error.advise("give --trace another file"))
}

fn recognise(contents: &[u8]) -> Origin {
    let trace: Value = serde_json::from_slice(contents).unwrap_or_default();
    let about = &trace["otherData"];
    Origin::marked_if(trace["traceEvents"].is_array() && about["format"].is_u64() && about["unit"] == "instructions")
}

/// The format counts microseconds, so one stands for an instruction. The steps lie end to end.
pub fn chrome_trace(bundle: &Bundle, Measurement { board, steps, .. }: &Measurement) -> String {
    let process = format!("{} on QEMU's {} (1 µs is 1 instruction)", bundle.name(), board.label());
    let mut events = vec![json!({ "ph": "M", "name": "process_name", "pid": 1, "args": { "name": process } })];
    let (layers, mut now) = (flattened(&bundle.layers), 0);
    for step in steps {
        let layer = step.layer.map(|number| layers[number]);
        let instructions = step.time.instructions.unwrap_or(0);
        events.push(json!({
            "ph": "X",
            "name": layer.map_or("move".to_owned(), |layer| layer.origin.to_string()),
            "cat": layer.map_or("move", |layer| layer.kernel),
            "ts": now,
            "dur": instructions,
            "pid": 1,
            "tid": 1,
            "args": { "layer": step.layer, "instructions": instructions, "cycles": step.time.cycles },
        }));
        now += instructions;
    }
    let about = json!({ "format": FORMAT, "unit": "instructions", "seal": blank_seal() });
    format!("{}\n", json!({ "traceEvents": events, "otherData": about }))
}
