//! Convolutions of any rank and layout, including those that compute gradients.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, ValueId};

use super::dot::{sum_of_products, tunable, with_macs};
use super::window::Sweep;
use crate::compose::replaced;
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::node::{Node, pick};
use crate::stablehlo::precision;
use crate::stablehlo::syntax::Attribute;

/// The axes of a tensor in the graph's order: the one marked `first`, the spatial ones, and the one marked `last`.
fn layout(node: &Node, name: &str, [first, last]: [&str; 2], rank: usize) -> Result<Vec<usize>> {
    let marks = node.attribute(name).and_then(Attribute::words).filter(|marks| marks.len() == rank).unwrap_or_default();
    let wanted = [first.to_owned()]
        .into_iter()
        .chain((0..rank.saturating_sub(2)).map(|axis| axis.to_string()))
        .chain([last.to_owned()]);
    let order: Option<Vec<usize>> = wanted.map(|wanted| marks.iter().position(|mark| *mark == wanted)).collect();
    node.ensure(order.is_some(), "its dimension numbers")?;
    Ok(order.unwrap_or_default())
}

fn group_count(node: &Node, name: &str) -> Result<usize> {
    Some(node.size_or(name, 1)?).filter(|&count| count > 0).ok_or_else(|| node.wrong_type(name, "1 or more"))
}

struct Convolution {
    /// The axis orders of the input, the kernel and the result.
    layouts: [Vec<usize>; 3],
    sweeps: Vec<Sweep>,
    is_reversed: Vec<bool>,
    feature_groups: usize,
    batch_groups: usize,
}

pub(super) fn convolution(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let ([input, kernel], result) = (node.operands()?.map(|operand| importer.reader(operand)), node.result()?);
    let (input, kernel) = (input?, kernel?);
    precision::check_config(node)?;
    let layouts = [
        layout(node, "input_layout", ["b", "f"], input.rank())?,
        layout(node, "kernel_layout", ["o", "i"], kernel.rank())?,
        layout(node, "output_layout", ["b", "f"], result.shape().len())?,
    ];
    node.ensure(layouts.iter().all(|layout| layout.len() == input.rank()), "its ranks")?;
    let [lens, filters, shape] = [(&input.shape, 0), (&kernel.shape, 1), (&result.shape(), 2)]
        .map(|(shape, index)| pick(shape, &layouts[index]));
    let last = lens.len() - 1;
    let conv = Convolution {
        layouts,
        sweeps: Sweep::all(node, &lens[1..last], &filters[1..last], ["lhs_dilation", "rhs_dilation"])?,
        is_reversed: node.flags("window_reversal", last - 1)?,
        feature_groups: group_count(node, "feature_group_count")?,
        batch_groups: group_count(node, "batch_group_count")?,
    };
    let fits = conv.sweeps.iter().map(Sweep::output_len).eq(shape[1..last].iter().copied())
        && [shape[0] * conv.batch_groups, filters[last] * conv.feature_groups, filters[0]]
            == [lens[0], lens[last], shape[last]]
        && filters[0].is_multiple_of(conv.feature_groups * conv.batch_groups);
    node.ensure(fits, "its window or its groups")?;

    if let Some(operands) = tunable(importer, node).filter(|&[_, weights]| importer.is_constant(weights))
        && let Some(convolved) = conv.tuned(importer, operands, &shape[1..last])?
    {
        return Ok(vec![convolved]);
    }
    let parts = importer.tensor(result, |at| {
        let at = pick(at, &conv.layouts[2]);
        let group = |count: usize| if count == 1 { Scalar::int(0) } else { &at[last] / (filters[0] / count) };
        sum_of_products(result, &filters[1..], |counters| {
            let (taps, channel) = (&counters[..last - 1], &counters[last - 1]);
            let (pixel, exists) = Sweep::tap(&conv.sweeps, &at[1..last], taps);
            let from = [
                vec![group(conv.batch_groups) * shape[0] + &at[0]],
                pixel,
                vec![group(conv.feature_groups) * filters[last] + channel],
            ]
            .concat();
            let tap = |axis: usize| {
                if conv.is_reversed[axis] {
                    Scalar::int(filters[axis + 1] - 1) - &taps[axis]
                } else {
                    taps[axis].clone()
                }
            };
            let weight =
                Vec::from_iter([at[last].clone()].into_iter().chain((0..last - 1).map(tap)).chain([channel.clone()]));
            (
                [
                    input.read(&replaced(&from, &conv.layouts[0], &from)),
                    kernel.read(&replaced(&weight, &conv.layouts[1], &weight)),
                ],
                exists,
            )
        })
    })?;
    // For a dilated input, the MACs are counted by input element, so that the inserted zeros do not count.
    let places =
        conv.sweeps.iter().map(|sweep| if sweep.input.step > 1 { sweep.input.len } else { sweep.output_len() });
    Ok(with_macs(importer, parts, &[&shape[..1], &Vec::from_iter(places), &filters]))
}

impl Convolution {
    /// Imports it for the tuned kernels, if it is a plain convolution or a transposed one.
    fn tuned(
        &self,
        importer: &mut Importer,
        [input, weights]: [ValueId; 2],
        lens: &[usize],
    ) -> Result<Option<ValueId>> {
        let plain: Option<Vec<Axis>> = self.sweeps.iter().map(Sweep::axis).collect();
        let is_transposed = plain.is_none();
        let transposed =
            || self.sweeps.iter().map(transposed_axis).collect::<Option<_>>().filter(|_| self.feature_groups == 1);
        let Some(window) =
            plain.or_else(transposed).filter(|window| self.batch_groups == 1 && (1..=2).contains(&window.len()))
        else {
            return Ok(None);
        };
        let composer = &mut importer.composer;
        let (input, weights) =
            (composer.transpose(input, &self.layouts[0])?, composer.transpose(weights, &self.layouts[1])?);
        let flipped = Vec::from_iter((1..=window.len()).filter(|axis| self.is_reversed[axis - 1] != is_transposed));
        let weights = composer.reverse(weights, &flipped)?;
        let layer = composer.plain_layer(weights)?;
        let convolved = if is_transposed {
            composer.convolve_transposed(input, layer, &window, lens)?
        } else {
            composer.convolve(input, layer, &window, self.feature_groups)?
        };
        let mut order = Vec::from_iter(0..self.layouts[2].len());
        order.sort_by_key(|&axis| self.layouts[2][axis]);
        composer.transpose(convolved, &order).map(Some)
    }
}

/// A window over a dilated input is a transposed convolution with its taps reversed.
fn transposed_axis(sweep: &Sweep) -> Option<Axis> {
    let pad_before = usize::try_from(sweep.span() - 1 - sweep.input.before).ok().filter(|_| sweep.stride == 1)?;
    Some(Axis {
        size: sweep.size,
        stride: sweep.input.step as usize,
        dilation: sweep.dilation,
        pad_before,
        pad_after: 0,
    })
}
