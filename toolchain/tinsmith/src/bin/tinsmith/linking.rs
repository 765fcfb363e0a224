//! The flags that say where a library's parts go, and what goes with it.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tinsmith::{Options, Weights};
use tinsmith_bundle::Section;

#[derive(Args, PartialEq)]
pub struct Linking {
    /// Where the weights go. External ones are written to NAME.weights, whose address NAME_run_with takes [default: embedded]
    #[arg(long, value_name = "PLACE")]
    weights: Option<Place>,
    /// The section for the weights, for a linker script to place [default: .rodata.NAME.*]
    #[arg(long, value_name = "SECTION")]
    weights_section: Option<Section>,
    /// The section for the code [default: .text.NAME_*]
    #[arg(long, value_name = "SECTION")]
    code_section: Option<Section>,
    /// An object of your own to put into the archive, such as a custom operator's. Give it once for each
    #[arg(long, value_name = "FILE")]
    add_object: Vec<PathBuf>,
    /// Add debugging information, and write NAME.loops, which its lines point into
    #[arg(short = 'g', long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    debug: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Place {
    Embedded,
    External,
}

impl Linking {
    /// These flags, and the others' for any that were not given.
    pub fn or(&self, others: &Self) -> Self {
        Self {
            weights: self.weights.or(others.weights),
            weights_section: self.weights_section.clone().or(others.weights_section.clone()),
            code_section: self.code_section.clone().or(others.code_section.clone()),
            add_object: if self.add_object.is_empty() { others } else { self }.add_object.clone(),
            debug: self.debug.or(others.debug),
        }
    }

    pub fn apply(&self, options: &mut Options) {
        options.weights = match self.weights.unwrap_or(Place::Embedded) {
            Place::Embedded => Weights::Embedded,
            Place::External => Weights::External,
        };
        options.weights_section = self.weights_section.clone().map(Into::into);
        options.code_section = self.code_section.clone().map(Into::into);
        options.objects = self.add_object.clone();
        options.debug = self.debug.unwrap_or(false);
    }
}
