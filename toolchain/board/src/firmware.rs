//! Links a bundle with a board's start-up code and the harness.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tinsmith_target::{Area, Interface};

use crate::board::Build;
use crate::process::{Finished, apt_advice, execute};
use crate::unix::Scratch;
use crate::{Board, Error};

pub(crate) const IMAGE: &str = "firmware.elf";
pub(crate) const SAMPLES: &str = "samples.bin";
const LINK_TIME_LIMIT: Duration = Duration::from_secs(300);

/// How far past the header's bound the stack is painted, in bytes.
const STACK_MARGIN: usize = 1024;

/// The most RAM and flash that the start-up code and the harness add to a library's, in bytes. The RAM covers
/// [`STACK_MARGIN`], the harness's stack frames, and the guards with their alignment.
const OWN_RAM: u64 = 3 << 10;
const OWN_FLASH: u64 = 8 << 10;

/// What a compiler's driver says when its linker, or the C library that it links, is not installed.
const MISSING_PARTS: &[&str] =
    &["invalid linker name", "file not found", "No such file or directory", "unable to find library", "cannot find"];

const COMPILER_FLAGS: &[&str] = &[
    "-std=gnu11",
    "-O2",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-ffreestanding",
    "-ffunction-sections",
    "-fdata-sections",
    "-Wl,--gc-sections,--fatal-warnings",
];

/// A bundle, as far as firmware needs to know it.
#[derive(Clone, Debug)]
pub struct Library<'a> {
    /// The bundle's name, which is a C identifier.
    pub name: &'a str,
    pub header: &'a str,
    pub archive: &'a [u8],
    /// The file of weights, if they are external.
    pub weights: Option<&'a [u8]>,
    pub interface: Interface,
    /// The positions of the inputs that it asks for.
    pub fed_inputs: Vec<usize>,
    /// The size of each input, in bytes.
    pub input_sizes: Vec<usize>,
    pub output_sizes: Vec<usize>,
}

/// A linked image, in a temporary folder that lasts as long as this value.
#[derive(Debug)]
pub struct Firmware {
    pub(crate) board: Board,
    pub(crate) input_sizes: Vec<usize>,
    pub(crate) output_sizes: Vec<usize>,
    folder: Scratch,
}

impl Board {
    /// The RAM that the firmware leaves for a library, or `None` if the board has no memory map.
    pub fn ram_limit(&self) -> Option<usize> {
        self.room("ram", OWN_RAM)
    }

    /// As [`Board::ram_limit`], for flash.
    pub fn flash_limit(&self) -> Option<usize> {
        self.room("flash", OWN_FLASH)
    }

    fn room(&self, region: &str, taken: u64) -> Option<usize> {
        usize::try_from(self.memory.get(region)?.size.saturating_sub(taken)).ok()
    }
}

impl Firmware {
    /// Links the test harness for the board, or for its stand-in if it has one.
    pub fn link(board: &Board, library: Library) -> Result<Self, Error> {
        let board = board.runner()?;
        let folder = link(&board, &library, Program::Harness)?;
        Ok(Self { board, input_sizes: library.input_sizes, output_sizes: library.output_sizes, folder })
    }

    /// The ELF file.
    pub fn image(&self) -> PathBuf {
        self.folder().join(IMAGE)
    }

