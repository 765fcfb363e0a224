//! Writes a plan as a module: a function for each distinct kernel, and `run`, which calls them.

mod entries;
mod literals;
mod observe;
mod site;

use std::mem;
use std::rc::Rc;

use tinsmith_loops::{Builder, Callee, Expr, Function, Type};
use tinsmith_target::Area;

pub use self::entries::library;
use self::literals::Code;
use self::site::{ARENA, Base, Body, Site};
use crate::accesses::{self, Accesses};
use crate::isa::Machine;
use crate::kernels::{Context, Direction, Feed, Frame, mover};
use crate::library::{Library, Weights};
use crate::network::{Home, Layer, Operand, Pointer};
use crate::plan::{Plan, Step};
use crate::{HookedSteps, LayerInfo, Options};

/// The argument that the hooks get for a move, in place of a layer's number.
const MOVE: isize = -1;

/// LLVM's compile time is quadratic in a function's calls, so a plan with more stages is split into several functions.
const MAX_STAGES: usize = 2048;
const STAGES_IN_A_PART: usize = 256;

/// With this many layers of at most so many cycles, a plan has much code for little work, and those layers share theirs.
const MANY_SHORT_LAYERS: usize = 48;
const SHORT_LAYER_CYCLES: f64 = 32_000.0;

/// In a region, a layer of at most these cycles is inlined. Small code inlines only what is no larger than its call.
const INLINED_CYCLES: f64 = 100.0;
const COMPACT_INLINED_CYCLES: f64 = 10.0;

/// A layer's code and the bases of its arguments, before the code has its place in the module.
struct Draft {
    code: Code,
    varying: Vec<Base>,
    fixed: Vec<(Base, isize)>,
}

struct Emitter<'a> {
    machine: &'a Machine,
    plan: &'a Plan,
    library: &'a mut Library,
    /// This is `None` in a region, because a debugger and the probes see a whole region as one layer.
    options: Option<&'a Options>,
    /// The areas that are the function's parameters, from which a debugger finds tensors.
    areas: &'a [Area],
    /// The hooks, if they reach this plan's depth.
    hooks: Option<Hooks>,
    /// The number of the plan's first layer.
    first_number: usize,
    regions: Regions,
}

#[derive(Clone)]
struct Hooks {
    prefix: String,
    /// How many more levels of branches and loops they reach into.
    depth: usize,
}

/// Emits the regions of branches and loops, and numbers and collects their layers.
#[derive(Default)]
pub struct Regions {
    /// The hooks, if they reach the regions' depth.
    hooks: Option<Hooks>,
    next_number: usize,
    /// The layers inside the branch or the loop that is being emitted.
    layers: Vec<LayerInfo>,
}

impl Regions {
    /// Builds the function that runs one region, for its layer to inline. It takes `pointers` parameters, in the order of [`Pointer`].
    pub fn emit(&mut self, library: &mut Library, machine: &Machine, plan: &Plan, pointers: usize) -> Function {
        let mut b = Builder::default();
        let pointers = pointer_parameters(&mut b, pointers);
        let (hooks, first_number) = (self.hooks.clone(), self.next_number);
        let regions = Self::after(plan, first_number, hooks.as_ref());
        let mut emitter = Emitter { machine, plan, library, options: None, areas: &[], hooks, first_number, regions };
        self.layers.extend(emitter.run(&mut b, &pointers));
        self.next_number = emitter.regions.next_number;
        b.finish(None)
    }

    /// Creates the state for the regions inside a plan whose own layers are numbered from `first_number`.
    fn after(plan: &Plan, first_number: usize, hooks: Option<&Hooks>) -> Self {
        let hooks = hooks.and_then(|hooks| Some(Hooks { depth: hooks.depth.checked_sub(1)?, ..hooks.clone() }));
        Self { hooks, next_number: first_number + plan.network.layers.len(), layers: Vec::new() }
    }
}

