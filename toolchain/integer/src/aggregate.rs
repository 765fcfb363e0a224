//! Reductions and pools: on the tuned int8 kernels where those fit, and as formulas in fixed point otherwise.

use tinsmith_compose::{Composer, taps_inside};
use tinsmith_graph::Element::{I8, I32, I64};
use tinsmith_graph::limits::MAX_SUMMED_ELEMENTS;
use tinsmith_graph::{
    Aggregate, Axis, Clamp, Composite, Error, Op, Pool, PoolKind, Reduce, ReduceKind, Rounding, TensorType, ValueId,
    Window,
};

use crate::Destination;
use crate::destination::{largest_count, step};

/// A mean whose divisor varies with its place keeps this many bits below a step of the input.
const FRACTION_BITS: u32 = 12;

/// With fewer channels a formula is faster than a pool that rescales or rounds to even. It also reads an image in any
/// layout, which spares a channels-first input its transpose.
const LEAST_CHANNELS: usize = 4;

/// A pool, or a reduction as a pool with one window.
pub(crate) struct Aggregation {
    pub aggregate: Aggregate,
    window: Vec<Axis>,
    bounds: [f32; 2],
}

impl Aggregation {
    /// `shape` is the input's.
    pub fn of(composite: &Composite, shape: &[usize]) -> Option<Self> {
        match *composite {
            Composite::Pool { ref window, aggregate, bounds } => {
                Some(Self { aggregate, window: window.clone(), bounds })
            }
            Composite::Reduce { ref axes, aggregate } => {
                let mut window = vec![Axis::POINT; shape.len()];
                axes.iter().for_each(|&axis| window[axis].size = shape[axis]);
                Some(Self { aggregate, window, bounds: Composite::UNBOUNDED })
            }
            _ => None,
        }
    }

    /// The axes along which the window is not the identity.
    fn axes(&self) -> Vec<usize> {
        (0..self.window.len()).filter(|&axis| self.window[axis] != Axis::POINT).collect()
    }

    fn taps(&self) -> usize {
        self.window.iter().map(|axis| axis.size).fold(1, usize::saturating_mul)
    }

    fn is_padded(&self) -> bool {
        self.window.iter().any(Axis::is_padded)
    }

    /// Whether it divides a sum by the number of its elements.
    fn is_average(&self) -> bool {
        match self.aggregate {
            Aggregate::Sum { divisor } => divisor == self.taps() as f32 && !self.is_padded(),
            aggregate => aggregate == Aggregate::Mean,
        }
    }

    /// What every sum is divided by, unless that varies with the place.
    fn divisor(&self) -> Option<f64> {
        match self.aggregate {
            Aggregate::Sum { divisor } => Some(divisor.into()),
            _ => (!self.is_padded()).then(|| self.taps() as f64),
        }
    }

    /// A maximum is exact in its input's scale, and an average over many windows needs no multiplication in it. One
    /// window's average is far smaller than its elements, so that is worth a scale of its own.
    pub fn prefers_input_scale(&self, input: &TensorType) -> bool {
        let slides = self.axes().into_iter().any(|axis| self.window[axis].output_len(input.shape[axis]) > 1);
        let is_tuned_average = self.is_average() && self.as_image(input).is_some() && (slides || self.is_padded());
        is_tuned_average || matches!(self.aggregate, Aggregate::Max | Aggregate::Maximum)
    }

    /// The tuned pool's window and the `[N, H, W, C]` shape of its input, if it can do this one's work.
    fn as_image(&self, input: &TensorType) -> Option<(Window, Vec<usize>)> {
        let (first, last) = match self.axes()[..] {
            _ if input.element != I8 || self.taps() > MAX_SUMMED_ELEMENTS => return None,
            // An image keeps its shape, so that its rows can be streamed.
            [] | [1] | [2] if self.window.len() == 4 => (1, 2),
            [only] => (only, only),
            [first, last] if last == first + 1 => (first, last),
            _ => return None,
        };
        let shape = &input.shape;
        let [batch, width, channels] =
            [&shape[..first], &shape[first + 1..last + 1], &shape[last + 1..]].map(|lens| lens.iter().product());
        let (rows, columns) = (self.window[first], if last > first { self.window[last] } else { Axis::POINT });
        let window = Window { rows: rows.normalized(shape[first]), columns: columns.normalized(width) };
        (window.rows.suits_pool() && window.columns.suits_pool())
            .then(|| (window, vec![batch, shape[first], width, channels]))
    }

