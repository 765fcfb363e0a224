//! The loops in plain loop IR, for a core with thirty-two registers.

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::corrections::for_each_entry;
use super::{HALF_RANGE, Loops, ODD_BYTES, PAIR_GROUP, SplitSum};
use crate::isa::outer_product::unroll;
use crate::isa::{Job, pin};

/// Roughly, the size of an instruction, and that of the code that starts and finishes one sum.
const INSTRUCTION_BYTES: f64 = 3.4;
const SUM_BYTES: usize = 44;

pub struct PortableLoops;

/// Adds a product to a group's sum, or starts the sum with it.
fn multiply_add(b: &mut Builder, sum: Var, is_first: bool, product: Expr) {
    b.assign(sum, if is_first { product } else { sum + product });
    pin(b, "r", &[sum]);
}

/// Loads a block's biases, and moves past them.
fn biases(b: &mut Builder, job: &Job) -> Vec<Expr> {
    let biases = (0..job.width).map(|channel| b.bind("bias", job.constants.at(4 * channel).load(Type::I32))).collect();
    b.advance(job.constants, 4 * job.width);
    biases
}

fn start(b: &mut Builder, low: &Expr, high: &Expr) -> SplitSum {
    SplitSum { both: b.variable("both", low + (high << 16)), high: b.variable("high", high) }
}

fn add_group(b: &mut Builder, sum: SplitSum, group: Expr, half_range: &Expr) {
    let group = b.bind("group", group);
    b.advance(sum.both, &group);
    b.advance(sum.high, (group + half_range) >> 16);
    pin(b, "r", &[sum.both, sum.high]);
}

/// A literal that LLVM keeps in a register, and does not turn a multiply by into shifts.
fn held(b: &mut Builder, literal: i32) -> Expr {
    let var = b.variable("literal", literal);
    pin(b, "r", &[var]);
    var.get()
}

/// Emits every group, given the addresses of its inputs and its weights. `sizes` has the bytes of each in a group.
fn for_each_group(
    b: &mut Builder,
    job: &Job,
    inputs: &Expr,
    (groups, cycles): (usize, f64),
    sizes: [usize; 2],
    group: impl Fn(&mut Builder, [Expr; 2]),
) {
    let room =
        job.code_budget.saturating_sub(SUM_BYTES * job.pixels * job.width) / (cycles * INSTRUCTION_BYTES) as usize;
    let (cursors, copies) = ([b.variable("inputs", inputs), job.constants], unroll(groups, room.min(groups), 1));
    let run = |b: &mut Builder, count: usize| {
        (0..count).for_each(|index| group(b, [0, 1].map(|side| cursors[side].at(index * sizes[side]))));
        (0..2).for_each(|side| b.advance(cursors[side], count * sizes[side]));
    };
    b.sweep(job.constants, copies * sizes[1], groups / copies, |b| run(b, copies));
    run(b, groups % copies);
}

impl Loops for PortableLoops {
    fn pair_pixels(&self) -> &'static [usize] {
        &[6, 4]
    }

    fn pair_cycles(&self, pairs: usize) -> f64 {
        (8 + 26 * pairs + 3) as f64
    }

    fn pixel_pairs(&self, b: &mut Builder, job: &Job, most_corrections: Option<usize>) -> Vec<[SplitSum; 2]> {
        let (pairs, half_range, biases) = (job.pixels.div_ceil(2), held(b, HALF_RANGE), biases(b, job));
        let sums =
            Vec::from_iter((0..pairs).map(|_| [0, 1].map(|channel| start(b, &biases[channel], &biases[channel]))));
        let work = (job.depth / PAIR_GROUP, self.pair_cycles(pairs));
        for_each_group(b, job, &job.scratch, work, [4 * PAIR_GROUP * pairs, 2 * PAIR_GROUP], |b, [inputs, weights]| {
            let groups = Vec::from_iter(sums.iter().map(|_| [(); 2].map(|()| b.declare("group", Type::I32))));
            for position in 0..PAIR_GROUP {
                let weight = |channel: usize| weights.at(channel * PAIR_GROUP + position).load(Type::I8).to(Type::I32);
                let weights = [0, 1].map(|channel| b.bind("weight", weight(channel)));
                for (pair, groups) in groups.iter().enumerate() {
                    let input = b.bind("input", inputs.at(4 * (position * pairs + pair)).load(Type::I32));
                    (0..2).for_each(|at| multiply_add(b, groups[at], position == 0, &input * &weights[at]));
                }
            }
            for (sum, group) in sums.concat().into_iter().zip(groups.concat()) {
                add_group(b, sum, group.get(), &half_range);
            }
        });
        if let Some(most) = most_corrections {
            for_each_entry(b, job, most, |b, position, weights| {
                let inputs = b.bind("inputs", job.scratch.at(position * (4 * pairs)));
                for (pair, sums) in sums.iter().enumerate() {
                    let input = b.bind("input", inputs.at(4 * pair).load(Type::I32));
                    (0..2).for_each(|at| add_group(b, sums[at], &input * &weights[at], &half_range));
                }
            });
        }
        sums
    }

    fn quads(&self) -> usize {
        2
    }

    fn longest_group(&self) -> usize {
        8
    }

    fn quad_cycles(&self, group: usize, quads: usize) -> f64 {
        (group * (2 + 7 * quads) + 10 * quads + 4) as f64
    }

    fn channel_quads(&self, b: &mut Builder, job: &Job, group: usize) -> Vec<[SplitSum; 2]> {
        let sums =
            Vec::from_iter(biases(b, job).chunks(4).map(|quad| [0, 1].map(|low| start(b, &quad[low], &quad[low + 2]))));
        let [half_range, odd_bytes, offsets] = [HALF_RANGE, ODD_BYTES, 0x0080_0080].map(|literal| held(b, literal));
        let work = (job.depth / group, self.quad_cycles(group, sums.len()));
        for_each_group(b, job, &job.inputs, work, [group, group * job.width], |b, [inputs, weights]| {
            let groups = Vec::from_iter(sums.iter().map(|_| [(); 2].map(|()| b.declare("group", Type::I32))));
            let total = b.declare("total", Type::I32);
            for position in 0..group {
                let input = b.bind("input", inputs.at(position).load(Type::I8).to(Type::I32));
                for (quad, &[whole, odd]) in groups.iter().enumerate() {
                    let word = b.bind("weights", weights.at(position * job.width + 4 * quad).load(Type::I32));
                    multiply_add(b, whole, position == 0, &input * &word);
                    multiply_add(b, odd, position == 0, &input * (word.unsigned_shr(8) & &odd_bytes));
                }
                multiply_add(b, total, position == 0, input);
            }
            let surplus = b.bind("surplus", total * &offsets);
            for (sums, &[whole, odd]) in sums.iter().zip(&groups) {
                add_group(b, sums[0], whole - (odd.get() << 8) - &surplus, &half_range);
                add_group(b, sums[1], odd - &surplus, &half_range);
            }
        });
        sums
    }
}
