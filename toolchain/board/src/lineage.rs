//! Follows `extends` from a board to its bases, and merges their descriptions.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tinsmith_target::{Target, explain, nearest};
use toml::{Table, Value};

use crate::folder::Folder;

/// The version of `board.toml`.
const FORMAT: i64 = 1;

/// The keys that say what runs a board's firmware. A board has at most one.
const RUNNERS: [&str; 3] = ["qemu", "qemu-user", "stand-in"];

/// Read before the rest, so that a newer file is refused for its version and not for a new key.
#[derive(Deserialize)]
struct Version {
    format: i64,
}

#[derive(Deserialize)]
struct Base {
    extends: Option<String>,
}

/// A board's folder, then its base's, and so on.
pub(crate) struct Lineage(Vec<Folder>);

impl Lineage {
    pub fn of(folder: Folder) -> Result<Self, String> {
        let mut lineage = Self(vec![folder]);
        loop {
            let last = lineage.0.len() - 1;
            let Some(base) = base_of(&lineage.0[last]).map_err(|problem| lineage.blame(last, problem))? else {
                return Ok(lineage);
            };
            if let Some(first) = lineage.0.iter().position(|folder| folder.spelling() == base.spelling()) {
                let cycle = Vec::from_iter(lineage.0[first..].iter().chain([&base]).map(Folder::spelling));
                return Err(format!("`extends` makes a cycle: {}", cycle.join(" extends ")));
            }
            lineage.0.push(base);
        }
    }

    /// The merged description. The bases are parsed and checked first, so that a message names the file at fault.
    pub fn parse<T: DeserializeOwned>(&self, check: impl Fn(&T) -> Result<(), String>) -> Result<T, String> {
        let checked = |at: usize| {
            let parsed = parse_merged(&self.0[at..]).map_err(|cause| explain(&cause));
            parsed.and_then(|parsed| check(&parsed).map(|()| parsed)).map_err(|problem| self.blame(at, problem))
        };
        (1..self.0.len()).rev().try_for_each(|at| checked(at).map(drop))?;
        checked(0)
    }

    pub fn into_folders(self) -> Vec<Folder> {
        self.0
    }

    fn blame(&self, at: usize, problem: String) -> String {
        if at == 0 { problem } else { format!("its base {}: {problem}", self.0[at].spelling()) }
    }
}

fn base_of(folder: &Folder) -> Result<Option<Folder>, String> {
    let syntax = |cause| explain(&cause);
    let Version { format } = toml::from_slice(folder.description()).map_err(syntax)?;
    if format != FORMAT {
        return Err(format!("`format`: found {format}, but this release reads format {FORMAT}"));
    }
    let Base { extends: Some(base) } = toml::from_slice(folder.description()).map_err(syntax)? else { return Ok(None) };
    if Target::is_path(&base) {
        let read = Folder::read(Path::new(&folder.locate(&base)));
        return read.map(Some).map_err(|problem| format!("`extends`: {base}: {problem}"));
    }
    let mut builtins = Folder::builtins();
    if let Some(at) = builtins.iter().position(|folder| folder.name == base) {
        return Ok(Some(builtins.swap_remove(at)));
    }
    let known = Vec::from_iter(builtins.iter().map(|folder| &*folder.name));
    let advice = nearest(&base, known.clone()).map(|name| format!(" (the nearest is `{name}`)")).unwrap_or_default();
    let known = known.join(", ");
    Err(format!("`extends`: found `{base}`{advice}; give the path of a folder, as in ../{base}, or one of {known}"))
}

fn parse_merged<T: DeserializeOwned>(folders: &[Folder]) -> Result<T, toml::de::Error> {
    // Only an error in text has a line number.
    if let [only] = folders {
        return toml::from_slice(only.description());
    }
    let mut merged = Table::new();
    for folder in folders.iter().rev() {
        let mut own: Table = toml::from_slice(folder.description())?;
        if let Some(Value::String(target)) = own.get_mut("target") {
            *target = folder.locate(target);
        }
        if RUNNERS.iter().any(|&key| own.contains_key(key)) {
            merged.retain(|key, _| !RUNNERS.contains(&key) || own.contains_key(key));
        }
        merge(&mut merged, own);
    }
    merged.try_into()
}

