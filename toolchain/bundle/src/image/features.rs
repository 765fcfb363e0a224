//! What an image needs of a core, as bits that `tinsmith_open` compares with those of the program's own flags.

use std::fmt::Write;

use tinsmith_target::{Architecture, Core, Target};

use crate::needs::{Arm, Need, RiscV, needs};

/// Each feature's name, and the `#if` condition under which a program has it. Its index is its bit, so rows may only be
/// appended. A header that is older than a row then refuses the images that need it.
const FEATURES: &[(&str, &str)] = &[
    ("ARMV6M", "TINSMITH_ARM >= 6"),
    ("ARMV7M", "TINSMITH_ARM >= 7 && __ARM_ARCH_ISA_THUMB >= 2"),
    ("ARMV8M", "TINSMITH_ARM >= 8"),
    ("ARMV8_1M", "defined(__ARM_ARCH_8_1M_MAIN__) || defined(__ARM_FEATURE_MVE)"),
    ("DSP", "defined(__ARM_FEATURE_DSP)"),
    ("FPU", "defined(__ARM_FP)"),
    ("FPU_DOUBLE", "defined(__ARM_FP) && (__ARM_FP & 8)"),
    ("FPV5", "defined(__ARM_FP) && (defined(__ARM_FPV5__) || (__ARM_FP & 8) || TINSMITH_ARM >= 8)"),
    ("MVE", "defined(__ARM_FEATURE_MVE)"),
    ("MVE_FLOAT", "defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)"),
    ("RV32I", "TINSMITH_RISCV == 32 && !defined(__riscv_abi_rve)"),
    ("RV32E", "TINSMITH_RISCV == 32 && defined(__riscv_abi_rve)"),
    ("ABI_SOFT", "defined(__riscv_float_abi_soft)"),
    ("ABI_SINGLE", "defined(__riscv_float_abi_single)"),
    ("ABI_DOUBLE", "defined(__riscv_float_abi_double)"),
    ("M", "defined(__riscv_mul) && defined(__riscv_div)"),
    ("ZMMUL", "defined(__riscv_mul) || defined(__riscv_zmmul)"),
    ("F", "defined(__riscv_flen)"),
    ("D", "defined(__riscv_flen) && __riscv_flen >= 64"),
    ("C", "defined(__riscv_compressed)"),
    ("V", "defined(__riscv_v)"),
    ("ZBA", "defined(__riscv_zba)"),
    ("ZBB", "defined(__riscv_zbb)"),
    ("ZBS", "defined(__riscv_zbs)"),
    ("ZBKB", "defined(__riscv_zbkb)"),
    ("ZCB", "defined(__riscv_zcb)"),
    ("ZCMP", "defined(__riscv_zcmp)"),
    ("ZICOND", "defined(__riscv_zicond)"),
    ("ZFA", "defined(__riscv_zfa)"),
];

/// The bits that a target's images need, or why it can have none.
pub fn needed(target: &Target, core: &Core) -> Result<u64, String> {
    let is_cortex_m = target.architecture == Architecture::Thumb && core.has("mclass");
    if target.hosted || !(is_cortex_m || target.architecture == Architecture::RiscV32) {
        return Err("an image is only for a Cortex-M or a 32-bit RISC-V core, with no operating system".to_owned());
    }
    if core.has("execute-only") {
        return Err("an image's code is read to check it, so it cannot be `execute-only`".to_owned());
    }
    let base = match target.abi.as_str() {
        _ if is_cortex_m => "ARMV6M",
        "ilp32e" => "RV32E",
        _ => "RV32I",
    };
    // The ABI says how much of the float registers a function must preserve.
    let float_abi = (!is_cortex_m && core.has("f")).then_some(match target.abi.as_str() {
        "ilp32f" => "ABI_SINGLE",
        "ilp32d" => "ABI_DOUBLE",
        _ => "ABI_SOFT",
    });
    let own = [base].into_iter().chain(float_abi).map(|name| bit(name).expect("it is in the table"));
    let of_need = |need: &Need| {
        let unknown = || format!("it needs {}, which `tinsmith_open` cannot check for", need.description());
        bits_of(need).ok_or_else(unknown)
    };
    needs(core).iter().try_fold(own.fold(0, |all, bit| all | bit), |all, need| Ok(all | of_need(need)?))
}

fn bit(name: &str) -> Option<u64> {
    FEATURES.iter().position(|(known, _)| known.eq_ignore_ascii_case(name)).map(|index| 1 << index)
}

fn bits_of(need: &Need) -> Option<u64> {
    bit(match need {
        Need::Arm(Arm::Version(6)) => "ARMV6M",
        Need::Arm(Arm::Version(7) | Arm::Thumb2) => "ARMV7M",
        Need::Arm(Arm::Version(8)) => "ARMV8M",
        Need::Arm(Arm::V8_1M) => "ARMV8_1M",
        Need::Arm(Arm::Dsp) => "DSP",
        Need::Arm(Arm::Fpu) => "FPU",
        Need::Arm(Arm::DoublePrecision) => "FPU_DOUBLE",
        Need::Arm(Arm::FpV5) => "FPV5",
        Need::Arm(Arm::Helium) => "MVE",
        Need::Arm(Arm::HeliumFloat) => "MVE_FLOAT",
        // Our code has no atomic instruction.
        Need::RiscV(RiscV::A) => return Some(0),
        Need::RiscV(RiscV::M) => "M",
        Need::RiscV(RiscV::F) => "F",
        Need::RiscV(RiscV::D) => "D",
        Need::RiscV(RiscV::C) => "C",
        Need::RiscV(RiscV::Extension(name)) => name,
        _ => return None,
    })
}

/// A C macro for each bit.
pub fn macros() -> String {
    let line =
        |(index, (name, _)): (usize, &(&str, &str))| format!("#define TINSMITH_CORE_{name} (UINT64_C(1) << {index})");
    Vec::from_iter(FEATURES.iter().enumerate().map(line)).join("\n")
}

/// C statements that add each bit that the program's flags show to `features`.
pub fn detection() -> String {
    let mut text = String::new();
    for (name, condition) in FEATURES {
        writeln!(text, "#if {condition}\n    features |= TINSMITH_CORE_{name};\n#endif").expect("a string has room");
    }
    text.trim_end().to_owned()
}
