//! Plants faults in correct plans, and sees that the checker finds each.

use std::rc::Rc;
use tinsmith_graph::Element::{I8, I32};

use tinsmith_graph::{
    Axis, Builder, Clamp, Conv, Finish, Graph, Node, Op, Rescale, Rounding, Tensor, TensorType, Window,
};
use tinsmith_reference::{fixed, scales};
use tinsmith_target::{Architecture, Core};

use super::{Plan, Step, best, check};
use crate::isa::Machine;
use crate::network::Network;
use crate::select::{self, Concatenation, DenseInput, Ports};
use crate::{Arena, Lowering, Options};

const HEIGHT: usize = 32;
const WIDTH: usize = 8;

fn image(channels: usize) -> TensorType {
    TensorType::quantized(I8, [1, HEIGHT, WIDTH, channels], 0.1, 0)
}

/// A chain of padded 3x3 convolutions, whose tensors have these numbers of channels.
fn convolutions(channels: &[usize]) -> Graph {
    let mut builder = Builder::new();
    let mut x = builder.input(image(channels[0])).unwrap();
    let axis = Axis { size: 3, pad_before: 1, pad_after: 1, ..Axis::POINT };
    for &[from, to] in channels.array_windows() {
        let mut ones = |ty: TensorType| {
            let elements = vec![1; ty.element_count()];
            builder.constant(Tensor::from_integers(ty, elements)).unwrap()
        };
        let (weights, bias) = (ones(TensorType::plain(I8, [to, 3, 3, from])), ones(TensorType::plain(I32, [to])));
        let multipliers = (0..to).map(|_| fixed::multiplier(0.01).unwrap()).collect();
        let rescale = Rescale { multipliers, rounding: Rounding::Twice, clamp: Clamp::INT8 };
        let conv = Conv { window: Window { rows: axis, columns: axis }, groups: 1, finish: Finish::Rescale(rescale) };
        x = builder.apply(Op::Conv(conv), &[x, weights, bias], &image(to)).unwrap();
    }
    builder.finish(vec![x]).unwrap()
}

struct Subject {
    machine: Rc<Machine>,
    arena: Arena,
    network: Network,
}

impl Subject {
    fn new(graph: &Graph, arena: Arena) -> Self {
        let core = Core::new(Architecture::Thumb, ["thumb2", "dsp"].map(str::to_owned).into());
        let lowering = Lowering::new(graph, &core, &Options { arena, ..Options::default() }, f64::INFINITY);
        let network =
            select::network(&lowering, &graph.body, Ports::Arena, Concatenation::Copied, DenseInput::Whole).unwrap();
        Self { network, machine: Rc::clone(lowering.machines.overall()), arena }
    }

    /// One layer, whose output overwrites its input.
    fn overlapped() -> Self {
        Self::new(&convolutions(&[8, 8]), Arena::Unstreamed)
    }

    /// Three interleaved layers, with row buffers between them.
    fn streamed() -> Self {
        Self::new(&convolutions(&[1, 16, 16, 1]), Arena::Small)
    }

    /// A correct plan, with all its steps in one list.
    fn plan(&self) -> Plan {
        let mut plan = best(std::slice::from_ref(&self.network), &self.machine, self.arena);
        plan.stages = vec![plan.stages.concat()];
        assert_eq!(check(&plan, &self.machine), Ok(()));
        plan
    }

    #[track_caller]
    fn assert_caught(&self, phrase: &str, plant: impl FnOnce(&mut Plan)) {
        let mut plan = self.plan();
        plant(&mut plan);
        let fault = check(&plan, &self.machine).expect_err("the fault went unnoticed");
        assert!(fault.contains(phrase), "no {phrase:?} in: {fault}");
    }

    /// For each step at which `matches` accepts the remaining steps, plants a fault there and checks that it is caught.
    #[track_caller]
    fn assert_each_caught(&self, matches: impl Fn(&[Step]) -> bool, plant: impl Fn(&mut Vec<Step>, usize)) {
        let steps = self.plan().stages.remove(0);
        let places: Vec<usize> = (0..steps.len()).filter(|&at| matches(&steps[at..])).collect();
        assert!(!places.is_empty(), "the plan has no place for this fault");
        for at in places {
            println!("at step {at}, {:?}", steps[at]);
            self.assert_caught("should hold", |plan| plant(&mut plan.stages[0], at));
        }
    }
}

/// Moves the output of a one-layer plan, both in its calls and in its reported offset.
fn move_output(plan: &mut Plan, bytes: isize) {
    for step in &mut plan.stages[0] {
        if let Step::Run { output, .. } = step {
            *output += bytes;
        }
    }
    let offset = &mut plan.memory.output_offsets[0];
    *offset = offset.wrapping_add_signed(bytes);
}

