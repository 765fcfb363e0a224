//! What the fuzz targets share. A panic, a hang or memory past the cap is a finding. A refusal is not.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use libfuzzer_sys::Corpus;
use tinsmith_import::Format;
use tinsmith_lower::Arena;
use tinsmith_target::{Architecture, Core};

/// There is one core for each family of kernels, with the features that lowering asks about.
const CORES: [(Architecture, &str); 10] = [
    (Architecture::Thumb, "v6 strict-align"),
    (Architecture::Thumb, "v6 thumb2 dsp vfp2sp"),
    (Architecture::Thumb, "v6 thumb2 dsp vfp2sp mve mve.fp"),
    (Architecture::AArch64, "fp-armv8 neon dotprod"),
    (Architecture::AArch64, "fp-armv8 neon dotprod i8mm"),
    (Architecture::Thumb, "v6 thumb2 dsp vfp2sp neon vfp4"),
    (Architecture::Xtensa, "mac16 fp"),
    (Architecture::RiscV32, "m"),
    (Architecture::RiscV32, "m f v"),
    (Architecture::X86_64, "sse2 avx2 fma"),
];

/// The stages after the import take far longer, so only one model in this many goes on to them.
const LOWERED_ONE_IN: usize = 16;

/// Reads a model, and takes some models through every stage before LLVM. A model's bytes decide whether it goes on,
/// and with which core and plan.
pub fn compile(format: Format, file: &[u8]) -> Corpus {
    if Format::of(file) != Ok(format) {
        return Corpus::Reject;
    }
    // The outline imports and verifies the model, and then reads on past any refusal.
    let outline = tinsmith_import::outline(file, &Default::default());
    let choice = BuildHasherDefault::<DefaultHasher>::new().hash_one(file) as usize;
    if outline.is_ok_and(|outline| outline.refusal.is_none()) && choice.is_multiple_of(LOWERED_ONE_IN) {
        lower(file, choice / LOWERED_ONE_IN);
    }
    Corpus::Keep
}

fn lower(file: &[u8], choice: usize) {
    let graph = tinsmith_optimize::optimize(tinsmith_import::import(file).expect("the outline has no refusal"));
    let (architecture, features) = CORES[choice % CORES.len()];
    let core = Core::new(architecture, features.split(' ').map(str::to_owned).collect());
    let arena = [Arena::Unstreamed, Arena::Small][choice % 2];
    let options = tinsmith_lower::Options { name: "model".to_owned(), arena, cores: 1, ..Default::default() };
    if let Err(fault @ tinsmith_lower::Error::BadPlan(_)) = tinsmith_lower::lower(&graph, &core, &options) {
        panic!("{fault}");
    }
}

/// Half the time, damages a model so that it still parses. Gives its new length.
pub fn mutate(buffer: &mut [u8], len: usize, max_len: usize, seed: u32) -> usize {
    match seed.is_multiple_of(2).then(|| tinsmith_damage::damaged(&buffer[..len], seed.into())) {
        Some(damaged) if damaged.len() <= max_len => {
            buffer[..damaged.len()].copy_from_slice(&damaged);
            damaged.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(buffer, len, max_len),
    }
}

/// Writes a file of this name, for a reader that takes a path.
pub fn save(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = env::temp_dir().join(format!("tinsmith-fuzz-{}", std::process::id()));
        fs::create_dir_all(&folder).unwrap();
        folder
    });
    let path = FOLDER.join(name);
    fs::write(&path, bytes).unwrap();
    path
}
