//! The part of the header that fails to compile if the program's core lacks a feature that the library needs.
//!
//! No linker checks this: Arm's and RISC-V's merge the objects' attributes and keep the greatest. So the header reads
//! the macros of the Arm C Language Extensions and of the RISC-V C API. It never evaluates an undefined macro, because
//! of `-Wundef`.

use tinsmith_target::Architecture;

use crate::Bundle;
use crate::name::plain_text;
use crate::needs::{Arm, Need, RiscV, needs};

/// How much a program's flags say about its core.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flags {
    /// The flags may leave out features that the core has, as `-mfloat-abi=soft` and a plain `-march=rv32imac` do.
    Partial,
    /// The flags name every feature that may be used, as an Arduino board's do.
    Complete,
}

/// Holds if the flags describe the FPU. `-mfloat-abi=soft` hides the macros of the FPU and of the vector unit.
const ARM_SHOWS_FPU: &str = "(defined(__ARM_FP) || defined(__ARM_FEATURE_MVE))";

/// Holds if the flags describe the real core. Linux programs are built for Armv7-A with VFPv3-D16, whatever they run
/// on.
const ARM_NAMES_CORE: &str = "(!defined(__linux__) || defined(__ARM_FEATURE_IDIV) || defined(__ARM_NEON))";

/// Holds if the flags describe the real core. Every AArch64 core has CRC32, but the plain triple does not enable it.
const AARCH64_NAMES_CORE: &str = "defined(__ARM_FEATURE_CRC32)";

/// Holds if the flags describe the real core. Toolchains ship libraries for few values of `-march`, so programs for
/// more capable cores are often built as plain `rv32imac`, `rv32gc` or `rv64gc`. Any other value is trusted.
const RISCV_NAMES_CORE: &str = "(!defined(__riscv_atomic) || (defined(__riscv_flen) && __riscv_flen != 64) || \\
    defined(__riscv_zba) || defined(__riscv_zbb) || defined(__riscv_zbs) || defined(__riscv_vector))";

/// How the header finds that a program lacks something.
struct Check {
    /// A condition for `#if`, which holds if the program's flags clearly lack the feature.
    lacks: String,
    probe: Option<Probe>,
}

/// An instruction for GCC's assembler to accept or refuse, where GCC has no macro.
struct Probe {
    /// The `#if` condition under which the probe is compiled.
    when: &'static str,
    /// The instruction without its last operand.
    instruction: &'static str,
    register: &'static str,
}

pub fn core_check(bundle: &Bundle, target_name: &str, flags: Flags) -> String {
    // The check is skipped for another architecture: such a program either only reads the constants, or fails to link.
    let same_architecture = match bundle.core.architecture {
        Architecture::Thumb | Architecture::Arm => "defined(__ARM_ARCH) && !defined(__ARM_64BIT_STATE)",
        Architecture::AArch64 => "defined(__aarch64__)",
        Architecture::RiscV32 | Architecture::RiscV64 => "defined(__riscv)",
        Architecture::X86_64 | Architecture::Xtensa => return String::new(),
    };
    let (name, target) = (&bundle.name, plain_text(target_name));
    let opt_out = format!("{}_ALLOW_LESSER_CORE", name.as_str().to_ascii_uppercase());
    let mut text = format!(
        "\n/* The library would fault on a core that lacks any of these. */\n#if {same_architecture} && !defined({opt_out})\n"
    );
    for need in needs(&bundle.core) {
        let (Check { lacks, probe }, what) = (check(&need, flags), need.description());
        text += &format!(
            "#if {lacks}
#error \"lib{name}.a is for {target} and needs {what}, which this program's flags lack. \
Compile the model for this core, or define {opt_out} if the core has it.\"
"
        );
        if let Some(Probe { when, instruction, register }) = probe {
            let what = what.replace(['.', '-'], "_");
            let message = format!("lib{name}_needs_{what}_so_compile_the_model_for_this_core_or_define_{opt_out}");
            text += &format!(
                r#"#elif defined(__GNUC__) && !defined(__clang__) && {when}
/* GCC has no macro for it, so this asks the assembler, whose error quotes the register's alias. Nothing calls it. */
__attribute__((__used__)) static void {name}_probe_{what}(void) {{
    __asm__("{message} .req {register}\n"
        "{instruction} {message}\n"
        ".unreq {message}");
}}
"#
            );
        }
        text += "#endif\n";
    }
    text + "#endif\n"
}

