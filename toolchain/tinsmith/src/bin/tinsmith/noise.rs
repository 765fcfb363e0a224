//! Seeded inputs, for when the user gives none.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_graph::{Element, Graph, Op, Tensor, ValueId};

/// For each sample, all its inputs in order. The first samples do not depend on the count.
pub fn samples(graph: &Graph, count: usize, seed: u64) -> Vec<Vec<u8>> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut sample = |index| -> Vec<u8> {
        graph.body.inputs.iter().flat_map(|&input| tensor(&mut random, graph, input, index).data.to_vec()).collect()
    };
    (0..count).map(&mut sample).collect()
}

/// Uniform noise alone would average out, and drive a network to the same answer each time.
fn tensor(random: &mut ChaCha8Rng, graph: &Graph, input: ValueId, sample: usize) -> Tensor {
    let ty = graph[input].ty.clone();
    let (from, to): (f64, f64) = (random.random(), random.random());
    let [low, high] = bounds(graph, input);
    let values = (0..ty.element_count()).map(|_| {
        let uniform: f64 = random.random();
        let fraction = match sample % 4 {
            0 => uniform,
            1 => uniform.round(),
            _ => from + (to - from) * uniform,
        };
        low + (high - low) * fraction
    });
    match ty.element {
        Element::F16 | Element::Bf16 | Element::F32 => Tensor::from_floats(ty, values.map(|value| value as f32)),
        _ => Tensor::from_integers(ty, values.map(|value| value.round() as i64)),
    }
}

/// A float input takes the range that the model quantizes it to.
fn bounds(graph: &Graph, input: ValueId) -> [f64; 2] {
    if let Some(range) = graph[input].ty.element.range() {
        return [*range.start() as f64, *range.end() as f64];
    }
    let quantize = graph.body.nodes.iter().find(|node| node.op == Op::Quantize && node.inputs == [input]);
    quantize.map_or([-1.0, 1.0], |node| {
        let (result, ty) = (node.outputs[0], &graph[node.outputs[0]].ty);
        bounds(graph, result).map(|stored| (stored - f64::from(ty.zero_point())) * f64::from(ty.scale().unwrap_or(1.0)))
    })
}
