//! Completes a library with its entry points. One function does the work, and the others pass their arguments on to it.

use tinsmith_loops::{Builder, Callee, Expr, Function, FunctionId, Type};
use tinsmith_target::{Area, BUSY, Core, Entry, Interface, reader_symbol};

use super::{parameters, run_layers};
use crate::isa::Machine;
use crate::kernels::{Feed, bytes};
use crate::library::Library;
use crate::plan::Plan;
use crate::steps::{self, Timing};
use crate::{Error, Lowered, Lowering, Memory, Options, weights};

/// A state's initial value is stored as one period of it, if it has at least this many.
const MIN_PERIODS: usize = 3;

pub fn library(options: &Options, core: &Core, lowering: &Lowering, plan: &Plan) -> Result<Lowered, Error> {
    let (machine, align) = (lowering.machines.overall(), plan.network.align);
    let interface = Interface {
        has_external_weights: options.external_weights,
        has_fast_area: plan.memory.fast.is_some(),
        has_steps: options.max_step.is_some(),
    };
    let is_used = |area: &Area| match area {
        Area::Arena | Area::State => true,
        Area::Fast => interface.has_fast_area,
        Area::Weights => interface.has_external_weights,
        Area::User => !options.fed_inputs.is_empty(),
    };
    let areas = Vec::from_iter(Area::ALL.into_iter().filter(is_used));

    let mut library = Library::new(&options.name, align, options.external_weights);
    let (mut run, layers) = run_layers(options, machine, plan, &mut library, &areas);
    let (mut state_size, progress) = (lowering.state_size, lowering.state_size.next_multiple_of(align));
    if let Some(max_step) = options.max_step {
        let allowance = |&input: &usize| {
            let feed = Feed::new(input, &lowering.graph[lowering.graph.body.inputs[input]].ty, options.max_step);
            (reader_symbol(&options.name, input), feed.allowance())
        };
        let timing = Timing::new(core, machine, options.fed_inputs.iter().map(allowance).collect());
        let whole = library.function("layers", run);
        let stepped = steps::divide(library.module(), whole, &timing, max_step, progress)?;
        library.replace_functions(stepped.functions);
        (run, state_size) = (stepped.step, progress + stepped.progress_size);
    }
    let file = library.take_weights_file();
    if let Some(file) = &file {
        run = weights::checked_entry(library.function("run_layers", run), &areas, file, align, machine.pointer_bytes);
    }
    export_runs(&mut library, interface, run, &areas, machine.pointer_bytes);
    let reset = reset(lowering, &mut library, options.max_step.map(|_| progress));
    library.export(Entry::Reset, reset);

    let mut module = library.finish();
    if let Some(scheduler) = &machine.scheduler {
        module.functions.iter_mut().for_each(|(_, function)| scheduler.function(function));
    }
    Ok(Lowered { module, interface, memory: Memory { state_size, ..plan.memory.clone() }, layers, weights: file })
}

/// Exports every entry point but `reset`. `run` takes these areas, and does one step if the library has steps.
fn export_runs(library: &mut Library, interface: Interface, run: Function, areas: &[Area], pointer_bytes: usize) {
    let direct = interface.run();
    let is_direct = !interface.has_steps && direct.areas() == Some(areas);
    let run = if is_direct { library.export(direct, run) } else { library.function("run_areas", run) };
    let mut run_in = unpacking(run, areas, pointer_bytes);
    if interface.has_steps {
        run_in = repeating(library.export(Entry::Step, run_in));
    }
    let run_in = library.export(Entry::RunIn, run_in);
    if let Some(own) = direct.areas().filter(|_| !is_direct) {
        library.export(direct, packing(run_in, own, pointer_bytes));
    }
}

fn returning(mut b: Builder, callee: FunctionId, arguments: Vec<Expr>) -> Function {
    let status = b.call_for("status", Type::I32, Callee::Function(callee), arguments);
    b.finish(Some(status))
}

/// A function of a `struct tinsmith_memory`, which calls one of these areas.
fn unpacking(callee: FunctionId, areas: &[Area], pointer_bytes: usize) -> Function {
    let mut b = Builder::default();
    let memory = b.parameter("memory", Type::POINTER);
    let field = |area: &Area| memory.at(area.position() * pointer_bytes).load(Type::POINTER);
    returning(b, callee, areas.iter().map(field).collect())
}

/// A function of these areas, which calls one of a `struct tinsmith_memory`. Its other fields are null.
fn packing(callee: FunctionId, areas: &[Area], pointer_bytes: usize) -> Function {
    let mut b = Builder::default();
    let (given, memory) = (parameters(&mut b, areas), b.reserve("memory", Type::POINTER, Area::ALL.len()));
    for area in Area::ALL {
        let null = Expr::int(if pointer_bytes == 4 { Type::I32 } else { Type::I64 }, 0);
        let value = areas.iter().position(|&each| each == area).map_or(null, |at| given[at].clone());
        b.store(memory.at(area.position() * pointer_bytes), value);
    }
    returning(b, callee, vec![memory])
}

/// A function that calls `step` until the run is over.
fn repeating(step: FunctionId) -> Function {
    let mut b = Builder::default();
    let (memory, status) = (b.parameter("memory", Type::POINTER).get(), b.declare("status", Type::I32));
    b.do_while(|b| {
        let result = b.call_for("result", Type::I32, Callee::Function(step), vec![memory]);
        b.assign(status, result);
        status.get().equals(BUSY)
    });
    b.finish(Some(status.get()))
}

/// `progress` is the offset in the state of the steps' progress, if there are steps.
fn reset(lowering: &Lowering, library: &mut Library, progress: Option<usize>) -> Function {
    let mut b = Builder::default();
    let state = parameters(&mut b, &[Area::State]).remove(0);
    for (each, &offset) in lowering.graph.states.iter().zip(&lowering.state_offsets) {
        initialise(lowering.machines.overall(), library, &mut b, state.at(offset), &each.initial.data);
    }
    progress.inspect(|&offset| steps::abandon(&mut b, &state.at(offset)));
    b.finish(None)
}

fn initialise(machine: &Machine, library: &mut Library, b: &mut Builder, target: Expr, data: &[u8]) {
    if data.iter().all(|&byte| byte == data[0]) {
        return bytes::fill(machine, b, target, data[0], data.len().next_multiple_of(4), 4);
    }
    let is_period = |&len: &usize| data.len().is_multiple_of(len) && data[len..] == data[..data.len() - len];
    let len = (1..=data.len() / MIN_PERIODS).find(is_period).unwrap_or(data.len());
    let (target, source) = (b.variable("to", target), library.constant("state", data[..len].to_vec()));
    let align = if len == data.len() { 4 } else { bytes::alignment([len]) };
    b.sweep(target, len, data.len() / len, |b| {
        bytes::copy(machine, b, target.get(), source.into(), len, align);
        b.advance(target, len);
    });
}
