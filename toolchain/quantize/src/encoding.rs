//! How integers stand for real numbers.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Element, Tensor, TensorType};

/// Quantizing truncates to this many bits below a step, and rounds those as an integer, which is cheap on any core.
const FRACTION_BITS: i32 = 8;

/// The least scale. The reciprocal of a much smaller one would overflow.
const FINEST: f32 = 1e-30;

/// A stored `q` stands for `scale * (q - zero_point)`.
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
        let scale = if scale.is_normal() { scale.max(FINEST) } else { 1.0 };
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

    /// Whether the kernels for this element take it. Those for int16 need a zero point of 0.
    pub fn suits(self, element: Element) -> bool {
        self.element == element && (element != Element::I16 || self.zero_point == 0)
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
        Tensor::from_integers(self.ty(&reals.ty.shape), self::reals(reals).into_iter().map(|real| self.encode(real)))
    }

    pub fn clamp(self, [min, max]: [f32; 2]) -> Clamp {
        Clamp { min: self.encode(min), max: self.encode(max) }
    }

    /// Turns a float into a stored value.
    pub fn quantize(self, real: &Scalar) -> Scalar {
        self.store_steps(real, &Scalar::float(self.scale.recip()))
    }

    /// Stores `real * inverse`, which is a number of steps.
    pub fn store_steps(self, real: &Scalar, inverse: &Scalar) -> Scalar {
        let (Clamp { min, max }, unit) = (Clamp::of(self.element), (1 << FRACTION_BITS) as f32);
        let factor = match inverse.as_literal() {
            Some(bits) => Scalar::float(f32::from_bits(bits as u32) * unit),
            None => inverse * unit,
        };
        let fine = (real * factor).to(Element::I32).clamp(-(1 << 24), (1 << 24) - 1);
        let offset = (2 * self.zero_point + 1) << (FRACTION_BITS - 1);
        ((fine + offset) >> FRACTION_BITS).clamp(min, max).to(self.element)
    }

    /// Turns an int32 number of quantization steps into a stored value: adds the zero point, clamps and narrows.
    pub fn store(self, steps: &Scalar) -> Scalar {
        let Clamp { min, max } = Clamp::of(self.element);
        (steps + self.zero_point).clamp(min, max).to(self.element)
    }
}

/// Widens `[least, greatest]` to include some numbers. A NaN makes both ends infinite.
pub(super) fn extremes(so_far: [f32; 2], numbers: impl Iterator<Item = f32>) -> [f32; 2] {
    numbers.fold(so_far, |[low, high], x| match x {
        _ if low <= x && x <= high => [low, high],
        _ if x.is_nan() => UNBOUNDED,
        _ => [low.min(x), high.max(x)],
    })
}

pub(super) const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// The real numbers that a tensor of any type stands for.
pub fn reals(tensor: &Tensor) -> Vec<f32> {
    match (tensor.ty.element, tensor.ty.scale()) {
        (Element::F32, _) => tensor.data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        (element, _) if element.is_float() => tensor.floats().collect(),
        (_, Some(_)) => tensor.integers().map(|stored| Encoding::of(&tensor.ty).decode(stored as i32)).collect(),
        (_, None) => tensor.integers().map(|integer| integer as f32).collect(),
    }
}