/// Counts each layer's loads and stores.
pub fn accesses(machine: &Machine, plan: &Plan) -> Vec<Accesses> {
    let library = &mut Library::new("", plan.network.align, false);
    let mut emitter = Emitter::new(machine, plan, library, None);
    let count = |(index, layer): (usize, &Layer)| {
        let Draft { code, varying, .. } = emitter.draft(index);
        let (inputs, footprint) = (layer.inputs.len(), &layer.footprint);
        let calls = (footprint.images * footprint.rows) as f64 / plan.steppings[index].variant.step_rows as f64;
        let by_parameter = accesses::through_parameters(emitter.library.module(), &code.function, calls);
        // The scratch follows the constants, which follow the varying parameters.
        let (output, scratch) = (by_parameter[inputs], by_parameter[varying.len() + 1]);
        Accesses { inputs: by_parameter[..inputs].to_vec(), output, scratch }
    };
    plan.network.layers.iter().enumerate().map(count).collect()
}

/// Builds the function that makes all of a plan's calls, and describes the layers. It takes a pointer to each of `areas`.
fn run_layers(
    options: &Options,
    machine: &Machine,
    plan: &Plan,
    library: &mut Library,
    areas: &[Area],
) -> (Function, Vec<LayerInfo>) {
    let mut b = Builder::default();
    let given = parameters(&mut b, areas);
    // An area that this library lacks is never read, so any address will do.
    let pointer = |area: Area| given[areas.iter().position(|&each| each == area).unwrap_or(0)].clone();
    let (mut pointers, mut status) = (Area::ALL.map(pointer).to_vec(), 0.into());
    if plan.network.layers.iter().any(|layer| layer.kernel.needs_context()) {
        let place = b.reserve("status", Type::I32, 1);
        b.store(place.clone(), mem::replace(&mut status, place.load(Type::I32)));
        pointers.push(place);
    }
    let hooks = options.hooks.map(|HookedSteps { depth }| Hooks { prefix: options.name.clone(), depth });
    let layers =
        Emitter { options: Some(options), areas, ..Emitter::new(machine, plan, library, hooks) }.run(&mut b, &pointers);
    (b.finish(Some(status)), layers)
}

/// Declares a parameter for each area.
pub fn parameters(b: &mut Builder, areas: &[Area]) -> Vec<Expr> {
    areas.iter().map(|area| b.parameter(area.name(), Type::POINTER).get()).collect()
}

fn pointer_parameters(b: &mut Builder, count: usize) -> Vec<Expr> {
    let names = Area::ALL.map(Area::name).into_iter().chain(["status"]).chain(std::iter::repeat("cell")).take(count);
    names.map(|name| b.parameter(name, Type::POINTER).get()).collect()
}

impl<'a> Emitter<'a> {
    fn new(machine: &'a Machine, plan: &'a Plan, library: &'a mut Library, hooks: Option<Hooks>) -> Self {
        let regions = Regions::after(plan, 0, hooks.as_ref());
        Self { machine, plan, library, options: None, areas: &[], hooks, first_number: 0, regions }
    }

    /// Emits every call of the plan, and describes its layers.
    fn run(&mut self, b: &mut Builder, pointers: &[Expr]) -> Vec<LayerInfo> {
        let count = self.plan.network.layers.len();
        let with_inner = |layer| (self.draft(layer), mem::take(&mut self.regions.layers));
        let (mut drafts, inner): (Vec<Draft>, Vec<_>) = (0..count).map(with_inner).unzip();
        self.share_code(&mut drafts);
        let sites = Vec::from_iter(drafts.into_iter().enumerate().map(|(index, draft)| self.site(index, draft)));
        let stages = &self.plan.stages;
        if stages.len() <= MAX_STAGES {
            self.call_stages(b, pointers, &sites, stages);
            return self.describe_layers(&sites, inner);
        }
        for stages in stages.chunks(STAGES_IN_A_PART) {
            let mut part = Builder::default();
            let own_pointers = pointer_parameters(&mut part, pointers.len());
            self.call_stages(&mut part, &own_pointers, &sites, stages);
            b.call(Callee::Function(self.library.function("stages", part.finish(None))), pointers.to_vec());
        }
        self.describe_layers(&sites, inner)
    }

