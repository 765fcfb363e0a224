//! Seeded graphs over every pure operator.

use rand::RngExt;
use tinsmith_graph::Element::{F32, I8, I16, U8};
use tinsmith_graph::{Graph, Op, PoolKind, TensorType, ValueId, Window};

use crate::{Activation, ConvSpec, Multipliers, Network, Random, Style, Weights, pick, shapes};

const MAX_MACS: usize = 200_000;
const MAX_ELEMENTS: usize = 4096;

/// Adds a layer that reads a value, unless it does not suit that value or the budget.
type Layer = fn(&mut Generator, ValueId) -> Option<ValueId>;

/// Each kind of layer, with how often it is tried.
const LAYERS: &[(usize, Layer)] = &[
    (12, Generator::conv),
    (3, Generator::padded_conv),
    (3, Generator::matmul),
    (3, Generator::pool),
    (3, Generator::residual),
    (3, Generator::add),
    (2, Generator::mean),
    (2, Generator::concat),
    (2, Generator::slice),
    (1, Generator::pad),
    (1, Generator::reshape),
    (1, |this, x| Some(this.network.lookup(x, I8))),
];

/// A small verified graph with no control flow and no state. An output depends on each of its nodes.
pub fn random_graph(seed: u64) -> Graph {
    let mut network = Network::new(seed);
    let [extreme_weights, extreme_multipliers, dead_channels] = [0.3, 0.25, 0.3].map(|p| network.random.random_bool(p));
    let mut generator = Generator { network, values: Vec::new(), extreme_weights, extreme_multipliers, dead_channels };
    let shape = shapes::input(generator.random(), MAX_ELEMENTS / 2);
    generator.input(shape);
    for _ in 0..generator.random().random_range(1..=8) {
        generator.grow();
    }
    generator.finish()
}

struct Generator {
    network: Network,
    /// The int8 values that a new layer may read, oldest first.
    values: Vec<ValueId>,
    // Each of these holds for some graphs only, so that the others take the kernels' fastest paths.
    extreme_weights: bool,
    extreme_multipliers: bool,
    dead_channels: bool,
}

impl Generator {
    fn random(&mut self) -> &mut Random {
        &mut self.network.random
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random().random_bool(probability)
    }

    fn shape(&self, x: ValueId) -> Vec<usize> {
        self.network.ty(x).shape.clone()
    }

    fn input(&mut self, shape: Vec<usize>) -> ValueId {
        let x = match self.random().random_range(0..12) {
            0 => {
                let floats = self.network.typed_input(TensorType::plain(F32, shape));
                self.network.quantize(floats)
            }
            1 => {
                let ty = self.network.any_type(U8, shape);
                let bytes = self.network.typed_input(ty);
                self.network.lookup(bytes, I8)
            }
            _ => self.network.input(shape),
        };
        self.values.push(x);
        x
    }

    /// Adds a layer, mostly to the newest value. Otherwise the graph branches.
    fn grow(&mut self) {
        let layers: Vec<Layer> = LAYERS.iter().flat_map(|&(count, layer)| vec![layer; count]).collect();
        loop {
            let oldest = if self.chance(0.8) { self.values.len() - 1 } else { 0 };
            let x = pick(&mut self.network.random, &self.values[oldest..]);
            if let Some(y) = pick(self.random(), &layers)(self, x) {
                return self.values.push(y);
            }
        }
    }

    /// The outputs are the values that nothing reads, and a few of the others.
    fn finish(mut self) -> Graph {
        let mut outputs = Vec::new();
        for x in self.values.clone() {
            let body = &self.network.graph().body;
            let (is_input, is_read) =
                (body.inputs.contains(&x), body.nodes.iter().any(|node| node.inputs.contains(&x)));
            if !is_read || (!is_input && self.chance(0.1)) {
                outputs.push(self.output(x));
            }
        }
        self.network.finish(outputs)
    }

    fn output(&mut self, x: ValueId) -> ValueId {
        let y = match self.random().random_range(0..20) {
            0 => self.network.softmax(x, I8),
            1 => self.network.softmax(x, I16),
            2 => self.network.lookup(x, U8),
            _ => x,
        };
        if self.chance(0.08) { self.network.dequantize(y) } else { y }
    }

    fn activation(&mut self) -> Activation {
        use Activation::{Narrow, Relu, Signed};
        pick(self.random(), &[Signed, Signed, Relu, Relu, Narrow])
    }

    fn style(&mut self) -> Style {
        let multipliers = if self.extreme_multipliers && self.chance(0.6) {
            Multipliers::Extreme
        } else if self.chance(0.15) {
            Multipliers::Shared
        } else {
            Multipliers::Ordinary
        };
        let weights = if self.extreme_weights && self.chance(0.7) { Weights::Extreme } else { Weights::Ordinary };
        Style {
            activation: self.activation(),
            weights,
            multipliers,
            dead_channels: self.dead_channels && self.chance(0.7),
        }
    }

