//! The description of a compiled model.

use serde::Serialize;
use tinsmith_graph::{Element, Fault, TensorType};
use tinsmith_target::{Buffer, Core, FastArea, Interface, Target, input_rows, reader_symbol};

use crate::{Audit, File, Member, Name, Object};

#[derive(Clone, Debug)]
pub struct Bundle {
    pub name: Name,
    pub target: Target,
    pub core: Core,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub memory: Memory,
    /// Multiply-accumulates in one run of the model.
    pub macs: u64,
    pub object: Object,
    /// The faults that `run` can report, sorted by status.
    pub faults: Vec<Fault>,
    /// The functions that the program must define, in order of name.
    pub externals: Vec<String>,
    pub weights: Option<ExternalWeights>,
    /// How many layers there are, if they call the program's hooks.
    pub instrumented_layers: Option<usize>,
    /// The number of cores that share the work. With more than one, the program defines `parallel_for`.
    pub cores: usize,
    /// The most cycles that a call of `step` takes, if it has one.
    pub max_step: Option<u64>,
    pub hop: Option<Hop>,
    /// The archive's other objects. See [`Bundle::add_member`].
    pub members: Vec<Member>,
    pub audit: Audit,
}

/// Weights that are kept in a separate file. With them, the entry point is `run_with`.
#[derive(Clone, Debug)]
pub struct ExternalWeights {
    pub file: Vec<u8>,
    /// The status that `run_with` returns if it is given the wrong weights.
    pub refusal: i32,
}

/// How a library follows a sliding window.
#[derive(Clone, Debug, Serialize)]
pub struct Hop {
    /// The rows that each run is given, and those of the whole window.
    pub rows: usize,
    pub window: usize,
    /// The positions of the inputs that slide.
    pub inputs: Vec<usize>,
    /// The multiply-accumulates that are left in each run.
    pub macs: u64,
    /// The layers that compute only some of their rows.
    pub reusing: Vec<ReusingLayer>,
    /// The layers that read sliding rows, and yet are computed whole.
    pub stops: Vec<Stop>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReusingLayer {
    pub name: String,
    pub computed_rows: usize,
    pub rows: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stop {
    pub name: String,
    pub reason: String,
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    /// The tensor's name in the model. It may be empty.
    pub name: String,
    pub ty: TensorType,
    /// The tensor's offset in the arena, in bytes.
    pub offset: usize,
    /// Whether it is an input that the library asks for, and that has no place in the arena.
    pub is_fed: bool,
}

impl Port {
    /// The number of an input's rows, and the bytes of each.
    pub fn rows(&self) -> (usize, usize) {
        let rows = input_rows(&self.ty.shape);
        (rows, self.ty.bytes() / rows)
    }
}

/// The RAM that the model needs. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    pub arena_size: usize,
    pub arena_align: usize,
    pub state_size: usize,
    /// An upper bound on the stack that the library uses.
    pub stack_size: usize,
    /// The layer at which the arena's use peaks.
    pub peak_layer: String,
    pub buffers: Vec<Buffer>,
    pub fast: Option<FastArea>,
}

impl Memory {
    pub fn total(&self) -> usize {
        self.arena_size + self.fast_size() + self.state_size + self.stack_size
    }

    pub fn fast_size(&self) -> usize {
        self.fast.as_ref().map_or(0, |fast| fast.size)
    }
}

impl Bundle {
    /// The bundle's files, except the depfile, which depends on the output folder. The archive comes first, since it is
    /// the depfile's target.
    pub fn files(&self) -> Vec<File> {
        let mut files =
            vec![self.archive_file(), self.header_file(), File::new(format!("{}.cmake", self.name), self.cmake())];
        files.extend(self.weights.as_ref().map(|weights| File::new(self.weights_name(), weights.file.clone())));
        files.extend(self.pthreads_file());
        files.insert(2, self.manifest_file(&files));
        files
    }

    pub fn weights_name(&self) -> String {
        format!("{}.weights", self.name)
    }

    pub fn interface(&self) -> Interface {
        Interface {
            has_external_weights: self.weights.is_some(),
            has_fast_area: self.memory.fast.is_some(),
            has_steps: self.max_step.is_some(),
        }
    }

    /// Each fed input, with its position and the symbol of the program's function that reads it.
    pub fn fed_inputs(&self) -> impl Iterator<Item = (usize, &Port, String)> {
        let fed = self.inputs.iter().enumerate().filter(|(_, port)| port.is_fed);
        fed.map(|(position, port)| (position, port, reader_symbol(self.name.as_str(), position)))
    }

    pub(crate) fn archive_name(&self) -> String {
        format!("lib{}.a", self.name)
    }

    pub(crate) fn archive_file(&self) -> File {
        File::new(self.archive_name(), self.archive())
    }

    pub(crate) fn header_file(&self) -> File {
        File::new(format!("{}.h", self.name), self.header())
    }

    /// The text of the comment at the top of each generated build file.
    pub(crate) fn banner(&self) -> String {
        banner(&self.name)
    }
}

pub(crate) fn banner(name: &Name) -> String {
    format!("Generated by Tinsmith {} for {name}, in format 1; do not edit.", env!("CARGO_PKG_VERSION"))
}

/// The name that users know an element type by, which is NumPy's.
pub fn element_name(element: Element) -> &'static str {
    match element {
        Element::Bool => "bool",
        Element::I8 => "int8",
        Element::U8 => "uint8",
        Element::I16 => "int16",
        Element::I32 => "int32",
        Element::I64 => "int64",
        Element::U16 => "uint16",
        Element::U32 => "uint32",
        Element::U64 => "uint64",
        Element::F16 => "float16",
        Element::Bf16 => "bfloat16",
        Element::F32 => "float32",
    }
}
