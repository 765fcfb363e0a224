//! What a file of samples leaves open, and only the user knows.

/// The values of `--pixel-range` and `--whole-numbers`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hints {
    /// The real values that a picture's 0 and 255 stand for.
    pub pixel_range: Option<[f64; 2]>,
    pub whole_numbers: Option<WholeNumbers>,
}

/// What a table of whole numbers holds, if its tensor is quantized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WholeNumbers {
    /// The tensor's own integers.
    Stored,
    /// Real values, which are then quantized.
    Real,
}
