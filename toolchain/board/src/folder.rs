//! The files of a board's folder, in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use include_dir::Dir;

const MAX_FOLDER_BYTES: u64 = 64 << 20;

/// Contents by name.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

pub(crate) fn embedded(folder: &Dir) -> Files {
    folder.files().map(|file| (file_name(file.path()), file.contents().to_vec())).collect()
}

/// Leaves out folders, and the hidden files that editors and file managers make.
pub(crate) fn read(folder: &Path) -> Result<Files, String> {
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
