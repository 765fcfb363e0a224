use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use tinsmith_graph::Fault;

use crate::limits::Shortfall;

/// Why a request was refused or failed. Its text is a whole message for a person, and its wording may change.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Kind>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Kind {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}: {problem}", model.display())]
    Refused { model: PathBuf, problem: String },
    #[error("{}: {shortfall}", model.display())]
    OverLimit { model: PathBuf, shortfall: Shortfall },
    #[error("{}: --max-step is {asked}, but must be at least {least} for this model, since some of its work cannot be divided", model.display())]
    StepTooShort { model: PathBuf, asked: u64, least: u64 },
    #[error("{}: internal error in the stage `{stage}`; please report it: {problem}", model.display())]
    Internal { model: PathBuf, stage: &'static str, problem: String },
    #[error("{name}_run returned {}: {fault}", fault.status())]
    Run { name: String, fault: Fault },
    /// Another crate's message, which names its own subject.
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn other(error: impl Display) -> Self {
        Kind::Other(error.to_string()).into()
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        if let Kind::Run { fault, .. } = *self.0 { Some(fault) } else { None }
    }

    pub(crate) fn least_step(&self) -> Option<u64> {
        if let Kind::StepTooShort { least, .. } = *self.0 { Some(least) } else { None }
    }

    /// Says that a limit was missed by the model's image, and not by its library.
    pub(crate) fn of_image(mut self) -> Self {
        if let Kind::OverLimit { model, .. } | Kind::StepTooShort { model, .. } = &mut *self.0 {
            model.as_mut_os_string().push(", as an image");
        }
        self
    }

    pub(crate) fn is_over_limit(&self) -> bool {
        matches!(*self.0, Kind::OverLimit { .. })
    }
}

impl From<Kind> for Error {
    fn from(kind: Kind) -> Self {
        Self(Box::new(kind))
    }
}
