//! The schema of a target file, its defaults, and the rules that tie its fields together.

use serde::Deserialize;
use target_lexicon::{self as lexicon, BinaryFormat, Endianness, Environment, OperatingSystem, PointerWidth, Triple};

use crate::{Architecture, CodeModel, Core, Error, FloatAbi, HOST, Pipeline, RelocationModel, Target};

const FORMAT: i64 = 1;

/// The format version. It is read first, so that a newer file is refused for its version and not for a new key.
#[derive(Deserialize)]
struct Version {
    format: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    #[serde(rename = "format")]
    _format: Option<i64>,
    #[serde(default)]
    description: String,
    triple: String,
    cpu: String,
    #[serde(default)]
    features: Vec<String>,
    float_abi: Option<FloatAbi>,
    abi: Option<String>,
    #[serde(default)]
    code_model: CodeModel,
    relocation_model: Option<RelocationModel>,
    instruction_cache: Option<usize>,
    pipeline: Option<Pipeline>,
}

pub(crate) fn parse(name: &str, origin: &str, text: &str) -> Result<Target, Error> {
    let syntax = |cause| Error::Syntax { origin: origin.to_owned(), cause: Box::new(cause) };
    let field = |key| move |problem| Error::Field { origin: origin.to_owned(), key, problem };

    let format = toml::from_str::<Version>(text).map_err(syntax)?.format.unwrap_or(FORMAT);
    if format != FORMAT {
        return Err(field("format")(format!("found {format}, but this release reads format {FORMAT}")));
    }
    let file: File = toml::from_str(text).map_err(syntax)?;
    let spelling = if file.triple == HOST { lexicon::HOST.to_string() } else { file.triple };
    let (triple, architecture) = triple(&spelling).map_err(field("triple"))?;
    if file.cpu == HOST && triple.architecture != lexicon::HOST.architecture {
        return Err(field("cpu")(format!("`{HOST}` is this machine's CPU, which does not run `{spelling}`")));
    }
    check_features(&file.features).map_err(field("features"))?;
    let abi = abi(file.abi, architecture).map_err(field("abi"))?;
    let float_abi = float_abi(file.float_abi, &triple, architecture, &abi).map_err(field("float-abi"))?;
    let hosted = triple.operating_system == OperatingSystem::Linux;
    // Linux toolchains link position-independent programs unless told otherwise.
    let relocation_model =
        file.relocation_model.unwrap_or(if hosted { RelocationModel::Pic } else { RelocationModel::Static });
    if (architecture, relocation_model) == (Architecture::Xtensa, RelocationModel::Pic) {
        return Err(field("relocation-model")("Xtensa has only `static`".to_owned()));
    }
    check_code_model(file.code_model, relocation_model, architecture).map_err(field("code-model"))?;
    let instruction_cache = instruction_cache(file.instruction_cache).map_err(field("instruction-cache"))?;
    Ok(Target {
        name: name.to_owned(),
        origin: origin.to_owned(),
        description: file.description,
        triple: spelling,
        architecture,
        hosted,
        pipeline: file.pipeline.unwrap_or(Pipeline::of(architecture, &file.cpu)),
        cpu: file.cpu,
        features: file.features,
        float_abi,
        abi,
        code_model: file.code_model,
        relocation_model,
        instruction_cache,
    })
}

fn triple(spelling: &str) -> Result<(Triple, Architecture), String> {
    // target-lexicon lacks Armv8.1-M, which is like Armv8-M in all that is asked here.
    let triple: Triple = spelling.replace("thumbv8.1m.", "thumbv8m.").parse().map_err(|error| {
        format!("`{spelling}` is not a triple such as `thumbv7em-none-eabihf` or `riscv32-unknown-none-elf`: {error}")
    })?;
    let architecture = match triple.architecture {
        lexicon::Architecture::Arm(arm) if arm.is_thumb() => Architecture::Thumb,
        lexicon::Architecture::Arm(_) => Architecture::Arm,
        lexicon::Architecture::Aarch64(_) => Architecture::AArch64,
        lexicon::Architecture::Riscv32(lexicon::Riscv32Architecture::Riscv32) => Architecture::RiscV32,
        lexicon::Architecture::Riscv64(lexicon::Riscv64Architecture::Riscv64) => Architecture::RiscV64,
        lexicon::Architecture::Riscv32(_) | lexicon::Architecture::Riscv64(_) => {
            return Err(format!(
                "`{spelling}` names extensions; write `riscv32` or `riscv64`, and list them in `features`"
            ));
        }
        lexicon::Architecture::X86_64 => Architecture::X86_64,
        lexicon::Architecture::XTensa => Architecture::Xtensa,
        other => {
            return Err(format!(
                "`{other}` is not supported; thumb, arm, aarch64, riscv32, riscv64, x86_64 and xtensa are"
            ));
        }
    };
    let pointer_bytes = triple.pointer_width().map(|width| PointerWidth::bytes(width).into());
    let need = if triple.endianness() != Ok(Endianness::Little) {
        "be little-endian"
    } else if pointer_bytes != Ok(architecture.pointer_bytes()) {
        "have its architecture's full pointer width"
    } else if !matches!(
        triple.operating_system,
        OperatingSystem::None_ | OperatingSystem::Unknown | OperatingSystem::Linux
    ) {
        "be for bare metal (`none`) or for `linux`"
    } else if !matches!(triple.binary_format, BinaryFormat::Elf | BinaryFormat::Unknown) {
        "use ELF objects"
    } else if architecture.is_arm32() && arm_passes_floats_in_registers(&triple).is_none() {
        "end in `eabi` or `eabihf`"
    } else if architecture == Architecture::Xtensa && triple.operating_system == OperatingSystem::Linux {
        "be for bare metal (`none`) on Xtensa"
    } else {
        return Ok((triple, architecture));
    };
    Err(format!("`{spelling}` is not supported: the triple must {need}"))
}