/// Tables merge key by key. Any other value replaces the base's.
fn merge(base: &mut Table, own: Table) {
    for (key, value) in own {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(own)) => merge(base, own),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use tempfile::TempDir;

    use crate::{Board, Error};

    struct Boards(TempDir);

    impl Boards {
        /// Each board is a folder's name, and what follows `format` in its description.
        fn new(boards: &[(&str, &str)]) -> Self {
            let all = Self(TempDir::new().unwrap());
            for (name, keys) in boards {
                fs::create_dir(all.path(name)).unwrap();
                fs::write(all.path(name).join("board.toml"), format!("format = 1\n{keys}")).unwrap();
            }
            all
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().canonicalize().unwrap().join(name)
        }

        fn find(&self, name: &str) -> Result<Board, Error> {
            Board::find(self.path(name).to_str().unwrap())
        }
    }

    #[test]
    fn a_board_has_the_keys_and_files_that_it_does_not_replace() {
        let boards = Boards::new(&[
            ("base", "extends = 'mps3-an547'\ntarget = 'chip.toml'\nbuild.link = ['-lm']"),
            ("mine", "extends = '../base'\nmemory.ram.size = 0x8000"),
        ]);
        let sources = ["mine/b.c", "base/a.c", "base/b.c", "mine/board.toml", "base/board.toml"];
        sources[..3].iter().for_each(|name| fs::write(boards.path(name), name).unwrap());
        let (board, shipped) = (boards.find("mine").unwrap(), Board::find("mps3-an547").unwrap());

        assert_eq!((&*board.name, PathBuf::from(&board.target)), ("mine", boards.path("base/chip.toml")));
        assert_eq!((board.memory["ram"].origin, board.memory["ram"].size), (shipped.memory["ram"].origin, 0x8000));
        assert_eq!((board.compiler(), &board.build.link[..]), (shipped.compiler(), &["-lm".to_owned()][..]));
        let files = board.files();
        assert_eq!([&files["a.c"], &files["b.c"]], [b"base/a.c", b"mine/b.c"]);
        assert_eq!(files["link.ld"], shipped.files()["link.ld"]);
        assert_eq!(board.sources(), sources.map(|name| boards.path(name)));
        assert_eq!(board.toml_files, board.sources()[3..]);
    }

    #[test]
    fn a_stand_in_and_an_emulator_replace_each_other() {
        let boards = Boards::new(&[
            ("real", "extends = 'microbit'\nstand-in = 'microbit-large'"),
            ("emulated", "extends = 'pico'\nqemu = { command = ['qemu'], timer-hz = 1 }"),
        ]);
        assert!(boards.find("real").unwrap().qemu.is_none());
        assert!(boards.find("emulated").unwrap().stand_in.is_none());
    }

    #[test]
    fn a_wrong_base_is_refused() {
        let boards = Boards::new(&[
            ("a", "extends = '../b'"),
            ("b", "extends = '../a/board.toml'"),
            ("itself", "extends = '.'"),
            ("unknown", "extends = 'picco'"),
            ("absent", "extends = '../nothing'"),
            ("number", "extends = 1"),
            ("typo", "extends = 'microbit'\nqemu.timer_hz = 1"),
            ("heir", "extends = '../typo'"),
            ("empty", "extends = 'microbit'\nmemory.ram.size = 0"),
        ]);
        let [a, b, typo] = ["a", "b", "typo"].map(|name| boards.path(name).display().to_string());
        for (name, phrase) in [
            ("a", &*format!("`extends` makes a cycle: {a} extends {b} extends {a}")),
            ("itself", "`extends` makes a cycle"),
            ("unknown", "`extends`: found `picco` (the nearest is `pico`)"),
            ("absent", "`extends`: ../nothing: cannot read the folder"),
            ("number", "expected a string"),
            ("typo", "the nearest is `timer-hz`"),
            ("heir", &format!("its base {typo}: unknown field `timer_hz`")),
            ("empty", "`memory.ram`: the region is empty"),
        ] {
            let message = boards.find(name).unwrap_err().to_string();
            assert!(message.contains(phrase), "{name}: {message}");
        }
    }
}
