//! Functions of one byte and its channel become tables, which a product looks its own results up in.

use tinsmith::{Optimize, Options, internal};
use tinsmith_graph::{Element, Graph, ValueId};
use tinsmith_testkit::{Activation, ConvSpec, Network, Style};

use crate::support::{Checked, check, options};

/// A scale and an offset for each channel, as a batch normalisation that no convolution absorbed is.
fn normalized(network: &mut Network, x: ValueId) -> ValueId {
    let channels = network.ty(x).shape[3];
    let [scales, offsets] = [(); 2].map(|()| network.constant([1, 1, 1, channels]));
    let scaled = network.multiply(x, scales);
    network.add(scaled, offsets, Activation::Signed)
}

fn kernels(checked: &Checked) -> Vec<&'static str> {
    internal::layers(&checked.bundle).iter().map(|layer| layer.kernel).collect()
}

/// The numbers of channels are around those that fill a vector, and a pass of straight code.
pub fn normalized_images() -> Graph {
    let mut network = Network::new(1);
    let outputs = [2, 3, 8, 11, 16, 21].map(|channels| {
        let image = network.input([1, 3, 43, channels]);
        normalized(&mut network, image)
    });
    network.finish(outputs)
}

#[test]
fn a_scale_and_an_offset_for_each_channel_are_one_lookup() {
    let graph = normalized_images();
    for board in ["microbit-large", "mps2-an386", "mps3-an547", "virt-rv32imc"] {
        assert_eq!(kernels(&check(&graph, board, &Options::default())), ["lookup"; 6], "{board}");
    }
    assert!(!kernels(&check(&graph, "mps2-an386", &options(Optimize::Flash))).contains(&"lookup"));
}

#[test]
fn a_product_looks_its_results_up() {
    let mut network = Network::new(2);
    let image = network.input([1, 12, 11, 3]);
    let style = Style { activation: Activation::Narrow, ..Style::default() };
    let dense = network.conv(image, ConvSpec { style, ..ConvSpec::square(7, 1, 1) });
    let dense = normalized(&mut network, dense);
    let depthwise = network.conv(dense, ConvSpec { groups: 7, ..ConvSpec::square(14, 3, 1).padded_same(12, 11) });
    let depthwise = normalized(&mut network, depthwise);
    let grouped = network.conv(depthwise, ConvSpec { groups: 2, ..ConvSpec::square(6, 1, 1) });
    let grouped = normalized(&mut network, grouped);
    let rows = network.reshape(grouped, [12, 66]);
    let sums = network.matmul(rows, 5, Style::default());
    let flat = network.reshape(sums, [60]);
    let result = network.lookup(flat, Element::U8);
    let graph = network.finish([result]);

    for (board, goal) in
        [("microbit-large", Optimize::Ram), ("mps2-an386", Optimize::Speed), ("virt-rv32imc", Optimize::Speed)]
    {
        assert_eq!(kernels(&check(&graph, board, &options(goal))).len(), 4, "{board}");
    }
    check(&graph, "mps3-an547", &options(Optimize::Ram));
    let mut divided = Options::default();
    divided.cores = Some(2);
    check(&graph, "mps2-an386", &divided);
}

#[test]
fn every_image_of_a_batch_has_the_same_table() {
    let mut network = Network::new(3);
    let images = network.input([3, 9, 8, 3]);
    let dense = network.conv(images, ConvSpec::square(5, 3, 1).padded_same(9, 8));
    let dense = normalized(&mut network, dense);
    let depthwise = network.conv(dense, ConvSpec { groups: 5, ..ConvSpec::square(5, 3, 1).padded_same(9, 8) });
    let result = normalized(&mut network, depthwise);
    let graph = network.finish([result]);
    assert_eq!(kernels(&check(&graph, "mps2-an386", &Options::default())), ["conv", "depthwise"]);
}

#[test]
fn tables_by_channel_have_a_budget() {
    let mut network = Network::new(4);
    let outputs = [(); 8].map(|()| {
        let image = network.input([1, 1, 128, 100]);
        normalized(&mut network, image)
    });
    let checked = check(&network.finish(outputs), "mps2-an386", &Options::default());
    assert!(kernels(&checked).contains(&"lookup") && checked.bundle.flash_size() < 80_000);
}
