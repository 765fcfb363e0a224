//! `tinsmith build`, for one model or for a whole project.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{ArgGroup, Args, CommandFactory};
use tinsmith::workflow::Settings;
use tinsmith::workflow::build::{Built, build};
use tinsmith::workflow::project::{self, Build, DEFAULT_FILE, Header};
use tinsmith::workflow::text::grouped;

use super::{Command, Printout, sorted_json};
use crate::flags::{Building, SettingFlags};
use crate::{progress, summary};

#[derive(Args)]
#[command(group = ArgGroup::new("destination").args(["target", "board"]))]
pub struct Arguments {
    /// A model's file. Without one, the project's models are built, and each flag overrides the key of its name
    #[arg(requires = "destination")]
    model: Option<PathBuf>,
    #[command(flatten)]
    flags: SettingFlags<Building>,
    /// The project file [default: tinsmith.toml]
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    config: Option<PathBuf>,
    /// How many of a project's bundles to compile at once [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: Arguments) -> Printout {
    match &arguments.model {
        Some(model) => build_model(model, &arguments),
        None => build_project(&arguments),
    }
}

fn build_model(model: &Path, Arguments { flags, json, .. }: &Arguments) -> Printout {
    let (bundle, built) = build(model, &flags.settings, &progress::show)?;
    if *json {
        return Ok(sorted_json(Build { bundles: vec![built], headers: Vec::new(), packages: Vec::new() }));
    }
    let quantized = built.quantized.as_ref().map(summary::quantized).unwrap_or_default();
    Ok(quantized + &summary::sizes(&bundle) + &files_text(&built))
}

fn build_project(Arguments { flags, config, jobs, json, .. }: &Arguments) -> Printout {
    let settings = &flags.settings;
    if settings.name.is_some() {
        wrong_usage("--name needs a <MODEL>; the project file names a project's models");
    }
    if config.is_none() && !Path::new(DEFAULT_FILE).exists() {
        let problem =
            format!("there is no {DEFAULT_FILE} here; give a <MODEL>, or start a project with `tinsmith init`");
        return if *settings == Settings::default() { Err(problem.into()) } else { wrong_usage(&problem) };
    }
    let config = config.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
    let build = project::build(config, settings, *jobs, &progress::show)?;
    Ok(if *json { sorted_json(build) } else { project_text(&build) })
}

fn wrong_usage(problem: &str) -> ! {
    let mut command = Command::command();
    command.build();
    let build = command.find_subcommand_mut("build").expect("this is that command");
    build.error(ErrorKind::MissingRequiredArgument, problem).exit()
}

fn files_text(built: &Built) -> String {
    // A package is listed as its folder.
    let mut names: Vec<String> = built.files.iter().map(|name| name.split_inclusive('/').take(2).collect()).collect();
    names.dedup();
    format!("wrote {} in {}\n", names.join(", "), built.folder.display())
}

fn project_text(Build { bundles, headers, packages }: &Build) -> String {
    let width = bundles.iter().map(|built| built.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    // A model is quantized alike for each of its targets, so one summary is enough.
    let quantized = bundles.iter().filter_map(|built| Some((&built.name, built.quantized.as_ref()?)));
    for (name, quantized) in BTreeMap::from_iter(quantized) {
        text += &format!("{name}: {}", summary::quantized(quantized));
    }
    for Header { path, arena, .. } in headers {
        text += &format!("{}: a shared arena of {} bytes\n", path.display(), grouped(arena));
        for built in bundles.iter().filter(|built| path.parent() == Some(&built.folder)) {
            let [ram, flash] = [built.ram_size(), built.flash_size()].map(grouped);
            text += &format!("  {:width$}  RAM {ram:>9}  flash {flash:>9}\n", built.name);
        }
    }
    text.extend(packages.iter().map(|folder| format!("{folder}: a package that picks its target by the board\n")));
    let kept = bundles.iter().filter(|built| built.up_to_date).count();
    text + &format!("{} built, {kept} up to date\n", bundles.len() - kept)
}
