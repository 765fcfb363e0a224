//! What the scheduler knows of each pipeline.

use tinsmith_target::Pipeline;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// It is no instruction, or is part of another.
    Free,
    Simple,
    /// It extends, extracts or saturates bits.
    Narrow,
    RoundingShift,
    Multiply,
    /// It moves scalars into the lanes of a vector.
    Insert,
    Float,
    Load,
    Store,
}

/// The kind of register that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Scalar,
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Memory,
    Multiplier,
    Vector,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The cycles until another instruction can use the result.
    pub latency: usize,
    /// The unit that it holds, and for how many cycles.
    pub unit: Option<(Unit, usize)>,
    /// Whether it can be only the first instruction of its cycle.
    pub leads: bool,
}

impl Timing {
    fn after(latency: usize) -> Self {
        Self { latency, unit: None, leads: false }
    }

    fn on(self, unit: Unit, cycles: usize) -> Self {
        Self { unit: Some((unit, cycles)), ..self }
    }
}

const ANY_COUNT: [isize; 2] = [0, isize::MAX];

#[derive(Clone, Copy)]
pub struct Scheduler {
    /// The number of instructions that can start in one cycle.
    pub width: usize,
    /// The number of waiting tasks that are considered at each step.
    pub(super) window: usize,
    /// For each bank, how many more values may be live than at the peak of the order that the kernel was written in.
    pub(super) spare: [isize; 2],
    /// The least and the most that this limit can be. Outer loops and literals hold an unknown number of registers too.
    pub(super) registers: [[isize; 2]; 2],
    /// For each bank, whether an add of a product is one instruction.
    pub(super) fuses_products: [bool; 2],
    /// Whether operations on vectors keep their order, since each change of element width costs an instruction.
    pub(super) keeps_vector_order: bool,
    /// Whether to reorder a run that has arithmetic on vectors of floats. Helium's kernels already alternate its units.
    pub(super) reorders_float_vectors: bool,
    pub(super) timing: fn(Operation, Bank) -> Timing,
}

impl Scheduler {
    /// Returns `None` for a core that never waits for a result, or that reorders instructions itself.
    pub fn new(pipeline: Pipeline) -> Option<Self> {
        let single = Self {
            width: 1,
            window: 24,
            spare: [1, 0],
            registers: [ANY_COUNT, [6, 8]],
            fuses_products: [true, false],
            keeps_vector_order: false,
            reorders_float_vectors: true,
            timing: helium,
        };
        match pipeline {
            Pipeline::CortexM0plus | Pipeline::CortexM3 | Pipeline::CortexM4 | Pipeline::CortexA76 => None,
            Pipeline::CortexM7 => Some(Self { width: 2, timing: cortex_m7, ..single }),
            Pipeline::CortexM55 => Some(Self { reorders_float_vectors: false, ..single }),
            Pipeline::CortexA53 => Some(Self {
                width: 2,
                window: 12,
                spare: [3, 4],
                registers: [ANY_COUNT, [28, 32]],
                fuses_products: [true; 2],
                timing: cortex_a53,
                ..single
            }),
            Pipeline::Cv32e40p => Some(Self {
                spare: [2, 0],
                fuses_products: [false, true],
                keeps_vector_order: true,
                timing: small_risc_v,
                ..single
            }),
        }
    }

    /// The same pipeline in a core that has only this many vector registers.
    pub fn with_vector_registers(mut self, count: isize) -> Self {
        let [least, most] = &mut self.registers[Bank::Vector as usize];
        (*least, *most) = ((*least).min(count - 4), (*most).min(count));
        self
    }
}

/// A store shares the multiplier's issue slot.
fn cortex_m7(operation: Operation, _: Bank) -> Timing {
    match operation {
        Operation::Load => Timing::after(2).on(Unit::Memory, 1),
        Operation::Multiply | Operation::Store => Timing::after(2).on(Unit::Multiplier, 1),
        Operation::Float => Timing::after(3).on(Unit::Vector, 1),
        Operation::Narrow => Timing { leads: true, ..Timing::after(1) },
        _ => Timing::after(1),
    }
}

/// A vector takes two beats in one of three units.
fn helium(operation: Operation, bank: Bank) -> Timing {
    match (operation, bank) {
        (Operation::Load | Operation::Store, Bank::Scalar) => Timing::after(2).on(Unit::Memory, 1),
        (Operation::Multiply | Operation::Float | Operation::Narrow, Bank::Scalar) => Timing::after(2),
        (_, Bank::Scalar) => Timing::after(1),
        (Operation::Load | Operation::Store, _) => Timing::after(1).on(Unit::Memory, 2),
        (Operation::Multiply | Operation::Float, _) => Timing::after(2).on(Unit::Multiplier, 2),
        (Operation::Insert, _) => Timing::after(4).on(Unit::Multiplier, 4),
        (Operation::Narrow, _) => Timing::after(3).on(Unit::Vector, 2),
        (Operation::RoundingShift, _) => Timing::after(2).on(Unit::Vector, 2),
        _ => Timing::after(1).on(Unit::Vector, 2),
    }
}

fn cortex_a53(operation: Operation, bank: Bank) -> Timing {
    match (operation, bank) {
        (Operation::Load | Operation::Store, _) => Timing::after(4).on(Unit::Memory, 1),
        (Operation::Multiply, Bank::Scalar) => Timing::after(3).on(Unit::Multiplier, 1),
        (Operation::Float, Bank::Scalar) => Timing::after(4),
        (_, Bank::Scalar) => Timing::after(1),
        (Operation::Simple, _) => Timing::after(3).on(Unit::Vector, 1),
        _ => Timing::after(4).on(Unit::Vector, 1),
    }
}

fn small_risc_v(operation: Operation, bank: Bank) -> Timing {
    match (operation, bank) {
        (Operation::Load | Operation::Multiply, Bank::Scalar) => Timing::after(2),
        (Operation::Float, Bank::Scalar) => Timing::after(3),
        _ => Timing::after(1),
    }
}
