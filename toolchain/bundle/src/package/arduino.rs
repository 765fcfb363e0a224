//! A precompiled Arduino library.

use tinsmith_target::{Core, Target};

use super::{VERSION, description, esp_idf, runs_on_hazard3};
use crate::header::Flags;
use crate::needs::uses_fpu;
use crate::{Bundle, File};

pub fn check(target: &Target, core: &Core) -> Result<(), String> {
    if archive_folders(target, core).is_empty() {
        return Err("an Arduino library needs a target for a Cortex-M, such as cortex-m4f, or for an ESP32 or a \
                    Pico 2, such as esp32, rv32imc or hazard3"
            .into());
    }
    Ok(())
}

pub fn files(bundle: &Bundle) -> Vec<File> {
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
    // A board with no FPU finds the archive in `src/MCU` too, so the header must refuse it.
    let header = File::new(format!("src/{name}.h"), bundle.header_for(Flags::Complete));
    let mut files = vec![File::new("library.properties", properties), header];
    let archive = bundle.archive_file();
    files.extend(
        archive_folders(&bundle.target, &bundle.core).iter().map(|mcu| archive.clone().within(&format!("src/{mcu}"))),
    );
    files
}

/// The folders that need a copy of the archive. Arduino looks in `MCU/FPU-ABI`, and then in `MCU`. IDE 1.8.12 looks
/// only in the first. From 1.5.1, arduino-cli skips the first, or names it after two properties that hold whole flags
/// on most boards, so it relies on the second.
fn archive_folders(target: &Target, core: &Core) -> Vec<String> {
    if target.hosted || !core.has("mclass") {
        // This is what arduino-pico calls the RISC-V side of a Pico 2.
        let pico2 = runs_on_hazard3(target, core).then_some("rv32imac");
        return esp_idf::chips(target, core).into_iter().chain(pico2).map(str::to_owned).collect();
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
    let by_fpu = fpus.iter().flat_map(|fpu| ["hard", "softfp"].map(|abi| format!("{mcu}/{fpu}{abi}")));
    by_fpu.chain([mcu.clone()]).collect()
}
