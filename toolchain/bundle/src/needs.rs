//! The features that a library needs of the core that runs it, derived from its target's LLVM features.
//!
//! The header and each package turn these into the checks that their own build system can make.

use tinsmith_target::{Architecture, Core};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Arm(Arm),
    /// An optional feature of AArch64.
    AArch64(AArch64),
    RiscV(RiscV),
}

/// A feature of 32-bit Arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arm {
    /// At least this major version of the architecture.
    Version(u8),
    V8_1M,
    /// Any profile but M.
    ApplicationProfile,
    Thumb2,
    Divide,
    Dsp,
    Fpu,
    DoublePrecision,
    FusedMultiplyAdd,
    /// The Cortex-M7's FPU, which has more instructions than the Cortex-M4's.
    FpV5,
    Helium,
    HeliumFloat,
    Neon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AArch64 {
    /// LLVM's name for the feature.
    pub feature: &'static str,
    pub description: &'static str,
    /// The macro that the Arm C Language Extensions define for it.
    pub acle_macro: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum RiscV {
    M,
    A,
    F,
    D,
    /// C, or its subset Zca.
    C,
    /// Any other extension, as `-march` spells it.
    Extension(String),
    /// At least this many bits in a vector register.
    VectorLength(usize),
}

/// The optional features that LLVM may use in our code. Others, such as cryptography, are never used.
const AARCH64_PARTS: [AArch64; 8] = [
    AArch64 { feature: "neon", description: "Neon", acle_macro: "__ARM_NEON" },
    AArch64 { feature: "rdm", description: "Armv8.1-A", acle_macro: "__ARM_FEATURE_QRDMX" },
    AArch64 { feature: "dotprod", description: "the dot product extension", acle_macro: "__ARM_FEATURE_DOTPROD" },
    AArch64 { feature: "i8mm", description: "the I8MM extension", acle_macro: "__ARM_FEATURE_MATMUL_INT8" },
    AArch64 { feature: "sve", description: "SVE", acle_macro: "__ARM_FEATURE_SVE" },
    AArch64 { feature: "sve2", description: "SVE2", acle_macro: "__ARM_FEATURE_SVE2" },
    AArch64 { feature: "mops", description: "the MOPS extension", acle_macro: "__ARM_FEATURE_MOPS" },
    AArch64 { feature: "cssc", description: "the CSSC extension", acle_macro: "__ARM_FEATURE_CSSC" },
];

/// The standard RISC-V extensions that LLVM may use in our code. Every vendor extension counts too.
const RISCV_EXTENSIONS: &str = "v zba zbb zbkb zbs zcb zclsd zcmp zcmt zdinx zfa zfinx zicond zilsd zvbb zvkb";

/// Subsets of a one-letter extension, which matter only where the target lacks the whole.
const RISCV_SUBSETS: [(&str, &str); 2] = [("m", "zmmul"), ("v", "zve32x zve32f zve64x zve64f zve64d")];

/// The features that a library for this core needs. x86 has none, since programs are built for its baseline whatever
/// they run on. Nor has Xtensa, whose compilers need not define a macro for any of its options.
pub(crate) fn needs(core: &Core) -> Vec<Need> {
    match core.architecture {
        Architecture::Thumb | Architecture::Arm => arm_needs(core).map(Need::Arm).collect(),
        Architecture::AArch64 => {
            AARCH64_PARTS.into_iter().filter(|part| core.has(part.feature)).map(Need::AArch64).collect()
        }
        Architecture::RiscV32 | Architecture::RiscV64 => riscv_needs(core).into_iter().map(Need::RiscV).collect(),
        Architecture::X86_64 | Architecture::Xtensa => Vec::new(),
    }
}

fn arm_needs(core: &Core) -> impl Iterator<Item = Arm> {
    let is_microcontroller = core.has("mclass");
    // LLVM's `v8m` stands for the instructions of Armv8-M Baseline that Armv7 has too, so it is no sign of Armv8.
    let version = [("acquire-release", 8), ("v7", 7), ("v6", 6), ("v5t", 5)]
        .into_iter()
        .find_map(|(feature, version)| core.has(feature).then_some(version))
        .unwrap_or(4);
    let needs = [
        (Arm::Version(version), true),
        (Arm::V8_1M, core.has("v8.1m.main")),
        (Arm::ApplicationProfile, !is_microcontroller),
        (Arm::Thumb2, core.has("thumb2")),
        // On a Cortex-M, the architecture's version already implies division.
        (Arm::Divide, core.has("hwdiv") && !is_microcontroller),
        (Arm::Dsp, core.has("dsp")),
        (Arm::Fpu, core.has("vfp2sp")),
        (Arm::DoublePrecision, core.has("vfp2sp") && core.has("fp64")),
        (Arm::FusedMultiplyAdd, core.has("vfp4d16sp") && !is_microcontroller),
        // Every Armv8 FPU is at least FPv5, so the version already implies it.
        (Arm::FpV5, core.has("fp-armv8d16sp") && version < 8),
        (Arm::Helium, core.has("mve")),
        (Arm::HeliumFloat, core.has("mve.fp")),
        (Arm::Neon, core.has("neon")),
    ];
    needs.into_iter().filter_map(|(need, holds)| holds.then_some(need))
}

fn riscv_needs(core: &Core) -> Vec<RiscV> {
    let letters = [("m", RiscV::M), ("a", RiscV::A), ("f", RiscV::F), ("d", RiscV::D), ("zca", RiscV::C)];
    let subsets = RISCV_SUBSETS.into_iter().filter(|(whole, _)| !core.has(whole)).map(|(_, subsets)| subsets);
    let standard = subsets.chain([RISCV_EXTENSIONS]).flat_map(str::split_whitespace).filter(|name| core.has(name));
    let vendors = core.features.iter().map(String::as_str).filter(|name| name.starts_with('x'));
    let lengths = core.features.iter().filter_map(|name| name.strip_prefix("zvl")?.strip_suffix('b')?.parse().ok());
    let implied_length = if core.has("v") { 128 } else { 32 };

    let mut needs = Vec::from_iter(letters.into_iter().filter_map(|(name, need)| core.has(name).then_some(need)));
    needs.extend(standard.chain(vendors).map(|name| RiscV::Extension(name.to_owned())));
    needs.extend(lengths.max().filter(|&bits| bits > implied_length).map(RiscV::VectorLength));
    needs
}

/// Whether the code may use FPU registers, which are disabled at reset. Even an integer model may, for copies or
/// spills.
pub(crate) fn uses_fpu(core: &Core) -> bool {
    ["fpregs", "fp-armv8", "f"].iter().any(|feature| core.has(feature))
}

impl Need {
    /// The phrase that follows "needs" in a message. It has no character that C, CMake or Rust would need escaped.
    pub fn description(&self) -> String {
        match self {
            Self::Arm(Arm::Version(version)) => format!("Armv{version} or later"),
            Self::Arm(Arm::V8_1M) => "Armv8.1-M".into(),
            Self::Arm(Arm::ApplicationProfile) => "a core that is not a Cortex-M".into(),
            Self::Arm(Arm::Thumb2) => "Thumb-2".into(),
            Self::Arm(Arm::Divide) => "hardware division".into(),
            Self::Arm(Arm::Dsp) => "the DSP extension".into(),
            Self::Arm(Arm::Fpu) => "an FPU".into(),
            Self::Arm(Arm::DoublePrecision) => "a double-precision FPU".into(),
            Self::Arm(Arm::FusedMultiplyAdd) => "VFPv4".into(),
            Self::Arm(Arm::FpV5) => "FPv5".into(),
            Self::Arm(Arm::Helium) => "Helium (MVE)".into(),
            Self::Arm(Arm::HeliumFloat) => "Helium (MVE) with floating point".into(),
            Self::Arm(Arm::Neon) => "Neon".into(),
            Self::AArch64(part) => part.description.into(),
            Self::RiscV(letter @ (RiscV::M | RiscV::A | RiscV::F | RiscV::D | RiscV::C)) => {
                format!("the {letter:?} extension")
            }
            Self::RiscV(RiscV::Extension(name)) => {
                format!("the {}{} extension", name[..1].to_ascii_uppercase(), &name[1..])
            }
            Self::RiscV(RiscV::VectorLength(bits)) => format!("vector registers of {bits} bits or more"),
        }
    }
}
