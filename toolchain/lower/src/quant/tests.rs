//! Checks each cheaper form against the reference arithmetic, at every accumulator in its range and not only at the
//! corners.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_graph::{Add, Clamp, Multiplier, Rounding};
use tinsmith_reference::{add_element, fixed};

use super::affine::Affine;
use super::requantizer::hides_negative_halves;
use super::staircase::Staircase;
use super::{Channel, Encoding, LinearAdd, Products};

const RELU: Encoding = Encoding { zero_point: -128, clamp: Clamp::INT8 };

fn encoding(rng: &mut ChaCha8Rng) -> Encoding {
    let zero_point = [-128, 127, 0, rng.random_range(-128..128)][rng.random_range(0..4)];
    let min = [-128, zero_point][rng.random_range(0..2)];
    Encoding { zero_point, clamp: Clamp { min, max: [127, rng.random_range(min..128)][rng.random_range(0..2)] } }
}

fn multiplier(rng: &mut ChaCha8Rng, exponents: RangeInclusive<i32>) -> Multiplier {
    let mantissa = [1 << 30, i32::MAX, 3 << 29].get(rng.random_range(0..8)).copied();
    Multiplier {
        mantissa: mantissa.unwrap_or(rng.random_range(1 << 30..=i32::MAX)),
        exponent: rng.random_range(exponents),
    }
}

/// Staircases with ranges around 0, and tiny multipliers with ranges far from it, as huge biases give.
fn staircases() -> impl Iterator<Item = (Staircase, RangeInclusive<i32>)> {
    (0..300).filter_map(|seed| {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (exponents, centre) =
            if seed % 4 == 0 { (-31..=-20, rng.random_range(-1 << 30..1 << 30)) } else { (-12..=2, 0) };
        let range = centre - rng.random_range(0..60_000)..=centre + rng.random_range(0..60_000);
        Some((Staircase::new(multiplier(rng, exponents), Rounding::Twice, encoding(rng), &range)?, range))
    })
}

fn plain(staircase: &Staircase, accumulator: i32) -> i32 {
    staircase.encoding.store(fixed::multiply(accumulator, staircase.multiplier))
}

#[test]
fn affine_forms_equal_the_reference_everywhere() {
    let mut found = [0; 3];
    for (staircase, range) in staircases() {
        let (widest, clamp) = (Affine::widest_shift(&staircase), staircase.encoding.clamp);
        let forms = [
            Affine::unsigned(&staircase, widest),
            Affine::unsigned(&staircase, widest - 3),
            Affine::signed(&staircase),
        ];
        for (kind, form) in forms.into_iter().enumerate().filter_map(|(kind, form)| Some((kind, form?))) {
            found[kind] += 1;
            for accumulator in range.clone() {
                let result = form.evaluate(accumulator).unwrap().clamp(clamp.min, clamp.max);
                assert_eq!(result, plain(&staircase, accumulator), "{form:?} at {accumulator}");
            }
        }
    }
    assert!(found.iter().all(|&count| count > 80), "{found:?}");
}

#[test]
fn after_a_relu_one_shift_serves_ordinary_scales() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for _ in 0..200 {
        let staircase =
            Staircase::new(multiplier(rng, -10..=-7), Rounding::Twice, RELU, &(-1 << 21..=1 << 21)).unwrap();
        assert!(Affine::unsigned(&staircase, 6).is_some(), "{:?}", staircase.multiplier);
    }
}

#[test]
fn negative_halves_are_ignored_only_where_they_cannot_show() {
    let mut counts = [0; 2];
    for (staircase, mut range) in staircases().filter(|(staircase, _)| staircase.multiplier.exponent < 0) {
        let Multiplier { mantissa, exponent } = staircase.multiplier;
        let rounded_up = |accumulator| {
            let high = f64::from(fixed::multiply(accumulator, Multiplier { mantissa, exponent: 0 }));
            staircase.encoding.store((high * 2f64.powi(exponent) + 0.5).floor() as i32)
        };
        let hidden = hides_negative_halves(&staircase);
        assert_eq!(hidden, range.all(|accumulator| rounded_up(accumulator) == plain(&staircase, accumulator)));
        counts[usize::from(hidden)] += 1;
    }
    assert!(counts.iter().all(|&count| count > 20), "{counts:?}");
}

