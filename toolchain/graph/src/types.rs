//! Element types, tensor types and tensors.

use std::ops::RangeInclusive;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Bool,
    I8,
    U8,
    I16,
    I32,
    I64,
    F32,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 => 8,
        }
    }

    /// What an integer or boolean element can hold.
    pub fn range(self) -> Option<RangeInclusive<i64>> {
        match self {
            Self::Bool => Some(0..=1),
            Self::I8 => Some(i8::MIN.into()..=i8::MAX.into()),
            Self::U8 => Some(0..=u8::MAX.into()),
            Self::I16 => Some(i16::MIN.into()..=i16::MAX.into()),
            Self::I32 => Some(i32::MIN.into()..=i32::MAX.into()),
            Self::I64 => Some(i64::MIN..=i64::MAX),
            Self::F32 => None,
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

    /// The scale, if one holds for the whole tensor.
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
    /// An integer or boolean tensor. Each element keeps as many low bits as its type has.
    pub fn from_integers(ty: TensorType, elements: impl IntoIterator<Item = impl Into<i64>>) -> Self {
        let width = ty.element.bytes();
        let data = elements.into_iter().flat_map(|element| element.into().to_le_bytes().into_iter().take(width));
        Self { ty, data: data.collect() }
    }

    pub fn from_floats(ty: TensorType, elements: impl IntoIterator<Item = f32>) -> Self {
        Self { ty, data: elements.into_iter().flat_map(f32::to_le_bytes).collect() }
    }

    /// The elements of a float32 tensor.
    ///
    /// # Panics
    /// If the tensor holds anything else.
    pub fn floats(&self) -> impl ExactSizeIterator<Item = f32> + '_ {
        assert_eq!(self.ty.element, Element::F32, "only a float tensor has floats");
        self.data.as_chunks().0.iter().copied().map(f32::from_le_bytes)
    }

    /// The elements of an integer or boolean tensor.
    ///
    /// # Panics
    /// If the tensor holds floats.
    pub fn integers(&self) -> impl ExactSizeIterator<Item = i64> + '_ {
        self.data.chunks_exact(self.ty.element.bytes()).map(|bytes| {
            let mut wide = [0; 8];
            wide[8 - bytes.len()..].copy_from_slice(bytes);
            match self.ty.element {
                Element::F32 => panic!("a float tensor has no integers"),
                Element::Bool | Element::U8 => i64::from(bytes[0]),
                Element::I8 | Element::I16 | Element::I32 | Element::I64 => {
                    i64::from_le_bytes(wide) >> (64 - 8 * bytes.len())
                }
            }
        })
    }
}
