//! Fourier transforms, whose vectors hold up to 4 points, and filter banks, whose pieces hold 4 bins.

use tinsmith_graph::Element::{F32, I8, I16, I32, U32, U64};
use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Builder, Composite, Element, Fourier, Graph, Op, Tensor, TensorType, ValueId};

/// A graph for each of int16, int32 and float32.
///
/// The lengths have each radix in a first, a middle and a last stage, an odd and an even number of passes, and stages
/// whose vectors are whole, overlap, or have too few points.
pub fn transforms() -> [Graph; 3] {
    [(I16, &[4, 6, 16, 20, 50, 60, 128][..]), (I32, &[8, 30]), (F32, &[4, 14, 36, 64, 70])].map(|(element, lengths)| {
        let (mut builder, mut outputs) = (Builder::new(), Vec::new());
        for (index, &len) in lengths.iter().enumerate() {
            // Sums wrap only for a few patterns of extremes, so the short transforms get many rows.
            let rows = if len <= 20 { 16 } else { 1 + index % 2 };
            let mut kinds = vec![
                (Fourier::Real, vec![rows, len]),
                (Fourier::InverseReal { len }, vec![rows, len / 2 + 1 + usize::from(element == F32) * (index % 2), 2]),
            ];
            let complex = [Fourier::Forward, Fourier::Inverse][index % 2];
            kinds.extend((element == F32).then(|| (complex, vec![rows, len / 2, 2])));
            for (kind, shape) in kinds {
                let (x, like) = (signal(&mut builder, element, shape), TensorType::plain(element, []));
                outputs.push(builder.apply(Op::Composite(Composite::Fourier(kind)), &[x], &like).unwrap());
            }
        }
        builder.finish(outputs).unwrap()
    })
}

/// Floats are small, whatever the test feeds the graph. Integers are driven to their extremes in the odd rows.
fn signal(builder: &mut Builder, element: Element, shape: Vec<usize>) -> ValueId {
    let ty = TensorType::plain(element, shape);
    let Some(range) = element.range() else {
        let stored = builder.input(TensorType::quantized(I8, &ty.shape[..], 1.0 / 2048.0, 0)).unwrap();
        return builder.apply(Op::Dequantize, &[stored], &ty).unwrap();
    };
    let (input, at) = (builder.input(ty.clone()).unwrap(), Scalar::indices(&ty.shape));
    let x = builder.graph().source(input).read(&at);
    let extreme = x.less_than(0).select(&Scalar::of(element, *range.start()), *range.end());
    let (formula, operands) = Formula::new(&[(&at[0] & 1).equals(0).select(&x, extreme)], None);
    builder.apply(Op::Formula(formula), &operands, &ty).unwrap()
}

/// Banks on uint32 and on float32, whose bands have from none to 9 weights and lie at both ends of the input.
pub fn filter_banks() -> Graph {
    const WIDTH: usize = 9;
    let (mut builder, mut outputs) = (Builder::new(), Vec::new());
    // The last two have no kernel, since a piece would leave the input or a weight is negative.
    for (element, rows, bins, lowest) in
        [(U32, 1, 12, 0), (U32, 3, 21, 0), (F32, 3, 21, -3), (F32, 1, 9, 0), (U32, 1, 12, -1)]
    {
        let starts = Vec::from_iter((0..2 * (WIDTH + 1)).map(|band| band % 2 * (bins - WIDTH)));
        let weights = (0..starts.len()).flat_map(|band| {
            let taps = if band % 2 == 0 { 0..band / 2 } else { WIDTH - band / 2..WIDTH };
            (0..WIDTH)
                .map(move |tap| if taps.contains(&tap) { [65_535, 1, lowest, 12_345][(band + tap) % 4] } else { 0 })
        });
        let shape = [starts.len(), WIDTH];
        let (x, weights, result) = if element == F32 {
            let weights =
                Tensor::from_floats(TensorType::plain(F32, shape), weights.map(|weight| (weight % 100) as f32));
            (signal(&mut builder, F32, vec![rows, bins]), weights, F32)
        } else {
            let input = builder.input(TensorType::plain(U32, [rows, bins])).unwrap();
            (input, Tensor::from_integers(TensorType::plain(I32, shape), weights), U64)
        };
        let (bank, weights) = (Op::Composite(Composite::FilterBank { starts }), builder.constant(weights).unwrap());
        outputs.push(builder.apply(bank, &[x, weights], &TensorType::plain(result, [])).unwrap());
    }
    builder.finish(outputs).unwrap()
}