fn check(need: &Need, flags: Flags) -> Check {
    let (lacks, only_if) = match need {
        Need::Arm(need) => arm_lacks(*need),
        Need::AArch64(part) => {
            // `-mgeneral-regs-only` hides the macros of Neon's extensions, as a soft-float ABI does.
            let only_if = if part.feature == "neon" { vec![] } else { vec![AARCH64_NAMES_CORE] };
            (format!("!defined({})", part.acle_macro), [vec!["defined(__ARM_FP)"], only_if].concat())
        }
        Need::RiscV(need) => riscv_lacks(need),
    };
    let only_if = if flags == Flags::Partial { only_if } else { Vec::new() };
    let probe = match need {
        Need::Arm(Arm::V8_1M) => Some(Probe {
            when: "defined(__ARM_ARCH_8M_MAIN__) && !defined(__ARM_FEATURE_MVE)",
            instruction: "dls lr,",
            register: "r0",
        }),
        Need::Arm(Arm::FpV5) => {
            Some(Probe { when: "defined(__ARM_FP)", instruction: "vrintz.f32 s0,", register: "s0" })
        }
        _ => None,
    };
    let lacks = if lacks.contains("||") && !only_if.is_empty() { format!("({lacks})") } else { lacks };
    Check { lacks: [&[lacks.as_str()], &only_if[..]].concat().join(" && "), probe }
}

/// A condition that holds if the flags lack a feature, and further conditions that must also hold if the flags are
/// partial.
type Lack = (String, Vec<&'static str>);

fn arm_lacks(need: Arm) -> Lack {
    let lacks_bit = |name: &str, bit: u8| format!("!defined({name}) || !({name} & {bit})");
    match need {
        Arm::Version(version) => (format!("__ARM_ARCH < {version}"), vec![]),
        Arm::V8_1M => ("defined(__clang__) && !defined(__ARM_ARCH_8_1M_MAIN__)".into(), vec![]),
        Arm::ApplicationProfile => ("defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'".into(), vec![]),
        Arm::Thumb2 => ("!defined(__ARM_ARCH_ISA_THUMB) || __ARM_ARCH_ISA_THUMB < 2".into(), vec![]),
        Arm::Divide => ("!defined(__ARM_FEATURE_IDIV)".into(), vec![ARM_NAMES_CORE]),
        Arm::Dsp => ("!defined(__ARM_FEATURE_DSP)".into(), vec![]),
        Arm::Fpu => ("!defined(__ARM_FP)".into(), vec![ARM_SHOWS_FPU]),
        Arm::DoublePrecision => (lacks_bit("__ARM_FP", 8), vec![ARM_SHOWS_FPU]),
        Arm::FusedMultiplyAdd => ("!defined(__ARM_FEATURE_FMA)".into(), vec![ARM_SHOWS_FPU, ARM_NAMES_CORE]),
        Arm::FpV5 => ("defined(__clang__) && !defined(__ARM_FPV5__)".into(), vec![ARM_SHOWS_FPU]),
        Arm::Helium => ("!defined(__ARM_FEATURE_MVE)".into(), vec![ARM_SHOWS_FPU]),
        Arm::HeliumFloat => (lacks_bit("__ARM_FEATURE_MVE", 2), vec![ARM_SHOWS_FPU]),
        Arm::Neon => ("!defined(__ARM_NEON)".into(), vec![ARM_SHOWS_FPU, ARM_NAMES_CORE]),
    }
}

/// One-letter extensions are tested by their older macros, which every compiler has.
fn riscv_lacks(need: &RiscV) -> Lack {
    match need {
        RiscV::M => ("!defined(__riscv_mul) || !defined(__riscv_div)".into(), vec![]),
        RiscV::A => ("!defined(__riscv_atomic)".into(), vec![]),
        RiscV::F => ("!defined(__riscv_flen)".into(), vec![]),
        RiscV::D => ("!defined(__riscv_flen) || __riscv_flen < 64".into(), vec![]),
        RiscV::C => ("!defined(__riscv_compressed) && !defined(__riscv_zca)".into(), vec![]),
        RiscV::Extension(name) if name == "zmmul" => {
            ("!defined(__riscv_mul) && !defined(__riscv_zmmul)".into(), vec![])
        }
        RiscV::Extension(name) => (format!("!defined(__riscv_{name})"), vec![RISCV_NAMES_CORE]),
        RiscV::VectorLength(bits) => (format!("defined(__riscv_v_min_vlen) && __riscv_v_min_vlen < {bits}"), vec![]),
    }
}
