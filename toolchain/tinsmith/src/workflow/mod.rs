//! The work behind each command of `tinsmith`. Not public API yet: it may change in any release.
//!
//! A workflow is a function that takes plain options and returns facts, which serialise as the command's JSON. It never
//! prints and never ends the process: it passes warnings and progress to an [`Observer`]. Options are spelt as the
//! command's flags, and messages name them as flags.

pub mod build;
pub mod costs;
pub(crate) mod emulation;
mod event;
mod finite;
pub mod firmware;
pub mod inspect;
pub mod json;
pub mod listing;
mod numbers;
mod oracle;
pub mod profile;
pub mod project;
pub mod quantize;
mod random_samples;
mod recipe;
pub mod report;
pub mod run;
mod samples;
pub mod session;
pub mod settings;
mod sizes;
mod subject;
pub mod text;
pub mod verify;

pub use self::emulation::DEFAULT_TIME_LIMIT_SECONDS;
pub use self::event::{Event, Observer};
pub use self::numbers::percent;
pub use self::settings::Settings;
pub use self::sizes::{Hop, Sizes};
pub use self::subject::Subject;
