//! One stage of Stockham's decimation-in-time algorithm, which needs no digit reversal.

use tinsmith_compose::fft::Plan;
use tinsmith_loops::Builder;

use super::butterflies::Butterfly;
use super::sweep::Sweep;
use super::{Addresses, Pass, point_bytes};
use crate::isa::Machine;
use crate::isa::complex::{Complex, ComplexUnit};

/// Merges each `radix` short transforms into one: from `[bins, radix, sequences]` to `[radix, bins, sequences]`.
///
/// Lanes run along the sequences, which are contiguous and share their twiddle factors. The last stages have too few of
/// those, so there lanes run along the bins.
pub struct Stage {
    plan: Plan,
    unit: Box<dyn ComplexUnit>,
    radix: usize,
    bins: Sweep,
    sequences: Sweep,
    /// What it scales its inputs by.
    factor: Option<i64>,
}

impl Stage {
    pub fn new(machine: &Machine, plan: Plan, radix: usize, bins: usize, factor: Option<i64>) -> Self {
        let sequences = plan.points / bins / radix;
        let unit = machine.complex_unit(plan.element, bins.max(sequences));
        let [across, along] = if sequences >= unit.lanes() { [1, unit.lanes()] } else { [unit.lanes(), 1] };
        let (bins, sequences) = (Sweep { len: bins, lanes: across }, Sweep { len: sequences, lanes: along });
        Self { plan, unit, radix, bins, sequences, factor }
    }

    /// The first stage's twiddle factors are all 1. In fixed point they are just below 1, but no scaled input is large
    /// enough to be changed by that.
    fn twiddled_inputs(&self) -> std::ops::Range<usize> {
        1..if self.bins.len > 1 { self.radix } else { 1 }
    }

    fn term(&self, input: &Complex, twiddle: Option<&Complex>) -> Complex {
        match (self.factor, twiddle) {
            (Some(factor), Some(twiddle)) => self.unit.scale_and_multiply(input, factor, twiddle),
            (Some(factor), None) => self.unit.scale(input, factor),
            (None, Some(twiddle)) => self.unit.multiply(input, twiddle),
            (None, None) => input.clone(),
        }
    }
}

impl Pass for Stage {
    fn twiddles(&self) -> Vec<[i64; 2]> {
        let powers = self.bins.vectors().flat_map(|bins| {
            self.twiddled_inputs().flat_map(move |input| bins.clone().map(move |bin| input * bin * self.sequences.len))
        });
        powers.map(|power| self.plan.twiddle(power)).collect()
    }

    fn works_in_place(&self) -> bool {
        self.bins.len == 1 && !self.sequences.overlaps()
    }

    fn emit(&self, machine: &Machine, b: &mut Builder, addresses: Addresses) {
        let Self { plan, radix, bins, sequences, .. } = *self;
        let (unit, point) = (&*self.unit, point_bytes(&plan).cast_signed());
        let (source, target) = (b.variable("source", addresses.source), b.variable("target", addresses.target));
        let table = b.variable("twiddles", addresses.twiddles);
        // These are the distances between neighbouring bins, in points.
        let [source_pitch, target_pitch] = [radix * sequences.len, sequences.len].map(usize::cast_signed);
        let [source_stride, target_stride, table_stride] =
            if bins.lanes > 1 { [source_pitch, target_pitch, 1] } else { [1, 1, 0] };
        let at = |points: usize| points.cast_signed() * point;
        // A value that is not bound is loaded where it is used. That spares registers, and puts a vector's load beside
        // arithmetic that it can overlap. Scalar loads are faster in a row.
        let has_room = |z: &Complex| (2 * radix - 1) * z.registers() <= machine.registers_for(plan.element).count;
        let early = |b: &mut Builder, z: Complex, is_reused: bool| {
            if has_room(&z) && (is_reused || unit.lanes() == 1) { z.bind(b) } else { z }
        };

        bins.emit(b, &[(source, source_pitch * point), (target, target_pitch * point)], |b| {
            let twiddle = |input: usize| unit.load(table.at(at((input - 1) * bins.lanes)), table_stride);
            let twiddles =
                Vec::from_iter(self.twiddled_inputs().map(|input| early(b, twiddle(input), sequences.count() > 1)));
            sequences.emit(b, &[(source, point), (target, point)], |b| {
                let input = |index: usize| unit.load(source.at(at(index * sequences.len)), source_stride);
                let inputs = Vec::from_iter((0..radix).map(|index| early(b, input(index), false)));
                let term = &|b: &mut Builder, index: usize| {
                    let z = self.term(&inputs[index], index.checked_sub(1).and_then(|at| twiddles.get(at)));
                    if has_room(&z) || machine.profile.lanes > 1 { z.bind(b) } else { z.hold(b, &*machine.isa) }
                };
                let write = &|b: &mut Builder, index: usize, z: &Complex| {
                    unit.store(b, target.at(at(index * plan.points / radix)), target_stride, z);
                };
                Butterfly { b, unit, plan, term, write }.emit(radix);
            });
            [source, target].into_iter().for_each(|cursor| b.advance(cursor, -at(sequences.len)));
            b.advance(table, at(twiddles.len() * bins.lanes));
        });
    }
}
