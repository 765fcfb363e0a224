//! Sorts, transforms and suppression, against their plain definitions.

use std::cmp::Reverse;
use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_compose::{Composer, Direction, Suppression};
use tinsmith_graph::{Element, Error, Fourier, Tensor, TensorType, ValueId};
use tinsmith_reference::{FOLDER, Interpreter};

fn run<const N: usize>(
    input: &Tensor,
    build: impl FnOnce(&mut Composer, ValueId) -> Result<[ValueId; N], Error>,
) -> Vec<Tensor> {
    let mut composer = Composer::new(FOLDER);
    let value = composer.input(input.ty.clone()).unwrap();
    let outputs = build(&mut composer, value).unwrap();
    let graph = composer.finish(outputs.to_vec()).unwrap();
    Interpreter::new(&graph).run(std::slice::from_ref(input)).unwrap()
}

fn floats(shape: &[usize], numbers: impl IntoIterator<Item = f32>) -> Tensor {
    Tensor::from_floats(TensorType::plain(Element::F32, shape), numbers)
}

#[test]
fn top_k_is_a_stable_sort_whether_it_scans_or_merges() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (len, count) in [(1, 1), (2, 2), (7, 3), (32, 32), (33, 33), (50, 5), (100, 70)] {
        let numbers: Vec<i64> = (0..2 * len * 3).map(|_| rng.random_range(-5..5)).collect();
        let input = Tensor::from_integers(TensorType::plain(Element::I8, [2, len, 3]), numbers.clone());
        let outputs = run(&input, |composer, value| composer.top_k(value, 1, count, Direction::Descending));
        for (at, (value, position)) in outputs[0].integers().zip(outputs[1].integers()).enumerate() {
            let element = |position: usize| numbers[(at / 3 / count * len + position) * 3 + at % 3];
            let mut order: Vec<usize> = (0..len).collect();
            order.sort_by_key(|&position| Reverse(element(position)));
            let expected = order[at / 3 % count];
            assert_eq!((value, position as usize), (element(expected), expected), "{count} of {len}, at {at}");
        }
    }
}

#[test]
fn zeros_tie_and_nans_come_last() {
    let input = floats(&[7], [-f32::NAN, 0.0, f32::INFINITY, -0.0, -1.5, f32::NEG_INFINITY, 1e-40]);
    let outputs = run(&input, |composer, value| composer.top_k(value, 0, 7, Direction::Ascending));
    assert_eq!(Vec::from_iter(outputs[1].integers()), [5, 4, 1, 3, 6, 2, 0]);
}

fn assert_near(found: &Tensor, expected: impl IntoIterator<Item = f32>, len: usize) {
    let expected = Vec::from_iter(expected);
    assert_eq!(found.ty.element_count(), expected.len());
    for (found, expected) in found.floats().zip(expected) {
        assert!((found - expected).abs() < 1e-5, "length {len}: {found} is not {expected}");
    }
}

/// The first bins of a signal's transform.
fn spectrum(signal: &[[f32; 2]], bins: usize) -> Vec<f32> {
    let bin = |bin: usize| {
        signal.iter().enumerate().fold([0.0; 2], |sum, (at, sample)| {
            let (sin, cos) = (-TAU * (bin * at) as f64 / signal.len() as f64).sin_cos();
            let [real, imaginary] = sample.map(f64::from);
            [sum[0] + real * cos - imaginary * sin, sum[1] + real * sin + imaginary * cos]
        })
    };
    (0..bins).flat_map(bin).map(|part| part as f32).collect()
}

#[test]
fn transforms_of_any_length_match_their_sums_and_invert() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for len in [1, 2, 3, 4, 6, 13, 15, 49, 60, 64] {
        let numbers: Vec<f32> = (0..4 * len).map(|_| rng.random_range(-1.0..1.0)).collect();
        let outputs = run(&floats(&[2, len, 2], numbers.clone()), |composer, value| {
            let forward = composer.fourier(value, Fourier::Forward)?;
            Ok([forward, composer.fourier(forward, Fourier::Inverse)?])
        });
        assert_near(&outputs[0], numbers.as_chunks().0.chunks(len).flat_map(|row| spectrum(row, len)), len);
        assert_near(&outputs[1], numbers.clone(), len);

        let outputs = run(&floats(&[2, 2, len], numbers.clone()), |composer, value| {
            let forward = composer.fourier(value, Fourier::Real)?;
            Ok([forward, composer.fourier(forward, Fourier::InverseReal { len })?])
        });
        let complex: Vec<[f32; 2]> = numbers.iter().map(|&real| [real, 0.0]).collect();
        assert_near(&outputs[0], complex.chunks(len).flat_map(|row| spectrum(row, len / 2 + 1)), len);
        assert_near(&outputs[1], numbers, len);
    }
}

#[test]
fn suppression_keeps_the_best_of_each_cluster_in_each_class() {
    // The first two boxes overlap by 0.6.
    let corners = [0.0, 1.0, 10.0, 20.0].into_iter().flat_map(|left| [0.0, left, 1.0, left + 4.0]);
    let scores = floats(&[4, 2], [0.8, 0.9, 0.9, 0.9, 0.7, 0.1, 0.6, 0.7]);
    for (most_per_class, expected) in [(9, [1, 4, 2, 7, 3, -1]), (2, [1, 4, 2, 7, -1, -1]), (0, [-1; 6])] {
        let outputs = run(&scores, |composer, scores| {
            let boxes = composer.constant(floats(&[4, 4], corners.clone()))?;
            let candidates = composer.map(&[scores], |score| score[0].at_least(0.5))?;
            let most_overlap = composer.floats([0.5])?;
            composer.suppress(&Suppression { boxes, scores, candidates, most_overlap, most_per_class, most: 6 })
        });
        assert_eq!(Vec::from_iter(outputs[0].integers()), expected);
        assert_eq!(outputs[1].integers().sum::<i64>(), expected.iter().filter(|&&kept| kept >= 0).count() as i64);
    }
}
