//! An ESP-IDF component, for Espressif's RISC-V chips.

use tinsmith_target::{Architecture, Core, Target};

use super::{VERSION, description};
use crate::{Bundle, File};

/// Each chip's name in ESP-IDF, its one-letter extensions, and the ABI that ESP-IDF uses for it.
const CHIPS: [(&str, &str, &str); 7] = [
    ("esp32c2", "imc", "ilp32"),
    ("esp32c3", "imc", "ilp32"),
    ("esp32c5", "imac", "ilp32"),
    ("esp32c6", "imac", "ilp32"),
    ("esp32c61", "imac", "ilp32"),
    ("esp32h2", "imac", "ilp32"),
    ("esp32p4", "imafc", "ilp32f"),
];

/// Extensions that are parts of the one-letter ones, or that all the chips have.
const PARTS: [&str; 7] = ["zaamo", "zalrsc", "zca", "zcf", "zicsr", "zifencei", "zmmul"];

pub fn check(target: &Target, core: &Core) -> Result<(), String> {
    if chips(target, core).is_empty() {
        return Err("no RISC-V ESP32 runs its code. Use rv32imc for the ESP32-C2, C3, C5, C6, C61 and H2, or \
                    rv32imafc for the ESP32-P4. The Xtensa chips have no target"
            .into());
    }
    Ok(())
}

/// The chips that can run and link a target's code.
pub fn chips(target: &Target, core: &Core) -> Vec<&'static str> {
    if target.hosted || target.architecture != Architecture::RiscV32 {
        return Vec::new();
    }
    // LLVM's other features are about tuning.
    let is_extension = |feature: &&str| feature.len() == 1 || feature.starts_with(['z', 'x']);
    let extensions = core.features.iter().map(String::as_str).filter(is_extension);
    let runs = |letters: &str| extensions.clone().all(|name| letters.contains(name) || PARTS.contains(&name));
    CHIPS.into_iter().filter(|&(_, letters, abi)| abi == target.abi && runs(letters)).map(|(chip, ..)| chip).collect()
}

pub fn files(bundle: &Bundle, core: &Core) -> Vec<File> {
    let (name, banner, description) = (&bundle.name, bundle.banner(), description(bundle));
    let chips = chips(&bundle.target, core);
    let (words, list) = (chips.join(" "), chips.join(", "));
    let manifest = format!("# {banner}\nversion: \"{VERSION}\"\ndescription: \"{description}\"\ntargets: [{list}]\n");
    let cmake = format!(
        r#"# {banner}

idf_component_register(INCLUDE_DIRS include REQUIRED_IDF_TARGETS {words})
add_prebuilt_library(tinsmith_{name} "${{CMAKE_CURRENT_LIST_DIR}}/lib/lib{name}.a")
target_link_libraries(${{COMPONENT_LIB}} INTERFACE tinsmith_{name})
"#
    );
    vec![
        File::new("idf_component.yml", manifest),
        File::new("CMakeLists.txt", cmake),
        bundle.header_file().within("include"),
        bundle.archive_file().within("lib"),
    ]
}
