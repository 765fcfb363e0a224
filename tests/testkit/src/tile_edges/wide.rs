//! Layers on floats and int16, for the portable tiles, which have up to 8 pixels or 12 vectors, and for an
//! instruction set's own int16 tiles.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::{
    Axis, Builder, Clamp, Conv, Element, Finish, Graph, Multiplier, Op, Quantization, Rescale, Rounding, Tensor,
    TensorType, Window,
};
use tinsmith_lower::TileSizes;

use super::{around, axis, same};

/// The elements of the input, the weights and the bias.
const KINDS: [[Element; 3]; 4] = [[F32, F32, F32], [F32, I8, F32], [I16, I8, I64], [I16, I8, I32]];

/// An image, its output channels, its groups and its window.
type Layer = ([usize; 3], usize, usize, [Axis; 2]);

fn layers() -> Vec<Layer> {
    let square =
        |size, stride, dilation, [height, width, _]: [usize; 3]| same(axis(size, stride, dilation), height, width);
    let padded = [
        ([3, 9, 3], 7, 1, (3, 1, 1)),
        ([5, 14, 4], 8, 1, (3, 2, 1)),
        ([2, 7, 5], 33, 1, (3, 1, 3)),
        ([2, 2, 1], 1, 1, (5, 1, 1)),
        ([3, 8, 6], 10, 2, (2, 1, 1)),
        ([4, 9, 9], 9, 9, (3, 1, 1)),
        ([3, 6, 3], 6, 3, (3, 2, 1)),
        ([6, 7, 5], 5, 1, (3, 1, 1)),
        ([3, 5, 18], 18, 18, (3, 1, 1)),
        ([2, 35, 2], 2, 2, (3, 1, 1)),
    ];
    let padded = padded.map(|(image, channels, groups, (size, stride, dilation))| {
        (image, channels, groups, square(size, stride, dilation, image))
    });
    // The last two are so deep that int16 needs 64 bits. The very last is beyond the reach of a Thumb load.
    let pointwise =
        [([3, 5, 8], 17), ([1, 6, 9], 4), ([1, 1, 7], 9), ([1, 3, 200], 3), ([1, 2, 1100], 5), ([1, 2, 2049], 2)]
            .map(|(image, channels)| (image, channels, 1, [Axis::POINT; 2]));
    padded.into_iter().chain(pointwise).collect()
}

/// Floats are small multiples of 2^-7, so that their sums are exact in any order.
pub(super) fn numbers(ty: TensorType, seed: usize) -> Tensor {
    let elements = (0..ty.element_count()).map(|at| ((at + seed) * 2_654_435_761 % 255) as i32 - 127);
    if ty.element == F32 {
        Tensor::from_floats(ty, elements.map(|x| x as f32 / 128.0))
    } else {
        Tensor::from_integers(ty, elements)
    }
}

/// A graph for each combination of elements.
pub fn floats_and_int16() -> [Graph; 4] {
    KINDS.map(|kind| graph(kind, layers()))
}

/// Each int16 tile's nine neighbours, then several whole tiles with a part left each way. There is a graph for each type
/// of bias.
pub fn int16_tiles(sizes: &TileSizes) -> [Graph; 2] {
    // Only a deep layer takes these tiles however few channels it has.
    let edge = 24_usize.next_multiple_of(sizes.depth);
    let depths = around(edge).chain([9 * edge + 1]).cycle();
    let shapes = sizes.tiles.iter().flat_map(|&(pixels, channels)| {
        let near = around(pixels).flat_map(move |pixels| around(channels).map(move |channels| (pixels, channels)));
        near.chain([(3 * pixels + 1, 2 * channels + 1)])
    });
    let layer = |((pixels, channels), depth)| ([1, pixels, depth], channels, 1, [Axis::POINT; 2]);
    let layers: Vec<Layer> = shapes.zip(depths).map(layer).collect();
    [I64, I32].map(|sum| graph([I16, I8, sum], layers.clone()))
}

fn graph([input, weight, sum]: [Element; 3], layers: Vec<Layer>) -> Graph {
    let (mut builder, mut outputs) = (Builder::new(), Vec::new());
    for (index, ([height, width, depth], channels, groups, [rows, columns])) in layers.into_iter().enumerate() {
        // An input of int8 keeps floats in range whatever the test feeds it.
        let image = [1, height, width, depth];
        let (stored, ty) = match input {
            F32 => (TensorType::quantized(I8, image, 1.0 / 128.0, 0), TensorType::plain(F32, image)),
            _ => (TensorType::quantized(I16, image, 1.0, 0), TensorType::quantized(I16, image, 1.0, 0)),
        };
        let mut x = builder.input(stored).unwrap();
        if input == F32 {
            x = builder.apply(Op::Dequantize, &[x], &ty).unwrap();
        }
        let mut filters = TensorType::plain(weight, [channels, rows.size, columns.size, depth / groups]);
        if (input, weight) == (F32, I8) {
            let scales = (0..channels).map(|channel| 1.0 / (64 << (channel % 3)) as f32).collect();
            filters.quantization = Some(Quantization::PerAxis { axis: 0, scales });
        }
        let multipliers =
            (0..channels as i32).map(|at| Multiplier { mantissa: 1_234_567_890 + at, exponent: -7 - at % 3 });
        let rounding = if sum == I64 { Rounding::Wide } else { Rounding::Twice };
        let finish = match input {
            F32 => Finish::Float { min: [0.0, f32::NEG_INFINITY][index % 2], max: 6.0 },
            _ => Finish::Rescale(Rescale { multipliers: multipliers.collect(), rounding, clamp: Clamp::of(I16) }),
        };
        let [weights, bias] =
            [filters, TensorType::plain(sum, [channels])].map(|ty| builder.constant(numbers(ty, index)).unwrap());
        let conv = Op::Conv(Conv { window: Window { rows, columns }, groups, finish });
        outputs.push(builder.apply(conv, &[x, weights, bias], &ty).unwrap());
    }
    builder.finish(outputs).unwrap()
}
