//! How pooling and reductions combine many int8 elements into one.

use tinsmith_graph::{Clamp, Multiplier};
use tinsmith_loops::{Builder, Expr, Type};

use super::lanes::Groups;
use crate::isa::Machine;
use crate::quant::{self, Encoding};

#[derive(Clone, Copy, Debug)]
pub enum Fold {
    Max(Clamp),
    Average(Clamp),
    Sum { input_zero_point: i32, multiplier: Multiplier, encoding: Encoding },
}

impl Fold {
    /// A maximum needs no widening, so a whole vector of bytes can be taken at once.
    pub fn groups(self, machine: &Machine, channels: usize) -> Groups {
        let lanes = machine.profile.lanes;
        Groups::new(channels, if lanes > 1 && matches!(self, Self::Max(_)) { 16 } else { lanes })
    }

    pub fn start(self, lanes: usize) -> Expr {
        match self {
            Self::Max(clamp) => {
                Expr::int(if lanes > 1 { Type::I8 } else { Type::I32 }.with_lanes(lanes), clamp.min.into())
            }
            Self::Average(_) | Self::Sum { .. } => Expr::from(0).splat(lanes),
        }
    }

    pub fn step(self, total: Expr, elements: Expr) -> Expr {
        let elements = elements.to(total.ty());
        match self {
            Self::Max(_) => total.max(elements),
            Self::Average(_) | Self::Sum { .. } => total + elements,
        }
    }

    /// The int8 results, once `count` elements have gone into the total.
    pub fn finish(self, machine: &Machine, b: &mut Builder, total: Expr, count: Expr) -> Expr {
        let isa = machine.isa_for(total.ty().lanes);
        let (value, clamp) = match self {
            Self::Max(clamp) => return total.min(clamp.max).to(Type::I8),
            Self::Average(clamp) => {
                let (sign, half) = (&total >> 31, (&count / 2).splat(total.ty().lanes));
                // Adds half the count to a positive total, and takes it from a negative one.
                ((total + &half - ((half & sign) << 1)) / count, clamp)
            }
            Self::Sum { input_zero_point, multiplier, encoding } => {
                let sum = total - count * input_zero_point;
                (quant::multiply(isa, b, &sum, multiplier) + encoding.zero_point, encoding.clamp)
            }
        };
        let value = b.bind("folded", value);
        isa.narrow(b, &value, clamp)
    }
}
