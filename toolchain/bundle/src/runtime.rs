//! The routines that a library may call, and what they cost in flash.

use tinsmith_target::{Architecture, Target};

/// Symbols that are linked together, and an upper bound on their size in bytes, including all that they pull in.
type Group = (&'static str, usize);

/// The sizes are those of byte loops, as in a C library that is built for size.
const C_LIBRARY: &[Group] = &[("memcpy memmove memset", 128)];

const C_LIBRARY_AEABI: &[Group] = &[
    ("__aeabi_memcpy __aeabi_memcpy4 __aeabi_memcpy8 __aeabi_memmove __aeabi_memmove4 __aeabi_memmove8", 96),
    ("__aeabi_memset __aeabi_memset4 __aeabi_memset8 __aeabi_memclr __aeabi_memclr4 __aeabi_memclr8", 64),
];

/// Position-independent code refers to it, and the linker defines it.
const LINKER: &[Group] = &[("_GLOBAL_OFFSET_TABLE_", 0)];

/// Each size is the greatest among GCC 12's libgcc builds for the M profile. Those have no half-float conversions.
const LIBGCC_ARM: &[Group] = &[
    ("__aeabi_idiv __aeabi_idivmod", 472),
    ("__aeabi_uidiv __aeabi_uidivmod", 280),
    ("__aeabi_ldivmod", 1096),
    ("__aeabi_uldivmod", 1024),
    ("__aeabi_lmul", 92),
    ("__aeabi_llsl __aeabi_llsr __aeabi_lasr", 76),
    ("__aeabi_lcmp __aeabi_ulcmp", 68),
    ("__clzsi2 __clzdi2", 84),
    ("__ctzsi2 __ctzdi2", 84),
    ("__popcountsi2 __popcountdi2", 144),
    ("__aeabi_fadd", 832),
    ("__aeabi_fsub", 864),
    ("__aeabi_fmul", 696),
    ("__aeabi_fdiv", 760),
    ("__aeabi_fcmpeq __aeabi_fcmplt __aeabi_fcmple __aeabi_fcmpge __aeabi_fcmpgt __aeabi_fcmpun", 556),
    ("__aeabi_f2iz", 76),
    ("__aeabi_f2uiz", 1488),
    ("__aeabi_f2lz __aeabi_f2ulz", 5016),
    ("__aeabi_i2f __aeabi_ui2f", 540),
    ("__aeabi_l2f", 3804),
    ("__aeabi_ul2f", 3668),
    ("__aeabi_f2d __aeabi_i2d __aeabi_ui2d", 888),
    ("__aeabi_d2f", 280),
    ("__aeabi_dadd", 1836),
    ("__aeabi_dsub", 1900),
    ("__aeabi_dmul", 1476),
    ("__aeabi_ddiv", 1996),
    ("__aeabi_dcmpeq __aeabi_dcmplt __aeabi_dcmple __aeabi_dcmpge __aeabi_dcmpgt __aeabi_dcmpun", 788),
    ("__aeabi_d2iz", 120),
    ("__aeabi_d2uiz", 2764),
    ("__aeabi_d2lz __aeabi_d2ulz", 4364),
    ("__aeabi_l2d", 3456),
    ("__aeabi_ul2d", 3360),
];

/// Each size is the greatest among GCC 12's libgcc builds for RV32I and RV32IM.
const LIBGCC_RISCV: &[Group] = &[
    ("__mulsi3", 36),
    ("__muldi3", 176),
    ("__divsi3 __udivsi3 __modsi3 __umodsi3", 180),
    ("__divdi3", 2036),
    ("__udivdi3", 1948),
    ("__moddi3", 1776),
    ("__umoddi3", 1704),
    ("__ashldi3 __ashrdi3 __lshrdi3", 168),
    ("__clzsi2 __clzdi2 __ctzsi2 __ctzdi2", 616),
    ("__popcountsi2 __popcountdi2", 220),
    ("__addsf3", 1468),
    ("__subsf3", 1544),
    ("__mulsf3", 1236),
    ("__divsf3", 1516),
    ("__eqsf2 __nesf2 __gesf2 __gtsf2 __lesf2 __ltsf2 __unordsf2", 624),
    ("__fixsfsi __fixunssfsi", 208),
    ("__fixsfdi __fixunssfdi", 420),
    ("__floatsisf", 608),
    ("__floatunsisf", 564),
    ("__floatdisf", 844),
    ("__floatundisf", 784),
    ("__extendsfdf2", 552),
    ("__truncdfsf2", 400),
    ("__adddf3", 2360),
    ("__subdf3", 2464),
    ("__muldf3", 2092),
    ("__divdf3", 2608),
    ("__eqdf2 __nedf2 __gedf2 __gtdf2 __ledf2 __ltdf2 __unorddf2", 760),
    ("__fixdfsi __fixunsdfsi", 248),
    ("__fixdfdi __fixunsdfdi", 492),
    ("__floatsidf", 500),
    ("__floatunsidf", 460),
    ("__floatdidf", 952),
    ("__floatundidf", 892),
];

/// Only floats need helpers here. No libgcc for the ESP32 is at hand to measure, so the sizes are RISC-V's, whose
/// routines have no FPU to help them.
const LIBGCC_XTENSA: &[Group] =
    &[("__divsf3", 1516), ("__fixsfdi __fixunssfdi", 420), ("__floatdisf", 844), ("__floatundisf", 784)];

/// Whether a library for any target may call it.
pub(crate) fn is_routine(symbol: &str) -> bool {
    let tables = [LINKER, C_LIBRARY, C_LIBRARY_AEABI, LIBGCC_ARM, LIBGCC_RISCV, LIBGCC_XTENSA];
    tables.into_iter().flatten().any(|group| defines(group, symbol))
}

fn defines((names, _): &Group, symbol: &str) -> bool {
    names.split(' ').any(|name| name == symbol)
}

/// An upper bound on the flash that these symbols pull in. The error lists those that a library must not call.
pub(crate) fn flash_bound(target: &Target, symbols: &[String]) -> Result<usize, Vec<String>> {
    let tables: &[&[Group]] = match target.architecture {
        Architecture::Thumb | Architecture::Arm => &[LINKER, C_LIBRARY, C_LIBRARY_AEABI, LIBGCC_ARM],
        Architecture::RiscV32 | Architecture::RiscV64 => &[LINKER, C_LIBRARY, LIBGCC_RISCV],
        Architecture::AArch64 | Architecture::X86_64 => &[LINKER, C_LIBRARY],
        Architecture::Xtensa => &[C_LIBRARY, LIBGCC_XTENSA],
    };
    let groups = || tables.iter().copied().flatten();
    let unknown = symbols.iter().filter(|symbol| !groups().any(|group| defines(group, symbol)));
    let unknown: Vec<_> = unknown.cloned().collect();
    if !unknown.is_empty() {
        return Err(unknown);
    }
    let called = groups().filter(|group| symbols.iter().any(|symbol| defines(group, symbol)));
    Ok(called.map(|&(_, bytes)| if target.abi == "ilp32e" { on_rv32e(bytes) } else { bytes }).sum())
}

/// With half the registers, a routine is up to an eighth larger.
fn on_rv32e(bytes: usize) -> usize {
    bytes + bytes / 8
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use goblin::elf::Elf;

    use super::*;

    fn check_against_libgcc(compiler: &str, cores: &[&str], groups: &[Group]) {
        let folder = tempfile::tempdir().unwrap();
        let image = folder.path().join("image");
        for core in cores {
            for &(names, bound) in groups {
                let mut link = Command::new(compiler);
                link.args(core.split(' ')).args(["-nostdlib", "-Wl,--entry=0", "-lgcc", "-o"]).arg(&image);
                link.args(names.split(' ').map(|name| format!("-Wl,--require-defined={name}")));
                assert!(link.status().unwrap().success(), "{core}: {names}");

                let bytes = std::fs::read(&image).unwrap();
                let elf = Elf::parse(&bytes).unwrap();
                // Firmware without exceptions discards `.eh_frame`.
                let kept = elf.section_headers.iter().filter(|section| {
                    section.is_alloc() && !section.is_writable() && &elf.shdr_strtab[section.sh_name] != ".eh_frame"
                });
                let size: u64 = kept.map(|section| section.sh_size).sum();
                assert!(size <= bound as u64, "{core}: {names} take {size} bytes");
            }
        }
    }

    #[test]
    fn arm_helpers_exist_and_are_within_their_bounds() {
        let cores = [
            "-mcpu=cortex-m0plus",
            "-mcpu=cortex-m23",
            "-mcpu=cortex-m3",
            "-mcpu=cortex-m55 -mfloat-abi=hard",
            "-mcpu=cortex-a7 -mthumb -mfloat-abi=hard",
        ];
        check_against_libgcc("arm-none-eabi-gcc", &cores, LIBGCC_ARM);
    }

    #[test]
    fn riscv_helpers_exist_and_are_within_their_bounds() {
        let cores = ["-march=rv32i -mabi=ilp32", "-march=rv32imc -mabi=ilp32"];
        check_against_libgcc("riscv64-unknown-elf-gcc", &cores, LIBGCC_RISCV);

        let cores = ["-march=rv32ec -mabi=ilp32e", "-march=rv32emc -mabi=ilp32e"];
        let groups = Vec::from_iter(LIBGCC_RISCV.iter().map(|&(names, bytes)| (names, on_rv32e(bytes))));
        check_against_libgcc("riscv64-unknown-elf-gcc", &cores, &groups);
    }
}