#[test]
fn arithmetic_that_can_wrap_has_no_staircase() {
    let eight = Multiplier { mantissa: 1 << 30, exponent: 4 };
    assert!(Staircase::new(eight, Rounding::Twice, RELU, &(0..=1 << 26)).is_some());
    assert!(Staircase::new(eight, Rounding::Twice, RELU, &(0..=1 << 27)).is_none());
}

#[test]
fn a_channels_range_is_reached_and_never_passed() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    for _ in 0..200 {
        let weights: Vec<i8> = (0..5).map(|_| [-128, 127, 0, rng.random()][rng.random_range(0..4)]).collect();
        let bias = [0, i32::MAX - 40_000, i32::MIN + 40_000][rng.random_range(0..3)];
        let total = |corner: usize| {
            let input = |at: usize| if corner >> at & 1 == 0 { -128 } else { 127 };
            weights.iter().enumerate().fold(i64::from(bias), |sum, (at, &weight)| sum + i64::from(weight) * input(at))
        };
        let ends = [(0..32).map(total).min(), (0..32).map(total).max()].map(|end| i32::try_from(end.unwrap()).ok());
        let range = Channel { products: Products::Known(weights.clone()), bias }.range();
        assert_eq!(range, ends[0].zip(ends[1]).map(|(low, high)| low..=high));
    }
}

#[test]
fn linear_additions_equal_the_reference_and_are_usually_found() {
    let mut found = 0;
    for seed in 0..40 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (encoding, zero_points) = (encoding(rng), [-128, rng.random_range(-128..128)]);
        let inputs = [Multiplier { mantissa: 1 << 30, exponent: 0 }, multiplier(rng, -3..=-1)];
        let add = Add { left_shift: 20, inputs, output: multiplier(rng, -20..=-17), clamp: encoding.clamp };
        let Some(form) = LinearAdd::fit(&add, zero_points, encoding) else { continue };
        found += 1;
        for (a, b) in (-128..128).flat_map(|a| (-128..128).map(move |b| (a, b))) {
            let expected = encoding.store(add_element(&add, a - zero_points[0], b - zero_points[1]));
            assert_eq!(form.evaluate([a, b]).clamp(add.clamp.min, add.clamp.max), expected);
        }
    }
    assert!(found >= 20, "{found}");
}

#[test]
fn wide_forms_equal_the_reference_for_any_int32() {
    let mut found = 0;
    for seed in 0..300 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut multipliers = Vec::from_iter((0..4).map(|_| multiplier(rng, -31..=-1)));
        multipliers.push(Multiplier { mantissa: 0, exponent: 0 });
        let zero_point = [0, 0, -128, 127][seed as usize % 4];
        for (form, &multiplier) in Affine::wide(&multipliers, zero_point).into_iter().flatten().zip(&multipliers) {
            let near_halves =
                (0..200).map(|_| (rng.random::<i32>() >> rng.random_range(0..32) << 12) + rng.random_range(0..2));
            for sum in near_halves.chain([i32::MIN, i32::MAX, -1, 0]) {
                assert_eq!(
                    form.evaluate(sum),
                    Some(fixed::rescale(sum.into(), multiplier, Rounding::Wide) + zero_point)
                );
            }
            found += 1;
        }
    }
    assert!(found > 700, "{found}");
}

#[test]
fn a_negative_nudged_sum_gives_nothing_above_the_zero_point() {
    for (staircase, _) in staircases().filter(|(staircase, _)| staircase.encoding == RELU) {
        let form = Affine::unsigned(&staircase, Affine::widest_shift(&staircase));
        assert!(form.is_none_or(|form| form.nudge >= 0), "{form:?}");
    }
}