    fn describe_layers(&self, sites: &[Site], inner: Vec<Vec<LayerInfo>>) -> Vec<LayerInfo> {
        let mut stages = vec![0; sites.len()];
        for (stage, steps) in self.plan.stages.iter().enumerate() {
            for step in steps {
                if let Step::Run { call, .. } = step {
                    stages[call.layer] = stage;
                }
            }
        }
        let layers = self.plan.network.layers.iter().zip(inner).enumerate().map(|(index, (layer, inner))| LayerInfo {
            origin: layer.origin.clone(),
            provenance: layer.provenance.clone(),
            number: self.first_number + index,
            macs: layer.macs,
            inner,
            kernel: layer.kernel.kind(),
            stage: stages[index],
            symbols: sites[index].symbols(self.library.module()),
            views: layer.views.clone(),
        });
        layers.collect()
    }

    fn call_stages(&mut self, b: &mut Builder, pointers: &[Expr], sites: &[Site], stages: &[Vec<Step>]) {
        let is_fed = self.options.is_some_and(|options| !options.fed_inputs.is_empty());
        let status = pointers.get(Pointer::Status.position()).filter(|_| is_fed);
        let goes_on = status.map_or(true.into(), Feed::has_not_failed);
        for stage in stages {
            let calls: Vec<(Site, Vec<isize>)> = stage.iter().flat_map(|step| self.step(sites, step)).collect();
            site::call_all(self.library, b, pointers, &calls, &goes_on);
        }
    }

    fn is_stepped(&self, layer: usize) -> bool {
        self.plan.steppings[layer].variant.step_rows < self.plan.network.layers[layer].footprint.rows
    }

    fn base(&mut self, operand: &Operand) -> Base {
        match &self.plan.network.tensors[operand.tensor.0].home {
            Home::Arena => ARENA,
            Home::Fast => Base::Pointer(Pointer::Fast),
            Home::Cell { pointer, .. } => Base::Pointer(*pointer),
            Home::Constant(bytes) => Base::Weights(
                self.library.weights("tensor", [bytes, &vec![0; self.machine.profile.over_read][..]].concat()),
            ),
        }
    }

    fn is_inlined(&self, index: usize) -> bool {
        let (layer, variant) = (&self.plan.network.layers[index], self.plan.steppings[index].variant);
        let most = if layer.machine.saves_flash() { COMPACT_INLINED_CYCLES } else { INLINED_CYCLES };
        self.options.is_none()
            && variant.cycles <= most
            && layer.footprint.calls(variant.step_rows) == 1
            && !layer.kernel.has_regions()
    }

    /// Lets short layers, if there are many, and layers of small code share functions that differ only in literals.
    fn share_code(&self, drafts: &mut [Draft]) {
        let is_short = |index: &usize| self.plan.steppings[*index].variant.cycles <= SHORT_LAYER_CYCLES;
        let has_many = (0..drafts.len()).filter(is_short).count() >= MANY_SHORT_LAYERS;
        let shares = |index: &usize| {
            let layer = &self.plan.network.layers[*index];
            let wants_to = layer.machine.saves_flash() || (has_many && is_short(index));
            wants_to && !self.is_inlined(*index) && !layer.kernel.has_regions()
        };
        let sharers = drafts.iter_mut().enumerate().filter(|(index, _)| shares(index));
        literals::share(sharers.map(|(_, draft)| &mut draft.code).collect());
    }

    fn site(&mut self, index: usize, Draft { code, varying, mut fixed }: Draft) -> Site {
        let kernel = &self.plan.network.layers[index].kernel;
        let record = match code.record.is_empty() {
            true => ARENA,
            false => Base::Weights(Weights::Embedded(self.library.words("literals", code.record))),
        };
        fixed.push((record, 0));
        let body = match self.is_inlined(index) {
            true => Body::Inlined(Rc::new(code.function)),
            false => Body::Called(self.library.function(&format!("{}_{index}", kernel.kind()), code.function)),
        };
        let hook = self.hook((self.first_number + index).cast_signed(), kernel.has_regions());
        Site { hook, ..Site::new(body, varying, fixed) }
    }

