//! Seeded inputs.

use rand::{RngExt, SeedableRng};
use tinsmith_graph::{Graph, Tensor, TensorType};

use crate::{Random, pick};

/// Float inputs lie within this of 0, unless they are extreme.
pub(crate) const FLOAT_REACH: f32 = 8.0;

#[derive(Clone, Copy)]
pub(crate) enum Fill {
    Uniform,
    Minimum,
    Maximum,
    Extremes,
}

/// A tensor for each of the graph's inputs.
///
/// Modulo 8, seed 1 gives only minima, 2 only maxima and 3 a mixture of both. The others give uniform noise.
pub fn random_inputs(graph: &Graph, seed: u64) -> Vec<Tensor> {
    let fill = match seed % 8 {
        1 => Fill::Minimum,
        2 => Fill::Maximum,
        3 => Fill::Extremes,
        _ => Fill::Uniform,
    };
    let mut random = Random::seed_from_u64(seed);
    // Apart from the stream that a graph of the same seed took its weights from.
    random.set_stream(1);
    graph.body.inputs.iter().map(|&id| random_tensor(&mut random, &graph[id].ty, fill)).collect()
}

pub(crate) fn random_tensor(random: &mut Random, ty: &TensorType, fill: Fill) -> Tensor {
    let indices = 0..ty.element_count();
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
        Fill::Uniform => None,
        Fill::Minimum => Some(limits[0]),
        Fill::Maximum => Some(limits[1]),
        Fill::Extremes => Some(pick(random, &limits)),
    }
}
