//! Layers for running with every tile and every way to gather, and not only with those that the cost model picks.

use tinsmith_graph::{Axis, Graph, Window};

use super::{axis, same};
use crate::{Activation, ConvSpec, Multipliers, Network, Style, Weights};

/// An image, its output channels, its window and its weights.
type Layer = ([usize; 3], usize, [Axis; 2], Weights);

/// Small layers with parts left over in every direction, for checking the results.
pub fn uneven_layers() -> Graph {
    let square = |size, stride, [height, width]: [usize; 2]| same(axis(size, stride, 1), height, width);
    graph(&[
        ([1, 13, 64], 9, [Axis::POINT; 2], Weights::Small),
        ([1, 7, 37], 7, [Axis::POINT; 2], Weights::Trained),
        ([1, 3, 531], 13, [Axis::POINT; 2], Weights::FourBit),
        // One band serves a row of the first, and the others take several.
        ([4, 9, 1], 8, [axis(4, 2, 1).padded_same(4), axis(6, 2, 1).padded_same(9)], Weights::Trained),
        ([3, 27, 16], 5, square(3, 1, [3, 27]), Weights::Small),
        ([4, 38, 12], 4, [axis(2, 1, 2), axis(5, 2, 1)], Weights::FourBit),
    ])
}

/// Layers of the shapes that networks have, for measuring cycles.
pub fn typical_layers() -> Graph {
    let square = |size, stride, side: usize| same(axis(size, stride, 1), side, side);
    let layers = [
        ([24, 24, 3], 8, square(3, 2, 24)),
        ([16, 16, 1], 16, square(3, 1, 16)),
        ([25, 10, 1], 32, [axis(10, 2, 1).padded_same(25), axis(4, 2, 1).padded_same(10)]),
        ([12, 12, 16], 16, square(3, 1, 12)),
        ([10, 10, 24], 32, square(3, 2, 10)),
        ([16, 16, 8], 16, [Axis::POINT; 2]),
        ([12, 12, 32], 24, [Axis::POINT; 2]),
        ([7, 7, 96], 64, [Axis::POINT; 2]),
        ([1, 1, 256], 64, [Axis::POINT; 2]),
    ];
    graph(&layers.map(|(image, channels, window)| (image, channels, window, Weights::Trained)))
}

fn graph(layers: &[Layer]) -> Graph {
    let mut network = Network::new(0);
    let add = |(index, &([height, width, depth], channels, [rows, columns], weights)): (usize, &Layer)| {
        let activation = if index % 3 == 1 { Activation::Signed } else { Activation::Relu };
        let style = Style { activation, weights, multipliers: Multipliers::Ordinary, dead_channels: false };
        let input = network.input([1, height, width, depth]);
        network.conv(input, ConvSpec { channels, window: Window { rows, columns }, groups: 1, style })
    };
    let outputs = Vec::from_iter(layers.iter().enumerate().map(add));
    network.finish(outputs)
}
