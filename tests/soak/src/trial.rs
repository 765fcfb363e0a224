//! Compares the outputs from each [`Way`] with the interpreter's outputs for the original graph.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use tinsmith::{Bundle, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::{Graph, Tensor};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::mismatch;
use tinsmith_testkit::windows::slid;

use crate::case::Case;
use crate::planted::{Change, changed};
use crate::unix::guarded::Edge;
use crate::way::{HOST, PASSES, Way};
use crate::{Result, host};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// The library does not fit the board's memory.
    TooLarge,
}

/// The outputs of the samples before the first that fails, and the status of that sample, or 0 if none fails.
#[derive(Debug, Default)]
pub struct Results<T> {
    pub outputs: Vec<Vec<T>>,
    pub status: i32,
}

pub fn interpret(graph: &Graph, samples: &[Vec<Tensor>]) -> Result<Results<Tensor>> {
    let (mut interpreter, mut outputs) = (Interpreter::new(graph), Vec::new());
    for sample in samples {
        match interpreter.run(sample) {
            Ok(results) => outputs.push(results),
            Err(tinsmith_reference::Error::Fault { fault, .. }) => {
                return Ok(Results { outputs, status: fault.status() });
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Results { outputs, status: 0 })
}

/// Checks the interpreter itself, against another runtime's outputs.
pub fn recording(case: &Case, recorded: &[Vec<Tensor>]) -> Result<Verdict> {
    let found = as_bytes(interpret(&case.graph, &case.samples)?);
    compare(&found, &Results { outputs: recorded.to_vec(), status: 0 }, case.tolerance).map(|()| Verdict::Passed)
}

pub fn all(case: &Case, ways: &[Way]) -> Result<Verdict> {
    with_fault(case, ways, None)
}

/// Compiles with a planted fault, and runs nothing.
pub fn compiles(case: &Case, ways: &[Way], fault: Change) -> Result<Verdict> {
    for way in ways {
        compile(&case.graph, &Board::find(&way.place)?, way, Some(fault))?;
    }
    Ok(Verdict::Passed)
}

pub fn with_fault(case: &Case, ways: &[Way], fault: Option<Change>) -> Result<Verdict> {
    let mut trials = HashMap::new();
    for way in ways {
        let trial = match trials.entry(way.hop(&case.graph)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let hop = *new.key();
                new.insert(Trial::new(case, hop, fault)?)
            }
        };
        if trial.one(way)? == Verdict::TooLarge {
            return Ok(Verdict::TooLarge);
        }
    }
    Ok(Verdict::Passed)
}

struct Trial<'a> {
    case: &'a Case,
    fault: Option<Change>,
    /// The samples as the library takes them.
    samples: Vec<Vec<Tensor>>,
    expected: Results<Tensor>,
    /// Two goals often give the same bundle, which need not run twice.
    tried: HashSet<Vec<Vec<u8>>>,
}

impl<'a> Trial<'a> {
    fn new(case: &'a Case, hop: Option<usize>, fault: Option<Change>) -> Result<Self> {
        // Shrinking may leave no sample to make a stream of.
        let (samples, windows) = match hop.filter(|_| !case.samples.is_empty()) {
            Some(hop) => slid(&case.graph, &case.samples, hop),
            None => (case.samples.clone(), case.samples.clone()),
        };
        Ok(Self { case, fault, samples, expected: interpret(&case.graph, &windows)?, tried: HashSet::new() })
    }

    fn one(&mut self, way: &Way) -> Result<Verdict> {
        let (Case { graph, tolerance, .. }, samples) = (self.case, &self.samples);
        let check = |found: Results<Vec<u8>>| compare(&found, &self.expected, *tolerance);
        if way.place == PASSES {
            check(as_bytes(interpret(&tinsmith_optimize::optimize(graph.clone()), samples)?))?;
            return Ok(Verdict::Passed);
        }
        let board = Board::find(&way.place)?;
        let Some(bundle) = compile(graph, &board, way, self.fault)? else { return Ok(Verdict::TooLarge) };
        let contents = internal::contents(&bundle);
        let weights = contents.weights.iter().map(|weights| weights.file.clone());
        if !self.tried.insert([contents.archive(), contents.header().into()].into_iter().chain(weights).collect()) {
            return Ok(Verdict::Passed);
        }
        if way.place == HOST {
            Edge::BOTH.into_iter().try_for_each(|edge| check(host::run(&bundle, samples, edge)?))?;
        } else {
            check(emulate(&bundle, &board, way, samples)?)?;
        }
        Ok(Verdict::Passed)
    }
}

