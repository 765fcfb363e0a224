//! The operators of TFLite Micro's Signal library that keep no samples from run to run. `streams` has those that do.

mod channels;
mod filter_bank;
mod spectrum;

use tinsmith_graph::formula::Source;
use tinsmith_graph::{Element, TensorType};

use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::rule::{Rule, rule, rule_of_many};

const FIXED_LENGTHS: &str = "For integers, the length is even and has no prime factor above 5.";

pub(super) const RULES: &[Rule] = &[
    rule("SignalEnergy", 1..=1, "i16>u32", spectrum::energy).note("Bins outside its range are 0."),
    rule_of_many("SignalFftAutoScale", 1..=1, "i16", spectrum::auto_scale),
    rule("SignalFilterBank", 6..=6, "u32>u64", filter_bank::filter_bank)
        .note("The bands' starts and widths are constants."),
    rule("SignalFilterBankLog", 1..=1, "u32>i16", channels::logarithm),
    rule_of_many("SignalFilterBankSpectralSubtraction", 1..=1, "u32", channels::subtract_noise),
    rule("SignalFilterBankSquareRoot", 2..=2, "u64>u32", filter_bank::square_root),
    rule("SignalIrfft", 1..=1, "f32 i16 i32", spectrum::inverse_transform).note(FIXED_LENGTHS),
    rule("SignalPCAN", 3..=3, "u32", channels::normalize_gain),
    rule("SignalRfft", 1..=1, "f32 i16 i32", spectrum::transform).note(FIXED_LENGTHS),
    rule("SignalWindow", 2..=2, "i16", spectrum::window),
];

/// An operand that must have one axis, and its length.
pub(super) fn vector(node: &mut Node, position: usize, element: Element) -> Result<(Source, usize)> {
    match node.operand(position)? {
        (value, TensorType { element: found, shape, .. }) if found == element && shape.len() == 1 => {
            Ok((node.source(value), shape[0]))
        }
        (_, ty) => Err(node.error(format!("input {position} is {ty}, but must be {element} with one axis"))),
    }
}
