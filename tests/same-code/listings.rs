//! Lowers each case for each instruction set and goal, and writes what came of it.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tinsmith_graph::Graph;
use tinsmith_lower::{Arena, Lowered, Options};

use crate::{Result, SHARED, TARGETS, backend};

#[derive(Args)]
pub struct Arguments {
    /// What `cases` wrote
    cases: PathBuf,
    /// The folder tests/fixtures
    fixtures: PathBuf,
    output: PathBuf,
    /// Take only the cases whose names have this text
    #[arg(long, default_value = "", value_name = "TEXT")]
    only: String,
    /// Take about one build in N
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    every: u8,
    /// Compare the object files in place of the loop IR. LLVM makes that far slower
    #[arg(long)]
    objects: bool,
}

struct Case {
    name: String,
    file: PathBuf,
    targets: Vec<&'static str>,
}

/// The three goals, and then the options that change the entry points and the calls.
fn goals() -> [(&'static str, Options); 4] {
    let speed = Options { name: "model".to_owned(), cores: 1, ..Options::default() };
    let probes = Some(["before", "after"].map(str::to_owned));
    [
        ("ram", Options { arena: Arena::Small, saves_ram: true, ..speed.clone() }),
        ("flash", Options { compact_share: 1.0, ..speed.clone() }),
        ("hooks", Options { cores: 2, external_weights: true, probes, ..speed.clone() }),
        ("speed", speed),
    ]
}

pub fn write(arguments: &Arguments) -> Result {
    let backends = TARGETS.iter().map(|&target| Ok((target, backend(target)?))).collect::<Result<Vec<_>>>()?;
    let mut cases = cases(arguments)?;
    cases.retain(|case| case.name.contains(&arguments.only));
    fs::create_dir_all(&arguments.output)?;
    cases.par_iter().try_for_each(|case| {
        let graph = read(&case.file).map(tinsmith_optimize::optimize).map_err(|error| error.to_string());
        for (target, backend) in backends.iter().filter(|(target, _)| case.targets.contains(target)) {
            for (goal, options) in goals() {
                let name = format!("{}.{target}.{goal}", case.name);
                if !Sha256::digest(&name)[0].is_multiple_of(arguments.every) {
                    continue;
                }
                let lower = |graph| tinsmith_lower::lower(graph, backend.core(), &options).map_err(|it| it.to_string());
                let contents = match graph.as_ref().map_err(String::clone).and_then(lower) {
                    Err(refusal) => refusal.into_bytes(),
                    Ok(lowered) if arguments.objects => {
                        let options = tinsmith_llvm::Options { for_size: goal == "flash", ..Default::default() };
                        [backend.compile(&lowered.module, &options)?.object, lowered.weights.unwrap_or_default()]
                            .concat()
                    }
                    Ok(lowered) => listing(&lowered)?.into_bytes(),
                };
                fs::write(arguments.output.join(name), contents)?;
            }
        }
        Ok(())
    })
}

/// The loop IR, with what its text leaves out: the constants' bytes and the memory plan.
fn listing(lowered: &Lowered) -> Result<String> {
    let mut text = lowered.module.to_string();
    let constants = lowered.module.constants.iter().map(|constant| (constant.name.as_str(), &constant.bytes));
    for (name, bytes) in constants.chain(lowered.weights.iter().map(|file| ("external weights", file))) {
        writeln!(text, "{name}: {:x}", Sha256::digest(bytes))?;
    }
    let memory = &lowered.memory;
    writeln!(text, "arena {}, state {}", memory.arena_size, memory.state_size)?;
    writeln!(text, "inputs at {:?}, outputs at {:?}", memory.input_offsets, memory.output_offsets)?;
    Ok(text)
}

fn cases(arguments: &Arguments) -> Result<Vec<Case>> {
    let name = |path: &Path| path.file_stem().unwrap_or_default().display().to_string();
    let mut cases = Vec::new();
    for group in entries(&arguments.cases)? {
        let targets = Vec::from_iter(TARGETS.into_iter().filter(|&target| [SHARED, target].contains(&&*name(&group))));
        cases.extend(entries(&group)?.into_iter().map(|file| Case {
            name: name(&file),
            file,
            targets: targets.clone(),
        }));
    }
    for (format, extension) in [("tflite", "tflite"), ("onnx", "onnx"), ("stablehlo", "mlir")] {
        for folder in entries(&arguments.fixtures.join(format))? {
            let file = folder.join("model").with_extension(extension);
            if file.exists() {
                cases.push(Case { name: format!("{format}-{}", name(&folder)), file, targets: TARGETS.into() });
            }
        }
    }
    Ok(cases)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn read(file: &Path) -> Result<Graph> {
    if file.extension().is_some_and(|extension| extension == "graph") {
        return Ok(fs::read_to_string(file)?.parse()?);
    }
    let folder = file.parent().expect("a fixture is a folder");
    let dims = tinsmith_testkit::recorded::dims(folder);
    let options = tinsmith_import::Options { dims, folder: Some(folder.to_owned()), ..Default::default() };
    Ok(tinsmith_import::import_with(&fs::read(file)?, &options)?)
}
