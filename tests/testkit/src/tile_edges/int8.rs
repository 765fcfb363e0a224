//! The int8 layers, whose sizes come from the instruction set's own tiles.

use tinsmith_graph::{Axis, Element, Graph, Rounding, TensorType, ValueId, Window};
use tinsmith_lower::TileSizes;

use super::{around, axis, same};
use crate::{Activation, ConvSpec, Multipliers, Network, Style, Weights};

#[derive(Clone, Copy, Debug)]
pub enum Family {
    MatrixProducts,
    ComputedWeights,
    Convolutions,
    Groups,
    DepthwiseStrips,
    DepthwiseWindows,
    DeepLayers,
    ManyPixels,
}

impl Family {
    pub const ALL: [Self; 8] = [
        Self::MatrixProducts,
        Self::ComputedWeights,
        Self::Convolutions,
        Self::Groups,
        Self::DepthwiseStrips,
        Self::DepthwiseWindows,
        Self::DeepLayers,
        Self::ManyPixels,
    ];

    /// Two graphs of the same shapes, in which each layer has opposite activations and kinds of weights.
    pub fn graphs(self, sizes: &TileSizes) -> [Graph; 2] {
        let add = match self {
            Self::MatrixProducts => matrix_products,
            Self::ComputedWeights => computed_weights,
            Self::Convolutions => convolutions,
            Self::Groups => groups,
            Self::DepthwiseStrips => depthwise_strips,
            Self::DepthwiseWindows => depthwise_windows,
            Self::DeepLayers => deep_layers,
            Self::ManyPixels => many_pixels,
        };
        [false, true].map(|opposite| {
            let mut layers = Layers { network: Network::new(opposite.into()), outputs: Vec::new(), opposite };
            add(sizes, &mut layers);
            layers.network.finish(layers.outputs)
        })
    }
}

/// Channel counts for depthwise layers, without end.
fn depthwise_channels(sizes: &TileSizes) -> impl Iterator<Item = usize> {
    let lanes = sizes.depthwise_lanes.max(2);
    around(lanes).chain([2 * lanes + 1, 3 * lanes]).cycle()
}

struct Layers {
    network: Network,
    outputs: Vec<ValueId>,
    /// Whether each layer takes the other activation and the other kind of weights.
    opposite: bool,
}

impl Layers {
    /// The layers cycle through the four styles.
    fn style(&self) -> Style {
        let (index, flip) = (self.outputs.len(), usize::from(self.opposite));
        let activation = [Activation::Relu, Activation::Signed][(index + flip) % 2];
        let weights = [Weights::Ordinary, Weights::Extreme][(index / 2 + flip) % 2];
        Style { activation, weights, ..Style::default() }
    }

    fn matmul(&mut self, [rows, channels, depth]: [usize; 3]) {
        let style = self.style();
        let input = self.network.input([rows, depth]);
        self.outputs.push(self.network.matmul(input, channels, style));
    }

    /// The layers cycle through the batches, the orders in which the weights are stored, and the epilogues. Raw sums
    /// show an error even where extreme inputs would saturate a result.
    fn computed(&mut self, [rows, channels, depth]: [usize; 3]) {
        let index = self.outputs.len() + 7 * usize::from(self.opposite);
        let (batch, order) =
            [(1, [0, 1, 2]), (2, [0, 2, 1]), (2, [1, 0, 2]), (3, [0, 1, 2]), (2, [1, 2, 0])][index % 5];
        let mut stored = [0; 3];
        order.into_iter().zip([batch, channels, depth]).for_each(|(axis, len)| stored[axis] = len);
        let input = self.network.input([batch, rows, depth]);
        let weights = match index % 4 {
            0 => self.network.typed_input(TensorType::quantized(Element::I8, stored, 1.0, 0)),
            _ => self.network.input(stored),
        };
        let weights = self.network.transposed(weights, order);
        let rounding = [None, Some(Rounding::Twice), Some(Rounding::Once)][index % 3];
        let style = Style { multipliers: [Multipliers::Shared, Multipliers::Ordinary][index / 3 % 2], ..self.style() };
        self.outputs.push(self.network.product([input, weights], rounding, style));
    }

