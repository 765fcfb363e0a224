//! A PlatformIO library.

use serde_json::json;
use tinsmith_target::{Architecture, Target};

use super::{VERSION, description};
use crate::{Bundle, File, blank_seal};

pub fn check(target: &Target) -> Result<(), String> {
    if !target.hosted && matches!(target.architecture, Architecture::AArch64 | Architecture::X86_64) {
        return Err("PlatformIO has no platform for this processor without Linux. Use a target for a \
                    microcontroller, such as cortex-m4f or rv32imc, or one for Linux"
            .into());
    }
    Ok(())
}

pub fn files(bundle: &Bundle) -> Vec<File> {
    let name = bundle.name.as_str();
    let manifest = json!({
        "name": name,
        "version": VERSION,
        "description": description(bundle),
        "frameworks": "*",
        "platforms": "*",
        "headers": format!("{name}.h"),
        // PlatformIO reads these paths from the library's own folder.
        "build": { "includeDir": "include", "flags": ["-Llib", format!("-l{name}")] },
        "seal": blank_seal(),
    });
    vec![
        File::new("library.json", format!("{manifest:#}\n")),
        bundle.header_file().within("include"),
        bundle.archive_file().within("lib"),
    ]
}
