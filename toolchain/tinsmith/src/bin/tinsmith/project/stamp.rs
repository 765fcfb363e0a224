//! Tells whether a bundle is up to date, from the contents of what went into it and came out. Times play no part.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tinsmith_bundle::File;

use crate::build::Built;

const FORMAT: u32 = 1;

/// What `.NAME.stamp`, beside a bundle, holds.
#[derive(Serialize, Deserialize)]
struct Stamp {
    format: u32,
    /// A digest of all that went in.
    inputs: String,
    /// The name and digest of each file that came out.
    outputs: Vec<(String, String)>,
    manifest: serde_json::Value,
}

/// Differs between any two builds of the compiler, even of one version.
pub fn compiler_identity() -> Result<String, String> {
    let program = env::current_exe().and_then(|path| digest_file(&path));
    program.map_err(|cause| format!("cannot read this program, to tell which bundles it made: {cause}"))
}

pub fn digest(parts: &[&[u8]]) -> String {
    let hasher = parts.iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(Sha256::digest(part)));
    format!("{:x}", hasher.finalize())
}

/// Of the files that a bundle is made from, other than its model. One that cannot be read is for the build to report.
pub fn digest_files(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| digest_file(path).unwrap_or_default() + ",").collect()
}

fn digest_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut fs::File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn read(folder: &Path, name: &str) -> Option<Stamp> {
    let stamp: Stamp = serde_json::from_slice(&fs::read(folder.join(file_name(name))).ok()?).ok()?;
    (stamp.format == FORMAT).then_some(stamp)
}

fn is_intact(folder: &Path, (file, digest): &(String, String)) -> bool {
    digest_file(&folder.join(file)).is_ok_and(|now| now == *digest)
}

/// The last build's files that these will not replace, and that nobody has edited. A package among them would go on
/// giving the old weights to whatever links it.
pub fn outdated(folder: &Path, name: &str, files: &[File]) -> Vec<PathBuf> {
    let is_within = |file: &str| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    let outputs = read(folder, name).into_iter().flat_map(|stamp| stamp.outputs);
    let left = outputs.filter(|output| is_within(&output.0) && files.iter().all(|file| file.name != output.0));
    left.filter(|output| is_intact(folder, output)).map(|output| folder.join(output.0)).collect()
}

/// The bundle in this folder, if these inputs made it and none of its files has changed since.
pub fn up_to_date(folder: &Path, name: &str, inputs: &str) -> Option<Built> {
    let stamp = read(folder, name)?;
    (stamp.inputs == inputs && stamp.outputs.iter().all(|output| is_intact(folder, output))).then(|| Built {
        manifest: stamp.manifest,
        folder: PathBuf::from(folder),
        files: stamp.outputs.into_iter().map(|(file, _)| file).chain([format!("{name}.d")]).collect(),
        up_to_date: true,
        quantized: None,
    })
}

/// The stamp to write with these files.
pub fn file(name: &str, inputs: String, files: &[File], manifest: &serde_json::Value) -> File {
    let outputs = files.iter().map(|file| (file.name.clone(), format!("{:x}", Sha256::digest(&file.contents))));
    let stamp = Stamp { format: FORMAT, inputs, outputs: outputs.collect(), manifest: manifest.clone() };
    File::new(file_name(name), serde_json::to_vec(&stamp).expect("every key is a string"))
}

fn file_name(name: &str) -> String {
    format!(".{name}.stamp")
}
