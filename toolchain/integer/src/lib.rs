//! The one mapping from composites and additions to integer operators. QDQ import and the quantizer both use it.
//!
//! It is told how each operand and the result are quantized, and does not know where those scales come from. Each form
//! is `None` if fixed point cannot express them. Internal to Tinsmith: its API may change in any release.

mod aggregate;
mod destination;
mod softmax;

use tinsmith_compose::Composer;
use tinsmith_graph::{Aggregate, Composite, Element, Error, Finish, Op, Rescale, Resize, TensorType, ValueId};
use tinsmith_reference::scales;

use self::aggregate::Aggregation;
pub use self::destination::Destination;
use self::destination::{largest_count, step};
pub use self::softmax::softmax_result;

/// Whether [`composite`] has a form for activations of this type.
pub fn has_form(composite: &Composite, element: Element) -> bool {
    match composite {
        Composite::Softmax { .. } => element == Element::I8,
        Composite::Reduce { .. }
        | Composite::Pool { .. }
        | Composite::Resize(Resize::Nearest(_) | Resize::Repeat(_)) => true,
        _ => false,
    }
}

/// The quantization of the result that makes a composite's form cheapest, unless any will do.
pub fn cheapest_result(composite: &Composite, input: &TensorType) -> Option<TensorType> {
    let keeps_input = match composite {
        Composite::Softmax { .. } => return Some(softmax_result(Element::I8)),
        Composite::Resize(_) => true,
        _ => Aggregation::of(composite, &input.shape)?.prefers_input_scale(input),
    };
    keeps_input.then(|| input.with_shape([]))
}

/// Computes a composite from its input as int8 or int16 with one scale.
pub fn composite<E: From<Error>>(
    composer: &mut Composer<E>,
    composite: &Composite,
    input: ValueId,
    to: Destination,
) -> Result<Option<ValueId>, E> {
    match composite {
        _ if !has_form(composite, composer.ty(input).element) => Ok(None),
        Composite::Softmax { axes, beta } => softmax::softmax(composer, input, axes, *beta, to),
        Composite::Resize(_) => {
            let resized = composer.composite(composite.clone(), &[input])?;
            to.requantize(composer, resized)
        }
        _ => {
            let aggregation = Aggregation::of(composite, &composer.shape(input)).expect("the others have no form");
            match aggregation.aggregate {
                Aggregate::Max | Aggregate::Maximum => aggregation.max(composer, input, to),
                Aggregate::Sum { .. } | Aggregate::Mean => aggregation.sum(composer, input, to),
            }
        }
    }
}

/// Adds two int8 tensors, which broadcast.
pub fn addition<E: From<Error>>(
    composer: &mut Composer<E>,
    operands: [ValueId; 2],
    to: Destination,
) -> Result<Option<ValueId>, E> {
    let input_scales = operands.map(|id| composer.ty(id).scale().expect("it is quantized"));
    let Some(add) = scales::add(input_scales, to.scale, to.clamp) else { return Ok(None) };
    let rank = operands.iter().map(|&id| composer.ty(id).shape.len()).fold(0, usize::max);
    let [a, b] = operands.map(|id| {
        let shape = composer.shape(id);
        composer.reshape(id, [vec![1; rank - shape.len()], shape].concat())
    });
    composer.apply(Op::Add(add), &[a?, b?], &to.ty()).map(Some)
}

/// Multiplies two int8 tensors as [`Composer::matmul`] does. Their sums must fit an int32.
pub fn matmul<E: From<Error>>(
    composer: &mut Composer<E>,
    [a, b]: [ValueId; 2],
    to: Destination,
) -> Result<Option<ValueId>, E> {
    let (left, right) = (composer.ty(a), composer.ty(b));
    let depth = left.shape.last().map_or(1, |&len| len as i64);
    let (step, bound) = (step(left) * step(right), depth * largest_count(left) * largest_count(right));
    if to.element != Element::I8 || !composer.can_pack(a, b) {
        let counts = composer.matmul(a, b, Element::I32)?;
        return to.store_counts(composer, counts, step, bound);
    }
    let Some((multiplier, rounding)) = to.rescaling(step, bound) else { return Ok(None) };
    let finish =
        |columns| Finish::Rescale(Rescale { multipliers: vec![multiplier; columns], rounding, clamp: to.clamp });
    composer.packed_matmul([a, b], finish, &to.ty()).map(Some)
}
