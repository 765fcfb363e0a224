//! `--feed` and `--channels-last`, and a dense layer at the end of a streamed stage.

use tinsmith::{Jit, Optimize, internal};
use tinsmith_graph::{Graph, Op, Tensor};
use tinsmith_reference::{Interpreter, evaluate};
use tinsmith_testkit::{Activation, ConvSpec, FloatNetwork, Network, Style, random_inputs};

use super::{BOARDS, classifier, compile, options_with};
use crate::support::{GOALS, check};

fn fed(optimize: Optimize, inputs: &[&str]) -> tinsmith::Options {
    options_with(|options| {
        (options.optimize, options.feed) = (optimize, inputs.iter().map(|&each| each.into()).collect())
    })
}

#[test]
fn neither_the_image_nor_the_dense_input_exists_whole() {
    for board in BOARDS {
        let ram = check(&classifier(48), board, &fed(Optimize::Ram, &["0"])).bundle.ram_size();
        assert!(ram < 48 * 48 * 3 / 2, "{ram} bytes on {board}");
    }
}

#[test]
fn a_dense_layer_of_floats_ends_a_streamed_stage() {
    let graph = FloatNetwork::of(&[1, 16, 16, 1], |network, x| {
        let x = network.conv(x, 7);
        let x = network.flatten(x);
        network.dense(x, 11)
    });
    for board in ["host", "mps2-an386", "mps3-an547"] {
        let bundle = check(&graph, board, &fed(Optimize::Ram, &[])).bundle;
        assert!(internal::contents(&bundle).memory.arena_size < 2500, "on {board}");
    }
}

#[test]
fn several_inputs_are_fed_and_one_that_is_an_output_too() {
    let mut network = Network::new(6);
    let [a, b, _unread] = [(); 3].map(|()| network.input([1, 9, 5, 3]));
    let sum = network.add(a, b, Activation::Signed);
    let graph = network.finish([sum, b]);
    for (goal, inputs) in GOALS.into_iter().zip([&["0"][..], &["0", "1"], &["2", "1"]]) {
        check(&graph, "mps2-an386", &fed(goal, inputs));
    }
}

/// A convolution as PyTorch exports it, over an image whose channels come first.
fn channels_first() -> Graph {
    let mut network = Network::new(7);
    let x = network.input([1, 3, 10, 6]);
    let x = network.transposed(x, [0, 2, 3, 1]);
    let x = network.conv(x, ConvSpec::square(4, 3, 1));
    network.finish([x])
}

#[test]
fn an_input_with_its_channels_last_needs_no_transpose() {
    let (graph, options) = (channels_first(), options_with(|options| options.channels_last = vec!["0".into()]));
    let image: Tensor = random_inputs(&graph, 0).remove(0);
    let from_camera =
        evaluate(&Op::Transpose(vec![0, 2, 3, 1]), std::slice::from_ref(&image), &image.ty.with_shape([1, 10, 6, 3]));
    let mut jit = Jit::new(&internal::model_from_graph(graph.clone()), &options).unwrap();
    assert_eq!(jit.run(&[&from_camera.data]).unwrap()[0], &Interpreter::new(&graph).run(&[image]).unwrap()[0].data[..]);
    assert_eq!(Vec::from_iter(internal::layers(jit.bundle()).iter().map(|layer| layer.kernel)), ["conv"]);
}

#[test]
fn an_image_is_flattened_with_its_channels_first_by_reordering_the_weights() {
    let mut network = Network::new(14);
    let x = network.input([2, 6, 5, 3]);
    let x = network.conv(x, ConvSpec::square(4, 3, 1));
    let x = network.transposed(x, [0, 3, 1, 2]);
    let x = network.reshape(x, [2, 48]);
    let x = network.matmul(x, 5, Style::default());
    let bundle = check(&network.finish([x]), "host", &tinsmith::Options::default()).bundle;
    assert_eq!(Vec::from_iter(internal::layers(&bundle).iter().map(|layer| layer.kernel)), ["conv", "matmul"]);
}

#[test]
fn an_unknown_input_and_one_with_no_channels_are_refused() {
    let error = compile(&channels_first(), "host", &fed(Optimize::Speed, &["image"])).unwrap_err().to_string();
    assert!(error.contains("--feed names no input with \"image\"; the inputs are: 0"), "{error}");
    let flat = FloatNetwork::of(&[1, 8], |network, x| network.dense(x, 2));
    let error = compile(&flat, "host", &options_with(|options| options.channels_last = vec!["0".into()])).unwrap_err();
    assert!(error.to_string().contains("at least three axes"), "{error}");
}
