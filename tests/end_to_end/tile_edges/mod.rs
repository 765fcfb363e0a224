//! Every instruction set's kernels are exact just below, on and just above the edges of their tiles.
//!
//! Each graph is many small layers that share nothing, and each layer is an output.

mod large;
mod wide;

use tinsmith::Options;
use tinsmith_graph::{Axis, ValueId, Window};
use tinsmith_testkit::{Activation, ConvSpec, Network, Style, Weights};

use crate::support::check;

/// Where an instruction set's code changes its course. The figures follow `toolchain/lower/src/isa`.
struct Edges {
    board: &'static str,
    /// Pixels by channels.
    tiles: &'static [(usize, usize)],
    /// The depth that a tile loads at once.
    depth: usize,
    /// The channels that a depthwise kernel computes at once.
    lanes: usize,
    /// The outputs in its widest strip.
    strip: usize,
}

fn around(edge: usize) -> impl Iterator<Item = usize> + Clone {
    (edge - 1).max(1)..=edge + 1
}

impl Edges {
    /// Pixels, channels and depth: each tile's nine neighbours, then several whole tiles with a part left each way.
    fn products(&self) -> Vec<[usize; 3]> {
        let step = self.depth.max(4);
        // Seven depths, so that they fall out of step with the shapes and the styles. The last ones need a loop.
        let depths = around(step).chain([2 * step, 1, 9 * step + 1, 12 * step]).cycle();
        let shapes = self.tiles.iter().flat_map(|&(pixels, channels)| {
            let near = around(pixels).flat_map(move |pixels| around(channels).map(move |channels| (pixels, channels)));
            near.chain([(2 * pixels, 2 * channels), (3 * pixels + 1, 2 * channels + 1)])
        });
        shapes.zip(depths).map(|((pixels, channels), depth)| [pixels, channels, depth]).collect()
    }

    /// Channel counts for depthwise layers, without end.
    fn depthwise_channels(&self) -> impl Iterator<Item = usize> {
        let lanes = self.lanes.max(2);
        around(lanes).chain([2 * lanes + 1, 3 * lanes]).cycle()
    }
}

struct Layers {
    network: Network,
    outputs: Vec<ValueId>,
    /// Whether each layer takes the other activation and the other kind of weights.
    opposite: bool,
}

impl Layers {
    /// The layers take the four styles in turn.
    fn style(&self) -> Style {
        let (turn, flip) = (self.outputs.len(), usize::from(self.opposite));
        let activation = [Activation::Relu, Activation::Signed][(turn + flip) % 2];
        let weights = [Weights::Ordinary, Weights::Extreme][(turn / 2 + flip) % 2];
        Style { activation, weights, ..Style::default() }
    }

    fn matmul(&mut self, [rows, channels, depth]: [usize; 3]) {
        let style = self.style();
        println!("output {}: {rows}x{depth} to {channels} channels, {style:?}", self.outputs.len());
        let input = self.network.input([rows, depth]);
        self.outputs.push(self.network.matmul(input, channels, style));
    }

    fn conv(&mut self, [height, width, depth]: [usize; 3], channels: usize, groups: usize, [rows, columns]: [Axis; 2]) {
        let spec = ConvSpec { channels, window: Window { rows, columns }, groups, style: self.style() };
        println!("output {}: {height}x{width}x{depth}, {spec:?}", self.outputs.len());
        let input = self.network.input([1, height, width, depth]);
        self.outputs.push(self.network.conv(input, spec));
    }

    fn depthwise(&mut self, image @ [_, _, channels]: [usize; 3], multiplier: usize, window: [Axis; 2]) {
        self.conv(image, channels * multiplier, channels, window);
    }
}

fn axis(size: usize, stride: usize, dilation: usize) -> Axis {
    Axis { size, stride, dilation, ..Axis::POINT }
}

fn same(axis: Axis, height: usize, width: usize) -> [Axis; 2] {
    [axis.padded_same(height), axis.padded_same(width)]
}

fn matrix_products(edges: &Edges, layers: &mut Layers) {
    for shape in edges.products() {
        layers.matmul(shape);
    }
}

/// Windows that must be gathered, where a matrix's rows are often read in place.
fn convolutions(edges: &Edges, layers: &mut Layers) {
    let mut depths = [1, 3, 4, edges.depth.max(8), 5].into_iter().cycle();
    for &(pixels, channels) in edges.tiles {
        for ((width, channels), depth) in around(pixels.max(2)).zip(around(channels)).zip(&mut depths) {
            // Three rows, so that tiles span rows and the last is left short.
            layers.conv([3, width, depth], channels, 1, same(axis(3, 1, 1), 3, width));
        }
    }
    let (pixels, channels) = edges.tiles[0];
    layers.conv([7, 2 * pixels + 3, 3], channels, 1, [axis(3, 2, 1); 2]);
    layers.conv([5, 2 * pixels + 1, 4], channels + 1, 1, [axis(1, 2, 1); 2]);
    layers.conv([5, 6, 2], channels - 1, 1, same(axis(5, 1, 1), 5, 6));
    layers.conv([5, 9, 1], channels, 1, same(axis(7, 2, 1), 5, 9));
    layers.conv([5, 7, 4], channels, 1, same(axis(3, 1, 4), 5, 7));
    layers.conv([2 * pixels + 3, 1, 6], channels + 1, 1, [axis(3, 1, 1), Axis::POINT]);
}

