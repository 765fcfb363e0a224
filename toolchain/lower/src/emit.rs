//! Writes a plan as a module: a function for each distinct kernel, and `run`, which calls them.

use tinsmith_loops::{Builder, Callee, ConstantId, Expr, FunctionId, Module, Type};

use crate::isa::Machine;
use crate::kernels::{Direction, Frame, mover};
use crate::library::Library;
use crate::plan::{Plan, Step};
use crate::{Layer, Options};

/// A stage with more steps than this runs from a table.
const MAX_STRAIGHT_STEPS: usize = 6;

/// What the hooks are told in place of a layer's index.
const MOVE: isize = -1;

/// How an argument is made from a number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Arena,
    Constant(ConstantId),
    Number,
}

/// What every call of one layer, or every move in one direction, has in common.
#[derive(Clone, PartialEq, Eq)]
struct Site {
    function: FunctionId,
    /// The arguments that change from call to call, then those that do not.
    varying: Vec<Base>,
    fixed: Vec<(Base, isize)>,
    /// The argument of the hooks, if there are any.
    hook: Option<isize>,
}

impl Site {
    fn call(&self, b: &mut Builder, arena: &Expr, numbers: impl Iterator<Item = Expr>) {
        let fixed = self.fixed.iter().map(|&(base, number)| (base, number.into()));
        let arguments = self.varying.iter().copied().zip(numbers).chain(fixed).map(|(base, number)| match base {
            Base::Arena => arena.at(number),
            Base::Constant(id) => Expr::from(id).at(number),
            Base::Number => number,
        });
        self.call_hook(b, "before_layer");
        b.call(Callee::Function(self.function), arguments.collect());
        self.call_hook(b, "after_layer");
    }

    fn call_hook(&self, b: &mut Builder, name: &'static str) {
        if let Some(layer) = self.hook {
            b.call(Callee::External(name), vec![layer.into()]);
        }
    }

    fn symbols(&self, module: &Module) -> Vec<String> {
        let constants =
            self.varying.iter().chain(self.fixed.iter().map(|(base, _)| base)).filter_map(|base| match base {
                Base::Constant(id) => Some(&module.constants[id.0].name),
                Base::Arena | Base::Number => None,
            });
        let names = constants.chain([&module.functions[self.function.0].0]);
        names.map(|name| format!("{}_{name}", module.name)).collect()
    }
}

struct Emitter<'a> {
    machine: &'a Machine,
    plan: &'a Plan<'a>,
    library: Library,
    hooks: bool,
}

pub fn module(options: &Options, machine: &Machine, plan: &Plan) -> (Module, Vec<Layer>) {
    let library = Library::new(&options.name, plan.network.align);
    let mut emitter = Emitter { machine, plan, library, hooks: options.hooks };
    let sites: Vec<Site> = (0..plan.network.layers.len()).map(|layer| emitter.layer(layer)).collect();

    let mut b = Builder::default();
    let arena = b.parameter("arena", Type::POINTER).get();
    b.parameter("state", Type::POINTER);
    for stage in &plan.stages {
        let calls: Vec<(Site, Vec<isize>)> = stage.iter().map(|step| emitter.step(&sites, step)).collect();
        if calls.len() > MAX_STRAIGHT_STEPS {
            emitter.run_from_table(&mut b, &arena, &calls);
        } else {
            calls
                .iter()
                .for_each(|(site, numbers)| site.call(&mut b, &arena, numbers.iter().map(|&number| number.into())));
        }
    }
    emitter.library.export("run", b.finish(Some(0.into())));

    let mut b = Builder::default();
    b.parameter("state", Type::POINTER);
    emitter.library.export("reset", b.finish(None));
    let module = emitter.library.finish();
    let layers = describe_layers(plan, &sites, &module);
    (module, layers)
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
    fn is_stepped(&self, layer: usize) -> bool {
        self.plan.steppings[layer].variant.step_rows < self.plan.network.layers[layer].footprint.rows
    }

    fn layer(&mut self, index: usize) -> Site {
        let network = self.plan.network;
        let (layer, stepping) = (&network.layers[index], self.plan.steppings[index]);
        let machine = &*layer.machine;
        let (mut b, mut varying, mut fixed) = (Builder::default(), Vec::new(), Vec::new());

        let mut inputs = Vec::new();
        for input in &layer.inputs {
            let constant = network.tensors[input.tensor.0].constant.as_ref();
            let with_slack = constant.map(|bytes| [bytes, &vec![0; machine.profile.over_read][..]].concat());
            varying
                .push(with_slack.map_or(Base::Arena, |bytes| Base::Constant(self.library.constant("tensor", bytes))));
            inputs.push(b.parameter("input", Type::POINTER));
        }
        varying.push(Base::Arena);
        let output = b.parameter("output", Type::POINTER);
        let (first_row, row_count) = if self.is_stepped(index) {
            varying.extend([Base::Number; 2]);
            (b.parameter("first_row", Type::I32).get(), b.parameter("row_count", Type::I32).get())
        } else {
            (0.into(), layer.footprint.rows.into())
        };

        // LLVM drops either parameter where the kernel has no use for it.
        let constants = layer.kernel.constants(stepping.variant);
        let base = if constants.is_empty() {
            Base::Arena
        } else {
            Base::Constant(self.library.constant("weights", constants))
        };
        fixed.extend([(base, 0), (Base::Arena, stepping.scratch_offset.cast_signed())]);
        let (constants, scratch) =
            (b.parameter("constants", Type::POINTER).get(), b.parameter("scratch", Type::POINTER).get());

        let library = &mut self.library;
        let variant = stepping.variant;
        layer.kernel.emit(
            &mut b,
            &mut Frame { machine, library, variant, inputs, output, scratch, constants, first_row, row_count },
        );
        let function = self.library.function(&format!("{}_{index}", layer.kernel.kind()), b.finish(None));
        Site { function, varying, fixed, hook: self.hooks.then_some(index.cast_signed()) }
    }

    /// A step's site, and its varying numbers.
    fn step(&mut self, sites: &[Site], step: &Step) -> (Site, Vec<isize>) {
        match step {
            Step::Move { to, from, len } => {
                let (name, direction) =
                    if to < from { ("move_down", Direction::Down) } else { ("move_up", Direction::Up) };
                let function = self.library.function(name, mover(self.machine, direction));
                let varying = vec![Base::Arena, Base::Arena, Base::Number];
                let site = Site { function, varying, fixed: Vec::new(), hook: self.hooks.then_some(MOVE) };
                (site, [to, from, len].map(|number| number.cast_signed()).to_vec())
            }
            Step::Run { call, inputs, output } => {
                let footprint = &self.plan.network.layers[call.layer].footprint;
                let windows = inputs
                    .iter()
                    .zip(&footprint.inputs)
                    .map(|(at, reads)| at + reads.origin(call.image, call.rows.start));
                let mut numbers: Vec<isize> = windows.collect();
                numbers.push(output + footprint.written(call.image, &call.rows).start.cast_signed());
                if self.is_stepped(call.layer) {
                    numbers.extend([call.rows.start, call.rows.len()].map(usize::cast_signed));
                }
                (sites[call.layer].clone(), numbers)
            }
        }
    }

    /// Each record of the table is a site's index and its numbers.
    fn run_from_table(&mut self, b: &mut Builder, arena: &Expr, calls: &[(Site, Vec<isize>)]) {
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
                sites[index].call(b, arena, (1..).map(read));
                b.advance(record, (1 + sites[index].varying.len()) * field.bytes());
            });
            record.get().differs_from(end)
        });
    }
}
