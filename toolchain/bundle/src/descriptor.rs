//! The C types of `NAME_descriptor` and of the layer hooks.

use tinsmith_graph::Element;

use crate::element_name;

/// As in `descriptor.h`. It changes with any of the types' layouts.
pub const DESCRIPTOR_FORMAT: u32 = 1;

/// In the order of their codes, which programs rely on.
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
