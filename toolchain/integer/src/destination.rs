//! How a real result is to be stored.

use tinsmith_compose::Composer;
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Element, Error, Multiplier, Rounding, TensorType, ValueId};
use tinsmith_reference::fixed;

/// A stored `q` stands for `scale * (q - zero_point)`, and lies within `clamp`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Destination {
    pub element: Element,
    pub scale: f32,
    pub zero_point: i32,
    pub clamp: Clamp,
    /// [`Rounding::Once`] gives ONNX's results, and [`Rounding::Twice`] is cheaper.
    pub rounding: Rounding,
}

impl Destination {
    /// The whole range of a type that has one scale.
    pub fn new(ty: &TensorType, rounding: Rounding) -> Self {
        let (element, scale) = (ty.element, ty.scale().expect("it is quantized"));
        Self { element, scale, zero_point: ty.zero_point(), clamp: Clamp::of(element), rounding }
    }

    pub fn ty(self) -> TensorType {
        TensorType::quantized(self.element, [], self.scale, self.zero_point)
    }

    pub fn has_quantization_of(self, ty: &TensorType) -> bool {
        self.ty() == ty.with_shape([])
    }

    pub fn is_clamped(self) -> bool {
        self.clamp != Clamp::of(self.element)
    }

    /// Narrows the clamp, as if the result were first clamped to these real bounds.
    pub fn bounded(self, bounds: [f32; 2]) -> Self {
        let stored = |real: f32| ((real / self.scale).round_ties_even() + self.zero_point as f32) as i32;
        let [min, max] = bounds.map(|real| stored(real).clamp(self.clamp.min, self.clamp.max));
        Self { clamp: Clamp { min: min.min(max), max }, ..self }
    }

    /// Stores a whole number of quantization steps.
    pub fn store(self, steps: &Scalar) -> Scalar {
        let Self { zero_point, clamp: Clamp { min, max }, .. } = self;
        (steps.clamp(min - zero_point, max - zero_point).to(Element::I32) + zero_point).to(self.element)
    }

    /// How to rescale counts of `step` whose magnitude is at most `bound`.
    pub(crate) fn rescaling(self, step: f64, bound: i64) -> Option<(Multiplier, Rounding)> {
        let multiplier = fixed::multiplier(step / f64::from(self.scale))?;
        // Rounding twice starts with a left shift, which could wrap.
        let fits = bound << multiplier.exponent.max(0) < 1 << 30;
        Some((multiplier, if fits { self.rounding } else { Rounding::Once }))
    }

    /// Stores int32 counts of `step`, whose magnitude is at most `bound`.
    pub fn store_counts<E: From<Error>>(
        self,
        composer: &mut Composer<E>,
        counts: ValueId,
        step: f64,
        bound: i64,
    ) -> Result<Option<ValueId>, E> {
        let Some((multiplier, rounding)) = self.rescaling(step, bound) else { return Ok(None) };
        composer.map_to(&self.ty(), &[counts], |x| self.store(&x[0].rescaled(multiplier, rounding))).map(Some)
    }

    /// Stores a tensor that has one scale.
    pub(crate) fn requantize<E: From<Error>>(
        self,
        composer: &mut Composer<E>,
        value: ValueId,
    ) -> Result<Option<ValueId>, E> {
        let ty = composer.ty(value).clone();
        if !self.has_quantization_of(&ty) {
            let counts = composer.map(&[value], |x| x[0].to(Element::I32) - ty.zero_point())?;
            return self.store_counts(composer, counts, step(&ty), largest_count(&ty));
        }
        if !self.is_clamped() {
            return Ok(Some(value));
        }
        composer.map_to(&ty, &[value], |x| x[0].clamp(self.clamp.min, self.clamp.max)).map(Some)
    }
}

/// The real size of one step of a type that has one scale.
pub(crate) fn step(ty: &TensorType) -> f64 {
    ty.scale().expect("it is quantized").into()
}

/// The largest magnitude of a stored number minus its zero point.
pub(crate) fn largest_count(ty: &TensorType) -> i64 {
    let Clamp { min, max } = Clamp::of(ty.element);
    (max - ty.zero_point()).max(ty.zero_point() - min).into()
}
