//! Seeded inputs, for when the user gives none. They are valid for what reads them, as far as that can be found out.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_graph::{Graph, Op, Tensor, ValueId};
use tinsmith_reference::{Demand, Error, input_domains};

use super::oracle::{Answer, Oracle, is_not_ready};

/// If a sample gives nothing to compare, it is drawn again from each of these ranges, which count from the zero point.
const FALLBACK_RANGES: [Demand; 5] = [
    Demand::new(0.0, f64::INFINITY),
    Demand::new(1.0, 4.0),
    Demand::new(0.0, 1.0),
    Demand::new(1.0, 1.0),
    Demand::new(0.0, 0.0),
];

/// Once the fallback ranges have failed for this many samples, later samples do not try them.
const MAX_FAILED_SAMPLES: usize = 4;

/// An endless series of samples.
pub struct RandomSamples<'a> {
    graph: &'a Graph,
    domains: Vec<Vec<Demand>>,
    random: ChaCha8Rng,
    count: usize,
    failed_samples: usize,
}

/// How much a run gives to compare, from the least to the most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Usefulness {
    EndlessLoop,
    Fault,
    OutputWithNothingFinite,
    OutputWithLittleFinite,
    Full,
}

impl Usefulness {
    fn of(result: &Result<Answer, Error>, after: &Oracle) -> Self {
        let floats = &after.last_floats;
        match result {
            Err(Error::EndlessLoop { .. }) => Self::EndlessLoop,
            Ok(Ok(_)) if floats.iter().any(|floats| floats.has_nothing_finite()) => Self::OutputWithNothingFinite,
            Ok(Ok(_)) if floats.iter().any(|floats| floats.is_mostly_not_finite()) => Self::OutputWithLittleFinite,
            Ok(answer @ Err(_)) if !is_not_ready(answer) => Self::Fault,
            // Other inputs would not help with any other error.
            _ => Self::Full,
        }
    }
}

impl<'a> RandomSamples<'a> {
    pub fn new(graph: &'a Graph, seed: u64) -> Self {
        let random = ChaCha8Rng::seed_from_u64(seed);
        Self { graph, domains: input_domains(graph), random, count: 0, failed_samples: 0 }
    }

    /// Draws the next sample, with all its inputs in order.
    pub fn draw(&mut self) -> Vec<u8> {
        self.count += 1;
        bytes(&self.inputs(Demand::ANY))
    }

    /// Draws the next sample and runs it on the oracle, falling back to narrower ranges if it gives nothing to compare.
    pub fn draw_and_run(&mut self, oracle: &mut Oracle<'a>) -> (Vec<u8>, Result<Answer, Error>) {
        self.count += 1;
        let fallbacks = if self.failed_samples < MAX_FAILED_SAMPLES { &FALLBACK_RANGES[..] } else { &[] };
        let mut attempt = |within| {
            let (inputs, mut after) = (self.inputs(within), oracle.clone());
            (after.run(&inputs), inputs, after)
        };
        let mut best = attempt(Demand::ANY);
        for &within in fallbacks {
            if Usefulness::of(&best.0, &best.2) == Usefulness::Full {
                break;
            }
            best = std::cmp::max_by_key(attempt(within), best, |(result, _, after)| Usefulness::of(result, after));
        }
        let (result, inputs, after) = best;
        self.failed_samples += usize::from(Usefulness::of(&result, &after) != Usefulness::Full);
        *oracle = after;
        (bytes(&inputs), result)
    }

    fn inputs(&mut self, within: Demand) -> Vec<Tensor> {
        (0..self.domains.len()).map(|position| self.tensor(position, within)).collect()
    }

    /// Uniform noise alone would average out, and drive a network to the same answer each time.
    fn tensor(&mut self, position: usize, within: Demand) -> Tensor {
        let input = self.graph.body.inputs[position];
        let (ty, usual) = (self.graph[input].ty.clone(), bounds(self.graph, input));
        let (is_float, zero) = (ty.element.is_float(), f64::from(ty.zero_point()));
        let (from, to): (f64, f64) = (self.random.random(), self.random.random());
        let values = (0..ty.element_count()).map(|element| {
            let mut range = confined(usual, self.domains[position].get(element).copied(), is_float);
            range.narrow(Demand::new(within.low + zero, within.high + zero));
            let uniform: f64 = self.random.random();
            let fraction = match self.count % 4 {
                1 => uniform,
                2 => uniform.round(),
                _ => from + (to - from) * uniform,
            };
            range.low + (range.high - range.low) * fraction
        });
        if is_float {
            Tensor::from_floats(ty, values.map(|value| value as f32))
        } else {
            Tensor::from_integers(ty, values.map(|value| value.round() as i64))
        }
    }
}

fn bytes(inputs: &[Tensor]) -> Vec<u8> {
    inputs.iter().flat_map(|input| input.data.iter().copied()).collect()
}

/// An integer must stay within its type, but a float may leave its usual range, as when it holds an index.
fn confined(mut usual: Demand, demand: Option<Demand>, is_float: bool) -> Demand {
    let width = usual.high - usual.low;
    match demand {
        Some(demand) if is_float && demand.is_bounded() => demand,
        Some(Demand { low, .. }) if is_float && low >= usual.high => Demand::new(low, low + width),
        Some(Demand { high, .. }) if is_float && high <= usual.low => Demand::new(high - width, high),
        _ => {
            usual.narrow(demand.unwrap_or(Demand::ANY));
            usual
        }
    }
}

/// A float input takes the range that the model quantizes it to.
fn bounds(graph: &Graph, input: ValueId) -> Demand {
    if let Some(range) = graph[input].ty.element.range() {
        return Demand::new(*range.start() as f64, *range.end() as f64);
    }
    let quantize = graph.body.nodes.iter().find(|node| node.op == Op::Quantize && node.inputs == [input]);
    quantize.map_or(Demand::new(-1.0, 1.0), |node| {
        let (stored, ty) = (bounds(graph, node.outputs[0]), &graph[node.outputs[0]].ty);
        let real = |stored: f64| (stored - f64::from(ty.zero_point())) * f64::from(ty.scale().unwrap_or(1.0));
        Demand::new(real(stored.low), real(stored.high))
    })
}
