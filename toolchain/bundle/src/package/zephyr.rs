//! A Zephyr module.

use tinsmith_target::{Architecture, Core, Target};

use super::{description, plain_target, runs_on_hazard3};
use crate::bundle::banner;
use crate::needs::{Arm, Need, RiscV, needs, uses_fpu};
use crate::{Bundle, File, Name};

/// The condition that the board is an RP2350 that runs its RISC-V cores.
pub const ON_HAZARD3: &str = "CONFIG_RISCV AND CONFIG_SOC_SERIES_RP2350";

pub fn check(target: &Target) -> Result<(), String> {
    if target.hosted || matches!(target.architecture, Architecture::X86_64 | Architecture::Xtensa) {
        return Err("a Zephyr module needs a bare-metal Arm or RISC-V target, such as cortex-m4f or rv32imc".into());
    }
    Ok(())
}

pub fn files(bundle: &Bundle) -> Vec<File> {
    let (name, banner, description) = (&bundle.name, bundle.banner(), description(bundle));
    let upper = name.as_str().to_ascii_uppercase();
    let (symbol, target) = (format!("TINSMITH_{upper}"), plain_target(bundle));
    let kconfig = format!(
        "# {banner}

config {symbol}
\tbool \"{description}\"
\tdefault y

config {symbol}_ALLOW_LESSER_CORE
\tbool \"Link {name} even if the board seems to lack what {target} needs\"
\tdepends on {symbol}
"
    );
    let refusal = |Rule { refuses, needs }| {
        format!(
            r#"    if({refuses})
      string(APPEND unmet "\n  {needs}")
    endif()
"#
        )
    };
    let refusals: String = rules(&bundle.core).into_iter().map(refusal).collect();
    // Zephyr's options for the RP2350 may name fewer extensions than its RISC-V core has.
    let or_known_to_suit =
        if runs_on_hazard3(&bundle.target, &bundle.core) { format!(" OR ({ON_HAZARD3})") } else { String::new() };
    let cmake = format!(
        r#"# {banner}

if(CONFIG_{symbol})
  if(CONFIG_{symbol}_ALLOW_LESSER_CORE{or_known_to_suit})
    zephyr_compile_definitions({upper}_ALLOW_LESSER_CORE)
  else()
    set(unmet "")
{refusals}    if(unmet)
      message(FATAL_ERROR "{name} was compiled for {target}, which needs:${{unmet}}\n"
        "Set that if the board allows it, or else compile the model for this board's processor. "
        "CONFIG_{symbol}_ALLOW_LESSER_CORE=y skips this check.")
    endif()
  endif()
  zephyr_include_directories(include)
  zephyr_library_import(tinsmith_{name} "${{CMAKE_CURRENT_LIST_DIR}}/lib/lib{name}.a")
endif()
"#
    );
    vec![
        module_file(name),
        File::new("Kconfig", kconfig),
        File::new("CMakeLists.txt", cmake),
        bundle.header_file().within("include"),
        bundle.archive_file().within("lib"),
    ]
}

pub fn module_file(name: &Name) -> File {
    let banner = banner(name);
    File::new("zephyr/module.yml", format!("# {banner}\nname: \"{name}\"\nbuild:\n  cmake: .\n  kconfig: Kconfig\n"))
}

/// The conditions under which a board cannot run a core's code.
pub fn refusals(core: &Core) -> impl Iterator<Item = String> {
    rules(core).into_iter().map(|rule| rule.refuses)
}

/// A check for a configuration in which the library would link, but then fault.
struct Rule {
    /// A condition for CMake's `if`.
    refuses: String,
    /// The phrase that follows "needs" in the message.
    needs: String,
}

impl Rule {
    fn on(option: &str) -> Self {
        Self { refuses: format!("NOT CONFIG_{option}"), needs: format!("CONFIG_{option}=y") }
    }

    fn new(refuses: &str, needs: &str) -> Self {
        Self { refuses: refuses.to_owned(), needs: needs.to_owned() }
    }
}

