//! A `no_std` crate with a safe API. Text from a model reaches it only as an escaped string or a cleaned identifier.

mod build_script;

use tinsmith_graph::{Element, Quantization};
use tinsmith_target::{Area, Entry};

use self::build_script::build_script;
use super::{VERSION, description};
use crate::name::distinct_suffixes;
use crate::{Bundle, ExternalWeights, File, Memory, Port};

pub fn files(bundle: &Bundle) -> Vec<File> {
    vec![
        File::new("Cargo.toml", manifest(bundle)),
        File::new("build.rs", build_script(bundle)),
        File::new("src/lib.rs", library(bundle)),
        bundle.archive_file().within("lib"),
    ]
}

fn manifest(bundle: &Bundle) -> String {
    let (name, banner, description) = (&bundle.name, bundle.banner(), description(bundle));
    let lower = name.as_str().to_ascii_lowercase();
    format!(
        r#"# {banner}

[package]
name = "{lower}"
version = "{VERSION}"
description = "{description}"
edition = "2021"
links = "{name}"
publish = false

[features]
# Links the library even if cargo's target seems to lack what it needs.
allow-lesser-core = []
"#
    )
}

fn library(bundle: &Bundle) -> String {
    let Bundle { name, inputs, outputs, .. } = bundle;
    let Memory { arena_size, arena_align, state_size, stack_size, .. } = bundle.memory;
    let (banner, description) = (bundle.banner(), description(bundle));
    let align = inputs.iter().chain(outputs).map(|port| port.ty.element.bytes()).fold(arena_align, usize::max);
    let constants = constants("INPUT", inputs) + &constants("OUTPUT", outputs);
    let (inputs, outputs) = (accessors(Side::Input, inputs), accessors(Side::Output, outputs));
    let (parameter, state) = if state_size == 0 { ("", String::new()) } else { (", state: &mut State", state(bundle)) };
    let argument = |area: &Area| match area {
        Area::Arena => "self.0.as_mut_ptr().cast()",
        Area::State if state_size == 0 => "core::ptr::null_mut()",
        Area::State => "state.0.as_mut_ptr().cast()",
        Area::Weights => "weights.as_ptr()",
    };
    let arguments = Vec::from_iter(bundle.entry().areas().iter().map(argument)).join(", ");
    let (run, weights) = (declaration(bundle, bundle.entry(), "run"), WeightsText::new(bundle));
    let WeightsText { constant, qualifier, parameter: weights_parameter, check } = weights;
    format!(
        r#"// {banner}

//! {description}.
//!
//! Fill every input of an [`Arena`], call [`Arena::run`], and read the [`Outputs`]. Tensors are row-major.
//! Where one is quantized, an element `q` stands for `SCALE * (q - ZERO_POINT)`.

#![no_std]

use core::ffi::{{c_int, c_void}};
use core::{{fmt, mem}};

/// The bytes that [`Arena::within`] needs, if they are aligned to [`ARENA_ALIGN`].
pub const ARENA_SIZE: usize = mem::size_of::<Arena>();
pub const ARENA_ALIGN: usize = mem::align_of::<Arena>();
/// Bytes that the model keeps from one run to the next.
pub const STATE_SIZE: usize = {state_size};
/// The most bytes of stack that the compiled model uses.
pub const STACK_SIZE: usize = {stack_size};
{constant}{constants}
{run}

/// The inputs, the outputs and all scratch. It holds nothing between runs.
#[repr(C, align({align}))]
pub struct Arena([u8; {arena_size}]);

impl Arena {{
    /// All zeros, so a static one takes no flash.
    pub const fn new() -> Self {{
        Self([0; {arena_size}])
    }}

    /// An arena in borrowed memory, which models can take turns at. `None` if too little is left after aligning.
    pub fn within(bytes: &mut [u8]) -> Option<&mut Self> {{
        let start = bytes.as_ptr().align_offset(ARENA_ALIGN);
        let bytes = bytes.get_mut(start..)?.get_mut(..ARENA_SIZE)?;
        // SAFETY: the size and the alignment are right, and any bytes are a valid arena.
        Some(unsafe {{ &mut *bytes.as_mut_ptr().cast() }})
    }}
{inputs}
    /// Computes the outputs. It may overwrite the inputs, so fill them all before each run.
    {qualifier} fn run(&mut self{parameter}{weights_parameter}) -> Result<Outputs<'_>, Error> {{{check}
        // SAFETY: the library touches only its arguments, which have the sizes and alignment that it was compiled for.
        match unsafe {{ run({arguments}) }} {{
            0 => Ok(Outputs(self)),
            status => Err(Error(status)),
        }}
    }}
}}

impl Default for Arena {{
    fn default() -> Self {{
        Self::new()
    }}
}}

/// The results of a run. They borrow the arena, since writing an input may overwrite them.
#[derive(Clone, Copy)]
pub struct Outputs<'a>(&'a Arena);

impl<'a> Outputs<'a> {{{outputs}}}
{state}
/// The status of a run that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub c_int);

impl fmt::Display for Error {{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {{
        write!(f, "{name} failed with status {{}}", self.0)
    }}
}}

impl core::error::Error for Error {{}}
"#
    )
}

