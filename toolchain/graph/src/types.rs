//! Element types, tensor types and tensors.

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
