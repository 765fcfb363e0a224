//! Splits each address of a formula into an induction pointer, which advances with the loops, and a computed offset.

use std::collections::{BTreeMap, HashMap};

use tinsmith_graph::TensorType;
use tinsmith_graph::formula::{Affine, Analysis, Formula, Register, Step, Term};

use crate::kernels::strides;

/// A loop of the nest: either over an axis of the indices, or the reduction at a position among the formula's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Axis(usize),
    Loop(usize),
}

/// An induction pointer into a tensor. The operands are numbered first, and the result comes after them.
#[derive(Clone, PartialEq, Eq)]
pub struct Walk {
    pub tensor: usize,
    /// The stride of each loop, in bytes. Loops with a stride of 0 are left out.
    pub strides: BTreeMap<Counter, i64>,
}

impl Walk {
    pub fn stride(&self, counter: Counter) -> i64 {
        self.strides.get(&counter).copied().unwrap_or(0)
    }
}

/// A term of an address that is computed at run time: a register's value times `bytes`.
pub struct Share {
    pub register: Register,
    /// The length of the axis to clamp it to, if that is needed.
    pub clamp: Option<usize>,
    pub bytes: i64,
}

pub struct Access {
    pub walk: usize,
    pub offset: i64,
    pub shares: Vec<Share>,
    pub element_bytes: usize,
}

pub struct Accesses {
    pub walks: Vec<Walk>,
    pub reads: HashMap<Register, Access>,
    pub write: Access,
}

impl Accesses {
    /// A `table` is read as the operand after the others, and needs no clamps. An update has no `result`.
    pub fn new(
        formula: &Formula,
        analysis: &Analysis,
        operands: &[&TensorType],
        table: Option<&TensorType>,
        result: Option<&TensorType>,
    ) -> Self {
        let (mut walks, tensors) = (Vec::new(), [operands, table.as_slice()].concat());
        let mut split = |tensor: usize, at: &[Register]| {
            access(formula, analysis, &mut walks, (tensor, tensors[tensor]), at, tensor == operands.len())
        };
        let reads = formula.reads().map(|(register, operand, at)| (register, split(operand, at))).collect();
        let write = if let Some(result) = result {
            walks.push(in_order(tensors.len(), result, result));
            Access { walk: walks.len() - 1, offset: 0, shares: Vec::new(), element_bytes: result.element.bytes() }
        } else {
            split(0, &formula.results[2..])
        };
        Self { walks, reads, write }
    }

    /// Whether an operand is read only at the index of the element being written, and the result's elements are no
    /// larger.
    pub fn is_in_lockstep(&self, operand: usize, ty: &TensorType, result: &TensorType) -> bool {
        let walk = in_order(operand, ty, result);
        let mut own = self.reads.values().filter(|access| self.walks[access.walk].tensor == operand);
        ty.element_count() == result.element_count()
            && result.bytes() <= ty.bytes()
            && own.all(|access| self.walks[access.walk] == walk && access.offset == 0 && access.shares.is_empty())
    }
}

/// The walk that visits a tensor's elements in the same order as the result's.
fn in_order(tensor: usize, ty: &TensorType, result: &TensorType) -> Walk {
    let axes = strides(&result.shape, ty.element.bytes()).into_iter().enumerate();
    let moving = axes.filter(|&(axis, _)| result.shape[axis] > 1);
    Walk { tensor, strides: moving.map(|(axis, bytes)| (Counter::Axis(axis), bytes as i64)).collect() }
}

fn access(
    formula: &Formula,
    analysis: &Analysis,
    walks: &mut Vec<Walk>,
    (tensor, ty): (usize, &TensorType),
    at: &[Register],
    is_in_range: bool,
) -> Access {
    let (mut sum, mut shares) = (Affine::default(), Vec::new());
    for ((&register, &len), bytes) in at.iter().zip(&ty.shape).zip(strides(&ty.shape, ty.element.bytes())) {
        if is_in_range || analysis.is_within(register, len) {
            sum = sum.plus(bytes as i64, analysis.form(register));
        } else if len > 1 {
            shares.push(Share { register, clamp: Some(len), bytes: bytes as i64 });
        }
    }
    let mut walk = Walk { tensor, strides: BTreeMap::new() };
    for (register, bytes) in sum.factors {
        match formula.steps[register.0] {
            Step::Compute(_, Term::Index(axis)) => *walk.strides.entry(Counter::Axis(axis)).or_default() += bytes,
            Step::Loop { .. } => *walk.strides.entry(Counter::Loop(register.0)).or_default() += bytes,
            Step::Compute(..) | Step::Carry { .. } => shares.push(Share { register, clamp: None, bytes }),
        }
    }
    walk.strides.retain(|_, bytes| *bytes != 0);
    let walk = walks.iter().position(|known| *known == walk).unwrap_or_else(|| {
        walks.push(walk);
        walks.len() - 1
    });
    Access { walk, offset: sum.constant, shares, element_bytes: ty.element.bytes() }
}
