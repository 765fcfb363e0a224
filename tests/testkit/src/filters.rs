//! Seeded weights, with the biases and multipliers that suit them.

use rand::RngExt;
use tinsmith_graph::{Clamp, Multiplier, Tensor, Window};
use tinsmith_reference::fixed;

use crate::{Activation, ConvSpec, Multipliers, Random, Style, Weights, pick};

/// Where a layer's results should fall.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub zero_point: i32,
    pub clamp: Clamp,
}

impl Goal {
    pub fn new(random: &mut Random, activation: Activation) -> Self {
        match activation {
            Activation::Signed => Self { zero_point: random.random_range(-60..=60), clamp: Clamp::INT8 },
            Activation::Relu => Self { zero_point: -128, clamp: Clamp::INT8 },
            Activation::Narrow => {
                let clamp = Clamp { min: random.random_range(-127..=-20), max: random.random_range(40..=127) };
                let anywhere = any_zero_point(random);
                Self { zero_point: pick(random, &[clamp.min, anywhere]), clamp }
            }
        }
    }
}

/// Picks a zero point, which is often one of the ends of int8.
pub(crate) fn any_zero_point(random: &mut Random) -> i32 {
    let anywhere = random.random_range(-128..=127);
    pick(random, &[-128, -128, 127, 0, anywhere, anywhere, anywhere, anywhere])
}

/// One output channel's constants.
pub(crate) struct Filter {
    pub weights: Vec<i8>,
    pub bias: i32,
    pub multiplier: Multiplier,
}

#[derive(Clone, Copy)]
enum Kind {
    Spread,
    AboveOne,
    Tiny,
    Wrapping,
    /// The result is constant, since all weights are 0.
    Empty,
    /// The result is constant, since the bias outweighs every sum.
    Saturated,
}

impl Kind {
    fn new(random: &mut Random, style: Style) -> Self {
        if style.dead_channels && random.random_bool(0.5) {
            pick(random, &[Self::Empty, Self::Saturated])
        } else if style.multipliers == Multipliers::Extreme && random.random_bool(0.5) {
            pick(random, &[Self::AboveOne, Self::AboveOne, Self::Tiny, Self::Tiny, Self::Wrapping])
        } else {
            Self::Spread
        }
    }
}

/// The filters of a convolution whose input, of shape `[N, H, W, C]`, is like `samples`.
pub(crate) fn filters(random: &mut Random, spec: &ConvSpec, goal: Goal, samples: &[Tensor]) -> Vec<Filter> {
    let channels = samples[0].ty.shape[3];
    let (depth, taps) = (channels / spec.groups, spec.window.rows.size * spec.window.columns.size);
    let unread: Vec<bool> = (0..channels).map(|_| spec.style.dead_channels && random.random_bool(0.25)).collect();
    let mut shared = None;

    let filter = |channel: usize| {
        let first = channel / (spec.channels / spec.groups) * depth;
        let kind = Kind::new(random, spec.style);
        let mut weights = weights(random, kind, spec.style.weights, taps * depth);
        for (weight, _) in
            weights.iter_mut().zip(unread[first..][..depth].iter().cycle()).filter(|(_, unread)| **unread)
        {
            *weight = 0;
        }
        let (mean, deviation) =
            moments(samples.iter().flat_map(|each| sums(each, spec.window, first, &weights)).collect());

        let (low, width) = (f64::from(goal.clamp.min - goal.zero_point), f64::from(goal.clamp.max - goal.clamp.min));
        // Where the clamp starts at the zero point, a fair share of the results should be cut off there.
        let centre =
            low + width * if low == 0.0 { random.random_range(0.15..0.4) } else { random.random_range(0.35..0.65) };
        let mut spreading = (width * random.random_range(0.2..0.35) / deviation.max(1.0)).min(0.99);
        if spec.style.multipliers == Multipliers::Shared {
            spreading = *shared.get_or_insert(spreading);
        }
        let (real, bias) = match kind {
            Kind::Spread | Kind::Empty => (spreading, centre / spreading - mean),
            Kind::AboveOne => {
                let anywhere = random.random_range(1.0..3.0);
                let real = pick(random, &[1.0, 2.0, anywhere, anywhere, anywhere * 100.0]);
                (real, centre / real - mean)
            }
            Kind::Tiny => {
                // The sums straddle the threshold between two results, the furthest that a bias can reach.
                let real = random.random_range(-31.0..-18.0_f64).exp2();
                let reach = real * f64::from(i32::MAX);
                (real, (centre.clamp(-reach, reach).trunc() - 0.5_f64.copysign(centre)) / real - mean)
            }
            Kind::Wrapping => (random.random_range(-26.0..-23.0_f64).exp2(), f64::from(i32::MAX) - mean),
            Kind::Saturated => {
                let widest: f64 = weights.iter().map(|&weight| 255.0 * f64::from(weight).abs()).sum();
                (spreading, pick(random, &[-1.0, -1.0, -1.0, 1.0]) * (widest + 256.0 / spreading))
            }
        };
        let multiplier = fixed::multiplier(real).expect("the multiplier is within range");
        Filter { weights, bias: bias as i64 as i32, multiplier }
    };
    (0..spec.channels).map(filter).collect()
}

