//! Float networks with seeded weights, built as importers build them, for the quantizer's tests.

mod random;

use rand::{RngExt, SeedableRng};
use tinsmith_compose::Composer;
use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{
    Aggregate, Axis, Cell, Composite, Conv, Element, Finish, Graph, Location, ModelNode, Op, Recurrent, Tensor,
    TensorType, ValueId, Window,
};
use tinsmith_reference::FOLDER;

pub use self::random::FloatModel;
use crate::Random;

fn float(shape: &[usize]) -> TensorType {
    TensorType::plain(Element::F32, shape)
}

pub struct FloatNetwork {
    pub composer: Composer,
    random: Random,
    layers: usize,
}

impl FloatNetwork {
    fn new(seed: u64) -> Self {
        Self { composer: Composer::new(FOLDER), random: Random::seed_from_u64(seed), layers: 0 }
    }

    /// The graph from one input of this shape to what `build` makes of it.
    pub fn of(shape: &[usize], build: impl FnOnce(&mut Self, ValueId) -> ValueId) -> Graph {
        Self::new(1).finish(shape, build)
    }

    fn finish(mut self, shape: &[usize], build: impl FnOnce(&mut Self, ValueId) -> ValueId) -> Graph {
        let input = self.composer.input(float(shape)).unwrap();
        let output = build(&mut self, input);
        self.composer.set_name(input, "in");
        self.composer.set_name(output, "out");
        self.composer.finish(vec![output]).unwrap()
    }

    /// Starts an operator of the model, which may be several nodes.
    pub fn layer(&mut self, kind: &str) -> &mut Self {
        let node = ModelNode::new(Location::Index { subgraph: None, index: self.layers }, kind);
        self.composer.set_place(ModelNode { name: Some(format!("/net/{kind}").into()), ..node });
        self.layers += 1;
        self
    }

    pub fn source(&self, id: ValueId) -> Source {
        self.composer.source(id)
    }

    fn channels(&self, id: ValueId) -> usize {
        self.composer.ty(id).shape.last().copied().unwrap_or(1)
    }

    /// A constant with numbers from -0.5 to 0.5.
    pub fn constant(&mut self, shape: &[usize]) -> ValueId {
        self.weights(shape, 0.5)
    }

    fn weights(&mut self, shape: &[usize], largest: f32) -> ValueId {
        let numbers = (0..shape.iter().product()).map(|_| self.random.random_range(-largest..largest));
        let tensor = Tensor::from_floats(float(shape), numbers);
        self.composer.constant(tensor).unwrap()
    }

    pub fn numbers(&mut self, all: &[f32]) -> ValueId {
        self.composer.floats(all.iter().copied()).unwrap()
    }

    pub fn formula(&mut self, shape: &[usize], element: impl FnOnce(&[Scalar]) -> Scalar) -> ValueId {
        self.composer.tensor(shape, element).unwrap()
    }

    pub fn map(&mut self, operands: &[ValueId], function: impl FnOnce(&[Scalar]) -> Scalar) -> ValueId {
        self.composer.map(operands, function).unwrap()
    }

    /// A padded 3x3 convolution.
    pub fn conv(&mut self, input: ValueId, channels: usize) -> ValueId {
        self.grouped_conv(input, channels, 1)
    }

    pub fn grouped_conv(&mut self, input: ValueId, channels: usize, groups: usize) -> ValueId {
        let axis = Axis { size: 3, pad_before: 1, pad_after: 1, ..Axis::POINT };
        let conv = Conv { window: Window { rows: axis, columns: axis }, groups, finish: Finish::FLOAT };
        let depth = self.channels(input) / groups;
        let operands = [input, self.constant(&[channels, 3, 3, depth]), self.constant(&[channels])];
        self.layer("conv").composer.apply(Op::Conv(conv), &operands, &float(&[])).unwrap()
    }

    pub fn flatten(&mut self, input: ValueId) -> ValueId {
        let len = self.composer.ty(input).element_count();
        self.composer.reshape(input, vec![1, len]).unwrap()
    }

    /// A dense layer along the last axis, whose results are about as large as its inputs.
    pub fn dense(&mut self, input: ValueId, channels: usize) -> ValueId {
        let depth = self.channels(input);
        let (weights, bias) =
            (self.weights(&[channels, depth], (3.0 / depth as f32).sqrt()), self.constant(&[channels]));
        let layer = tinsmith_compose::Layer { weights, bias, finish: Finish::FLOAT, like: float(&[]) };
        self.layer("dense").composer.dense(input, layer).unwrap()
    }

