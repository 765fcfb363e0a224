//! A list scheduler. Of the next few tasks whose inputs exist, it takes the one that can start soonest.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};

use super::timing::{Bank, Operation, Scheduler, Timing};

/// What tasks read and write. Two tasks keep their order if one writes a place that the other reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Memory,
    /// Every task that writes this keeps its order with the others.
    VectorState,
    Register(Bank, usize),
}

pub struct Task {
    pub operation: Operation,
    pub bank: Bank,
    pub reads: Vec<Place>,
    /// Only the first is the result, which takes the operation's latency.
    pub writes: Vec<Place>,
}

/// Whether the tasks name real registers, or variables that must still fit into them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registers {
    Allocated,
    Virtual,
}

/// For each task, those that must come before it, and the cycles from their start to its own.
fn predecessors(tasks: &[Task], timings: &[Timing]) -> Vec<Vec<(usize, usize)>> {
    let mut places: HashMap<Place, (Option<usize>, Vec<usize>)> = HashMap::new();
    let latency = |writer: usize, place: Place| match place {
        Place::Register(..) if tasks[writer].writes[0] == place => timings[writer].latency,
        _ => timings[writer].latency.min(1),
    };
    let edges = |(index, task): (usize, &Task)| {
        let mut edges = Vec::new();
        for &place in &task.reads {
            let (writer, readers) = places.entry(place).or_default();
            edges.extend(writer.map(|writer| (writer, latency(writer, place))));
            readers.push(index);
        }
        for &place in &task.writes {
            let (writer, readers) = places.insert(place, (Some(index), Vec::new())).unwrap_or_default();
            edges.extend(readers.into_iter().chain(writer).filter(|&other| other != index).map(|other| (other, 0)));
        }
        edges
    };
    tasks.iter().enumerate().map(edges).collect()
}

/// Counts the live values in each bank. It sees only these tasks, so it takes a value to die at its last use among them.
#[derive(Default)]
struct Pressure {
    /// Each value's bank, and its number of uses that are still to come.
    values: Vec<(Bank, usize)>,
    /// For each task, the values that it uses, and the bank of its result if that is a new value.
    effects: Vec<(Vec<usize>, Option<Bank>)>,
    /// The number of variables that are read before they are written. `live` leaves those out.
    inherited: [isize; 2],
    live: [isize; 2],
}

impl Pressure {
    fn new(tasks: &[Task]) -> Self {
        let (mut this, mut held) = (Self::default(), HashMap::<Place, Vec<usize>>::new());
        let (written, mut seen) =
            (HashSet::<&Place>::from_iter(tasks.iter().flat_map(|task| &task.writes)), HashSet::new());
        for task in tasks {
            for &place in task.reads.iter().filter(|&&place| seen.insert(place)) {
                let Place::Register(bank, _) = place else { continue };
                this.inherited[bank as usize] += 1;
                // Such a value is known to die only if its variable gets another.
                if written.contains(&place) {
                    held.insert(place, vec![this.values.len()]);
                    this.values.push((bank, 0));
                }
            }
            seen.extend(&task.writes);
            let mut uses = Vec::from_iter(task.reads.iter().filter_map(|place| held.get(place)).flatten().copied());
            uses.sort_unstable();
            uses.dedup();
            let effect = match task.writes.first() {
                // A copy is another name for the values in it.
                Some(target) if task.operation == Operation::Free => {
                    if !task.reads.contains(target) {
                        held.insert(*target, uses);
                    }
                    (Vec::new(), None)
                }
                Some(&target @ Place::Register(bank, _)) => {
                    held.insert(target, vec![this.values.len()]);
                    this.values.push((bank, 0));
                    (uses, Some(bank))
                }
                _ => (uses, None),
            };
            effect.0.iter().for_each(|&value| this.values[value].1 += 1);
            this.effects.push(effect);
        }
        this
    }

    fn take(&mut self, task: usize) {
        let (uses, result) = &self.effects[task];
        for &value in uses {
            let (bank, left) = &mut self.values[value];
            *left -= 1;
            self.live[*bank as usize] -= isize::from(*left == 0);
        }
        result.iter().for_each(|&bank| self.live[bank as usize] += 1);
    }

