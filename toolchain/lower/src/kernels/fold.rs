//! How pooling and reductions combine many int8 elements into one.

use tinsmith_graph::{Clamp, Multiplier};
use tinsmith_loops::{Builder, Expr, Type, Var};

use crate::fixed;
use crate::isa::Machine;
use crate::lanes::{Groups, store_lanes};
use crate::quant::Encoding;

#[derive(Clone, Copy, Debug)]
pub enum Fold {
    Max(Clamp),
    Average(Clamp),
    Sum { input_zero_point: i32, multiplier: Multiplier, encoding: Encoding },
}

/// A fold of several channels at once.
#[derive(Clone, Copy)]
pub struct Folder {
    fold: Fold,
    pub groups: Groups,
    /// Whether the totals are four bytes in an ordinary register.
    packed: bool,
}

impl Folder {
    /// Without vectors, `scalars` totals are kept side by side, to share the loops around them.
    pub fn new(machine: &Machine, fold: Fold, channels: usize, scalars: usize) -> Self {
        let profile = machine.profile;
        let packed = matches!(fold, Fold::Max(clamp) if clamp.max == 127) && profile.packed_max && channels >= 4;
        let groups = match fold {
            _ if packed => Groups::new(channels, 4),
            _ if channels == 1 => Groups::new(1, 1),
            // A maximum needs no widening, so a whole vector of bytes can be taken at once.
            Fold::Max(_) if profile.lanes > 1 => Groups::new(channels, 16),
            _ if profile.lanes > 1 => Groups::new(channels, profile.lanes),
            _ => Groups::new(channels, 1 << machine.unroll(scalars).min(channels).ilog2()),
        };
        Self { fold, groups, packed }
    }

    /// The totals before any element.
    pub fn start(self, machine: &Machine) -> Expr {
        let lanes = self.groups.lanes;
        match self.fold {
            Fold::Max(clamp) if self.packed => i32::from_le_bytes([clamp.min as u8; 4]).into(),
            Fold::Max(clamp) if lanes > 1 && machine.profile.lanes > 1 => {
                Expr::int(self.groups.bytes(), clamp.min.into())
            }
            Fold::Max(clamp) => Expr::from(clamp.min).splat(lanes),
            Fold::Average(_) | Fold::Sum { .. } => Expr::from(0).splat(lanes),
        }
    }

    /// Takes in the elements at an address.
    pub fn step(self, machine: &Machine, b: &mut Builder, total: Var, address: Expr) {
        if self.packed {
            return machine.isa.packed_max(b, total, address.load_aligned(Type::I32, 1));
        }
        let lanes = self.groups.lanes;
        let elements = if machine.profile.lanes > 1 {
            address.load(self.groups.bytes()).to(total.ty)
        } else {
            Expr::vector((0..lanes).map(|lane| address.at(lane).load(Type::I8).to(total.ty)).collect())
        };
        b.assign(total, if let Fold::Max(_) = self.fold { total.get().max(elements) } else { total + elements });
    }

    /// Stores the results, once `count` elements have gone into the totals.
    pub fn finish(self, machine: &Machine, b: &mut Builder, total: Var, count: Expr, address: Expr) {
        if self.packed {
            return b.store_aligned(address, total.get(), 1);
        }
        let width = if machine.profile.lanes > 1 { self.groups.lanes } else { 1 };
        for first in (0..self.groups.lanes).step_by(width) {
            let results = self.results(machine, b, total.get().pick(first..first + width), &count);
            store_lanes(machine, b, address.at(first), results, self.groups.filled() - first);
        }
    }

    fn results(self, machine: &Machine, b: &mut Builder, total: Expr, count: &Expr) -> Expr {
        let steps = machine.fixed_point(total.ty().lanes);
        let (value, clamp) = match self.fold {
            Fold::Max(clamp) => return total.min(clamp.max).to(Type::I8),
            Fold::Average(clamp) => (fixed::divide_halves_away(&total, count), clamp),
            Fold::Sum { input_zero_point, multiplier, encoding } => {
                let sum = total - count * input_zero_point;
                (fixed::rescale_by(steps, b, &sum, multiplier) + encoding.zero_point, encoding.clamp)
            }
        };
        let value = b.bind("folded", value);
        steps.narrow(b, &value, clamp)
    }
}
