//! Transposed convolutions, as plain ones whose results are interleaved.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Element, Error, Finish, Quantization, Rescale, Tensor, TensorType, ValueId};

use crate::{Composer, Layer, Padding};

impl<E: From<Error>> Composer<E> {
    /// The transpose of a convolution of one group with this window, whose input would have the spatial sizes `lens`.
    /// The weights are `[O, window.., C]`, and each window's `pad_after` plays no part.
    ///
    /// Outputs that lie a stride apart use the same taps. So each such *phase* becomes a set of output channels of one
    /// plain convolution, whose results are then interleaved (sub-pixel convolution). No zeros are inserted into the
    /// input.
    pub fn convolve_transposed(
        &mut self,
        input: ValueId,
        layer: Layer,
        window: &[Axis],
        lens: &[usize],
    ) -> Result<ValueId, E> {
        let (shape, weights, rank) = (self.shape(input), self.source(layer.weights), window.len());
        self.windowed_shape(input, &[&[Axis::POINT], window, &[Axis::POINT]].concat())?;
        if [weights.ty.shape.len(), lens.len() + 2] != [rank + 2; 2]
            || lens.iter().any(|&len| !(1..1 << 28).contains(&len))
        {
            return Err(self
                .error(format!("weights {} and sizes {lens:?} do not suit an input of shape {shape:?}", weights.ty)));
        }
        let (channels, depth) = (weights.ty.shape[0], weights.ty.shape[rank + 1]);
        let filters = weights.ty.shape.clone();
        let strides: Vec<usize> = window.iter().map(|axis| axis.stride).collect();
        let sizes: Vec<usize> = window.iter().map(|axis| axis.span().div_ceil(axis.stride)).collect();
        let phases = strides.iter().fold(1_usize, |count, &stride| count.saturating_mul(stride));

        let stored = TensorType::plain(weights.ty.element, [&strides[..], &[channels], &sizes, &[depth]].concat());
        let by_phase = self.formula(&stored, |at| {
            let (mut from, mut exists) = (vec![at[rank].clone()], Scalar::of(Element::Bool, true));
            for (index, axis) in window.iter().enumerate() {
                let offset = &at[index] + (Scalar::int(sizes[index] - 1) - &at[rank + 1 + index]) * axis.stride;
                exists = exists & (&offset % axis.dilation).equals(0) & offset.less_than(axis.span());
                from.push(offset / axis.dilation);
            }
            exists.select(&weights.read(&[&from, &at[2 * rank + 1..]].concat()), weights.ty.zero_point())
        })?;
        let mut ty = weights.ty.with_shape([&[phases * channels], &sizes[..], &[depth]].concat());
        if let Some(Quantization::PerAxis { scales, .. }) = &mut ty.quantization {
            *scales = scales.repeat(phases);
        }
        let finish = match layer.finish {
            Finish::Rescale(rescale) => {
                Finish::Rescale(Rescale { multipliers: rescale.multipliers.repeat(phases), ..rescale })
            }
            other => other,
        };
        let weights = match self.graph().constant(by_phase) {
            Some(tensor) => self.constant(Tensor { ty, data: tensor.data })?,
            None => self.retype(by_phase, &ty)?,
        };
        let layer = Layer { weights, bias: self.tile(layer.bias, &[phases])?, finish, like: layer.like };

        // On each axis, this is the number of strides that cover the wanted outputs.
        let counts: Vec<usize> =
            window.iter().zip(lens).map(|(axis, len)| (axis.pad_before + len).div_ceil(axis.stride)).collect();
        let spare = |index: usize| counts[index] as i64 - shape[index + 1] as i64;
        let cuts =
            Vec::from_iter([(0, 0)].into_iter().chain((0..rank).map(|index| (0, spare(index).min(0)))).chain([(0, 0)]));
        let input = self.pad(input, &cuts, &Padding::Constant(None))?;
        let plain = |index: usize| Axis {
            size: sizes[index],
            pad_before: sizes[index] - 1,
            pad_after: spare(index).max(0) as usize,
            ..Axis::POINT
        };
        let convolved = self.convolve(input, layer, &Vec::from_iter((0..rank).map(plain)), 1)?;
        let convolved = self.with_macs(convolved, &[&shape[..=rank], &filters]);

        let apart = self.reshape(convolved, [&shape[..1], &counts, &strides, &[channels]].concat())?;
        let pairs = (1..=rank).flat_map(|axis| [axis, axis + rank]);
        let interleaved = self.transpose(apart, &Vec::from_iter([0].into_iter().chain(pairs).chain([2 * rank + 1])))?;
        let full = counts.iter().zip(&strides).map(|(count, stride)| count * stride);
        let whole = self.reshape(interleaved, [shape[0]].into_iter().chain(full).chain([channels]).collect())?;
        let starts = Vec::from_iter([0].into_iter().chain(window.iter().map(|axis| axis.pad_before)).chain([0]));
        self.slice(whole, &starts, &vec![1; rank + 2], &[&shape[..1], lens, &[channels]].concat())
    }
}
