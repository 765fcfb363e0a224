use std::path::{Path, PathBuf};

use tinsmith_bundle::{BundleFiles, Destination, File, Image, Notes, Notice, WriteError, depfile};

use crate::limits::Plan;
use crate::{Error, Options};

/// A compiled model: a static library, its C header and its JSON manifest.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub(crate) contents: tinsmith_bundle::Bundle,
    pub(crate) options: Options,
    pub(crate) plan: Plan,
    pub(crate) macs_are_exact: bool,
    pub(crate) layers: Vec<tinsmith_lower::LayerInfo>,
    /// The intermediate forms that were asked for.
    pub(crate) emitted: Vec<File>,
    pub(crate) packages: Vec<tinsmith_bundle::Package>,
    /// The second build that the package `image` takes.
    pub(crate) image: Option<Box<Bundle>>,
    /// The file that it was linked into, if it is such a build.
    pub(crate) linked: Option<Image>,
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
        self.linked.as_ref().map_or(self.contents.object.flash().total(), |image| image.file.contents.len())
    }

    /// Multiply-accumulates in one run of the model as it was read. Where the count depends on the data, a loop counts
    /// as one iteration, and a branch as its costlier side.
    pub fn macs(&self) -> u64 {
        self.contents.macs
    }

    /// Writes `libNAME.a`, `NAME.h`, `NAME.json`, `NAME.cmake`, the depfile `NAME.d`, and any external weights,
    /// intermediate forms and packages, making the folder if need be.
    ///
    /// It refuses to replace a file that the bundle was made from, or one that Tinsmith did not write, and keeps a file
    /// that was edited as `FILE.edited-N`. It removes the unedited files that only an earlier bundle of this name had,
    /// which the hidden `.NAME.stamp` lists.
    ///
    /// A failure leaves the earlier files whole, and a kill never leaves those of two builds together. It waits for any
    /// other build that is writing to the folder.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let written = self.write_with_notices(folder.as_ref());
        written.map(drop).map_err(|error| Error::other(error.advise("choose another folder")))
    }

    pub(crate) fn write_with_notices(&self, folder: &Path) -> Result<Vec<Notice>, WriteError> {
        let (name, mut files) = (&self.contents.name, self.files());
        files.push(depfile(name, folder, &self.sources));
        Destination { folder, set: &BundleFiles(name.clone()), inputs: &self.sources }.write(files, Notes::new())
    }

    pub(crate) fn files(&self) -> Vec<File> {
        let mut files = self.contents.files();
        files.extend_from_slice(&self.emitted);
        files.extend(self.packages.iter().flat_map(|package| package.files(&self.contents)));
        files.extend(self.image_file().into_iter().flat_map(|file| [file.clone(), Image::header()]));
        files
    }

    pub(crate) fn image_file(&self) -> Option<&File> {
        Some(&self.image.as_ref()?.linked.as_ref()?.file)
    }
}
