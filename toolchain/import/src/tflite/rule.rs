//! A row of the table of operators.

use std::ops::RangeInclusive;

use tinsmith_graph::ValueId;

use super::importer::Binding;
use super::node::Node;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(super) enum Import {
    One(fn(&mut Node) -> Result<ValueId>),
    /// Gives each of any number of outputs.
    Many(fn(&mut Node) -> Result<Vec<Binding>>),
}

pub(super) struct Rule {
    pub name: &'static str,
    pub operands: RangeInclusive<usize>,
    /// The supported types, separated by spaces, as in `f32 i16*i8 i8>bool`. Each has the data's element type, any
    /// other type among the data after `*`, and the first result's type after `>` if it differs. An empty string allows
    /// any types.
    pub types: &'static str,
    /// The positions of the operands that hold data or weights, or empty if all do. The rest are biases, sizes and
    /// indices.
    pub data: &'static [usize],
    /// Whether the model may choose the result's element type, which is then not part of `types`.
    pub gives_any: bool,
    /// The entries of `types` that only LiteRT supports. A model that uses one follows LiteRT where the two runtimes
    /// differ.
    pub beyond_micro: &'static str,
    /// A note for the manual's table.
    pub note: &'static str,
    pub import: Import,
}

/// The upper bound of a count that has no limit.
pub(super) const MANY: usize = usize::MAX;

pub(super) const fn rule(
    name: &'static str,
    operands: RangeInclusive<usize>,
    types: &'static str,
    import: fn(&mut Node) -> Result<ValueId>,
) -> Rule {
    Rule::new(name, operands, types, Import::One(import))
}

/// Makes a rule for an operator with several outputs, or none.
pub(super) const fn rule_of_many(
    name: &'static str,
    operands: RangeInclusive<usize>,
    types: &'static str,
    import: fn(&mut Node) -> Result<Vec<Binding>>,
) -> Rule {
    Rule::new(name, operands, types, Import::Many(import))
}

impl Rule {
    const fn new(name: &'static str, operands: RangeInclusive<usize>, types: &'static str, import: Import) -> Self {
        Self { name, operands, types, data: &[0], gives_any: false, beyond_micro: "", note: "", import }
    }

    pub const fn data(self, data: &'static [usize]) -> Self {
        Self { data, ..self }
    }

    pub const fn giving_any(self) -> Self {
        Self { gives_any: true, ..self }
    }

    pub const fn beyond_micro(self) -> Self {
        Self { beyond_micro: self.types, ..self }
    }

    pub const fn beyond_micro_on(self, types: &'static str) -> Self {
        Self { beyond_micro: types, ..self }
    }

    pub const fn note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }
}

/// An entry of [`Rule::types`], in words.
pub(super) fn spell(types: &str) -> String {
    let element = |short: &str| match short.split_at_checked(1) {
        Some((kind @ ("f" | "i" | "u"), bits)) if bits.parse::<u8>().is_ok() => {
            format!(
                "{}{bits}",
                if kind == "f" {
                    "float"
                } else if kind == "i" {
                    "int"
                } else {
                    "uint"
                }
            )
        }
        _ => short.to_owned(),
    };
    let side = |side: &str| Vec::from_iter(side.split('*').map(element)).join(" and ");
    Vec::from_iter(types.split('>').map(side)).join(" to ")
}
