//! What a generated library shows to its program: its entry points, and the memory that they take.
//!
//! The code generator, the header, the descriptor, the Rust package, the JIT and the boards' harness all follow this
//! one description.

use serde::Serialize;

/// A block of memory that the program provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Arena,
    State,
    /// The file of external weights.
    Weights,
}

impl Area {
    /// In the order that an entry point takes them.
    pub const ALL: [Self; 3] = [Self::Arena, Self::State, Self::Weights];

    /// Its index in [`Self::ALL`].
    pub fn position(self) -> usize {
        self as usize
    }

    /// The name of its parameter.
    pub fn name(self) -> &'static str {
        match self {
            Self::Arena => "arena",
            Self::State => "state",
            Self::Weights => "weights",
        }
    }

    pub fn is_written(self) -> bool {
        self != Self::Weights
    }
}

/// A function that a library exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Reset,
    Run,
    RunWith,
}

impl Entry {
    /// In the order of the descriptor's fields.
    pub const ALL: [Self; 3] = [Self::Reset, Self::Run, Self::RunWith];

    /// The entry point that runs the model.
    pub fn run(has_external_weights: bool) -> Self {
        if has_external_weights { Self::RunWith } else { Self::Run }
    }

    /// All that a library exports, if this is the one that runs it.
    pub fn with_reset(self) -> [Self; 2] {
        [Self::Reset, self]
    }

    /// Its symbol, without the library's prefix.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reset => "reset",
            Self::Run => "run",
            Self::RunWith => "run_with",
        }
    }

    pub fn symbol(self, library: &str) -> String {
        format!("{library}_{}", self.name())
    }

    /// It takes a pointer to each of these.
    pub fn areas(self) -> &'static [Area] {
        match self {
            Self::Reset => &[Area::State],
            Self::Run => &[Area::Arena, Area::State],
            Self::RunWith => &Area::ALL,
        }
    }

    pub fn returns_status(self) -> bool {
        self != Self::Reset
    }
}

/// A part of the arena, which is in use from its first stage to its last. A tensor that is moved has one for each place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Buffer {
    /// Describes it to a person.
    pub name: String,
    #[serde(skip)]
    pub kind: BufferKind,
    pub offset: usize,
    pub size: usize,
    pub first_stage: usize,
    pub last_stage: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferKind {
    /// A whole tensor.
    Tensor,
    /// The rows of a streamed tensor that are still to be read.
    Rows,
    /// A kernel's own working memory.
    Scratch,
}