fn groups(edges: &Edges, layers: &mut Layers) {
    let (pixels, channels) = edges.tiles[0];
    for (outputs, depth) in around(channels).zip(around(edges.depth.max(4))).chain([(1, 2)]) {
        layers.conv([1, pixels + 1, 3 * depth], 3 * outputs, 3, [Axis::POINT; 2]);
        layers.conv([3, 3, 2 * depth], 2 * outputs, 2, same(axis(3, 1, 1), 3, 3));
    }
}

fn depthwise_strips(edges: &Edges, layers: &mut Layers) {
    let mut channels = edges.depthwise_channels();
    for (outputs, channels) in around(edges.strip).chain([4 * edges.strip + 1]).zip(&mut channels) {
        layers.depthwise([3, outputs, channels], 1, same(axis(3, 1, 1), 3, outputs));
        layers.depthwise([5, 2 * outputs + 1, channels], 1, [axis(3, 2, 1); 2]);
        // One pixel wide, so that strips run down, between rows that touch the padding.
        layers.depthwise([outputs + 2, 1, channels], 1, [axis(3, 1, 1).padded_same(outputs + 2), Axis::POINT]);
    }
    for (window, channels) in [axis(5, 2, 1), axis(3, 1, 4)].into_iter().zip(channels) {
        let time = 4 * edges.strip + 9;
        layers.depthwise([1, time, channels], 1, [Axis::POINT, window.padded_same(time)]);
    }
}

fn depthwise_windows(edges: &Edges, layers: &mut Layers) {
    let width = edges.strip + 3;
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
    for ((width, multiplier, window), channels) in cases.into_iter().zip(edges.depthwise_channels()) {
        layers.depthwise([5, width, channels], multiplier, same(window, 5, width));
    }
    layers.depthwise([4, width, 1], edges.lanes + 2, same(axis(3, 1, 1), 4, width));
    // So many taps that a strip loops over them, and that the borders are too much code for strips.
    let (long, channels) = (axis(61, 1, 1).padded_same(75), edges.lanes + 1);
    layers.depthwise([3, 75, channels], 1, [axis(2, 1, 1).padded_same(3), long]);
    layers.depthwise([75, 1, channels], 1, [long, Axis::POINT]);
}

/// A Thumb load reaches 4,095 bytes, from one pixel's inputs to the next one's. They are bytes or halfwords.
fn deep_layers(edges: &Edges, layers: &mut Layers) {
    let (pixels, channels) = edges.tiles[0];
    for depth in [2044, 2048, 4095, 4096, 4099] {
        layers.matmul([pixels + 1, channels, depth]);
    }
    layers.matmul([pixels, 1, 1021]);
    layers.conv([3, 3, 460], channels, 1, same(axis(3, 1, 1), 3, 3));
}

fn check_layers(edges: &Edges, add: fn(&Edges, &mut Layers)) {
    for opposite in [false, true] {
        let mut layers = Layers { network: Network::new(opposite.into()), outputs: Vec::new(), opposite };
        add(edges, &mut layers);
        check(&layers.network.finish(layers.outputs), edges.board, &Options::default());
    }
}

macro_rules! test_each {
    ($edges:ident: $($layers:ident),*) => {
        $(#[test]
        fn $layers() {
            check_layers(&$edges, super::$layers);
        })*
    };
}

macro_rules! test_instruction_sets {
    ($($name:ident: $edges:expr;)*) => {
        $(mod $name {
            use super::{Edges, check_layers};

            const EDGES: Edges = $edges;
            test_each!(EDGES: matrix_products, convolutions, groups, depthwise_strips, depthwise_windows, deep_layers);
        })*
    };
}

test_instruction_sets! {
    thumb1: Edges { board: "microbit-large", tiles: &[(1, 8)], depth: 1, lanes: 1, strip: 6 };
    thumb2: Edges { board: "mps2-an385", tiles: &[(2, 4), (1, 8)], depth: 1, lanes: 1, strip: 6 };
    dsp: Edges { board: "mps2-an386", tiles: &[(2, 4), (1, 8)], depth: 4, lanes: 1, strip: 6 };
    helium: Edges { board: "mps3-an547", tiles: &[(2, 4), (1, 8)], depth: 16, lanes: 4, strip: 3 };
    rv32im: Edges {
        board: "virt-rv32imc", tiles: &[(4, 4), (5, 3), (2, 8), (1, 16)], depth: 1, lanes: 1, strip: 8
    };
    rvv: Edges {
        board: "virt-rv32gcv", tiles: &[(6, 16), (8, 4), (12, 8), (3, 32), (1, 64)], depth: 1, lanes: 16, strip: 4
    };
    neon: Edges { board: "virt-cortex-a53", tiles: &[(4, 16), (8, 8), (1, 32)], depth: 16, lanes: 8, strip: 8 };
    dot_product: Edges { board: "virt-cortex-a76", tiles: &[(6, 16), (8, 8), (1, 32)], depth: 16, lanes: 8, strip: 8 };
    host: Edges { board: "host", tiles: &[(4, 16), (3, 24), (6, 8), (1, 64)], depth: 2, lanes: 8, strip: 8 };
}
