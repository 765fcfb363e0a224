//! A Zephyr module.

use tinsmith_target::{Architecture, Core, Target};

use super::{description, plain_target, uses_fpu};
use crate::{Bundle, File};

pub fn check(target: &Target) -> Result<(), String> {
    if target.hosted || target.architecture == Architecture::X86_64 {
        return Err("a Zephyr module needs a bare-metal Arm or RISC-V target, such as cortex-m4f or rv32imc".into());
    }
    Ok(())
}

pub fn files(bundle: &Bundle, core: &Core) -> Vec<File> {
    let (name, banner, description) = (&bundle.name, bundle.banner(), description(bundle));
    let symbol = format!("TINSMITH_{}", name.as_str().to_ascii_uppercase());
    let (target, needs) = (plain_target(bundle), needs(core).join(" "));
    let module = format!("# {banner}\nname: \"{name}\"\nbuild:\n  cmake: .\n  kconfig: Kconfig\n");
    let kconfig = format!("# {banner}\n\nconfig {symbol}\n\tbool \"{description}\"\n\tdefault y\n");
    let cmake = format!(
        r#"# {banner}

if(CONFIG_{symbol})
  foreach(option IN ITEMS {needs})
    if(NOT CONFIG_${{option}})
      message(FATAL_ERROR "{name} was compiled for {target}, which needs CONFIG_${{option}}=y. "
        "Set that if the board allows it, or else compile the model for this board's processor.")
    endif()
  endforeach()
  zephyr_include_directories(include)
  zephyr_library_import(tinsmith_{name} "${{CMAKE_CURRENT_LIST_DIR}}/lib/lib{name}.a")
endif()
"#
    );
    vec![
        File::new("zephyr/module.yml", module),
        File::new("Kconfig", kconfig),
        File::new("CMakeLists.txt", cmake),
        bundle.header_file().within("include"),
        bundle.archive_file().within("lib"),
    ]
}

/// The Kconfig symbols without which the library would link, and then fault.
fn needs(core: &Core) -> Vec<&'static str> {
    let family = match core.architecture {
        Architecture::Thumb | Architecture::Arm => "ARM",
        Architecture::AArch64 => "ARM64",
        Architecture::RiscV32 | Architecture::RiscV64 => "RISCV",
        Architecture::X86_64 => unreachable!("`check` refuses it"),
    };
    let options = [
        (family, true),
        ("ARMV7_M_ARMV8_M_MAINLINE", core.has("mclass") && core.has("thumb2")),
        ("FPU", uses_fpu(core)),
        ("RISCV_ISA_EXT_V", core.has("zve32x")),
    ];
    options.into_iter().filter_map(|(option, needed)| needed.then_some(option)).collect()
}
