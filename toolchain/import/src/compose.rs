//! The composer that every format's importer builds with, and its compositions.

pub(crate) use tinsmith_compose::*;

use crate::error::Error;

pub(crate) type Composer = tinsmith_compose::Composer<Error>;

pub(crate) fn composer() -> Composer {
    Composer::limited(tinsmith_reference::FOLDER)
}
