//! What holds of every file that we write.

mod names;
mod replacing;
mod same_bytes;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const ALL_FORMS: &str = "--emit graph,loops,llvm-ir,asm --package zephyr,esp-idf,arduino,platformio,rust";

/// Everything under a folder, hidden or not, by its path from there. A folder has no contents.
fn tree(root: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let (mut tree, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), fs::read(&path).ok());
            folders.extend(path.is_dir().then_some(path));
        }
    }
    tree
}
