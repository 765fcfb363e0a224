//! SSE2, AVX2 and AVX-512, for running a model on the machine that compiles it.

use tinsmith_loops::{Builder, Expr, Type};

use super::outer_product::{Costs, OuterProduct, Steps};
use super::{DepthwiseRegisters, Isa, Panel, Profile, Tile};
use crate::filter::{Filter, Numbers};
use crate::fixed::FixedPoint;

#[derive(Clone, Copy)]
pub struct X86 {
    /// The number of 32-bit lanes in a register: 4, 8 or 16.
    pub lanes: usize,
    /// Whether it has `vpdpbusd`.
    pub vnni: bool,
}

impl Isa for X86 {
    fn profile(&self) -> Profile {
        Profile {
            lanes: self.lanes,
            depthwise: DepthwiseRegisters { accumulators: 8, weights: 3, inputs: 1 },
            ..Profile::VECTOR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        // AVX-512 has twice the registers, as well as twice the lanes.
        let shapes: &[_] = match self.lanes {
            16 => &[(8, 3), (6, 4), (8, 2), (8, 1), (1, 8)],
            _ => &[(4, 2), (3, 3), (6, 1), (1, 8)],
        };
        (filter.numbers == Numbers::INT8).then(|| OuterProduct::family(*self, filter, shapes))
    }
}

impl FixedPoint for X86 {}

/// `pmaddwd` adds two products of halfwords into each lane. `vpdpbusd` adds four of bytes, one side of which is unsigned.
impl Steps for X86 {
    fn lanes(&self) -> usize {
        self.lanes
    }

    fn depth(&self) -> usize {
        if self.vnni { 4 } else { 2 }
    }

    fn panel(&self) -> Panel {
        if self.vnni { Panel::Stored } else { Panel::Halfwords }
    }

    fn has_unsigned_weights(&self) -> bool {
        self.vnni
    }

    fn inputs(&self, _: &mut Builder, address: Expr) -> Vec<Expr> {
        let lane = if self.vnni { Type::I8 } else { Type::I16 };
        let words = address.load_aligned(Type::I32, 1).splat(self.lanes);
        vec![words.bits_as(lane.with_lanes(self.depth() * self.lanes))]
    }

    fn widen_weights(&self, bytes: Expr) -> Expr {
        if self.vnni { bytes } else { bytes.to(Type::I16) }
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        let ty = accumulator.ty();
        if self.vnni {
            let name = format!("llvm.x86.avx512.vpdpbusd.{}", 32 * self.lanes);
            return Expr::intrinsic(name, ty, [accumulator, weights.clone(), input.clone()]);
        }
        let name = match self.lanes {
            16 => "llvm.x86.avx512.pmaddw.d.512",
            8 => "llvm.x86.avx2.pmadd.wd",
            _ => "llvm.x86.sse2.pmadd.wd",
        };
        &accumulator + Expr::intrinsic(name, ty, [input.clone(), weights.clone()])
    }

    fn result_lanes(&self) -> usize {
        (2 * self.lanes).min(16)
    }

    fn cycles(&self) -> Costs {
        Costs { input: 0.5, weights: 1.0, multiply: if self.vnni { 0.5 } else { 1.0 } }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 6.0, weights: 6.0, multiply: if self.vnni { 6.0 } else { 9.0 } }
    }
}
