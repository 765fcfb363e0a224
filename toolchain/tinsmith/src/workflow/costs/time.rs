//! How long some code takes, in each unit that is known.

use std::ops::AddAssign;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use tinsmith_board::Clock;

use crate::workflow::numbers::shrink_to;

/// Times that are added or subtracted must be known in the same units.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Time {
    /// Counted on QEMU, if the library was run.
    pub instructions: Option<u64>,
    /// From a model of the core.
    pub cycles: Option<u64>,
    pub clock: Option<Clock>,
}

impl Time {
    pub fn milliseconds(self) -> Option<f64> {
        Some(self.clock?.milliseconds(self.cycles?))
    }

    /// Spells the milliseconds to a microsecond, or more finely if `total` is short. A column has one `total`.
    pub fn milliseconds_text(self, total: Self) -> Option<String> {
        let is_short = |limit: &&f64| total.milliseconds().is_some_and(|total| total < **limit);
        let decimals = 3 + [1.0, 0.1, 0.01].iter().filter(is_short).count();
        Some(format!("{:.decimals$}", self.milliseconds()?))
    }

    /// The best measure of it: the cycles, or else the instructions.
    pub fn cost(self) -> Option<u64> {
        self.cycles.or(self.instructions)
    }

    /// No time, in the same units.
    pub fn zero(self) -> Self {
        self.saturating_sub(self)
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, operator: fn(u64, u64) -> u64) -> Self {
        let combine = |a: Option<u64>, b: Option<u64>| Some(operator(a?, b?));
        Self {
            instructions: combine(self.instructions, other.instructions),
            cycles: combine(self.cycles, other.cycles),
            ..self
        }
    }

    /// Scales the parts down in one unit, if they add up to more than this time.
    pub(in crate::workflow) fn confine<'a>(
        mut self,
        parts: impl Iterator<Item = &'a mut Self>,
        unit: fn(&mut Self) -> &mut Option<u64>,
    ) {
        let Some(whole) = *unit(&mut self) else { return };
        let parts = Vec::from_iter(parts.filter_map(|part| unit(part).as_mut()));
        let shrunk = shrink_to(whole, parts.iter().map(|part| **part).collect());
        parts.into_iter().zip(shrunk).for_each(|(part, shrunk)| *part = shrunk);
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut keys = serializer.serialize_struct("Time", 3)?;
        keys.serialize_field("instructions", &self.instructions)?;
        keys.serialize_field("cycles", &self.cycles)?;
        keys.serialize_field("milliseconds", &self.milliseconds())?;
        keys.end()
    }
}
