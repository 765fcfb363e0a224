//! A file in memory.

use crate::{blank_seal, has_banner, sealed};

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

    /// Seals a text file with a comment, after its banner or else at its end. JSON must hold a blank seal already.
    pub fn sealed(mut self) -> Self {
        let seal = blank_seal();
        let comment = match self.name.rsplit('.').next() {
            Some("json") => String::new(),
            Some("h" | "s") => format!("/* {seal} */\n"),
            Some("rs" | "loops") => format!("// {seal}\n"),
            Some("ll") => format!("; {seal}\n"),
            _ => format!("# {seal}\n"),
        };
        self.contents.extend(self.contents.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
        // An intermediate form has no banner, and a debugger needs its lines to keep their numbers.
        let first_line = self.contents.iter().position(|&byte| byte == b'\n').map(|end| &self.contents[..=end]);
        let place = first_line.filter(|line| has_banner(line)).map_or(self.contents.len(), <[u8]>::len);
        self.contents.splice(place..place, comment.bytes());
        Self { contents: sealed(self.contents), ..self }
    }

    pub(crate) fn within(self, folder: &str) -> Self {
        Self { name: format!("{folder}/{}", self.name), ..self }
    }
}
