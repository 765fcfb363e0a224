//! Convolutions and matrix products on every mixture of elements, with every finish and rounding.

use rand::RngExt;
use tinsmith_graph::Element::{self, F32, I8, I16, I32, I64};
use tinsmith_graph::{Clamp, Conv, Finish, Op, Quantization, Rescale, Rounding, Tensor, TensorType, ValueId};
use tinsmith_reference::fixed;

use super::{EXACT, Generator};
use crate::filters::any_zero_point;
use crate::inputs::{Fill, random_tensor};
use crate::{ConvSpec, pick};

/// Makes the operator from its finish.
type Linear<'a> = &'a dyn Fn(Finish) -> Op;

impl Generator {
    pub(super) fn wide_conv(&mut self, x: ValueId) -> Option<ValueId> {
        let ConvSpec { channels, window, groups, .. } = self.conv_spec(x)?;
        let depth = self.image_shape(x)?[3] / groups;
        let x = self.as_factor(x, window.rows.size * window.columns.size * depth);
        Some(self.on_image(x, |this, image| {
            let window = this.network.normalized(image, window);
            let weights = vec![channels, window.rows.size, window.columns.size, depth];
            this.wide(image, weights, &|finish| Op::Conv(Conv { window, groups, finish }))
        }))
    }

    pub(super) fn wide_matmul(&mut self, x: ValueId) -> Option<ValueId> {
        let (matrix, channels) = self.as_matrix(x)?;
        let depth = self.shape(matrix)[1];
        let matrix = self.as_factor(matrix, depth);
        Some(self.wide(matrix, vec![channels, depth], &Op::MatMul))
    }

    /// Multiplies a matrix of whole floats by its own transpose.
    pub(super) fn float_product(&mut self, x: ValueId) -> Option<ValueId> {
        let (matrix, channels) = self.as_matrix(x)?;
        let [rows, depth] = self.shape(matrix)[..] else { return None };
        (rows <= channels).then_some(())?;
        let matrix = self.as_whole(matrix);
        let bound = Some(self.bounds[&matrix].powi(2) * depth as f64 + 100.0).filter(|&bound| bound <= EXACT)?;
        let bias = self.whole_constant(F32, vec![rows], 100);
        let y = self.network.apply(Op::MatMul(Finish::FLOAT), &[matrix, matrix, bias], TensorType::plain(F32, []));
        self.bounds.insert(y, bound);
        Some(y)
    }

    /// Converts `x` to int8, int16, or whole floats that leave room for the sum of so many products.
    fn as_factor(&mut self, x: ValueId, depth: usize) -> ValueId {
        match self.element(x) {
            F32 if self.bounds.get(&x).is_some_and(|bound| bound * 4.0 * depth as f64 <= EXACT) => x,
            F32 => self.as_whole(x),
            _ if self.chance(0.35) => self.as_whole(x),
            I8 | I16 => x,
            _ => self.as_element(x, I16),
        }
    }

    /// Adds a constant of whole numbers from `-most` to `most`.
    pub(super) fn whole_constant(&mut self, element: Element, shape: Vec<usize>, most: i32) -> ValueId {
        let ty = TensorType::plain(element, shape);
        let numbers = Vec::from_iter((0..ty.element_count()).map(|_| self.random().random_range(-most..=most)));
        self.network.add_constant(match element {
            F32 => Tensor::from_floats(ty, numbers.into_iter().map(|number| number as f32)),
            _ => Tensor::from_integers(ty, numbers),
        })
    }

    fn wide(&mut self, x: ValueId, weights: Vec<usize>, op: Linear) -> ValueId {
        match self.bounds.get(&x) {
            Some(&bound) => self.on_floats(x, bound, weights, op),
            None => self.on_integers(x, weights, op),
        }
    }