    /// The most output channels that a layer can afford, at `pixels` positions of `depth` products each.
    fn affordable_channels(&self, pixels: usize, depth: usize) -> usize {
        let spare_macs = MAX_MACS.saturating_sub(self.network.graph().macs() as usize);
        (spare_macs / 2 / (pixels * depth)).min(MAX_ELEMENTS / pixels)
    }

    /// The shape in which a window sees `x`. A signal `[N, T, C]` is one row, as Keras has it.
    fn image_shape(&self, x: ValueId) -> Option<[usize; 4]> {
        match self.shape(x)[..] {
            [batch, time, channels] => Some([batch, 1, time, channels]),
            ref shape => shape.try_into().ok(),
        }
    }

    /// Applies a layer to `x` in its [image shape](Self::image_shape), and gives the result the rank of `x`.
    fn on_image(&mut self, x: ValueId, layer: impl FnOnce(&mut Network, ValueId) -> ValueId) -> ValueId {
        let [batch, time, channels] = self.shape(x)[..] else { return layer(&mut self.network, x) };
        let image = self.network.reshape(x, [batch, 1, time, channels]);
        let y = layer(&mut self.network, image);
        let shape = self.shape(y);
        self.network.reshape(y, [batch, shape[1] * shape[2], shape[3]])
    }

    fn window(&mut self, height: usize, width: usize, for_pool: bool) -> Window {
        let sizes: &[usize] =
            if for_pool { &[2, 2, 2, 3, 3, 1, 4, 5, 7] } else { &[1, 1, 1, 3, 3, 3, 3, 2, 4, 5, 6, 7] };
        let rows = pick(self.random(), sizes);
        let columns = if self.chance(0.7) { rows } else { pick(self.random(), sizes) };
        let rows = shapes::axis(self.random(), height, rows, for_pool);
        Window { rows, columns: shapes::axis(self.random(), width, columns, for_pool) }
    }

    fn conv(&mut self, x: ValueId) -> Option<ValueId> {
        let [batch, height, width, inputs] = self.image_shape(x)?;
        let window = self.window(height, width, false);
        let some_groups = shapes::divisor(self.random(), inputs);
        let groups = pick(self.random(), &[1, 1, 1, 1, inputs, inputs, some_groups]);
        let pixels = batch * window.rows.output_len(height) * window.columns.output_len(width);
        let limit = self.affordable_channels(pixels, window.rows.size * window.columns.size * inputs / groups) / groups;
        let per_group = match groups {
            1 => shapes::channels(self.random(), limit),
            _ if groups == inputs => pick(self.random(), &[1, 1, 1, 1, 2, 3, 4]),
            _ => shapes::channels(self.random(), limit.min(72 / groups)),
        };
        let spec = ConvSpec { channels: per_group * groups, window, groups, style: self.style() };
        (per_group <= limit).then(|| self.on_image(x, |network, image| network.conv(image, spec)))
    }

    fn padded_conv(&mut self, x: ValueId) -> Option<ValueId> {
        let channel_axis = self.image_shape(x).map(|_| self.shape(x).len() - 1)?;
        let padded = self.pad_axes(x, |axis| (1..channel_axis).contains(&axis))?;
        self.conv(padded).or(Some(padded))
    }

    /// A convolution that keeps the shape, added to its own input.
    fn residual(&mut self, x: ValueId) -> Option<ValueId> {
        let [batch, height, width, channels] = self.image_shape(x)?;
        let (size, groups) = (pick(self.random(), &[1, 3]), pick(self.random(), &[1, 1, channels]));
        if self.affordable_channels(batch * height * width, size * size * channels / groups) < channels {
            return None;
        }
        let mut spec = ConvSpec { groups, style: self.style(), ..ConvSpec::square(channels, size, 1) };
        spec.window.rows.size = size.min(height);
        let y = self.on_image(x, |network, image| network.conv(image, spec.padded_same(height, width)));
        Some(self.add_either_way(x, y))
    }

    fn matmul(&mut self, x: ValueId) -> Option<ValueId> {
        let (shape, count) = (self.shape(x), self.network.ty(x).element_count());
        let rows = pick(self.random(), &[shape[0], shape[0], count / shape[shape.len() - 1]]);
        let limit = self.affordable_channels(rows, count / rows);
        if limit == 0 {
            return None;
        }
        let matrix = if shape == [rows, count / rows] { x } else { self.network.reshape(x, [rows, count / rows]) };
        let (channels, style) = (shapes::channels(self.random(), limit), self.style());
        Some(self.network.matmul(matrix, channels, style))
    }

