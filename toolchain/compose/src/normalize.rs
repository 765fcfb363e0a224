//! Softmax and the normalisations, which scale each element by a statistic of the others.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Error, ValueId};

use crate::{Composer, Reducer};

impl<E: From<Error>> Composer<E> {
    pub(crate) fn expand_softmax(&mut self, input: ValueId, axes: &[usize], beta: f32) -> Result<ValueId, E> {
        let max = self.reduce(input, axes, Reducer::Max)?;
        let exps =
            self.map(&[input, max], |x| if beta == 1.0 { &x[0] - &x[1] } else { (&x[0] - &x[1]) * beta }.exp())?;
        // The sum is at least 1 and at most the count, so its reciprocal is in range.
        let (source, shape) = (self.source(exps), self.shape(max));
        let scale = self.tensor(&shape, |at| Scalar::float(1.0) / Reducer::Sum.along(&source, axes, at, |x| x))?;
        self.map(&[exps, scale], |x| &x[0] * &x[1])
    }

    pub(crate) fn expand_log_softmax(&mut self, input: ValueId, axes: &[usize]) -> Result<ValueId, E> {
        let max = self.reduce(input, axes, Reducer::Max)?;
        let shifted = self.map(&[input, max], |x| &x[0] - &x[1])?;
        let (source, shape) = (self.source(shifted), self.shape(max));
        let log_sum = self.tensor(&shape, |at| Reducer::Sum.along(&source, axes, at, |x| x.exp()).log())?;
        self.map(&[shifted, log_sum], |x| &x[0] - &x[1])
    }

    /// The reciprocal of the root mean square of a tensor's distance from `centre`, or from 0.
    pub fn inverse_spread(
        &mut self,
        input: ValueId,
        centre: Option<ValueId>,
        axes: &[usize],
        epsilon: f32,
    ) -> Result<ValueId, E> {
        let (source, shape) = (self.source(input), self.reduced_shape(input, axes)?);
        let count: usize = axes.iter().map(|&axis| source.ty.shape[axis]).product();
        let centre = centre.map(|id| self.source(id));
        self.tensor(&shape, |at| {
            let square = |x: Scalar| {
                let distance = centre.iter().fold(x, |x, centre| x - centre.read(at));
                &distance * &distance
            };
            Scalar::float(1.0) / (Reducer::Sum.along(&source, axes, at, square) / count + epsilon).sqrt()
        })
    }

    /// `operands` are the input, a gain if it `has_gain`, and then perhaps a bias.
    pub(crate) fn expand_normalize(
        &mut self,
        operands: &[ValueId],
        axes: &[usize],
        epsilon: f32,
        [is_centred, is_one_pass, has_gain]: [bool; 3],
    ) -> Result<ValueId, E> {
        let (input, parameters) = (operands[0], &operands[1..]);
        let mean = is_centred.then(|| self.mean(input, axes)).transpose()?;
        let inverse = match mean.filter(|_| is_one_pass) {
            Some(mean) => {
                let squares = self.map(&[input], |x| &x[0] * &x[0])?;
                let mean_square = self.mean(squares, axes)?;
                self.map(&[mean_square, mean], |x| {
                    Scalar::float(1.0) / ((&x[0] - &x[1] * &x[1]).max(0) + epsilon).sqrt()
                })?
            }
            None => self.inverse_spread(input, mean, axes, epsilon)?,
        };
        let factors = match mean {
            Some(mean) => vec![self.map(&[input, mean, inverse], |x| (&x[0] - &x[1]) * &x[2])?],
            None => vec![input, inverse],
        };
        self.map(&[&factors, parameters].concat(), |x| {
            let (factors, bias) = x.split_at(factors.len() + usize::from(has_gain));
            let product = factors[1..].iter().fold(factors[0].clone(), |product, factor| product * factor);
            bias.iter().fold(product, |x, bias| x + bias)
        })
    }

    pub(crate) fn expand_lp_norm(
        &mut self,
        input: ValueId,
        axis: usize,
        order: u8,
        least_norm: f32,
    ) -> Result<ValueId, E> {
        let (source, shape) = (self.source(input), self.reduced_shape(input, &[axis])?);
        let norm = self.tensor(&shape, |at| {
            let norm = match order {
                1 => Reducer::Sum.along(&source, &[axis], at, |x| x.abs()),
                _ => Reducer::Sum.along(&source, &[axis], at, |x| &x * &x).sqrt(),
            };
            if least_norm > 0.0 { norm.max(least_norm) } else { norm }
        })?;
        self.map(&[input, norm], |x| match least_norm > 0.0 {
            true => &x[0] / &x[1],
            false => x[1].equals(0).select(&x[1], &x[0] / &x[1]),
        })
    }

    pub(crate) fn expand_local_response(
        &mut self,
        input: ValueId,
        window: &[Axis],
        [alpha, beta, bias]: [f32; 3],
    ) -> Result<ValueId, E> {
        let (source, shape) = (self.source(input), self.windowed_shape(input, window)?);
        self.tensor(&shape, |at| {
            let squares = Reducer::Sum.within(&source, window, at, |x, inside| inside.select(&(&x * &x), 0));
            source.read(at) * (squares * alpha + bias).pow(-beta)
        })
    }
}
