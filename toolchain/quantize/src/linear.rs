//! The integer nodes for a convolution or a matrix product with constant weights.

use tinsmith_compose::functions::bounded;
use tinsmith_compose::{Composer, Reducer};
use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Finish, Node, Op, Rescale, Rounding, Tensor, TensorType, ValueId};
use tinsmith_reference::scales;

use super::Precision;
use super::convert::Converter;
use super::encoding::Encoding;
use super::filter::{Filter, Rounded, is_depthwise};
use super::fixed::Fixed;
use super::survey::Choice;

/// A token whose greatest magnitude is below this is taken to have this one, which keeps its scale finite.
const LEAST_PEAK: f32 = 1e-20;

/// A layer whose input and weights are integers.
struct Linear<'a> {
    node: &'a Node,
    input: ValueId,
    weights: ValueId,
    biases: Vec<i64>,
    /// The scales of the input, and of each channel's weights.
    input_scale: f32,
    scales: Vec<f32>,
    bounds: [f32; 2],
}

impl Converter<'_> {
    pub(super) fn linear(&mut self, node: &Node, choice: &Choice, wanted: Element) -> Option<ValueId> {
        let (filter, means) = (Filter::of(self.original, node)?, self.ranges.input_means(node.outputs[0])?);
        if choice.precision == Precision::PerToken {
            return self.per_token(node, filter.round(choice.weights.as_deref(), None, means), filter.bounds);
        }
        let element = choice.precision.arithmetic();
        let input = self.as_element(node.inputs[0], element)?;
        let input_scale = self.encoding(input).scale;
        let Rounded { weights, scales, biases } = filter.round(choice.weights.as_deref(), Some(input_scale), means);
        let stored = |(bias, &scale): (f64, &f32)| (bias / f64::from(input_scale) / f64::from(scale)).round() as i64;
        let biases = Vec::from_iter(biases.into_iter().zip(&scales).map(stored));

        let largest_input = if element == I8 { 255 } else { 1 << 15 };
        let total = |row: &[u8]| row.iter().map(|byte| i64::from(byte.cast_signed()).abs()).sum::<i64>();
        let sums = weights.data.chunks(filter.depth()).zip(&biases);
        let largest_sum =
            sums.map(|(row, bias)| (largest_input * total(row)).saturating_add(bias.saturating_abs())).max()?;
        let (weights, bounds) = (self.graph.add_constant(weights), filter.bounds);
        let layer = Linear { node, input, weights, biases, input_scale, scales, bounds };
        // The depthwise kernels are slow without their own epilogue.
        let gives_sums = largest_sum <= i32::MAX.into() && !is_depthwise(self.original, node);
        match (element, wanted) {
            (I8, I16) if matches!(node.op, Op::MatMul(_)) => self.rescaled(layer, I16),
            (I8, I16) | (_, F32) if gives_sums => self.through_sums(layer, wanted, largest_sum),
            _ => self.rescaled(layer, element),
        }
    }

    /// Rescales the sums in the kernel's epilogue.
    fn rescaled(&mut self, layer: Linear, element: Element) -> Option<ValueId> {
        let Linear { node, input, weights, biases, input_scale, scales, bounds } = layer;
        let (accumulator, rounding) =
            if self.encoding(input).element == I8 { (I32, Rounding::Twice) } else { (I64, Rounding::Wide) };
        // An output scale finer than the accumulator's adds no precision, and could overflow.
        let output = self.ranges.encoding(node.outputs[0], element)?;
        let output = Encoding {
            scale: scales.iter().fold(output.scale, |least, scale| least.max(scale * input_scale)),
            ..output
        };
        let multipliers = scales.iter().map(|&scale| scales::product(input_scale, scale, output.scale));
        let rescale =
            Rescale { multipliers: multipliers.collect::<Option<_>>()?, rounding, clamp: output.clamp(bounds) };
        let biases =
            self.graph.add_constant(Tensor::from_integers(TensorType::plain(accumulator, [scales.len()]), biases));
        let op = finished(node, Finish::Rescale(rescale));
        Some(self.apply(op, &[input, weights, biases], output.ty(self.shape(node.outputs[0]))))
    }

    /// Stores the int32 sums, and has a formula scale them to int16 or to float.
    fn through_sums(&mut self, layer: Linear, wanted: Element, largest_sum: i64) -> Option<ValueId> {
        let Linear { node, input, weights, biases, input_scale, scales, bounds } = layer;
        let (ty, coarsest) = (self.type_as(node.outputs[0], wanted)?, scales.iter().copied().fold(0.0, f32::max));
        self.compose(node, |composer| {
            let biases = composer.integers(I32, biases)?;
            let sums = sums(composer, node, [input, weights, biases])?;
            if wanted == F32 {
                let scales = composer.floats(scales.iter().map(|scale| scale * input_scale))?;
                return composer.map(&[sums, scales], |x| bounded(x[0].to(F32) * &x[1], bounds)).map(Some);
            }
            let share = |&scale: &f32| (f64::from(scale / coarsest) * f64::from(i32::MAX)) as i32;
            let (shares, at) = (composer.integers(I32, scales.iter().map(share))?, Scalar::indices(&ty.shape));
            let steps = composer.source(sums).read(&at).high_multiply(composer.source(shares).read(&at));
            let real = Fixed { steps, scale: f64::from(coarsest) * f64::from(input_scale), bound: largest_sum as f64 };
            let (stored, clamp) = (real.store(Encoding::of(&ty)), Encoding::of(&ty).clamp(bounds));
            stored.map(|stored| composer.formula(&ty, |_| stored.clamp(clamp.min, clamp.max))).transpose()
        })
    }

    /// Scales each row of a matrix, or each image, by its own greatest magnitude as the model runs.
    fn per_token(&mut self, node: &Node, rounded: Rounded, bounds: [f32; 2]) -> Option<ValueId> {
        let [low, high] = self.ranges.extremes(node.inputs[0])?;
        (high - low).is_finite().then_some(())?;
        // An input that is never negative gets all 256 steps.
        let (zero_point, steps) = if low < 0.0 { (0, 127.0) } else { (-128, 255.0) };
        let (encoding, input) = (Encoding { element: I8, scale: 1.0, zero_point }, self.exact(node.inputs[0]));
        self.compose(node, |composer| {
            let (source, rank) = (composer.source(input), composer.shape(input).len());
            let axes = Vec::from_iter(if let Op::MatMul(_) = node.op { rank - 1 } else { 1 }..rank);
            let token_scales = composer.tensor(&composer.reduced_shape(input, &axes)?, |at| {
                Reducer::Max.along(&source, &axes, at, |x| x.abs()).max(LEAST_PEAK) * f32::recip(steps)
            })?;
            let stored = composer.map_to(&encoding.ty(&[]), &[input, token_scales], |x| {
                encoding.store_steps(&x[0], &(Scalar::float(1.0) / &x[1]))
            })?;
            let zeros = composer.integers(I32, vec![0; rounded.scales.len()])?;
            let weights = composer.constant(rounded.weights)?;
            let operands = [
                sums(composer, node, [stored, weights, zeros])?,
                token_scales,
                composer.floats(rounded.scales)?,
                composer.floats(rounded.biases.into_iter().map(|bias| bias as f32))?,
            ];
            composer.map(&operands, |x| bounded(x[0].to(F32) * &x[1] * &x[2] + &x[3], bounds)).map(Some)
        })
    }
}

fn finished(node: &Node, finish: Finish) -> Op {
    let mut op = node.op.clone();
    *op.finish_mut().expect("it is a product") = finish;
    op
}

fn sums(composer: &mut Composer, node: &Node, operands: [ValueId; 3]) -> Result<ValueId, tinsmith_graph::Error> {
    composer.apply(finished(node, Finish::Accumulator), &operands, &TensorType::plain(I32, []))
}
