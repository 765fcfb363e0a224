//! Writes a plan as a module: a function for each distinct kernel, and `run`, which calls them.

use tinsmith_loops::{Builder, Callee, ConstantId, Expr, FunctionId, Module, Type};

use crate::isa::Machine;
use crate::kernels::{Context, Direction, Frame, bytes, mover};
use crate::library::Library;
use crate::network::{Home, Operand, Pointer};
use crate::plan::{Plan, Step};
use crate::{Layer, Lowering, Options};

/// A stage with more steps than this runs from a table.
const MAX_STRAIGHT_STEPS: usize = 6;

/// What the hooks are told in place of a layer's index.
const MOVE: isize = -1;

/// How an argument is made from a number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Pointer(Pointer),
    Constant(ConstantId),
    Number,
}

const ARENA: Base = Base::Pointer(Pointer::Arena);

/// What every call of one layer, or every move in one direction, has in common.
#[derive(Clone, PartialEq, Eq)]
struct Site {
    function: FunctionId,
    /// The arguments that change from call to call, then those that do not.
    varying: Vec<Base>,
    fixed: Vec<(Base, isize)>,
    /// The prefix of the hooks and their argument, if there are any.
    hook: Option<(String, isize)>,
}

impl Site {
    fn call(&self, b: &mut Builder, pointers: &[Expr], numbers: impl Iterator<Item = Expr>) {
        let fixed = self.fixed.iter().map(|&(base, number)| (base, number.into()));
        let arguments = self.varying.iter().copied().zip(numbers).chain(fixed).map(|(base, number)| match base {
            Base::Pointer(pointer) => pointers[pointer.position()].at(number),
            Base::Constant(id) => Expr::from(id).at(number),
            Base::Number => number,
        });
        self.call_hook(b, "before_layer");
        b.call(Callee::Function(self.function), arguments.collect());
        self.call_hook(b, "after_layer");
    }

    fn call_hook(&self, b: &mut Builder, name: &'static str) {
        if let Some((prefix, layer)) = &self.hook {
            b.call(Callee::External(format!("{prefix}_{name}")), vec![(*layer).into()]);
        }
    }

    fn symbols(&self, module: &Module) -> Vec<String> {
        let constants =
            self.varying.iter().chain(self.fixed.iter().map(|(base, _)| base)).filter_map(|base| match base {
                Base::Constant(id) => Some(&module.constants[id.0].name),
                Base::Pointer(_) | Base::Number => None,
            });
        let names = constants.chain([&module.functions[self.function.0].0]);
        names.map(|name| format!("{}_{name}", module.name)).collect()
    }
}

struct Emitter<'a> {
    machine: &'a Machine,
    plan: &'a Plan,
    library: &'a mut Library,
    hooks: Option<String>,
}

pub fn module(options: &Options, lowering: &Lowering, plan: &Plan) -> (Module, Vec<Layer>) {
    let (machine, mut library) = (lowering.machines.overall(), Library::new(&options.name, plan.network.align));
    let mut b = Builder::default();
    let mut pointers = ["arena", "state"].map(|name| b.parameter(name, Type::POINTER).get()).to_vec();
    let mut status = 0.into();
    if plan.network.layers.iter().any(|layer| layer.kernel.needs_context()) {
        let place = b.reserve("status", Type::I32, 1);
        b.store(place.clone(), std::mem::replace(&mut status, place.load(Type::I32)));
        pointers.push(place);
    }
    let hooks = options.hooks.then(|| options.name.clone());
    let sites = Emitter { machine, plan, library: &mut library, hooks }.run(&mut b, &pointers);
    library.export("run", b.finish(Some(status)));

    let mut b = Builder::default();
    let state = b.parameter("state", Type::POINTER);
    for (each, &offset) in lowering.graph.states.iter().zip(&lowering.state_offsets) {
        let (target, data) = (state.at(offset), &each.initial.data);
        if data.iter().all(|&byte| byte == data[0]) {
            bytes::fill(machine, &mut b, target, data[0], data.len().next_multiple_of(4), 4);
        } else {
            bytes::copy(machine, &mut b, target, library.constant("state", data.to_vec()).into(), data.len(), 4);
        }
    }
    library.export("reset", b.finish(None));
    let module = library.finish();
    let layers = describe_layers(plan, &sites, &module);
    (module, layers)
}