    pub fn composite(&mut self, composite: Composite, input: ValueId) -> ValueId {
        self.composer.composite(composite, &[input]).unwrap()
    }

    pub fn pool(&mut self, input: ValueId, window: &[Axis], aggregate: Aggregate) -> ValueId {
        self.composite(Composite::Pool { window: window.to_vec(), aggregate, bounds: Composite::UNBOUNDED }, input)
    }

    pub fn sum(&mut self, input: ValueId, axes: &[usize]) -> ValueId {
        self.composite(Composite::Reduce { axes: axes.to_vec(), aggregate: Aggregate::SUM }, input)
    }

    pub fn softmax(&mut self, input: ValueId, axis: usize) -> ValueId {
        self.layer("softmax").composite(Composite::Softmax { axes: vec![axis], beta: 1.0 }, input)
    }

    /// Joins tensors along their last axis.
    pub fn concat(&mut self, parts: &[ValueId]) -> ValueId {
        let axis = self.composer.ty(parts[0]).shape.len() - 1;
        self.layer("concat").composer.concat(parts, axis).unwrap()
    }

    /// Normalises the last axis, and multiplies each channel by its gain.
    pub fn normalize(&mut self, input: ValueId, gains: &[f32]) -> ValueId {
        let (axes, epsilon) = (vec![self.composer.ty(input).shape.len() - 1], 1e-5);
        let norm = Composite::Normalize {
            axes,
            epsilon,
            is_centred: true,
            is_one_pass: false,
            has_gain: true,
            has_bias: false,
        };
        let gains = self.numbers(gains);
        self.layer("norm").composer.composite(norm, &[input, gains]).unwrap()
    }

    /// The hidden state of each step, for a sequence of `[1, steps, channels]`.
    pub fn recurrent(&mut self, input: ValueId, cell: Cell, units: usize) -> ValueId {
        let (rows, mut operands) = (cell.gate_count() * units, vec![input]);
        for depth in [self.channels(input), units] {
            operands.extend([self.weights(&[rows, depth], (2.0 / depth as f32).sqrt()), self.constant(&[rows])]);
        }
        let zeros = self.composer.fill(&float(&[1, units]), 0).unwrap();
        operands.extend(vec![zeros; cell.state_count()]);
        let layer = Recurrent { projects_ahead: self.random.random(), ..Recurrent::new(cell, 1) };
        self.layer("recurrent").composer.composite_results(Composite::Recurrent(layer), &operands).unwrap()[0]
    }

    /// Self-attention over the rows of `[.., steps, channels]`. With a mask, it is added to each later step's score.
    pub fn attention(&mut self, input: ValueId, mask: Option<f32>) -> ValueId {
        let &[steps, channels] = self.composer.ty(input).shape.last_chunk().unwrap();
        let mut operands = Vec::from([(); 3].map(|()| self.dense(input, channels)));
        operands.extend(
            mask.map(|mask| {
                self.formula(&[steps, steps], |at| at[0].less_than(&at[1]).select(&Scalar::float(mask), 0))
            }),
        );
        let attention = Composite::Attention { scale: (channels as f32).sqrt().recip(), fill: None };
        self.layer("attention").composer.composite(attention, &operands).unwrap()
    }

    /// Reads a state of this shape, and writes and returns what `next` makes of it.
    pub fn with_state(&mut self, shape: &[usize], next: impl FnOnce(&mut Self, ValueId) -> ValueId) -> ValueId {
        let state = self.layer("state").composer.filled_state(&float(shape), 0).unwrap();
        let old = self.composer.read_state(state).unwrap();
        let new = next(self, old);
        self.composer.write_state(state, new).unwrap();
        new
    }

    /// One of two dense layers, by whether the input's first element is above a threshold.
    pub fn branch(&mut self, input: ValueId, threshold: f32) -> ValueId {
        let (source, channels) = (self.source(input), self.channels(input));
        let first = source.read(&vec![Scalar::int(0); source.ty.shape.len()]);
        let is_above = self.layer("if").formula(&[], |_| first.greater_than(threshold));
        let place = self.composer.place().clone();
        let [then, otherwise] = [(); 2].map(|()| {
            let (outer, own) = (self.composer.open_region(), self.composer.input(source.ty.clone()).unwrap());
            let result = self.dense(own, channels);
            self.composer.close_region(outer, vec![result])
        });
        self.composer.set_place(place);
        self.composer.node(Op::If { then, otherwise }, &[is_above, input], vec![source.ty]).unwrap()[0]
    }
}
