//! A `no_std` crate with a safe API. Text from a model reaches it only as an escaped string or a cleaned identifier.

mod build_script;
mod checked_weights;
mod running;

use tinsmith_graph::{Element, Quantization};

use self::build_script::build_script;
use self::running::Running;
use super::{VERSION, description};
use crate::name::distinct_suffixes;
use crate::{Bundle, File, Memory, Port};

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
    let Running { items, methods, state } = Running::new(bundle);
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
{constants}
{items}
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
{methods}}}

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

fn constants(kind: &str, ports: &[Port]) -> String {
    let mut text = String::new();
    for (index, port @ Port { name, ty, .. }) in ports.iter().enumerate() {
        text.push('\n');
        let mut add = |property: &str, ty: &str, value: String| {
            text += &format!("pub const {kind}{index}_{property}: {ty} = {value};\n");
        };
        add("NAME", "&str", format!("{name:?}"));
        add("ELEMENTS", "usize", ty.element_count().to_string());
        add("SHAPE", &format!("[usize; {}]", ty.shape.len()), format!("{:?}", ty.shape));
        if port.is_fed {
            let (rows, _) = port.rows();
            add("ROWS", "usize", rows.to_string());
            add("ROW_ELEMENTS", "usize", (ty.element_count() / rows).to_string());
        }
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
    let named = ports.iter().zip(distinct_suffixes(&names)).enumerate();
    for (index, (Port { ty, offset, .. }, suffix)) in named.filter(|(_, (port, _))| !port.is_fed) {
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
