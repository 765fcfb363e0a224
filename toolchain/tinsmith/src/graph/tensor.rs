use std::sync::atomic::{AtomicUsize, Ordering};

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{TensorType, ValueId};

use super::{Element, Expr};

/// An input, a constant or a result in a [`Graph`](super::Graph). Its elements are in row-major order.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// The key is unique across all graphs, so a tensor that is passed to another graph is noticed.
    pub(super) key: ValueId,
    pub(super) ty: TensorType,
}

impl Tensor {
    pub(super) fn new(ty: TensorType) -> Self {
        static NEXT_KEY: AtomicUsize = AtomicUsize::new(0);
        Self { key: ValueId(NEXT_KEY.fetch_add(1, Ordering::Relaxed)), ty }
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        Element::public(self.ty.element)
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    /// The scale and the zero point, if it is a model's quantized output. Formulas see the stored integers.
    pub fn quantization(&self) -> Option<(f32, i32)> {
        Some((self.ty.scale()?, self.ty.zero_point()))
    }

    /// The element at an int32 coordinate for each axis. Each is clamped to its axis, so no read is out of bounds.
    pub fn at(&self, coordinates: impl IntoIterator<Item: Into<Expr>>) -> Expr {
        let coordinates: Vec<Expr> = coordinates.into_iter().map(Into::into).collect();
        Expr::from_parts(&coordinates, || {
            let at: Vec<Scalar> = coordinates.iter().map(Expr::scalar).collect::<Result<_, _>>()?;
            if at.len() != self.ty.shape.len() {
                return Err(format!("a tensor of shape {:?} is read at {} coordinates", self.ty.shape, at.len()));
            }
            match at.iter().map(Scalar::element).find(|&element| element != tinsmith_graph::Element::I32) {
                Some(element) => Err(format!("a coordinate is {element}, but must be i32")),
                None => Ok(Source::new(self.key, self.ty.clone()).read(&at)),
            }
        })
    }
}
