//! Products with less usual operands: SVDF's, two computed float tensors, weights with a zero point, and float weights
//! that outgrow a data cache.

use tinsmith_graph::Element::{F32, I8, I16, I32};
use tinsmith_graph::{
    Axis, Builder, Clamp, Conv, Element, Finish, Graph, Multiplier, Op, Rescale, Rounding, Slice, Tensor, TensorType,
    ValueId, Window,
};

use super::wide::numbers;
use super::{axis, same};

fn rescale(channels: usize, exponent: i32, rounding: Rounding, element: Element) -> Finish {
    let multipliers = vec![Multiplier { mantissa: 1_234_567_890, exponent }; channels];
    Finish::Rescale(Rescale { multipliers, rounding, clamp: Clamp::of(element) })
}

/// Applies a product with constant weights of this type.
fn layer(builder: &mut Builder, op: Op, input: ValueId, weights: TensorType, like: &TensorType) -> ValueId {
    let bias = TensorType::plain(if like.element == F32 { F32 } else { I32 }, [weights.shape[0]]);
    let [weights, bias] = [weights, bias].map(|ty| builder.constant(numbers(ty, 3)).unwrap());
    builder.apply(op, &[input, weights, bias], like).unwrap()
}

/// A float input whose sums of products are exact in any order.
fn floats(builder: &mut Builder, shape: &[usize]) -> ValueId {
    let stored = builder.input(TensorType::quantized(I8, shape, 1.0 / 128.0, 0)).unwrap();
    builder.apply(Op::Dequantize, &[stored], &TensorType::plain(F32, [])).unwrap()
}

/// Layers as SVDF is imported: each moves its state down by a row, and sums it with a depthwise convolution.
pub fn delay_lines() -> Graph {
    let (mut builder, mut outputs) = (Builder::new(), Vec::new());
    let sizes = [(I16, 8, 8, 0), (I16, 33, 6, 0), (I16, 2, 19, 0), (I16, 5, 1, 0), (I16, 3, 18, 77), (I8, 9, 36, -3)];
    for (element, len, units, zero_point) in sizes {
        let kept = TensorType::quantized(element, [len, units], 1.0, zero_point);
        let state = builder.state(numbers(kept.clone(), len)).unwrap();
        let input = builder.input(TensorType::quantized(I8, [1, 11], 1.0, 5)).unwrap();
        let finish = rescale(units, if element == I16 { 1 } else { -8 }, Rounding::Twice, element);
        let newest = layer(&mut builder, Op::MatMul(finish), input, TensorType::plain(I8, [units, 11]), &kept);

        let earlier = builder.node(Op::ReadState(state), &[], vec![kept.clone()]).unwrap();
        let slice = Op::Slice(Slice { starts: vec![1, 0], steps: vec![1, 1] });
        let later = builder.apply(slice, &earlier, &kept.with_shape([len - 1, units])).unwrap();
        let responses = builder.apply(Op::Concat(0), &[later, newest], &kept).unwrap();
        builder.node(Op::WriteState(state), &[responses], Vec::new()).unwrap();

        let image = builder.apply(Op::Reshape, &[responses], &kept.with_shape([1, len, 1, units])).unwrap();
        let window = Window { rows: axis(len, 1, 1), columns: Axis::POINT };
        let finish = rescale(units, if element == I16 { -15 } else { -7 }, Rounding::Twice, I8);
        let (conv, like) = (Op::Conv(Conv { window, groups: units, finish }), TensorType::quantized(I8, [], 1.0, 9));
        outputs.push(layer(&mut builder, conv, image, TensorType::plain(element, [units, len, 1, 1]), &like));
    }
    builder.finish(outputs).unwrap()
}

/// Batches of products of two computed float tensors. In every other one, the right factor lies depth first.
pub fn computed_floats() -> Graph {
    let (mut builder, mut outputs) = (Builder::new(), Vec::new());
    let sizes = [[1, 1, 1, 1], [2, 7, 5, 3], [3, 4, 16, 8], [1, 13, 9, 37], [2, 9, 49, 6], [1, 17, 3, 20]];
    for (index, [batch, rows, channels, depth]) in sizes.into_iter().enumerate() {
        let like = TensorType::plain(F32, []);
        let (input, mut weights) =
            (floats(&mut builder, &[batch, rows, depth]), floats(&mut builder, &[batch, channels, depth]));
        if index % 2 == 1 {
            weights = floats(&mut builder, &[batch, depth, channels]);
            weights = builder.apply(Op::Transpose(vec![0, 2, 1]), &[weights], &like).unwrap();
        }
        let biases = (0..channels).map(|channel| (index % 3 * channel) as f32);
        let bias = builder.constant(Tensor::from_floats(TensorType::plain(F32, [channels]), biases)).unwrap();
        outputs.push(builder.apply(Op::MatMul(Finish::FLOAT), &[input, weights, bias], &like).unwrap());
    }
    builder.finish(outputs).unwrap()
}

/// int8 convolutions whose weights have a zero point. The last is deep enough to run in passes.
pub fn weights_with_zero_points() -> Graph {
    let (mut builder, mut outputs) = (Builder::new(), Vec::new());
    let sizes =
        [([3, 5, 7], 9, 1, 3, -128), ([1, 3, 6], 10, 2, 1, 127), ([2, 2, 8], 1, 1, 2, 5), ([1, 3, 901], 5, 1, 1, -9)];
    for (index, ([height, width, depth], channels, groups, size, zero_point)) in sizes.into_iter().enumerate() {
        let input = builder.input(TensorType::quantized(I8, [1, height, width, depth], 1.0, -11)).unwrap();
        let [rows, columns] = same(axis(size, 1, 1), height, width);
        let finish = rescale(channels, -10, [Rounding::Twice, Rounding::Once][index % 2], I8);
        let conv = Op::Conv(Conv { window: Window { rows, columns }, groups, finish });
        let weights = TensorType::quantized(I8, [channels, size, size, depth / groups], 1.0, zero_point);
        outputs.push(layer(&mut builder, conv, input, weights, &TensorType::quantized(I8, [], 1.0, 4)));
    }
    builder.finish(outputs).unwrap()
}

/// A float layer for which an application core keeps each block of weights while all the rows pass.
pub fn uncached_floats() -> Graph {
    let mut builder = Builder::new();
    let (input, like) = (floats(&mut builder, &[11, 300]), TensorType::plain(F32, []));
    let output = layer(&mut builder, Op::MatMul(Finish::FLOAT), input, TensorType::plain(F32, [301, 300]), &like);
    builder.finish(vec![output]).unwrap()
}
