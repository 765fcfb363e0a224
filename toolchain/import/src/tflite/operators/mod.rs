//! The supported operators, by family. Each family has its rows of the table, and their imports.

mod audio;
mod binary;
mod control;
mod custom;
mod detection;
mod hybrid;
mod indexing;
mod int16_softmax;
mod linear;
mod lstm;
mod movement;
mod normalize;
mod pool;
mod recurrent;
mod reduce;
mod resize;
mod shapes;
mod signal;
mod slices;
mod streams;
mod sums;
mod svdf;
mod unary;
mod weights;
mod window;

pub(super) use self::control::called_subgraphs;
pub(super) use self::custom::USERS_OWN;
use super::rule::Rule;
use super::schema::Operator;

/// The element types that a pure data movement accepts.
const ANY: &str = "f32 i8 u8 i16 i32 i64 bool";
const NUMBERS: &str = "f32 i8 u8 i16 i32 i64";

pub(super) fn rules() -> impl Iterator<Item = &'static Rule> {
    [
        audio::RULES,
        binary::RULES,
        control::RULES,
        detection::RULES,
        indexing::RULES,
        linear::RULES,
        movement::RULES,
        normalize::RULES,
        pool::RULES,
        recurrent::RULES,
        reduce::RULES,
        resize::RULES,
        shapes::RULES,
        signal::RULES,
        slices::RULES,
        streams::RULES,
        unary::RULES,
    ]
    .into_iter()
    .flatten()
}

/// Finds an operator's rule. Custom operators' names have lower-case letters, except `CIRCULAR_BUFFER`, and builtin
/// ones have none.
pub(super) fn find(operator: &Operator) -> Option<&'static Rule> {
    let is_custom = |name: &str| name.contains(char::is_lowercase) || name == "CIRCULAR_BUFFER";
    rules().find(|rule| rule.name == operator.name && is_custom(rule.name) == operator.is_custom)
}
