//! Divides a run into steps of bounded length, inside layers and loops too.
//!
//! A function that may take too long is cut into *segments*, each with a bound on its cycles. It then runs one segment
//! in a call, and returns the position of the next. Its variables live in the *progress*, which is a part of the state.
//! `step` runs segments until its budget is spent. Short functions, and the loops inside a segment, do not change.

mod segments;
mod timing;
mod variables;

use std::collections::{BTreeSet, HashMap};

use tinsmith_loops::{Builder, Callee, Expr, Function, FunctionId, Module, Scalar, Stmt, Type, Var};
use tinsmith_target::{Area, BUSY};

use self::segments::{Exit, Segment};
pub use self::timing::Timing;
use self::variables::Usage;
use crate::Error;

/// The progress starts with these words: the next position, the cycles that this step has left, and the run's status.
const POSITION: usize = 0;
const BUDGET: usize = 4;
const STATUS: usize = 8;
const HEADER_BYTES: usize = 16;

/// A position is a function's number in the high bits, and a segment's in these low ones.
const SEGMENT_BITS: usize = 16;
/// The position between runs. It stands for the first segment of the outermost function, to which nothing jumps.
const IDLE: i32 = 0;

pub struct Stepped {
    /// The new form of each of the module's functions.
    pub functions: Vec<Function>,
    /// It takes the outermost function's parameters, and returns [`BUSY`] until it can return that one's result.
    pub step: Function,
    pub progress_size: usize,
}

/// Divides `run`, the module's last function, into steps of at most `max_step` cycles. The progress will be at this
/// offset in the state.
pub fn divide(
    module: &Module,
    run: FunctionId,
    timing: &Timing,
    max_step: u64,
    offset: usize,
) -> Result<Stepped, Error> {
    let attempt = |cycles: u64| Divider::new(timing, cycles)?.divide(module, run, offset);
    attempt(max_step).ok_or_else(|| {
        let (mut too_few, mut enough) = (max_step, max_step.max(1));
        while enough < u64::from(u32::MAX) && attempt(enough).is_none() {
            (too_few, enough) = (enough, 2 * enough);
        }
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            if attempt(middle).is_some() { enough = middle } else { too_few = middle }
        }
        Error::StepTooShort { asked: max_step, least: enough }
    })
}

/// Emits the abandoning of any run that is under way.
pub fn abandon(b: &mut Builder, progress: &Expr) {
    b.store(progress.at(POSITION), IDLE.into());
}

/// Where a divided function keeps what must outlast a segment. These are offsets into the progress.
struct Frame {
    /// The position of its first segment.
    entry: usize,
    /// The place of each parameter that it reads.
    parameters: Vec<Option<usize>>,
    /// The place of the position to return to.
    caller: usize,
    /// Its callers' frames start here, since they are live while it runs.
    end: usize,
}

struct Divider<'a> {
    timing: &'a Timing,
    /// The cycles that a step has for its segments.
    budget: u64,
    /// The bound of each function so far, if it stays whole.
    bounds: Vec<Option<u64>>,
    frames: HashMap<FunctionId, Frame>,
}

impl<'a> Divider<'a> {
    fn new(timing: &'a Timing, max_step: u64) -> Option<Self> {
        let budget = max_step.checked_sub(timing.step_overhead())?.min(i32::MAX as u64);
        Some(Self { timing, budget, bounds: Vec::new(), frames: HashMap::new() })
    }

    /// Work is kept in one piece up to these cycles, so that at least half of each step's budget is used.
    fn grain(&self) -> u64 {
        self.budget / 2
    }

    /// Returns `None` if some segment exceeds the budget.
    fn divide(mut self, module: &Module, run: FunctionId, offset: usize) -> Option<Stepped> {
        let (mut functions, mut numbered) = (Vec::new(), vec![run]);
        for (id, (_, function)) in (0..).map(FunctionId).zip(&module.functions) {
            let bound =
                self.timing.function(function, &self.bounds).filter(|&bound| bound <= self.grain() && id != run);
            functions.push(match bound {
                Some(_) => function.clone(),
                None if id == run => self.cut(id, 0, function.clone())?,
                None => self.cut(*numbered.push_mut(id), numbered.len() - 1, function.clone())?,
            });
            self.bounds.push(bound);
        }
        let step = self.step(&module.functions[run.0].1, &numbered, offset);
        Some(Stepped { functions, step, progress_size: self.frames[&run].end })
    }