    fn conv(&mut self, [height, width, depth]: [usize; 3], channels: usize, groups: usize, [rows, columns]: [Axis; 2]) {
        let spec = ConvSpec { channels, window: Window { rows, columns }, groups, style: self.style() };
        let input = self.network.input([1, height, width, depth]);
        self.outputs.push(self.network.conv(input, spec));
    }

    fn depthwise(&mut self, image @ [_, _, channels]: [usize; 3], multiplier: usize, window: [Axis; 2]) {
        self.conv(image, channels * multiplier, channels, window);
    }
}

/// Each tile's nine neighbours, then several whole tiles with a part left each way.
fn matrix_products(sizes: &TileSizes, layers: &mut Layers) {
    let step = sizes.depth.max(4);
    // Seven depths, so that they fall out of step with the shapes and the styles. The last ones need a loop.
    let depths = around(step).chain([2 * step, 1, 9 * step + 1, 12 * step]).cycle();
    let shapes = sizes.tiles.iter().flat_map(|&(pixels, channels)| {
        let near = around(pixels).flat_map(move |pixels| around(channels).map(move |channels| (pixels, channels)));
        near.chain([(2 * pixels, 2 * channels), (3 * pixels + 1, 2 * channels + 1)])
    });
    shapes.zip(depths).for_each(|((pixels, channels), depth)| layers.matmul([pixels, channels, depth]));
}

/// Each tile's diagonal neighbours and several whole tiles, then sums that outgrow 24 bits.
fn computed_weights(sizes: &TileSizes, layers: &mut Layers) {
    let step = sizes.depth.max(4);
    let depths = around(step).chain([2 * step, 1, 5 * step + 1, 6 * step]).cycle();
    let shapes = sizes.tiles.iter().flat_map(|&(pixels, channels)| {
        let whole = [(2 * pixels, 2 * channels), (3 * pixels + 1, 2 * channels + 1)];
        around(pixels.max(2)).zip(around(channels.max(2))).chain(whole)
    });
    shapes.zip(depths).for_each(|((pixels, channels), depth)| layers.computed([pixels, channels, depth]));
    let (pixels, channels) = sizes.tiles[0];
    [520, 523, 524].into_iter().for_each(|depth| layers.computed([pixels, channels.min(4), depth]));
}

/// Windows that must be gathered, where a matrix's rows are often read in place.
fn convolutions(sizes: &TileSizes, layers: &mut Layers) {
    let mut depths = [1, 3, 4, sizes.depth.max(8), 5].into_iter().cycle();
    for &(pixels, channels) in &sizes.tiles {
        for ((width, channels), depth) in around(pixels.max(2)).zip(around(channels)).zip(&mut depths) {
            // Three rows, so that tiles span rows and the last is left short.
            layers.conv([3, width, depth], channels, 1, same(axis(3, 1, 1), 3, width));
        }
    }
    let (pixels, channels) = sizes.tiles[0];
    layers.conv([7, 2 * pixels + 3, 3], channels, 1, [axis(3, 2, 1); 2]);
    layers.conv([5, 2 * pixels + 1, 4], channels + 1, 1, [axis(1, 2, 1); 2]);
    layers.conv([5, 6, 2], (channels - 1).max(1), 1, same(axis(5, 1, 1), 5, 6));
    layers.conv([5, 9, 1], channels, 1, same(axis(7, 2, 1), 5, 9));
    layers.conv([5, 7, 4], channels, 1, same(axis(3, 1, 4), 5, 7));
    layers.conv([2 * pixels + 3, 1, 6], channels + 1, 1, [axis(3, 1, 1), Axis::POINT]);
}

