//! Random float networks, with the layers and the inputs that are known to ruin a careless quantizer.

use rand::{RngExt, SeedableRng};
use tinsmith_compose::functions::{gelu, logistic};
use tinsmith_graph::{Cell, Gate, Graph, Lstm, Tensor, ValueId};

use super::{FloatNetwork, float};
use crate::{Random, pick};

/// A network from `[1, steps, channels]` to one output, and how its inputs are spread.
pub struct FloatModel {
    pub graph: Graph,
    /// Each input channel's mean and deviation.
    channels: Vec<[f32; 2]>,
    /// The loudness of whole samples varies by up to this factor either way.
    loudness: f32,
}

impl FloatModel {
    pub fn random(seed: u64) -> Self {
        let mut network = FloatNetwork::new(seed);
        let random = &mut network.random;
        let (shape, is_unlike) = ([1, pick(random, &[1, 4, 8]), pick(random, &[3, 8, 32])], random.random_bool(0.3));
        let spread = |_| match is_unlike {
            true => [pick(random, &[0.0, 0.5, 20.0, 1000.0]), pick(random, &[0.1, 1.0, 30.0])],
            false => [0.0, 1.0],
        };
        let (channels, loudness) = (Vec::from_iter((0..shape[2]).map(spread)), pick(random, &[1.0, 1.0, 10.0]));
        let graph = network.finish(&shape, |network, mut x| {
            if is_unlike {
                let [means, deviations] =
                    [0, 1].map(|at| network.numbers(&Vec::from_iter(channels.iter().map(|each| each[at]))));
                x = network.layer("standardise").map(&[x, means, deviations], |x| (&x[0] - &x[1]) / &x[2]);
            }
            for _ in 0..network.random.random_range(1..=4) {
                x = network.random_block(x);
            }
            network.random_head(x)
        });
        Self { graph, channels, loudness }
    }

    /// Each seed gives other samples from the same distribution.
    pub fn samples(&self, seed: u64, count: usize) -> Vec<Tensor> {
        let (mut random, shape) = (Random::seed_from_u64(seed), &self.graph[self.graph.body.inputs[0]].ty.shape);
        let sample = |_| {
            let loudness = self.loudness.powf(random.random_range(-1.0..1.0));
            let element = |&[mean, deviation]: &[f32; 2]| {
                let bell: f32 = (0..3).map(|_| random.random_range(-1.0..1.0)).sum();
                mean + deviation * loudness * bell
            };
            Tensor::from_floats(float(shape), self.channels.iter().cycle().take(shape.iter().product()).map(element))
        };
        (0..count).map(sample).collect()
    }
}

impl FloatNetwork {
    fn random_block(&mut self, x: ValueId) -> ValueId {
        let (shape, width) = (self.composer.shape(x), pick(&mut self.random, &[8, 16, 40]));
        match self.random.random_range(0..13) {
            0 | 1 => {
                let (y, kind) = (self.dense(x, width), self.random.random_range(0..4));
                self.layer("activation")
                    .map(&[y], |y| [y[0].max(0), y[0].tanh(), logistic(&y[0]), gelu(&y[0])][kind].clone())
            }
            2 => {
                let y = self.dense(x, shape[2]);
                self.layer("residual").map(&[x, y], |x| &x[0] + &x[1])
            }
            3 => {
                let parts = [(); 2].map(|()| self.dense(x, width));
                let squares = parts.map(|part| self.layer("square").map(&[part], |x| &x[0] * &x[0]));
                let (power, takes_log) = (self.layer("add").map(&squares, |x| &x[0] + &x[1]), self.random.random());
                self.layer("root").map(&[power], |x| if takes_log { (&x[0] + 1e-3).log() } else { x[0].sqrt() })
            }
            4 => {
                let gains = Vec::from_iter((0..shape[2]).map(|_| pick(&mut self.random, &[0.2, 1.0, 1.0, 1.0, 12.0])));
                self.normalize(x, &gains)
            }
            5 => {
                let lstm =
                    Lstm { gates: Gate::USUAL_ORDER, couples_gates: false, has_peepholes: false, cell_clip: None };
                let cells =
                    [Cell::Rnn, Cell::Gru { resets_last: true }, Cell::Gru { resets_last: false }, Cell::Lstm(lstm)];
                let cell = pick(&mut self.random, &cells);
                self.recurrent(x, cell, width)
            }
            6 => {
                let mask = pick(&mut self.random, &[None, Some(-1e4), Some(f32::NEG_INFINITY)]);
                self.attention(x, mask)
            }
            7 => {
                let kept = pick(&mut self.random, &[0.5, 0.9]);
                self.with_state(&shape, |network, old| network.map(&[old, x], |x| &x[0] * kept + &x[1] * (1.0 - kept)))
            }
            8 => self.branch(x, 0.0),
            9 => {
                let [value, gate] = [(); 2].map(|()| self.dense(x, width));
                let gate = self.layer("sigmoid").map(&[gate], |x| logistic(&x[0]));
                self.layer("gate").map(&[value, gate], |x| &x[0] * &x[1])
            }
            10 => {
                let image = self.composer.reshape(x, vec![1, shape[1], 1, shape[2]]).unwrap();
                let y = self.conv(image, 8);
                let y = self.layer("relu").map(&[y], |y| y[0].max(0));
                let y = self.grouped_conv(y, 8, 8);
                self.composer.reshape(y, vec![1, shape[1], 8]).unwrap()
            }
            11 => {
                // A window of the latest three inputs, whose oldest joins the newest.
                let window = self.with_state(&[1, shape[1], 3 * shape[2]], |network, old| {
                    let rest = network.composer.slice_axis(old, 2, shape[2]..3 * shape[2]).unwrap();
                    network.concat(&[rest, x])
                });
                self.dense(window, width)
            }
            _ => {
                let y = self.dense(x, width);
                let axis = if shape[1] > 1 { self.random.random_range(1..3) } else { 2 };
                self.softmax(y, axis)
            }
        }
    }

    fn random_head(&mut self, x: ValueId) -> ValueId {
        let y = self.dense(x, 5);
        match self.random.random_range(0..4) {
            0 => y,
            1 => self.softmax(y, 2),
            2 => self.layer("offset").map(&[y], |y| &y[0] * 3.0 + 500.0),
            _ => {
                let (boxes, scores) = (self.layer("boxes").map(&[y], |y| &y[0] * 200.0), self.dense(x, 3));
                let scores = self.layer("scores").map(&[scores], |x| logistic(&x[0]));
                self.concat(&[boxes, scores])
            }
        }
    }
}
