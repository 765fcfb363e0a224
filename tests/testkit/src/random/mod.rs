//! Seeded graphs over every operator and element.
//!
//! Every result is exact, so that a wrong bit anywhere shows in the outputs. Floats are no exception, although their
//! sums may be taken in any order and fused with products: those are of whole numbers, too small ever to be rounded.
//! Only a function such as `exp` is approximate, and nothing reads its result.

mod control;
mod families;
mod formulas;
mod int8;
mod moves;
mod scalars;
mod schedules;
mod wide;

use std::collections::HashMap;

use rand::RngExt;
use tinsmith_graph::Element::{F32, I8, I16, U8};
use tinsmith_graph::{Element, Graph, TensorType, ValueId};

pub use families::{FAMILIES, Family, family};

use crate::inputs::Fill;
use crate::{Network, Random, pick, shapes};
use families::{Group, Layer};

const MAX_MACS: usize = 200_000;
const MAX_ELEMENTS: usize = 4096;

/// Every whole number up to this is a float.
const EXACT: f64 = (1 << 24) as f64;

/// A small verified graph of any operators. Each of its nodes has an effect, or feeds an output.
pub fn random_graph(seed: u64) -> Graph {
    use Group::{Control, Formulas, Int8, Moves, Wide};
    let mut network = Network::new(seed);
    // A graph keeps to a few groups of layers, or else two layers of one kind would seldom meet.
    let themes: [&[Group]; 13] = [
        &[Int8, Moves],
        &[Int8, Moves],
        &[Int8, Moves, Control],
        &[Int8, Moves, Formulas],
        &[Wide, Moves],
        &[Wide, Formulas],
        &[Formulas],
        &[Formulas],
        &[Moves],
        &[Moves, Control],
        &[Formulas, Moves],
        &[Formulas, Moves, Control],
        &[Int8, Moves, Wide, Formulas, Control],
    ];
    let groups = pick(&mut network.random, &themes);
    Generator::new(network, groups).graph()
}

/// As [`random_graph`], but with only the int8 layers that have tuned kernels, no control flow and no state.
pub fn random_int8_graph(seed: u64) -> Graph {
    Generator::new(Network::new(seed), &[Group::Int8, Group::Moves]).graph()
}

struct Generator {
    network: Network,
    groups: &'static [Group],
    /// The values that a new layer may read, oldest first.
    values: Vec<ValueId>,
    /// The values that are only approximate. No layer may read them, so they are outputs.
    approximate: Vec<ValueId>,
    /// For each float tensor that holds only whole numbers, their greatest magnitude.
    bounds: HashMap<ValueId, f64>,
    /// How many layers are being built around the next, such as branches.
    depth: usize,
    // Each of these holds for some graphs only, so that the others take the kernels' fastest paths.
    extreme_weights: bool,
    extreme_multipliers: bool,
    dead_channels: bool,
}

impl Generator {
    fn new(mut network: Network, groups: &'static [Group]) -> Self {
        let [extreme_weights, extreme_multipliers, dead_channels] =
            [0.3, 0.25, 0.3].map(|probability| network.random.random_bool(probability));
        let (values, approximate, bounds) = Default::default();
        Self {
            network,
            groups,
            values,
            approximate,
            bounds,
            depth: 0,
            extreme_weights,
            extreme_multipliers,
            dead_channels,
        }
    }

    fn graph(mut self) -> Graph {
        let (ty, layers) = if self.groups.contains(&Group::Int8) {
            (TensorType::plain(I8, shapes::input(self.random(), MAX_ELEMENTS / 2)), 8)
        } else if self.groups.contains(&Group::Wide) {
            let element = pick(self.random(), &[I8, I16]);
            (TensorType::plain(element, shapes::input(self.random(), MAX_ELEMENTS / 4)), 3)
        } else {
            (TensorType::plain(self.any_element(), shapes::any(self.random())), 4)
        };
        self.input(ty.element, ty.shape);
        for _ in 0..self.random().random_range(1..=layers) {
            self.grow();
        }
        let outputs = self.outputs();
        self.network.finish(outputs)
    }

    fn random(&mut self) -> &mut Random {
        &mut self.network.random
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random().random_bool(probability)
    }

    fn shape(&self, x: ValueId) -> Vec<usize> {
        self.network.ty(x).shape.clone()
    }

    fn element(&self, x: ValueId) -> Element {
        self.network.ty(x).element
    }

    fn count(&self, x: ValueId) -> usize {
        self.network.ty(x).element_count()
    }

    fn any_element(&mut self) -> Element {
        let any = pick(self.random(), &Element::ALL);
        pick(self.random(), &[any, any, any, any, any, I8, Element::I32, F32])
    }

    fn input(&mut self, element: Element, shape: Vec<usize>) -> ValueId {
        let (taken, ty) = match self.random().random_range(0..12) {
            0 if element == I8 => (F32, TensorType::plain(F32, shape)),
            1 if element == I8 => (U8, self.network.any_type(U8, shape)),
            _ => (element, self.network.any_type(element, shape)),
        };
        let given = self.network.typed_input(ty);
        let x = match taken {
            _ if taken == element => given,
            F32 => self.network.quantize(given),
            _ => self.network.lookup(given, I8),
        };
        self.values.push(x);
        x
    }

    /// A value that nothing computes. Only the outermost layers can take another input.
    fn leaf(&mut self, element: Element, shape: Vec<usize>) -> ValueId {
        if self.depth == 0 && self.chance(0.4) {
            return self.input(element, shape);
        }
        let ty = self.network.any_type(element, shape);
        let fill = if element == I8 { Fill::Uniform } else { Fill::Awkward };
        self.network.filled_constant(&ty, fill)
    }

    /// A second operand for `x`: a value of its element and rank whose shape `suits`, or else a leaf of `shape`.
    fn partner(&mut self, x: ValueId, suits: impl Fn(&[usize]) -> bool, shape: Vec<usize>) -> ValueId {
        let usable = |&y: &ValueId| {
            y != x && self.element(y) == self.element(x) && self.shape(y).len() == shape.len() && suits(&self.shape(y))
        };
        let candidates: Vec<ValueId> = self.values.iter().copied().filter(usable).collect();
        match self.random().random_range(0..10) {
            0..6 if !candidates.is_empty() => pick(self.random(), &candidates),
            0 => x,
            _ => self.leaf(self.element(x), shape),
        }
    }

    /// Adds a layer, mostly to the newest value. Otherwise the graph branches.
    fn grow(&mut self) {
        let layers: Vec<Layer> = families::layers(self.groups);
        loop {
            let oldest = if self.chance(0.8) { self.values.len() - 1 } else { 0 };
            let x = pick(&mut self.network.random, &self.values[oldest..]);
            if let Some(y) = pick(self.random(), &layers)(self, x) {
                // A layer with only an effect gives its operand back.
                self.values.retain(|&known| known != y);
                return self.values.push(y);
            }
        }
    }

    /// The values that nothing reads, and a few of the others.
    fn outputs(&mut self) -> Vec<ValueId> {
        let mut outputs = self.approximate.clone();
        for x in self.values.clone() {
            let body = &self.network.graph().body;
            let (is_input, is_read) =
                (body.inputs.contains(&x), body.nodes.iter().any(|node| node.inputs.contains(&x)));
            if !is_read || (!is_input && self.chance(0.1)) || (outputs.is_empty() && self.values.last() == Some(&x)) {
                outputs.push(self.ending(x));
            }
        }
        outputs
    }
}
