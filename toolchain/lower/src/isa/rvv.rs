//! RISC-V's vector extension. Every vector has a fixed count of lanes, so the code is right for any VLEN from 128 up.

use tinsmith_graph::Clamp;
use tinsmith_loops::{Builder, Expr, Type};

use super::outer_product::{Costs, OuterProduct, Steps};
use super::portable::ScalarIsa;
use super::{DepthwiseRegisters, Isa, Profile, Tile, pin};
use crate::filter::{Filter, Numbers};
use crate::fixed::FixedPoint;

pub struct Rvv;

impl Isa for Rvv {
    fn profile(&self) -> Profile {
        Profile {
            lanes: 16,
            word_bytes: 64,
            masks: true,
            any_length: true,
            requantize_cycles: 24.0,
            depthwise: DepthwiseRegisters { accumulators: 4, weights: 3, inputs: 1 },
            ..Profile::VECTOR
        }
    }

    /// Hides literals from LLVM, which would strength-reduce the multiply to a 32-bit shift and then use no widening
    /// multiply near it.
    fn widen(&self, b: &mut Builder, bytes: Expr) -> Expr {
        let Some(value) = bytes.as_int() else { return b.bind("wide", bytes.to(Type::I16)) };
        let scalar = b.variable("literal", Expr::int(Type::I32, value));
        pin(b, "r", &[scalar]);
        scalar.get().to(Type::I16).splat(bytes.ty().lanes)
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        let factors = match filter.numbers {
            Numbers::INT8 => Type::I8,
            Numbers::HALFWORDS => Type::I16,
            _ => return None,
        };
        // An accumulator takes a register for every four lanes, and the weights need one more register group.
        let shapes: [(usize, &[_]); 4] =
            [(4, &[(8, 1)]), (8, &[(12, 1), (8, 1)]), (16, &[(6, 1), (5, 1), (4, 1)]), (32, &[(3, 1), (1, 2)])];
        let tiles = shapes
            .into_iter()
            .flat_map(|(lanes, shapes)| OuterProduct::family(WideningMac { lanes, factors }, filter, shapes));
        Some(tiles.chain(ScalarIsa::narrow_tiles(filter).into_iter().filter(|_| factors == Type::I8)).collect())
    }
}

impl FixedPoint for Rvv {
    /// Each change of element width costs a `vsetvli`, so all values are narrowed to 16 bits before any is narrowed to
    /// 8.
    fn narrow_all(&self, b: &mut Builder, values: &[Expr], clamp: Clamp) -> Vec<Expr> {
        let clip = |b: &mut Builder, value: &Expr, ty: Type, min: i32, max: i32| {
            let lanes = value.ty().lanes;
            let name = format!("llvm.vp.trunc.v{lanes}i{}.v{lanes}i{}", ty.lane_bits(), value.ty().lane_bits());
            let operands = [value.max(min).min(max), Expr::from(true).splat(lanes), lanes.into()];
            b.bind("clipped", Expr::intrinsic(name, ty.with_lanes(lanes), operands))
        };
        let halfwords: Vec<Expr> = values.iter().map(|value| clip(b, value, Type::I16, -32768, 32767)).collect();
        halfwords.iter().map(|value| clip(b, value, Type::I8, clamp.min, clamp.max)).collect()
    }
}

/// `vwmacc.vx`: a row of weights times one input.
#[derive(Clone, Copy)]
struct WideningMac {
    lanes: usize,
    /// The type of the inputs and of the weights.
    factors: Type,
}

impl Steps for WideningMac {
    fn lanes(&self) -> usize {
        self.lanes
    }

    fn inputs(&self, _: &mut Builder, address: Expr) -> Vec<Expr> {
        vec![address.load(self.factors).to(Type::I16)]
    }

    fn load_weights(&self, address: Expr) -> Expr {
        address.load(self.factors.with_lanes(self.lanes))
    }

    fn widen_weights(&self, bytes: Expr) -> Expr {
        bytes.to(Type::I16)
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        accumulator + weights.to(Type::I32) * input.splat(self.lanes).to(Type::I32)
    }

    /// An instruction takes a cycle for each register that it writes, and a little more to issue.
    fn cycles(&self) -> Costs {
        let registers = |lane_bytes: usize| (self.lanes * lane_bytes).div_ceil(16) as f64;
        let widening = if self.factors == Type::I8 { registers(1) } else { 0.0 };
        Costs { input: 1.0, weights: 1.5 + widening + registers(2), multiply: 0.25 + registers(4) }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 4.0, weights: 12.0, multiply: 4.0 }
    }

    fn epilogue_bytes(&self) -> f64 {
        64.0
    }
}
