//! Helpers for vectorising over channels, whose number may not be a multiple of the lanes.

use tinsmith_loops::{Builder, Expr, Type};

use crate::isa::Machine;

/// Stores the first `count` lanes, and touches no byte beyond them.
pub fn store_lanes(machine: &Machine, b: &mut Builder, address: Expr, value: Expr, count: usize) {
    let lanes = value.ty().lanes;
    if count >= lanes {
        b.store(address, value);
    } else if machine.profile.masks {
        b.store_masked(address, value, Expr::vector((0..lanes).map(|lane| (lane < count).into()).collect()));
    } else {
        let value = b.bind("tail", value);
        let mut done = 0;
        while done < count {
            let piece = 1 << (count - done).ilog2();
            b.store(address.at(done * value.ty().lane_bits() / 8), value.pick(done..done + piece));
            done += piece;
        }
    }
}

/// Channels split into vectors. The last vector overlaps the one before it, so the loop needs no remainder. A vector is
/// partly empty only if there are fewer channels than lanes.
#[derive(Clone, Copy)]
pub struct ChannelVectors {
    pub channels: usize,
    pub lanes: usize,
}

impl ChannelVectors {
    /// Uses vectors of `widest` lanes, or narrower ones if there are few channels.
    pub fn new(channels: usize, widest: usize) -> Self {
        Self { channels, lanes: widest.min(channels.next_power_of_two().max(8)) }
    }

    pub fn count(self) -> usize {
        self.channels.div_ceil(self.lanes)
    }

    /// The number of lanes in a vector that hold channels.
    pub fn filled(self) -> usize {
        self.lanes.min(self.channels)
    }

    pub fn bytes(self) -> Type {
        Type::I8.with_lanes(self.lanes)
    }

    /// The first channel of each vector.
    pub fn starts(self) -> impl Iterator<Item = usize> {
        (0..self.channels).step_by(self.lanes).map(move |start| start.min(self.channels - self.filled()))
    }

    /// Emits a loop over the vectors, which gives the body each one's first channel.
    pub fn for_each(self, b: &mut Builder, body: impl FnOnce(&mut Builder, Expr)) {
        if self.count() == 1 {
            return body(b, 0.into());
        }
        let next = b.variable("channel", 0);
        b.do_while_at_most(self.count(), |b| {
            let overlaps = !self.channels.is_multiple_of(self.lanes);
            let start =
                if overlaps { b.bind("channel", next.get().min(self.channels - self.lanes)) } else { next.get() };
            body(b, start);
            b.advance(next, self.lanes);
            next.get().differs_from(self.count() * self.lanes)
        });
    }
}
