macro_rules! elements {
    ($($name:ident $doc:literal),*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Element {
            $(#[doc = $doc] $name,)*
        }

        impl Element {
            pub(super) fn internal(self) -> tinsmith_graph::Element {
                match self { $(Self::$name => tinsmith_graph::Element::$name,)* }
            }

            pub(super) fn public(element: tinsmith_graph::Element) -> Self {
                match element { $(tinsmith_graph::Element::$name => Self::$name,)* }
            }
        }
    };
}

elements! {
    Bool "A byte that is 0 or 1.",
    I8 "`int8_t`.",
    U8 "`uint8_t`.",
    I16 "`int16_t`.",
    U16 "`uint16_t`.",
    I32 "`int32_t`, which indices are.",
    U32 "`uint32_t`.",
    I64 "`int64_t`.",
    U64 "`uint64_t`.",
    F16 "IEEE 754's 16-bit float. Convert it to `F32` for arithmetic.",
    Bf16 "The upper half of an `F32`. Convert it to `F32` for arithmetic.",
    F32 "`float`."
}

/// A Rust type that a constant can be made of.
pub trait Number: sealed::Bits {
    /// The element that holds it.
    const ELEMENT: Element;
}

pub(super) mod sealed {
    pub trait Bits: Copy {
        fn bits(self) -> i64;
    }
}

macro_rules! numbers {
    ($($ty:ty: $element:ident $bits:expr),*) => {$(
        impl Number for $ty {
            const ELEMENT: Element = Element::$element;
        }

        impl sealed::Bits for $ty {
            fn bits(self) -> i64 {
                $bits(self)
            }
        }
    )*};
}

numbers! {
    bool: Bool i64::from, i8: I8 i64::from, u8: U8 i64::from, i16: I16 i64::from, u16: U16 i64::from,
    i32: I32 i64::from, u32: U32 i64::from, i64: I64 i64::from, u64: U64 u64::cast_signed,
    f32: F32 |float: f32| i64::from(float.to_bits())
}
