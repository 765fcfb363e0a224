use tinsmith_llvm::Backend;

use crate::Error;

/// A processor and an ABI that libraries can be compiled for.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) file: tinsmith_target::Target,
    pub(crate) backend: Backend,
}

impl Target {
    /// Takes the name of a shipped target, or the path of a target file.
    pub fn find(name_or_path: &str) -> Result<Self, Error> {
        Self::new(tinsmith_target::Target::find(name_or_path).map_err(Error::other)?)
    }

    /// The shipped targets that the installed LLVM can compile for, in the order of their names.
    pub fn builtins() -> Vec<Self> {
        tinsmith_target::Target::builtins().into_iter().filter_map(|file| Self::new(file).ok()).collect()
    }

    pub(crate) fn new(file: tinsmith_target::Target) -> Result<Self, Error> {
        Ok(Self { backend: Backend::new(&file).map_err(Error::other)?, file })
    }

    /// The stem of its file.
    pub fn name(&self) -> &str {
        &self.file.name
    }

    /// One line, for a person.
    pub fn description(&self) -> &str {
        &self.file.description
    }

    /// All that a bundle takes from a target: its file, and what the installed LLVM makes of it on this machine.
    pub(crate) fn identity(&self) -> String {
        let file = tinsmith_target::Target { origin: String::new(), ..self.file.clone() };
        format!("{file:?} {}", self.backend.identity())
    }

    /// Its file, unless it is a shipped one.
    pub(crate) fn path(&self) -> Option<std::path::PathBuf> {
        tinsmith_target::Target::is_path(&self.file.origin).then(|| (&self.file.origin).into())
    }
}
