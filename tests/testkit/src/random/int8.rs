//! The layers that have tuned int8 kernels, and the ways into and out of int8.

use rand::RngExt;
use rand::seq::SliceRandom;
use tinsmith_graph::Element::{F32, I8, I16, U8};
use tinsmith_graph::{PoolKind, Rounding, ValueId, Window};
use tinsmith_reference::fixed;

use super::{Generator, Group, MAX_ELEMENTS, MAX_MACS};
use crate::{Activation, ConvSpec, Multipliers, Style, Weights, pick, shapes};

impl Generator {
    /// Gives `x` if it is int8. Any other value is sometimes converted, so that a graph can come back to int8.
    pub(super) fn int8(&mut self, x: ValueId) -> Option<ValueId> {
        (self.element(x) == I8 || self.chance(0.2)).then(|| self.as_element(x, I8))
    }

    pub(super) fn lookup(&mut self, x: ValueId) -> Option<ValueId> {
        matches!(self.element(x), I8 | U8).then(|| self.network.lookup(x, I8))
    }

    pub(super) fn softmax(&mut self, x: ValueId) -> Option<ValueId> {
        let element = pick(self.random(), &[I8, I16]);
        (self.element(x) == I8 && !self.shape(x).is_empty()).then(|| self.network.softmax(x, element))
    }

    pub(super) fn quantize(&mut self, x: ValueId) -> Option<ValueId> {
        (self.element(x) == F32).then(|| self.network.quantize(x))
    }

    pub(super) fn dequantize(&mut self, x: ValueId) -> Option<ValueId> {
        matches!(self.element(x), I8 | U8 | I16).then(|| self.network.dequantize(x))
    }

    /// Gives `x`, or now and then adds a layer that models end with, such as a softmax.
    pub(super) fn ending(&mut self, x: ValueId) -> ValueId {
        let y = match self.random().random_range(0..20) {
            0 => self.softmax(x).unwrap_or(x),
            1 if self.element(x) == I8 => self.network.lookup(x, U8),
            _ => x,
        };
        if self.chance(0.08) { self.dequantize(y).unwrap_or(y) } else { y }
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
        let weights = match [(Weights::Trained, 0.3), (Weights::Small, 0.25), (Weights::FourBit, 0.3)] {
            _ if self.extreme_weights && self.chance(0.7) => Weights::Extreme,
            others => others.into_iter().find(|other| self.chance(other.1)).map_or(Weights::Ordinary, |other| other.0),
        };
        Style {
            activation: self.activation(),
            weights,
            multipliers,
            dead_channels: self.dead_channels && self.chance(0.7),
        }
    }

    /// The most output channels that a layer can afford, at `pixels` positions of `depth` products each.
    fn affordable_channels(&self, pixels: usize, depth: usize) -> usize {
        let spare_macs = MAX_MACS.saturating_sub(self.network.graph().tuned_macs() as usize);
        (spare_macs / 2 / (pixels * depth)).min(MAX_ELEMENTS / pixels)
    }

    /// The shape in which a window sees `x`. A signal `[N, T, C]` is one row, as Keras has it.
    pub(super) fn image_shape(&self, x: ValueId) -> Option<[usize; 4]> {
        match self.shape(x)[..] {
            [batch, time, channels] => Some([batch, 1, time, channels]),
            ref shape => shape.try_into().ok(),
        }
    }

    /// Applies a layer to `x` in its [image shape](Self::image_shape), and gives the result the rank of `x`.
    pub(super) fn on_image(&mut self, x: ValueId, layer: impl FnOnce(&mut Self, ValueId) -> ValueId) -> ValueId {
        let [batch, time, channels] = self.shape(x)[..] else { return layer(self, x) };
        let image = self.reshaped(x, vec![batch, 1, time, channels]);
        let y = layer(self, image);
        let shape = self.shape(y);
        self.reshaped(y, vec![batch, shape[1] * shape[2], shape[3]])
    }

