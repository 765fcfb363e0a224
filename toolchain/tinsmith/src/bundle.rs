use std::path::{Path, PathBuf};

use tinsmith_bundle::{File, depfile, write_files};

use crate::limits::Plan;
use crate::{Error, Options};

/// A compiled model: a static library, its C header and its JSON manifest.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub(crate) contents: tinsmith_bundle::Bundle,
    pub(crate) options: Options,
    pub(crate) plan: Plan,
    pub(crate) layers: Vec<tinsmith_lower::Layer>,
    /// The intermediate forms that were asked for.
    pub(crate) emitted: Vec<File>,
    pub(crate) packages: Vec<tinsmith_bundle::Package>,
    /// The files that it was made from, for the depfile.
    pub(crate) sources: Vec<PathBuf>,
}

impl Bundle {
    /// The C identifier that starts its files' names and all its symbols.
    pub fn name(&self) -> &str {
        self.contents.name.as_str()
    }

    /// Bytes of arena, state and stack together.
    pub fn ram_size(&self) -> usize {
        self.contents.memory.total()
    }

    /// Bytes of code and constants, with an allowance for the helper routines that they pull in.
    pub fn flash_size(&self) -> usize {
        self.contents.object.flash().total()
    }

    /// Multiply-accumulates in one run of the model as it was read.
    pub fn macs(&self) -> u64 {
        self.contents.macs
    }

    /// Writes `libNAME.a`, `NAME.h`, `NAME.json`, `NAME.cmake`, the depfile `NAME.d`, and any external weights,
    /// intermediate forms and packages, making the folder if need be.
    ///
    /// A failure leaves the earlier files whole, and a kill never leaves those of two builds together. It waits for any
    /// other build that is writing to the folder, and refuses to replace a file that the bundle was made from.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let (folder, mut files) = (folder.as_ref(), self.files());
        files.push(depfile(&self.contents.name, folder, &self.sources));
        files.iter().try_for_each(|file| self.check_not_source(&folder.join(&file.name)))?;
        write_files(folder, &files).map_err(Error::other)
    }

    pub(crate) fn check_not_source(&self, output: &Path) -> Result<(), Error> {
        let Ok(real) = output.canonicalize() else { return Ok(()) };
        if self.sources.iter().any(|source| source.canonicalize().is_ok_and(|source| source == real)) {
            return Err(Error::other(format!("{} is an input of this build, so it is not replaced", output.display())));
        }
        Ok(())
    }

    pub(crate) fn files(&self) -> Vec<File> {
        let mut files = self.contents.files();
        files.extend_from_slice(&self.emitted);
        files.extend(self.packages.iter().flat_map(|package| package.files(&self.contents)));
        files
    }
}
