use std::path::PathBuf;

/// How to compile. Start from `Options::default()`, and set what differs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The C identifier that starts every name in the bundle. By default it is made from the stem of the model's file.
    pub name: Option<String>,
    /// What to favour. No choice changes an integer output.
    pub optimize: Optimize,
    /// The most bytes of arena, fast area, state and stack together. It changes the plan only if the favoured one does not fit.
    pub ram_limit: Option<usize>,
    /// The most bytes of code, constants and helper routines together. It acts as `ram_limit` does.
    pub flash_limit: Option<usize>,
    /// How many cores to divide each layer among, up to [`Options::MAX_CORES`]; by default, one. With more, the program
    /// defines `NAME_parallel_for`, and the arena may be larger. It changes no output bit.
    pub cores: Option<usize>,
    /// For a model over a sliding window, the rows that each run is given. The state remembers the rest of the window,
    /// and what was computed from it.
    pub hop: Option<usize>,
    /// The inputs, by name or by position, whose rows the library asks the program's `NAME_read_inputN` for.
    pub feed: Vec<String>,
    /// The inputs, by name or by position, whose second axis is given last, as a camera gives its channels.
    pub channels_last: Vec<String>,
    /// The most bytes of a second area, which gets what is accessed most. It counts towards `ram_limit`.
    pub fast_ram: Option<usize>,
    /// Adds `NAME_step`, which does a part of a run in at most this many cycles.
    pub max_step: Option<u64>,
    /// The intermediate forms to write beside the library.
    pub emit: Vec<Emit>,
    /// The build systems to wrap the library for. One that cannot serve the target is an error.
    pub package: Vec<Package>,
    /// Where the weights go.
    pub weights: Weights,
    /// The section for embedded weights, in place of `.rodata.NAME.*`.
    pub weights_section: Option<String>,
    /// The section for the code, in place of `.text.NAME_*`.
    pub code_section: Option<String>,
    /// Your own ELF objects for the target, to put into the archive. They count towards no limit.
    pub objects: Vec<PathBuf>,
    /// Has each layer call the program's `NAME_before_layer` and `NAME_after_layer`.
    pub instrument: bool,
    /// Adds DWARF, and writes `NAME.loops`, which its lines point into.
    pub debug: bool,
    pub(crate) forced: Option<tinsmith_lower::Forced>,
}

impl Options {
    /// The most that [`Options::cores`] may be.
    pub const MAX_CORES: usize = 64;

    /// The most that [`Options::max_step`] may be.
    pub const MAX_STEP: u64 = i32::MAX as u64;

    pub(crate) fn core_count(&self) -> usize {
        self.cores.unwrap_or(1)
    }

    pub(crate) fn emits(&self, form: Emit) -> bool {
        self.emit.contains(&form) || (self.debug && form == Emit::Loops)
    }
}

/// What the compiler favours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Optimize {
    /// The fastest code, with every saving of RAM that costs next to no time.
    #[default]
    Speed,
    /// The least RAM.
    Ram,
    /// The least flash.
    Flash,
}

/// Where a model's weights go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Weights {
    /// Into the library.
    #[default]
    Embedded,
    /// Into `NAME.weights`, which counts towards no limit. `NAME_run_with` takes its address, and replaces `NAME_run`.
    External,
}

/// An intermediate form. These are for reading, and their syntax may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// The optimised graph, as `NAME.graph`.
    Graph,
    /// The loop IR, as `NAME.loops`.
    Loops,
    /// The optimised LLVM IR, as `NAME.ll`.
    LlvmIr,
    /// The assembly, as `NAME.s`.
    Asm,
}

impl Emit {
    pub(crate) const ALL: [Self; 4] = [Self::Graph, Self::Loops, Self::LlvmIr, Self::Asm];

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Loops => "loops",
            Self::LlvmIr => "ll",
            Self::Asm => "s",
        }
    }
}

/// A wrapping for another build system. Each is a folder beside the library that needs nothing outside itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Package {
    /// A Zephyr module, in `zephyr/NAME`.
    Zephyr,
    /// An ESP-IDF component, in `esp-idf/NAME`.
    EspIdf,
    /// A precompiled Arduino library, in `arduino/NAME`.
    Arduino,
    /// A PlatformIO library, in `platformio/NAME`.
    PlatformIo,
    /// A `no_std` crate with a safe API, in `rust/NAME`.
    Rust,
    /// Code and weights in one file, `image/NAME.tin`, which firmware opens at run time with `image/tinsmith_image.h`.
    Image,
}