    fn window(&mut self, height: usize, width: usize, for_pool: bool) -> Window {
        let sizes: &[usize] =
            if for_pool { &[2, 2, 2, 3, 3, 1, 4, 5, 7] } else { &[1, 1, 1, 3, 3, 3, 3, 2, 4, 5, 6, 7] };
        let rows = pick(self.random(), sizes);
        let columns = if self.chance(0.7) { rows } else { pick(self.random(), sizes) };
        let rows = shapes::axis(self.random(), height, rows, for_pool);
        Window { rows, columns: shapes::axis(self.random(), width, columns, for_pool) }
    }

    pub(super) fn conv(&mut self, x: ValueId) -> Option<ValueId> {
        let (spec, x) = (self.conv_spec(x)?, self.int8(x)?);
        Some(self.on_image(x, |this, image| this.network.conv(image, spec)))
    }

    pub(super) fn conv_spec(&mut self, x: ValueId) -> Option<ConvSpec> {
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
        (per_group <= limit).then_some(spec)
    }

    pub(super) fn padded_conv(&mut self, x: ValueId) -> Option<ValueId> {
        let channel_axis = self.image_shape(x).map(|_| self.shape(x).len() - 1)?;
        let padded = self.pad_axes(x, |axis| (1..channel_axis).contains(&axis))?;
        self.conv(padded).or(Some(padded))
    }

    /// A convolution that keeps the shape, added to its own input.
    pub(super) fn residual(&mut self, x: ValueId) -> Option<ValueId> {
        let [batch, height, width, channels] = self.image_shape(x)?;
        let (size, groups) = (pick(self.random(), &[1, 3]), pick(self.random(), &[1, 1, channels]));
        if self.affordable_channels(batch * height * width, size * size * channels / groups) < channels {
            return None;
        }
        let x = self.int8(x)?;
        let mut spec = ConvSpec { groups, style: self.style(), ..ConvSpec::square(channels, size, 1) };
        spec.window.rows.size = size.min(height);
        let y = self.on_image(x, |this, image| this.network.conv(image, spec.padded_same(height, width)));
        Some(self.add_either_way(x, y))
    }

    pub(super) fn matmul(&mut self, x: ValueId) -> Option<ValueId> {
        let x = self.int8(x)?;
        let ((matrix, channels), style) = (self.as_matrix(x)?, self.style());
        Some(self.network.matmul(matrix, channels, style))
    }

    /// Two products with the same weights, as an unrolled network has.
    pub(super) fn unrolled_steps(&mut self, x: ValueId) -> Option<ValueId> {
        let x = self.int8(x)?;
        let ((matrix, channels), style) = (self.as_matrix(x)?, self.style());
        let (first, other) = (self.network.matmul(matrix, channels, style), self.network.lookup(matrix, I8));
        let second = self.network.product_like(first, other);
        Some(self.add_either_way(first, second))
    }

    /// An offset for each channel, and often a scale before it, which together may become a table.
    pub(super) fn channel_function(&mut self, x: ValueId) -> Option<ValueId> {
        let mut shape = self.shape(x);
        shape.split_last_mut()?.1.fill(1);
        let mut x = self.int8(x)?;
        if self.groups.contains(&Group::Formulas) || self.groups.contains(&Group::Control) {
            let scales = self.network.constant(shape.clone());
            x = self.network.multiply(x, scales);
        }
        let offsets = self.network.constant(shape);
        Some(self.add_either_way(x, offsets))
    }

