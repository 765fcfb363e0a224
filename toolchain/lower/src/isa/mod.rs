//! What each instruction set contributes: a profile, tiles for products, and overrides of fixed-point steps.
//!
//! Every step has a portable expansion. An instruction set replaces one only with the same bits.

mod assembler;
pub mod complex;
mod depthwise;
mod helium;
mod i8mm;
mod machine;
mod neon;
mod neon32;
mod outer_product;
mod passes;
mod portable;
mod portable_tile;
mod riscv;
mod rvv;
mod swar;
mod thumb;
mod tile;
mod x86;
mod xtensa;

use tinsmith_graph::Element;
use tinsmith_loops::{Assembly, Builder, Expr, Operand, Type, Var};

pub use depthwise::{DepthwiseInput, DepthwiseStep};
pub use machine::{Machine, Registers};
pub use tile::{Job, Panel, Taps, Tile, TileShape, Traversal, Walk};

use self::complex::ComplexUnit;
use crate::filter::Filter;
use crate::fixed::FixedPoint;
use crate::quant::Forms;

/// The facts that the shared drivers need about an instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The number of channels that depthwise, pooling and elementwise kernels compute at once.
    pub lanes: usize,
    /// The widest load or store, in bytes.
    pub word_bytes: usize,
    /// Whether loads and stores are fast at any address.
    pub unaligned: bool,
    /// How far a load may run past the data that it is for. The extra bytes never reach a result.
    pub over_read: usize,
    /// Whether the core has masked stores.
    pub masks: bool,
    /// Whether it has [`Isa::gather`].
    pub gathers: bool,
    /// Whether it has instructions to divide vectors of floats, and to take their square roots.
    pub divides: bool,
    /// Whether a vector can have any length, and is then the best way to copy even a few bytes.
    pub any_length: bool,
    /// Whether [`Isa::packed_max`] is worth using.
    pub packed_max: bool,
    pub requantizers: Forms,
    /// Roughly, the cycles to requantize and store `lanes` results.
    pub requantize_cycles: f64,
    pub depthwise: DepthwiseRegisters,
}

impl Profile {
    /// A plain 32-bit core with sixteen registers.
    const SCALAR: Self = Self {
        lanes: 1,
        word_bytes: 4,
        unaligned: false,
        over_read: 0,
        masks: false,
        gathers: false,
        divides: true,
        any_length: false,
        packed_max: false,
        requantizers: Forms::Any,
        requantize_cycles: 8.0,
        depthwise: DepthwiseRegisters { accumulators: 3, weights: 3, inputs: 1 },
    };

    /// A core with 128-bit vectors.
    const VECTOR: Self =
        Self { lanes: 4, word_bytes: 16, unaligned: true, over_read: 16, requantize_cycles: 10.0, ..Self::SCALAR };
}

/// How many registers a depthwise kernel uses for each purpose.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseRegisters {
    pub accumulators: usize,
    pub weights: usize,
    pub inputs: usize,
}

pub trait Isa: FixedPoint {
    fn profile(&self) -> Profile;

    /// The tiles that are tuned for this filter's numbers. With `None`, [`Machine::tiles`] gives the portable ones.
    fn tiles(&self, _filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        None
    }

    /// Whether its tiles loop over the depth in assembly, where no step can end.
    fn loops_in_assembly(&self) -> bool {
        false
    }

    /// On a core with no SIMD, its loops for more int8 tiles, which do two products in each multiply.
    fn swar_loops(&self) -> Option<&'static dyn swar::Loops> {
        None
    }

    /// Its own arithmetic for the Fourier kernel. With `None`, [`Machine::complex_unit`] gives the portable one.
    fn complex_unit(&self, _element: Element) -> Option<Box<dyn ComplexUnit>> {
        None
    }

    /// Emits a step of a depthwise convolution.
    fn depthwise_step(&self, b: &mut Builder, step: &DepthwiseStep) {
        step.expand(self, b);
    }

    /// Emits a scheduling barrier on these variables, on cores with too few registers for LLVM to reorder the code
    /// well.
    fn hold(&self, _b: &mut Builder, _vars: &[Var]) {}

    /// Loads an element of this many bytes at each index from `base`, and extends it to the indices' type. The indices
    /// fill a register. Those of 32 bits may be negative, and narrower ones are unsigned.
    fn gather(&self, _base: &Expr, _indices: &Expr, _bytes: usize, _is_signed: bool) -> Expr {
        unreachable!("the profile has no gathers")
    }

    /// Widens int8 lanes to the type that is best for multiplying them several times.
    fn widen(&self, b: &mut Builder, bytes: Expr) -> Expr {
        b.bind("wide", bytes.to(Type::I32))
    }

    /// Writes `words` words of int8 as [`Panel::SwappedHalfwords`].
    fn widen_swapped(&self, b: &mut Builder, target: Expr, source: Expr, words: usize) {
        let order = (0..4 * words).map(|at| at / 4 * 4 + [0, 2, 1, 3][at % 4]);
        b.store(target, source.load(Type::I8.with_lanes(4 * words)).pick(order).to(Type::I16));
    }

    /// How many of these int16 channels, which are a multiple of 4, [`Self::add_halfwords`] takes at once. On a scalar
    /// core they are the two halves of an int32.
    fn halfword_lanes(&self, channels: usize) -> usize {
        (2 * self.profile().lanes).min(1 << channels.trailing_zeros())
    }

    /// Adds or subtracts int16 lanes. A scalar core needs this only if it has a tile for int16 weights.
    fn add_halfwords(&self, a: &Expr, b: &Expr, subtracts: bool) -> Expr {
        if subtracts { a - b } else { a + b }
    }

    /// Sets each of the four signed bytes in `word` to the maximum of itself and the same byte of `other`.
    fn packed_max(&self, b: &mut Builder, word: Var, other: Expr) {
        let bytes = Type::I8.with_lanes(4);
        b.assign(word, word.get().bits_as(bytes).max(other.bits_as(bytes)).bits_as(Type::I32));
    }
}

/// Makes LLVM hold these variables in registers of a class at this point, and forget how they were computed.
/// That keeps it from reordering or rewriting code that was laid out to fit the registers.
pub fn pin(b: &mut Builder, class: &str, vars: &[Var]) {
    let operands = vars.iter().map(|&var| Operand::InOut(class.to_owned(), var)).collect();
    b.assembly(Assembly { operands, ..Assembly::default() });
}

/// Splits the operands into vectors of `lanes` lanes, applies an operation to each, and joins the results.
fn by_parts<const N: usize>(lanes: usize, operands: [&Expr; N], operation: impl Fn([Expr; N]) -> Expr) -> Expr {
    let starts = (0..operands[0].ty().lanes).step_by(lanes);
    join_all(starts.map(|start| operation(operands.map(|operand| operand.pick(start..start + lanes)))).collect())
}

/// Concatenates vectors of one type. Their number must be a power of two.
fn join_all(mut parts: Vec<Expr>) -> Expr {
    while parts.len() > 1 {
        parts = parts.chunks(2).map(|pair| pair[0].join(&pair[1])).collect();
    }
    parts.remove(0)
}