/// Returns `None` if the triple does not name an Arm EABI.
fn arm_passes_floats_in_registers(triple: &Triple) -> Option<bool> {
    match triple.environment {
        Environment::Eabi | Environment::Gnueabi | Environment::Musleabi => Some(false),
        Environment::Eabihf | Environment::Gnueabihf | Environment::Musleabihf => Some(true),
        _ => None,
    }
}

fn check_features(features: &[String]) -> Result<(), String> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    for (index, feature) in features.iter().enumerate() {
        let Some(name) = feature.strip_prefix(['+', '-']).filter(|name| is_name(name)) else {
            return Err(format!("found {feature:?}; each entry is a sign and one name, as in [\"+dsp\", \"-fp64\"]"));
        };
        if features[..index].iter().any(|earlier| &earlier[1..] == name && earlier != feature) {
            return Err(format!("`{name}` is turned both on and off"));
        }
    }
    Ok(())
}

fn abi(given: Option<String>, architecture: Architecture) -> Result<String, String> {
    let known: &[&str] = match architecture {
        Architecture::Thumb | Architecture::Arm | Architecture::AArch64 => &["aapcs"],
        Architecture::RiscV32 => &["ilp32", "ilp32f", "ilp32d", "ilp32e"],
        Architecture::RiscV64 => &["lp64", "lp64f", "lp64d"],
        Architecture::X86_64 => &["sysv"],
        Architecture::Xtensa => &["windowed"],
    };
    match (given, known) {
        (Some(abi), _) if known.contains(&abi.as_str()) => Ok(abi),
        (Some(abi), _) => {
            Err(format!("`{abi}` is not an ABI that we support on this architecture; use {}", known.join(", ")))
        }
        (None, [only]) => Ok((*only).to_owned()),
        (None, _) => Err(format!("it is missing, and must match the program's -mabi; use {}", known.join(", "))),
    }
}

fn float_abi(
    given: Option<FloatAbi>,
    triple: &Triple,
    architecture: Architecture,
    abi: &str,
) -> Result<FloatAbi, String> {
    use FloatAbi::{Hard, Soft, SoftFp};
    let (implied, reason) = match architecture {
        Architecture::Thumb | Architecture::Arm => (
            if arm_passes_floats_in_registers(triple) == Some(true) { Hard } else { Soft },
            format!("a triple that ends in `{}`", triple.environment),
        ),
        Architecture::RiscV32 | Architecture::RiscV64 => {
            (if abi.ends_with(['f', 'd']) { Hard } else { SoftFp }, format!("the ABI `{abi}`"))
        }
        Architecture::AArch64 | Architecture::X86_64 => (Hard, format!("`{}`", triple.architecture)),
        Architecture::Xtensa => (SoftFp, format!("the ABI `{abi}`")),
    };
    match (given.unwrap_or(implied), implied) {
        (Soft | SoftFp, Hard) => Err(format!("{reason} needs `hard`")),
        (Hard, Soft | SoftFp) => Err(format!("{reason} needs `soft` or `softfp`")),
        (float_abi, _) => Ok(float_abi),
    }
}

fn check_code_model(model: CodeModel, relocation: RelocationModel, architecture: Architecture) -> Result<(), String> {
    use CodeModel::{Large, Medium, Small};
    let (allowed, names): (&[CodeModel], _) = match architecture {
        Architecture::Thumb | Architecture::Arm | Architecture::Xtensa => (&[Small], "only `small`"),
        Architecture::AArch64 => (&[Small, Large], "`small` and `large`"),
        Architecture::RiscV32 | Architecture::RiscV64 => (&[Small, Medium], "`small` (medlow) and `medium` (medany)"),
        Architecture::X86_64 => (&[Small, Medium, Large], "`small`, `medium` and `large`"),
    };
    if !allowed.contains(&model) {
        return Err(format!("this architecture has {names}"));
    }
    if (architecture, model, relocation) == (Architecture::AArch64, Large, RelocationModel::Pic) {
        return Err("on AArch64, `large` needs the relocation model `static`".to_owned());
    }
    Ok(())
}

fn instruction_cache(given: Option<usize>) -> Result<usize, String> {
    const LEAST: usize = 256;
    const MOST: usize = 16 * 1024;
    match given.unwrap_or(Core::DEFAULT_INSTRUCTION_CACHE) {
        bytes @ LEAST..=MOST => Ok(bytes),
        bytes => Err(format!("found {bytes}, but it must be from {LEAST} to {MOST} bytes")),
    }
}
