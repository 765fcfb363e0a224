//! What each instruction set contributes: a profile, tiles for matrix products, and fixed-point steps.
//!
//! Every step has a portable expansion. An instruction set replaces one only with the same bits.

mod arithmetic;
mod helium;
mod neon;
mod outer_product;
mod passes;
mod portable;
mod products;
mod riscv;
mod rvv;
mod thumb;
mod tile;
mod x86;

use tinsmith_graph::Clamp;
use tinsmith_loops::{Builder, Expr, Type, Var};
use tinsmith_target::{Architecture, Core};

pub use arithmetic::{Arithmetic, Registers};
pub use products::{Input, Products};
pub use tile::{Block, Job, Panel, Tile, TileShape};

use crate::quant::Filter;

/// The facts that the shared drivers need about an instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The channels that depthwise, pooling and elementwise kernels compute at once.
    pub lanes: usize,
    /// The widest load or store, in bytes.
    pub word_bytes: usize,
    /// Whether loads and stores are fast at any address.
    pub unaligned: bool,
    /// How far a load may run past the data that it is for. The extra bytes never reach a result.
    pub over_read: usize,
    /// Whether a store can leave out lanes.
    pub masks: bool,
    /// Whether a vector can have any length, and is then the best way to copy even a few bytes.
    pub any_length: bool,
    /// Whether [`Isa::packed_max`] is worth using.
    pub packed_max: bool,
    /// Whether an affine requantizer beats TFLite's own steps, which some vector units have as instructions.
    pub prefers_affine: bool,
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
        any_length: false,
        packed_max: false,
        prefers_affine: true,
        requantize_cycles: 8.0,
        depthwise: DepthwiseRegisters { accumulators: 3, weights: 3, inputs: 1 },
    };

    /// A core with 128-bit vectors.
    const VECTOR: Self =
        Self { lanes: 4, word_bytes: 16, unaligned: true, over_read: 16, requantize_cycles: 10.0, ..Self::SCALAR };
}

/// How a depthwise kernel spends the registers.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseRegisters {
    pub accumulators: usize,
    pub weights: usize,
    pub inputs: usize,
}

pub trait Isa {
    fn profile(&self) -> Profile;

    /// The tiles that can compute this filter. The cost model picks one.
    fn tiles(&self, filter: &Filter) -> Vec<Box<dyn Tile>>;

    /// Emits a step of a depthwise convolution.
    fn products(&self, b: &mut Builder, products: &Products) {
        products.expand(self, b);
    }

    /// Keeps LLVM from moving work across this point, where registers are too few for it to do so well.
    fn hold(&self, _b: &mut Builder, _vars: &[Var]) {}

    /// Makes int8 lanes ready to be multiplied more than once.
    fn widen(&self, b: &mut Builder, bytes: Expr) -> Expr {
        b.bind("wide", bytes.to(Type::I32))
    }

    /// Writes `words` words of int8 as [`Panel::SwappedHalfwords`].
    fn widen_swapped(&self, b: &mut Builder, target: Expr, source: Expr, words: usize) {
        let order = (0..4 * words).map(|at| at / 4 * 4 + [0, 2, 1, 3][at % 4]);
        b.store(target, source.load(Type::I8.with_lanes(4 * words)).pick(order).to(Type::I16));
    }

    /// Raises each of the four signed bytes in a word to the other word's.
    fn packed_max(&self, b: &mut Builder, word: Var, other: Expr) {
        let bytes = Type::I8.with_lanes(4);
        b.assign(word, word.get().bits_as(bytes).max(other.bits_as(bytes)).bits_as(Type::I32));
    }

    /// The high 32 bits of each signed product. The multiplier is not negative.
    fn multiply_high(&self, _b: &mut Builder, value: &Expr, multiplier: &Expr) -> Expr {
        ((value.to(Type::I64) * multiplier.to(Type::I64)) >> 32).to(Type::I32)
    }

    /// The high 32 bits of twice each product, with halves rounded up. The multiplier is not negative.
    fn doubling_multiply_high(&self, value: &Expr, multiplier: &Expr) -> Expr {
        ((value.to(Type::I64) * multiplier.to(Type::I64) + (1 << 30)) >> 31).to(Type::I32)
    }

    /// Shifts right by `-exponent` bits, with halves rounded up and no overflow.
    fn rounding_shift(&self, value: &Expr, exponent: &Expr) -> Expr {
        let bits = Expr::int(exponent.ty(), 0) - exponent;
        (value >> &bits) + (((value << 1) >> &bits) & 1)
    }

    /// Clamps int32 lanes and narrows them to int8.
    fn narrow(&self, _b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        value.max(clamp.min).min(clamp.max).to(Type::I8)
    }

