//! Looks for miscompiles: compares the interpreter with the passes, with compiled code and with recorded outputs, and
//! shrinks each failure to a text test. `docs/testing.md` says how to use it.
//!
//! Only the planted faults know anything of how the compiler works. It is not shipped.

mod case;
mod host;
mod hunt;
mod loader;
mod planted;
mod quantized;
mod shrink;
mod trial;
mod unix;
mod way;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tinsmith::Target;

use case::Case;
use planted::{FAULTS, Fault};
use quantized::Outcome;
use trial::Verdict;
use unix::isolate::isolated;
use way::Way;

type Result<T = (), E = Box<dyn Error>> = std::result::Result<T, E>;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    source: Source,
    /// Also runs every Nth case on QEMU, on each board in turn. 0 is none
    #[arg(long, global = true, default_value_t = 0, value_name = "N")]
    emulate_every: u64,
    /// Takes these boards in turn, instead of them all
    #[arg(long, global = true)]
    board: Vec<String>,
    /// Where to write the shrunk failures
    #[arg(long, global = true, default_value = "target/soak")]
    failures: PathBuf,
    /// Stops after so many failures
    #[arg(long, global = true, default_value_t = 10, value_name = "N")]
    max_failures: usize,
}

#[derive(Subcommand)]
enum Source {
    /// Random graphs, such as 0..100
    Graphs {
        #[arg(value_parser = range)]
        seeds: Range<u64>,
    },
    /// Random float networks, such as 0..100, each quantized under random options
    Quantized {
        #[arg(value_parser = range)]
        seeds: Range<u64>,
    },
    /// Models with recorded outputs, from make_random_models.py or make_random_onnx.py in tests/generators
    Models {
        folder: PathBuf,
        /// Compares only the interpreter with the recordings, which is a quick check of an importer
        #[arg(long)]
        no_compile: bool,
    },
    /// Text tests, each in the way that it once failed
    Replay { files: Vec<PathBuf> },
    /// Plants each fault in turn, and fails unless a random graph or a model catches it
    Planted {
        /// Plants only the faults whose names have one of these texts
        only: Vec<String>,
        /// A folder as for `models`, for the fault that only a recording catches
        #[arg(long, value_name = "FOLDER")]
        models: Option<PathBuf>,
    },
}

fn range(text: &str) -> Result<Range<u64>, Box<dyn Error + Send + Sync>> {
    let (start, end) = text.split_once("..").ok_or("it must be a range such as 0..100")?;
    Ok(start.parse()?..end.parse()?)
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    // Sets LLVM up once, rather than in every child.
    Target::find(way::HOST)?;
    let mut soak =
        Soak { emulators: way::emulators(&arguments.board)?, arguments: &arguments, counts: BTreeMap::new() };
    match &arguments.source {
        Source::Graphs { seeds } => soak.each(seeds.clone(), Soak::graph)?,
        Source::Quantized { seeds } => soak.each(seeds.clone(), Soak::quantized)?,
        Source::Models { folder, no_compile } => {
            soak.each(numbered_folders(folder)?, |soak, (seed, folder)| soak.model(seed, &folder, *no_compile))?
        }
        Source::Replay { files } => soak.each(files, |soak, file| soak.replay(file))?,
        Source::Planted { only, models } => {
            let models = models.as_deref().map(numbered_folders).transpose()?.unwrap_or_default();
            soak.each(faults_named(only)?, |soak, fault| soak.planted(fault, &models))?
        }
    }
    for (what, count) in &soak.counts {
        println!("count {count} {what}");
    }
    Ok(if soak.failures() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn numbered_folders(parent: &Path) -> Result<BTreeMap<u64, PathBuf>> {
    let numbered = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok((entry.file_name().to_string_lossy().parse()?, entry.path()))
    };
    fs::read_dir(parent)?.map(numbered).collect()
}

fn faults_named(texts: &[String]) -> Result<Vec<&'static Fault>> {
    if let Some(text) = texts.iter().find(|&text| !FAULTS.iter().any(|fault| fault.name.contains(text))) {
        return Err(format!("no fault has `{text}` in its name").into());
    }
    Ok(FAULTS.iter().filter(|fault| texts.is_empty() || texts.iter().any(|text| fault.name.contains(text))).collect())
}

const FAILED: &str = "failed";

struct Soak<'a> {
    arguments: &'a Arguments,
    emulators: Vec<Way>,
    counts: BTreeMap<String, usize>,
}

