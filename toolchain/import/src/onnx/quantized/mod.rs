//! Keeps quantized models on the integer kernels.
//!
//! `DequantizeLinear` computes nothing: it gives a [`Scaled`] value, whose integers the next operator works on. That
//! operator gives its float32 result as usual, and offers a [`Shortcut`] straight to int8. If `QuantizeLinear` takes
//! the shortcut, the floats are never read, and their nodes are dropped. A `QLinear` operator is those three steps.

mod product;
pub(super) mod shortcuts;

use std::rc::Rc;

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Element, ValueId};
use tinsmith_integer::Destination;

pub(super) use self::product::{Product, centred_weights};
use super::node::Node;
use super::value::Value;
use crate::compose::Composer;
use crate::error::Result;

/// Integers that stand for `scale * (stored - zero_point)`.
#[derive(Clone)]
pub(super) struct Scaled {
    /// The integers, which are never uint8. If they are int8 with one scale, their type has that quantization too.
    pub stored: ValueId,
    /// One scale, or for a constant, one for each index of `axis`. Each is finite and above 0.
    pub scales: Vec<f32>,
    /// There is one for each scale.
    pub zero_points: Vec<i32>,
    pub axis: usize,
}

impl Scaled {
    pub fn dequantize(&self, composer: &mut Composer) -> Result<ValueId> {
        let stored = composer.source(self.stored);
        if let ([scale], [zero_point]) = (&self.scales[..], &self.zero_points[..]) {
            return composer.map(&[self.stored], |x| (x[0].to(Element::I32) - *zero_point).to(Element::F32) * *scale);
        }
        let scales = composer.floats(self.scales.iter().copied())?;
        let zero_points = composer.integers(Element::I32, self.zero_points.iter().copied())?;
        let [scales, zero_points] = [scales, zero_points].map(|id| composer.source(id));
        composer.tensor(&stored.ty.shape, |at| {
            let channel = &at[self.axis..=self.axis];
            (stored.read(at).to(Element::I32) - zero_points.read(channel)).to(Element::F32) * scales.read(channel)
        })
    }
}

/// The int8 tensor that a value is dequantized from, and its one scale.
pub(super) fn as_int8(composer: &Composer, value: &Value) -> Option<(ValueId, f32)> {
    let Value::Scaled(scaled) = value else { return None };
    Some((scaled.stored, composer.ty(scaled.stored).scale()?))
}

/// Converts uint8 to int8 by subtracting 128, or the reverse. Both flip the top bit.
pub(super) fn flip_sign(composer: &mut Composer, value: ValueId) -> Result<ValueId> {
    let other = if composer.ty(value).element == Element::U8 { Element::I8 } else { Element::U8 };
    composer.map(&[value], |x| x[0].to(other) ^ 0x80)
}

/// Computes a float32 value directly as int8 for a given destination, with no floats. It returns `None` for scales that
/// fixed point cannot express.
pub(super) type Shortcut = Rc<dyn Fn(&mut Composer, Destination) -> Result<Option<ValueId>>>;

impl Node<'_, '_> {
    /// Registers a shortcut for `real`. The shortcut's nodes will have this node as their origin.
    fn offer(
        &mut self,
        real: ValueId,
        build: impl Fn(&mut Composer, Destination) -> Result<Option<ValueId>> + 'static,
    ) {
        let origin = self.place().to_owned();
        let shortcut = move |composer: &mut Composer, to| {
            let place = composer.place().to_owned();
            composer.set_place(origin.clone());
            let built = build(composer, to)?;
            composer.set_place(place);
            Ok(built)
        };
        self.importer.shortcuts.insert(real, Rc::new(shortcut));
    }

    /// A way to compute a value as int8 without floats, if there is one.
    fn shortcut(&self, value: &Value) -> Option<Shortcut> {
        if let Value::Tensor(id) = value {
            return self.importer.shortcuts.get(id).cloned();
        }
        let (stored, scale) = as_int8(self, value)?;
        Some(Rc::new(move |composer, to| {
            let zero_point = composer.ty(stored).zero_point();
            if (scale, zero_point, Clamp::INT8) == (to.scale, to.zero_point, to.clamp) {
                return Ok(Some(stored));
            }
            // A later pass turns this formula into a lookup table.
            let real = |x: &Scalar| (x.to(Element::I32) - zero_point).to(Element::F32) * scale;
            composer.map_to(&to.ty(), &[stored], |x| to.store(&(real(&x[0]) / to.scale).round_even())).map(Some)
        }))
    }

    /// Quantizes a value, by its shortcut if it has one. The result's type has the destination's quantization.
    pub fn quantize(&mut self, value: &Value, to: Destination) -> Result<ValueId> {
        if let Some(shortcut) = self.shortcut(value)
            && let Some(stored) = shortcut(self, to)?
        {
            if matches!(value, Value::Tensor(_)) {
                self.note_fused_into(stored);
            }
            return Ok(stored);
        }
        let real = value.tensor(self)?;
        self.map_to(&to.ty(), &[real], |x| to.store(&(x[0].to(Element::F32) / to.scale).round_even()))
    }
}
