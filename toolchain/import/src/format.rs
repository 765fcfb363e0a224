//! Detects a model's format from the file's first bytes. The file's name is ignored.

use crate::error::{Error, Result};
use crate::{foreign, onnx, stablehlo, tflite};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tflite,
    Onnx,
    StableHlo,
}

impl Format {
    /// Detects the format. If it is none of ours, the error says what the file is.
    pub fn of(file: &[u8]) -> Result<Self> {
        if tflite::is_model(file) {
            return Ok(Self::Tflite);
        }
        // ONNX and StableHLO have no signature, and some foreign files start as they do, so those are ruled out first.
        match foreign::identify(file) {
            Some(foreign) => Err(Error::Foreign(foreign)),
            None if file.is_empty() => Err(Error::Empty),
            None if stablehlo::is_mlir(file) => Ok(Self::StableHlo),
            None if onnx::is_model(file) => Ok(Self::Onnx),
            None => Err(Error::UnknownFormat),
        }
    }
}
