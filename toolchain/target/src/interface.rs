//! What a generated library shows to its program: its entry points, and the memory that they take.
//!
//! The code generator, the header, the descriptor, the Rust package, the JIT and the boards' harness all follow this
//! one description.

use serde::Serialize;

/// What `step` returns until the run is over. Faults are positive.
pub const BUSY: i32 = -2;

/// A block of memory that the program provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Arena,
    State,
    /// A second arena, for what is accessed most.
    Fast,
    /// The file of external weights.
    Weights,
    /// The program's own data, which is only handed to the functions that read its inputs.
    User,
}

impl Area {
    /// In the order of the fields of `struct tinsmith_memory`.
    pub const ALL: [Self; 5] = [Self::Arena, Self::State, Self::Fast, Self::Weights, Self::User];

    /// Its index in [`Self::ALL`].
    pub fn position(self) -> usize {
        self as usize
    }

    /// The name of its parameter.
    pub fn name(self) -> &'static str {
        match self {
            Self::Arena => "arena",
            Self::State => "state",
            Self::Fast => "fast",
            Self::Weights => "weights",
            Self::User => "user",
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
    RunIn,
    Step,
}

impl Entry {
    /// In the order of the descriptor's fields.
    pub const ALL: [Self; 5] = [Self::Reset, Self::Run, Self::RunWith, Self::RunIn, Self::Step];

    /// Its symbol, without the library's prefix.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reset => "reset",
            Self::Run => "run",
            Self::RunWith => "run_with",
            Self::RunIn => "run_in",
            Self::Step => "step",
        }
    }

    pub fn symbol(self, library: &str) -> String {
        format!("{library}_{}", self.name())
    }

    /// It takes a pointer to each of these. With `None`, it takes a pointer to a `struct tinsmith_memory`.
    pub fn areas(self) -> Option<&'static [Area]> {
        match self {
            Self::Reset => Some(&[Area::State]),
            Self::Run => Some(&[Area::Arena, Area::State]),
            Self::RunWith => Some(&[Area::Arena, Area::State, Area::Weights]),
            Self::RunIn | Self::Step => None,
        }
    }

    pub fn returns_status(self) -> bool {
        self != Self::Reset
    }
}

/// What decides a library's entry points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub has_external_weights: bool,
    pub has_fast_area: bool,
    pub has_steps: bool,
}

impl Interface {
    /// The simplest entry point that runs the whole model.
    pub fn run(self) -> Entry {
        match self {
            Self { has_fast_area: true, .. } => Entry::RunIn,
            Self { has_external_weights: true, .. } => Entry::RunWith,
            _ => Entry::Run,
        }
    }

    /// All that the library exports.
    pub fn entries(self) -> Vec<Entry> {
        let is_exported = |entry: &Entry| match entry {
            Entry::Reset | Entry::RunIn => true,
            Entry::Run | Entry::RunWith => *entry == self.run(),
            Entry::Step => self.has_steps,
        };
        Entry::ALL.into_iter().filter(is_exported).collect()
    }
}

/// The axis that an input's rows run along, which is its first that is longer than 1.
pub fn input_row_axis(shape: &[usize]) -> Option<usize> {
    shape.iter().position(|&len| len > 1)
}

pub fn input_rows(shape: &[usize]) -> usize {
    input_row_axis(shape).map_or(1, |axis| shape[axis])
}

/// The function that a program defines to give the rows of an input.
pub fn reader_symbol(library: &str, input: usize) -> String {
    format!("{library}_read_input{input}")
}

/// The second area of a library that has one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FastArea {
    pub size: usize,
    /// The estimated share, from 0 to 1, that it takes of the loads and stores in both areas.
    pub access_share: f64,
    pub buffers: Vec<Buffer>,
}

/// A part of the arena or of the fast area, which is in use from its first stage to its last. A tensor that is moved has one for each place.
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
