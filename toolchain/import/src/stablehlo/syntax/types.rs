//! Types, and the graph's tensors that hold a value of each.

use std::fmt::{self, Display, Formatter};

use tinsmith_graph::limits::{MAX_RANK, MAX_TENSOR_BYTES};
use tinsmith_graph::{Element, TensorType};

use super::cursor::Cursor;
use crate::error::Result;

const COMPLEX: &str = "complex<f32>";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::stablehlo) enum Type<'a> {
    /// A size that is not fixed is `None`.
    Tensor {
        sizes: Vec<Option<usize>>,
        element: &'a str,
    },
    Tuple(Vec<Type<'a>>),
    Token,
    Other(&'a str),
}

impl Type<'_> {
    /// The sizes of a tensor's axes. It is empty for any other type.
    pub fn shape(&self) -> Vec<usize> {
        if let Self::Tensor { sizes, .. } = self {
            sizes.iter().map(|size| size.unwrap_or(1)).collect()
        } else {
            Vec::new()
        }
    }

    pub fn is_complex(&self) -> bool {
        matches!(self, Self::Tensor { element: COMPLEX, .. })
    }

    /// A tensor's element, or that of each part of a complex one.
    pub fn element(&self) -> Option<Element> {
        let Self::Tensor { element, .. } = self else { return None };
        Some(match *element {
            "i1" => Element::Bool,
            "i8" | "si8" => Element::I8,
            "ui8" => Element::U8,
            "i16" | "si16" => Element::I16,
            "ui16" => Element::U16,
            "i32" | "si32" => Element::I32,
            "ui32" => Element::U32,
            "i64" | "si64" => Element::I64,
            "ui64" => Element::U64,
            "f16" => Element::F16,
            "bf16" => Element::Bf16,
            "f32" | COMPLEX => Element::F32,
            _ => return None,
        })
    }

    /// The graph's tensors that hold a value of this type. A complex tensor has two, and a token or an empty tensor has
    /// none.
    pub fn parts(&self) -> Vec<TensorType> {
        match (self, self.element(), self.shape()) {
            (Self::Tuple(members), ..) => members.iter().flat_map(Self::parts).collect(),
            (_, Some(element), shape) if !shape.contains(&0) => {
                vec![TensorType::plain(element, shape); 1 + usize::from(self.is_complex())]
            }
            _ => Vec::new(),
        }
    }

    /// Why this type is not supported, or `None` if it is.
    pub fn refusal(&self) -> Option<String> {
        let count = self.shape().into_iter().fold(1_usize, |count, len| count.saturating_mul(len.max(1)));
        Some(match self {
            Self::Token => return None,
            Self::Tuple(members) => return members.iter().find_map(Self::refusal),
            Self::Tensor { sizes, .. } if sizes.contains(&None) => {
                format!("{self} has a dynamic shape. Export the function with a fixed size for every axis")
            }
            Self::Tensor { element: "f64" | "complex<f64>", .. } => {
                format!("{self} holds 64-bit floats, which are not supported. Export the function in float32")
            }
            _ if self.element().is_none() => format!(
                "the type {self} is not supported. A tensor may hold i1, integers of 8 to 64 bits, f16, bf16, f32 or {COMPLEX}"
            ),
            Self::Tensor { sizes, .. } if sizes.len() > MAX_RANK => format!("{self} has more than {MAX_RANK} axes"),
            _ if count > MAX_TENSOR_BYTES => format!("{self} is over the limit of {} MiB", MAX_TENSOR_BYTES >> 20),
            _ => return None,
        })
    }
}

impl Display for Type<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Tensor { sizes, element } => {
                let size = |size: &Option<usize>| size.map_or("?x".to_owned(), |size| format!("{size}x"));
                write!(f, "tensor<{}{element}>", sizes.iter().map(size).collect::<String>())
            }
            Self::Tuple(members) => {
                write!(f, "tuple<{}>", Vec::from_iter(members.iter().map(Self::to_string)).join(", "))
            }
            Self::Token => f.write_str("!stablehlo.token"),
            Self::Other(text) => f.write_str(text),
        }
    }
}

impl<'a> Cursor<'a> {
    pub fn ty(&mut self) -> Result<Type<'a>> {
        if self.eat("!stablehlo.token") {
            return Ok(Type::Token);
        }
        if self.eat("tuple") {
            return self.list(["<", ">"], Self::ty).map(Type::Tuple);
        }
        if !self.eat("tensor") {
            return self.named_type().map(Type::Other);
        }
        self.expect("<")?;
        let mut sizes = Vec::new();
        while self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '?' || c == '*') {
            sizes.push(if self.eat("?") || self.eat("*") { None } else { Some(self.count()?) });
            if !self.rest.starts_with('x') {
                return Err(self.expected("`x`"));
            }
            self.take(1);
        }
        let element = self.named_type()?;
        if self.eat(",") {
            self.attribute()?;
        }
        self.expect(">")?;
        Ok(Type::Tensor { sizes, element })
    }

    fn named_type(&mut self) -> Result<&'a str> {
        let start = self.clone();
        self.eat("!");
        self.word().map_err(|_| start.expected("a type"))?;
        if self.is_at("<") {
            self.bracketed()?;
        }
        Ok(self.since(&start))
    }

    /// One type, or any number in parentheses.
    pub fn types(&mut self) -> Result<Vec<Type<'a>>> {
        if self.is_at("(") { self.list(["(", ")"], Self::ty) } else { Ok(vec![self.ty()?]) }
    }
}
