//! Tells the formats apart by a file's first bytes. Its name plays no part.

use crate::error::{Error, Result};
use crate::{foreign, onnx, stablehlo, tflite};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tflite,
    Onnx,
    StableHlo,
}

impl Format {
    /// For any other file, the error says what it is.
    pub fn of(file: &[u8]) -> Result<Self> {
        if tflite::is_model(file) {
            return Ok(Self::Tflite);
        }
        // The other two have no signature, and some foreign files start as they do.
        match foreign::identify(file) {
            Some(foreign) => Err(Error::Foreign(foreign)),
            None if file.is_empty() => Err(Error::Empty),
            None if stablehlo::is_mlir(file) => Ok(Self::StableHlo),
            None if onnx::is_model(file) => Ok(Self::Onnx),
            None => Err(Error::UnknownFormat),
        }
    }
}
