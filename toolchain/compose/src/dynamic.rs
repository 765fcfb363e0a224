//! Products of constant weights with an int8 input whose zero point is computed at run time, as dynamic quantization
//! gives it.
//!
//! The sum of `(x - z) * w` is `Σxw - zΣw`. The tuned tiles give the first term, and `Σw` is a constant.

use tinsmith_graph::Element::{I8, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Error, Tensor, TensorType, ValueId};

use crate::{Composer, Layer, tap};

impl<E: From<Error>> Composer<E> {
    /// The int32 sums of [`Self::dense`]. The zero point is an int32 that broadcasts to the input and has one channel.
    /// The weights are int8, or int16 whose channels each span at most 256 values.
    pub fn dynamic_dense(&mut self, input: ValueId, zero_point: ValueId, weights: ValueId) -> Result<ValueId, E> {
        self.dynamic_product(zero_point, weights, &|composer, layer| composer.dense(input, layer))
    }

    /// As [`Self::dynamic_dense`], for [`Self::convolve`]. Each image has one zero point. With several groups, the
    /// weights must be int8.
    pub fn dynamic_convolve(
        &mut self,
        input: ValueId,
        zero_point: ValueId,
        weights: ValueId,
        window: &[Axis],
        groups: usize,
    ) -> Result<ValueId, E> {
        let padded = self.padded_with(input, zero_point, window)?;
        let window = Vec::from_iter(window.iter().map(|&axis| Axis { pad_before: 0, pad_after: 0, ..axis }));
        self.dynamic_product(zero_point, weights, &|composer, layer| composer.convolve(padded, layer, &window, groups))
    }

    /// Writes a window's padding out, since a kernel can only pad with a constant.
    fn padded_with(&mut self, input: ValueId, zero_point: ValueId, window: &[Axis]) -> Result<ValueId, E> {
        let only_pads = |axis: &Axis| Axis { pad_before: axis.pad_before, pad_after: axis.pad_after, ..Axis::POINT };
        let window = Vec::from_iter([Axis::POINT].iter().chain(window).chain([&Axis::POINT]).map(only_pads));
        let shape = self.windowed_shape(input, &window)?;
        let [source, zero_point] = [input, zero_point].map(|value| self.source(value));
        if shape == source.ty.shape {
            return Ok(input);
        }
        self.formula(&source.ty.with_shape(shape), |at| {
            let taps = vec![Scalar::int(0); at.len()];
            let (from, inside) = tap(&source.ty.shape, &window, at, &taps);
            inside.select(&source.read(&from), zero_point.read(at).to(I8))
        })
    }

    fn dynamic_product(
        &mut self,
        zero_point: ValueId,
        weights: ValueId,
        multiply: &dyn Fn(&mut Self, Layer) -> Result<ValueId, E>,
    ) -> Result<ValueId, E> {
        let constant = self.graph().constant(weights).expect("the weights are a constant");
        let (ty, numbers) = (&constant.ty, Vec::from_iter(constant.integers()));
        let rows = numbers.chunks(numbers.len() / ty.shape[0]);
        let sums = |composer: &mut Self, weights: ValueId| {
            let layer = composer.plain_layer(weights)?;
            multiply(composer, layer)
        };
        let products = if ty.element == I8 {
            sums(self, weights)?
        } else {
            // Each channel is moved into int8 by an offset, which then multiplies the sum of the inputs.
            let offsets = Vec::from_iter(rows.clone().map(|row| row.iter().min().map_or(0, |least| least + 128)));
            let moved = rows.clone().zip(&offsets).flat_map(|(row, offset)| row.iter().map(move |each| each - offset));
            let moved = self.constant(Tensor::from_integers(TensorType::plain(I8, &ty.shape[..]), moved))?;
            let ones = self.fill(&TensorType::plain(I8, [&[1], &ty.shape[1..]].concat()), 1)?;
            let operands = [sums(self, moved)?, sums(self, ones)?, self.integers(I32, offsets)?];
            self.map(&operands, |x| &x[0] + &x[1] * &x[2])?
        };
        // Truncating is exact, since the sums wrap.
        let total = |row: &[i64]| row.iter().map(|weight| weight - i64::from(ty.zero_point())).sum::<i64>() as i32;
        let totals = self.integers(I32, rows.map(total))?;
        self.map(&[products, zero_point, totals], |x| &x[0] - &x[1] * &x[2])
    }
}