    /// The most values that would be live, if these tasks came next.
    fn peak(&mut self, tasks: impl Iterator<Item = usize> + Clone) -> [isize; 2] {
        let (before, mut peak) = (self.live, self.live);
        for task in tasks.clone() {
            self.take(task);
            peak = [0, 1].map(|bank| peak[bank].max(self.live[bank]));
        }
        tasks.flat_map(|task| &self.effects[task].0).for_each(|&value| self.values[value].1 += 1);
        self.live = before;
        peak
    }

    /// Whether a task can go before some earlier ones, within these limits.
    fn admits(&mut self, task: usize, passed: impl Iterator<Item = usize> + Clone, limits: [isize; 2]) -> bool {
        let (moved, unmoved) = (self.peak([task].into_iter().chain(passed.clone())), self.peak(passed.chain([task])));
        (0..2).all(|bank| moved[bank] <= limits[bank] || moved[bank] < unmoved[bank])
    }
}

/// The cycle that is being filled, and when each unit is next free.
#[derive(Default)]
struct Clock {
    now: usize,
    started: usize,
    units: [usize; 3],
}

impl Clock {
    fn start(&self, width: usize, timing: Timing, operands: usize) -> usize {
        let is_full = self.started >= width || (timing.leads && self.started > 0);
        let unit = timing.unit.map_or(0, |(unit, _)| self.units[unit as usize]);
        operands.max(unit).max(self.now + usize::from(is_full))
    }

    fn issue(&mut self, timing: Timing, start: usize) {
        self.started = if start == self.now { self.started + 1 } else { 1 };
        self.now = start;
        timing.unit.into_iter().for_each(|(unit, cycles)| self.units[unit as usize] = start + cycles);
    }
}

impl Scheduler {
    /// Gives the tasks' indices in their new order.
    pub(super) fn order(&self, tasks: &[Task], registers: Registers) -> Vec<usize> {
        let is_free = |task: usize| tasks[task].operation == Operation::Free;
        let timing = |(index, task): (usize, &Task)| {
            let timing = (self.timing)(task.operation, task.bank);
            if is_free(index) { Timing { latency: 0, unit: None, leads: false } } else { timing }
        };
        let timings = Vec::from_iter(tasks.iter().enumerate().map(timing));
        let edges = predecessors(tasks, &timings);

        // With real registers, the longest chain goes first. Variables keep their order where they can, as the kernel
        // laid them out to fit the registers.
        let mut heights = vec![0; tasks.len()];
        for (task, edges) in edges.iter().enumerate().rev().filter(|_| registers == Registers::Allocated) {
            edges.iter().for_each(|&(before, delay)| heights[before] = heights[before].max(heights[task] + delay));
        }
        let mut pressure = Pressure::new(tasks);
        let peak = pressure.peak(0..tasks.len());
        let limits = [0, 1].map(|bank| {
            let [least, most] = self.registers[bank].map(|count| count - pressure.inherited[bank]);
            (peak[bank] + self.spare[bank]).clamp(least, most)
        });

        let (mut waiting, mut starts) = (VecDeque::from_iter(0..tasks.len()), vec![None; tasks.len()]);
        let (mut clock, mut order) = (Clock::default(), Vec::new());
        while !waiting.is_empty() {
            let offer = |(position, &task): (usize, &usize)| {
                let ready =
                    |latest: usize, &(before, delay): &(usize, usize)| Some(latest.max(starts[before]? + delay));
                let operands = edges[task].iter().try_fold(0, ready)?;
                let start = if is_free(task) { operands } else { clock.start(self.width, timings[task], operands) };
                Some((!is_free(task), start, !timings[task].leads, Reverse(heights[task]), position))
            };
            let mut offers = Vec::from_iter(waiting.iter().take(self.window).enumerate().filter_map(offer));
            offers.sort_unstable();
            let mut has_room = |position: usize| {
                let passed = waiting.iter().take(position).copied();
                position == 0 || registers == Registers::Allocated || pressure.admits(waiting[position], passed, limits)
            };
            let best = offers.into_iter().find(|offer| has_room(offer.4));
            let (_, start, _, _, position) = best.expect("the oldest task waits for no other");
            let task = waiting[position];
            if !is_free(task) {
                clock.issue(timings[task], start);
            }
            starts[task] = Some(start);
            pressure.take(task);
            order.extend(waiting.remove(position));
        }
        order
    }
}