fn weights(random: &mut Random, kind: Kind, style: Weights, len: usize) -> Vec<i8> {
    match (kind, style) {
        (Kind::Empty, _) => vec![0; len],
        (Kind::AboveOne, _) => {
            // With more than one nonzero weight, nearly every result would saturate.
            let mut weights = vec![0; len];
            weights[random.random_range(0..len)] = pick(random, &[-1, 1]);
            weights
        }
        (_, Weights::Ordinary) => (0..len).map(|_| random.random_range(-127..=127)).collect(),
        (_, Weights::Trained | Weights::Small) => {
            let most = if style == Weights::Trained { 31 } else { 4 };
            let weight = |_| match random.random_bool(0.01) {
                true => pick(random, &[-128, 127]),
                false => (0..4).map(|_| random.random_range(-most..=most)).sum(),
            };
            (0..len).map(weight).collect()
        }
        (_, Weights::FourBit) if random.random_bool(0.2) => vec![pick(random, &[-8, 7]); len],
        (_, Weights::FourBit) => (0..len).map(|_| random.random_range(-8..=7)).collect(),
        (_, Weights::Extreme) if random.random_bool(0.25) => vec![pick(random, &[-128, -128, 127]); len],
        (_, Weights::Extreme) => (0..len).map(|_| pick(random, &[-128, -128, -128, 127, 127, -127, -1, 1])).collect(),
    }
}

/// A filter's sum at each position of its window. It reads the channels from `first` on.
fn sums(input: &Tensor, Window { rows, columns }: Window, first: usize, weights: &[i8]) -> Vec<f64> {
    let [batches, height, width, channels] = input.ty.shape[..] else { panic!("an image has four axes") };
    let (depth, zero_point) = (weights.len() / (rows.size * columns.size), input.ty.zero_point());
    let sum = |batch: usize, y: usize, x: usize| -> i32 {
        let taps = weights.chunks(depth).enumerate().filter_map(|(tap, weights)| {
            let (y, x) = (rows.source(y, tap / columns.size, height)?, columns.source(x, tap % columns.size, width)?);
            let pixel = &input.data[((batch * height + y) * width + x) * channels + first..];
            let products =
                pixel.iter().zip(weights).map(|(x, &w)| (i32::from(x.cast_signed()) - zero_point) * i32::from(w));
            Some(products.sum::<i32>())
        });
        taps.sum()
    };
    let (ys, xs) = (rows.output_len(height), columns.output_len(width));
    (0..batches * ys * xs).map(|at| sum(at / xs / ys, at / xs % ys, at % xs).into()).collect()
}

/// The mean and the standard deviation.
fn moments(numbers: Vec<f64>) -> (f64, f64) {
    let count = numbers.len() as f64;
    let mean = numbers.iter().sum::<f64>() / count;
    (mean, (numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / count).sqrt())
}
