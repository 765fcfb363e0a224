//! Builds a graph of exact shapes, with seeded numbers.

mod computed;
mod control;
mod steps;

use std::collections::HashMap;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tinsmith_graph::Element::{F32, I8, I16, I32, U8};
use tinsmith_graph::{
    Axis, Builder, Clamp, Conv, Element, Finish, Graph, Location, ModelNode, Op, Pool, PoolKind, Reduce, ReduceKind,
    Rescale, Rounding, Slice, Tensor, TensorType, ValueId, Window,
};
use tinsmith_reference::{evaluate, scales};

pub use self::steps::ScanOrder;
use crate::filters::{Goal, any_zero_point, filters};
use crate::inputs::{FLOAT_REACH, Fill, random_tensor};
use crate::{Activation, ConvSpec, Random, Style, pick};

/// The number of inputs that each layer is calibrated on.
const SAMPLES: usize = 6;

/// A graph under construction. Its methods panic on shapes that do not fit, as that is a fault in the test.
pub struct Network {
    builder: Builder,
    pub(crate) random: Random,
    /// What each value holds for the calibration inputs.
    samples: HashMap<ValueId, Vec<Tensor>>,
}

impl Network {
    pub fn new(seed: u64) -> Self {
        Self { builder: Builder::new(), random: Random::seed_from_u64(seed), samples: HashMap::new() }
    }

    /// What has been built so far.
    pub fn graph(&self) -> &Graph {
        self.builder.graph()
    }

    pub fn ty(&self, x: ValueId) -> &TensorType {
        self.builder.ty(x)
    }

    /// An int8 input with a seeded scale and zero point.
    pub fn input(&mut self, shape: impl Into<Vec<usize>>) -> ValueId {
        let ty = self.any_type(I8, shape);
        self.typed_input(ty)
    }

    pub fn typed_input(&mut self, ty: TensorType) -> ValueId {
        let samples = (0..SAMPLES).map(|_| random_tensor(&mut self.random, &ty, Fill::Uniform)).collect();
        let id = self.builder.input(ty).expect("the input is valid");
        self.builder.set_name(id, format!("input{}", self.graph().body.inputs.len() - 1));
        self.samples.insert(id, samples);
        id
    }

    /// An int8 constant of uniform noise.
    pub fn constant(&mut self, shape: impl Into<Vec<usize>>) -> ValueId {
        let ty = self.any_type(I8, shape);
        self.filled_constant(&ty, Fill::Uniform)
    }

    pub(crate) fn filled_constant(&mut self, ty: &TensorType, fill: Fill) -> ValueId {
        let tensor = random_tensor(&mut self.random, ty, fill);
        self.add_constant(tensor)
    }

    pub fn conv(&mut self, x: ValueId, spec: ConvSpec) -> ValueId {
        let spec = ConvSpec { window: self.normalized(x, spec.window), ..spec };
        let ConvSpec { channels, window, groups, .. } = spec;
        let image = self.ty(x).shape.clone();
        let weights = vec![channels, window.rows.size, window.columns.size, image[3] / groups];
        self.linear(x, &image, &spec, weights, |finish| Op::Conv(Conv { window, groups, finish }))
    }

    /// Adds a matrix product from `[M, K]` to `[M, channels]`.
    pub fn matmul(&mut self, x: ValueId, channels: usize, style: Style) -> ValueId {
        let [rows, depth] = self.ty(x).shape[..] else { panic!("a matrix has two axes") };
        let spec = ConvSpec { style, ..ConvSpec::square(channels, 1, 1) };
        self.linear(x, &[1, rows, 1, depth], &spec, vec![channels, depth], Op::MatMul)
    }

    /// The result keeps the input's zero point, so only [`Activation::Narrow`] clamps anything.
    pub fn pool(&mut self, x: ValueId, kind: PoolKind, window: Window, activation: Activation) -> ValueId {
        let pool =
            Pool { kind, window: self.normalized(x, window), clamp: Goal::new(&mut self.random, activation).clamp };
        self.apply(Op::Pool(pool), &[x], self.ty(x).clone())
    }

    /// An operand's axes of size 1 broadcast.
    pub fn add(&mut self, a: ValueId, b: ValueId, activation: Activation) -> ValueId {
        let Goal { zero_point, clamp } = Goal::new(&mut self.random, activation);
        let ([a_low, a_high], [b_low, b_high]) = (self.real_range(a), self.real_range(b));
        let inputs = [a, b].map(|x| self.scale(x));
        // Both operands are seldom at an end of their range at once.
        let range = [0.8 * (a_low + b_low), 0.8 * (a_high + b_high)];
        let (scale, fitted) = fit(range, inputs[0].max(inputs[1]) / 16.0);
        let zero_point = if activation == Activation::Relu { zero_point } else { fitted };
        let add = scales::add(inputs, scale, clamp).expect("the scales are close enough");
        self.apply(Op::Add(add), &[a, b], TensorType::quantized(I8, [], scale, zero_point))
    }

