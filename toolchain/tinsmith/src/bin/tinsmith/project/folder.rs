//! What a project keeps in each of its folders besides bundles: its header, and nothing that it no longer has.

use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_bundle::{BundleFiles, Destination, File, Name, Origin, OutputSet, Stamp, WriteError, has_banner};

use super::file::Project;
use super::stamp;
use crate::terminal;

const KEY_END: &str = ".project";

/// The header of the project with this name.
struct Header(Name);

impl OutputSet for Header {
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
        self.destination(&Header(name.clone())).check(&[format!("{name}.h")])
    }

    pub fn write_header(&self, header: File) -> Result<(), WriteError> {
        let set = Header(self.project.name.clone());
        // Left alone, the header gives Make no reason to compile what includes it.
        if fs::read(self.path.join(&header.name)).is_ok_and(|old| old == header.contents)
            && Stamp::read(self.path, &set.key()).is_some()
        {
            return Ok(());
        }
        let notes = stamp::project_notes(&self.project.path, self.path);
        self.destination(&set).write(vec![header], notes).map(terminal::warn)
    }

    /// Removes the bundles of models that have left the project, and its header under an earlier name.
    pub fn remove_departed(&self) -> Result<(), WriteError> {
        let Project { path, name: project, models } = self.project;
        for key in stamp::keys_of(path, self.path) {
            let notices = match (key.strip_suffix(KEY_END).map(str::parse::<Name>), key.parse::<Name>()) {
                (Some(Ok(name)), _) if name != *project => self.destination(&Header(name)).remove()?,
                (_, Ok(name)) if models.iter().all(|model| model.name != name) => {
                    self.destination(&BundleFiles(name)).remove()?
                }
                _ => continue,
            };
            terminal::warn(notices);
        }
        Ok(())
    }

    fn destination<'a>(&'a self, set: &'a dyn OutputSet) -> Destination<'a> {
        Destination { folder: self.path, set, inputs: self.inputs }
    }
}
