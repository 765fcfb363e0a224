//! Infers the zero point of a carried integer whose quantization is spelt out in arithmetic.
//!
//! The model must both write the integer as `real / scale + zero_point` and read it as `(stored - zero_point) * scale`.
//! One side alone proves nothing, since plain numbers are offset and scaled too.

use std::collections::HashSet;

use tinsmith_graph::{Graph, Node, ValueId};

use super::arithmetic::{Arithmetic, Effect, Link, Operand, Place};
use super::encodings::Access;

/// Scales match within this relative error, since one side often holds a rounded reciprocal.
const SCALE_TOLERANCE: f64 = 0.01;

enum Quantity {
    Constant(Vec<f64>),
    /// It is computed at run time. `sources` are the places that it is copied from.
    Variable {
        sources: HashSet<Place>,
        is_inverse: bool,
    },
}

/// Arithmetic that dequantizes a carried input, or that quantizes its next value.
struct Conversion<'a> {
    /// A constant has one number for all elements, or one for each.
    zero_point: Quantity,
    /// A constant has its distinct numbers in ascending order, so that it does not matter whether elements move.
    scale: Quantity,
    /// The node that applies the zero point.
    node: &'a Node,
}

pub(super) struct Spelled<'a> {
    graph: &'a Graph,
    arithmetic: Arithmetic<'a>,
    carried: HashSet<Place>,
}

impl<'a> Spelled<'a> {
    /// Each of `pairs` is a carried output and its input.
    pub fn new(graph: &'a Graph, pairs: &[[ValueId; 2]]) -> Self {
        let carried = pairs.iter().map(|pair| pair[1].into()).collect();
        Self { graph, arithmetic: Arithmetic::new(graph, pairs), carried }
    }

    /// The zero points of a carried input, or `None` if it is a plain number.
    pub fn zero_points(&self, input: ValueId) -> Result<Option<Vec<f64>>, String> {
        let ty = &self.graph[input].ty;
        if !ty.element.is_integer() || ty.quantization.is_some() {
            return Ok(None);
        }
        let [writes, reads] = [Access::Write, Access::Read].map(|access| self.conversions(input, access));
        let (mut agreed, mut conflict) = (Vec::new(), None);
        for (write, read) in writes.iter().flat_map(|write| reads.iter().map(move |read| (write, read))) {
            let (writer, reader) = (&write.node.origin, &read.node.origin);
            let same_zero_point = same(&write.zero_point, &read.zero_point, 0.0);
            let problem = match (&write.zero_point, same_zero_point, same(&write.scale, &read.scale, SCALE_TOLERANCE)) {
                (Quantity::Constant(numbers), Some(true), Some(true)) => {
                    agreed.push(numbers);
                    continue;
                }
                (Quantity::Variable { .. }, Some(true), Some(true)) => format!(
                    "no one value to start from stands for 0, since {writer} writes it and {reader} reads it with a \
                     zero point that is known only at run time"
                ),
                (_, Some(false), Some(true)) => {
                    format!("{writer} writes it and {reader} reads it with different zero points; the two must agree")
                }
                (Quantity::Constant(_), Some(true), Some(false)) => {
                    format!("{writer} writes it and {reader} reads it with different scales; the two must agree")
                }
                // Two sides that have nothing in common are ordinary arithmetic on a plain number.
                _ => continue,
            };
            conflict.get_or_insert(problem);
        }
        agreed.dedup();
        match agreed[..] {
            [zero_points] => Ok(Some(zero_points.clone())),
            _ => conflict.map_or(Ok(None), Err),
        }
    }

    /// Searches from a carried input, towards its readers or its writers, for an offset and then a scale in floats.
    fn conversions(&self, input: ValueId, access: Access) -> Vec<Conversion<'a>> {
        let mut conversions = Vec::new();
        for (offset, in_order) in self.arithmetic.next_steps(input.into(), access) {
            let Effect::Offset(added) = offset.effect else { continue };
            for (scale, _) in self.arithmetic.next_steps(offset.far_end(access), access) {
                let Effect::Scale(factor) = scale.effect else { continue };
                // A writer that scales the stored integers themselves is a recurrence, and quantizes no real number.
                let is_recurrence =
                    access == Access::Write && self.arithmetic.sources(scale.far_end(access)).contains(&input.into());
                if scale.element.is_float()
                    && !is_recurrence
                    && let Some(zero_point) = self.zero_point(input, &offset, added, access, in_order)
                {
                    let scale = self.scale(&scale, factor, access);
                    conversions.push(Conversion { zero_point, scale, node: offset.node });
                }
            }
        }
        conversions
    }

    /// The zero point that an offset applies, if it can be one and would change the value to start from.
    fn zero_point(&self, input: ValueId, link: &Link, by: Operand, access: Access, in_order: bool) -> Option<Quantity> {
        let element = self.graph[input].ty.element;
        let can_store = |&number: &f64| element.word(number as i64) as f64 == number;
        let zero_point = self.quantity(link, by, by.is_inverse != (access == Access::Read), |number| -number);
        let counts = match &zero_point {
            Quantity::Constant(numbers) => {
                numbers.iter().all(can_store) && numbers[..] != [0.0] && (in_order || numbers.len() == 1)
            }
            // A carried zero point starts at 0 itself.
            Quantity::Variable { sources, is_inverse } => !is_inverse && sources.is_disjoint(&self.carried),
        };
        counts.then_some(zero_point)
    }

    fn scale(&self, link: &Link, by: Operand, access: Access) -> Quantity {
        let mut scale = self.quantity(link, by, by.is_inverse != (access == Access::Write), f64::recip);
        if let Quantity::Constant(numbers) = &mut scale {
            numbers.sort_by(f64::total_cmp);
            numbers.dedup();
        }
        scale
    }

    fn quantity(&self, link: &Link, by: Operand, is_inverse: bool, invert: fn(f64) -> f64) -> Quantity {
        if by.is_constant {
            let numbers = self.arithmetic.numbers(link.node, by.register).into_iter();
            Quantity::Constant(numbers.map(|number| if is_inverse { invert(number) } else { number }).collect())
        } else {
            let place = Place { tensor: link.node.outputs[0], register: Some(by.register) };
            Quantity::Variable { sources: self.arithmetic.sources(place), is_inverse }
        }
    }
}

/// Whether two quantities are equal within a relative tolerance, or `None` if the graph does not show it.
fn same(a: &Quantity, b: &Quantity, tolerance: f64) -> Option<bool> {
    match (a, b) {
        (Quantity::Constant(a), Quantity::Constant(b)) => {
            Some(a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() <= tolerance * a.abs()))
        }
        (Quantity::Variable { sources: a, is_inverse }, Quantity::Variable { sources: b, is_inverse: other }) => {
            (is_inverse == other && !a.is_disjoint(b)).then_some(true)
        }
        _ => None,
    }
}
