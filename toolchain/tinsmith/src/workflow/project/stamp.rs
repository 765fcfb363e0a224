//! Tells whether a bundle is up to date, from the contents of what went into it and came out. Times play no part.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use sha2::{Digest, Sha256};
use tinsmith_bundle::{File, Notes, Stamp, digest_file};

use crate::Error;
use crate::workflow::build::Built;

// The keys of a project's notes in a stamp.
/// A digest of all that went in.
const INPUTS: &str = "inputs";
const MANIFEST: &str = "manifest";
/// The relative path from the stamp's folder to the project file.
const PROJECT: &str = "project";

/// A digest of the running program. It differs between any two builds of the compiler, even of one version.
pub fn compiler_identity() -> Result<String, Error> {
    let program = env::current_exe().and_then(|path| digest_file(&path));
    program.map_err(|cause| Error::other(format!("cannot read this program, to tell which bundles it made: {cause}")))
}

pub fn digest(parts: &[&[u8]]) -> String {
    let hasher = parts.iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(Sha256::digest(part)));
    format!("{:x}", hasher.finalize())
}

/// Digests the files that a bundle is made from, other than its model. The build reports one that cannot be read.
pub fn digest_files(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| digest_file(path).unwrap_or_default() + ",").collect()
}

/// The bundle in this folder, if these inputs made it and none of its files has changed since.
pub fn up_to_date(folder: &Path, name: &str, inputs: &str) -> Option<Built> {
    let mut stamp = Stamp::read(folder, name)?;
    let manifest = stamp.notes.remove(MANIFEST)?;
    (*stamp.notes.get(INPUTS)? == inputs && stamp.is_intact(folder)).then(|| Built {
        name: name.to_owned(),
        manifest,
        folder: PathBuf::from(folder),
        files: stamp.outputs.into_iter().map(|(file, _)| file).chain([format!("{name}.d")]).collect(),
        up_to_date: true,
        quantized: None,
    })
}

/// Whether the stamp with this key lists just these files, and the folder holds them.
pub fn lists_just(folder: &Path, key: &str, files: &[File]) -> bool {
    let is_listed = |stamp: Stamp| stamp.outputs.iter().map(|(name, _)| name).eq(files.iter().map(|file| &file.name));
    let is_there = |file: &File| fs::read(folder.join(&file.name)).is_ok_and(|old| old == file.contents);
    Stamp::read(folder, key).is_some_and(is_listed) && files.iter().all(is_there)
}

/// The notes that say which project wrote into a folder, which must exist.
pub fn project_notes(project: &Path, folder: &Path) -> Notes {
    let real = project.canonicalize().ok().zip(folder.canonicalize().ok());
    let relative = real.and_then(|(project, folder)| pathdiff::diff_paths(project, folder));
    relative.and_then(|relative| Some((PROJECT.to_owned(), relative.to_str()?.into()))).into_iter().collect()
}

pub fn bundle_notes(project: &Path, folder: &Path, inputs: String, manifest: &Value) -> Notes {
    let mut notes = project_notes(project, folder);
    notes.extend([(INPUTS.to_owned(), inputs.into()), (MANIFEST.to_owned(), manifest.clone())]);
    notes
}

/// The keys of the stamps that this project wrote into the folder.
pub fn keys_of(project: &Path, folder: &Path) -> Vec<String> {
    let notes = project_notes(project, folder);
    let is_own = |stamp: &Stamp| notes.get(PROJECT).is_some_and(|relative| stamp.notes.get(PROJECT) == Some(relative));
    Stamp::read_all(folder).into_iter().filter(|(_, stamp)| is_own(stamp)).map(|(key, _)| key).collect()
}
