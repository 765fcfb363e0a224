//! Software pipelining: one block's epilogue runs among the next block's multiplies, on a core where they overlap.
//!
//! Before the first block there is nothing to finish. Zeros are finished instead, and stored where that block's own
//! results will replace them.

use tinsmith_loops::{Builder, Expr, Var};

use super::{Destination, Epilogue, Sums};
use crate::isa::{Machine, pin};

/// A block whose sums are complete, but not yet rescaled or stored.
pub struct Deferred<'a> {
    epilogue: &'a Epilogue,
    vectors: Vec<Held>,
    /// The address of the block's first result.
    output: Var,
}

/// One vector of channels.
struct Held {
    sums: Vec<Var>,
    /// Each is a literal, or else the value of its variable.
    parameters: Vec<Expr>,
    variables: Vec<Option<Var>>,
    destination: Destination,
}

impl<'a> Deferred<'a> {
    /// Every block will have the shape of this one, which is the first. Its values are not evaluated.
    pub fn new(b: &mut Builder, epilogue: &'a Epilogue, first: Vec<Sums>) -> Self {
        assert!(epilogue.table.is_none(), "only a scalar core looks its results up");
        let (output, start) = (b.variable("pending", &first[0].to.address), first[0].to.address.split_offset().1);
        let held = |Sums { pixels, packed, to }| {
            let mut zero = |like: &Expr| b.variable("pending", Expr::int(like.ty(), 0));
            let parameters = epilogue.parameters(packed, &to, pixels[0].ty().lanes);
            let variables = Vec::from_iter(parameters.iter().map(|each| each.as_int().is_none().then(|| zero(each))));
            let parameters = parameters.into_iter().zip(&variables).map(|(literal, var)| var.map_or(literal, Var::get));
            let address = output.at((to.address.split_offset().1 - start) as usize);
            let (parameters, destination) = (parameters.collect(), Destination { address, ..to });
            Held { sums: pixels.iter().map(zero).collect(), parameters, variables, destination }
        };
        Self { epilogue, vectors: first.into_iter().map(held).collect(), output }
    }

    /// Finishes the block that is held. The stores come after `meanwhile`, whose loads could not move past them.
    pub fn finish<T>(&self, machine: &Machine, b: &mut Builder, meanwhile: impl FnOnce(&mut Builder) -> T) -> T {
        let rescale = |held: &Held| {
            let sums = Vec::from_iter(held.sums.iter().map(|sum| sum.get()));
            let results = self.epilogue.results(machine, b, &sums, &held.parameters);
            Vec::from_iter(results.into_iter().map(|results| b.bind("results", results)))
        };
        let results = Vec::from_iter(self.vectors.iter().map(rescale));
        let outcome = meanwhile(b);
        for (held, results) in self.vectors.iter().zip(results) {
            results.into_iter().enumerate().for_each(|(pixel, each)| held.destination.store(machine, b, pixel, each));
        }
        outcome
    }

    /// Holds another block.
    pub fn hold(&self, b: &mut Builder, block: Vec<Sums>) {
        b.assign(self.output, &block[0].to.address);
        // Without this, LLVM rotates the two addresses through a third register.
        pin(b, "r", &[self.output]);
        for (held, Sums { pixels, packed, to }) in self.vectors.iter().zip(block) {
            let parameters = self.epilogue.parameters(packed, &to, pixels[0].ty().lanes);
            held.sums.iter().zip(pixels).for_each(|(&var, sum)| b.assign(var, sum));
            let stored = held.variables.iter().zip(parameters).filter_map(|(&var, value)| Some((var?, value)));
            stored.for_each(|(var, value)| b.assign(var, value));
        }
    }
}
