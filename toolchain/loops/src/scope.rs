//! What a debugger is told of some statements. It has no effect on what they do.

/// A debugger sees it as a function that was inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// Follows the module's name, as a function's does.
    pub name: String,
    /// For the text form.
    pub comment: String,
    pub tensors: Vec<Tensor>,
}

/// A row-major array in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub name: String,
    /// The pointer that it lies at some bytes from.
    pub parameter: usize,
    pub offset: usize,
    pub encoding: Encoding,
    pub bits: usize,
    pub shape: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Signed,
    Unsigned,
    Float,
}

impl Encoding {
    /// C's name for a number of this many bits.
    pub fn type_name(self, bits: usize) -> String {
        match self {
            Self::Signed => format!("int{bits}_t"),
            Self::Unsigned => format!("uint{bits}_t"),
            Self::Float => "float".to_owned(),
        }
    }
}
