//! What a name in an ONNX graph stands for.

use std::rc::Rc;

use tinsmith_graph::{Element, Tensor, TensorType, ValueId};

use super::elements::{self, FLOAT64};
use super::float64::{self, Float64};
use super::quantized::{self, Scaled};
use crate::compose::Composer;
use crate::error::Result;

/// A value of the ONNX graph. `Unsigned` and `Scaled` keep quantized data as int8 until an operator needs another form.
#[derive(Clone)]
pub(super) enum Value {
    /// A plain tensor, with no quantization.
    Tensor(ValueId),
    /// A tensor with no elements, which our graph does not allow. It occurs in shape arithmetic, and as an absent
    /// input.
    Empty(TensorType),
    /// A uint8 tensor, held as int8 by subtracting 128.
    Unsigned(ValueId),
    /// A float32 tensor, held as the integers that it is dequantized from.
    Scaled(Rc<Scaled>),
    Float64(Float64),
}

impl From<ValueId> for Value {
    fn from(id: ValueId) -> Self {
        Self::Tensor(id)
    }
}

impl Value {
    pub fn constant(composer: &mut Composer, tensor: Tensor) -> Result<Self> {
        if tensor.data.is_empty() { Ok(Self::Empty(tensor.ty)) } else { composer.constant(tensor).map(Self::Tensor) }
    }

    /// What `build` makes, unless its type has no elements.
    pub fn unless_empty(ty: &TensorType, build: impl FnOnce() -> Result<ValueId>) -> Result<Self> {
        if ty.shape.contains(&0) { Ok(Self::Empty(ty.clone())) } else { build().map(Self::Tensor) }
    }

    /// The value's type as the model sees it, except that float64 appears as float32.
    pub fn ty(&self, composer: &Composer) -> TensorType {
        match self {
            Self::Tensor(id) => composer.ty(*id).clone(),
            Self::Empty(ty) => ty.clone(),
            Self::Unsigned(id) => TensorType::plain(Element::U8, composer.shape(*id)),
            Self::Scaled(scaled) => TensorType::plain(Element::F32, composer.shape(scaled.stored)),
            Self::Float64(tensor) => TensorType::plain(Element::F32, &tensor.shape[..]),
        }
    }

    /// ONNX's code for the value's element type.
    pub fn element_code(&self, composer: &Composer) -> i64 {
        if let Self::Float64(_) = self { FLOAT64.into() } else { elements::code(self.ty(composer).element) }
    }

    /// The tensor that holds it.
    pub fn held(&self) -> Option<ValueId> {
        match self {
            Self::Tensor(id) | Self::Unsigned(id) => Some(*id),
            Self::Empty(_) => None,
            Self::Scaled(scaled) => Some(scaled.stored),
            Self::Float64(tensor) => tensor.picks,
        }
    }

    /// Whether it is known at compile time.
    pub fn is_constant(&self, composer: &Composer) -> bool {
        self.held().is_none_or(|id| composer.graph()[id].constant.is_some())
    }

    /// Converts the value to a plain tensor. Each reader gets a conversion of its own, which the optimiser can then
    /// fuse into it.
    pub fn tensor(&self, composer: &mut Composer) -> Result<ValueId> {
        match self {
            Self::Tensor(id) => Ok(*id),
            Self::Empty(ty) => Err(composer.error(format!("a tensor of shape {:?} has no elements", ty.shape))),
            Self::Unsigned(id) => quantized::flip_sign(composer, *id),
            Self::Scaled(scaled) => scaled.dequantize(composer),
            Self::Float64(_) => Err(composer.error(float64::REFUSAL)),
        }
    }

    /// Wraps `stored` in this value's representation. `stored` must come from moving or selecting the elements of
    /// [`Self::held`].
    pub fn moved_to(&self, composer: &Composer, stored: Self) -> Self {
        match (self, stored) {
            (Self::Unsigned(_), Self::Tensor(id)) => Self::Unsigned(id),
            (Self::Scaled(scaled), Self::Tensor(id)) => {
                Self::Scaled(Rc::new(Scaled { stored: id, ..(**scaled).clone() }))
            }
            (Self::Float64(tensor), Self::Tensor(id)) => {
                Float64 { shape: composer.shape(id), picks: Some(id), ..tensor.clone() }.into()
            }
            (_, Self::Empty(ty)) => Self::Empty(self.ty(composer).with_shape(ty.shape)),
            (_, stored) => stored,
        }
    }
}
