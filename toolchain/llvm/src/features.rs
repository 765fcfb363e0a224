//! Checks a target's CPU and features against LLVM's tables. LLVM itself would warn and go on, or end the process.

use std::collections::BTreeSet;
use std::sync::Once;

use inkwell::targets::{self as llvm, InitializationConfig, TargetMachine, TargetTriple};
use tinsmith_target::{Architecture, Core, Error, FloatAbi, HOST, Target, nearest};

use crate::ffi;

/// A processor in LLVM's terms.
#[derive(Clone, Debug)]
pub struct Processor {
    pub cpu: String,
    /// The features to add to or remove from the CPU's, separated by commas.
    pub changes: String,
    pub core: Core,
}

/// Kernels already have their pointers and their instruction order chosen to fit the registers. The first three options
/// keep LLVM from redoing that, which causes spills. It still schedules after register allocation.
const CODE_GENERATOR_OPTIONS: &[&str] = &[
    "-disable-lsr",
    "-enable-misched=false",
    "-disable-constant-hoisting",
    // By default, LLVM does not select RISC-V's widening multiplies when their operands have many users.
    "-riscv-lower-ext-max-web-size=1000",
];

/// The options of Xtensa that the kernels use, or without which LLVM would call helpers.
const XTENSA_OPTIONS: [&str; 12] =
    ["windowed", "density", "loop", "mac16", "clamps", "minmax", "sext", "nsa", "mul32", "mul32high", "div32", "fp"];

/// LLVM's backend for a target, and the triple in LLVM's spelling.
pub fn look_up(target: &Target) -> Result<(llvm::Target, TargetTriple), Error> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        llvm::Target::initialize_all(&InitializationConfig::default());
        ffi::set_options(CODE_GENERATOR_OPTIONS);
    });
    let triple = TargetMachine::normalize_triple(&TargetTriple::create(&target.triple));
    let backend = llvm::Target::from_triple(&triple)
        .map_err(|_| target.refuse("triple", format!("LLVM does not know `{}`", target.triple)))?;
    Ok((backend, triple))
}

impl Processor {
    pub fn resolve(target: &Target) -> Result<Self, Error> {
        let (backend, triple) = look_up(target)?;
        let (known_cpus, known_features) = ffi::known_names(&backend, &triple);
        let enabled = |cpu: &str, changes: &str| ffi::enabled_features(&backend, &triple, cpu, changes);

        let mut changes = Vec::new();
        let cpu = if target.cpu == HOST {
            let detected = TargetMachine::get_host_cpu_features().to_string();
            let is_known = |change: &&str| change.get(1..).is_some_and(|name| known_features.contains(name));
            changes.extend(detected.split(',').filter(is_known).map(str::to_owned));
            // LLVM lists them in the order of a hash table.
            changes.sort();
            TargetMachine::get_host_cpu_name().to_string()
        } else {
            check_known(target, "cpu", &target.cpu, &known_cpus)?;
            target.cpu.clone()
        };
        for change in &target.features {
            check_known(target, "features", &change[1..], &known_features)?;
            changes.push(change.clone());
        }
        if target.architecture.is_arm32() {
            check_arm_profile(target, &enabled("generic", ""), &enabled(&cpu, ""))?;
            if target.float_abi == FloatAbi::Soft {
                // Every floating-point and vector feature implies this one, so removing it removes them all.
                changes.push("-fpregs".to_owned());
            }
        }

        let core_with = |changes: &str| Core {
            architecture: target.architecture,
            features: enabled(&cpu, changes),
            instruction_cache: target.instruction_cache,
            pipeline: target.pipeline,
        };
        if core_with(&changes.join(",")).may_be_cortex_a53() {
            // LLVM leaves this off even for `cortex-a53`. It goes first, so that a target's own features can undo it.
            changes.insert(0, "+fix-cortex-a53-835769".to_owned());
        }

        let changes = changes.join(",");
        let core = core_with(&changes);
        check_changes_hold(target, &core)?;
        check_instruction_set(target, &core)?;
        check_float_abi(target, &core)?;
        Ok(Self { cpu, changes, core })
    }
}

fn check_known(target: &Target, key: &'static str, name: &str, known: &BTreeSet<String>) -> Result<(), Error> {
    if known.contains(name) {
        return Ok(());
    }
    let triple = &target.triple;
    let hint = nearest(name, known.iter().map(String::as_str)).map(|near| format!("the nearest is `{near}`, and "));
    let listing = format!("`llc-22 -mtriple={triple} -mcpu=help` lists them all");
    Err(target.refuse(key, format!("LLVM has no `{name}` for `{triple}`; {}{listing}", hint.unwrap_or_default())))
}