    /// `numbered` has the divided functions, of which `run` is the first.
    fn step(&self, run: &Function, numbered: &[FunctionId], offset: usize) -> Function {
        let mut b = Builder::default();
        let parameter = |&(name, ty): &(&'static str, Type)| b.parameter(name, ty).get();
        let arguments = Vec::from_iter(run.variables[..run.parameter_count].iter().map(parameter));
        let progress = b.bind("progress", arguments[Area::State.position()].at(offset));
        pass_arguments(&mut b, &progress, &self.frames[&numbered[0]], arguments);
        b.store(progress.at(BUDGET), (self.budget as i32).into());
        let position = b.variable("position", progress.at(POSITION).load(Type::I32));
        b.do_while(|b| {
            b.switch(position >> SEGMENT_BITS, numbered.len(), |b, number| {
                let arguments = vec![progress.clone(), position & ((1 << SEGMENT_BITS) - 1)];
                let next = b.call_for("next", Type::I32, Callee::Function(numbered[number]), arguments);
                b.assign(position, next);
            });
            position.get().differs_from(IDLE) & Expr::from(0).at_most(progress.at(BUDGET).load(Type::I32))
        });
        b.store(progress.at(POSITION), position.get());
        b.finish(Some(position.get().equals(IDLE).select(progress.at(STATUS).load(Type::I32), BUSY)))
    }

    /// Turns a function into one that takes the progress and a segment's number, and returns the next position.
    fn cut(&mut self, id: FunctionId, number: usize, mut function: Function) -> Option<Function> {
        let mut b = Builder::default();
        let (progress, index) = (b.parameter("progress", Type::POINTER), b.parameter("segment", Type::I32));
        let parameters = b.adopt(&mut function);
        let mut slots = Slots { progress: progress.get(), end: HEADER_BYTES, pointer_bytes: self.timing.pointer_bytes };
        self.prepare(&mut function.body, &mut |callee| slots.end = slots.end.max(callee.end));
        slots.take_over_stack(&mut function.body);
        let store_result = |value| Stmt::Store { address: progress.at(STATUS), value, align: 4, mask: None };
        function.body.extend(function.result.map(store_result));

        let segments = segments::cut(function.body, self.timing, &self.bounds, self.grain());
        let usages = Vec::from_iter(segments.iter().map(|segment| Usage::of(segment, progress)));
        let lasting = BTreeSet::from_iter(usages.iter().flat_map(|usage| &usage.read_first));
        let places = HashMap::from_iter(lasting.into_iter().map(|&var| (var, slots.take(var.ty, 1))));
        let (caller, entry) = (slots.take(Type::I32, 1), number << SEGMENT_BITS);
        let parameters = parameters.iter().map(|var| places.get(var).copied()).collect();
        self.frames.insert(id, Frame { entry, parameters, caller, end: slots.end });

        let next = b.variable("next", index + entry);
        let writer = Writer { divider: self, frame: &self.frames[&id], progress: progress.get(), places, next };
        let mut fits = segments.len() <= 1 << SEGMENT_BITS;
        b.switch(index.get(), segments.len(), |b, at| fits &= writer.segment(b, at, &segments[at], &usages[at]));
        fits.then(|| b.finish(Some(next.get())))
    }

    /// Visits the frame of each divided function that is called. Also removes the debugger's scopes, since they find
    /// their tensors through the old parameters.
    fn prepare(&self, block: &mut Vec<Stmt>, visit: &mut impl FnMut(&Frame)) {
        for mut statement in std::mem::take(block) {
            statement.blocks_mut().into_iter().for_each(|inner| self.prepare(inner, visit));
            if let Stmt::Call { callee: Callee::Function(id), .. } = &statement {
                self.frames.get(id).into_iter().for_each(&mut *visit);
            }
            match statement {
                Stmt::Scope(_, body) => block.extend(body),
                other => block.push(other),
            }
        }
    }
}

/// Hands out places in the progress.
struct Slots {
    progress: Expr,
    end: usize,
    pointer_bytes: usize,
}

impl Slots {
    fn take(&mut self, ty: Type, count: usize) -> usize {
        let lane_bytes = if ty.scalar == Scalar::Pointer { self.pointer_bytes } else { ty.lane_alignment() };
        let end = (self.end + lane_bytes * ty.lanes * count).next_multiple_of(self.pointer_bytes);
        std::mem::replace(&mut self.end, end)
    }

