//! Convolutions and matrix products. Those with constant weights go to the tuned kernels, as do those of two int8
//! tensors that are large enough. The rest are formulas.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Axis, Clamp, Conv, Element, Error, Finish, Op, TensorType, ValueId, Window};

use crate::{Composer, tap};

/// A layer's constants, with the output channels first, and its epilogue.
#[derive(Clone)]
pub struct Layer {
    pub weights: ValueId,
    pub bias: ValueId,
    pub finish: Finish,
    /// The result's element and quantization.
    pub like: TensorType,
}

impl<E: From<Error>> Composer<E> {
    /// The least and the greatest sum of integer products that any input of this type gives, for each position along
    /// the weights' channel axis.
    pub fn product_ranges(&self, input: &TensorType, weights: ValueId, channel_axis: usize) -> Vec<[i64; 2]> {
        let centred_ends = |ty: &TensorType| {
            let Clamp { min, max } = Clamp::of(ty.element);
            [min, max].map(|end| i64::from(end) - i64::from(ty.zero_point()))
        };
        let (ty, [lowest, highest]) = (self.ty(weights), centred_ends(input));
        let (channels, stride) = (ty.shape[channel_axis], ty.shape[channel_axis + 1..].iter().product::<usize>());
        let Some(constant) = self.graph().constant(weights) else {
            let [low, high] = centred_ends(ty);
            let largest = high.max(-low) * highest.max(-lowest) * (ty.element_count() / channels) as i64;
            return vec![[-largest, largest]; channels];
        };
        let mut ranges = vec![[0, 0]; channels];
        for (at, weight) in constant.integers().enumerate() {
            let ends = [lowest, highest].map(|end| end * (weight - i64::from(ty.zero_point())));
            let [low, high] = &mut ranges[at / stride % channels];
            (*low, *high) = (*low + ends[0].min(ends[1]), *high + ends[0].max(ends[1]));
        }
        ranges
    }

    /// A layer with no bias or activation. It gives float sums, or int32 sums of integers minus their zero points.
    pub fn plain_layer(&mut self, weights: ValueId) -> Result<Layer, E> {
        let (finish, element) = match self.ty(weights).element {
            Element::F32 => (Finish::FLOAT, Element::F32),
            _ => (Finish::Accumulator, Element::I32),
        };
        let like = TensorType::plain(element, [self.ty(weights).shape.first().copied().unwrap_or(1)]);
        Ok(Layer { weights, bias: self.fill(&like, 0)?, finish, like })
    }

    fn is_tuned(&self, input: ValueId, layer: &Layer) -> bool {
        let is_constant = |value: ValueId| self.graph()[value].constant.is_some();
        let elements = [input, layer.weights].map(|value| self.ty(value).element);
        let is_known = match elements {
            [Element::F32, Element::F32] | [Element::F32 | Element::I8 | Element::I16, Element::I8] => true,
            [Element::I16, Element::I16] => matches!(layer.finish, Finish::Rescale(_)),
            _ => false,
        };
        is_constant(layer.weights) && is_constant(layer.bias) && is_known
    }

    /// A fully connected layer: input `[.., K]` and weights `[O, K]` give `[.., O]`.
    pub fn dense(&mut self, input: ValueId, layer: Layer) -> Result<ValueId, E> {
        let (mut shape, weights) = (self.shape(input), self.shape(layer.weights));
        let (Some(depth), &[channels, _]) = (shape.pop(), &weights[..]) else {
            return Err(self.error(format!("weights of shape {weights:?} are not a matrix, or the input is a scalar")));
        };
        let matrix = self.reshape(input, vec![shape.iter().product(), depth])?;
        // The formula has no rescaling epilogue, so computed weights that have one are packed at run time.
        let product = if self.is_tuned(input, &layer) || matches!(layer.finish, Finish::Rescale(_)) {
            self.apply(Op::MatMul(layer.finish), &[matrix, layer.weights, layer.bias], &layer.like)?
        } else {
            self.convolve_by_formula(matrix, &layer, &[], 1)?
        };
        self.reshape(product, [shape, vec![channels]].concat())
    }

    /// Convolves `[N, spatial.., C]` with weights `[O, window.., C / groups]`. `window` has an [`Axis`] for each
    /// spatial axis.
    pub fn convolve(&mut self, input: ValueId, layer: Layer, window: &[Axis], groups: usize) -> Result<ValueId, E> {
        let (shape, filters) = (self.shape(input), self.shape(layer.weights));
        let whole = [&[Axis::POINT], window, &[Axis::POINT]].concat();
        let mut result = self.windowed_shape(input, &whole)?;
        if filters.len() != shape.len() {
            return Err(self.error(format!("weights of shape {filters:?} do not suit an input of shape {shape:?}")));
        }
        if window.len() > 2 || !self.is_tuned(input, &layer) {
            return self.convolve_by_formula(input, &layer, window, groups);
        }
        let as_image = |shape: &[usize]| {
            let (outer, channels) = shape.split_at(shape.len() - 1);
            [outer, &vec![1; 4 - shape.len()], channels].concat()
        };
        let axis = |at: usize| window.get(at).map_or(Axis::POINT, |axis| axis.normalized(shape[at + 1]));
        let conv = Conv { window: Window { rows: axis(0), columns: axis(1) }, groups, finish: layer.finish };
        let image = self.reshape(input, as_image(&shape))?;
        let weights = self.reshape(layer.weights, as_image(&filters))?;
        let convolved = self.apply(Op::Conv(conv), &[image, weights, layer.bias], &layer.like)?;
        result[shape.len() - 1] = filters[0];
        self.reshape(convolved, result)
    }