/// The CPU must have the architecture that the triple names, such as `v7em`.
fn check_arm_profile(target: &Target, of_triple: &BTreeSet<String>, of_cpu: &BTreeSet<String>) -> Result<(), Error> {
    let is_architectural = |name: &&String| is_arm_version(name) || name.ends_with("class") || *name == "dsp";
    match of_triple.difference(of_cpu).find(is_architectural) {
        Some(missing) => Err(target.refuse(
            "cpu",
            format!("`{}` lacks `{missing}`, which `{}` implies; use this CPU's own triple", target.cpu, target.triple),
        )),
        None => Ok(()),
    }
}

fn is_arm_version(feature: &str) -> bool {
    feature.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric))
}

/// Refuses feature changes that LLVM accepts, but with which it cannot select an instruction for a branch or a loop.
fn check_arm_changes(target: &Target, core: &Core) -> Result<(), Error> {
    if let Some(change) = target.features.iter().find(|change| change.strip_prefix('-').is_some_and(is_arm_version)) {
        return Err(target.refuse("features", format!("`{change}` removes an architecture; name an older `cpu`")));
    }
    if core.has("lob") && !core.has("v8.1m.main") {
        return Err(target.refuse("features", "`+lob` needs a CPU with Armv8.1-M"));
    }
    Ok(())
}

/// Features imply each other, so a later change can undo an earlier one.
fn check_changes_hold(target: &Target, core: &Core) -> Result<(), Error> {
    let Some(undone) = target.features.iter().find(|change| core.has(&change[1..]) != change.starts_with('+')) else {
        return Ok(());
    };
    let soft = target.architecture.is_arm32() && target.float_abi == FloatAbi::Soft;
    let cause = if soft { "the float ABI `soft` (try `softfp`) or by a later feature" } else { "a later feature" };
    Err(target.refuse("features", format!("`{undone}` is undone by {cause}")))
}

fn check_instruction_set(target: &Target, core: &Core) -> Result<(), Error> {
    let suits = match core.architecture {
        Architecture::Thumb => core.has("thumb-mode"),
        Architecture::Arm => !core.has("thumb-mode") && !core.has("noarm"),
        Architecture::AArch64 | Architecture::Xtensa => true,
        Architecture::RiscV32 => core.has("32bit") && !core.has("64bit"),
        Architecture::RiscV64 => core.has("64bit") && !core.has("32bit"),
        Architecture::X86_64 => core.has("64bit") && core.has("64bit-mode"),
    };
    if !suits {
        let (cpu, triple) = (&target.cpu, &target.triple);
        return Err(target.refuse("cpu", format!("`{cpu}` with these features does not run the code of `{triple}`")));
    }
    if core.architecture.is_arm32() {
        check_arm_changes(target, core)?;
    }
    if core.architecture == Architecture::Xtensa
        && let Some(missing) = XTENSA_OPTIONS.iter().find(|option| !core.has(option))
    {
        let problem = format!("Xtensa code needs the feature `{missing}`, as on an ESP32 or an ESP32-S3");
        return Err(target.refuse("features", problem));
    }
    if core.architecture.is_riscv() {
        let bits = if core.architecture == Architecture::RiscV32 { 32 } else { 64 };
        if let Some(conflict) = ffi::riscv_conflict(bits, &core.features) {
            return Err(target.refuse("features", conflict));
        }
        if core.has("save-restore") {
            let problem = "`+save-restore` calls routines whose stack we cannot bound; leave it out, and the library \
                           still links into programs that use it";
            return Err(target.refuse("features", problem));
        }
        if core.has("e") != (target.abi == "ilp32e") {
            return Err(target.refuse("abi", "`ilp32e` and the feature `+e` need each other"));
        }
    }
    Ok(())
}

fn check_float_abi(target: &Target, core: &Core) -> Result<(), Error> {
    let registers = match core.architecture {
        Architecture::Thumb | Architecture::Arm => "fpregs",
        Architecture::AArch64 => "fp-armv8",
        Architecture::RiscV32 | Architecture::RiscV64 if target.abi.ends_with('d') => "d",
        Architecture::RiscV32 | Architecture::RiscV64 => "f",
        Architecture::X86_64 => "sse2",
        Architecture::Xtensa => "fp",
    };
    let problem = match (target.float_abi, core.has(registers)) {
        (FloatAbi::Hard, false) => format!("`hard` with the ABI `{}` needs the feature `{registers}`", target.abi),
        (FloatAbi::Soft, true) => format!("`soft` rules out the feature `{registers}`; use `softfp`"),
        _ if target.abi == "ilp32e" && core.has("d") => "the ABI `ilp32e` rules out the feature `d`".to_owned(),
        _ => return Ok(()),
    };
    Err(target.refuse("float-abi", problem))
}
