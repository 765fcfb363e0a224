//! `tinsmith build`: of one model here, and of a whole project in [`crate::project`].

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde::Serialize;
use serde_json::json;
use tinsmith::{Bundle, internal};
use tinsmith_bundle::WriteError;

use crate::project::{self, Settings};
use crate::quantizing::Summary;
use crate::recipe::{Flags, Recipe};
use crate::{Outcome, json, summary, terminal};

pub const DEFAULT_OUT: &str = "build";

/// The remedy when a folder cannot be written to.
pub fn advise(error: WriteError) -> String {
    error.advise("choose another folder with -o")
}

#[derive(Args)]
#[command(group = ArgGroup::new("destination").args(["target", "board"]))]
pub struct Build {
    /// A model's file. Without one, the project's models are built, and each flag overrides the key of its name
    #[arg(requires = "destination")]
    model: Option<PathBuf>,
    // Before `flags`, which takes the values out of clap's matches.
    #[command(flatten)]
    typed: Settings,
    #[command(flatten)]
    flags: Flags,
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

/// A bundle that is on the disk, as `--json` gives it.
#[derive(Serialize)]
pub struct Built {
    #[serde(flatten)]
    pub manifest: serde_json::Value,
    #[serde(serialize_with = "json::path")]
    pub folder: PathBuf,
    pub files: Vec<String>,
    pub up_to_date: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantized: Option<Summary>,
}

impl Built {
    pub fn new(bundle: &Bundle, folder: &Path, quantized: Option<Summary>) -> Self {
        let files = internal::files(bundle).into_iter().map(|file| file.name);
        let files = files.chain([format!("{}.d", bundle.name())]).collect();
        Self { manifest: json::manifest(bundle), folder: folder.to_owned(), files, up_to_date: false, quantized }
    }

    fn written(&self) -> String {
        // A package counts as its folder.
        let mut names: Vec<String> =
            self.files.iter().map(|name| name.split_inclusive('/').take(2).collect()).collect();
        names.dedup();
        format!("wrote {} in {}\n", names.join(", "), self.folder.display())
    }
}

pub fn build(Build { model, flags, typed, config, jobs, json }: Build) -> Outcome {
    let Some(model) = model else { return project::build(config, &typed, jobs, json) };
    let recipe = Recipe::new(&flags)?;
    let folder = flags.out.unwrap_or_else(|| Path::new(DEFAULT_OUT).join(recipe.target.name()));
    let inputs = recipe.sources(&model);
    recipe.check_outputs(&model, &folder, &inputs)?;
    let (bundle, quantized) = recipe.compile(&model)?;
    terminal::warn(internal::write(&bundle, &folder).map_err(advise)?);
    let built = Built::new(&bundle, &folder, quantized);
    if json {
        return Ok(json::document(json!({ "bundles": [built], "headers": [] })));
    }
    let quantized = built.quantized.as_ref().map(|summary| summary.to_string()).unwrap_or_default();
    Ok(quantized + &summary::text(&bundle) + &built.written())
}
