//! The equivalent graphs that a model can be lowered from. The slower ones may meet a limit that the fastest does not.

use std::cell::OnceCell;

use tinsmith_bundle::{Hop, ReusingLayer, Stop};
use tinsmith_graph::{Graph, Origin};
use tinsmith_optimize::hop::{self, Slid, Sliding};
use tinsmith_target::Core;

use crate::limits::{Form, Products};
use crate::{Error, Model};

pub(crate) struct Forms<'a> {
    model: &'a Model,
    core: &'a Core,
    hop: Option<usize>,
    /// The optimised graphs over a whole window, indexed by [`Products`].
    optimised: [OnceCell<Graph>; 2],
}

impl<'a> Forms<'a> {
    pub fn new(model: &'a Model, core: &'a Core, hop: Option<usize>) -> Self {
        Self { model, core, hop, optimised: Default::default() }
    }

    fn optimised(&self, products: Products) -> &Graph {
        self.optimised[products as usize].get_or_init(|| {
            let graph = self.model.over_window.as_deref().unwrap_or(&self.model.graph).clone();
            match products {
                Products::Packed => tinsmith_optimize::optimize(graph),
                Products::Formulas => tinsmith_optimize::optimize_unpacked(graph),
            }
        })
    }

    /// Every form, the fastest first. Each is worked out only when it is reached.
    pub fn all(&self) -> impl Iterator<Item = Form> {
        let packed = self.optimised(Products::Packed);
        let packs_weights = packed.body.all_nodes().into_iter().any(|node| packed.packs_weights(node));
        let products = [Products::Packed].into_iter().chain(packs_weights.then_some(Products::Formulas));
        products.flat_map(|products| {
            self.depths(products).into_iter().map(move |reusing_nodes| Form { products, reusing_nodes })
        })
    }

    /// The depths of reuse that are worth trying. Each is slower than the one before.
    fn depths(&self, products: Products) -> Vec<usize> {
        let Some(sliding) = self.sliding(products) else { return vec![0] };
        let timed = |depth: usize| (depth, tinsmith_lower::cycles(&sliding.slide(depth).graph, self.core));
        let mut depths = Vec::from_iter(sliding.depths().into_iter().map(timed));
        // Going from no reuse to the most, one is kept only if it is faster than all before it.
        depths.dedup_by(|deeper: &mut (usize, f64), kept| deeper.1 >= kept.1);
        depths.into_iter().rev().map(|(depth, _)| depth).collect()
    }

    fn sliding(&self, products: Products) -> Option<Sliding<'_>> {
        self.hop.map(|rows| Sliding::new(self.optimised(products), rows).expect("the model took this hop"))
    }

    /// The verified graph, and what it reuses.
    pub fn graph(&self, form: Form) -> Result<(Graph, Option<Hop>), Error> {
        let (graph, hop) = match self.sliding(form.products) {
            Some(sliding) => described(sliding.window.clone(), sliding.slide(form.reusing_nodes)),
            None => (self.optimised(form.products).clone(), None),
        };
        tinsmith_graph::verify(&graph).map_err(|error| self.model.fault("optimize", error))?;
        Ok((graph, hop))
    }
}

fn described(
    hop::Window { rows, hop, inputs }: hop::Window,
    Slid { graph, reusing, stops }: Slid,
) -> (Graph, Option<Hop>) {
    let layer = |(origin, [computed_rows, rows]): (Origin, [usize; 2])| ReusingLayer {
        name: origin.to_string(),
        computed_rows,
        rows,
    };
    let stops =
        stops.into_iter().map(|(origin, obstacle)| Stop { name: origin.to_string(), reason: obstacle.to_string() });
    let (macs, reusing) = (tinsmith_reference::Macs::of(&graph).total(), reusing.into_iter().map(layer).collect());
    (graph, Some(Hop { rows: hop, window: rows, inputs, macs, reusing, stops: stops.collect() }))
}
