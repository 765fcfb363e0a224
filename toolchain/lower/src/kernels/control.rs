//! Branches and loops. Each region is planned as a network of its own, whose arena is this layer's scratch.

use tinsmith_graph::Fault;
use tinsmith_loops::{Builder, Expr, Type};

use super::{Context, Frame, Kernel, Variant, bytes};
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::plan::Plan;

/// The cost model assumes that a loop runs this many iterations.
const TYPICAL_ITERATIONS: f64 = 16.0;

pub enum Flow {
    /// The regions' cells are the operands after the first, then the results.
    Branch,
    /// The regions' cells are the loop-carried values, then the condition's result.
    Loop(Vec<Carry>),
}

/// Where a loop keeps one of its values, and what that starts from.
#[derive(Clone, Copy)]
pub enum Carry {
    /// It is this input of the layer, which the loop does not change.
    Invariant { input: usize },
    /// It is this result, which starts as a copy of an input.
    Copied { result: usize, input: usize },
    /// It is this result, which starts as `len` copies of a byte. So a sequence's zeros take no flash.
    Filled { result: usize, byte: u8, len: usize },
}

pub struct Control {
    pub flow: Flow,
    /// The two branches, or the condition and the body.
    pub regions: [Plan; 2],
    pub footprint: Footprint,
    /// The byte offset of each result within the layer's output.
    pub offsets: Vec<usize>,
    pub touches_state: bool,
    /// Whether anything in the model can report a fault.
    pub can_fail: bool,
}

impl Control {
    fn arena_size(&self) -> usize {
        self.regions.iter().map(|plan| plan.memory.arena_size).max().unwrap_or(0).next_multiple_of(4)
    }
}

impl Kernel for Control {
    fn kind(&self) -> &'static str {
        if matches!(self.flow, Flow::Branch) { "if" } else { "while" }
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        let once: f64 = self.regions.iter().flat_map(|plan| &plan.steppings).map(|each| each.variant.cycles).sum();
        let cycles = if matches!(self.flow, Flow::Branch) { once / 2.0 } else { once * TYPICAL_ITERATIONS };
        vec![Variant { scratch: self.arena_size() + 4, ..Variant::new(step_rows, cycles) }]
    }

    fn needs_context(&self) -> bool {
        true
    }

    fn has_regions(&self) -> bool {
        true
    }

    fn touches_state(&self) -> bool {
        self.touches_state
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let results: Vec<Expr> = self.offsets.iter().map(|&offset| frame.output.at(offset)).collect();
        let goes_on = frame.scratch.at(self.arena_size());
        let cells: Vec<Expr> = match &self.flow {
            Flow::Branch => frame.inputs[1..].iter().map(|input| input.get()).chain(results).collect(),
            Flow::Loop(carried) => {
                let cell = |&carry: &Carry| match carry {
                    Carry::Invariant { input } => frame.inputs[input].get(),
                    Carry::Copied { result, input } => {
                        let (source, len) = (frame.inputs[input].get(), self.footprint.inputs[input].row_bytes);
                        bytes::copy(frame.machine, b, results[result].clone(), source, len, 4);
                        results[result].clone()
                    }
                    Carry::Filled { result, byte, len } => {
                        bytes::fill(frame.machine, b, results[result].clone(), byte, len, 4);
                        results[result].clone()
                    }
                };
                carried.iter().map(cell).chain([goes_on.clone()]).collect()
            }
        };
        let Context { state, weights, user, status, regions } =
            frame.context.as_mut().expect("the kernel asked for it");
        // A region has no fast area of its own, since all of its arena is in one area or the other.
        let pointers = [&frame.scratch, &*state, &frame.scratch, &*weights, &*user, &*status];
        let arguments = [pointers.map(Expr::clone).to_vec(), cells].concat();
        let status = status.clone();
        let [first, second] =
            self.regions.each_ref().map(|plan| regions.emit(frame.library, frame.machine, plan, arguments.len()));
        let call = |b: &mut Builder, function| b.inline(function, arguments.clone());
        let is_true = |address: Expr| address.load(Type::I8).differs_from(0);
        match self.flow {
            Flow::Branch => b.if_else(is_true(frame.inputs[0].get()), |b| call(b, first), |b| call(b, second)),
            Flow::Loop(_) => b.do_while(|b| {
                call(b, first);
                let mut continues = is_true(goes_on);
                if self.can_fail {
                    // A run continues after a fault, with values that might never end the loop. So any fault but
                    // `NotReady` ends it.
                    let status = b.bind("status", status.load(Type::I32));
                    continues = continues & (status.equals(0) | status.equals(Fault::NotReady.status()));
                }
                let continues = b.bind("iterates", continues);
                b.when(continues.clone(), |b| call(b, second));
                continues
            }),
        }
    }
}
