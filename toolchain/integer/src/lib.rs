//! The one mapping from composites and additions to integer operators. QDQ import and the quantizer both use it.
//!
//! It is told how each operand and the result are quantized, and does not know where those scales come from. Each form
//! is `None` if fixed point cannot express them. Internal to Tinsmith: its API may change in any release.

mod aggregate;
mod destination;
mod softmax;

use tinsmith_compose::Composer;
use tinsmith_graph::{Aggregate, Composite, Element, Error, Op, Resize, TensorType, ValueId};
use tinsmith_reference::scales;

use self::aggregate::Aggregation;
pub use self::destination::Destination;

/// Whether [`composite`] has a form for activations of this type.
pub fn has_form(composite: &Composite, element: Element) -> bool {
    match composite {
        Composite::Softmax { .. } => element == Element::I8,
        Composite::Reduce { .. } | Composite::Pool { .. } | Composite::Resize(Resize::Nearest(_)) => true,
        _ => false,
    }
}

/// The quantization of the result that makes a composite's form cheapest, unless any will do.
pub fn cheapest_result(composite: &Composite, input: &TensorType) -> Option<TensorType> {
    let keeps_input = match composite {
        Composite::Softmax { .. } => return Some(softmax::result_type(Element::I8)),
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
