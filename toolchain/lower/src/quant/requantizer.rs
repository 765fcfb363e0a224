//! Chooses the cheapest exact way from a layer's accumulators to int8, packs its parameters and emits it.

use std::ops::Range;

use tinsmith_graph::{Clamp, Multiplier, Rounding};
use tinsmith_loops::{Builder, Expr, Type};
use tinsmith_reference::fixed;

use super::affine::Affine;
use super::filter::Channel;
use super::staircase::{Encoding, Staircase};
use crate::isa::{Isa, Machine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// Parameters: multiplier, offset, shift.
    Affine { signed: bool },
    /// TFLite's own steps. Parameters: mantissa, left shift, negated right shift.
    Stepwise(NegativeHalves),
    /// The accumulators are the results.
    Unscaled,
}

/// Which channels must round negative halves downwards, where a rounding shift takes them upwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NegativeHalves {
    None,
    All,
    ThoseThatShift,
}

/// One parameter, for every channel.
enum Column {
    Uniform(i32),
    Stored { ty: Type, values: Vec<i32> },
}

impl Column {
    fn new(ty: Type, values: Vec<i32>) -> Self {
        if values.iter().all(|&value| value == values[0]) {
            Self::Uniform(values[0])
        } else {
            Self::Stored { ty, values }
        }
    }
}

pub struct Requantizer {
    form: Form,
    encoding: Encoding,
    columns: [Column; 3],
}

impl Requantizer {
    pub fn unscaled() -> Self {
        let encoding = Encoding { zero_point: 0, clamp: Clamp::INT8 };
        Self { form: Form::Unscaled, encoding, columns: [0; 3].map(Column::Uniform) }
    }

    /// May change the channels' constants, but never their results. Only TFLite's rounding always has a form.
    pub fn fit(machine: &Machine, channels: &mut [Channel], rounding: Rounding, encoding: Encoding) -> Option<Self> {
        // Widening a byte to a word is free in a scalar or a four-lane load.
        let shift_type = if machine.profile.lanes <= 4 { Type::I8 } else { Type::I32 };
        let staircases = staircases(channels, rounding, encoding);
        let wants_affine = rounding != Rounding::Twice || (machine.profile.prefers_affine && !machine.saves_flash());
        if let Some(forms) = staircases.as_deref().filter(|_| wants_affine).and_then(affine_forms) {
            for (channel, form) in channels.iter_mut().zip(forms.iter().cycle()) {
                channel.bias = channel.bias.wrapping_add(form.nudge);
            }
            let column = |ty, field: fn(&Affine) -> i32| Column::new(ty, forms.iter().map(field).collect());
            let columns = [
                column(Type::I32, |form| form.multiplier),
                column(Type::I32, |form| form.offset),
                column(shift_type, |form| form.shift),
            ];
            return Some(Self { form: Form::Affine { signed: forms[0].signed }, encoding, columns });
        }

        let halves = if staircases.is_some_and(|all| all.iter().all(hides_negative_halves)) {
            NegativeHalves::None
        } else if channels.iter().all(|channel| channel.multiplier.exponent < 0) {
            NegativeHalves::All
        } else {
            NegativeHalves::ThoseThatShift
        };
        let column = |ty, field: fn(Multiplier) -> i32| {
            Column::new(ty, channels.iter().map(|channel| field(channel.multiplier)).collect())
        };
        let columns = [
            column(Type::I32, |multiplier| multiplier.mantissa),
            column(shift_type, |multiplier| multiplier.exponent.max(0)),
            column(shift_type, |multiplier| multiplier.exponent.min(0)),
        ];
        (rounding == Rounding::Twice).then_some(Self { form: Form::Stepwise(halves), encoding, columns })
    }

    /// The size of the parameters for a block of `width` channels.
    pub fn bytes(&self, width: usize) -> usize {
        let stored = self.columns.iter().map(|column| match column {
            Column::Uniform(_) => 0,
            Column::Stored { ty, .. } => ty.bytes() * width,
        });
        stored.sum()
    }

    /// Appends the parameters of a block, padded to `width` channels, at an offset that is a multiple of 4.
    pub fn pack(&self, block: impl Iterator<Item = usize> + Clone, width: usize, bytes: &mut Vec<u8>) {
        for column in &self.columns {
            let Column::Stored { ty, values } = column else { continue };
            for value in block.clone().map(|channel| values[channel]).chain(std::iter::repeat(0)).take(width) {
                bytes.extend(&value.to_le_bytes()[..ty.bytes()]);
            }
        }
    }

    /// The parameters of some lanes of the block of `width` channels at `block`.
    pub fn parameters(&self, block: &Expr, width: usize, lanes: Range<usize>) -> [Expr; 3] {
        let mut start = 0;
        self.columns.each_ref().map(|column| match column {
            Column::Uniform(value) => Expr::from(*value).splat(lanes.len()),
            Column::Stored { ty, .. } => {
                let address = block.at(start + lanes.start * ty.bytes());
                start += width * ty.bytes();
                address.load(ty.with_lanes(lanes.len())).to(Type::I32)
            }
        })
    }