fn rules(core: &Core) -> Vec<Rule> {
    let family = match core.architecture {
        Architecture::Thumb | Architecture::Arm => "ARM",
        Architecture::AArch64 => "ARM64",
        Architecture::RiscV32 | Architecture::RiscV64 => "RISCV",
        Architecture::X86_64 | Architecture::Xtensa => unreachable!("`check` refuses it"),
    };
    let mut rules = vec![Rule::on(family)];
    rules.extend(uses_fpu(core).then(|| Rule::on("FPU")));
    for need in needs(core) {
        let rule = match &need {
            Need::Arm(need) if core.has("mclass") => cortex_m_rule(*need),
            Need::Arm(Arm::ApplicationProfile) => Some(Rule::new("CONFIG_CPU_CORTEX_M", "CONFIG_CPU_CORTEX_M=n")),
            Need::RiscV(need) => riscv_rule(need),
            // Zephyr passes the exact `-mcpu`, so the header checks the rest.
            Need::Arm(_) | Need::AArch64(_) => None,
        };
        rules.extend(rule.map(|rule| Rule { needs: format!("{} ({})", need.description(), rule.needs), ..rule }));
    }
    if core.has("mclass") && !core.has("strict-align") {
        rules.push(Rule::new("CONFIG_TRAP_UNALIGNED_ACCESS", "unaligned accesses (CONFIG_TRAP_UNALIGNED_ACCESS=n)"));
    }
    rules
}

fn cortex_m_rule(need: Arm) -> Option<Rule> {
    Some(match need {
        Arm::Version(8) => Rule::new(
            "NOT CONFIG_ARMV8_M_BASELINE AND NOT CONFIG_ARMV8_M_MAINLINE",
            "CONFIG_ARMV8_M_BASELINE=y or CONFIG_ARMV8_M_MAINLINE=y",
        ),
        Arm::V8_1M => Rule::on("ARMV8_1_M_MAINLINE"),
        Arm::Thumb2 => Rule::on("ARMV7_M_ARMV8_M_MAINLINE"),
        // Armv7-M has no Kconfig option for DSP: the Cortex-M4 and M7 have the extension, and the M3 does not.
        Arm::Dsp => Rule::new(
            "CONFIG_CPU_CORTEX_M3 OR (CONFIG_ARMV8_M_MAINLINE AND NOT CONFIG_ARMV8_M_DSP)",
            "a Cortex-M4 or M7, or CONFIG_ARMV8_M_DSP=y",
        ),
        // On Armv8.1-M, Zephyr ignores this option and leaves the FPU to `-mcpu`.
        Arm::DoublePrecision => Rule::new(
            "NOT CONFIG_CPU_HAS_FPU_DOUBLE_PRECISION AND NOT CONFIG_ARMV8_1_M_MAINLINE",
            "CONFIG_CPU_HAS_FPU_DOUBLE_PRECISION=y",
        ),
        Arm::FpV5 => Rule::new("CONFIG_CPU_CORTEX_M4", "not a Cortex-M4"),
        Arm::Helium => Rule::on("ARMV8_1_M_MVEI"),
        Arm::HeliumFloat => Rule::on("ARMV8_1_M_MVEF"),
        Arm::Version(_) | Arm::Fpu | Arm::ApplicationProfile | Arm::Divide | Arm::FusedMultiplyAdd | Arm::Neon => {
            return None;
        }
    })
}

fn riscv_rule(need: &RiscV) -> Option<Rule> {
    Some(match need {
        RiscV::M => Rule::on("RISCV_ISA_EXT_M"),
        RiscV::A => Rule::on("RISCV_ISA_EXT_A"),
        RiscV::D => Rule::on("CPU_HAS_FPU_DOUBLE_PRECISION"),
        RiscV::C => {
            Rule::new("NOT CONFIG_RISCV_ISA_EXT_C AND NOT CONFIG_RISCV_ISA_EXT_ZCA", "CONFIG_RISCV_ISA_EXT_C=y")
        }
        RiscV::Extension(name) => match name.as_str() {
            "v" | "zve32x" => Rule::on("RISCV_ISA_EXT_V"),
            "zba" | "zbb" | "zbs" | "zcb" | "zcmp" | "zcmt" => {
                Rule::on(&format!("RISCV_ISA_EXT_{}", name.to_ascii_uppercase()))
            }
            // Not every release of Zephyr has an option for the others.
            _ => return None,
        },
        RiscV::F | RiscV::VectorLength(_) => return None,
    })
}
