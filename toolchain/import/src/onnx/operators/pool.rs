//! Pools. Each works with its channels last, as the convolutions around it do.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Aggregate, Axis, Composite, Element, Rounding, TensorType, ValueId};
use tinsmith_integer::{self as integer, Destination};

use super::reduce;
use super::window::{AutoPad, check_pads, numbers, spatial, window};
use crate::compose::{Composer, Reducer, tap};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::quantized::{self, shortcuts};
use crate::onnx::value::Value;

/// A window over all axes, with the channels last.
#[derive(Clone)]
struct Pooling {
    window: Vec<Axis>,
    /// Whether `ceil_mode` needs more padding than the model states.
    overhangs: bool,
}

impl Pooling {
    fn of(node: &Node) -> Result<Self> {
        let lens = spatial(node, 0)?;
        node.required("kernel_shape")?;
        let stated = window(node, &numbers(node, "kernel_shape", lens.len(), 1)?)?;
        // Exporters write zero `pads` beside a pool's `auto_pad`, and ONNX Runtime ignores them.
        if node.ints("pads").is_some_and(|pads| pads.iter().any(|&amount| amount != 0)) {
            check_pads(node, &stated)?;
        }
        let rounds_up = node.flag("ceil_mode", false) && AutoPad::of(node)? == AutoPad::Explicit;
        let extended = |(axis, len): (&Axis, usize)| {
            let room = (axis.pad_before + len + axis.pad_after + axis.stride - 1).saturating_sub(axis.span());
            // No window starts in the padding after the input.
            let last = (room / axis.stride).min((axis.pad_before + len - 1) / axis.stride);
            let reach = (last * axis.stride + axis.span()).saturating_sub(axis.pad_before + len);
            if rounds_up { Axis { pad_after: reach, ..*axis } } else { *axis }
        };
        let spatial: Vec<Axis> = stated.iter().zip(lens).map(extended).collect();
        let overhangs = spatial.iter().zip(&stated).any(|(axis, stated)| axis.pad_after > stated.pad_after);
        Ok(Self { window: [vec![Axis::POINT], spatial, vec![Axis::POINT]].concat(), overhangs })
    }

