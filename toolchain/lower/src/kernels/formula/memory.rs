//! A nest's loads and stores: contiguous, gathered, or a lane at a time.

use tinsmith_graph::Element;
use tinsmith_graph::formula::Register;
use tinsmith_graph::limits::MAX_RANK;
use tinsmith_loops::{Builder, Expr, ExprKind, Type};

use super::access::{Access, Counter, Share};
use super::axis_loops::AxisLoop;
use super::costs::gathers;
use super::nest::{Nest, Place};
use crate::elements::stored_type;
use crate::kernels::bytes;
use crate::lanes::store_lanes;

/// Where the lanes of an access lie.
struct Addresses {
    base: Expr,
    /// The distance between lanes, in bytes.
    stride: i64,
    /// Vectors of coordinates, each with the bytes that a step along it adds.
    jumps: Vec<(Expr, i64)>,
}

impl Nest<'_> {
    /// Loads an element for each lane, or one for all of them. A gathered integer comes extended to 32 bits.
    pub(super) fn read(&self, access: &Access, place: Place, element: Element) -> Expr {
        let (addresses, vector, ty) = (self.addresses(access, place), self.vector, stored_type(element));
        let load = |address: Expr, lanes: usize| address.load_aligned(ty.with_lanes(lanes), element.bytes().min(4));
        let is_contiguous = addresses.stride == element.bytes() as i64 && element.bytes() <= 4;
        let stored = match addresses.jumps[..] {
            [] if vector.lanes == 1 || addresses.stride == 0 => load(addresses.base, 1),
            [] if is_contiguous && vector.filled == vector.lanes => load(addresses.base, vector.lanes),
            _ if gathers(self.machine, access, vector.lanes) => self.gather(&addresses, element),
            _ => Expr::vector((0..vector.lanes).map(|lane| load(self.address(&addresses, lane), 1)).collect()),
        };
        if element == Element::Bool { stored.differs_from(0) } else { stored }
    }

    pub(super) fn write(&self, b: &mut Builder) {
        let (kernel, vector) = (self.kernel, self.vector);
        let element = kernel.formula.steps[kernel.result().0].element();
        for &place in &self.tile {
            let value = self.value(kernel.result(), place).splat(vector.lanes);
            let stored = if element == Element::Bool { value.unsigned_to(Type::I8) } else { value };
            let (addresses, align) = (self.addresses(&kernel.accesses.write, place), element.bytes().min(4));
            let is_contiguous = addresses.stride == element.bytes() as i64 && element.bytes() <= 4;
            b.when(self.is_written(place), |b| match vector.filled {
                filled if is_contiguous && filled < vector.lanes => {
                    store_lanes(self.machine, b, addresses.base, stored, filled);
                }
                _ if is_contiguous => b.store_aligned(addresses.base, stored, align),
                filled => {
                    (0..filled)
                        .for_each(|lane| b.store_aligned(self.address(&addresses, lane), stored.pick([lane]), align));
                }
            });
        }
    }

    /// The read whose elements the innermost loop stores unchanged and in order, if that is all that it does.
    pub(super) fn copied(&self, axis_loop: &AxisLoop) -> Option<&Access> {
        let (kernel, result) = (self.kernel, self.kernel.result());
        let access = kernel.accesses.reads.get(&result)?;
        let varies = |at: usize| at != result.0 && kernel.is_live[at] && kernel.varies[at] & axis_loop.axes != 0;
        let is_copy = kernel.formula.steps[result.0].element() != Element::Bool
            && !(0..kernel.varies.len()).any(varies)
            && self.is_contiguous(access, axis_loop)
            && self.writes_in_order(axis_loop);
        is_copy.then_some(access)
    }

    pub(super) fn copy(&self, b: &mut Builder, source: &Access, count: usize) {
        for &place in &self.tile {
            let [target, from] = [&self.kernel.accesses.write, source].map(|access| self.addresses(access, place).base);
            let (len, align) = (count * source.element_bytes, source.element_bytes.min(4));
            b.when(self.is_written(place), |b| bytes::copy(self.machine, b, target, from, len, align));
        }
    }

    /// Whether a loop's iterations write neighbouring elements, all or none, and none reads what another writes.
    pub(super) fn writes_in_order(&self, axis_loop: &AxisLoop) -> bool {
        let kernel = self.kernel;
        let is_conditional = || kernel.varies[kernel.formula.results[0].0] & axis_loop.axes != 0;
        let reads_result = || kernel.formula.reads().any(|(_, operand, _)| operand == 0);
        self.is_contiguous(&kernel.accesses.write, axis_loop)
            && !(kernel.is_update && (is_conditional() || reads_result()))
    }

    fn is_contiguous(&self, access: &Access, axis_loop: &AxisLoop) -> bool {
        self.kernel.accesses.walks[access.walk].stride(Counter::Axis(axis_loop.axis)) == access.element_bytes as i64
            && access.shares.iter().all(|share| self.kernel.varies[share.register.0] & axis_loop.axes == 0)
    }

    fn is_written(&self, place: Place) -> Expr {
        if self.kernel.is_update { self.value(self.kernel.formula.results[0], place) } else { true.into() }
    }

    fn addresses(&self, access: &Access, place: Place) -> Addresses {
        let walk = &self.kernel.accesses.walks[access.walk];
        let moved = (0..MAX_RANK).map(|axis| place[axis] as i64 * walk.stride(Counter::Axis(axis)));
        let offset = Expr::int(Type::I32, access.offset + moved.sum::<i64>());
        let coordinate = |&Share { register, clamp, bytes }: &Share| {
            let value: Expr = self.value(register, place);
            (clamp.map_or(value.clone(), |len| value.max(0).min(len - 1)), bytes)
        };
        // Those that change least come first, so that their sum can be hoisted.
        let mut shares: Vec<&Share> = access.shares.iter().collect();
        shares.sort_by_key(|&&Share { register: Register(at), .. }| (self.kernel.varies[at], at));
        let (jumps, fixed): (Vec<_>, Vec<_>) =
            shares.into_iter().map(coordinate).partition(|each| each.0.ty().lanes > 1);
        let parts = fixed.iter().map(|(coordinate, bytes)| coordinate * Expr::int(Type::I32, *bytes));
        let pointer = self.pointers[access.walk].clone();
        let base = match self.machine.pointer_bytes {
            4 if fixed.len() == 1 => parts.chain([offset]).fold(pointer, |pointer, part| pointer.at(part)),
            4 => parts.fold(pointer.at(offset), |pointer, part| pointer.at(part)),
            // A part may wrap in 32 bits, where only their sum is within the tensor.
            _ => pointer.at(parts.fold(offset, |sum, part| sum + part)),
        };
        Addresses { base, stride: walk.stride(self.vector.counter), jumps }
    }

    /// The lanes past those that are filled repeat the last, as their indices do. So every value in them is the last
    /// lane's, and a coordinate that needs no clamp there needs none in them.
    fn lane_offset(&self, addresses: &Addresses, lane: usize) -> Expr {
        Expr::int(Type::I32, lane.min(self.vector.filled - 1) as i64 * addresses.stride)
    }

    fn address(&self, addresses: &Addresses, lane: usize) -> Expr {
        let (pointer, offset) = match addresses.base.kind() {
            ExprKind::Offset(pointer, offset) => (pointer.clone(), offset + self.lane_offset(addresses, lane)),
            _ => (addresses.base.clone(), self.lane_offset(addresses, lane)),
        };
        let jumps = addresses.jumps.iter().map(|(jump, bytes)| jump.pick([lane]) * Expr::int(Type::I32, *bytes));
        pointer.at(jumps.fold(offset, |sum, jump| sum + jump))
    }

    fn gather(&self, addresses: &Addresses, element: Element) -> Expr {
        let size = element.bytes() as i64;
        let counted = Addresses { stride: addresses.stride / size, base: addresses.base.clone(), jumps: Vec::new() };
        let steady = match counted.stride {
            0 => Expr::from(0).splat(self.vector.lanes),
            _ => Expr::vector((0..self.vector.lanes).map(|lane| self.lane_offset(&counted, lane)).collect()),
        };
        let jumps = addresses.jumps.iter().map(|(jump, bytes)| jump * Expr::int(Type::I32, bytes / size));
        let indices = jumps.fold(steady, |sum, jump| sum + jump);
        let words = self.machine.isa.gather(&addresses.base, &indices, element.bytes(), element.is_signed());
        if element == Element::F32 { words.bits_as(Type::F32.with_lanes(self.vector.lanes)) } else { words }
    }
}
