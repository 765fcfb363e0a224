//! Element types, tensor types and tensors.

use std::ops::RangeInclusive;
use std::sync::Arc;

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
}

impl Element {
    pub const ALL: [Self; 12] = {
        use Element::{Bf16, Bool, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64};
        [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, F32]
    };

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// Whether it is an integer that can be negative.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The range of an integer or boolean element type. That of `U64` is cut off at `i64::MAX`.
    pub fn range(self) -> Option<RangeInclusive<i64>> {
        let unused = 64 - 8 * self.bytes();
        match self {
            Self::F16 | Self::Bf16 | Self::F32 => None,
            Self::Bool => Some(0..=1),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some(i64::MIN >> unused..=i64::MAX >> unused),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some(0..=(u64::MAX >> unused.max(1)).cast_signed()),
        }
    }

    /// Makes a *word*, the `i64` form of an element: the low bits of `bits`, sign-extended for a signed integer type
    /// and zero-extended otherwise.
    pub fn word(self, bits: i64) -> i64 {
        let unused = if self == Self::Bool { 63 } else { 64 - 8 * self.bytes() };
        if self.is_signed() {
            bits << unused >> unused
        } else {
            (bits.cast_unsigned() << unused >> unused).cast_signed()
        }
    }
}

/// A stored integer `q` stands for `scale * (q - zero_point)`.
#[derive(Clone, Debug, PartialEq)]
pub enum Quantization {
    PerTensor {
        scale: f32,
        zero_point: i32,
    },
    /// A scale for each index of `axis`. The zero point is 0.
    PerAxis {
        axis: usize,
        scales: Vec<f32>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct TensorType {
    pub element: Element,
    pub shape: Vec<usize>,
    pub quantization: Option<Quantization>,
}

impl TensorType {
    /// A type with no quantization.
    pub fn plain(element: Element, shape: impl Into<Vec<usize>>) -> Self {
        Self { element, shape: shape.into(), quantization: None }
    }

    /// A type with one scale and zero point.
    pub fn quantized(element: Element, shape: impl Into<Vec<usize>>, scale: f32, zero_point: i32) -> Self {
        Self { element, shape: shape.into(), quantization: Some(Quantization::PerTensor { scale, zero_point }) }
    }

    pub fn with_shape(&self, shape: impl Into<Vec<usize>>) -> Self {
        Self { element: self.element, shape: shape.into(), quantization: self.quantization.clone() }
    }

    /// The shape that two shapes broadcast to, aligned at their last axes as in NumPy.
    pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
        let size = |shape: &[usize], back: usize| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
        let joined = |back| match (size(a, back), size(b, back)) {
            (len, 1) | (1, len) => Some(len),
            (a, b) => (a == b).then_some(a),
        };
        (1..=a.len().max(b.len())).rev().map(joined).collect()
    }

    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.element_count() * self.element.bytes()
    }

    /// The stored integer that stands for 0.
    pub fn zero_point(&self) -> i32 {
        match self.quantization {
            Some(Quantization::PerTensor { zero_point, .. }) => zero_point,
            Some(Quantization::PerAxis { .. }) | None => 0,
        }
    }

    /// The scale, if the quantization is per-tensor.
    pub fn scale(&self) -> Option<f32> {
        match self.quantization {
            Some(Quantization::PerTensor { scale, .. }) => Some(scale),
            Some(Quantization::PerAxis { .. }) | None => None,
        }
    }
}

/// A tensor with its contents, little-endian and row-major. Cloning shares them.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub ty: TensorType,
    pub data: Arc<[u8]>,
}

impl Tensor {
    /// Builds a tensor from integers, booleans or [words](Element::word), each truncated to the element type's width.
    pub fn from_integers(ty: TensorType, elements: impl IntoIterator<Item = impl Into<i64>>) -> Self {
        let width = ty.element.bytes();
        let data = elements.into_iter().flat_map(|element| element.into().to_le_bytes().into_iter().take(width));
        Self { ty, data: data.collect() }
    }

    /// A tensor of floats, each rounded to the nearest that the type holds.
    pub fn from_floats(ty: TensorType, elements: impl IntoIterator<Item = f32>) -> Self {
        let element = ty.element;
        let bits = |float| match element {
            Element::F16 => f16::from_f32(float).to_bits().into(),
            Element::Bf16 => bf16::from_f32(float).to_bits().into(),
            _ => f32::to_bits(float),
        };
        Self::from_integers(ty, elements.into_iter().map(bits))
    }

    /// Each element as its [word](Element::word).
    pub fn words(&self) -> impl ExactSizeIterator<Item = i64> + '_ {
        (0..self.data.len() / self.ty.element.bytes()).map(|index| self.word(index))
    }

    /// One of [`Self::words`].
    pub fn word(&self, index: usize) -> i64 {
        let element = self.ty.element;
        let bytes = &self.data[index * element.bytes()..][..element.bytes()];
        element.word(bytes.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte)))
    }

    /// The elements of a tensor of floats.
    ///
    /// # Panics
    /// If the tensor holds anything else.
    pub fn floats(&self) -> impl ExactSizeIterator<Item = f32> + '_ {
        assert!(self.ty.element.is_float(), "only a float tensor has floats");
        self.words().map(|bits| match self.ty.element {
            Element::F16 => f16::from_bits(bits as u16).to_f32(),
            Element::Bf16 => bf16::from_bits(bits as u16).to_f32(),
            _ => f32::from_bits(bits as u32),
        })
    }

    /// The elements of an integer or boolean tensor.
    ///
    /// # Panics
    /// If the tensor holds floats.
    pub fn integers(&self) -> impl ExactSizeIterator<Item = i64> + '_ {
        assert!(!self.ty.element.is_float(), "a float tensor has no integers");
        self.words()
    }
}