    /// The folder that holds the image, and that its emulator runs in.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

/// Which `main` an image has.
#[derive(Clone, Copy)]
pub(crate) enum Program<'a> {
    Harness,
    Standalone { samples: &'a [Vec<u8>] },
}

/// Compiles and links the firmware, and returns the folder that holds [`IMAGE`].
pub(crate) fn link(board: &Board, library: &Library, program: Program) -> Result<Scratch, Error> {
    let (samples, unused) = match program {
        Program::Harness => (&[][..], "standalone.c"),
        Program::Standalone { samples } => (samples, "harness.c"),
    };
    let mut files = board.files();
    files.remove(unused);
    if library.weights.is_none() {
        files.remove("external_weights.c");
    }
    for (name, contents) in [
        ("bundle.h", library.header.into()),
        ("bundle.a", library.archive.into()),
        ("bundle.weights", library.weights.unwrap_or_default().into()),
        ("config.h", config_header(library, program).into()),
        ("memory.ld", memory_map(board).into()),
        (SAMPLES, samples_file(samples)),
    ] {
        if files.insert(name.to_owned(), contents).is_some() {
            return Err(Error::ReservedName { name });
        }
    }
    let folder = Scratch::new()?;
    for (name, contents) in &files {
        fs::write(folder.path().join(name), contents)?;
    }

    let Build { compiler, link, packages, .. } = &board.build;
    let sources = files.keys().filter(|name| [".c", ".S", ".s"].iter().any(|extension| name.ends_with(extension)));
    let mut command = Command::new(&compiler[0]);
    // The compiler's temporary files contain the samples too, so they go in the folder that is cleaned up.
    command.env("TMPDIR", folder.path());
    command.current_dir(folder.path()).args(&compiler[1..]).args(COMPILER_FLAGS);
    command.args(sources.map(|name| format!("./{name}"))).arg("bundle.a").args(link).args(["-o", IMAGE]);
    let advice = (!packages.is_empty()).then(|| apt_advice(&packages.join(" ")));
    match (execute(&mut command, LINK_TIME_LIMIT), advice) {
        (Ok(finished), _) if finished.success => Ok(folder),
        (Ok(Finished { log, .. }), Some(advice)) if MISSING_PARTS.iter().any(|phrase| log.contains(phrase)) => {
            Err(Error::Link { log: format!("{log}\na part of the toolchain is missing; {advice}") })
        }
        (Ok(Finished { log, .. }), _) => Err(Error::Link { log }),
        (Err(Error::NotInstalled { program, .. } | Error::Start { program, .. }), Some(advice)) => {
            Err(Error::NotInstalled { program, advice })
        }
        (Err(error), _) => Err(error),
    }
}

/// The contents of [`SAMPLES`].
pub(crate) fn samples_file(samples: &[Vec<u8>]) -> Vec<u8> {
    let count = u32::try_from(samples.len()).expect("fewer than 2^32 samples");
    [&count.to_le_bytes()[..], &samples.concat()].concat()
}

/// Lets the harness reach the bundle's names without knowing them.
fn config_header(library: &Library, program: Program) -> String {
    let (name, upper) = (library.name, library.name.to_ascii_uppercase());
    let each = |kind, sizes: &[usize]| (0..sizes.len()).map(|i| format!(" action({kind}{i})")).collect::<String>();
    let (inputs, outputs) = (each("INPUT", &library.input_sizes), each("OUTPUT", &library.output_sizes));
    let indices = each("", &library.output_sizes);
    let place =
        |i: usize| if library.fed_inputs.contains(&i) { format!(" fed({i})") } else { format!(" placed(INPUT{i})") };
    let places: String = (0..library.input_sizes.len()).map(place).collect();
    let argument = |area: &Area| match area {
        Area::Fast => "fast_area",
        Area::Weights if library.weights.is_some() => "external_weights",
        Area::Weights | Area::User => "0",
        Area::Arena | Area::State => area.name(),
    };
    let (entry, list) =
        (library.interface.run(), |areas: &[Area]| Vec::from_iter(areas.iter().map(argument)).join(", "));
    let arguments = entry.areas().map_or_else(|| format!("&(struct tinsmith_memory){{{}}}", list(&Area::ALL)), list);
    let run = format!("{}({arguments})", entry.symbol(name));
    let are_intact = match library.weights {
        Some(file) => format!("({name}_check_weights(external_weights, {}u) == 0)", file.len()),
        None => "1".to_owned(),
    };
    let counts = u8::from(matches!(program, Program::Harness));
    // PAINTED_STACK_SIZE is undefined first, since the header of a bundle named `painted` defines it too.
    format!(
        "#pragma once\n\
         #include \"bundle.h\"\n\
         #define BUNDLE_FUNCTION(rest) {name}_##rest\n\
         extern const char external_weights[];\n\
         #define BUNDLE_RUN(arena, state) {run}\n\
         #define WEIGHTS_ARE_INTACT() {are_intact}\n\
         #define BUNDLE_CONSTANT(rest) {upper}_##rest\n\
         #define FOR_EACH_INPUT(action){inputs}\n\
         #define FOR_EACH_INPUT_BY_KIND(placed, fed){places}\n\
         #define FOR_EACH_OUTPUT(action){outputs}\n\
         #define FOR_EACH_OUTPUT_INDEX(action){indices}\n\
         #define COUNTS_INSTRUCTIONS {counts}\n\
         enum {{ STACK_BOUND = {upper}_STACK_SIZE }};\n\
         #undef PAINTED_STACK_SIZE\n\
         #define PAINTED_STACK_SIZE (STACK_BOUND + {STACK_MARGIN})\n"
    )
}

fn memory_map(board: &Board) -> String {
    let regions = board.memory.iter().map(|(name, region)| {
        format!("    {} : ORIGIN = {:#x}, LENGTH = {:#x}\n", name.to_ascii_uppercase(), region.origin, region.size)
    });
    format!("MEMORY\n{{\n{}}}\n", regions.collect::<String>())
}
