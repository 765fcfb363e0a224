//! Any core with a 32-bit multiply: scalar code, with tiles sized to the register file.

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::outer_product::{Costs, OuterProduct, Steps};
use super::swar::{Loops, PortableLoops};
use super::{DepthwiseRegisters, Isa, Profile, Tile, pin};
use crate::filter::{Filter, Numbers};
use crate::fixed::FixedPoint;

#[derive(Clone, Copy)]
pub struct ScalarIsa {
    /// The shape of each tile, as pixels and channels.
    tiles: &'static [(usize, usize)],
    depthwise: DepthwiseRegisters,
    has_swar: bool,
}

impl ScalarIsa {
    pub const SIXTEEN_REGISTERS: Self =
        Self { tiles: &[(2, 2), (1, 4)], depthwise: Profile::SCALAR.depthwise, has_swar: false };
    pub const THIRTY_TWO_REGISTERS: Self = Self {
        tiles: &[(4, 4), (3, 4), (5, 3), (2, 8), (1, 16)],
        depthwise: DepthwiseRegisters { accumulators: 8, weights: 7, inputs: 1 },
        has_swar: true,
    };

    /// Scalar tiles for a vector core, for layers that have too few channels to fill its lanes.
    pub fn narrow_tiles(filter: &Filter) -> Vec<Box<dyn Tile>> {
        OuterProduct::family(Self::THIRTY_TWO_REGISTERS, filter, &[(4, 2)])
    }
}

impl Isa for ScalarIsa {
    fn profile(&self) -> Profile {
        Profile { depthwise: self.depthwise, ..Profile::SCALAR }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        (filter.numbers == Numbers::INT8).then(|| OuterProduct::family(*self, filter, self.tiles))
    }

    fn swar_loops(&self) -> Option<&'static dyn Loops> {
        self.has_swar.then_some(&PortableLoops)
    }

    fn hold(&self, b: &mut Builder, vars: &[Var]) {
        pin(b, "r", vars);
    }
}

impl FixedPoint for ScalarIsa {}

impl Steps for ScalarIsa {
    fn lanes(&self) -> usize {
        1
    }

    fn inputs(&self, _: &mut Builder, address: Expr) -> Vec<Expr> {
        vec![address.load(Type::I8).to(Type::I32)]
    }

    fn widen_weights(&self, bytes: Expr) -> Expr {
        bytes.to(Type::I32)
    }

    fn hold(&self, b: &mut Builder, accumulators: &[Var]) {
        Isa::hold(self, b, accumulators);
    }

    fn cycles(&self) -> Costs {
        Costs { input: 1.0, weights: 1.0, multiply: 2.0 }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 4.0, weights: 4.0, multiply: 6.0 }
    }

    fn epilogue_bytes(&self) -> f64 {
        24.0
    }
}