    fn narrow_all(&self, b: &mut Builder, values: &[Expr], clamp: Clamp) -> Vec<Expr> {
        values.iter().map(|value| self.narrow(b, value, clamp)).collect()
    }
}

/// An instruction set, and whether the code for it should be small rather than fast.
pub struct Machine {
    pub isa: Box<dyn Isa>,
    pub profile: Profile,
    pub arithmetic: Arithmetic,
    pub pointer_bytes: usize,
    compact: bool,
}

impl Machine {
    pub fn new(core: &Core, compact: bool) -> Self {
        use Architecture::{AArch64, Arm, RiscV32, RiscV64, Thumb, X86_64};
        let unaligned = !core.has("strict-align");
        let isa: Box<dyn Isa> = match core.architecture {
            // The Thumb tiles take every register, and instructions that came with Armv6.
            Thumb if core.features.iter().any(|name| name.starts_with("reserve-")) || !core.has("v6") => {
                Box::new(portable::Scalar::SIXTEEN_REGISTERS)
            }
            Thumb if core.has("mve") && unaligned => Box::new(helium::Helium),
            Thumb if core.has("thumb2") => Box::new(thumb::Thumb2 { dsp: core.has("dsp") && unaligned, unaligned }),
            Thumb => Box::new(thumb::Thumb1),
            AArch64 if core.has("neon") && unaligned => Box::new(neon::Neon { dot_product: core.has("dotprod") }),
            RiscV32 | RiscV64 if core.has("v") => Box::new(rvv::Rvv),
            X86_64 if core.has("sse2") => Box::new(x86::X86 { avx2: core.has("avx2") }),
            RiscV32 if !core.has("e") && !core.has("zbb") => Box::new(riscv::Rv32im),
            RiscV32 | RiscV64 if core.has("e") => Box::new(portable::Scalar::SIXTEEN_REGISTERS),
            AArch64 | RiscV32 | RiscV64 => Box::new(portable::Scalar::THIRTY_TWO_REGISTERS),
            Arm | X86_64 => Box::new(portable::Scalar::SIXTEEN_REGISTERS),
        };
        let (mut profile, arithmetic) = (isa.profile(), Arithmetic::new(core));
        // The wide kernels load whole vectors even where the int8 ones must be scalar.
        profile.over_read = profile.over_read.max(4 * (arithmetic.integers.lanes - 1));
        Self { profile, isa, arithmetic, pointer_bytes: core.architecture.pointer_bytes(), compact }
    }

    /// The steps for values of this many lanes. A vector unit's are no use for a scalar.
    pub fn isa_for(&self, lanes: usize) -> &dyn Isa {
        if lanes == 1 && self.profile.lanes > 1 { &portable::Scalar::SIXTEEN_REGISTERS } else { &*self.isa }
    }

    pub fn saves_flash(&self) -> bool {
        self.compact
    }

    /// How many copies of a loop's body to write out, where speed would like `wanted`.
    pub fn unroll(&self, wanted: usize) -> usize {
        if self.saves_flash() { 1 } else { wanted }
    }
}

/// Applies an operation that exists for `lanes` lanes to vectors of a multiple of that.
fn by_parts<const N: usize>(lanes: usize, operands: [&Expr; N], operation: impl Fn([Expr; N]) -> Expr) -> Expr {
    let starts = (0..operands[0].ty().lanes).step_by(lanes);
    join_all(starts.map(|start| operation(operands.map(|operand| operand.pick(start..start + lanes)))).collect())
}

/// Joins a power of two of equal vectors.
fn join_all(mut parts: Vec<Expr>) -> Expr {
    while parts.len() > 1 {
        parts = parts.chunks(2).map(|pair| pair[0].join(&pair[1])).collect();
    }
    parts.remove(0)
}

/// Applies whichever of a clamp's bounds are tighter than int8's, to a value that has been saturated to int8.
fn tighten(saturated: Expr, clamp: Clamp) -> Expr {
    let raised = if clamp.min > -128 { saturated.max(clamp.min) } else { saturated };
    if clamp.max < 127 { raised.min(clamp.max) } else { raised }
}

#[cfg(test)]
mod tests {
    use super::{Architecture, Core, Machine};

    #[test]
    fn a_vector_of_one_float_has_room_beside_scalar_tiles() {
        let features = ["v6", "thumb2", "vfp2sp", "mve", "mve.fp", "reserve-r9"].map(str::to_owned).into();
        let machine = Machine::new(&Core { architecture: Architecture::Thumb, features }, false);
        assert_eq!((machine.profile.lanes, machine.arithmetic.floats.lanes), (1, 4));
        assert!(machine.profile.over_read >= 12);
    }
}
