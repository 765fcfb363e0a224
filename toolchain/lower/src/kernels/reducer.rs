//! How pooling and reductions combine many int8 elements into one.

use tinsmith_graph::{Clamp, Multiplier, Rounding};
use tinsmith_loops::{Builder, Expr, Type, Var};

use crate::fixed;
use crate::isa::Machine;
use crate::lanes::{ChannelVectors, store_lanes};
use crate::quant::Encoding;

#[derive(Clone, Copy, Debug)]
pub enum ReduceOp {
    Max(Clamp),
    Average(Clamp),
    EvenAverage(Encoding),
    Sum { input_zero_point: i32, multiplier: Multiplier, rounding: Rounding, encoding: Encoding },
}

/// Emits a reduction of several channels at once.
#[derive(Clone, Copy)]
pub struct Reducer {
    op: ReduceOp,
    pub channel_vectors: ChannelVectors,
    /// Whether the totals are four bytes in an ordinary register.
    packed: bool,
}

impl Reducer {
    /// On a core without vectors, up to `scalars` channels are reduced together, to share the loop overhead.
    pub fn new(machine: &Machine, op: ReduceOp, channels: usize, scalars: usize) -> Self {
        let profile = machine.profile;
        let packed = matches!(op, ReduceOp::Max(clamp) if clamp.max == 127) && profile.packed_max && channels >= 4;
        let channel_vectors = match op {
            _ if packed => ChannelVectors::new(channels, 4),
            _ if channels == 1 => ChannelVectors::new(1, 1),
            // A maximum needs no widening, so a whole vector of bytes can be taken at once.
            ReduceOp::Max(_) if profile.lanes > 1 => ChannelVectors::new(channels, 16),
            _ if profile.lanes > 1 => ChannelVectors::new(channels, profile.lanes),
            _ => ChannelVectors::new(channels, 1 << machine.unroll(scalars).min(channels).ilog2()),
        };
        Self { op, channel_vectors, packed }
    }

    /// The initial value of the totals.
    pub fn start(self, machine: &Machine) -> Expr {
        let lanes = self.channel_vectors.lanes;
        match self.op {
            ReduceOp::Max(clamp) if self.packed => i32::from_le_bytes([clamp.min as u8; 4]).into(),
            ReduceOp::Max(clamp) if lanes > 1 && machine.profile.lanes > 1 => {
                Expr::int(self.channel_vectors.bytes(), clamp.min.into())
            }
            ReduceOp::Max(clamp) => Expr::from(clamp.min).splat(lanes),
            ReduceOp::Average(_) | ReduceOp::EvenAverage(_) | ReduceOp::Sum { .. } => Expr::from(0).splat(lanes),
        }
    }

    /// Accumulates the elements at an address into the totals.
    pub fn step(self, machine: &Machine, b: &mut Builder, total: Var, address: Expr) {
        if self.packed {
            return machine.isa.packed_max(b, total, address.load_aligned(Type::I32, 1));
        }
        let lanes = self.channel_vectors.lanes;
        let elements = if machine.profile.lanes > 1 {
            address.load(self.channel_vectors.bytes()).to(total.ty)
        } else {
            Expr::vector((0..lanes).map(|lane| address.at(lane).load(Type::I8).to(total.ty)).collect())
        };
        b.assign(total, if let ReduceOp::Max(_) = self.op { total.get().max(elements) } else { total + elements });
    }

    /// Whether [`Self::step_across`] suits this core.
    pub fn steps_across(self, machine: &Machine) -> bool {
        machine.profile.lanes > 1 && self.channel_vectors.channels == 1
    }

    /// Accumulates a vector of neighbouring elements into the total of a single channel.
    pub fn step_across(self, b: &mut Builder, total: Var, address: Expr, lanes: usize) {
        let across = |name: &str, vector: Expr| {
            let (name, ty) =
                (format!("llvm.vector.reduce.{name}.{}", vector.ty().llvm_suffix()), vector.ty().with_lanes(1));
            Expr::intrinsic(name, ty, [vector]).to(Type::I32)
        };
        let bytes = address.load(Type::I8.with_lanes(lanes));
        let is_max = matches!(self.op, ReduceOp::Max(_));
        b.assign(
            total,
            if is_max { total.get().max(across("smax", bytes)) } else { total + across("add", bytes.to(Type::I32)) },
        );
    }

    /// Stores the results, once `count` elements have gone into the totals.
    pub fn finish(self, machine: &Machine, b: &mut Builder, total: Var, count: Expr, address: Expr) {
        if self.packed {
            return b.store_aligned(address, total.get(), 1);
        }
        let width = if machine.profile.lanes > 1 { self.channel_vectors.lanes } else { 1 };
        for first in (0..self.channel_vectors.lanes).step_by(width) {
            let results = self.results(machine, b, total.get().pick(first..first + width), &count);
            store_lanes(machine, b, address.at(first), results, self.channel_vectors.filled() - first);
        }
    }

    fn results(self, machine: &Machine, b: &mut Builder, total: Expr, count: &Expr) -> Expr {
        let steps = machine.fixed_point(total.ty().lanes);
        let (value, clamp) = match self.op {
            ReduceOp::Max(clamp) => return total.min(clamp.max).to(Type::I8),
            ReduceOp::Average(clamp) => (fixed::divide_halves_away(&total, count), clamp),
            ReduceOp::EvenAverage(Encoding { zero_point, clamp }) => {
                let sum = b.bind("sum", total - count * zero_point);
                (fixed::divide_halves_even(&sum, count) + zero_point, clamp)
            }
            ReduceOp::Sum { input_zero_point, multiplier, rounding, encoding } => {
                let sum = total - count * input_zero_point;
                let rescaled = if rounding == Rounding::Once {
                    let [mantissa, exponent] =
                        [multiplier.mantissa, multiplier.exponent].map(|each| Expr::from(each).splat(sum.ty().lanes));
                    fixed::rescale_once(&b.bind("sum", sum), &mantissa, &exponent)
                } else {
                    fixed::rescale_by(steps, b, &sum, multiplier)
                };
                (rescaled + encoding.zero_point, encoding.clamp)
            }
        };
        let value = b.bind("folded", value);
        steps.narrow(b, &value, clamp)
    }
}
