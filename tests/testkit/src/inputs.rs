//! Seeded inputs.

use rand::{RngExt, SeedableRng};
use tinsmith_graph::{Element, Graph, Tensor, TensorType};

use crate::{Random, pick};

/// Float inputs lie within this of 0, unless they are extreme.
pub(crate) const FLOAT_REACH: f32 = 8.0;

#[derive(Clone, Copy)]
pub(crate) enum Fill {
    Uniform,
    Minimum,
    Maximum,
    Extremes,
    /// See [`awkward_word`].
    Awkward,
}

/// A tensor for each of the graph's inputs.
///
/// Modulo 8, seed 1 gives only minima, 2 only maxima and 3 a mixture of both. Seeds 6 and 7 give small numbers, powers
/// of two, infinities and NaN. The others give uniform noise.
pub fn random_inputs(graph: &Graph, seed: u64) -> Vec<Tensor> {
    let fill = match seed % 8 {
        1 => Fill::Minimum,
        2 => Fill::Maximum,
        3 => Fill::Extremes,
        6 | 7 => Fill::Awkward,
        _ => Fill::Uniform,
    };
    let mut random = Random::seed_from_u64(seed);
    // Apart from the stream that a graph of the same seed took its weights from.
    random.set_stream(1);
    graph.body.inputs.iter().map(|&id| random_tensor(&mut random, &graph[id].ty, fill)).collect()
}

pub(crate) fn random_tensor(random: &mut Random, ty: &TensorType, fill: Fill) -> Tensor {
    let indices = 0..ty.element_count();
    if let Fill::Awkward = fill {
        return Tensor::from_integers(ty.clone(), indices.map(|_| awkward_word(random, ty.element)));
    }
    if let Some(range) = ty.element.range() {
        let limits = [*range.start(), *range.end()];
        let elements =
            indices.map(|_| extreme(random, fill, limits).unwrap_or_else(|| random.random_range(range.clone())));
        return Tensor::from_integers(ty.clone(), elements);
    }
    // Floats lie on a grid, so that some fall half-way between two quantized steps.
    let on_grid = |random: &mut Random| random.random_range(-1024..=1024) as f32 / 1024.0 * FLOAT_REACH;
    let elements = indices.map(|_| extreme(random, fill, [f32::MIN, f32::MAX]).unwrap_or_else(|| on_grid(random)));
    Tensor::from_floats(ty.clone(), elements)
}

fn extreme<T: Copy>(random: &mut Random, fill: Fill, limits: [T; 2]) -> Option<T> {
    match fill {
        Fill::Uniform | Fill::Awkward => None,
        Fill::Minimum => Some(limits[0]),
        Fill::Maximum => Some(limits[1]),
        Fill::Extremes => Some(pick(random, &limits)),
    }
}

/// An element that is small, near a power of two or an end of its range, half-way between two integers, or no number.
pub(crate) fn awkward_word(random: &mut Random, element: Element) -> i64 {
    let (small, nudge): (i64, i64) = (random.random_range(-9..=9), random.random_range(-1..=1));
    if element.is_float() {
        let power = 2_f32.powi(random.random_range(-8..=65)) * pick(random, &[1.0, 1.0, -1.0]);
        let float = match random.random_range(0..16) {
            0 => pick(random, &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, f32::MAX, 0.5_f32.next_down()]),
            1 | 2 => f32::from_bits((i64::from(power.to_bits()) + nudge) as u32),
            3..8 => small as f32 / 2.0,
            8..10 => random.random_range(-70_000..=70_000) as f32 / 2.0,
            _ => random.random_range(-FLOAT_REACH..FLOAT_REACH),
        };
        return Tensor::from_floats(TensorType::plain(element, []), [float]).words().sum();
    }
    let width = 8 * element.bytes();
    let power = 1_i64 << random.random_range(0..width);
    element.word(match random.random_range(0..8) {
        0..3 => small,
        3 => power.wrapping_mul(pick(random, &[1, -1])).wrapping_add(nudge),
        4 => (1_i64 << (width - 1)).wrapping_add(nudge),
        _ => random.random::<i64>() >> random.random_range(64 - width..64),
    })
}