    fn pool(&mut self, x: ValueId) -> Option<ValueId> {
        let [batch, height, width, channels] = self.image_shape(x)?;
        let mut window = self.window(height, width, true);
        if self.chance(0.15) {
            window = ConvSpec::square(channels, 1, 1).window;
            (window.rows.size, window.columns.size) = (height, width);
        }
        let count = batch * window.rows.output_len(height) * window.columns.output_len(width) * channels;
        let (kind, activation) = (pick(self.random(), &[PoolKind::Average, PoolKind::Max]), self.activation());
        (count <= MAX_ELEMENTS)
            .then(|| self.on_image(x, |network, image| network.pool(image, kind, window, activation)))
    }

    fn add(&mut self, x: ValueId) -> Option<ValueId> {
        let shape = self.shape(x);
        let narrowing = pick(self.random(), &[0.0, 0.5, 0.8]);
        let narrowed = shape.iter().map(|&len| if self.chance(narrowing) { 1 } else { len }).collect();
        let broadcasts = |other: &[usize]| {
            let pairs = || shape.iter().zip(other);
            pairs().all(|(a, b)| a == b || *a.min(b) == 1)
                && pairs().map(|(a, b)| a.max(b)).product::<usize>() <= MAX_ELEMENTS
        };
        let other = self.partner(x, broadcasts, narrowed);
        Some(self.add_either_way(x, other))
    }

    fn add_either_way(&mut self, x: ValueId, y: ValueId) -> ValueId {
        let ([a, b], activation) = (pick(self.random(), &[[x, y], [y, x]]), self.activation());
        self.network.add(a, b, activation)
    }

    /// A second operand for `x`: a value of its rank whose shape `suits`, or else a constant or an input of `shape`.
    fn partner(&mut self, x: ValueId, suits: impl Fn(&[usize]) -> bool, shape: Vec<usize>) -> ValueId {
        let usable = |y: &ValueId| *y != x && self.shape(*y).len() == shape.len() && suits(&self.shape(*y));
        let candidates: Vec<ValueId> = self.values.iter().copied().filter(usable).collect();
        match self.random().random_range(0..10) {
            0..6 if !candidates.is_empty() => pick(self.random(), &candidates),
            0 => x,
            1..4 | 6..8 => self.network.constant(shape),
            _ => self.input(shape),
        }
    }

    fn concat(&mut self, x: ValueId) -> Option<ValueId> {
        let shape = self.shape(x);
        let others = pick(self.random(), &[1, 1, 2]);
        if self.network.ty(x).element_count() * (1 + others) > MAX_ELEMENTS {
            return None;
        }
        let any_axis = self.random().random_range(0..shape.len());
        let axis = pick(self.random(), &[any_axis, any_axis, shape.len() - 1]);
        let joins = |other: &[usize]| (0..shape.len()).all(|at| at == axis || other[at] == shape[at]);
        let mut parts = vec![x];
        for _ in 0..others {
            let mut smaller = shape.clone();
            smaller[axis] = self.random().random_range(1..=shape[axis]);
            let part = self.partner(x, joins, smaller);
            parts.insert(self.random().random_range(0..=parts.len()), part);
        }
        Some(self.network.concat(&parts, axis))
    }

    fn mean(&mut self, x: ValueId) -> Option<ValueId> {
        let rank = self.shape(x).len();
        let spatial = self.chance(0.6);
        let axes: Vec<_> =
            (0..rank).filter(|&axis| if spatial { 0 < axis && axis < rank - 1 } else { self.chance(0.4) }).collect();
        (!axes.is_empty()).then(|| self.network.mean(x, &axes))
    }

    fn slice(&mut self, x: ValueId) -> Option<ValueId> {
        let whole = self.shape(x);
        let (slice, shape) = shapes::slice(self.random(), &whole);
        Some(self.network.slice(x, slice, shape))
    }

    fn pad(&mut self, x: ValueId) -> Option<ValueId> {
        let axes: u32 = self.random().random();
        self.pad_axes(x, |axis| axes >> axis & 1 == 1)
    }

    fn pad_axes(&mut self, x: ValueId, is_padded: impl Fn(usize) -> bool) -> Option<ValueId> {
        let shape = self.shape(x);
        let mut amount =
            |axis| if is_padded(axis) { pick(self.random(), &[0, 1, 1, 2, 3]).min(shape[axis]) } else { 0 };
        let amounts: Vec<_> = (0..shape.len()).map(|axis| (amount(axis), amount(axis))).collect();
        let count: usize = shape.iter().zip(&amounts).map(|(len, (before, after))| before + len + after).product();
        (count <= MAX_ELEMENTS).then(|| self.network.pad(x, amounts))
    }

    /// To another shape, or to another quantization.
    fn reshape(&mut self, x: ValueId) -> Option<ValueId> {
        let shape = self.shape(x);
        let ty = if self.chance(0.3) {
            self.network.any_type(I8, shape)
        } else {
            let regrouped = shapes::regrouped(self.random(), &shape);
            self.network.ty(x).with_shape(regrouped)
        };
        Some(self.network.apply(Op::Reshape, &[x], ty))
    }
}