/// The function that runs a branch, or a part of a loop. It takes so many pointers, in the order of [`Pointer`].
pub fn region(library: &mut Library, machine: &Machine, plan: &Plan, pointers: usize) -> FunctionId {
    let mut b = Builder::default();
    let names = ["arena", "state", "status"].into_iter().chain(std::iter::repeat("cell")).take(pointers);
    let pointers: Vec<Expr> = names.map(|name| b.parameter(name, Type::POINTER).get()).collect();
    Emitter { machine, plan, library, hooks: None }.run(&mut b, &pointers);
    library.function("region", b.finish(None))
}

fn describe_layers(plan: &Plan, sites: &[Site], module: &Module) -> Vec<Layer> {
    let mut stages = vec![0; sites.len()];
    for (stage, steps) in plan.stages.iter().enumerate() {
        for step in steps {
            if let Step::Run { call, .. } = step {
                stages[call.layer] = stage;
            }
        }
    }
    let layers = plan.network.layers.iter().zip(sites).zip(stages).map(|((layer, site), stage)| Layer {
        origin: layer.origin.clone(),
        kernel: layer.kernel.kind(),
        stage,
        symbols: site.symbols(module),
    });
    layers.collect()
}

impl Emitter<'_> {
    /// Emits every call of the plan, and gives each layer's site.
    fn run(mut self, b: &mut Builder, pointers: &[Expr]) -> Vec<Site> {
        let sites: Vec<Site> = (0..self.plan.network.layers.len()).map(|layer| self.layer(layer)).collect();
        for stage in &self.plan.stages {
            let calls: Vec<(Site, Vec<isize>)> = stage.iter().map(|step| self.step(&sites, step)).collect();
            if calls.len() > MAX_STRAIGHT_STEPS {
                self.run_from_table(b, pointers, &calls);
            } else {
                calls
                    .iter()
                    .for_each(|(site, numbers)| site.call(b, pointers, numbers.iter().map(|&number| number.into())));
            }
        }
        sites
    }

    fn is_stepped(&self, layer: usize) -> bool {
        self.plan.steppings[layer].variant.step_rows < self.plan.network.layers[layer].footprint.rows
    }

    fn base(&mut self, operand: &Operand) -> Base {
        match &self.plan.network.tensors[operand.tensor.0].home {
            Home::Arena => ARENA,
            Home::Cell { pointer, .. } => Base::Pointer(*pointer),
            Home::Constant(bytes) => Base::Constant(
                self.library.constant("tensor", [bytes, &vec![0; self.machine.profile.over_read][..]].concat()),
            ),
        }
    }

    fn layer(&mut self, index: usize) -> Site {
        let network = &self.plan.network;
        let (layer, stepping) = (&network.layers[index], self.plan.steppings[index]);
        let machine = &*layer.machine;
        let (mut b, mut varying, mut fixed) = (Builder::default(), Vec::new(), Vec::new());

        let mut inputs = Vec::new();
        for input in &layer.inputs {
            varying.push(self.base(input));
            inputs.push(b.parameter("input", Type::POINTER));
        }
        varying.push(self.base(&layer.output));
        let output = b.parameter("output", Type::POINTER);
        let (first_row, row_count) = if self.is_stepped(index) {
            varying.extend([Base::Number; 2]);
            (b.parameter("first_row", Type::I32).get(), b.parameter("row_count", Type::I32).get())
        } else {
            (0.into(), layer.footprint.rows.into())
        };

        // LLVM drops either parameter where the kernel has no use for it.
        let constants = layer.kernel.constants(stepping.variant);
        let base =
            if constants.is_empty() { ARENA } else { Base::Constant(self.library.constant("weights", constants)) };
        fixed.extend([(base, 0), (ARENA, stepping.scratch_offset.cast_signed())]);
        let (constants, scratch) =
            (b.parameter("constants", Type::POINTER).get(), b.parameter("scratch", Type::POINTER).get());

        let context = layer.kernel.needs_context().then(|| {
            fixed.extend([Pointer::State, Pointer::Status].map(|pointer| (Base::Pointer(pointer), 0)));
            Context {
                state: b.parameter("state", Type::POINTER).get(),
                status: b.parameter("status", Type::POINTER).get(),
            }
        });

        let library = &mut *self.library;
        let variant = stepping.variant;
        layer.kernel.emit(
            &mut b,
            &mut Frame { machine, library, variant, inputs, output, scratch, constants, first_row, row_count, context },
        );
        let function = self.library.function(&format!("{}_{index}", layer.kernel.kind()), b.finish(None));
        Site { function, varying, fixed, hook: self.hooks.clone().zip(Some(index.cast_signed())) }
    }

    /// A step's site, and its varying numbers.
    fn step(&mut self, sites: &[Site], step: &Step) -> (Site, Vec<isize>) {
        match step {
            Step::Move { to, from, len } => {
                let (name, direction) =
                    if to < from { ("move_down", Direction::Down) } else { ("move_up", Direction::Up) };
                let function = self.library.function(name, mover(self.machine, direction));
                let varying = vec![ARENA, ARENA, Base::Number];
                let site = Site { function, varying, fixed: Vec::new(), hook: self.hooks.clone().zip(Some(MOVE)) };
                (site, [to, from, len].map(|number| number.cast_signed()).to_vec())
            }
            Step::Run { call, inputs, output } => {
                let (network, layer) = (&self.plan.network, &self.plan.network.layers[call.layer]);
                let footprint = &layer.footprint;
                let windows = inputs
                    .iter()
                    .zip(&footprint.inputs)
                    .map(|(at, reads)| at + reads.origin(call.image, call.rows.start));
                let mut numbers: Vec<isize> = windows.collect();
                numbers.push(output + footprint.written(call.image, &call.rows).start.cast_signed());
                for (number, operand) in numbers.iter_mut().zip(layer.inputs.iter().chain([&layer.output])) {
                    if let Home::Cell { offset, .. } = network.tensors[operand.tensor.0].home {
                        *number += offset.cast_signed();
                    }
                }
                if self.is_stepped(call.layer) {
                    numbers.extend([call.rows.start, call.rows.len()].map(usize::cast_signed));
                }
                (sites[call.layer].clone(), numbers)
            }
        }
    }

    /// Each record of the table is a site's index and its numbers.
    fn run_from_table(&mut self, b: &mut Builder, pointers: &[Expr], calls: &[(Site, Vec<isize>)]) {
        let (mut sites, mut table): (Vec<&Site>, Vec<isize>) = (Vec::new(), Vec::new());
        for (site, numbers) in calls {
            if !sites.contains(&site) {
                sites.push(site);
            }
            table.extend(sites.iter().position(|known| *known == site).map(usize::cast_signed));
            table.extend(numbers);
        }
        let field = if table.iter().all(|&number| i16::try_from(number).is_ok()) { Type::I16 } else { Type::I32 };
        let bytes: Vec<u8> =
            table.iter().flat_map(|number| number.to_le_bytes().into_iter().take(field.bytes())).collect();
        let len = bytes.len();

        let record = b.variable("record", self.library.constant("schedule", bytes));
        let read = |index: usize| record.at(index * field.bytes()).load(field).to(Type::I32);
        let end = b.bind("end", record.at(len));
        b.do_while(|b| {
            b.switch(read(0), sites.len(), |b, index| {
                sites[index].call(b, pointers, (1..).map(read));
                b.advance(record, (1 + sites[index].varying.len()) * field.bytes());
            });
            record.get().differs_from(end)
        });
    }
}
