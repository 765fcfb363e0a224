//! Lists the files of samples in a folder.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::format::Format;

/// The most files and subfolders in a folder, at any depth.
const MAX_ENTRIES: usize = 100_000;

/// File managers and archivers leave these beside a user's files, as they do hidden ones.
const LITTER: [&str; 3] = ["Thumbs.db", "desktop.ini", "__MACOSX"];

#[derive(Default)]
pub struct Listing {
    /// The files of samples, in natural order. A subfolder's files are together, at the place of its name.
    pub files: Vec<PathBuf>,
    /// The subfolders at any depth, in the same order.
    pub folders: Vec<PathBuf>,
    /// The files whose names are of no format that we read.
    others: Vec<PathBuf>,
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self, String> {
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || LITTER.contains(&&*name))
        };
        let walk = WalkDir::new(folder).follow_links(true).sort_by(|a, b| natural(a.file_name(), b.file_name()));
        let mut listing = Self::default();
        for (count, entry) in walk.into_iter().filter_entry(is_wanted).enumerate() {
            let entry = entry.map_err(|error| error.to_string())?;
            if count > MAX_ENTRIES {
                return Err(format!("it holds over the limit of {MAX_ENTRIES} files"));
            }
            let list = match Format::of_name(entry.path()) {
                _ if count == 0 => continue,
                _ if entry.file_type().is_dir() => &mut listing.folders,
                Some(_) => &mut listing.files,
                None => &mut listing.others,
            };
            list.push(entry.into_path());
        }
        if listing.files.is_empty() {
            return Err("the folder holds no .npy, .npz, .csv, .tsv, .wav, .png, .jpg or .bin file".to_owned());
        }
        Ok(listing)
    }

    /// Tells of the files that are left out.
    pub fn warning(&self) -> Option<String> {
        let (first, count) = (self.others.first()?.display(), self.others.len());
        Some(match count {
            1 => format!("{first} is in no format of samples, and was left out"),
            _ => format!("{first} and {} more files are in no format of samples, and were left out", count - 1),
        })
    }
}

/// Puts `2.png` before `10.png`.
fn natural(a: &OsStr, b: &OsStr) -> Ordering {
    alphanumeric_sort::compare_str(a.to_string_lossy(), b.to_string_lossy()).then_with(|| a.cmp(b))
}

/// These paths, each followed by what it holds if it is a folder. Reading the samples reports a folder's problems.
pub fn with_contents(paths: &[PathBuf]) -> Vec<PathBuf> {
    let expand = |path: &PathBuf| {
        let Listing { files, folders, .. } = Listing::of(path).unwrap_or_default();
        [vec![path.clone()], folders, files].concat()
    };
    paths.iter().flat_map(expand).collect()
}
