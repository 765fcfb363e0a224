//! Cuts a function's body into segments: runs of statements whose cycles are bounded, joined by jumps.

use std::collections::BTreeSet;

use tinsmith_loops::{Callee, Expr, FunctionId, Stmt};

use super::Timing;

pub struct Segment {
    pub body: Vec<Stmt>,
    /// A bound on the body's cycles.
    pub cycles: u64,
    pub exit: Exit,
}

/// What follows a segment. Each target is a segment's number.
#[derive(Clone)]
pub enum Exit {
    Jump(usize),
    /// To the first target if the condition holds, and otherwise to the second.
    Branch(Expr, [usize; 2]),
    Switch(Expr, Vec<usize>),
    /// Calls a function that is divided too.
    Call {
        callee: FunctionId,
        arguments: Vec<Expr>,
        then: usize,
    },
    Return,
}

impl Exit {
    /// What it evaluates.
    pub fn operands(&self) -> &[Expr] {
        match self {
            Self::Branch(value, _) | Self::Switch(value, _) => std::slice::from_ref(value),
            Self::Call { arguments, .. } => arguments,
            Self::Jump(_) | Self::Return => &[],
        }
    }

    fn targets(&mut self) -> &mut [usize] {
        match self {
            Self::Jump(target) | Self::Call { then: target, .. } => std::slice::from_mut(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(_, targets) => targets,
            Self::Return => &mut [],
        }
    }
}

/// Keeps each statement whole if it takes at most `grain` cycles, or has no parts. `bounds` has the cycles of each
/// function that is not divided. Nothing jumps to the first segment.
pub fn cut(body: Vec<Stmt>, timing: &Timing, bounds: &[Option<u64>], grain: u64) -> Vec<Segment> {
    let mut cutter = Cutter { timing, bounds, grain, segments: Vec::new() };
    cutter.start();
    cutter.block(body);
    skip_empty(&mut cutter.segments);
    without_unreachable(cutter.segments)
}

struct Cutter<'a> {
    timing: &'a Timing,
    bounds: &'a [Option<u64>],
    grain: u64,
    /// The last is the one that statements are added to.
    segments: Vec<Segment>,
}

impl Cutter<'_> {
    fn current(&self) -> usize {
        self.segments.len() - 1
    }

    fn start(&mut self) -> usize {
        self.segments.push(Segment { body: Vec::new(), cycles: 0, exit: Exit::Return });
        self.current()
    }

    /// Ends the current segment with an exit that is given the next one's number, and returns that.
    fn end(&mut self, exit: impl FnOnce(usize) -> Exit) -> usize {
        let (ended, next) = (self.current(), self.start());
        self.segments[ended].exit = exit(next);
        next
    }

    fn block(&mut self, block: Vec<Stmt>) {
        for mut statement in block {
            let is_plain = statement.blocks_mut().is_empty();
            match self.timing.statement(&statement, self.bounds) {
                Some(cycles) if cycles <= self.grain || is_plain => self.add(statement, cycles),
                _ => self.divide(statement),
            }
        }
    }

    fn add(&mut self, statement: Stmt, cycles: u64) {
        if self.segments[self.current()].cycles.saturating_add(cycles) > self.grain {
            self.end(Exit::Jump);
        }
        let segment = self.segments.last_mut().expect("one was started");
        segment.body.push(statement);
        segment.cycles += cycles;
    }

    fn divide(&mut self, statement: Stmt) {
        match statement {
            Stmt::DoWhile { body, condition, .. } => {
                let head = self.end(Exit::Jump);
                self.block(body);
                self.end(|after| Exit::Branch(condition, [head, after]));
            }
            Stmt::If { condition, then, otherwise } => {
                self.choose(vec![then, otherwise], |sides| Exit::Branch(condition, [sides[0], sides[1]]));
            }
            Stmt::Switch { index, cases } => self.choose(cases, |cases| Exit::Switch(index, cases)),
            Stmt::Call { callee: Callee::Function(callee), arguments, result: None } => {
                self.end(|then| Exit::Call { callee, arguments, then });
            }
            _ => unreachable!("every other statement has a bound"),
        }
    }

    /// Ends the current segment with an exit to one of several blocks, which then join.
    fn choose(&mut self, blocks: Vec<Vec<Stmt>>, exit: impl FnOnce(Vec<usize>) -> Exit) {
        let (before, mut firsts, mut lasts) = (self.current(), Vec::new(), Vec::new());
        for block in blocks {
            firsts.push(self.start());
            self.block(block);
            lasts.push(self.current());
        }
        let after = self.start();
        self.segments[before].exit = exit(firsts);
        lasts.into_iter().for_each(|last| self.segments[last].exit = Exit::Jump(after));
    }
}

/// Bypasses the segments that have no statements, since each costs a dispatch. Only a branch goes backwards, so one
/// pass from the end finds them all.
fn skip_empty(segments: &mut [Segment]) {
    for at in (0..segments.len()).rev() {
        let mut exit = segments[at].exit.clone();
        for target in exit.targets().iter_mut().filter(|target| **target > at) {
            if let Segment { body, exit: Exit::Jump(next), .. } = &segments[*target]
                && body.is_empty()
            {
                *target = *next;
            }
        }
        segments[at].exit = match exit {
            Exit::Jump(target) if segments[target].body.is_empty() => segments[target].exit.clone(),
            other => other,
        };
    }
}

fn without_unreachable(mut segments: Vec<Segment>) -> Vec<Segment> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![0]);
    while let Some(at) = pending.pop() {
        if reached.insert(at) {
            pending.extend_from_slice(segments[at].exit.targets());
        }
    }
    let order = Vec::from_iter(reached);
    let renumbered = |(at, mut segment): (usize, Segment)| {
        order.binary_search(&at).ok()?;
        segment.exit.targets().iter_mut().for_each(|target| *target = order.partition_point(|each| each < target));
        Some(segment)
    };
    segments.into_iter().enumerate().filter_map(renumbered).collect()
}
