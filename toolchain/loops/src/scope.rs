//! Debug information for a block of statements. It has no effect on what they do.

/// A block of statements that a debugger shows as an inlined function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The scope's name. It is prefixed with the module's name, as a function's is.
    pub name: String,
    /// A comment that appears in the text form.
    pub comment: String,
    pub tensors: Vec<Tensor>,
}

/// A row-major array in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub name: String,
    /// The index of the pointer parameter that `offset` is relative to.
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
