//! Real numbers in a formula, as int32 multiples of a scale that is known when compiling.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Element};
use tinsmith_reference::fixed::multiplier;

use super::encoding::Encoding;

/// The largest magnitude of a number's integer part, `steps`. It leaves room for rescaling to double it.
pub(super) const MOST_STEPS: f64 = (1 << 29) as f64;

/// Rounding a factor of at least this size to a whole number changes it by under 0.013%, and saves a long multiply.
const LEAST_ROUNDED_FACTOR: f64 = 4096.0;

#[derive(Clone)]
pub(super) struct Fixed {
    pub steps: Scalar,
    pub scale: f64,
    /// An upper bound on the magnitude of `steps`.
    pub bound: f64,
}

impl Fixed {
    /// A constant. Its magnitude goes into the scale, so multiplying by it costs nothing at run time.
    pub fn number(number: f32) -> Self {
        let (sign, scale) = if number == 0.0 { (0, 1.0) } else { (number.signum() as i32, f64::from(number.abs())) };
        Self { steps: Scalar::int(sign), scale, bound: sign.abs().into() }
    }

    pub fn load(stored: &Scalar, Encoding { element, scale, zero_point }: Encoding) -> Self {
        let Clamp { min, max } = Clamp::of(element);
        let bound = (max - zero_point).max(zero_point - min).into();
        Self { steps: stored.to(Element::I32) - zero_point, scale: scale.into(), bound }
    }

    pub fn store(&self, encoding: Encoding) -> Option<Scalar> {
        // A value far outside the encoding's range saturates, so it is clamped first to keep the rescaling from
        // overflowing.
        let scale = f64::from(encoding.scale);
        let most = (MOST_STEPS * scale / self.scale).floor();
        let within = if self.bound > most { self.steps.clamp(-most as i32, most as i32) } else { self.steps.clone() };
        (most >= 1.0).then_some(encoding.store(&Self { steps: within, ..*self }.at_scale(scale)?.steps))
    }

    pub fn to_float(&self) -> Scalar {
        self.steps.to(Element::F32) * self.scale as f32
    }

    pub fn magnitude(&self) -> f64 {
        self.bound * self.scale
    }

    fn at_scale(&self, scale: f64) -> Option<Self> {
        let ratio = self.scale / scale;
        let is_whole = |number: f64| (number - number.round()).abs() < 1e-9;
        let steps = match (self.steps.as_literal(), -ratio.log2()) {
            (Some(steps), _) => Scalar::int((steps as f64 * ratio).round() as i64),
            _ if ratio > MOST_STEPS => return None,
            _ if ratio >= LEAST_ROUNDED_FACTOR || (ratio > 0.5 && is_whole(ratio)) => {
                &self.steps * ratio.round() as i32
            }
            (_, shift) if is_whole(shift) && shift < 30.5 => {
                let shift = shift.round() as i32;
                (&self.steps + (1 << (shift - 1))) >> shift
            }
            _ => self.steps.multiplied(multiplier(ratio)?),
        };
        Some(Self { steps, scale, bound: (self.bound * ratio).ceil() })
    }

    /// The finest scale from `least` up that one short multiply or one shift reaches.
    fn cheap_scale(&self, least: f64) -> f64 {
        let room = self.scale / least;
        self.scale / if room >= 1.0 { room.floor() } else { room.log2().floor().exp2() }
    }

    /// The same number, rescaled if necessary so that the magnitude of `steps` is at most `bound`.
    pub fn within(&self, bound: f64) -> Option<Self> {
        if self.bound <= bound { Some(self.clone()) } else { self.at_scale(self.cheap_scale(self.magnitude() / bound)) }
    }

    /// Rescales two numbers to a common scale that leaves room for their sum.
    pub fn aligned(&self, other: &Self) -> Option<[Self; 2]> {
        let least = (self.magnitude() + other.magnitude()) / MOST_STEPS;
        let is_constant = |number: &Self| number.steps.as_literal().is_some();
        // The leader is rescaled exactly: the finer number, unless that is a constant, which costs nothing to rescale.
        let leads = is_constant(other) || (!is_constant(self) && self.scale <= other.scale);
        let (leader, follower) = if leads { (self, other) } else { (other, self) };
        let ratio = follower.scale / leader.scale;
        let scale = match (self, other) {
            (Self { bound: 0.0, .. }, only) | (only, Self { bound: 0.0, .. }) => only.scale,
            _ if leader.scale >= least && (ratio == 1.0 || ratio >= LEAST_ROUNDED_FACTOR) => leader.scale,
            _ => leader.cheap_scale(least),
        };
        Some([self.at_scale(scale)?, other.at_scale(scale)?])
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let a = self.within(MOST_STEPS / other.bound.min(MOST_STEPS.sqrt()))?;
        let b = other.within(MOST_STEPS / a.bound)?;
        Some(Self { steps: a.steps * b.steps, scale: a.scale * b.scale, bound: a.bound * b.bound })
    }

    /// Divides by an integer. A divisor above 2^13 leaves the quotient fewer than 16 bits.
    pub fn over(&self, count: &Scalar) -> Option<Self> {
        let fine = self.at_scale(self.magnitude() / MOST_STEPS)?;
        Some(Self { steps: &fine.steps / count, ..fine })
    }
}
