//! The description of a board: one in `boards/`, or a user's own folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::Dir;
use serde::Deserialize;
use tinsmith_target::{Target, nearest};

use crate::folder::{self, BOARDS, DESCRIPTION, Files, Folder};
use crate::lineage::Lineage;
use crate::{Clock, Error};

/// A board's `board.toml`. `docs/your-own-board.md` explains the keys.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Board {
    #[serde(rename = "format")]
    _format: i64,
    #[serde(rename = "extends")]
    _extends: Option<String>,
    /// The name of its folder.
    #[serde(skip)]
    pub name: String,
    /// The paths of its `board.toml` and those of its bases. A built-in board has no path.
    #[serde(skip)]
    pub toml_files: Vec<PathBuf>,
    #[serde(default)]
    pub description: String,
    /// The name or the path of the target that its libraries are built for.
    pub target: String,
    /// The usual rate of its core, which turns cycles into milliseconds.
    #[serde(rename = "clock-hz")]
    pub clock: Option<Clock>,
    /// The built-in board that runs its libraries, where QEMU has no model of it.
    pub stand_in: Option<String>,
    /// Has `flash` and `ram`, unless the firmware is a Linux program.
    #[serde(default)]
    pub memory: BTreeMap<String, Region>,
    pub(crate) build: Build,
    pub(crate) qemu: Option<Qemu>,
    pub(crate) qemu_user: Option<QemuUser>,
    pub(crate) probe_rs: Option<ProbeRs>,
    /// The files of its folder, and those of its bases that they do not replace.
    #[serde(skip)]
    own_files: Files,
    #[serde(skip)]
    sources: Vec<PathBuf>,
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
    /// Debian's packages of the compiler, its linker and its libraries.
    #[serde(default)]
    pub packages: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Qemu {
    pub command: Vec<String>,
    /// The rate of the timer in `core.h`, in QEMU's virtual time.
    pub timer_hz: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct QemuUser {
    pub command: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProbeRs {
    pub chip: String,
}

impl Board {
    /// The boards inside the binary, in the order of their names.
    pub fn builtins() -> Vec<Self> {
        Folder::builtins().into_iter().map(|folder| Self::load(folder).expect("a built-in board is valid")).collect()
    }

    /// Reads a folder if this is spelled as a path, and otherwise gives the built-in board of this name.
    pub fn find(name_or_path: &str) -> Result<Self, Error> {
        if Target::is_path(name_or_path) {
            let path = Path::new(name_or_path);
            return Self::read(path).map_err(|problem| Error::BadBoard { path: path.to_owned(), problem });
        }
        let boards = Self::builtins();
        let runs_target = |board: &&Self| board.target == name_or_path && board.stand_in.is_none();
        let of_target = boards.iter().find(runs_target).map(|board| &*board.name);
        boards.iter().find(|board| board.name == name_or_path).cloned().ok_or_else(|| Error::UnknownBoard {
            name: name_or_path.to_owned(),
            nearest: of_target.or(nearest(name_or_path, boards.iter().map(|board| &*board.name))).map(str::to_owned),
            known: boards.iter().map(|board| board.name.clone()).collect(),
        })
    }

    fn read(path: &Path) -> Result<Self, String> {
        let board = Self::load(Folder::read(path)?)?;
        if let Some(name) = &board.stand_in {
            let is_emulated = |other: &Self| other.qemu.is_some() || other.qemu_user.is_some();
            let emulated: Vec<_> = Self::builtins().into_iter().filter(is_emulated).map(|other| other.name).collect();
            if !emulated.contains(name) {
                return Err(format!("`stand-in`: found `{name}`, but the emulated boards are {}", emulated.join(", ")));
            }
        }
        Ok(board)
    }

    fn load(folder: Folder) -> Result<Self, String> {
        let lineage = Lineage::of(folder)?;
        let mut board = lineage.parse(|board: &Self| board.check_memory().and_then(|()| board.check_tools()))?;
        let folders = lineage.into_folders();
        board.name = folders[0].name.clone();
        board.target = folders[0].locate(&board.target);
        board.toml_files = folders.iter().filter_map(|folder| Some(folder.path.as_ref()?.join(DESCRIPTION))).collect();
        board.sources = folders.iter().flat_map(Folder::sources).chain(board.toml_files.clone()).collect();
        board.own_files = folders.into_iter().rev().flat_map(|folder| folder.files).collect();
        Ok(board)
    }

    fn check_memory(&self) -> Result<(), String> {
        let is_bare = !self.memory.is_empty() || self.qemu.is_some() || self.probe_rs.is_some();
        if let Some(missing) = ["flash", "ram"].into_iter().find(|&name| is_bare && !self.memory.contains_key(name)) {
            return Err(format!("`memory.{missing}` is missing; give its `origin` and its `size`"));
        }
        for (name, region) in &self.memory {
            let is_letter = |c: char| c.is_ascii_lowercase() || c == '_';
            if !name.starts_with(is_letter) || !name.chars().all(|c| is_letter(c) || c.is_ascii_digit()) {
                return Err(format!("`memory`: found {name:?}; a region's name is a C identifier in lower case"));
            }
            if region.size == 0 || region.origin.checked_add(region.size).is_none() {
                return Err(format!("`memory.{name}`: the region is empty, or ends past the last address"));
            }
        }
        Ok(())
    }

    fn check_tools(&self) -> Result<(), String> {
        let commands = [
            ("build.compiler", Some(&self.build.compiler)),
            ("qemu.command", self.qemu.as_ref().map(|qemu| &qemu.command)),
            ("qemu-user.command", self.qemu_user.as_ref().map(|qemu| &qemu.command)),
        ];
        if let Some((key, _)) = commands.iter().find(|(_, command)| command.is_some_and(Vec::is_empty)) {
            return Err(format!("`{key}` is empty; it starts with the name of a program"));
        }
        if self.qemu.as_ref().is_some_and(|qemu| qemu.timer_hz == 0) {
            return Err("`qemu.timer-hz` is 0; give the rate of the core's timer".to_owned());
        }
        if [self.qemu.is_some(), self.qemu_user.is_some(), self.stand_in.is_some()].iter().filter(|&&is| is).count() > 1
        {
            return Err("give only one of `qemu`, `qemu-user` and `stand-in`".to_owned());
        }
        match self.build.shared.iter().find(|name| shared_folders().all(|(known, _)| known != *name)) {
            Some(name) => {
                let known: Vec<_> = shared_folders().map(|(known, _)| known).collect();
                Err(format!("`build.shared`: found `{name}`, but the shared folders are {}", known.join(", ")))
            }
            None => Ok(()),
        }
    }

    /// The C compiler, and the arguments that choose the core.
    pub fn compiler(&self) -> &[String] {
        &self.build.compiler
    }

    /// The files on disk that its firmware is made from. Outputs may lie beside them.
    pub fn sources(&self) -> Vec<PathBuf> {
        self.sources.clone()
    }

    /// Its name, and what takes its place in a run.
    pub fn label(&self) -> String {
        match &self.stand_in {
            Some(stand_in) => format!("{stand_in} in place of {}", self.name),
            None => self.name.clone(),
        }
    }

    /// The board that runs its libraries here.
    pub fn runner(&self) -> Result<Self, Error> {
        match &self.stand_in {
            Some(name) => Self::find(name),
            None if self.qemu.is_none() && !self.memory.is_empty() => Err(Error::NoEmulator),
            None => Ok(self.clone()),
        }
    }

    /// The shared files and its own, which take the place of shared ones.
    pub(crate) fn files(&self) -> Files {
        let named = |name: &String| shared_folders().find(|(known, _)| known == name);
        let shared = self.build.shared.iter().filter_map(named).flat_map(|(_, folder)| folder::embedded(folder));
        shared.chain(self.own_files.clone()).collect()
    }
}

fn shared_folders() -> impl Iterator<Item = (&'static str, &'static Dir<'static>)> {
    let folders = BOARDS.get_dir("shared").into_iter().flat_map(Dir::dirs);
    folders.filter_map(|folder| Some((folder.path().file_name()?.to_str()?, folder)))
}