    /// Moves what a function reserves on the stack into the progress.
    fn take_over_stack(&mut self, block: &mut [Stmt]) {
        for statement in block {
            if let Stmt::Reserve { var, ty, count } = *statement {
                let offset = self.take(ty, count);
                *statement = Stmt::Assign(var, self.progress.at(offset));
            }
            statement.blocks_mut().into_iter().for_each(|inner| self.take_over_stack(inner));
        }
    }
}

/// A boolean is kept as a byte.
fn save(b: &mut Builder, place: Expr, value: Expr) {
    let value = if value.ty().scalar == Scalar::Bool { value.unsigned_to(Type::I8) } else { value };
    b.store_aligned(place, value, 4);
}

fn restored(place: &Expr, ty: Type) -> Expr {
    match ty.scalar {
        Scalar::Bool => place.load_aligned(Type::I8.with_lanes(ty.lanes), 4).differs_from(0),
        _ => place.load_aligned(ty, 4),
    }
}

fn pass_arguments(b: &mut Builder, progress: &Expr, callee: &Frame, arguments: Vec<Expr>) {
    for (place, argument) in callee.parameters.iter().zip(arguments) {
        place.inspect(|&place| save(b, progress.at(place), argument));
    }
}

/// Emits the segments of one function.
struct Writer<'a> {
    divider: &'a Divider<'a>,
    frame: &'a Frame,
    progress: Expr,
    /// The place of each variable that some segment needs from another.
    places: HashMap<Var, usize>,
    /// It holds the segment's own position until the segment has run.
    next: Var,
}

impl Writer<'_> {
    /// Emits a segment, which runs if the budget allows. Returns whether a whole step's budget does.
    fn segment(&self, b: &mut Builder, at: usize, segment: &Segment, usage: &Usage) -> bool {
        let kept =
            |vars: &BTreeSet<Var>| Vec::from_iter(vars.iter().copied().filter(|var| self.places.contains_key(var)));
        let (loaded, stored) = (kept(&usage.needed()), kept(&usage.written));
        let timing = self.divider.timing;
        let pass = segment.cycles + timing.exit(&segment.exit);
        let cycles = pass + timing.segment_overhead(loaded.iter().chain(&stored).map(|var| var.ty));
        if cycles > self.divider.budget {
            return false;
        }
        let budget = self.progress.at(BUDGET);
        let left = b.variable("budget", budget.load(Type::I32) - cycles as usize);
        b.store(budget.clone(), left.get());
        b.when(Expr::from(0).at_most(left), |b| {
            loaded.iter().for_each(|var| b.assign(*var, restored(&self.progress.at(self.places[var]), var.ty)));
            match &segment.exit {
                // A loop that is one segment makes as many passes as the budget allows.
                Exit::Branch(condition, targets) if targets[0] == at => {
                    let again = b.declare("again", Type::BOOL);
                    b.do_while(|b| {
                        b.extend(segment.body.clone());
                        b.assign(again, condition);
                        b.assign(left, left - pass as usize);
                        again.get() & Expr::from(0).at_most(left)
                    });
                    b.store(budget, left + pass as usize);
                    self.leave(b, &Exit::Branch(again.get(), *targets));
                }
                exit => {
                    b.extend(segment.body.clone());
                    self.leave(b, exit);
                }
            }
            stored.iter().for_each(|var| save(b, self.progress.at(self.places[var]), var.get()));
        });
        true
    }

    fn leave(&self, b: &mut Builder, exit: &Exit) {
        let position = |segment: usize| Expr::from(self.frame.entry + segment);
        match exit {
            Exit::Jump(target) => b.assign(self.next, position(*target)),
            Exit::Branch(condition, [then, otherwise]) => {
                b.assign(self.next, condition.select(position(*then), position(*otherwise)));
            }
            Exit::Switch(index, targets) => {
                b.switch(index.clone(), targets.len(), |b, case| b.assign(self.next, position(targets[case])));
            }
            Exit::Call { callee, arguments, then } => {
                let frame = &self.divider.frames[callee];
                pass_arguments(b, &self.progress, frame, arguments.clone());
                b.store(self.progress.at(frame.caller), position(*then));
                b.assign(self.next, frame.entry);
            }
            Exit::Return if self.frame.entry == 0 => b.assign(self.next, IDLE),
            Exit::Return => b.assign(self.next, self.progress.at(self.frame.caller).load(Type::I32)),
        }
    }
}