/// Layers with so many pixels that Winograd's method pays. Their patches meet the padding in each way.
fn many_pixels(_: &TileSizes, layers: &mut Layers) {
    layers.conv([16, 32, 16], 16, 1, same(axis(3, 1, 1), 16, 32));
    layers.conv([20, 26, 20], 32, 1, [axis(3, 1, 1); 2]);
    let lopsided = [(2, 0), (0, 2)].map(|(pad_before, pad_after)| Axis { pad_before, pad_after, ..axis(3, 1, 1) });
    layers.conv([22, 20, 24], 16, 1, lopsided);
}

fn groups(sizes: &TileSizes, layers: &mut Layers) {
    let (pixels, channels) = sizes.tiles[0];
    for (outputs, depth) in around(channels).zip(around(sizes.depth.max(4))).chain([(1, 2)]) {
        layers.conv([1, pixels + 1, 3 * depth], 3 * outputs, 3, [Axis::POINT; 2]);
        layers.conv([3, 3, 2 * depth], 2 * outputs, 2, same(axis(3, 1, 1), 3, 3));
    }
}

fn depthwise_strips(sizes: &TileSizes, layers: &mut Layers) {
    let mut channels = depthwise_channels(sizes);
    for (outputs, channels) in around(sizes.strip_outputs).chain([4 * sizes.strip_outputs + 1]).zip(&mut channels) {
        layers.depthwise([3, outputs, channels], 1, same(axis(3, 1, 1), 3, outputs));
        layers.depthwise([5, 2 * outputs + 1, channels], 1, [axis(3, 2, 1); 2]);
        // One pixel wide, so that strips run down, between rows that touch the padding.
        layers.depthwise([outputs + 2, 1, channels], 1, [axis(3, 1, 1).padded_same(outputs + 2), Axis::POINT]);
    }
    for (window, channels) in [axis(5, 2, 1), axis(3, 1, 4)].into_iter().zip(channels) {
        let time = 4 * sizes.strip_outputs + 9;
        layers.depthwise([1, time, channels], 1, [Axis::POINT, window.padded_same(time)]);
    }
}

fn depthwise_windows(sizes: &TileSizes, layers: &mut Layers) {
    let width = sizes.strip_outputs + 3;
    let cases = [
        (width, 1, axis(5, 1, 1)),
        (width, 1, axis(7, 1, 1)),
        (2 * width, 1, axis(5, 2, 1)),
        (width, 1, axis(3, 1, 2)),
        // Most windows touch the padding, and many in a way of their own.
        (6 * width, 1, axis(7, 1, width)),
        (width, 2, axis(3, 1, 1)),
        (width, 3, axis(3, 2, 1)),
    ];
    for ((width, multiplier, window), channels) in cases.into_iter().zip(depthwise_channels(sizes)) {
        layers.depthwise([5, width, channels], multiplier, same(window, 5, width));
    }
    layers.depthwise([4, width, 1], sizes.depthwise_lanes + 2, same(axis(3, 1, 1), 4, width));
    // So many taps that a strip loops over them, and that the borders are too much code for strips.
    let (long, channels) = (axis(61, 1, 1).padded_same(75), sizes.depthwise_lanes + 1);
    layers.depthwise([3, 75, channels], 1, [axis(2, 1, 1).padded_same(3), long]);
    layers.depthwise([75, 1, channels], 1, [long, Axis::POINT]);
}

/// A Thumb load reaches 4,095 bytes, from one pixel's inputs to the next one's. They are bytes or halfwords.
fn deep_layers(sizes: &TileSizes, layers: &mut Layers) {
    let (pixels, channels) = sizes.tiles[0];
    for depth in [2044, 2048, 4095, 4096, 4099] {
        layers.matmul([pixels + 1, channels, depth]);
    }
    layers.matmul([pixels, 1, 1021]);
    layers.conv([3, 3, 460], channels, 1, same(axis(3, 1, 1), 3, 3));
}
