//! The choices that a model's file leaves to the user.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::error::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The values of the model's symbolic sizes, by name.
    pub dims: BTreeMap<String, usize>,
    /// Which of a model's entry points to take.
    pub signature: Option<String>,
    /// The C function for each custom operator.
    pub custom_ops: BTreeMap<String, String>,
    /// Outputs to keep in the state, each with the input that takes it in the next run, by name or by position.
    pub carries: Vec<(String, String)>,
    /// The model's folder, in which the files that it refers to are found.
    pub folder: Option<PathBuf>,
}

impl Options {
    /// Refuses a `--dim` for a size that the model does not have, which is most likely misspelt.
    pub(crate) fn check_dims(&self, known: &[String]) -> Result<()> {
        let Some(name) = self.dims.keys().find(|name| !known.contains(name)) else { return Ok(()) };
        let problem = match known {
            [] => "the model has no open size".to_owned(),
            _ => format!("the model has no such size; its open sizes are {}", known.join(", ")),
        };
        Err(Error::Invalid { place: format!("--dim {name}").into(), problem })
    }
}