    fn on_floats(&mut self, x: ValueId, bound: f64, shape: Vec<usize>, op: Linear) -> ValueId {
        let (channels, depth) = (shape[0], shape[1..].iter().product::<usize>() as f64);
        let room = (EXACT / 2.0 / bound / depth).min(1000.0) as i32;
        let most = pick(self.random(), &[3, 3, 7, 127]).min(room);
        let (weights, greatest) = if self.chance(0.3) {
            let most_scale = (room / most).min(3);
            let scales = (0..channels).map(|_| self.random().random_range(1..=most_scale) as f32).collect();
            let ty = TensorType { element: I8, shape, quantization: Some(Quantization::PerAxis { axis: 0, scales }) };
            let numbers = Vec::from_iter((0..ty.element_count()).map(|_| self.random().random_range(-most..=most)));
            (self.network.add_constant(Tensor::from_integers(ty, numbers)), most * most_scale)
        } else {
            (self.whole_constant(F32, shape, most), most)
        };
        let most_bias = pick(self.random(), &[0, 100, 100]);
        let bias = self.whole_constant(F32, vec![channels], most_bias);
        let [min, max] =
            pick(self.random(), &[[f32::NEG_INFINITY, f32::INFINITY], [0.0, f32::INFINITY], [-500.0, 600.0]]);
        let y = self.network.apply(op(Finish::Float { min, max }), &[x, weights, bias], TensorType::plain(F32, []));
        self.bounds.insert(y, (bound * depth * f64::from(greatest) + 100.0).min(max.into()));
        y
    }

    fn on_integers(&mut self, x: ValueId, shape: Vec<usize>, op: Linear) -> ValueId {
        let (input, channels) = (self.element(x), shape[0]);
        let zero_point = if self.chance(0.4) { any_zero_point(self.random()) } else { 0 };
        let fill =
            if self.extreme_weights { pick(self.random(), &[Fill::Extremes, Fill::Minimum]) } else { Fill::Uniform };
        let weights = self.network.filled_constant(&TensorType::quantized(I8, shape, 1.0, zero_point), fill);

        let sum = if input == I16 && self.chance(0.5) { I64 } else { I32 };
        let bias = if self.extreme_multipliers && sum == I32 {
            let bias = random_tensor(self.random(), &TensorType::plain(I32, [channels]), Fill::Awkward);
            self.network.add_constant(bias)
        } else {
            self.whole_constant(sum, vec![channels], if input == I16 { 1 << 22 } else { 1 << 14 })
        };
        let (operands, accumulator) = ([x, weights, bias], TensorType::plain(sum, []));
        if self.chance(0.2) {
            return self.network.apply(op(Finish::Accumulator), &operands, accumulator);
        }

        let (_, sums) = self.network.trial(&op(Finish::Accumulator), &operands, &accumulator);
        let mut reaches = vec![1.0_f64; channels];
        for (at, sum) in sums.iter().flat_map(Tensor::integers).enumerate() {
            reaches[at % channels] = reaches[at % channels].max((sum as f64).abs());
        }
        let all = Clamp::of(input);
        let multiplier = |reach: f64| {
            let spreading = f64::from(all.max) / reach * self.random().random_range(0.7..3.0);
            // A power of two makes ties, where the roundings differ.
            let real = pick(self.random(), &[spreading, spreading, spreading.log2().round().exp2()]);
            fixed::multiplier(real.min(100.0)).expect("the multiplier is within range")
        };
        let multipliers = reaches.into_iter().map(multiplier).collect();
        let rounding =
            if sum == I64 { Rounding::Wide } else { pick(self.random(), &[Rounding::Twice, Rounding::Once]) };
        let clamp =
            pick(self.random(), &[all, all, Clamp { min: 0, ..all }, Clamp { min: all.min / 3, max: all.max / 2 }]);
        let like = self.network.any_type(input, []);
        self.network.apply(op(Finish::Rescale(Rescale { multipliers, rounding, clamp })), &operands, like)
    }
}
