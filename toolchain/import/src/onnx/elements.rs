//! ONNX's codes for element types.

use tinsmith_graph::Element::{self, Bf16, Bool, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64};

/// Only constants can have this type. Exporters use it to work out sizes and tables.
pub(super) const FLOAT64: i32 = 11;

/// ONNX's element types, in the order of their codes, which start at 1.
const ELEMENTS: &[(&str, Option<Element>)] = &[
    ("float32", Some(F32)),
    ("uint8", Some(U8)),
    ("int8", Some(I8)),
    ("uint16", Some(U16)),
    ("int16", Some(I16)),
    ("int32", Some(I32)),
    ("int64", Some(I64)),
    ("string", None),
    ("bool", Some(Bool)),
    ("float16", Some(F16)),
    ("float64", None),
    ("uint32", Some(U32)),
    ("uint64", Some(U64)),
    ("complex64", None),
    ("complex128", None),
    ("bfloat16", Some(Bf16)),
    ("float8e4m3fn", None),
    ("float8e4m3fnuz", None),
    ("float8e5m2", None),
    ("float8e5m2fnuz", None),
    ("uint4", None),
    ("int4", None),
    ("float4e2m1", None),
    ("float8e8m0", None),
    ("uint2", None),
    ("int2", None),
];

fn row(code: i64) -> Option<&'static (&'static str, Option<Element>)> {
    ELEMENTS.get(usize::try_from(code).ok()?.checked_sub(1)?)
}

pub(super) fn name(code: impl Into<i64> + Copy) -> String {
    row(code.into()).map_or_else(|| format!("type {}", code.into()), |row| row.0.to_owned())
}

pub(super) fn code(element: Element) -> i64 {
    ELEMENTS.iter().position(|row| row.1 == Some(element)).expect("ONNX has every element") as i64 + 1
}

/// The element type for a code, or a message that it is not supported.
pub(super) fn element(code: impl Into<i64> + Copy) -> Result<Element, String> {
    row(code.into()).and_then(|row| row.1).ok_or_else(|| {
        format!("{} is not supported; floats of 16 or 32 bits, integers of 8 to 64 bits and bool are", name(code))
    })
}
