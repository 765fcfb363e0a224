//! AArch64's Advanced SIMD, with or without the extensions for dot products and matrices.

use tinsmith_graph::Clamp;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::i8mm::MatrixMultiply;
use super::outer_product::{Costs, OuterProduct, Steps};
use super::{DepthwiseRegisters, DepthwiseStep, Isa, Profile, Tile, by_parts, pin};
use crate::filter::{Filter, Numbers};
use crate::fixed::{FixedPoint, tighten};
use crate::quant::Forms;

const WORDS: Type = Type::I32.with_lanes(4);
const HALFWORDS: Type = Type::I16.with_lanes(8);
const HALF: Type = Type::I8.with_lanes(8);
const BYTES: Type = Type::I8.with_lanes(16);

pub struct Neon {
    pub dot_product: bool,
    pub matrix_multiply: bool,
}

impl Isa for Neon {
    fn profile(&self) -> Profile {
        Profile {
            lanes: 8,
            requantizers: Forms::Stepwise,
            depthwise: DepthwiseRegisters { accumulators: 8, weights: 7, inputs: 1 },
            ..Profile::VECTOR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        if filter.numbers != Numbers::INT8 {
            return None;
        }
        let mut tiles = if self.dot_product {
            OuterProduct::family(DotProduct, filter, &[(6, 4), (5, 4), (4, 4), (3, 4), (8, 2), (1, 8)])
        } else {
            // These leave registers for several products that are under way at once.
            let steps = WideningMultiply { sums_pairs: pairs_fit(filter) };
            OuterProduct::family(steps, filter, &[(3, 4), (8, 2), (4, 2), (1, 8)])
        };
        if self.matrix_multiply {
            tiles.extend(OuterProduct::family(MatrixMultiply, filter, &[(4, 4), (8, 2)]));
        }
        Some(tiles)
    }

    /// A multiply of halfwords gives only four products, and a large core has only one unit for multiplies.
    fn depthwise_step(&self, b: &mut Builder, step: &DepthwiseStep) {
        step.expand_in_halfwords(b, widening_multiply);
    }
}

/// Whether the products of each two weights that are two apart in a step can be summed in a halfword. They overflow it
/// only if both are -128 * -128.
pub(super) fn pairs_fit(filter: &Filter) -> bool {
    let overflows = |quad: &[i8]| (0..2).any(|at| quad.get(at + 2) == Some(&-128) && quad[at] == -128);
    filter.int8_rows().is_some_and(|rows| !rows.iter().any(|row| row.chunks(4).any(overflows)))
}

fn widening_multiply(a: Expr, b: Expr) -> Expr {
    Expr::intrinsic("llvm.aarch64.neon.smull.v8i16", HALFWORDS, [a, b])
}

impl FixedPoint for Neon {
    fn doubling_multiply_high(&self, value: &Expr, multiplier: &Expr) -> Expr {
        by_parts(4, [value, multiplier], |parts| Expr::intrinsic("llvm.aarch64.neon.sqrdmulh.v4i32", WORDS, parts))
    }

    fn shift_halves_up(&self, value: &Expr, exponent: &Expr) -> Expr {
        by_parts(4, [value, exponent], |parts| Expr::intrinsic("llvm.aarch64.neon.srshl.v4i32", WORDS, parts))
    }

    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        let lanes = value.ty().lanes;
        let halfwords = by_parts(4, [value], |part| {
            Expr::intrinsic("llvm.aarch64.neon.sqxtn.v4i16", Type::I16.with_lanes(4), part)
        });
        let halfwords = b.bind("halfwords", halfwords).pick((0..lanes.max(8)).map(|lane| lane % lanes));
        let bytes = by_parts(8, [&halfwords], |part| {
            Expr::intrinsic("llvm.aarch64.neon.sqxtn.v8i8", Type::I8.with_lanes(8), part)
        });
        tighten(bytes, clamp).pick(0..lanes)
    }
}

/// `sdot` by element: four products into each lane.
#[derive(Clone, Copy)]
struct DotProduct;

impl Steps for DotProduct {
    fn lanes(&self) -> usize {
        4
    }

    fn depth(&self) -> usize {
        4
    }

    fn steps_per_load(&self) -> usize {
        4
    }

    fn inputs(&self, b: &mut Builder, address: Expr) -> Vec<Expr> {
        let quads = b.variable("quads", address.load_aligned(WORDS, 1));
        // Without this, LLVM splits the load into one for each four bytes.
        pin(b, "w", &[quads]);
        (0..4).map(|quad| quads.get().pick([quad; 4]).bits_as(BYTES)).collect()
    }

    fn reach(&self) -> usize {
        1024
    }

    fn weights_per_load(&self) -> usize {
        2
    }

    fn keeps_weights(&self) -> bool {
        false
    }

    fn hold(&self, b: &mut Builder, accumulators: &[Var]) {
        pin(b, "w", accumulators);
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        Expr::intrinsic("llvm.aarch64.neon.sdot.v4i32.v16i8", WORDS, [accumulator, weights.clone(), input.clone()])
    }

    fn result_lanes(&self) -> usize {
        16
    }

    fn cycles(&self) -> Costs {
        Costs { input: 0.25, weights: 0.6, multiply: 1.0 }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 1.0, weights: 2.0, multiply: 4.0 }
    }
}

/// `smull` and `smlal` on bytes, then `sadalp`: sixteen products in three instructions.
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

    fn reach(&self) -> usize {
        512
    }

    fn run(&self) -> usize {
        2
    }

    fn steps_per_load(&self) -> usize {
        4
    }

    fn inputs(&self, b: &mut Builder, address: Expr) -> Vec<Expr> {
        let pairs = b.variable("pairs", address.load_aligned(HALFWORDS, 1));
        pin(b, "w", &[pairs]);
        let everywhere = |pair: usize| pairs.get().pick([pair; 4]).bits_as(HALF);
        (0..4).map(|step| everywhere(2 * step).join(&everywhere(2 * step + 1))).collect()
    }

    fn load_weights(&self, address: Expr) -> Expr {
        address.load(HALF).join(&address.at(8).load(HALF))
    }

    fn hold(&self, b: &mut Builder, accumulators: &[Var]) {
        pin(b, "w", accumulators);
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        let low = widening_multiply(weights.pick(0..8), input.pick(0..8));
        let high = widening_multiply(weights.pick(8..16), input.pick(8..16));
        let pairs = |products| Expr::intrinsic("llvm.aarch64.neon.saddlp.v4i32.v8i16", WORDS, [products]);
        if self.sums_pairs { accumulator + pairs(low + high) } else { accumulator + pairs(low) + pairs(high) }
    }

    fn result_lanes(&self) -> usize {
        16
    }

    fn cycles(&self) -> Costs {
        Costs { input: 1.0, weights: 1.5, multiply: 3.0 }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 9.0, weights: 4.0, multiply: 12.0 }
    }
}
