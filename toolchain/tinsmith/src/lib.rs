//! Compiles a trained neural network into a static library and a C header.
//!
//! ```no_run
//! use tinsmith::{Model, Options, Target};
//!
//! # fn main() -> Result<(), tinsmith::Error> {
//! let mut options = Options::default();
//! options.ram_limit = Some(64 * 1024);
//! let bundle = tinsmith::compile(&Model::read("kws.tflite")?, &Target::find("cortex-m4f")?, &options)?;
//! bundle.write("out")?; // out/libkws.a, out/kws.h and out/kws.json
//! # Ok(())
//! # }
//! ```
//!
//! A model can also be written in Rust, with operators of your own: see [`graph`].
//!
//! This crate puts the stages in order, chooses among their plans, and holds the workflows behind the `tinsmith`
//! command. It knows no operator and no instruction set. It is the only one of Tinsmith's crates whose API is public.

#![warn(missing_docs)]

mod audit;
mod board;
mod bundle;
mod descriptor;
mod entry_point;
mod error;
mod forms;
pub mod graph;
mod image;
mod inputs;
#[doc(hidden)]
pub mod internal;
mod jit;
mod limits;
mod linking;
mod model;
mod options;
mod pipeline;
mod quantizer;
mod samples;
mod target;
#[doc(hidden)]
pub mod workflow;

pub use bundle::Bundle;
pub use error::Error;
pub use jit::Jit;
pub use model::{Model, ReadOptions};
pub use options::{Emit, Optimize, Options, Package, Weights};
pub use pipeline::compile;
pub use quantizer::{Io, Noise, Precision, QuantizeOptions, Quantized, Quantizer, Ranges};
pub use samples::Samples;
pub use target::Target;
