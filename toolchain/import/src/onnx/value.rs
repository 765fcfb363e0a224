//! What a name in an ONNX graph stands for.

use std::rc::Rc;

use tinsmith_graph::{Element, Tensor, TensorType, ValueId};

use super::elements::{self, FLOAT64};
use super::float64::{self, Float64};
use super::quantized::{self, Scaled};
use crate::compose::Composer;
use crate::error::Result;

/// `Unsigned` and `Scaled` keep quantized data as int8 until an operator needs it otherwise.
#[derive(Clone)]
pub(super) enum Value {
    /// Has no quantization.
    Tensor(ValueId),
    /// Has no elements, which the graph does not allow. It occurs in shape arithmetic, and as an absent input.
    Empty(TensorType),
    /// uint8, held as int8 less 128.
    Unsigned(ValueId),
    /// float32, held as the integers that it is dequantized from.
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

    /// As the model sees it, except that float64 shows as float32.
    pub fn ty(&self, composer: &Composer) -> TensorType {
        match self {
            Self::Tensor(id) => composer.ty(*id).clone(),
            Self::Empty(ty) => ty.clone(),
            Self::Unsigned(id) => TensorType::plain(Element::U8, composer.shape(*id)),
            Self::Scaled(scaled) => TensorType::plain(Element::F32, composer.shape(scaled.stored)),
            Self::Float64(tensor) => TensorType::plain(Element::F32, &tensor.shape[..]),
        }
    }

    /// ONNX's code for its element.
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

    /// Each reader gets a conversion of its own, which the optimiser can then fuse with it.
    pub fn tensor(&self, composer: &mut Composer) -> Result<ValueId> {
        match self {
            Self::Tensor(id) => Ok(*id),
            Self::Empty(ty) => Err(composer.error(format!("a tensor of shape {:?} has no elements", ty.shape))),
            Self::Unsigned(id) => quantized::flip_sign(composer, *id),
            Self::Scaled(scaled) => scaled.dequantize(composer),
            Self::Float64(_) => Err(composer.error(float64::REFUSAL)),
        }
    }

    /// The value that `stored` holds, if that came from moving the elements of [`Self::held`] or picking among them.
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
