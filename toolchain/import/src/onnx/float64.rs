//! Tensors of float64. No target computes in it, so they exist at compile time only.

use std::rc::Rc;

use tinsmith_graph::{Element, Tensor, TensorType, ValueId};

use super::value::Value;
use crate::compose::Composer;
use crate::error::Result;

pub(super) const REFUSAL: &str =
    "float64 is supported only in constants, and in the arithmetic on them that the manual's page on ONNX lists";

#[derive(Clone)]
pub(super) struct Float64 {
    pub shape: Vec<usize>,
    /// The elements in row-major order, or the table that `picks` chooses from.
    pub numbers: Rc<[f64]>,
    /// If the elements are gathered at run time, the int32 position of each in `numbers`.
    pub picks: Option<ValueId>,
}

impl Float64 {
    pub fn new(shape: Vec<usize>, numbers: impl IntoIterator<Item = f64>) -> Self {
        Self { shape, numbers: numbers.into_iter().collect(), picks: None }
    }

    /// Converts a constant of another element type to the nearest float64 values.
    pub fn of(tensor: &Tensor) -> Self {
        let shape = tensor.ty.shape.clone();
        match tensor.ty.element {
            element if element.is_float() => Self::new(shape, tensor.floats().map(f64::from)),
            Element::U64 => Self::new(shape, tensor.words().map(|word| word.cast_unsigned() as f64)),
            _ => Self::new(shape, tensor.words().map(|word| word as f64)),
        }
    }

    /// Converts as `Cast` does: to the nearest float, or to an integer by truncating and saturating.
    pub fn to(&self, composer: &mut Composer, element: Element) -> Result<Value> {
        let shape = if self.picks.is_some() { vec![self.numbers.len()] } else { self.shape.clone() };
        let (ty, numbers) = (TensorType::plain(element, shape), self.numbers.iter().copied());
        let tensor = match (element, element.range()) {
            (Element::F32, _) => Tensor::from_floats(ty, numbers.map(|x| x as f32)),
            (_, None) => Tensor::from_floats(ty, numbers.map(rounded_to_odd)),
            (Element::Bool, _) => Tensor::from_integers(ty, numbers.map(|x| x != 0.0)),
            (Element::U64, _) => Tensor::from_integers(ty, numbers.map(|x| (x as u64).cast_signed())),
            (_, Some(range)) => {
                Tensor::from_integers(ty, numbers.map(|x| (x as i64).clamp(*range.start(), *range.end())))
            }
        };
        let Some(picks) = self.picks else { return Value::constant(composer, tensor) };
        let table = composer.constant(tensor)?;
        let table = composer.source(table);
        composer.map(&[picks], |position| table.read(position)).map(Value::Tensor)
    }
}

impl From<Float64> for Value {
    fn from(tensor: Float64) -> Self {
        Self::Float64(tensor)
    }
}

/// Rounds to float32 with round-to-odd, so that a second rounding to a 16-bit float is correct. Rounding to nearest
/// could create a false tie.
fn rounded_to_odd(x: f64) -> f32 {
    match x as f32 {
        nearest if nearest.to_bits() & 1 == 1 => nearest,
        nearest if f64::from(nearest) < x => nearest.next_up(),
        nearest if f64::from(nearest) > x => nearest.next_down(),
        exact => exact,
    }
}
