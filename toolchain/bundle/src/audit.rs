//! What a bundle was made from, as its manifest records it. No path is in it, so it is the same on every computer.

use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Audit {
    pub llvm_version: String,
    /// It is `None` for a model that was not read from a file.
    pub model: Option<ModelDigests>,
    /// Each setting that decides the library, by its flag's name.
    pub options: Map<String, Value>,
}

/// Each is a SHA-256 in hexadecimal.
#[derive(Clone, Debug, Serialize)]
pub struct ModelDigests {
    pub sha256: String,
    /// The digests of the files of tensors that an ONNX model refers to.
    pub external_data: Vec<String>,
}
