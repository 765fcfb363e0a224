//! The precisions that a layer can have.

use tinsmith_graph::Element;

/// They are in order, from the coarsest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Precision {
    /// Int8 activations, and weights from -8 to 7.
    Int4,
    Int8,
    /// An int8 product between floats. Each row or image of its input gets a scale of its own as the model runs.
    PerToken,
    /// Int16 activations, and int8 weights.
    Int16,
    Float,
}

impl Precision {
    pub const ALL: [Self; 5] = [Self::Int4, Self::Int8, Self::PerToken, Self::Int16, Self::Float];

    /// Its spelling in messages and in files of ranges.
    pub fn name(self) -> &'static str {
        match self {
            Self::Int4 => "int4",
            Self::Int8 => "int8",
            Self::PerToken => "int8-per-token",
            Self::Int16 => "int16",
            Self::Float => "float",
        }
    }

    /// The precision of activations or of a port of this element.
    pub(super) fn of(element: Element) -> Self {
        match element {
            Element::F32 => Self::Float,
            Element::I16 => Self::Int16,
            _ => Self::Int8,
        }
    }

    /// The element that it computes with.
    pub(super) fn arithmetic(self) -> Element {
        match self {
            Self::Int4 | Self::Int8 | Self::PerToken => Element::I8,
            Self::Int16 => Element::I16,
            Self::Float => Element::F32,
        }
    }

    /// The element that it reads.
    pub(super) fn operands(self) -> Element {
        if self == Self::PerToken { Element::F32 } else { self.arithmetic() }
    }

    pub(super) fn weight_bits(self) -> u32 {
        match self {
            Self::Int4 => 4,
            Self::Int8 | Self::PerToken | Self::Int16 => 8,
            Self::Float => 32,
        }
    }
}
