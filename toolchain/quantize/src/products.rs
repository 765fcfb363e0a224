//! Products of two computed tensors, which are formulas in the float graph and take the tuned tiles in int8.
//!
//! The passes have moved transposes into and past such a formula, so its axes may be in any order.

use tinsmith_compose::Composer;
use tinsmith_graph::formula::{BinaryOp, Register, Step, Term};
use tinsmith_graph::{Error, ValueId};
use tinsmith_integer::Destination;

use super::elementwise::Pattern;

/// The sum of more int8 products than this could overflow.
const DEEPEST: usize = 1 << 14;

/// What an axis of a factor runs along.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// This axis of the result.
    Result(usize),
    Summed,
}

pub(super) struct Product {
    pub factors: [ValueId; 2],
    /// The role of each axis of each factor, unless its size is 1.
    roles: [Vec<Option<Role>>; 2],
    /// The result's axes, with the rows and the columns of its matrices last.
    order: Vec<usize>,
    /// A positive constant that multiplies each sum.
    factor: f32,
}

impl Product {
    /// Matches a sum of products that has both rows and columns.
    pub fn of(pattern: Pattern) -> Option<Self> {
        let (formula, shape) = (pattern.formula, pattern.shape());
        let counter = formula.steps.iter().position(|step| matches!(step, Step::Loop { .. }))?;
        let (&Step::Loop { count, .. }, &[[sum, initial, next]]) =
            (&formula.steps[counter], &Vec::from_iter(formula.carries(counter))[..])
        else {
            return None;
        };
        let [so_far, term] = pattern.arguments(next, BinaryOp::Add)?;
        let (result, factor) = pattern.unscaled(pattern.result());
        let is_plain_sum = [result, so_far] == [sum; 2] && pattern.number(initial)? == 0.0;
        (is_plain_sum && count <= DEEPEST && factor.is_normal() && factor > 0.0).then_some(())?;

        let read = |read: Register| {
            let Term::Read(operand, at) = pattern.term(read)? else { return None };
            let (id, mut roles) = (pattern.node.inputs[*operand], Vec::new());
            for (&len, &at) in pattern.graph[id].ty.shape.iter().zip(at) {
                let role = match pattern.term(at) {
                    _ if len == 1 => None,
                    Some(&Term::Index(axis)) if shape[axis] == len => Some(Role::Result(axis)),
                    None if at.0 == counter && count == len => Some(Role::Summed),
                    _ => return None,
                };
                (role.is_none() || !roles.contains(&role)).then(|| roles.push(role))?;
            }
            roles.contains(&Some(Role::Summed)).then_some((id, roles))
        };
        let [left, right] = pattern.arguments(term, BinaryOp::Mul)?;
        let [(left, left_roles), (right, right_roles)] = [read(left)?, read(right)?];
        let roles = [left_roles, right_roles];
        let has = |side: usize, axis: usize| roles[side].contains(&Some(Role::Result(axis)));
        (0..shape.len()).all(|axis| shape[axis] == 1 || has(0, axis) || has(1, axis)).then_some(())?;
        let own_axis = |side: usize| (0..shape.len()).rfind(|&axis| has(side, axis) && !has(1 - side, axis));
        let matrix = [own_axis(0)?, own_axis(1)?];
        let order = (0..shape.len()).filter(|axis| !matrix.contains(axis)).chain(matrix).collect();
        Some(Self { factors: [left, right], roles, order, factor })
    }

    /// Multiplies the int8 versions of the factors.
    pub fn compose(
        &self,
        composer: &mut Composer,
        factors: [ValueId; 2],
        to: Destination,
    ) -> Result<Option<ValueId>, Error> {
        let rank = self.order.len();
        let mut arranged = |side: usize| {
            let mut wanted = Vec::from_iter(self.order.iter().map(|&axis| Role::Result(axis)));
            wanted[rank - 1 - side] = Role::Summed;
            arrange(composer, factors[side], &self.roles[side], &wanted)
        };
        let factors = [arranged(0)?, arranged(1)?];
        let unscaled = Destination { scale: to.scale / self.factor, ..to };
        let Some(product) = tinsmith_integer::matmul(composer, factors, unscaled)? else { return Ok(None) };
        let product = composer.retype(product, &to.ty().with_shape(composer.shape(product)))?;
        let mut back = Vec::from_iter(0..rank);
        back.sort_by_key(|&axis| self.order[axis]);
        composer.transpose(product, &back).map(Some)
    }
}

/// Gives a factor an axis for each wanted role, which has size 1 if the factor lacks that role.
fn arrange(
    composer: &mut Composer,
    factor: ValueId,
    roles: &[Option<Role>],
    wanted: &[Role],
) -> Result<ValueId, Error> {
    let (shape, axis_of) = (composer.shape(factor), |role: Role| roles.iter().position(|&own| own == Some(role)));
    // Axes of size 1 fill the gaps, so that a factor that is already in order needs no node.
    let mut spare = (0..roles.len()).filter(|&axis| roles[axis].is_none());
    let mut order = Vec::from_iter(wanted.iter().filter_map(|&role| axis_of(role).or_else(|| spare.next())));
    order.extend(spare);
    let moved = composer.transpose(factor, &order)?;
    composer.reshape(moved, wanted.iter().map(|&role| axis_of(role).map_or(1, |axis| shape[axis])).collect())
}
