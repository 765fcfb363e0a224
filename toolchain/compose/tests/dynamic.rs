//! Products whose input has a computed zero point, against products of the centred numbers.

use tinsmith_compose::Composer;
use tinsmith_graph::Element::{I8, I16, I32};
use tinsmith_graph::{Axis, Element, Error, Tensor, TensorType};
use tinsmith_reference::{FOLDER, Interpreter};

/// Bytes from all over their range, with each channel's moved by its own amount.
fn numbers(element: Element, shape: [usize; 3], moves: [i64; 2]) -> Tensor {
    let channel_len = shape[1] * shape[2];
    let each = (0..shape[0] * channel_len).map(|at| (at * 89 % 256) as i64 - 128 + moves[at / channel_len]);
    Tensor::from_integers(TensorType::plain(element, shape), each)
}

#[test]
fn a_padded_convolution_has_the_sums_of_the_centred_input() -> Result<(), Error> {
    let input = numbers(I8, [2, 5, 3], [0, 0]);
    let zero_points = Tensor::from_integers(TensorType::plain(I32, [2, 1, 1]), [-128, 37]);
    let window = [Axis { size: 3, stride: 2, pad_before: 2, pad_after: 1, ..Axis::POINT }];
    for weights in [numbers(I8, [2, 3, 3], [0, 0]), numbers(I16, [2, 3, 3], [100, -77])] {
        let mut composer: Composer = Composer::new(FOLDER);
        let [stored, zero_point] = [composer.input(input.ty.clone())?, composer.input(zero_points.ty.clone())?];
        let weights = composer.constant(weights)?;
        let found = composer.dynamic_convolve(stored, zero_point, weights, &window, 1)?;
        let centred = composer.map(&[stored, zero_point], |x| (x[0].to(I32) - &x[1]).to(I16))?;
        let layer = composer.plain_layer(weights)?;
        let expected = composer.convolve(centred, layer, &window, 1)?;
        let graph = composer.finish(vec![found, expected])?;
        let outputs = Interpreter::new(&graph).run(&[input.clone(), zero_points.clone()]).unwrap();
        assert_eq!(Vec::from_iter(outputs[0].integers()), Vec::from_iter(outputs[1].integers()));
    }
    Ok(())
}