/// Gives `None` if the library does not fit the board.
fn compile(graph: &Graph, board: &Board, way: &Way, fault: Option<Change>) -> Result<Option<Bundle>> {
    let faulty = if let Some(Change::Graph(change)) = fault { changed(graph, change) } else { None };
    let model = internal::model_from_graph(faulty.unwrap_or_else(|| graph.clone()));
    let (target, mut options) = internal::configure(board, way.options(graph))?;
    let target = internal::retuned(target, way.instruction_cache, way.pipeline())?;
    while let Some(least) =
        options.max_step.and_then(|_| internal::least_step(&tinsmith::compile(&model, &target, &options).err()?))
    {
        options.max_step = Some(least);
    }
    let fitted = |options: &_| match tinsmith::compile(&model, &target, options) {
        Err(error) if internal::is_over_limit(&error) || internal::least_step(&error).is_some() => Ok(None),
        Ok(bundle) if let Some(Change::Lowered(change)) = fault => {
            internal::compile_changed(&model, &target, &bundle, |lowered| change(lowered, graph)).map(Some)
        }
        other => other.map(internal::image_or_library).map(Some),
    };
    let loose = fitted(&options)?;
    let Some(bundle) = loose.as_ref().filter(|_| way.squeeze) else { return Ok(loose) };
    options.ram_limit = Some(bundle.ram_size() * 3 / 4);
    Ok(fitted(&options)?.or(loose))
}

fn emulate(bundle: &Bundle, board: &Board, way: &Way, samples: &[Vec<Tensor>]) -> Result<Results<Vec<u8>>> {
    let vectors = way.vector_bits.map(|bits| ["-global".to_owned(), format!("riscv-cpu.vlen={bits}")]);
    let options = RunOptions { qemu_arguments: vectors.into_iter().flatten().collect(), ..RunOptions::default() };
    let joined = |sample: &Vec<Tensor>| sample.iter().flat_map(|input| input.data.iter().copied()).collect();
    let (mut firmware, samples) = (internal::link(bundle, board)?, Vec::from_iter(samples.iter().map(joined)));
    let (outcomes, status) = match firmware.run(&samples, &options) {
        Err(tinsmith_board::Error::Status { sample, status }) => (firmware.run(&samples[..sample], &options)?, status),
        other => (other?, 0),
    };
    // The model of a core knows only its own length of vector.
    if let Some(bound) = internal::contents(bundle).max_step.filter(|_| way.vector_bits.is_none())
        && let Some(cycles) = internal::longest_step(bundle, board.clone(), &samples)?.filter(|&cycles| cycles > bound)
    {
        return Err(format!("a step took {cycles} cycles, but the bound is {bound}").into());
    }
    let bound = internal::contents(bundle).memory.stack_size;
    match outcomes.iter().find(|outcome| outcome.stack_used > bound) {
        Some(outcome) => Err(format!("it used {} bytes of stack, but the bound is {bound}", outcome.stack_used).into()),
        None => Ok(Results { outputs: outcomes.into_iter().map(|outcome| outcome.outputs).collect(), status }),
    }
}

fn as_bytes(Results { outputs, status }: Results<Tensor>) -> Results<Vec<u8>> {
    let bytes = |outputs: Vec<Tensor>| outputs.iter().map(|output| output.data.to_vec()).collect();
    Results { outputs: outputs.into_iter().map(bytes).collect(), status }
}

fn compare(found: &Results<Vec<u8>>, expected: &Results<Tensor>, tolerance: f32) -> Result {
    for (sample, (found, expected)) in found.outputs.iter().zip(&expected.outputs).enumerate() {
        assert_eq!(found.len(), expected.len(), "the count of outputs");
        for (output, (found, expected)) in found.iter().zip(expected).enumerate() {
            if let Some(difference) = mismatch(found, expected, tolerance) {
                return Err(format!("sample {sample}, output {output}: {difference}").into());
            }
        }
    }
    let [found, expected] = [(found.status, found.outputs.len()), (expected.status, expected.outputs.len())]
        .map(|(status, samples)| format!("status {status} after {samples} samples"));
    if found == expected { Ok(()) } else { Err(format!("it gave {found}, not {expected}").into()) }
}
