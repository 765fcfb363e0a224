//! Xtensa as the ESP32 has it: a scalar core with fourteen free registers, MAC16 and `clamps`.

mod mac16;

use tinsmith_graph::Clamp;
use tinsmith_loops::{Assembly, Builder, Expr, Operand, Type, Var};

use super::portable::ScalarIsa;
use super::{DepthwiseRegisters, Isa, Profile, Tile, pin};
use crate::filter::{Filter, Numbers};
use crate::fixed::{FixedPoint, clamp_to};

pub struct Xtensa;

impl Isa for Xtensa {
    fn profile(&self) -> Profile {
        Profile {
            over_read: mac16::OVER_READ,
            requantize_cycles: 6.0,
            depthwise: DepthwiseRegisters { accumulators: 4, weights: 3, inputs: 1 },
            ..Profile::SCALAR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        match filter.numbers {
            // The portable tiles are slower, but often need no scratch.
            Numbers::INT8 => Some(mac16::tiles(filter).chain(ScalarIsa::SIXTEEN_REGISTERS.tiles(filter)?).collect()),
            Numbers::INT16 => Some(mac16::tiles(filter).collect()),
            _ => None,
        }
    }

    fn loops_in_assembly(&self) -> bool {
        true
    }

    fn hold(&self, b: &mut Builder, vars: &[Var]) {
        pin(b, "r", vars);
    }
}

impl FixedPoint for Xtensa {
    /// LLVM never selects `clamps`, which saturates to a signed number of 8 to 23 bits.
    fn clamp(&self, b: &mut Builder, value: &Expr, clamp: Clamp, lane: Type) -> Expr {
        let Some(bits) = (7..=22).find(|bits| (clamp.min, clamp.max) == (-1 << bits, (1 << bits) - 1)) else {
            return clamp_to(value, clamp, lane);
        };
        let result = b.variable("clamped", value);
        let operands = vec![Operand::InOut("r".to_owned(), result)];
        b.assembly(Assembly { lines: vec![format!("clamps $0, $0, {bits}")], operands, ..Assembly::default() });
        result.get().to(lane)
    }

    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        self.clamp(b, value, clamp, Type::I8)
    }
}