    /// A batch of products with weights that are another value, which are often transposed, as the result may be.
    pub(super) fn computed_matmul(&mut self, x: ValueId) -> Option<ValueId> {
        let shape = self.shape(x);
        let (batch, &[rows, depth]) = shape.split_last_chunk()?;
        let matrices: usize = batch.iter().product();
        let limit = self.affordable_channels(matrices * rows, depth).min(MAX_ELEMENTS / (matrices * depth));
        let x = if limit > 0 { self.int8(x)? } else { return None };
        let weights = if rows <= limit && self.chance(0.4) {
            if self.chance(0.3) { x } else { self.network.lookup(x, I8) }
        } else {
            let wanted = [batch, &[shapes::channels(self.random(), limit), depth]].concat();
            let mut order = Vec::from_iter(0..shape.len());
            if self.chance(0.6) {
                order.shuffle(self.random());
            }
            let mut stored = wanted.clone();
            order.iter().zip(wanted).for_each(|(&axis, len)| stored[axis] = len);
            let stored =
                if self.depth == 0 && self.chance(0.8) { self.input(I8, stored) } else { self.leaf(I8, stored) };
            if order.is_sorted() { stored } else { self.network.transposed(stored, order) }
        };
        let rounding = pick(self.random(), &[Rounding::Twice, Rounding::Twice, Rounding::Once]);
        let rounding = Some(rounding).filter(|_| !self.groups.contains(&Group::Formulas) || self.chance(0.7));
        let style =
            if self.chance(0.5) { Style { multipliers: Multipliers::Shared, ..self.style() } } else { self.style() };
        let product = self.network.product([x, weights], rounding, style);
        let swapped = Vec::from_iter((0..batch.len()).chain([batch.len() + 1, batch.len()]));
        Some(if self.chance(0.25) { self.network.transposed(product, swapped) } else { product })
    }

    /// Reshapes `x` to a matrix. Also gives a number of output channels that a product can afford.
    pub(super) fn as_matrix(&mut self, x: ValueId) -> Option<(ValueId, usize)> {
        let (shape, count) = (self.shape(x), self.count(x));
        let rows = pick(self.random(), &[*shape.first()?, shape[0], count / shape[shape.len() - 1]]);
        let limit = Some(self.affordable_channels(rows, count / rows)).filter(|&limit| limit > 0)?;
        let matrix = if shape == [rows, count / rows] { x } else { self.reshaped(x, vec![rows, count / rows]) };
        Some((matrix, shapes::channels(self.random(), limit)))
    }

    pub(super) fn pool(&mut self, x: ValueId) -> Option<ValueId> {
        let [batch, height, width, channels] = self.image_shape(x)?;
        let (x, mut window) = (self.int8(x)?, self.window(height, width, true));
        if self.chance(0.15) {
            window = ConvSpec::square(channels, 1, 1).window;
            (window.rows.size, window.columns.size) = (height, width);
        }
        let count = batch * window.rows.output_len(height) * window.columns.output_len(width) * channels;
        let gain = pick(self.random(), &[0.25, 0.7, 1.0, 2.0]) / (window.rows.size * window.columns.size) as f64;
        let sum = PoolKind::Sum(fixed::multiplier(gain)?, pick(self.random(), &[Rounding::Twice, Rounding::Once]));
        let kinds = [PoolKind::Average, PoolKind::EvenAverage, sum, PoolKind::Max, PoolKind::Max];
        let (kind, activation) = (pick(self.random(), &kinds), self.activation());
        (count <= MAX_ELEMENTS)
            .then(|| self.on_image(x, |this, image| this.network.pool(image, kind, window, activation)))
    }

    pub(super) fn add(&mut self, x: ValueId) -> Option<ValueId> {
        let (shape, x) = (self.shape(x), self.int8(x)?);
        let narrowed = shapes::narrowed(self.random(), &shape);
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

    pub(super) fn mean(&mut self, x: ValueId) -> Option<ValueId> {
        let (rank, x) = (self.shape(x).len(), self.int8(x)?);
        let spatial = self.chance(0.6);
        let axes: Vec<_> =
            (0..rank).filter(|&axis| if spatial { 0 < axis && axis < rank - 1 } else { self.chance(0.4) }).collect();
        let rounding = pick(self.random(), &[Rounding::Twice, Rounding::Twice, Rounding::Once]);
        (!axes.is_empty()).then(|| self.network.rounded_mean(x, &axes, rounding))
    }
}
