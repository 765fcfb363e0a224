//! Fourier transforms, a row at a time, for any element and any instruction set.
//!
//! A transform is a few passes, which go back and forth between the scratch and the output. Each pass reads its own
//! part of the constants from start to end, so no index is ever computed.

mod butterflies;
mod mirror;
mod stage;
mod sweep;

use tinsmith_compose::fft::Plan;
use tinsmith_graph::{Axis, Element, Fourier, TensorType};
use tinsmith_loops::{Builder, Expr};

use self::mirror::Mirror;
use self::stage::Stage;
use super::{Frame, Kernel, Variant};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

/// Roughly, the cycles that a pass takes for each point on a scalar core, and with floats in software.
const POINT_CYCLES: f64 = 12.0;
const SOFT_POINT_CYCLES: f64 = 400.0;

/// Where a pass finds its input, its result and its twiddle factors.
struct Addresses {
    source: Expr,
    target: Expr,
    twiddles: Expr,
}

trait Pass {
    /// Its twiddle factors, in the order that it reads them.
    fn twiddles(&self) -> Vec<[i64; 2]>;

    /// Whether its target may be its source.
    fn works_in_place(&self) -> bool;

    fn emit(&self, machine: &Machine, b: &mut Builder, addresses: Addresses);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Buffer {
    Scratch,
    Output,
}

pub struct Transform {
    plan: Plan,
    passes: Vec<(Box<dyn Pass>, Buffer)>,
    footprint: Footprint,
}

impl Transform {
    pub fn new(machine: &Machine, kind: Fourier, input: &TensorType, output: &TensorType) -> Self {
        let plan = Plan::new(kind, input).expect("the passes expand a transform that has no plan");
        let passes = passes(machine, plan);
        let targets = targets(&passes);
        let signal_axes = if kind == Fourier::Real { 1 } else { 2 };
        let rows = input.shape.iter().rev().skip(signal_axes).product();
        // A row can replace its input if the first pass takes all of that to the scratch.
        let in_lockstep = targets[0] == Buffer::Scratch && (rows == 1 || output.bytes() <= input.bytes());
        let reads = Reads { in_lockstep, ..Reads::window(rows, input.bytes() / rows, Axis::POINT) };
        let footprint = Footprint { images: 1, rows, inputs: vec![reads], output: Writes::rows(output.bytes() / rows) };
        Self { plan, passes: passes.into_iter().zip(targets).collect(), footprint }
    }
}

fn passes(machine: &Machine, plan: Plan) -> Vec<Box<dyn Pass>> {
    // In fixed point every pass divides its inputs by its radix. In float only an inverse divides, in its first pass.
    let factor = |radix: usize, is_first: bool| match plan.element {
        Element::F32 => {
            (plan.is_inverse && is_first).then(|| plan.reciprocal(plan.points << usize::from(plan.is_real)))
        }
        _ => Some(plan.reciprocal(radix)),
    };
    let mirror = || Box::new(Mirror::new(machine, plan, factor(2, plan.is_inverse))) as Box<dyn Pass>;
    let (mut passes, mut bins) = (Vec::from_iter((plan.is_real && plan.is_inverse).then(mirror)), 1);
    for radix in plan.radices() {
        passes.push(Box::new(Stage::new(machine, plan, radix, bins, factor(radix, passes.is_empty()))));
        bins *= radix;
    }
    passes.extend((plan.is_real && !plan.is_inverse).then(mirror));
    passes
}

/// The buffer that each pass writes. They alternate, and end in the output. One pass stays in place if that lets the
/// first write to the scratch.
fn targets(passes: &[Box<dyn Pass>]) -> Vec<Buffer> {
    let staying = (1..passes.len()).find(|&at| passes.len() % 2 == 1 && passes[at].works_in_place());
    let later_moves = |at: usize| (at + 1..passes.len()).filter(|&later| Some(later) != staying).count();
    (0..passes.len()).map(|at| [Buffer::Output, Buffer::Scratch][later_moves(at) % 2]).collect()
}

/// The size of a complex number.
fn point_bytes(plan: &Plan) -> usize {
    2 * plan.element.bytes()
}

impl Kernel for Transform {
    fn kind(&self) -> &'static str {
        "fourier"
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let Plan { element, points, .. } = self.plan;
        let point_cycles = match element {
            Element::F32 if !machine.arithmetic.has_fpu => SOFT_POINT_CYCLES,
            _ => POINT_CYCLES / machine.complex_unit(element, points).lanes() as f64,
        };
        let cycles = point_cycles * (self.footprint.rows * self.passes.len() * points) as f64;
        let scratch = if self.passes.len() > 1 { points * point_bytes(&self.plan) } else { 0 };
        vec![Variant { scratch, ..Variant::new(step_rows, cycles) }]
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        let words = self.passes.iter().flat_map(|(pass, _)| pass.twiddles()).flatten();
        words.flat_map(|word| word.to_le_bytes().into_iter().take(self.plan.element.bytes())).collect()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        frame.for_each_row(b, &self.footprint, |b, _| {
            let (mut source, mut twiddles) = (frame.inputs[0].get(), frame.constants.clone());
            for (pass, buffer) in &self.passes {
                let target = if *buffer == Buffer::Output { frame.output.get() } else { frame.scratch.clone() };
                pass.emit(frame.machine, b, Addresses { source, target: target.clone(), twiddles: twiddles.clone() });
                (source, twiddles) = (target, twiddles.at(pass.twiddles().len() * point_bytes(&self.plan)));
            }
        });
    }
}
