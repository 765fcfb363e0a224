//! The flags that describe a bundle, and what they ask of the library.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use tinsmith::{Bundle, Emit, Model, Options, Package, ReadOptions, Target, internal};
use tinsmith_board::Board;
use tinsmith_bundle::{BundleFiles, Destination, Name};

use crate::quantizing::{Quantizing, Summary};
use crate::tuning::Tuning;
use crate::{build, crash};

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

// These repeat the library's enums, so that clap is no part of its API.

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    Graph,
    Loops,
    LlvmIr,
    Asm,
}

impl From<Form> for Emit {
    fn from(form: Form) -> Self {
        match form {
            Form::Graph => Self::Graph,
            Form::Loops => Self::Loops,
            Form::LlvmIr => Self::LlvmIr,
            Form::Asm => Self::Asm,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum BuildSystem {
    Zephyr,
    EspIdf,
    Arduino,
    Platformio,
    Rust,
}

impl From<BuildSystem> for Package {
    fn from(system: BuildSystem) -> Self {
        match system {
            BuildSystem::Zephyr => Self::Zephyr,
            BuildSystem::EspIdf => Self::EspIdf,
            BuildSystem::Arduino => Self::Arduino,
            BuildSystem::Platformio => Self::PlatformIo,
            BuildSystem::Rust => Self::Rust,
        }
    }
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

    /// The files that a bundle of this model is made from, but for those that the model's own refers to.
    pub fn sources(&self, model: &Path) -> Vec<PathBuf> {
        let mut sources = internal::sources(model, &self.target);
        sources.extend(self.board.iter().flat_map(|board| board.toml_files.clone()));
        sources.extend(self.options.objects.iter().cloned());
        sources.extend(self.quantizing.sources());
        sources
    }

    /// Refuses, before any work, the files that are already known to be in the way.
    pub fn check_outputs(&self, model: &Path, folder: &Path, inputs: &[PathBuf]) -> Result<(), Box<dyn Error>> {
        let set = BundleFiles(internal::bundle_name(model, &self.options)?);
        let names = [set.required(), internal::optional_files(&set.0, &self.options)].concat();
        Destination { folder, set: &set, inputs }.check(&names).map_err(build::advise)?;
        Ok(self.quantizing.check_output(inputs)?)
    }

    pub fn compile(&self, model: &Path) -> Result<(Bundle, Option<Summary>), Box<dyn Error>> {
        crash::during(format_args!("{} for {}", model.display(), self.target.name()), || self.compile_file(model))
    }

    fn compile_file(&self, model: &Path) -> Result<(Bundle, Option<Summary>), Box<dyn Error>> {
        let (model, quantized) = self.quantizing.apply(Model::read_with(model, &self.reading)?, true)?;
        let bundle = match &self.board {
            Some(board) => internal::compile_for_board(&model, board, self.options.clone()),
            None => tinsmith::compile(&model, &self.target, &self.options),
        }?;
        Ok((bundle, quantized))
    }
}
