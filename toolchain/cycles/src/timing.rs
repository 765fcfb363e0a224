//! Adds up the cycles of windows, and charges for mispredicted branches.

use std::collections::HashMap;

use crate::Window;
use crate::cores::{Listing, Predictor};
use crate::disassembler::Instruction;
use crate::trace::Transition;

/// What a stretch of code took, over all the times that one window ran it after one other stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// The address of its first instruction.
    pub address: u64,
    pub instructions: u64,
    pub cycles: u64,
}

/// The cost of each transition of a trace.
pub struct Timing {
    transitions: Vec<TimedTransition>,
    misprediction_cycles: u64,
}

struct TimedTransition {
    address: u64,
    instructions: u64,
    cycles: f64,
    /// The address of each branch that the core predicts, and whether it is taken.
    branches: Vec<(u64, bool)>,
}

impl Timing {
    pub(crate) fn new(
        transitions: &[Transition],
        listing: &Listing,
        cycles: Vec<f64>,
        predictor: Option<Predictor>,
    ) -> Self {
        let is_predicted = |each: &&Instruction| predictor.is_some_and(|predictor| (predictor.predicts)(each));
        let timed = |(Transition { stretch, .. }, cycles): (&Transition, f64)| {
            let code = &listing[stretch];
            let branches = code.iter().filter(is_predicted).map(|each| (each.address, each.address == stretch.last));
            let instructions = code.len() as u64;
            TimedTransition { address: stretch.first, instructions, cycles, branches: branches.collect() }
        };
        Self {
            transitions: transitions.iter().zip(cycles).map(timed).collect(),
            misprediction_cycles: predictor.map_or(0, |predictor| predictor.penalty),
        }
    }

    /// The cycles of each of one run's windows.
    pub fn cycles(&self, run: &[Window]) -> Vec<u64> {
        self.costs(run).map(|costs| costs.iter().map(|cost| cost.cycles).sum()).collect()
    }

    /// The costs within each of one run's windows. A branch is predicted to go the way that it mostly goes in the run.
    pub fn costs(&self, run: &[Window]) -> impl Iterator<Item = Vec<Cost>> {
        // Each branch's times taken, less its times not taken.
        let mut bias = HashMap::<u64, i64>::new();
        for &(index, times) in run.iter().flat_map(|window| &window.counts) {
            for &(address, is_taken) in &self.transitions[index].branches {
                *bias.entry(address).or_default() += if is_taken { times.cast_signed() } else { -times.cast_signed() };
            }
        }
        run.iter().map(move |window| {
            let cost = |&(index, times): &(usize, u64)| {
                let TimedTransition { address, instructions, cycles, ref branches } = self.transitions[index];
                let wrong = branches.iter().filter(|(address, is_taken)| *is_taken != (bias[address] > 0)).count();
                let penalty = wrong as u64 * self.misprediction_cycles;
                let cycles = (cycles * times as f64).round_ties_even() as u64 + penalty * times;
                Cost { address, instructions: instructions * times, cycles }
            };
            window.counts.iter().map(cost).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Timing;
    use crate::Window;
    use crate::cores::tests::assembled;
    use crate::cores::{Listing, m7};
    use crate::trace::{Stretch, Transition};

    #[test]
    fn a_branch_costs_more_each_time_that_it_goes_its_rarer_way_in_the_whole_run() {
        let code = assembled("subs r0, #1; bne #-6; bx lr");
        let [again, out] = [1, 2].map(|last| Stretch { first: code[0].address, last: code[last].address });
        let listing = Listing::from([(again, code[..2].to_vec()), (out, code)]);
        let transitions = [again, out].map(|stretch| Transition { before: again, stretch });
        let timing = Timing::new(&transitions, &listing, vec![1.5, 2.0], Some(m7::PREDICTOR));

        let window = |counts: &[(usize, u64)]| Window { counts: counts.to_vec(), misses: 0, other_cores_ran: false };
        let run = [window(&[(0, 10), (1, 1)]), window(&[(1, 1)])];
        assert_eq!(timing.cycles(&run), [15 + 2 + 7, 2 + 7]);
        assert_eq!(timing.cycles(&run[1..]), [2]);
    }
}