    /// Requantizes accumulators of the same channels, and hands each one's index and int8 results to `store`.
    pub fn apply(
        &self,
        machine: &Machine,
        b: &mut Builder,
        accumulators: &[Expr],
        parameters: [Expr; 3],
        store: impl Fn(&mut Builder, usize, Expr),
    ) {
        if self.form == Form::Unscaled {
            return accumulators.iter().enumerate().for_each(|(index, sums)| store(b, index, sums.clone()));
        }
        // Very wide vectors leave room for one parameter at a time, so each step is taken for all of them at once.
        let together = parameters[0].ty().lanes >= 16 && matches!(self.form, Form::Affine { .. });
        let parameters = if together { parameters } else { parameters.map(|each| b.bind("parameter", each)) };
        let isa = machine.isa_for(parameters[0].ty().lanes);
        let group_len = if together { accumulators.len() } else { 1 };
        for (index, group) in accumulators.chunks(group_len).enumerate() {
            let values = self.rescale(isa, b, group, &parameters);
            for (member, results) in isa.narrow_all(b, &values, self.encoding.clamp).into_iter().enumerate() {
                store(b, index * group_len + member, results);
            }
        }
    }

    fn rescale(&self, isa: &dyn Isa, b: &mut Builder, accumulators: &[Expr], parameters: &[Expr; 3]) -> Vec<Expr> {
        let step = |b: &mut Builder,
                    values: &[Expr],
                    parameter: &Expr,
                    operation: &dyn Fn(&mut Builder, &Expr, &Expr) -> Expr| {
            let parameter = b.bind("parameter", parameter);
            let apply = |value| {
                let result = operation(b, value, &parameter);
                b.bind("rescaled", result)
            };
            values.iter().map(apply).collect::<Vec<_>>()
        };
        let [multiplier, offset, shift] = parameters;
        match self.form {
            Form::Affine { signed } => {
                let highs = step(b, accumulators, multiplier, &|b, sum, multiplier| match signed {
                    false => isa.multiply_high(b, sum, multiplier),
                    true => isa.multiply_high(b, &(sum << 2), multiplier) + ((sum >> 31) << 1),
                });
                let raised = step(b, &highs, offset, &|_, high, offset| high + offset);
                step(b, &raised, shift, &|_, raised, shift| raised >> shift)
            }
            Form::Unscaled => accumulators.to_vec(),
            Form::Stepwise(halves) => step(b, accumulators, &self.encoding.zero_point.into(), &|b, sum, zero_point| {
                stepwise(isa, b, sum, parameters, halves) + zero_point
            }),
        }
    }
}

/// Applies one multiplier to every lane, as the reference does.
pub fn multiply(isa: &dyn Isa, b: &mut Builder, value: &Expr, multiplier: Multiplier) -> Expr {
    let Multiplier { mantissa, exponent } = multiplier;
    let parameters = [mantissa, exponent.max(0), exponent.min(0)].map(|each| Expr::from(each).splat(value.ty().lanes));
    stepwise(isa, b, value, &parameters, if exponent < 0 { NegativeHalves::All } else { NegativeHalves::None })
}

fn stepwise(isa: &dyn Isa, b: &mut Builder, value: &Expr, parameters: &[Expr; 3], halves: NegativeHalves) -> Expr {
    let [mantissa, left, right] = parameters;
    let shifted = b.bind("shifted", value << left);
    let high = b.bind("high", isa.doubling_multiply_high(&shifted, mantissa));
    let corrected = match halves {
        NegativeHalves::None => high,
        NegativeHalves::All => b.bind("corrected", &high + (&high >> 31)),
        NegativeHalves::ThoseThatShift => b.bind("corrected", &high + ((&high & right) >> 31)),
    };
    isa.rounding_shift(&corrected, right)
}

/// A staircase for each channel, or one for all if they share a multiplier, so that they share its parameters too.
///
/// A channel whose result is constant often has an extreme bias and multiplier, which would rule out the cheaper
/// forms for its whole layer. It gets plain ones with the same result.
fn staircases(channels: &mut [Channel], rounding: Rounding, encoding: Encoding) -> Option<Vec<Staircase>> {
    let ranges: Vec<_> = channels.iter().map(Channel::range).collect::<Option<_>>()?;
    let shared = channels[0].multiplier;
    if channels.iter().all(|channel| channel.multiplier == shared) {
        let all = ranges.iter().map(|range| *range.start()).min()?..=ranges.iter().map(|range| *range.end()).max()?;
        return Some(vec![Staircase::new(shared, rounding, encoding, &all)?]);
    }
    let each = channels.iter_mut().zip(&ranges).map(|(channel, range)| {
        let staircase = Staircase::new(channel.multiplier, rounding, encoding, range)?;
        let Some(level) = staircase.constant() else { return Some(staircase) };
        const QUARTER: Multiplier = Multiplier { mantissa: 1 << 30, exponent: -1 };
        channel.weights.fill(0);
        (channel.bias, channel.multiplier) = (4 * (level - encoding.zero_point), QUARTER);
        Staircase::new(QUARTER, rounding, encoding, &(channel.bias..=channel.bias))
    });
    each.collect()
}

/// The cheapest kind of affine form that every channel has: one shift for all, a shift each, or signed.
fn affine_forms(staircases: &[Staircase]) -> Option<Vec<Affine>> {
    let all = |form: &dyn Fn(&Staircase) -> Option<Affine>| staircases.iter().map(form).collect::<Option<_>>();
    let shared_shift = staircases.iter().map(Affine::widest_shift).min()?;
    all(&|staircase| Affine::unsigned(staircase, shared_shift))
        .or_else(|| all(&|staircase| Affine::unsigned(staircase, Affine::widest_shift(staircase))))
        .or_else(|| all(&Affine::signed))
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