    /// Adds a mean over these axes, which must ascend. They stay in the result, with size 1.
    pub fn mean(&mut self, x: ValueId, axes: &[usize]) -> ValueId {
        self.rounded_mean(x, axes, Rounding::Twice)
    }

    pub fn rounded_mean(&mut self, x: ValueId, axes: &[usize], rounding: Rounding) -> ValueId {
        let (ty, count) = (self.ty(x).clone(), axes.iter().map(|&axis| self.ty(x).shape[axis]).product());
        let input = self.scale(x);
        let op = |output| {
            let multiplier = scales::mean(input, output, count).expect("the scales are close enough");
            Op::Reduce(Reduce { kind: ReduceKind::Sum(multiplier, rounding), axes: axes.to_vec() })
        };
        let (_, trial) = self.trial(&op(input), &[x], &ty);
        let (scale, zero_point) = fit(real_range(&trial), input / 16.0);
        self.apply(op(scale), &[x], TensorType::quantized(I8, [], scale, zero_point))
    }

    /// The result has the first part's quantization.
    pub fn concat(&mut self, parts: &[ValueId], axis: usize) -> ValueId {
        self.apply(Op::Concat(axis), parts, self.ty(parts[0]).clone())
    }

    pub fn slice(&mut self, x: ValueId, slice: Slice, shape: impl Into<Vec<usize>>) -> ValueId {
        self.apply(Op::Slice(slice), &[x], self.ty(x).with_shape(shape))
    }

    pub fn pad(&mut self, x: ValueId, amounts: impl Into<Vec<(usize, usize)>>) -> ValueId {
        self.apply(Op::Pad(amounts.into()), &[x], self.ty(x).clone())
    }

    pub fn reshape(&mut self, x: ValueId, shape: impl Into<Vec<usize>>) -> ValueId {
        self.apply(Op::Reshape, &[x], self.ty(x).with_shape(shape))
    }

    /// Adds a lookup in a seeded permutation. The result is int8 or uint8.
    pub fn lookup(&mut self, x: ValueId, element: Element) -> ValueId {
        let mut entries: Vec<u8> = (0..=u8::MAX).collect();
        entries.shuffle(&mut self.random);
        let table = self.add_constant(Tensor { ty: TensorType::plain(element, [256]), data: entries.into() });
        let ty = self.any_type(element, []);
        self.apply(Op::Lookup, &[x, table], ty)
    }

    /// Adds a softmax whose result is int8 or int16.
    pub fn softmax(&mut self, x: ValueId, element: Element) -> ValueId {
        let step = pick(&mut self.random, &[0.01, 0.02, 0.05, 0.3]) * self.random.random_range(1.0..2.0);
        let softmax = scales::softmax(self.scale(x), step / self.scale(x)).expect("the step is large enough");
        let levels = if element == I16 { 1 << 16 } else { 1 << 8 };
        self.apply(Op::Softmax(softmax), &[x], TensorType::quantized(element, [], 1.0 / levels as f32, -levels / 2))
    }

    pub fn quantize(&mut self, x: ValueId) -> ValueId {
        let stretch = self.random.random_range(0.8..1.2);
        let scale = FLOAT_REACH / 128.0 * pick(&mut self.random, &[1.0, stretch]);
        let zero_point = self.random.random_range(-30..=30);
        self.apply(Op::Quantize, &[x], TensorType::quantized(I8, [], scale, zero_point))
    }

    pub fn dequantize(&mut self, x: ValueId) -> ValueId {
        self.apply(Op::Dequantize, &[x], TensorType::plain(F32, []))
    }

    /// Adds any pure operator, as [`Builder::apply`] does.
    pub fn apply(&mut self, op: Op, inputs: &[ValueId], like: TensorType) -> ValueId {
        self.name_next_node(&op);
        let (ty, samples) = self.trial(&op, inputs, &like);
        let id = self.builder.apply(op, inputs, &ty).expect("the node is valid");
        self.samples.insert(id, samples);
        id
    }

    /// The verified graph.
    pub fn finish(mut self, outputs: impl Into<Vec<ValueId>>) -> Graph {
        let outputs = outputs.into();
        for (index, &id) in outputs.iter().enumerate() {
            if self.graph()[id].name.is_empty() {
                self.builder.set_name(id, format!("output{index}"));
            }
        }
        self.builder.finish(outputs).expect("the graph is valid")
    }

