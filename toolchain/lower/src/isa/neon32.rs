//! The Advanced SIMD of 32-bit Arm. It multiplies as AArch64's does, but has half the registers.

use tinsmith_graph::Clamp;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::neon::pairs_fit;
use super::outer_product::{Costs, OuterProduct, Steps};
use super::{DepthwiseRegisters, DepthwiseStep, Isa, Profile, Tile, by_parts, pin};
use crate::filter::{Filter, Numbers};
use crate::fixed::{FixedPoint, tighten};
use crate::quant::Forms;

const WORDS: Type = Type::I32.with_lanes(4);
const HALF: Type = Type::I8.with_lanes(8);

pub struct Neon32;

impl Isa for Neon32 {
    /// It cannot divide vectors, but their lanes are the FPU's own registers, so LLVM divides each where it lies.
    fn profile(&self) -> Profile {
        Profile {
            lanes: 8,
            requantizers: Forms::Stepwise,
            depthwise: DepthwiseRegisters { accumulators: 4, weights: 4, inputs: 1 },
            ..Profile::VECTOR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        const SHAPES: [(usize, usize); 3] = [(2, 4), (4, 2), (1, 8)];
        match filter.numbers {
            Numbers::INT8 => {
                Some(OuterProduct::family(WideningMultiply { sums_pairs: pairs_fit(filter) }, filter, &SHAPES))
            }
            Numbers::INT16 => Some(OuterProduct::family(MultiplyByLane, filter, &SHAPES)),
            _ => None,
        }
    }

    fn depthwise_step(&self, b: &mut Builder, step: &DepthwiseStep) {
        step.expand_in_halfwords(b, widening_multiply);
    }
}

fn widening_multiply(a: Expr, b: Expr) -> Expr {
    Expr::intrinsic("llvm.arm.neon.vmulls.v8i16", Type::I16.with_lanes(8), [a, b])
}

impl FixedPoint for Neon32 {
    fn doubling_multiply_high(&self, value: &Expr, multiplier: &Expr) -> Expr {
        by_parts(4, [value, multiplier], |parts| Expr::intrinsic("llvm.arm.neon.vqrdmulh.v4i32", WORDS, parts))
    }

    fn shift_halves_up(&self, value: &Expr, exponent: &Expr) -> Expr {
        by_parts(4, [value, exponent], |parts| Expr::intrinsic("llvm.arm.neon.vrshifts.v4i32", WORDS, parts))
    }

    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        let lanes = value.ty().lanes;
        let halfwords =
            by_parts(4, [value], |part| Expr::intrinsic("llvm.arm.neon.vqmovns.v4i16", Type::I16.with_lanes(4), part));
        let halfwords = b.bind("halfwords", halfwords).pick((0..lanes.max(8)).map(|lane| lane % lanes));
        let bytes = by_parts(8, [&halfwords], |part| Expr::intrinsic("llvm.arm.neon.vqmovns.v8i8", HALF, part));
        tighten(bytes, clamp).pick(0..lanes)
    }
}

/// `vmull` and `vmlal` on bytes, then `vpadal`: sixteen products in three instructions.
#[derive(Clone, Copy)]
struct WideningMultiply {
    /// Whether two products can be added before they are widened.
    sums_pairs: bool,
}

impl Steps for WideningMultiply {
    fn lanes(&self) -> usize {
        4
    }

    fn depth(&self) -> usize {
        4
    }

    fn run(&self) -> usize {
        2
    }

    fn steps_per_load(&self) -> usize {
        2
    }

    fn inputs(&self, b: &mut Builder, address: Expr) -> Vec<Expr> {
        let pairs = b.variable("pairs", address.load_aligned(Type::I16.with_lanes(4), 1));
        pin(b, "w", &[pairs]);
        let everywhere = |pair: usize| pairs.get().pick([pair; 4]).bits_as(HALF);
        (0..2).map(|step| everywhere(2 * step).join(&everywhere(2 * step + 1))).collect()
    }

    fn hold(&self, b: &mut Builder, accumulators: &[Var]) {
        pin(b, "w", accumulators);
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        let [low, high] = [0..8, 8..16].map(|half| widening_multiply(weights.pick(half.clone()), input.pick(half)));
        let add_pairs = |sums, products| Expr::intrinsic("llvm.arm.neon.vpadals.v4i32.v8i16", WORDS, [sums, products]);
        if self.sums_pairs { add_pairs(accumulator, low + high) } else { add_pairs(add_pairs(accumulator, low), high) }
    }

    fn result_lanes(&self) -> usize {
        8
    }

    fn cycles(&self) -> Costs {
        Costs { input: 3.0, weights: 1.5, multiply: 3.0 }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 12.0, weights: 6.0, multiply: 12.0 }
    }
}

/// `vmlal` on halfwords, for int16 inputs. Each is read from its lane, so one load serves four multiplies.
#[derive(Clone, Copy)]
struct MultiplyByLane;

impl Steps for MultiplyByLane {
    fn lanes(&self) -> usize {
        4
    }

    fn depth(&self) -> usize {
        2
    }

    fn run(&self) -> usize {
        1
    }

    fn steps_per_load(&self) -> usize {
        2
    }

    fn inputs(&self, b: &mut Builder, address: Expr) -> Vec<Expr> {
        let inputs = b.variable("inputs", address.load_aligned(Type::I16.with_lanes(4), 2));
        pin(b, "x", &[inputs]);
        (0..2).map(|step| inputs.get().pick((0..8).map(|lane| 2 * step + lane / 4))).collect()
    }

    fn widen_weights(&self, bytes: Expr) -> Expr {
        bytes.to(Type::I16)
    }

    fn hold(&self, b: &mut Builder, accumulators: &[Var]) {
        pin(b, "w", accumulators);
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        let [first, second] = [0..4, 4..8].map(|half| {
            Expr::intrinsic("llvm.arm.neon.vmulls.v4i32", WORDS, [weights.pick(half.clone()), input.pick(half)])
        });
        accumulator + first + second
    }

    fn result_lanes(&self) -> usize {
        8
    }

    fn cycles(&self) -> Costs {
        Costs { input: 1.0, weights: 2.0, multiply: 2.0 }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 4.0, weights: 8.0, multiply: 8.0 }
    }
}
