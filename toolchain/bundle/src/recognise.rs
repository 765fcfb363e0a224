//! Tells a bundle's files from the user's, where no stamp lists them.
//!
//! Files' times are no evidence: a copy or a checkout can give an edited file any time.

use std::path::{Path, PathBuf};
use std::{fs, iter};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::depfile::depfile_origin;
use crate::{Name, Origin, OutputSet, image};

/// The suffixes of the files that only some builds write.
const OPTIONAL_ENDS: [&str; 6] = [".weights", ".graph", ".loops", ".ll", ".s", "_pthreads.c"];

/// Each package's folder, and its files. `@` stands for the bundle's name.
const PACKAGES: [(&str, &[&str]); 5] = [
    ("zephyr", &["zephyr/module.yml", "Kconfig", "CMakeLists.txt", "include/@.h", "lib/lib@.a"]),
    ("esp-idf", &["idf_component.yml", "CMakeLists.txt", "include/@.h", "lib/lib@.a"]),
    ("arduino", &["library.properties", "src/@.h"]),
    ("platformio", &["library.json", "include/@.h", "lib/lib@.a"]),
    ("rust", &["Cargo.toml", "build.rs", "src/lib.rs", "lib/lib@.a"]),
];

/// The files of the bundle with this name.
pub struct BundleFiles(pub Name);

impl BundleFiles {
    /// The names that every build writes.
    pub fn required(&self) -> Vec<String> {
        let name = &self.0;
        iter::once(format!("lib{name}.a"))
            .chain(["h", "json", "cmake", "d"].map(|end| format!("{name}.{end}")))
            .collect()
    }

    /// Whether this is one of the bundle's intermediate forms: the graph, loop IR, LLVM IR or assembly. Firmware builds
    /// write these too.
    pub fn is_form(&self, file: &str, contents: &[u8]) -> bool {
        let (name, text) = (&self.0, String::from_utf8_lossy(contents));
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        match file.strip_prefix(name.as_str()) {
            Some(".graph") => text.starts_with("version ") && has_line("graph ("),
            Some(".loops") => text.lines().next() == Some(&format!("module {name}")),
            Some(".ll") => text.starts_with(&format!("; ModuleID = '{name}'")),
            Some(".s") => has_line(&format!("\t.file\t\"{name}\"")) && has_line(&format!("{name}_reset:")),
            _ => false,
        }
    }

    fn has_mark(&self, file: &str, contents: &[u8]) -> bool {
        let json = |key: &str| serde_json::from_slice::<Value>(contents).ok()?.get(key)?.as_str().map(str::to_owned);
        if file == format!("{}.json", self.0) {
            json("tinsmith_version").is_some()
        } else if file.ends_with("/library.json") {
            json("description").is_some_and(|description| description.contains(", compiled by Tinsmith for "))
        } else {
            has_banner(contents) || self.is_form(file, contents)
        }
    }
}

impl OutputSet for BundleFiles {
    fn key(&self) -> String {
        self.0.to_string()
    }

    fn recognise(&self, folder: &Path, file: &str, contents: &[u8]) -> Origin {
        let (name, base) = (&self.0, file.rsplit('/').next().unwrap_or(file));
        let is_copy_of = |original: String| {
            base == original && file != original && fs::read(folder.join(original)).is_ok_and(|it| it == contents)
        };
        let origin = if file == format!("{name}.d") {
            depfile_origin(name, contents)
        } else if file == format!("{name}.weights") {
            weights_origin(contents)
        } else if file == image::file_name(name) {
            image::origin(contents)
        } else if base == format!("lib{name}.a") {
            Origin::marked_if(is_archive(name, contents))
        } else {
            Origin::marked_if(self.has_mark(file, contents))
        };
        match origin {
            // The original is judged in its turn, and kept if it may have been edited.
            Origin::Marked if is_copy_of(format!("lib{name}.a")) || is_copy_of(format!("{name}.h")) => Origin::Intact,
            _ => origin,
        }
    }

    fn index(&self) -> Option<String> {
        Some(format!("{}.json", self.0))
    }

    fn neighbours_index(&self) -> Option<String> {
        Some(format!("{}.elf", self.0))
    }

    fn candidates(&self, folder: &Path) -> Vec<String> {
        let name = self.0.as_str();
        let packages = PACKAGES.iter().flat_map(|(package, files)| {
            files.iter().map(move |file| format!("{package}/{name}/{}", file.replace('@', name)))
        });
        // Arduino's archives are in `MCU` and in `MCU/FPU-ABI`.
        let mcus = subfolders(&folder.join(format!("arduino/{name}/src")));
        let fpus: Vec<_> = mcus.iter().flat_map(|mcu| subfolders(mcu)).collect();
        let archive = |place: PathBuf| Some(format!("{}/lib{name}.a", place.strip_prefix(folder).ok()?.to_str()?));
        let ends = OPTIONAL_ENDS.iter().chain(&[".d"]).map(|end| format!("{name}{end}"));
        let packages = packages.chain(image::candidates(folder, &self.0));
        ends.chain(packages).chain(mcus.into_iter().chain(fpus).filter_map(archive)).collect()
    }

    fn is_stamped(&self, file: &str) -> bool {
        file != format!("{}.d", self.0)
    }
}

/// Whether the text starts with the banner of a generated file, even if a formatter has wrapped the line.
pub fn has_banner(contents: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&contents[..contents.len().min(512)]);
    let words = Vec::from_iter(start.split_whitespace().filter(|word| !["*", "//", "#"].contains(word))).join(" ");
    words.split_once("Generated by Tinsmith ").is_some_and(|(_, rest)| {
        rest.starts_with(|first: char| first.is_ascii_digit()) && rest.contains("; do not edit.")
    })
}

/// Whether this is our archive, which alone has the descriptor as a separate member. A damaged one still counts.
fn is_archive(name: &Name, contents: &[u8]) -> bool {
    let member = Name::from_text(&format!("{name}_descriptor"));
    // At the maximum length, the name is truncated to that of the model's own member, and so gains an underscore.
    let member = format!("{member}{}.o/", if member == *name { "_" } else { "" });
    contents.starts_with(b"!<arch>\n") && contents.windows(member.len()).any(|bytes| bytes == member.as_bytes())
}

/// Judges a weights file. It starts and ends with a header that holds part of the digest of the bytes between, as
/// `docs/linking.md` describes.
fn weights_origin(contents: &[u8]) -> Origin {
    let Some((header, rest)) = contents.split_first_chunk::<32>().filter(|_| contents.starts_with(b"TinsmithWgts"))
    else {
        return Origin::Foreign;
    };
    let is_intact = rest.strip_suffix(header).is_some_and(|weights| Sha256::digest(weights)[..16] == header[16..]);
    if is_intact { Origin::Intact } else { Origin::Marked }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut folders: Vec<_> = folders.map(|entry| entry.path()).collect();
    folders.sort();
    folders
}