/// Declares an entry point as a Rust function with this name.
fn declaration(bundle: &Bundle, entry: Entry, name: &str) -> String {
    let parameter =
        |area: &Area| format!("{}: {}", area.name(), if area.is_written() { "*mut c_void" } else { "*const u8" });
    let parameters = Vec::from_iter(entry.areas().iter().map(parameter)).join(", ");
    let (symbol, result) =
        (bundle.pairing().alias(entry.name()), if entry.returns_status() { " -> c_int" } else { "" });
    format!(
        r#"extern "C" {{
    #[link_name = "{symbol}"]
    fn {name}({parameters}){result};
}}"#
    )
}

/// What external weights add to the crate.
#[derive(Default)]
struct WeightsText {
    constant: String,
    qualifier: &'static str,
    parameter: &'static str,
    check: &'static str,
}

impl WeightsText {
    fn new(bundle: &Bundle) -> Self {
        let Some(ExternalWeights { file, refusal }) = &bundle.weights else {
            return Self { qualifier: "pub", ..Self::default() };
        };
        let (name, size) = (bundle.weights_name(), file.len());
        Self {
            constant: format!(
                "/// The size of `{name}`, whose bytes [`Arena::run`] takes. They must be aligned to [`ARENA_ALIGN`].
pub const WEIGHTS_SIZE: usize = {size};
/// The error of a run whose weights are misaligned, cut short, or from another build.
pub const WRONG_WEIGHTS: Error = Error({refusal});
"
            ),
            qualifier: "///
    /// # Safety
    /// `weights` must be a file that Tinsmith wrote, or the start of one. An edited one is not detected.
    pub unsafe",
            parameter: ", weights: &[u8]",
            check: "\n        let weights = weights.get(..WEIGHTS_SIZE).ok_or(WRONG_WEIGHTS)?;",
        }
    }
}

fn state(bundle: &Bundle) -> String {
    let Memory { arena_align, state_size, .. } = bundle.memory;
    let reset = declaration(bundle, Entry::Reset, "reset");
    format!(
        r#"
{reset}

/// What the model keeps from one run to the next. Each stream needs its own.
#[derive(Clone)]
#[repr(C, align({arena_align}))]
pub struct State([u8; {state_size}]);

impl State {{
    /// The state at the start of a stream.
    pub fn new() -> Self {{
        let mut state = Self([0; {state_size}]);
        state.reset();
        state
    }}

    /// Goes back to the start of a stream.
    pub fn reset(&mut self) {{
        // SAFETY: the state has the size and alignment that the library was compiled for.
        unsafe {{ reset(self.0.as_mut_ptr().cast()) }}
    }}
}}

impl Default for State {{
    fn default() -> Self {{
        Self::new()
    }}
}}
"#
    )
}

fn constants(kind: &str, ports: &[Port]) -> String {
    let mut text = String::new();
    for (index, Port { name, ty, .. }) in ports.iter().enumerate() {
        text.push('\n');
        let mut add = |property: &str, ty: &str, value: String| {
            text += &format!("pub const {kind}{index}_{property}: {ty} = {value};\n");
        };
        add("NAME", "&str", format!("{name:?}"));
        add("ELEMENTS", "usize", ty.element_count().to_string());
        add("SHAPE", &format!("[usize; {}]", ty.shape.len()), format!("{:?}", ty.shape));
        match &ty.quantization {
            None => continue,
            Some(Quantization::PerTensor { scale, .. }) => add("SCALE", "f32", format!("{scale:?}")),
            Some(Quantization::PerAxis { axis, scales }) => {
                add("SCALE_AXIS", "usize", axis.to_string());
                add("SCALES", &format!("[f32; {}]", scales.len()), format!("{scales:?}"));
            }
        }
        add("ZERO_POINT", "i32", ty.zero_point().to_string());
    }
    text
}

#[derive(Clone, Copy)]
enum Side {
    Input,
    Output,
}

fn accessors(side: Side, ports: &[Port]) -> String {
    let (kind, receiver, reference, start) = match side {
        Side::Input => ("input", "&mut self", "&mut ", "&mut *self.0.as_mut_ptr()"),
        Side::Output => ("output", "self", "&'a ", "&*self.0.0.as_ptr()"),
    };
    let names: Vec<_> = ports.iter().map(|port| port.name.as_str()).collect();
    let mut text = String::new();
    for (index, (Port { ty, offset, .. }, suffix)) in ports.iter().zip(distinct_suffixes(&names)).enumerate() {
        let signature = format!("({receiver}) -> {reference}[{}; {}]", rust_type(ty.element), ty.element_count());
        text += &format!(
            "
    pub fn {kind}{index}{signature} {{
        // SAFETY: the tensor is aligned and inside the arena, and any bytes are valid elements.
        unsafe {{ {start}.add({offset}).cast() }}
    }}
"
        );
        if let Some(suffix) = suffix {
            text += &format!(
                "
    #[allow(non_snake_case)]
    pub fn {kind}_{suffix}{signature} {{
        self.{kind}{index}()
    }}
"
            );
        }
    }
    text
}

fn rust_type(element: Element) -> &'static str {
    match element {
        // Booleans are exposed as `u8`, since an arena may hold any byte and a `bool` may not.
        Element::Bool | Element::U8 => "u8",
        Element::I8 => "i8",
        Element::I16 => "i16",
        Element::I32 => "i32",
        Element::I64 => "i64",
        Element::U16 | Element::F16 | Element::Bf16 => "u16",
        Element::U32 => "u32",
        Element::U64 => "u64",
        Element::F32 => "f32",
    }
}
