//! The descriptions in `boards/`.

use std::collections::BTreeMap;

use include_dir::{Dir, File, include_dir};
use serde::Deserialize;

use crate::Error;

static BOARDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/boards");

/// The version of `board.toml`.
const FORMAT: u32 = 1;

/// A board's `board.toml`. `docs/boards.md` explains the keys.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    format: u32,
    /// The name of its folder.
    #[serde(skip)]
    pub name: String,
    pub description: String,
    /// The name of the target that its libraries are built for.
    pub target: String,
    /// Has `flash` and `ram`, unless the board is this computer.
    #[serde(default)]
    pub memory: BTreeMap<String, Region>,
    pub(crate) build: Build,
    /// Without it, the firmware is a program for this computer.
    pub(crate) qemu: Option<Qemu>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub origin: u64,
    pub size: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Build {
    /// Folders of `boards/shared` whose files join the board's own.
    pub shared: Vec<String>,
    pub compiler: Vec<String>,
    /// Arguments that follow the sources and the library.
    pub link: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Qemu {
    pub command: Vec<String>,
    /// The rate of the timer in `core.h`, in QEMU's virtual time.
    pub timer_hz: u64,
}

impl Board {
    /// The boards inside the binary, in the order of their names.
    pub fn builtins() -> Vec<Self> {
        let descriptions = BOARDS.dirs().filter_map(|folder| {
            let file = folder.get_file(folder.path().join("board.toml"))?;
            let board: Self = toml::from_slice(file.contents()).expect("a built-in board is valid");
            assert_eq!(board.format, FORMAT);
            Some(Self { name: folder.path().display().to_string(), ..board })
        });
        let mut boards: Vec<_> = descriptions.collect();
        boards.sort_by(|a, b| a.name.cmp(&b.name));
        boards
    }

    pub fn find(name: &str) -> Result<Self, Error> {
        let boards = Self::builtins();
        let known = boards.iter().map(|board| board.name.clone()).collect();
        boards.into_iter().find(|board| board.name == name).ok_or(Error::UnknownBoard { name: name.to_owned(), known })
    }

    /// The C compiler, and the arguments that choose the core.
    pub fn compiler(&self) -> &[String] {
        &self.build.compiler
    }

    /// The shared files and its own, by name. Its own take the place of shared ones.
    pub(crate) fn files(&self) -> BTreeMap<&'static str, &'static [u8]> {
        let named = |file: &'static File| Some((file.path().file_name()?.to_str()?, file.contents()));
        let shared = self.build.shared.iter().map(|folder| format!("shared/{folder}"));
        shared
            .chain([self.name.clone()])
            .flat_map(|folder| BOARDS.get_dir(folder).expect("a built-in board names folders that exist").files())
            .filter_map(named)
            .collect()
    }
}
