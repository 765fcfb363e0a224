//! A precompiled Arduino library.

use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_target::{Core, Target};

use super::{VERSION, description, esp_idf, uses_fpu};
use crate::{Bundle, File};

pub fn check(target: &Target, core: &Core) -> Result<(), String> {
    if archive_folders(target, core).is_empty() {
        return Err("an Arduino library needs a target for a Cortex-M, such as cortex-m4f, or for a RISC-V ESP32, \
                    such as rv32imc"
            .into());
    }
    Ok(())
}

pub fn files(bundle: &Bundle, core: &Core) -> Vec<File> {
    let (name, banner, description) = (&bundle.name, bundle.banner(), description(bundle));
    let properties = format!(
        "# {banner}
name={name}
version={VERSION}
author=Tinsmith
maintainer=Tinsmith
sentence={description}.
paragraph=
category=Data Processing
url=
architectures=*
includes={name}.h
precompiled=true
"
    );
    let mut files = vec![File::new("library.properties", properties), bundle.header_file().within("src")];
    let archive = bundle.archive_file();
    files.extend(archive_folders(&bundle.target, core).iter().map(|mcu| archive.clone().within(&format!("src/{mcu}"))));
    files
}

/// The archives that a build for another target left in a library among these files, which are in `folder`.
/// Arduino would link one of those with the new header.
pub fn stale_archives(folder: &Path, files: &[File]) -> Vec<PathBuf> {
    let names = files.iter().filter_map(|file| file.name.strip_prefix("arduino/")?.strip_suffix("/library.properties"));
    let places = names.flat_map(|name| {
        let mcus = subfolders(&folder.join(format!("arduino/{name}/src")));
        let fpus: Vec<_> = mcus.iter().flat_map(|mcu| subfolders(mcu)).collect();
        mcus.into_iter().chain(fpus).map(move |place| place.join(format!("lib{name}.a")))
    });
    places
        .filter(|archive| archive.is_file() && !files.iter().any(|file| folder.join(&file.name) == *archive))
        .collect()
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}

/// Arduino looks in `MCU/FPU-ABI`, named after the board's `-mfpu` and `-mfloat-abi`, and then in `MCU`.
/// Code that needs an FPU stays out of the latter, so that a board with none fails to link rather than to run.
fn archive_folders(target: &Target, core: &Core) -> Vec<String> {
    if target.hosted || !core.has("mclass") {
        return esp_idf::chips(target, core).into_iter().map(str::to_owned).collect();
    }
    let mcu = &target.cpu;
    if !uses_fpu(core) {
        return vec![mcu.clone()];
    }
    // The last of each list is for a board that leaves the FPU to `-mcpu` or `-march`.
    let fpus: &[&str] = match (core.has("fp64"), core.has("fp-armv8d16sp"), mcu.as_str()) {
        (true, ..) => &["fpv5-d16-", ""],
        (_, true, "cortex-m7") => &["fpv5-sp-d16-", "fpv5-d16-", ""],
        (_, true, _) => &["fpv5-sp-d16-", ""],
        _ => &["fpv4-sp-d16-", ""],
    };
    fpus.iter().flat_map(|fpu| ["hard", "softfp"].map(|abi| format!("{mcu}/{fpu}{abi}"))).collect()
}
