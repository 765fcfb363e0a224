//! The table of supported operators.

mod elementwise;
mod linear;
mod movement;
mod reduce;
mod window;

use std::ops::RangeInclusive;

use tinsmith_graph::ValueId;

use super::node::Node;
use super::schema::ElementCode;
use crate::error::Result;

/// Pairs of the data operands' element and the result's.
type Types = &'static [(ElementCode, ElementCode)];

type Import = fn(&mut Node) -> Result<ValueId>;

pub(super) struct Rule {
    pub name: &'static str,
    pub operands: RangeInclusive<usize>,
    /// How many operands, from the first, hold data or weights. The rest are biases, sizes and positions.
    pub data_operands: usize,
    pub types: Types,
    pub import: Import,
}

const fn rule(
    name: &'static str,
    operands: RangeInclusive<usize>,
    data_operands: usize,
    types: Types,
    import: Import,
) -> Rule {
    Rule { name, operands, data_operands, types, import }
}

const F32: ElementCode = ElementCode::FLOAT32;
const I8: ElementCode = ElementCode::INT8;
const U8: ElementCode = ElementCode::UINT8;
const I16: ElementCode = ElementCode::INT16;
const I32: ElementCode = ElementCode::INT32;

const INT8: Types = &[(I8, I8)];
const UNCHANGED: Types = &[(I8, I8), (U8, U8), (I16, I16), (I32, I32), (F32, F32)];

pub(super) const RULES: &[Rule] = &[
    rule("ADD", 2..=2, 2, INT8, elementwise::add),
    rule("AVERAGE_POOL_2D", 1..=1, 1, INT8, reduce::average_pool),
    rule("CONCATENATION", 1..=usize::MAX, usize::MAX, INT8, movement::concatenation),
    rule("CONV_2D", 2..=3, 2, INT8, linear::conv),
    rule("DEPTHWISE_CONV_2D", 2..=3, 2, INT8, linear::depthwise_conv),
    rule("DEQUANTIZE", 1..=1, 1, &[(I8, F32), (U8, F32), (I16, F32)], elementwise::dequantize),
    rule("EXPAND_DIMS", 2..=2, 1, UNCHANGED, movement::expand_dims),
    rule("FULLY_CONNECTED", 2..=3, 2, INT8, linear::fully_connected),
    rule("LOGISTIC", 1..=1, 1, INT8, elementwise::logistic),
    rule("MAX_POOL_2D", 1..=1, 1, INT8, reduce::max_pool),
    rule("MEAN", 2..=2, 1, INT8, reduce::mean),
    rule("PAD", 2..=2, 1, INT8, movement::pad),
    rule("QUANTIZE", 1..=1, 1, &[(F32, I8), (I8, I8), (U8, I8), (I8, U8), (U8, U8)], elementwise::quantize),
    rule("RESHAPE", 1..=2, 1, UNCHANGED, movement::reshape),
    rule("SLICE", 3..=3, 1, INT8, movement::slice),
    rule("SOFTMAX", 1..=1, 1, &[(I8, I8), (I8, I16)], reduce::softmax),
    rule("SQUEEZE", 1..=1, 1, UNCHANGED, movement::squeeze),
    rule("STRIDED_SLICE", 4..=4, 1, INT8, movement::strided_slice),
];

pub(super) fn find(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.name == name)
}