#[test]
fn an_output_one_row_too_close_to_its_input() {
    Subject::overlapped().assert_caught("should hold", |plan| move_output(plan, 8 * WIDTH.cast_signed()));
}

#[test]
fn an_output_that_starts_before_the_arena() {
    Subject::overlapped().assert_caught("outside the arena", |plan| {
        move_output(plan, -4 - plan.memory.output_offsets[0].cast_signed());
    });
}

#[test]
fn an_add_that_runs_ahead_of_its_input() {
    let mut builder = Builder::new();
    let inputs = [(); 2].map(|()| builder.input(image(8)).unwrap());
    let add = scales::add([0.1; 2], 0.1, Clamp::INT8).unwrap();
    let sum = builder.apply(Op::Add(add), &inputs, &image(8)).unwrap();
    Subject::new(&builder.finish(vec![sum]).unwrap(), Arena::Unstreamed).assert_caught("yet to read", |plan| {
        move_output(plan, 4);
    });
}

#[test]
fn a_scratch_on_a_live_tensor() {
    let subject = Subject::overlapped();
    subject.assert_caught("holds Scratch", |plan| plan.steppings[0].scratch_offset = plan.memory.input_offsets[0]);
    subject.assert_caught("hold Scratch", |plan| {
        // The output is moved away from the input, so that only the output collides with the scratch.
        let (end, output) = (plan.memory.arena_size, plan.memory.output_offsets[0]);
        plan.memory.arena_size *= 2;
        move_output(plan, (end - output).cast_signed());
        assert_eq!(check(plan, &subject.machine), Ok(()));
        plan.steppings[0].scratch_offset = end;
    });
}

#[test]
fn an_output_offset_that_is_wrong() {
    Subject::overlapped().assert_caught("at the end", |plan| plan.memory.output_offsets[0] += 4);
}

#[test]
fn an_input_offset_that_is_wrong() {
    Subject::overlapped().assert_caught("should hold", |plan| plan.memory.input_offsets[0] -= 4);
}

#[test]
fn a_dropped_slide() {
    Subject::streamed()
        .assert_each_caught(|steps| matches!(steps[0], Step::Move { .. }), |steps, at| drop(steps.remove(at)));
}

#[test]
fn a_dropped_call() {
    Subject::streamed()
        .assert_each_caught(|steps| matches!(steps[0], Step::Run { .. }), |steps, at| drop(steps.remove(at)));
}

#[test]
fn a_call_swapped_with_the_one_that_feeds_it() {
    let feeds = |steps: &[Step]| match steps {
        [Step::Run { call: first, .. }, Step::Run { call: second, .. }, ..] => first.layer + 1 == second.layer,
        _ => false,
    };
    Subject::streamed().assert_each_caught(feeds, |steps, at| steps.swap(at, at + 1));
}

/// Most of these rows are simulated in strides. The output is closest to the input at its start, at its end, or where
/// the windows leave the padding.
#[test]
fn a_tall_output_that_is_a_little_too_close_to_its_input() {
    for (from, to, stride, pad_before) in [(8, 8, 1, 1), (4, 8, 1, 1), (8, 4, 1, 1), (8, 8, 2, 300), (16, 4, 1, 300)] {
        tall([from, to], Axis { size: 3, stride, pad_before, ..Axis::POINT }).assert_caught("should hold", |plan| {
            plan.memory.arena_size += 4;
            move_output(plan, 4);
        });
    }
}

/// The last rows read only padding, so they cannot show that the input was overwritten.
#[test]
fn a_tall_output_that_overtakes_its_input_above_much_padding() {
    tall([4, 8], Axis { size: 3, pad_after: 300, ..Axis::POINT }).assert_caught("should hold", |plan| {
        let gap = plan.memory.input_offsets[0] - plan.memory.output_offsets[0];
        plan.memory.arena_size += gap;
        move_output(plan, gap.cast_signed() / 8 * 4);
    });
}

fn tall(channels: [usize; 2], rows: Axis) -> Subject {
    let mut graph = convolutions(&channels);
    let Node { op: Op::Conv(conv), inputs, outputs, .. } = &mut graph.body.nodes[0] else { unreachable!() };
    conv.window.rows = rows;
    graph.values[inputs[0].0].ty.shape[1] = 1001;
    graph.values[outputs[0].0].ty.shape[1] = rows.output_len(1001);
    Subject::new(&graph, Arena::Unstreamed)
}
