//! The files of a board's folder, in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use tinsmith_target::Target;

pub(crate) static BOARDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/boards");

pub(crate) const DESCRIPTION: &str = "board.toml";

const MAX_FOLDER_BYTES: u64 = 64 << 20;

/// Contents by name.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// A folder that has a `board.toml`.
pub(crate) struct Folder {
    pub name: String,
    /// The canonical path, unless the folder is built in.
    pub path: Option<PathBuf>,
    pub files: Files,
}

impl Folder {
    /// The built-in boards' folders, in the order of their names.
    pub fn builtins() -> Vec<Self> {
        let folders = BOARDS.dirs().filter(|folder| folder.contains(folder.path().join(DESCRIPTION)));
        let load = |folder: &Dir| Self { name: file_name(folder.path()), path: None, files: embedded(folder) };
        let mut folders: Vec<_> = folders.map(load).collect();
        folders.sort_by(|a, b| a.name.cmp(&b.name));
        folders
    }

    /// Takes the path of the folder, or of the description in it.
    pub fn read(path: &Path) -> Result<Self, String> {
        let folder = if path.ends_with(DESCRIPTION) { path.with_file_name(".") } else { path.to_owned() };
        let folder = folder.canonicalize().map_err(|cause| format!("cannot read the folder: {cause}"))?;
        if !folder.join(DESCRIPTION).is_file() {
            return Err(format!("expected a folder with a {DESCRIPTION} in it"));
        }
        Ok(Self { name: file_name(&folder), files: read_files(&folder)?, path: Some(folder) })
    }

    pub fn description(&self) -> &[u8] {
        &self.files[DESCRIPTION]
    }

    /// How `--board` would spell it.
    pub fn spelling(&self) -> String {
        self.path.as_ref().map_or_else(|| self.name.clone(), |path| path.display().to_string())
    }

    /// A path in a description starts at its folder. The name of a built-in target or board stays as it is.
    pub fn locate(&self, name_or_path: &str) -> String {
        match &self.path {
            Some(path) if Target::is_path(name_or_path) => path.join(name_or_path).display().to_string(),
            _ => name_or_path.to_owned(),
        }
    }

    /// The paths of the files that go into firmware, unless the folder is built in.
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        let is_source = |name: &&String| [".c", ".S", ".s", ".h", ".ld"].iter().any(|end| name.ends_with(end));
        self.files.keys().filter(is_source).filter_map(|name| Some(self.path.as_ref()?.join(name)))
    }
}

pub(crate) fn embedded(folder: &Dir) -> Files {
    folder.files().map(|file| (file_name(file.path()), file.contents().to_vec())).collect()
}

/// Leaves out folders, and the hidden files that editors and file managers make.
fn read_files(folder: &Path) -> Result<Files, String> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut files = Files::new();
    let mut room = MAX_FOLDER_BYTES;
    for entry in entries.map_err(|cause| format!("cannot read the folder: {cause}"))? {
        let (path, name) = (entry.path(), file_name(&entry.path()));
        if name.starts_with('.') || !path.is_file() {
            continue;
        }
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(room + 1).read_to_end(&mut bytes));
        let size = read.map_err(|cause| format!("cannot read {name}: {cause}"))?;
        let too_large = || format!("its files are over the limit of {} MiB", MAX_FOLDER_BYTES >> 20);
        room = room.checked_sub(size as u64).ok_or_else(too_large)?;
        // A linker does not skip a byte-order mark.
        files.insert(name, bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec());
    }
    Ok(files)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
