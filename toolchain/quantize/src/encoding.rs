//! How integers stand for real numbers.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Element, Tensor, TensorType};

/// A stored `q` stands for `scale * (q - zero_point)`. The zero point of int16 is 0, as its kernels need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Encoding {
    pub element: Element,
    pub scale: f32,
    pub zero_point: i32,
}

impl Encoding {
    /// The finest encoding that covers a range and represents 0 exactly. Returns `None` if the range is not finite.
    pub fn covering(element: Element, [low, high]: [f32; 2]) -> Option<Self> {
        (high - low).is_finite().then_some(())?;
        let (low, high, Clamp { min, max }) = (low.min(0.0), high.max(0.0), Clamp::of(element));
        let is_symmetric = element == Element::I16;
        let scale = if is_symmetric { high.max(-low) / max as f32 } else { (high - low) / (max - min) as f32 };
        let scale = if scale.is_normal() { scale } else { 1.0 };
        let zero_point = if is_symmetric { 0 } else { (min - (low / scale).round() as i32).min(max) };
        Some(Self { element, scale, zero_point })
    }

    /// The encoding of a type that has a per-tensor scale.
    pub fn of(ty: &TensorType) -> Self {
        Self { element: ty.element, scale: ty.scale().expect("it is quantized"), zero_point: ty.zero_point() }
    }

    pub fn ty(self, shape: &[usize]) -> TensorType {
        TensorType::quantized(self.element, shape, self.scale, self.zero_point)
    }

    /// The nearest stored integer.
    pub fn encode(self, real: f32) -> i32 {
        let Clamp { min, max } = Clamp::of(self.element);
        ((real / self.scale).round() as i32).saturating_add(self.zero_point).clamp(min, max)
    }

    pub fn decode(self, stored: i32) -> f32 {
        self.scale * (stored - self.zero_point) as f32
    }

    pub fn encode_all(self, reals: &Tensor) -> Tensor {
        Tensor::from_integers(self.ty(&reals.ty.shape), reals.floats().map(|real| self.encode(real)))
    }

    pub fn clamp(self, [min, max]: [f32; 2]) -> Clamp {
        Clamp { min: self.encode(min), max: self.encode(max) }
    }

    /// Turns an int32 number of quantization steps into a stored value: adds the zero point, clamps and narrows.
    pub fn store(self, steps: &Scalar) -> Scalar {
        let Clamp { min, max } = Clamp::of(self.element);
        (steps + self.zero_point).clamp(min, max).to(self.element)
    }
}

/// Widens `[least, greatest]` to include some numbers. A NaN makes both ends infinite.
pub(super) fn extremes(so_far: [f32; 2], numbers: impl Iterator<Item = f32>) -> [f32; 2] {
    numbers.fold(so_far, |[low, high], x| if x.is_nan() { UNBOUNDED } else { [low.min(x), high.max(x)] })
}

pub(super) const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];
