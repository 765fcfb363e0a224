//! Layers whose offsets and counts outgrow an instruction's immediate, or 16 bits. Their strides keep them quick.

use tinsmith_graph::{Axis, Graph, PoolKind, Slice, Window};

use super::{axis, same};
use crate::{Activation, ConvSpec, Multipliers, Network, Style, Weights};

pub fn far_offsets_and_long_sums() -> Graph {
    let mut network = Network::new(0);
    let style = Style { weights: Weights::Extreme, multipliers: Multipliers::Shared, ..Style::default() };
    let spec = |channels, groups, [rows, columns]: [Axis; 2]| ConvSpec {
        channels,
        window: Window { rows, columns },
        groups,
        style,
    };
    let [deep, shallow] = [[1, 133_000], [3, 1]].map(|shape| network.input(shape));
    let [wide, thick] = [[1, 2, 17_000, 4], [1, 1, 3, 4_100]].map(|shape| network.input(shape));
    let sparse = [axis(2, 1, 1).padded_same(2), axis(3, 2_100, 1_100).padded_same(17_000)];
    let [rows, columns] = [axis(2, 1, 1).padded_same(2), axis(3, 8_400, 1).padded_same(17_000)];
    let outputs = [
        network.matmul(deep, 2, style),
        network.matmul(shallow, 4_100, style),
        network.conv(wide, spec(5, 1, sparse)),
        network.conv(wide, spec(4, 4, sparse)),
        network.conv(wide, spec(5, 1, [Axis::POINT, axis(1, 8_400, 1)])),
        network.conv(thick, spec(4_100, 4_100, same(axis(2, 1, 1), 1, 3))),
        network.pool(wide, PoolKind::Max, Window { rows, columns }, Activation::Signed),
        network.pool(wide, PoolKind::Average, Window { rows, columns }, Activation::Signed),
        network.mean(wide, &[1, 2]),
        network.mean(deep, &[1]),
        network.slice(wide, Slice { starts: vec![0, 1, 16_999, 1], steps: vec![1, -1, -8_400, 1] }, [1, 2, 3, 3]),
    ];
    network.finish(outputs)
}
