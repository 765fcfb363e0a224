//! Chooses the cheapest exact way from a layer's accumulators to int8.

use tinsmith_graph::{Multiplier, Rescale, Rounding};
use tinsmith_reference::fixed;

use super::affine::Affine;
use super::channel::{Channel, Products};
use super::staircase::{Encoding, Staircase};
use crate::fixed::NegativeHalves;

/// The requantizers that are worth using on a core, where the rounding leaves a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forms {
    /// Only TFLite's own steps, which some vector units have as instructions.
    Stepwise,
    /// Also an unsigned affine form with one shift for all the channels, which a narrowing instruction can do.
    OneShift,
    Any,
}

pub enum Requantizer {
    /// A form for each channel, or one for all.
    Affine(Vec<Affine>),
    /// TFLite's own steps, with a multiplier for each channel.
    Stepwise(Vec<Multiplier>, NegativeHalves),
}

/// Chooses a layer's requantizer. It may change the channels' weights and biases, but never their results. It can
/// return `None` only if the rounding is not `Rounding::Twice`.
pub fn requantizer(
    channels: &mut [Channel],
    rescale: &Rescale,
    encoding: Encoding,
    wanted: Forms,
) -> Option<Requantizer> {
    let (mut multipliers, has_steps) = (rescale.multipliers.clone(), rescale.rounding == Rounding::Twice);
    let staircases = staircases(channels, &mut multipliers, rescale.rounding, encoding);
    let wanted = if has_steps { wanted } else { Forms::Any };
    if let Some(forms) = staircases.as_deref().and_then(|staircases| affine_forms(staircases, wanted)) {
        for (channel, form) in channels.iter_mut().zip(forms.iter().cycle()) {
            channel.bias = channel.bias.wrapping_add(form.nudge);
        }
        return Some(Requantizer::Affine(forms));
    }
    let halves = if staircases.is_some_and(|all| all.iter().all(hides_negative_halves)) {
        NegativeHalves::None
    } else {
        NegativeHalves::of(&multipliers)
    };
    has_steps.then_some(Requantizer::Stepwise(multipliers, halves))
}

/// A staircase for each channel, or one for all if they share a multiplier, so that they share its parameters too.
///
/// A channel whose result is constant often has an extreme bias and multiplier, which would rule out the cheaper forms
/// for its whole layer. If its weights are known, they are replaced by small ones that give the same result.
fn staircases(
    channels: &mut [Channel],
    multipliers: &mut [Multiplier],
    rounding: Rounding,
    encoding: Encoding,
) -> Option<Vec<Staircase>> {
    let ranges: Vec<_> = channels.iter().map(Channel::range).collect::<Option<_>>()?;
    let shared = multipliers[0];
    if multipliers.iter().all(|&multiplier| multiplier == shared) {
        let all = ranges.iter().map(|range| *range.start()).min()?..=ranges.iter().map(|range| *range.end()).max()?;
        return Some(vec![Staircase::new(shared, rounding, encoding, &all)?]);
    }
    let each = channels.iter_mut().zip(multipliers).zip(&ranges).map(|((channel, multiplier), range)| {
        let staircase = Staircase::new(*multiplier, rounding, encoding, range)?;
        let (Some(level), Products::Known(weights)) = (staircase.constant(), &mut channel.products) else {
            return Some(staircase);
        };
        const QUARTER: Multiplier = Multiplier { mantissa: 1 << 30, exponent: -1 };
        weights.fill(0);
        (channel.bias, *multiplier) = (4 * (level - encoding.zero_point), QUARTER);
        Staircase::new(QUARTER, rounding, encoding, &(channel.bias..=channel.bias))
    });
    each.collect()
}

/// The cheapest kind of affine form that every channel has: one shift for all, a shift each, or signed.
fn affine_forms(staircases: &[Staircase], wanted: Forms) -> Option<Vec<Affine>> {
    let all = |form: &dyn Fn(&Staircase) -> Option<Affine>| staircases.iter().map(form).collect::<Option<_>>();
    let shared_shift = staircases.iter().map(Affine::widest_shift).min()?;
    let with_one_shift = || all(&|staircase| Affine::unsigned(staircase, shared_shift));
    match wanted {
        Forms::Stepwise => None,
        Forms::OneShift => with_one_shift(),
        Forms::Any => with_one_shift()
            .or_else(|| all(&|staircase| Affine::unsigned(staircase, Affine::widest_shift(staircase))))
            .or_else(|| all(&Affine::signed)),
    }
}

/// Whether rounding every half upwards gives the same results, as it does after a ReLU.
pub fn hides_negative_halves(staircase: &Staircase) -> bool {
    let Multiplier { mantissa, exponent } = staircase.multiplier;
    let right = -exponent.min(0);
    staircase.is_matched_by(|accumulator| {
        let high = fixed::multiply(accumulator, Multiplier { mantissa, exponent: exponent.max(0) });
        let shifted = (i64::from(high) + (1 << right >> 1)) >> right;
        i32::try_from(shifted + i64::from(staircase.encoding.zero_point)).ok()
    })
}
