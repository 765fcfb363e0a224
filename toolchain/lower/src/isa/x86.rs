//! SSE2 and AVX2, for running a model on the machine that compiles it.

use tinsmith_loops::{Builder, Expr, Type};

use super::outer_product::{Costs, OuterProduct, Steps};
use super::{DepthwiseRegisters, Isa, Panel, Profile, Tile};
use crate::filter::{Filter, Numbers};
use crate::fixed::FixedPoint;

#[derive(Clone, Copy)]
pub struct X86 {
    pub avx2: bool,
}

impl Isa for X86 {
    fn profile(&self) -> Profile {
        Profile {
            lanes: self.lanes(),
            depthwise: DepthwiseRegisters { accumulators: 8, weights: 3, inputs: 1 },
            ..Profile::VECTOR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        (filter.numbers == Numbers::INT8).then(|| OuterProduct::family(*self, &[(4, 2), (3, 3), (6, 1), (1, 8)]))
    }
}

impl FixedPoint for X86 {}

/// `pmaddwd`: two products into each lane.
impl Steps for X86 {
    fn lanes(&self) -> usize {
        if self.avx2 { 8 } else { 4 }
    }

    fn depth(&self) -> usize {
        2
    }

    fn panel(&self) -> Panel {
        Panel::Halfwords
    }

    fn inputs(&self, _: &mut Builder, address: Expr) -> Vec<Expr> {
        let pairs = address.load(Type::I32).splat(self.lanes());
        vec![pairs.bits_as(Type::I16.with_lanes(2 * self.lanes()))]
    }

    fn weights(&self, address: Expr) -> Expr {
        address.load(Type::I8.with_lanes(2 * self.lanes())).to(Type::I16)
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        let name = if self.avx2 { "llvm.x86.avx2.pmadd.wd" } else { "llvm.x86.sse2.pmadd.wd" };
        &accumulator + Expr::intrinsic(name, accumulator.ty(), [input.clone(), weights.clone()])
    }

    fn result_lanes(&self) -> usize {
        2 * self.lanes()
    }

    fn cycles(&self) -> Costs {
        Costs { input: 0.5, weights: 1.0, multiply: 1.0 }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 6.0, weights: 6.0, multiply: 9.0 }
    }
}