    /// Runs the tuned pool, if it can do this one's work.
    fn tuned_pool<E: From<Error>>(
        &self,
        composer: &mut Composer<E>,
        input: ValueId,
        kind: PoolKind,
        to: Destination,
    ) -> Result<Option<ValueId>, E> {
        let Some((window, shape)) = self.as_image(composer.ty(input)).filter(|_| to.element == I8) else {
            return Ok(None);
        };
        let image = composer.reshape(input, shape)?;
        let pooled = composer.apply(Op::Pool(Pool { kind, window, clamp: to.clamp }), &[image], &to.ty())?;
        composer.reshape(pooled, composer.windowed_shape(input, &self.window)?).map(Some)
    }

    pub fn max<E: From<Error>>(
        &self,
        composer: &mut Composer<E>,
        input: ValueId,
        to: Destination,
    ) -> Result<Option<ValueId>, E> {
        let (to, ty) = (to.bounded(self.bounds), composer.ty(input));
        let own = if to.has_quantization_of(ty) { to } else { Destination::new(ty, to.rounding) };
        match self.tuned_pool(composer, input, PoolKind::Max, own)? {
            Some(max) if own == to => Ok(Some(max)),
            Some(max) => to.requantize(composer, max),
            None => {
                let max = composer.pool(input, &self.window, Aggregate::Max)?;
                to.requantize(composer, max)
            }
        }
    }

    pub fn sum<E: From<Error>>(
        &self,
        composer: &mut Composer<E>,
        input: ValueId,
        to: Destination,
    ) -> Result<Option<ValueId>, E> {
        let to = to.bounded(self.bounds);
        match self.tuned_sum(composer, input, to)? {
            Some(sums) => Ok(Some(sums)),
            None => self.sum_by_formula(composer, input, to),
        }
    }

    fn tuned_sum<E: From<Error>>(
        &self,
        composer: &mut Composer<E>,
        input: ValueId,
        to: Destination,
    ) -> Result<Option<ValueId>, E> {
        let (ty, axes) = (composer.ty(input).clone(), self.axes());
        if [ty.element, to.element] != [I8; 2] || self.taps() > MAX_SUMMED_ELEMENTS {
            return Ok(None);
        }
        let bound = largest_count(&ty) * self.taps() as i64;
        let rescaling = self.divisor().and_then(|divisor| to.rescaling(step(&ty) / divisor, bound));
        let is_whole = !self.is_padded() && axes.iter().all(|&axis| self.window[axis].size == ty.shape[axis]);
        let keeps_scale = self.is_average() && to.has_quantization_of(&ty);
        let has_few_channels = self.as_image(&ty).is_some_and(|(_, shape)| shape[3] < LEAST_CHANNELS);
        let kind = match rescaling {
            Some((multiplier, rounding)) if is_whole && to.clamp == Clamp::INT8 => {
                let reduce = Reduce { kind: ReduceKind::Sum(multiplier, rounding), axes };
                return composer.apply(Op::Reduce(reduce), &[input], &to.ty()).map(Some);
            }
            _ if keeps_scale && to.rounding == Rounding::Twice => PoolKind::Average,
            _ if has_few_channels => return Ok(None),
            _ if keeps_scale => PoolKind::EvenAverage,
            Some((multiplier, rounding)) => PoolKind::Sum(multiplier, rounding),
            None => return Ok(None),
        };
        self.tuned_pool(composer, input, kind, to)
    }

    fn sum_by_formula<E: From<Error>>(
        &self,
        composer: &mut Composer<E>,
        input: ValueId,
        to: Destination,
    ) -> Result<Option<ValueId>, E> {
        let ty = composer.ty(input).clone();
        // A window that lies wholly in the padding has no mean.
        if self.divisor().is_none() && !self.window.iter().all(|axis| !axis.is_padded() || axis.suits_pool()) {
            return Ok(None);
        }
        let bound = largest_count(&ty) * self.taps().min(ty.element_count()) as i64;
        let fraction = if self.divisor().is_some() { 0 } else { FRACTION_BITS };
        let element = if bound << fraction <= i32::MAX.into() { I32 } else { I64 };
        let terms = composer.map(&[input], |x| x[0].to(element) - ty.zero_point())?;
        let sums = composer.pool(terms, &self.window, Aggregate::SUM)?;
        if let Some(divisor) = self.divisor() {
            let dropped = bound.ilog2().saturating_sub(30);
            let counts = composer.map(&[sums], |sum| (&sum[0] >> dropped).to(I32))?;
            return to.store_counts(composer, counts, step(&ty) * f64::from(1 << dropped) / divisor, bound >> dropped);
        }
        let sums = composer.source(sums);
        let means = composer.tensor(&sums.ty.shape, |at| {
            ((sums.read(at) << fraction) / taps_inside(&ty.shape, &self.window, at).to(element)).to(I32)
        })?;
        to.store_counts(composer, means, step(&ty) / f64::from(1 << fraction), largest_count(&ty) << fraction)
    }
}
