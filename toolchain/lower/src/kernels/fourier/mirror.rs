//! The pass between a real signal's spectrum and the complex transform of its samples in pairs.

use tinsmith_compose::fft::Plan;
use tinsmith_loops::{Builder, Expr};

use super::sweep::Sweep;
use super::{Addresses, Pass, point_bytes};
use crate::isa::Machine;
use crate::isa::complex::Combination::{Difference, HalfMirror, HalfSum, Sum};
use crate::isa::complex::{Complex, ComplexUnit, Split};

/// Mixes each bin with its mirror image. It is the last pass of a forward transform, and the first of an inverse one.
pub struct Mirror {
    plan: Plan,
    unit: Box<dyn ComplexUnit>,
    /// The bins from 1 up to the middle.
    bins: Sweep,
    /// What it scales its inputs by.
    factor: Option<i64>,
}

impl Mirror {
    pub fn new(machine: &Machine, plan: Plan, factor: Option<i64>) -> Self {
        let unit = machine.complex_unit(plan.element, plan.points / 2);
        Self { plan, bins: Sweep { len: plan.points / 2, lanes: unit.lanes() }, unit, factor }
    }

    fn scaled(&self, unit: &dyn ComplexUnit, b: &mut Builder, z: Complex) -> Complex {
        self.factor.iter().fold(z, |z, &factor| unit.scale(&z, factor)).bind(b)
    }

    /// A spectrum's first and last bins are real. They are the sum and the difference of the parts of complex bin 0.
    fn ends(&self, b: &mut Builder, Addresses { source, target, .. }: &Addresses) {
        let (unit, last) = (Split::new(self.plan.element, 1), self.plan.points * point_bytes(&self.plan));
        let real_part = |address: Expr| Split::parts(&unit.load(address, 1))[0].clone();
        if self.plan.is_inverse {
            let (first, last) = (real_part(source.clone()), real_part(source.at(last)));
            let mixed = self.scaled(&unit, b, Split::from_parts(&first + &last, first - last));
            return unit.store(b, target.clone(), 1, &mixed);
        }
        let mixed = self.scaled(&unit, b, unit.load(source.clone(), 1));
        let [re, im] = Split::parts(&mixed);
        for (offset, bin) in [(0, re + im), (last, re - im)] {
            unit.store(b, target.at(offset), 1, &Split::from_parts(bin, unit.constant(0)));
        }
    }
}

impl Pass for Mirror {
    fn twiddles(&self) -> Vec<[i64; 2]> {
        self.bins.vectors().flatten().map(|position| self.plan.mixer(position + 1)).collect()
    }

    fn works_in_place(&self) -> bool {
        !self.bins.overlaps()
    }

    fn emit(&self, _: &Machine, b: &mut Builder, addresses: Addresses) {
        self.ends(b, &addresses);
        let (unit, point) = (&*self.unit, point_bytes(&self.plan).cast_signed());
        let mut cursors = Vec::new();
        let mut both_ends = |start: &Expr| {
            let ends = [1, self.plan.points.cast_signed() - 1].map(|bin| b.variable("bin", start.at(bin * point)));
            cursors.extend(ends.into_iter().zip([point, -point]));
            ends
        };
        let [source, source_image] = both_ends(&addresses.source);
        let is_in_place = addresses.source == addresses.target;
        let [target, target_image] = if is_in_place { [source, source_image] } else { both_ends(&addresses.target) };
        let table = b.variable("mixers", addresses.twiddles);

        self.bins.emit(b, &cursors, |b| {
            let [own, image, mixer] =
                [(source, 1), (source_image, -1), (table, 1)].map(|(at, stride)| unit.load(at.get(), stride).bind(b));
            let (own, image) = (self.scaled(unit, b, own), self.scaled(unit, b, unit.conjugate(&image)));
            let [even, gap] = [Sum, Difference].map(|how| unit.combine(how, &own, &image).bind(b));
            let odd = unit.multiply(&gap, &mixer).bind(b);
            let [own, image] = match self.plan.is_inverse {
                true => [unit.combine(Sum, &even, &odd), unit.conjugate(&unit.combine(Difference, &even, &odd))],
                false => [HalfSum, HalfMirror].map(|how| unit.combine(how, &even, &odd)),
            };
            // The middle bin is its own image, and must end as that.
            unit.store(b, target.get(), 1, &own);
            unit.store(b, target_image.get(), -1, &image);
            b.advance(table, self.bins.lanes.cast_signed() * point);
        });
    }
}