    fn convolve_by_formula(
        &mut self,
        input: ValueId,
        layer: &Layer,
        window: &[Axis],
        groups: usize,
    ) -> Result<ValueId, E> {
        let [x, weights, bias] = [input, layer.weights, layer.bias].map(|value| self.source(value));
        let mut shape = self.windowed_shape(input, &[&[Axis::POINT], window, &[Axis::POINT]].concat())?;
        let (last, filters) = (shape.len() - 1, &weights.ty.shape);
        let is_valid = filters[last].checked_mul(groups) == Some(shape[last])
            && filters[0].is_multiple_of(groups)
            && filters[1..last].iter().eq(window.iter().map(|axis| &axis.size))
            && bias.ty.shape == filters[..1];
        if !is_valid || matches!(layer.finish, Finish::Rescale(_)) {
            return Err(self.error(format!("weights {} in {groups} groups do not suit the input {}", weights.ty, x.ty)));
        }
        shape[last] = filters[0];
        let element = layer.like.element;
        let sums = self.formula(&layer.like.with_shape(&shape[..]), |at| {
            let (channel, first) = (&at[last..], &at[last] / (filters[0] / groups) * filters[last]);
            let sum = Scalar::of(element, 0).reduce_over(&filters[1..], |taps, sum| {
                let (from, inside) = tap(&x.ty.shape[1..last], window, &at[1..last], taps);
                let own = if groups == 1 { taps[last - 1].clone() } else { &first + &taps[last - 1] };
                let value = x.read(&[&at[..1], &from, &[own]].concat()).to(element) - x.ty.zero_point();
                let product = value * (weights.read(&[channel, taps].concat()).to(element) - weights.ty.zero_point());
                sum + inside.select(&product, 0)
            });
            match layer.finish {
                Finish::Float { min, max } if (min, max) != (f32::NEG_INFINITY, f32::INFINITY) => {
                    (sum + bias.read(channel)).clamp(min, max)
                }
                _ => sum + bias.read(channel),
            }
        })?;
        Ok(self.with_macs(sums, &[&shape, &filters[1..]]))
    }

    /// Multiplies `[.., M, K]` by `[.., K, N]`, broadcasting the leading axes. Zero points are subtracted, and the sums
    /// have type `element`.
    pub fn matmul(&mut self, left: ValueId, right: ValueId, element: Element) -> Result<ValueId, E> {
        let [a, b] = [left, right].map(|value| self.source(value));
        let (Some((a_batch, &[rows, depth])), Some((b_batch, &[b_depth, columns]))) =
            (a.ty.shape.split_last_chunk(), b.ty.shape.split_last_chunk())
        else {
            return Err(self.error(format!("shapes {:?} and {:?} must have two axes or more", a.ty.shape, b.ty.shape)));
        };
        if depth != b_depth {
            return Err(
                self.error(format!("matrices of shapes {:?} and {:?} cannot be multiplied", a.ty.shape, b.ty.shape))
            );
        }
        let shape = [self.broadcast_shape([a_batch, b_batch])?, vec![rows, columns]].concat();
        let is_tunable = matches!(
            (a.ty.element, b.ty.element, element),
            (Element::F32, Element::F32, Element::F32) | (Element::I8 | Element::I16, Element::I8, Element::I32)
        );
        let is_matrix = |value: ValueId, batch: &[usize]| {
            self.graph()[value].constant.is_some() && batch.iter().all(|&len| len == 1)
        };
        if is_tunable && is_matrix(right, b_batch) {
            let matrix = self.reshape(right, vec![depth, columns])?;
            let weights = self.transpose(matrix, &[1, 0])?;
            let layer = self.plain_layer(weights)?;
            let product = self.dense(left, layer)?;
            return self.reshape(product, shape);
        }
        // A single row of weights is left as a formula, which needs no transpose and can fuse with a gather before it.
        if is_tunable && rows > 1 && is_matrix(left, a_batch) && a.ty.element == b.ty.element {
            let (weights, rank) = (self.reshape(left, vec![rows, depth])?, b.ty.shape.len());
            let (layer, transposed) = (self.plain_layer(weights)?, self.move_axis(right, rank - 2, rank - 1)?);
            let product = self.dense(transposed, layer)?;
            let product = self.move_axis(product, rank - 2, rank - 1)?;
            return self.reshape(product, shape);
        }
        if element == Element::I32 && self.can_pack(left, right) {
            return self.packed_matmul([left, right], |_| Finish::Accumulator, &TensorType::plain(element, []));
        }
        let sums = self.tensor(&shape, |at| matmul_element([&a, &b], element, at))?;
        Ok(self.with_macs(sums, &[&shape, &[depth]]))
    }
}

/// One element of [`Composer::matmul`], as a formula.
pub fn matmul_element([left, right]: [&Source; 2], element: Element, at: &[Scalar]) -> Scalar {
    let (batch, [row, column]) = at.split_last_chunk().expect("it has two axes");
    Scalar::of(element, 0).reduce(left.ty.shape[left.ty.shape.len() - 1], |k, sum| {
        let factor = |source: &Source, at: [&Scalar; 2]| {
            let stored = source.read(&[batch, &at.map(Scalar::clone)].concat()).to(element);
            if source.ty.zero_point() == 0 { stored } else { stored - source.ty.zero_point() }
        };
        sum + factor(left, [row, k]) * factor(right, [k, column])
    })
}