    /// `pool` takes and gives tensors with their channels last.
    fn apply(
        &self,
        composer: &mut Composer,
        input: ValueId,
        pool: impl FnOnce(&mut Composer, ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let last = self.window.len() - 1;
        let transposed = composer.move_axis(input, 1, last)?;
        let pooled = pool(composer, transposed)?;
        composer.move_axis(pooled, last, 1)
    }

    fn composite(&self, aggregate: Aggregate) -> Composite {
        Composite::Pool { window: self.window.clone(), aggregate, bounds: Composite::UNBOUNDED }
    }

    /// The integer form, for an int8 input with one scale.
    fn quantized(
        &self,
        composer: &mut Composer,
        input: ValueId,
        aggregate: Aggregate,
        to: Destination,
    ) -> Result<Option<ValueId>> {
        let last = self.window.len() - 1;
        let transposed = composer.move_axis(input, 1, last)?;
        let pooled = integer::composite(composer, &self.composite(aggregate), transposed, to)?;
        pooled.map(|pooled| composer.move_axis(pooled, last, 1)).transpose()
    }

    fn max(&self, composer: &mut Composer, input: ValueId) -> Result<ValueId> {
        let ty = composer.ty(input).clone();
        if ty.element != Element::I8 {
            return self.apply(composer, input, |composer, input| composer.pool(input, &self.window, Aggregate::Max));
        }
        // A maximum is the same in any scale, so plain integers can have one for the while.
        let scaled = TensorType::quantized(Element::I8, &ty.shape[..], ty.scale().unwrap_or(1.0), ty.zero_point());
        let (input, to) = (composer.retype(input, &scaled)?, Destination::new(&scaled, Rounding::Once));
        let max = self.quantized(composer, input, Aggregate::Max, to)?.expect("it needs no rescaling");
        composer.retype(max, &ty.with_shape(composer.shape(max)))
    }

    /// Where each maximum first occurs, as a position in the whole input.
    fn positions(&self, composer: &mut Composer, input: ValueId, is_column_major: bool) -> Result<ValueId> {
        self.apply(composer, input, |composer, input| {
            let (source, shape) = (composer.source(input), composer.windowed_shape(input, &self.window)?);
            let (lens, last) = (&source.ty.shape, shape.len() - 1);
            let mut order = Vec::from_iter([0, last].into_iter().chain(1..last));
            if is_column_major {
                order[2..].reverse();
            }
            let sizes: Vec<usize> = self.window.iter().map(|axis| axis.size).collect();
            composer.tensor(&shape, |at| {
                let initial = [Scalar::int(-1), Reducer::Max.identity(source.ty.element)];
                let best = Scalar::reduce_all_over(&sizes, &initial, &mut |taps, best| {
                    let (from, inside) = tap(lens, &self.window, at, taps);
                    let position = order.iter().fold(Scalar::int(0), |outer, &axis| outer * lens[axis] + &from[axis]);
                    let candidate = source.read(&from);
                    let wins = inside & (candidate.greater_than(&best[1]) | best[0].less_than(0));
                    vec![wins.select(&position, &best[0]), wins.select(&candidate, &best[1])]
                });
                best[0].to(Element::I64)
            })
        })
    }
}

pub(super) fn max_pool(node: &mut Node) -> Result<Vec<Value>> {
    let pooling = Pooling::of(node)?;
    let (mut results, is_column_major) = (vec![maxima(node, &pooling)?], node.flag("storage_order", false));
    if node.wants_output(1) {
        let input = node.input(0)?;
        results.push(pooling.positions(node, input, is_column_major)?.into());
    }
    Ok(results)
}

fn maxima(node: &mut Node, pooling: &Pooling) -> Result<Value> {
    let value = node.value(0)?;
    let is_int8 = matches!(value, Value::Unsigned(_)) || quantized::as_int8(node, &value).is_some();
    if let Some(held) = value.held().filter(|_| is_int8) {
        let pooled = pooling.max(node, held)?;
        return Ok(value.moved_to(node, pooled.into()));
    }
    let (input, pooling) = (node.input(0)?, pooling.clone());
    let pooled = pooling.max(node, input)?;
    shortcuts::commute(node, pooled, move |composer, stored| pooling.max(composer, stored))?;
    Ok(pooled.into())
}

pub(super) fn average_pool(node: &mut Node) -> Result<ValueId> {
    let (pooling, input) = (Pooling::of(node)?, node.input(0)?);
    let counts_padding = node.flag("count_include_pad", false);
    if counts_padding && pooling.overhangs {
        return Err(node.error(
            "with `ceil_mode` a window reaches past the padding, and runtimes differ on its divisor; turn \
             `count_include_pad` off",
        ));
    }
    let divisor = pooling.window.iter().map(|axis| axis.size as f32).product();
    let aggregate = if counts_padding { Aggregate::Sum { divisor } } else { Aggregate::Mean };
    let real =
        pooling.apply(node, input, |composer, input| composer.composite(pooling.composite(aggregate), &[input]))?;
    shortcuts::unary(node, real, move |composer, stored, to| pooling.quantized(composer, stored, aggregate, to));
    Ok(real)
}

pub(super) fn global_average_pool(node: &mut Node) -> Result<ValueId> {
    let axes = Vec::from_iter(2..2 + spatial(node, 0)?.len());
    reduce::aggregate_over(node, &axes, true, Aggregate::Mean)
}

pub(super) fn global_max_pool(node: &mut Node) -> Result<Value> {
    let sizes = [vec![1], spatial(node, 0)?, vec![1]].concat();
    let window = sizes.into_iter().map(|size| Axis { size, ..Axis::POINT }).collect();
    maxima(node, &Pooling { window, overhangs: false })
}
