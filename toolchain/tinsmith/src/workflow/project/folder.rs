//! Writes a project's header into each of its folders, and removes what the project no longer builds.

use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_bundle::{
    BundleFiles, Destination, File, Name, Origin, OutputSet, SharedArena, Stamp, WriteError, has_banner,
};

use super::file::Project;
use super::{Header, stamp};
use crate::workflow::Observer;
use crate::workflow::event::warn;

const KEY_END: &str = ".project";

/// The header of the project with this name.
struct HeaderFile(Name);

impl OutputSet for HeaderFile {
    fn key(&self) -> String {
        format!("{}{KEY_END}", self.0)
    }

    fn recognise(&self, _: &Path, _: &str, contents: &[u8]) -> Origin {
        Origin::marked_if(has_banner(contents))
    }
}

pub struct ProjectFolder<'a> {
    pub project: &'a Project,
    pub path: &'a Path,
    /// The files that any of the project's bundles is made from.
    pub inputs: &'a [PathBuf],
}

impl ProjectFolder<'_> {
    pub fn check_header(&self) -> Result<(), WriteError> {
        let name = &self.project.name;
        self.destination(&HeaderFile(name.clone())).check(&[format!("{name}.h")])
    }

    /// Writes the header and removes stale outputs, once every bundle has been built.
    pub fn finish(&self, arena: &SharedArena, observer: Observer) -> Result<Header, WriteError> {
        let file = arena.header(&self.project.name);
        let path = self.path.join(&file.name);
        self.write_header(file, observer)?;
        self.remove_stale(observer)?;
        Ok(Header { path, arena: arena.size(), align: arena.align() })
    }

    fn write_header(&self, header: File, observer: Observer) -> Result<(), WriteError> {
        let set = HeaderFile(self.project.name.clone());
        // An unchanged header keeps its time, so that Make does not recompile what includes it.
        if fs::read(self.path.join(&header.name)).is_ok_and(|old| old == header.contents)
            && Stamp::read(self.path, &set.key()).is_some()
        {
            return Ok(());
        }
        let notes = stamp::project_notes(&self.project.path, self.path);
        warn(observer, self.destination(&set).write(vec![header], notes)?);
        Ok(())
    }

    /// Removes the bundles of models that have left the project, and its header under an earlier name.
    fn remove_stale(&self, observer: Observer) -> Result<(), WriteError> {
        let Project { path, name: project, models } = self.project;
        for key in stamp::keys_of(path, self.path) {
            let notices = match (key.strip_suffix(KEY_END).map(str::parse::<Name>), key.parse::<Name>()) {
                (Some(Ok(name)), _) if name != *project => self.destination(&HeaderFile(name)).remove()?,
                (_, Ok(name)) if models.iter().all(|model| model.name != name) => {
                    self.destination(&BundleFiles(name)).remove()?
                }
                _ => continue,
            };
            warn(observer, notices);
        }
        Ok(())
    }

    fn destination<'a>(&'a self, set: &'a dyn OutputSet) -> Destination<'a> {
        Destination { folder: self.path, set, inputs: self.inputs }
    }
}
