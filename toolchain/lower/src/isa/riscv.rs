//! RV32IM: the portable scalar code, with a clamp for cores that have no `min` and `max`.

use tinsmith_graph::Clamp;
use tinsmith_loops::{Assembly, Builder, Expr, Operand, Type, Var};

use super::portable::ScalarIsa;
use super::swar::Loops;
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

    fn swar_loops(&self) -> Option<&'static dyn Loops> {
        ScalarIsa::THIRTY_TWO_REGISTERS.swar_loops()
    }

    fn hold(&self, b: &mut Builder, vars: &[Var]) {
        ScalarIsa::THIRTY_TWO_REGISTERS.hold(b, vars);
    }
}

impl FixedPoint for Rv32im {
    /// This is assembly so that each branch skips an instruction or two. LLVM would move those out of line, and
    /// duplicate the code after them.
    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        let result = b.variable("clamped", value);
        let bound = |bound: i32| Operand::In("r".to_owned(), bound.into());
        let mut operands = vec![Operand::InOut("r".to_owned(), result)];
        let lines: &[&str] = if clamp == Clamp::INT8 {
            // One branch passes a value that a byte holds. Any other is replaced by the bound that has its sign.
            operands.extend([Operand::Out("r".to_owned(), b.declare("spare", Type::I32)), bound(255)]);
            &["addi $1, $0, 128", "bgeu $2, $1, 1f", "srli $0, $0, 31", "addi $0, $0, 127", "1:"]
        } else {
            operands.extend([bound(clamp.min), bound(clamp.max)]);
            &["bge $0, $1, 1f", "mv $0, $1", "1: bge $2, $0, 2f", "mv $0, $2", "2:"]
        };
        b.assembly(Assembly {
            lines: lines.iter().map(|&line| line.to_owned()).collect(),
            operands,
            ..Assembly::default()
        });
        result.get().to(Type::I8)
    }
}
