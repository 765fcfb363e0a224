//! A file in memory.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// A relative path, with `/` after each folder.
    pub name: String,
    pub contents: Vec<u8>,
    pub is_executable: bool,
}

impl File {
    pub fn new(name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), contents: contents.into(), is_executable: false }
    }

    pub(crate) fn within(self, folder: &str) -> Self {
        Self { name: format!("{folder}/{}", self.name), ..self }
    }
}
