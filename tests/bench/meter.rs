//! Runs an image under the meter for `scripts/bench`, and prints what each sample cost as JSON.
//!
//! `meter TARGET IMAGE QEMU...` runs QEMU's command in the current folder. A sample is what the image does between
//! `meter_start()` and `meter_stop()`. If QEMU fails, this program ends with its status.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, slice};

use serde_json::{Value, json};
use tinsmith_cycles::{Cost, Image, Meter, Model, Span};
use tinsmith_target::Target;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode, Box<dyn Error>> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [target, image, qemu, qemu_arguments @ ..] = &arguments[..] else {
        return Err("usage: meter TARGET IMAGE QEMU...".into());
    };
    let (model, file) = (Model::of(&Target::find(target)?)?, fs::read(image)?);
    let image = Image::parse(&file)?;
    let meter = Meter::new(Path::new("."), &image, Span::Between("meter_start", "meter_stop"))?.with_misses();
    let (status, _) = meter.attach(|plugin| Command::new(qemu).args(qemu_arguments).args(plugin).status())?;
    let status = status.map_err(|cause| format!("cannot run {qemu}: {cause}"))?;
    if !status.success() {
        return Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)));
    }

    let trace = meter.trace()?;
    let (timing, functions) = (model.time(&image, &trace)?, BTreeMap::from_iter(image.functions()));
    let samples = trace.windows.iter().map(|window| {
        let costs = timing.costs(slice::from_ref(window)).flatten();
        json!({ "misses": window.misses, "functions": by_function(costs, &functions) })
    });
    println!("{}", Value::from_iter(samples));
    Ok(ExitCode::SUCCESS)
}

fn by_function(costs: impl Iterator<Item = Cost>, functions: &BTreeMap<u64, &str>) -> Value {
    let mut totals = BTreeMap::<&str, (u64, u64)>::new();
    for cost in costs {
        let name = functions.range(..=cost.address).next_back().map_or("?", |(_, name)| name);
        let (cycles, instructions) = totals.entry(name).or_default();
        *cycles += cost.cycles;
        *instructions += cost.instructions;
    }
    let row = |(name, (cycles, instructions))| json!({ "name": name, "cycles": cycles, "instructions": instructions });
    totals.into_iter().map(row).collect()
}
