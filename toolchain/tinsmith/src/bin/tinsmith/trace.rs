//! A profile in Chrome's Trace Event Format, which Perfetto and `chrome://tracing` show.

use serde_json::json;
use tinsmith::{Bundle, internal};

use crate::counting::Measurement;

const FORMAT: u32 = 1;

/// The format counts microseconds, so one stands for an instruction. The steps lie end to end.
pub fn chrome_trace(bundle: &Bundle, Measurement { board, profile, .. }: &Measurement) -> String {
    let process = format!("{} on QEMU's {} (1 µs is 1 instruction)", bundle.name(), board.label());
    let mut events = vec![json!({ "ph": "M", "name": "process_name", "pid": 1, "args": { "name": process } })];
    let mut now = 0;
    for step in &profile.steps {
        let layer = step.layer.map(|index| &internal::layers(bundle)[index]);
        events.push(json!({
            "ph": "X",
            "name": layer.map_or("move", |layer| &layer.origin),
            "cat": layer.map_or("move", |layer| layer.kernel),
            "ts": now,
            "dur": step.instructions,
            "pid": 1,
            "tid": 1,
            "args": { "layer": step.layer, "instructions": step.instructions },
        }));
        now += step.instructions;
    }
    format!("{}\n", json!({ "traceEvents": events, "otherData": { "format": FORMAT, "unit": "instructions" } }))
}
