//! An ESP-IDF component.

use tinsmith_target::{Architecture, Core, Target};

use super::{VERSION, description, runs_on_rv32};
use crate::{Bundle, File};

/// Each RISC-V chip's name in ESP-IDF, its extensions, and the ABI that ESP-IDF uses for it.
const CHIPS: [(&str, &str, &str); 7] = [
    ("esp32c2", "m c", "ilp32"),
    ("esp32c3", "m c", "ilp32"),
    ("esp32c5", "m a c", "ilp32"),
    ("esp32c6", "m a c", "ilp32"),
    ("esp32c61", "m a c", "ilp32"),
    ("esp32h2", "m a c", "ilp32"),
    ("esp32p4", "m a f c", "ilp32f"),
];

/// The Xtensa chips with every option that our code uses. The ESP32-S2 has no MAC16, no hardware loops and no FPU.
const XTENSA_CHIPS: [&str; 2] = ["esp32", "esp32s3"];

pub fn check(target: &Target, core: &Core) -> Result<(), String> {
    if chips(target, core).is_empty() {
        return Err("no ESP32 runs its code. Use esp32 or esp32s3 for those chips, rv32imc for the ESP32-C2, C3, C5, \
                    C6, C61 and H2, or rv32imafc for the ESP32-P4. The ESP32-S2 has no target"
            .into());
    }
    Ok(())
}

/// The chips that can run and link a target's code.
pub fn chips(target: &Target, core: &Core) -> Vec<&'static str> {
    if target.architecture == Architecture::Xtensa {
        return XTENSA_CHIPS.into();
    }
    let runs = |&(_, extensions, abi): &(&str, &str, &str)| runs_on_rv32(target, core, extensions, abi);
    CHIPS.into_iter().filter(runs).map(|(chip, ..)| chip).collect()
}

pub fn files(bundle: &Bundle) -> Vec<File> {
    let (name, banner, description) = (&bundle.name, bundle.banner(), description(bundle));
    let chips = chips(&bundle.target, &bundle.core);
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