    /// A convolution or a matrix product, calibrated as a convolution of `x` in the shape `image`.
    fn linear(
        &mut self,
        x: ValueId,
        image: &[usize],
        spec: &ConvSpec,
        weights_shape: Vec<usize>,
        op: impl FnOnce(Finish) -> Op,
    ) -> ValueId {
        let as_image = |each: &Tensor| Tensor { ty: each.ty.with_shape(image), data: each.data.clone() };
        let samples: Vec<_> = self.samples[&x].iter().map(as_image).collect();
        let goal = Goal::new(&mut self.random, spec.style.activation);
        let filters = filters(&mut self.random, spec, goal, &samples);

        let weights = filters.iter().flat_map(|filter| filter.weights.iter().copied());
        let weights = self.add_constant(Tensor::from_integers(TensorType::plain(I8, weights_shape), weights));
        let bias = filters.iter().map(|filter| filter.bias);
        let bias = self.add_constant(Tensor::from_integers(TensorType::plain(I32, [spec.channels]), bias));
        let rescale = Rescale {
            multipliers: filters.iter().map(|filter| filter.multiplier).collect(),
            rounding: Rounding::Twice,
            clamp: goal.clamp,
        };
        let ty = TensorType::quantized(I8, [], self.any_scale(), goal.zero_point);
        self.apply(op(Finish::Rescale(rescale)), &[x, weights, bias], ty)
    }

    /// The type and the samples that a node would have.
    pub(crate) fn trial(&self, op: &Op, inputs: &[ValueId], like: &TensorType) -> (TensorType, Vec<Tensor>) {
        let ty = self.builder.result_type(op, inputs, like).expect("the operands fit the operator");
        let operands = |sample: usize| inputs.iter().map(|id| self.samples[id][sample].clone()).collect::<Vec<_>>();
        let samples = (0..SAMPLES).map(|sample| evaluate(op, &operands(sample), &ty)).collect();
        (ty, samples)
    }

    /// Whether a node's samples would differ at all, or `None` if it would not be valid.
    pub(crate) fn would_vary(&self, op: &Op, inputs: &[ValueId], like: &TensorType) -> Option<bool> {
        self.builder.result_type(op, inputs, like).ok()?;
        let (_, samples) = self.trial(op, inputs, like);
        Some(samples.iter().any(|sample| sample.data != samples[0].data))
    }

    fn name_next_node(&mut self, op: &Op) {
        let location = Location::Index { subgraph: None, index: self.graph().body.nodes.len() };
        self.builder.set_origin(ModelNode::new(location, op.name()));
    }

    pub(crate) fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        let id = self.builder.constant(tensor.clone()).expect("the constant is valid");
        self.samples.insert(id, vec![tensor; SAMPLES]);
        id
    }

    pub(crate) fn normalized(&self, x: ValueId, Window { rows, columns }: Window) -> Window {
        let along = |axis: Axis, at: usize| axis.normalized(self.ty(x).shape[at]);
        Window { rows: along(rows, 1), columns: along(columns, 2) }
    }

    /// Makes a type, which is quantized if models quantize that element.
    pub(crate) fn any_type(&mut self, element: Element, shape: impl Into<Vec<usize>>) -> TensorType {
        if !matches!(element, I8 | U8 | I16) {
            return TensorType::plain(element, shape);
        }
        let (scale, zero_point) = (self.any_scale(), any_zero_point(&mut self.random));
        let zero_point = match element {
            U8 => zero_point + 128,
            I16 => pick(&mut self.random, &[0, 0, 0, zero_point, 256 * zero_point]),
            _ => zero_point,
        };
        TensorType::quantized(element, shape, scale, zero_point)
    }

    fn any_scale(&mut self) -> f32 {
        self.random.random_range(0.02..0.1)
    }

    fn scale(&self, x: ValueId) -> f32 {
        self.ty(x).scale().expect("the value has a scale")
    }

    fn real_range(&self, x: ValueId) -> [f32; 2] {
        real_range(&self.samples[&x])
    }
}

/// The least and the greatest real number in quantized samples.
fn real_range(samples: &[Tensor]) -> [f32; 2] {
    let (scale, zero_point) = (samples[0].ty.scale().expect("the value has a scale"), samples[0].ty.zero_point());
    let reals = samples.iter().flat_map(Tensor::integers).map(|stored| scale * (stored as i32 - zero_point) as f32);
    reals.fold([f32::MAX, f32::MIN], |[low, high], real| [low.min(real), high.max(real)])
}

/// The scale and the zero point with which int8 covers a range and 0.
fn fit([low, high]: [f32; 2], least_scale: f32) -> (f32, i32) {
    let (low, high) = (low.min(0.0), high.max(0.0));
    let scale = ((high - low) / 255.0).max(least_scale);
    (scale, Clamp::INT8.min - (low / scale).round() as i32)
}
