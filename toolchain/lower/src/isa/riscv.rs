//! RV32IM: the portable scalar code, with a clamp for cores that have no `min` and `max`.

use tinsmith_graph::Clamp;
use tinsmith_loops::{Assembly, Builder, Expr, Operand, Type, Var};

use super::portable::ScalarIsa;
use super::{Isa, Profile, Tile};
use crate::filter::Filter;
use crate::fixed::FixedPoint;

pub struct Rv32im;

impl Isa for Rv32im {
    fn profile(&self) -> Profile {
        ScalarIsa::THIRTY_TWO_REGISTERS.profile()
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        ScalarIsa::THIRTY_TWO_REGISTERS.tiles(filter)
    }

    fn hold(&self, b: &mut Builder, vars: &[Var]) {
        ScalarIsa::THIRTY_TWO_REGISTERS.hold(b, vars);
    }
}

impl FixedPoint for Rv32im {
    /// This is assembly so that each branch skips one instruction. LLVM would move those instructions out of line, and
    /// duplicate the code after them.
    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        let result = b.variable("clamped", value);
        let bound = |bound: i32| Operand::In("r".to_owned(), bound.into());
        b.assembly(Assembly {
            lines: ["bge $0, $1, 1f", "mv $0, $1", "1: bge $2, $0, 2f", "mv $0, $2", "2:"].map(str::to_owned).to_vec(),
            operands: vec![Operand::InOut("r".to_owned(), result), bound(clamp.min), bound(clamp.max)],
            clobbers: Vec::new(),
        });
        result.get().to(Type::I8)
    }
}
