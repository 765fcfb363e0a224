//! Interval analysis: bounds on each channel of each int8 value, which hold for every input.
//!
//! The arithmetic of every operator is monotone unless it wraps, so it is enough to evaluate it at an interval's ends.

use std::collections::HashMap;

use tinsmith_graph::{
    Clamp, Element, Finish, Graph, Multiplier, Node, Op, Pool, PoolKind, Reduce, ReduceKind, Region, Rounding, Tensor,
    ValueId,
};
use tinsmith_reference::{add_element, fixed};

use super::filters::Filters;
use super::{channel_count, channelwise_operands};

/// A closed interval. It has 64 bits, so that it shows where 32 bits would wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    pub min: i64,
    pub max: i64,
}

impl Interval {
    const INT8: Self = Self { min: i8::MIN as i64, max: i8::MAX as i64 };
    const INT32: Self = Self { min: i32::MIN as i64, max: i32::MAX as i64 };

    fn point(x: impl Into<i64>) -> Self {
        let x = x.into();
        Self { min: x, max: x }
    }

    pub fn single(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    fn hull(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn plus(self, other: Self) -> Self {
        Self { min: self.min + other.min, max: self.max + other.max }
    }

    /// The interval's image under a monotone function.
    fn map(self, function: impl Fn(i64) -> i64) -> Self {
        Self::point(function(self.min)).hull(Self::point(function(self.max)))
    }

    fn fits_int32(self) -> bool {
        self.hull(Self::INT32) == Self::INT32
    }

    /// The interval after wrapping to int32: unchanged if it fits, and otherwise all of int32.
    fn wrapped(self) -> Self {
        if self.fits_int32() { self } else { Self::INT32 }
    }

    fn clamped(self, clamp: Clamp) -> Self {
        self.map(|x| x.clamp(clamp.min.into(), clamp.max.into()))
    }

    /// The interval's image under [`fixed::store`].
    fn stored(self, zero_point: i32, clamp: Clamp) -> Self {
        self.plus(Self::point(zero_point)).wrapped().clamped(clamp)
    }

    /// The interval's image under [`fixed::multiply`]. It must lie within int32.
    fn multiplied(self, multiplier: Multiplier) -> Self {
        let shifted = self.map(|x| x << multiplier.exponent.max(0)).wrapped();
        let rest = Multiplier { exponent: multiplier.exponent.min(0), ..multiplier };
        shifted.map(|x| fixed::multiply(x as i32, rest).into())
    }
}

/// The bounds of one region's values. A value with no entry may hold anything.
pub(super) struct Intervals(HashMap<ValueId, Vec<Interval>>);

impl Intervals {
    pub fn of(graph: &Graph, region: &Region) -> Self {
        let mut intervals = Self(HashMap::new());
        for node in &region.nodes {
            if matches!(node.op, Op::Add(_) | Op::Concat(_)) && graph[node.outputs[0]].ty.element == Element::I8 {
                let constants = node.inputs.iter().filter_map(|&id| Some((id, graph.constant(id)?)));
                intervals.0.extend(constants.map(|(id, tensor)| (id, of_constant(&tensor, channel_count(graph, id)))));
            }
            if let Some(channels) = intervals.of_result(graph, node) {
                intervals.0.insert(node.outputs[0], channels);
            }
        }
        intervals
    }

    /// The bounds of one channel. A value with a single channel broadcasts, so any `channel` is valid for it.
    pub fn channel(&self, id: ValueId, channel: usize) -> Interval {
        self.0.get(&id).map_or(Interval::INT8, |channels| channels[channel % channels.len()])
    }

    /// The bounds of one channel, minus the value's zero point.
    pub fn centred(&self, graph: &Graph, id: ValueId, channel: usize) -> Interval {
        self.channel(id, channel).plus(Interval::point(-graph[id].ty.zero_point()))
    }

    /// The bounds of each filter's int32 accumulator, including its bias.
    pub fn accumulators(&self, graph: &Graph, input: ValueId, filters: &Filters) -> Vec<Interval> {
        let inputs: Vec<_> = (0..channel_count(graph, input)).map(|at| self.centred(graph, input, at)).collect();
        let accumulator = |filter| {
            let products = filters.terms(filter).map(|term| {
                let product = inputs[term.input_channel].map(|x| x * i64::from(filters.weights[term.index]));
                if term.meets_padding { product.hull(Interval::point(0)) } else { product }
            });
            products.fold(Interval::point(filters.biases[filter]), Interval::plus).wrapped()
        };
        (0..filters.count()).map(accumulator).collect()
    }

    fn of_result(&self, graph: &Graph, node: &Node) -> Option<Vec<Interval>> {
        let (&input, &output) = node.inputs.first().zip(node.outputs.first())?;
        if graph[input].ty.element != Element::I8 || graph[output].ty.element != Element::I8 {
            return None;
        }
        let zero_point = graph[output].ty.zero_point();
        let each_channel =
            |bound: &dyn Fn(usize) -> Interval| Some((0..channel_count(graph, output)).map(bound).collect());
        match &node.op {
            op if let Some(Finish::Rescale(rescale)) = op.finish() => {
                let sums = self.accumulators(graph, input, &Filters::of(graph, node)?);
                let rescaled = |at: usize| match rescale.rounding {
                    Rounding::Twice => sums[at].multiplied(rescale.multipliers[at]),
                    rounding => sums[at].map(|sum| fixed::rescale(sum, rescale.multipliers[at], rounding).into()),
                };
                each_channel(&|at| rescaled(at).stored(zero_point, rescale.clamp))
            }
            Op::Add(add) => each_channel(&|at| {
                let [a, b] = [input, node.inputs[1]].map(|id| self.centred(graph, id, at));
                let sum = |a: i64, b: i64| add_element(add, a as i32, b as i32).into();
                Interval { min: sum(a.min, b.min), max: sum(a.max, b.max) }.stored(zero_point, add.clamp)
            }),
            _ if !channelwise_operands(graph, node).contains(&input) => None,
            Op::Pool(Pool { kind: PoolKind::Sum(..), .. }) => None,
            Op::Pool(pool) => each_channel(&|at| self.channel(input, at).clamped(pool.clamp)),
            Op::Reduce(Reduce { kind: ReduceKind::Sum(multiplier, Rounding::Twice), .. }) => {
                let count = (graph[input].ty.element_count() / graph[output].ty.element_count()) as i64;
                let sum = |at| self.centred(graph, input, at).map(|x| x * count);
                each_channel(&|at| sum(at).multiplied(*multiplier).stored(zero_point, Clamp::INT8))
            }
            Op::Lookup => {
                let table = graph.constant(node.inputs[1])?.data;
                let entry = |x: i64| Interval::point(table[usize::from(x as u8)].cast_signed());
                let image = |Interval { min, max }| (min..=max).map(entry).fold(entry(min), Interval::hull);
                // A flat tensor has as many channels as elements, so all unbounded channels share one scan of the
                // table.
                let of_any = image(Interval::INT8);
                each_channel(&|at| {
                    if self.channel(input, at) == Interval::INT8 { of_any } else { image(self.channel(input, at)) }
                })
            }
            Op::Pad(_) => each_channel(&|at| self.channel(input, at).hull(Interval::point(zero_point))),
            Op::Reshape | Op::Slice(_) | Op::Concat(_) => each_channel(&|at| {
                node.inputs.iter().map(|&id| self.channel(id, at)).fold(self.channel(input, at), Interval::hull)
            }),
            _ => None,
        }
    }
}

fn of_constant(tensor: &Tensor, count: usize) -> Vec<Interval> {
    let mut channels: Vec<_> = tensor.integers().take(count).map(Interval::point).collect();
    for (at, element) in tensor.integers().enumerate() {
        channels[at % count] = channels[at % count].hull(Interval::point(element));
    }
    channels
}

#[cfg(test)]
mod tests {
    use tinsmith_reference::Interpreter;
    use tinsmith_testkit::{random_inputs, random_int8_graph};

    use super::*;

    #[test]
    fn every_value_stays_within_its_interval() {
        let mut constant_channels = 0;
        for seed in 0..300 {
            let mut graph = random_int8_graph(seed);
            let Intervals(intervals) = Intervals::of(&graph, &graph.body);
            constant_channels += intervals.values().flatten().filter_map(|interval| interval.single()).count();
            graph.body.outputs = intervals.keys().copied().collect();
            for input_seed in 0..4 {
                let results = Interpreter::new(&graph).run(&random_inputs(&graph, input_seed)).unwrap();
                for (id, result) in graph.body.outputs.iter().zip(results) {
                    for (element, Interval { min, max }) in result.integers().zip(intervals[id].iter().cycle()) {
                        assert!(
                            (min..=max).contains(&&element),
                            "seed {seed}: {id} holds {element}, not {min}..={max}"
                        );
                    }
                }
            }
        }
        assert!(constant_channels > 1000, "only {constant_channels} channels were found constant");
    }

    #[test]
    fn a_shift_or_a_zero_point_that_wraps_may_give_anything() {
        let large = Interval { min: 1 << 29, max: 1 << 30 };
        let result = |sums: Interval, mantissa, exponent| {
            sums.multiplied(Multiplier { mantissa, exponent }).stored(5, Clamp::INT8)
        };
        assert_eq!(result(large, 1 << 30, 0), Interval::point(127));
        assert_eq!(result(large, 1 << 30, 1), Interval::INT8);
        assert_eq!(result(Interval { max: i32::MAX.into(), ..large }, i32::MAX, 0), Interval::INT8);
    }
}
