//! The C types of `NAME_descriptor` and of the layer hooks.

use tinsmith_graph::Element;

use crate::element_name;

/// The version of the descriptor's layout, as in `descriptor.h`. It changes whenever the layout of any of its types
/// does.
pub const DESCRIPTOR_FORMAT: u32 = 2;

/// An element type's code is its index here. Programs rely on these codes.
const ELEMENTS: [Element; 12] = {
    use Element::{Bf16, Bool, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64};
    [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, F32]
};

/// The `type` of a `struct tinsmith_tensor`.
pub fn element_code(element: Element) -> usize {
    ELEMENTS.iter().position(|&known| known == element).expect("every element has a code")
}

pub(crate) fn declarations() -> String {
    let names = ELEMENTS.map(|element| format!("    TINSMITH_TYPE_{}", element_name(element).to_ascii_uppercase()));
    include_str!("descriptor.h").replace("@TYPES@", &names.join(",\n"))
}
