//! `tinsmith build`: of one model here, and of a whole project in [`crate::project`].

use std::error::Error;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde::Serialize;
use serde_json::json;
use tinsmith::{Bundle, Model, Options, ReadOptions, Target, internal};
use tinsmith_board::Board;
use tinsmith_bundle::Name;

use crate::arguments::{BuildSystem, Form, Tuning};
use crate::project::{self, Settings};
use crate::quantizing::{Quantizing, Summary};
use crate::{Outcome, json, report};

pub const DEFAULT_OUT: &str = "build";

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

// What to build. Each of these is also a key of the project file.
#[derive(Args)]
pub struct Flags {
    /// A name from `tinsmith targets`, or the path of a target file
    #[arg(long)]
    target: Option<String>,
    /// In place of --target: a board, whose memory sizes become the default limits
    #[arg(long)]
    board: Option<String>,
    /// What the files and the C identifiers start with [default: the model's stem]
    #[arg(long)]
    pub name: Option<Name>,
    /// The folder to write to [default: build/TARGET]. A project is written to DIR/TARGET
    #[arg(short, long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub tuning: Tuning,
    /// Have each layer call your NAME_before_layer and NAME_after_layer, with its tensors
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    instrument: Option<bool>,
    /// Also write these intermediate forms, separated by commas
    #[arg(long, value_name = "FORMS", value_delimiter = ',')]
    emit: Vec<Form>,
    /// Also wrap the library for these build systems, separated by commas, each in DIR/SYSTEM/NAME
    #[arg(long, value_name = "SYSTEMS", value_delimiter = ',')]
    package: Vec<BuildSystem>,
}

impl Flags {
    pub fn has_destination(&self) -> bool {
        self.target.is_some() || self.board.is_some()
    }
}

/// All that decides a bundle, but for the model.
pub struct Recipe {
    pub target: Target,
    pub options: Options,
    pub reading: ReadOptions,
    pub quantizing: Quantizing,
    pub board: Option<Board>,
}

impl Recipe {
    pub fn new(flags: &Flags) -> Result<Self, Box<dyn Error>> {
        let mut options = flags.tuning.options();
        options.name = flags.name.as_ref().map(Name::to_string);
        options.instrument = flags.instrument.unwrap_or(false);
        options.emit = flags.emit.iter().copied().map(Into::into).collect();
        options.package = flags.package.iter().copied().map(Into::into).collect();
        let board = flags.board.as_deref().map(Board::find).transpose()?;
        let (target, options) = match (&board, &flags.target) {
            (Some(board), _) => internal::configure(board, options)?,
            (None, Some(target)) => (Target::find(target)?, options),
            (None, None) => Err("there is no target; add a line such as `targets = [\"cortex-m4f\"]` at the top")?,
        };
        let (reading, quantizing) = (flags.tuning.reading.options(), flags.tuning.quantizing.clone());
        Ok(Self { target, options, reading, quantizing, board })
    }

    pub fn compile(&self, model: &Path) -> Result<(Bundle, Option<Summary>), Box<dyn Error>> {
        let (model, quantized) = self.quantizing.apply(Model::read_with(model, &self.reading)?, true)?;
        let mut bundle = match &self.board {
            Some(board) => internal::compile_for_board(&model, board, self.options.clone()),
            None => tinsmith::compile(&model, &self.target, &self.options),
        }?;
        internal::add_sources(&mut bundle, self.quantizing.sources());
        Ok((bundle, quantized))
    }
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
}

pub fn build(Build { model, flags, typed, config, jobs, json }: Build) -> Outcome {
    let Some(model) = model else { return project::build(config, &typed, jobs, json) };
    let recipe = Recipe::new(&flags)?;
    let (bundle, quantized) = recipe.compile(&model)?;
    let folder = flags.out.unwrap_or_else(|| Path::new(DEFAULT_OUT).join(recipe.target.name()));
    bundle.write(&folder).map_err(|error| format!("{error}; choose another folder with -o"))?;
    if json {
        return Ok(json::document(json!({ "bundles": [Built::new(&bundle, &folder, quantized)], "headers": [] })));
    }
    let quantized = quantized.map(|summary| summary.to_string()).unwrap_or_default();
    Ok(quantized + &report::summary(&bundle) + &report::written(&bundle, &folder))
}
