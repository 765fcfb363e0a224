//! Links a bundle with a board's start-up code and the harness.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::process::execute;
use crate::{Board, Error};

const IMAGE: &str = "firmware.elf";
const LINK_TIME_LIMIT: Duration = Duration::from_secs(300);

/// How far past the header's bound the stack is painted, in bytes.
const STACK_MARGIN: usize = 1024;

/// The most RAM and flash that the start-up code and the harness add to a library's, in bytes. The RAM is the margin
/// above, the harness's frames, and the guards with their alignment.
const OWN_RAM: u64 = 3 << 10;
const OWN_FLASH: u64 = 4 << 10;

const COMPILER_FLAGS: &[&str] = &[
    "-std=gnu11",
    "-O2",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-ffreestanding",
    "-ffunction-sections",
    "-Wl,--gc-sections,--fatal-warnings",
];

/// A bundle, as far as firmware needs to know it.
#[derive(Clone, Debug)]
pub struct Library<'a> {
    /// A C identifier.
    pub name: &'a str,
    pub header: &'a str,
    pub archive: &'a [u8],
    /// The bytes of each input.
    pub input_sizes: Vec<usize>,
    pub output_sizes: Vec<usize>,
}

/// A linked image, in a temporary folder that lasts as long as this value.
#[derive(Debug)]
pub struct Firmware {
    pub(crate) board: Board,
    pub(crate) input_sizes: Vec<usize>,
    pub(crate) output_sizes: Vec<usize>,
    folder: TempDir,
}

impl Board {
    /// The RAM that the firmware leaves for a library, unless the board has no memory map.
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
    pub fn link(board: &Board, library: Library) -> Result<Self, Error> {
        let folder = TempDir::with_prefix("tinsmith-")?;
        let (config, memory_map) = (config_header(&library), memory_map(board));
        let mut files = board.files();
        files.extend([
            ("bundle.h", library.header.as_bytes()),
            ("bundle.a", library.archive),
            ("config.h", config.as_bytes()),
            ("memory.ld", memory_map.as_bytes()),
        ]);
        for (name, contents) in &files {
            fs::write(folder.path().join(name), contents)?;
        }

        let mut command = Command::new(&board.build.compiler[0]);
        command.current_dir(&folder).args(&board.build.compiler[1..]).args(COMPILER_FLAGS);
        command.args(files.keys().filter(|name| name.ends_with(".c") || name.ends_with(".S")));
        command.arg("bundle.a").args(&board.build.link).args(["-o", IMAGE]);
        let finished = execute(&mut command, LINK_TIME_LIMIT)?;
        if !finished.success {
            return Err(Error::Link { log: finished.log });
        }
        Ok(Self { board: board.clone(), input_sizes: library.input_sizes, output_sizes: library.output_sizes, folder })
    }

    /// The ELF file.
    pub fn image(&self) -> PathBuf {
        self.folder().join(IMAGE)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

/// Lets the harness reach the bundle's names without knowing them.
fn config_header(library: &Library) -> String {
    let (name, upper) = (library.name, library.name.to_ascii_uppercase());
    let each = |kind, sizes: &[usize]| (0..sizes.len()).map(|i| format!(" action({kind}{i})")).collect::<String>();
    let (inputs, outputs) = (each("INPUT", &library.input_sizes), each("OUTPUT", &library.output_sizes));
    format!(
        "#include \"bundle.h\"\n\
         #define BUNDLE_FUNCTION(rest) {name}_##rest\n\
         #define BUNDLE_CONSTANT(rest) {upper}_##rest\n\
         #define FOR_EACH_INPUT(action){inputs}\n\
         #define FOR_EACH_OUTPUT(action){outputs}\n\
         #define PAINTED_STACK_SIZE ({upper}_STACK_SIZE + {STACK_MARGIN})\n"
    )
}

fn memory_map(board: &Board) -> String {
    let regions = board.memory.iter().map(|(name, region)| {
        format!("    {} : ORIGIN = {:#x}, LENGTH = {:#x}\n", name.to_ascii_uppercase(), region.origin, region.size)
    });
    format!("MEMORY\n{{\n{}}}\n", regions.collect::<String>())
}
