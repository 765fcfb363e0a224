//! The crate's `build.rs`, which links the library and refuses a cargo target for a lesser core.

use tinsmith_target::{Architecture, FloatAbi};

use crate::Bundle;
use crate::needs::{Arm, Need, RiscV, needs, uses_fpu};
use crate::package::plain_target;

pub fn build_script(bundle: &Bundle) -> String {
    let (name, banner, target) = (&bundle.name, bundle.banner(), plain_target(bundle));
    let architecture = match bundle.core.architecture {
        Architecture::Thumb | Architecture::Arm => "arm",
        Architecture::AArch64 => "aarch64",
        Architecture::RiscV32 => "riscv32",
        Architecture::RiscV64 => "riscv64",
        Architecture::X86_64 => "x86_64",
        Architecture::Xtensa => "xtensa",
    };
    let rule = |(lacks, what): (String, String)| format!("\n        ({lacks}, \"{what}\"),");
    let rules: String = core_rules(bundle).into_iter().map(rule).collect();
    format!(
        r#"// {banner}

use std::env::var;

fn main() {{
    let target = var("TARGET").unwrap();
    let needs: &[(bool, &str)] = &[{rules}
    ];
    let mut unmet: Vec<_> = needs.iter().filter(|need| need.0).map(|need| need.1).collect();
    if var("CARGO_CFG_TARGET_ARCH").unwrap() != "{architecture}" {{
        unmet = vec!["the architecture {architecture}"];
    }} else if var("CARGO_FEATURE_ALLOW_LESSER_CORE").is_ok() {{
        unmet.clear();
    }}
    if !unmet.is_empty() {{
        eprintln!("{name} was compiled for {target} and needs {{}}, which {{target}} lacks.", unmet.join(" and "));
        eprintln!("Give cargo another --target, or compile the model for this one.");
        eprintln!("If the core has more than its target says, turn on the feature allow-lesser-core.");
        std::process::exit(1);
    }}
    println!("cargo:rerun-if-changed=lib");
    println!("cargo:rustc-link-search=native={{}}/lib", var("CARGO_MANIFEST_DIR").unwrap());
    println!("cargo:rustc-link-lib=static={name}");
}}

#[allow(dead_code)]
fn starts_with_any(target: &str, starts: &[&str]) -> bool {{
    starts.iter().any(|start| target.starts_with(start))
}}

/// Whether a RISC-V target has a one-letter extension, by its name, as in `riscv32imac-`, or by its features.
#[allow(dead_code)]
fn has_extension(target: &str, letter: &str) -> bool {{
    let letters = target.split('-').next().unwrap().trim_start_matches("riscv").replace('g', "imafd");
    let features = var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    letters.contains(letter) || features.split(',').any(|feature| feature == letter)
}}
"#
    )
}

/// The features that the build script can check. Each is a Rust expression that holds if cargo's target lacks it, and a
/// description.
fn core_rules(bundle: &Bundle) -> Vec<(String, String)> {
    // Stable Rust does not report a 32-bit Arm target's features, so only its name tells.
    let starts = |starts: &[&str]| Some(format!("starts_with_any(&target, &{starts:?})"));
    let lacks_letter = |letter: &str| Some(format!("!has_extension(&target, {letter:?})"));
    let lacks = |need: &Need| match need {
        Need::Arm(Arm::Version(8)) => starts(&["thumbv6", "thumbv7"]),
        Need::Arm(Arm::ApplicationProfile) => starts(&["thumbv6m", "thumbv7m", "thumbv7em", "thumbv8m"]),
        Need::Arm(Arm::Thumb2) => starts(&["thumbv4", "thumbv5", "thumbv6", "thumbv8m.base", "armv4", "armv5", "arm-"]),
        Need::Arm(Arm::Dsp) => starts(&["thumbv7m"]),
        Need::RiscV(RiscV::M) => lacks_letter("m"),
        Need::RiscV(RiscV::A) => lacks_letter("a"),
        Need::RiscV(RiscV::F) => lacks_letter("f"),
        Need::RiscV(RiscV::D) => lacks_letter("d"),
        Need::RiscV(RiscV::C) => lacks_letter("c"),
        _ => None,
    };
    let core = &bundle.core;
    let mut rules = Vec::from_iter(needs(core).iter().filter_map(|need| Some((lacks(need)?, need.description()))));
    if core.architecture == Architecture::Xtensa {
        let is_other_chip = r#"!starts_with_any(&target, &["xtensa-esp32-", "xtensa-esp32s3-"])"#;
        rules.push((is_other_chip.to_owned(), "the MAC16 and the FPU of an ESP32 or an ESP32-S3".to_owned()));
    }
    // Start-up code for a soft-float target leaves the FPU off.
    let is_soft = match core.architecture {
        Architecture::Thumb | Architecture::Arm => Some(r#"!target.ends_with("hf")"#),
        Architecture::AArch64 => Some(r#"target.ends_with("softfloat")"#),
        _ => None,
    };
    let is_soft = is_soft.filter(|_| bundle.target.float_abi == FloatAbi::Hard && uses_fpu(core));
    rules.extend(is_soft.map(|is_soft| (is_soft.to_owned(), "an FPU".to_owned())));
    rules
}