    fn draft(&mut self, index: usize) -> Draft {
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
        b.note_bound(&row_count, stepping.variant.step_rows);

        // LLVM drops either parameter where the kernel has no use for it.
        let constants = layer.kernel.constants(stepping.variant);
        let base = if constants.is_empty() { ARENA } else { Base::Weights(self.library.weights("weights", constants)) };
        fixed.extend([
            (base, 0),
            (Base::Pointer(stepping.scratch_space.pointer()), stepping.scratch_offset.cast_signed()),
        ]);
        let (constants, scratch) =
            (b.parameter("constants", Type::POINTER).get(), b.parameter("scratch", Type::POINTER).get());

        let context = layer.kernel.needs_context().then(|| {
            fixed.extend(
                [Pointer::State, Pointer::Weights, Pointer::User, Pointer::Status]
                    .map(|pointer| (Base::Pointer(pointer), 0)),
            );
            Context {
                state: b.parameter("state", Type::POINTER).get(),
                weights: b.parameter("weights", Type::POINTER).get(),
                user: b.parameter("user", Type::POINTER).get(),
                status: b.parameter("status", Type::POINTER).get(),
                regions: mem::take(&mut self.regions),
            }
        });

        b.parameter("literals", Type::POINTER);

        let library = &mut *self.library;
        let variant = stepping.variant;
        let mut frame =
            Frame { machine, library, variant, inputs, output, scratch, constants, first_row, row_count, context };
        layer.kernel.emit(&mut b, &mut frame);
        if let Some(context) = frame.context {
            self.regions = context.regions;
        }
        Draft { code: Code { function: b.finish(None), record: Vec::new() }, varying, fixed }
    }

    /// Returns the hooks' prefix and argument for a step. In a region moves have no hooks, so their time counts towards
    /// the branch or the loop around them.
    fn hook(&self, argument: isize, has_regions: bool) -> Option<(String, isize)> {
        let Hooks { prefix, depth } = self.hooks.as_ref()?;
        let is_hooked =
            if self.options.is_some() { *depth == 0 } else { argument != MOVE && (*depth == 0 || !has_regions) };
        is_hooked.then(|| (prefix.clone(), argument))
    }

    /// Returns the calls that a step consists of, each as a site and the numbers for its varying arguments.
    fn step(&mut self, sites: &[Site], step: &Step) -> Vec<(Site, Vec<isize>)> {
        match step {
            Step::Move { space, to, from, len } => {
                let (name, direction) =
                    if to < from { ("move_down", Direction::Down) } else { ("move_up", Direction::Up) };
                let body = Body::Called(self.library.function(name, mover(self.machine, direction)));
                let base = Base::Pointer(space.pointer());
                let varying = vec![base, base, Base::Number];
                let site = Site { hook: self.hook(MOVE, false), ..Site::new(body, varying, Vec::new()) };
                vec![(site, [to, from, len].map(|number| number.cast_signed()).to_vec())]
            }
            Step::Run { call, inputs, output } => {
                let (network, layer) = (&self.plan.network, &self.plan.network.layers[call.layer]);
                let address = |operand: &Operand, at: isize| match network.tensors[operand.tensor.0].home {
                    Home::Cell { offset, .. } => at + offset.cast_signed(),
                    Home::Arena | Home::Fast | Home::Constant(_) => at,
                };
                let operands = layer.inputs.iter().zip(inputs).chain([(&layer.output, output)]);
                let addresses: Vec<isize> = operands.map(|(operand, &at)| address(operand, at)).collect();

                let footprint = &layer.footprint;
                let windows = footprint.inputs.iter().map(|reads| reads.origin(call.image, call.rows.start));
                let starts = windows.chain([footprint.written(call.image, &call.rows).start.cast_signed()]);
                let mut numbers: Vec<isize> = addresses.iter().zip(starts).map(|(at, start)| at + start).collect();
                if self.is_stepped(call.layer) {
                    numbers.extend([call.rows.start, call.rows.len()].map(usize::cast_signed));
                }
                self.observe(call, &addresses, sites[call.layer].clone(), numbers)
            }
        }
    }
}
