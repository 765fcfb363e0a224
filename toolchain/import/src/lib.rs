//! Reads a model file into a verified graph, folding constants as it goes. It knows TFLite, ONNX and StableHLO.
//!
//! Any bytes give a graph or an [`Error`]. It knows no target, and leaves rewrites to `optimize`.
//! Internal to Tinsmith: its API may change in any release.

mod attributes;
mod c_array;
mod carry;
mod compose;
mod error;
mod flatbuffer;
mod foreign;
mod format;
pub mod limits;
mod onnx;
mod options;
mod outline;
mod stablehlo;
mod tflite;

pub use c_array::{CArrayError, unwrap_c_array};
pub use error::{Error, NodeIndex, Unsupported};
pub use foreign::Foreign;
pub use format::Format;
pub use options::Options;
pub use outline::{Outline, OutlineNode, OutlineTensor};
pub use tflite::{supported_types, used_types};
use tinsmith_graph::Graph;

/// The graph of a model, with its inputs and outputs in the model's order and under its names.
pub fn import(bytes: &[u8]) -> Result<Graph, Error> {
    import_with(bytes, &Options::default())
}

/// As [`import`], with options for what the file does not specify.
pub fn import_with(bytes: &[u8], options: &Options) -> Result<Graph, Error> {
    let (mut graph, encodings) = match Format::of(bytes)? {
        Format::Tflite => (tflite::import(bytes, options)?, Vec::new()),
        Format::Onnx => onnx::import(bytes, options)?,
        Format::StableHlo => (stablehlo::import(bytes, options)?, Vec::new()),
    };
    carry::carry(&mut graph, &options.carries, &encodings)?;
    Ok(graph)
}

/// The other files that a model's import reads.
pub fn external_files(bytes: &[u8], options: &Options) -> Vec<std::path::PathBuf> {
    if Format::of(bytes) == Ok(Format::Onnx) { onnx::external_files(bytes, options) } else { Vec::new() }
}

/// The tables of supported operators in `docs/operators.md`, in Markdown, each with its format's name.
pub fn manual_tables() -> Vec<(&'static str, String)> {
    vec![("tflite", tflite::manual()), ("onnx", onnx::manual())]
}

/// What a model holds, even one that [`import`] refuses. Only a file that cannot be read gives an error.
pub fn outline(bytes: &[u8], options: &Options) -> Result<Outline, Error> {
    match Format::of(bytes)? {
        Format::Tflite => match tflite::import(bytes, options) {
            Err(error @ Error::Damaged(_)) => Err(error),
            imported => tflite::outline(bytes, options, imported),
        },
        Format::Onnx => onnx::outline(bytes, options),
        Format::StableHlo => stablehlo::outline(bytes, options, stablehlo::import(bytes, options)),
    }
}
