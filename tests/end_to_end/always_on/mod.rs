//! The flags for firmware that never stops: sliding windows, fed inputs, a fast area and bounded steps.

mod callers;
mod fast_area;
mod feeding;
mod hops;
mod steps;

use tinsmith::{Bundle, Options, Target, internal};
use tinsmith_graph::{Axis, Graph, PoolKind, Window};
use tinsmith_testkit::{Activation, ConvSpec, Network, Style};

/// Thumb-1, the DSP extension, Helium and RV32IM.
const BOARDS: [&str; 4] = ["microbit-large", "mps2-an386", "mps3-an547", "virt-rv32imc"];

fn options_with(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

fn compile(graph: &Graph, target: &str, options: &Options) -> Result<Bundle, tinsmith::Error> {
    tinsmith::compile(&internal::model_from_graph(graph.clone()), &Target::find(target).unwrap(), options)
}

/// A classifier of square images, whose last image is flattened for a dense layer.
fn classifier(side: usize) -> Graph {
    let mut network = Network::new(18);
    let style = Style { activation: Activation::Relu, ..Style::default() };
    let conv = |channels, size, side| ConvSpec { style, ..ConvSpec::square(channels, size, 1).padded_same(side, side) };
    let halving = Axis { size: 2, stride: 2, ..Axis::POINT };
    let x = network.input([1, side, side, 3]);
    let x = network.conv(x, conv(8, 3, side));
    let x = network.pool(x, PoolKind::Max, Window { rows: halving, columns: halving }, Activation::Relu);
    let x = network.conv(x, ConvSpec { groups: 8, ..conv(8, 3, side / 2) });
    let x = network.conv(x, conv(24, 1, side / 2));
    let x = network.reshape(x, [1, side * side * 6]);
    let x = network.matmul(x, 5, Style::default());
    network.finish([x])
}