impl Soak<'_> {
    fn each<T>(&mut self, items: impl IntoIterator<Item = T>, check: impl Fn(&mut Self, T) -> Result) -> Result {
        for item in items {
            if self.failures() < self.arguments.max_failures {
                check(self, item)?;
            }
        }
        Ok(())
    }

    fn failures(&self) -> usize {
        self.counts.get(FAILED).copied().unwrap_or(0)
    }

    fn count(&mut self, what: impl Into<String>) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    fn fail(&mut self, name: &str, problem: &str) {
        println!("FAILED {name}: {}", problem.trim());
        self.count(FAILED);
    }

    fn graph(&mut self, seed: u64) -> Result {
        self.check(&format!("graph-{seed}"), seed, Case::random(seed))
    }

    fn quantized(&mut self, seed: u64) -> Result {
        match quantized::check(seed) {
            Ok(Outcome::Refused) => self.count("were refused as too noisy"),
            Ok(Outcome::Accurate(integers)) => {
                self.count("stayed accurate when quantized");
                integers.into_iter().try_for_each(|case| self.check(&format!("quantized-{seed}"), seed, case))?;
            }
            Err(problem) => self.fail(&format!("quantized {seed}..{}", seed + 1), &problem.to_string()),
        }
        Ok(())
    }

    fn model(&mut self, seed: u64, folder: &Path, no_compile: bool) -> Result {
        let (format, read) = (case::format_in(folder), || Case::recorded(folder));
        let against_recording = || read().and_then(|(case, recorded)| trial::recording(&case, &recorded));
        match isolated(against_recording)? {
            Ok(_) if no_compile => self.count("passed in the interpreter"),
            Ok(_) => self.check(&format!("{format}-{seed}"), seed, read()?.0)?,
            Err(problem) => self.fail(&format!("{}, against its recording", folder.display()), &problem),
        }
        Ok(())
    }

    fn replay(&mut self, file: &Path) -> Result {
        let (case, way) = Case::parse(&fs::read_to_string(file)?)?;
        match isolated(|| trial::all(&case, &[way]))? {
            Ok(Verdict::Passed) => self.count("passed"),
            Ok(Verdict::TooLarge) => self.fail(&file.to_string_lossy(), "it no longer fits"),
            Err(problem) => self.fail(&file.to_string_lossy(), &problem),
        }
        Ok(())
    }

    fn planted(&mut self, fault: &Fault, models: &BTreeMap<u64, PathBuf>) -> Result {
        match hunt::first_catch(fault, models) {
            Ok(Some(catch)) => {
                println!("{}\n    {}", fault.name, catch.lines().next().unwrap_or_default());
                self.count("caught");
            }
            Ok(None) => self.fail(fault.name, "no case caught it"),
            Err(problem) => self.fail(fault.name, &problem.to_string()),
        }
        Ok(())
    }

    /// Checks a case on this computer, and for some seeds on an emulator too.
    fn check(&mut self, name: &str, seed: u64, case: Case) -> Result {
        let every = self.arguments.emulate_every;
        let emulator = (every > 0 && seed.is_multiple_of(every))
            .then(|| self.emulators[(seed / every) as usize % self.emulators.len()].clone());
        for place in [Way::on(way::HOST)].into_iter().chain(emulator) {
            let ways = place.variations(seed);
            match isolated(|| trial::all(&case, &ways))? {
                Ok(Verdict::Passed) => self.count(format!("passed on {}", place.place)),
                Ok(Verdict::TooLarge) => self.count("did not fit their board"),
                Err(problem) => return self.report(name, &case, &ways, &problem),
            }
        }
        Ok(())
    }

    fn report(&mut self, name: &str, case: &Case, ways: &[Way], problem: &str) -> Result {
        let failure = |case: &Case, way: &Way| isolated(|| trial::all(case, std::slice::from_ref(way))).ok()?.err();
        let Some(way) = ways.iter().find(|way| failure(case, way).is_some()) else {
            self.fail(name, &format!("but not a second time: {problem}"));
            return Ok(());
        };
        let small = shrink::shrink(case.clone(), &mut |candidate| failure(candidate, way).is_some());
        let path = self.arguments.failures.join(format!("{name}.graph"));
        fs::create_dir_all(&self.arguments.failures)?;
        fs::write(&path, small.text(way))?;
        self.fail(&format!("{}, on {way}", path.display()), &failure(&small, way).unwrap_or(problem.to_owned()));
        Ok(())
    }
}
