//! The stages, in order.

use std::collections::BTreeSet;
use std::path::Path;

use tinsmith_bundle::{ExternalWeights, File, Format, Hop, Memory, Name, Object, Pairing, Port};
use tinsmith_graph::{Fault, Graph, Node, Op, ValueId};
use tinsmith_llvm::Compiled;
use tinsmith_lower::{Arena, HookedSteps, Lowered};
use tinsmith_reference::Macs;
use tinsmith_target::reader_symbol;

use crate::error::Kind;
use crate::forms::Forms;
use crate::limits::{self, Plan, Usage};
use crate::{Bundle, Emit, Error, Model, Optimize, Options, Package, Target, Weights, image, linking};

/// Compiles a model for a target. The same arguments give the same bytes.
pub fn compile(model: &Model, target: &Target, options: &Options) -> Result<Bundle, Error> {
    let image = image::Request::new(model, target, options)?;
    let library = linking::add_members(search(model, target, options, Ok)?, model, target)?;
    Ok(Bundle { image: image.map(|image| image.build().map(Box::new)).transpose()?, ..library })
}

/// Finds the build that best meets the options. Each is given to `finish` before it is measured.
pub(crate) fn search(
    model: &Model,
    target: &Target,
    options: &Options,
    finish: impl Fn(Bundle) -> Result<Bundle, Error>,
) -> Result<Bundle, Error> {
    let name = bundle_name(&model.path, options)?;
    let packages = packages(target, options)?;
    linking::check(options)?;
    check_options(options)?;
    let hooks = if options.instrument { Hooks::Layers } else { Hooks::None };
    let model = &model.as_called(options)?;
    let job = Job::new(model, target, options, packages, name, hooks)?;

    let fitted = limits::fit(options, job.forms.all(), |plan| finish(job.build(plan, |_| {})?), Usage::of)?;
    Ok(fitted.map_err(|shortfall| Kind::OverLimit { model: model.path.clone(), shortfall })?)
}

pub(crate) fn bundle_name(model: &Path, options: &Options) -> Result<Name, Error> {
    match &options.name {
        Some(name) => name.parse().map_err(Error::other),
        None => Ok(Name::from_text(&model.file_stem().unwrap_or_default().to_string_lossy())),
    }
}

/// Compiles a model with the name, the options and the request to the planner that made `like`, whatever the result's size.
pub(crate) fn compile_like(model: &Model, target: &Target, like: &Bundle, hooks: Hooks) -> Result<Bundle, Error> {
    compile_changed(model, target, like, hooks, |_| {})
}

/// As [`compile_like`], with a change to what lowering gives.
pub(crate) fn compile_changed(
    model: &Model,
    target: &Target,
    like: &Bundle,
    hooks: Hooks,
    change: impl FnOnce(&mut Lowered),
) -> Result<Bundle, Error> {
    let options = &Options { emit: Vec::new(), ..like.options.clone() };
    let model = &model.as_called(options)?;
    let job = Job::new(model, target, options, Vec::new(), like.contents.name.clone(), hooks)?;
    linking::add_members(job.build(like.plan, change)?, model, target)
}

/// What `run` calls around each step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hooks {
    None,
    /// The profiler's, which are told no tensors.
    Steps(HookedSteps),
    /// The user's.
    Layers,
    /// As the user's, under other names, since an added object may define those.
    Dump,
}

impl Hooks {
    pub fn symbols(self, name: &Name) -> Option<[String; 2]> {
        let subject = match self {
            Self::None => return None,
            Self::Steps(_) => "step",
            Self::Layers => "layer",
            Self::Dump => "dump",
        };
        Some(["before", "after"].map(|time| format!("{name}_{time}_{subject}")))
    }

    fn see_tensors(self) -> bool {
        matches!(self, Self::Layers | Self::Dump)
    }
}

/// What every stage may consult.
struct Job<'a> {
    model: &'a Model,
    target: &'a Target,
    options: &'a Options,
    packages: Vec<tinsmith_bundle::Package>,
    name: Name,
    hooks: Hooks,
    forms: Forms<'a>,
    fed_inputs: Vec<usize>,
}

impl<'a> Job<'a> {
    fn new(
        model: &'a Model,
        target: &'a Target,
        options: &'a Options,
        packages: Vec<tinsmith_bundle::Package>,
        name: Name,
        hooks: Hooks,
    ) -> Result<Self, Error> {
        for symbol in externals(&model.graph) {
            let advise = |error| model.refusal(format!("{error}; name it otherwise, as with --custom-op"));
            tinsmith_bundle::check_hook(&name, &symbol).map_err(advise)?;
        }
        let forms = Forms::new(model, target.backend.core(), options.hop);
        let fed_inputs = model.input_positions("--feed", &options.feed)?;
        Ok(Self { model, target, options, packages, name, hooks, forms, fed_inputs })
    }

    fn build(&self, plan: Plan, change: impl FnOnce(&mut Lowered)) -> Result<Bundle, Error> {
        let (graph, hop) = self.forms.graph(plan.form)?;
        let has_room = plan.optimize == Optimize::Speed && plan.arena_limit.is_none();
        let core = self.target.backend.core();
        let cycles = |graph: &Graph, node: &Node, rows| tinsmith_lower::product_cycles(graph, core, node, rows);
        let faster = if has_room { tinsmith_optimize::projected_ahead(&graph, &cycles) } else { None };
        let graph = faster.as_ref().unwrap_or(&graph);
        let mut lowered = self.lower(graph, plan)?;
        change(&mut lowered);
        let provided = self.provided(graph);
        linking::check_sections(self.options, &lowered, &provided)?;
        let compiled = self.generate_code(&lowered, plan)?;
        let object = self.check_object(&compiled, &provided)?;
        Ok(self.assemble_bundle(graph, hop, plan, lowered, compiled, object))
    }

    fn lower(&self, graph: &Graph, plan: Plan) -> Result<Lowered, Error> {
        let arena = match (plan.arena_limit, plan.optimize) {
            (Some(limit), _) => Arena::Within(limit),
            (None, Optimize::Ram) => Arena::Small,
            (None, Optimize::Speed) => Arena::Fast,
            (None, Optimize::Flash) => Arena::Unstreamed,
        };
        let options = tinsmith_lower::Options {
            name: self.name.to_string(),
            arena,
            saves_ram: plan.optimize == Optimize::Ram,
            compact_share: plan.compact_share(),
            hooks: if let Hooks::Steps(steps) = self.hooks { Some(steps) } else { None },
            probes: self.hooks.symbols(&self.name).filter(|_| self.hooks.see_tensors()),
            debug: self.options.debug,
            external_weights: self.options.weights == Weights::External,
            cores: self.options.core_count(),
            fed_inputs: self.fed_inputs.clone(),
            fast_limit: self.options.fast_ram.unwrap_or(0),
            max_step: self.options.max_step,
            forced: self.options.forced,
        };
        tinsmith_lower::lower(graph, self.target.backend.core(), &options).map_err(|error| match error {
            tinsmith_lower::Error::BadPlan(problem) => self.model.fault("lower", problem),
            tinsmith_lower::Error::StepTooShort { asked, least } => {
                Kind::StepTooShort { model: self.model.path.clone(), asked, least }.into()
            }
            _ => self.model.refusal(error),
        })
    }

    fn generate_code(&self, lowered: &Lowered, plan: Plan) -> Result<Compiled, Error> {
        let options = tinsmith_llvm::Options {
            for_size: plan.optimize == Optimize::Flash,
            llvm_ir: self.options.emits(Emit::LlvmIr),
            asm: self.options.emits(Emit::Asm),
            debug: self.options.debug,
            code_section: self.options.code_section.clone(),
            weights_section: self.options.weights_section.clone(),
            assembly: Pairing::placeholder(&self.name).library_assembly(lowered.interface),
        };
        self.target.backend.compile(&lowered.module, &options).map_err(|error| self.model.fault("generate code", error))
    }

    /// The functions that the program defines.
    fn provided(&self, graph: &Graph) -> Vec<String> {
        let hooks = self.hooks.symbols(&self.name).into_iter().flatten();
        let parallel_for = (self.options.core_count() > 1).then(|| format!("{}_parallel_for", self.name));
        let readers = self.fed_inputs.iter().map(|&input| reader_symbol(self.name.as_str(), input));
        hooks.chain(parallel_for).chain(readers).chain(externals(graph)).collect()
    }

    fn check_object(&self, compiled: &Compiled, provided: &[String]) -> Result<Object, Error> {
        Object::check(compiled.object.clone(), &self.name, &self.target.file, provided)
            .map_err(|error| self.model.fault("check object", error))
    }

    fn assemble_bundle(
        &self,
        graph: &Graph,
        hop: Option<Hop>,
        plan: Plan,
        lowered: Lowered,
        compiled: Compiled,
        object: Object,
    ) -> Bundle {
        let macs = Macs::of(self.model.graph_as_read());
        let feed_fault = self.fed_inputs.first().map(|_| Fault::ExternalFailed);
        let mut contents = tinsmith_bundle::Bundle {
            name: self.name.clone(),
            target: self.target.file.clone(),
            core: self.target.backend.core().clone(),
            inputs: ports(graph, &graph.body.inputs, &lowered.memory.input_offsets, &self.fed_inputs),
            outputs: ports(graph, &graph.body.outputs, &lowered.memory.output_offsets, &[]),
            memory: memory(lowered.memory, compiled.stack_bytes),
            macs: macs.total(),
            object,
            faults: BTreeSet::from_iter(graph.faults().into_iter().chain(feed_fault)).into_iter().collect(),
            externals: externals(graph),
            weights: lowered.weights.map(|file| ExternalWeights { file, refusal: tinsmith_lower::WRONG_WEIGHTS }),
            instrumented_layers: self.hooks.see_tensors().then_some(lowered.layers.len()),
            cores: self.options.core_count(),
            max_step: self.options.max_step,
            hop,
            members: Vec::new(),
            audit: Default::default(),
        };
        contents.seal();
        let seal = |text: String| contents.pairing().seal_text(&text);
        let forms = [
            (Emit::Graph, self.options.emits(Emit::Graph).then(|| graph.to_string())),
            (Emit::Loops, self.options.emits(Emit::Loops).then(|| lowered.module.to_string())),
            (Emit::LlvmIr, compiled.llvm_ir.map(seal)),
            (Emit::Asm, compiled.asm.map(seal)),
        ];
        let file = |(form, text): (Emit, Option<String>)| {
            Some(File::new(format!("{}.{}", self.name, form.extension()), text?).sealed())
        };
        Bundle {
            contents,
            options: self.options.clone(),
            plan,
            macs_are_exact: macs.is_exact(),
            layers: lowered.layers,
            emitted: forms.into_iter().filter_map(file).collect(),
            packages: self.packages.clone(),
            image: None,
            linked: None,
            sources: self.model.files.iter().cloned().chain(self.target.path()).collect(),
        }
    }
}

fn check_options(options: &Options) -> Result<(), Error> {
    let problem = match (options.core_count(), options.max_step) {
        (1, None | Some(1..=Options::MAX_STEP)) | (2..=Options::MAX_CORES, None) => return Ok(()),
        (1, Some(cycles)) => format!("`max_step` is {cycles}, but must be from 1 to {}", Options::MAX_STEP),
        (2..=Options::MAX_CORES, Some(_)) => {
            "--max-step cannot be used with --cores, since a step cannot end while other cores are at work".to_owned()
        }
        (cores, _) => format!("`cores` is {cores}, but must be from 1 to {}", Options::MAX_CORES),
    };
    Err(Error::other(problem))
}

fn packages(target: &Target, options: &Options) -> Result<Vec<tinsmith_bundle::Package>, Error> {
    let format = |package: &Package| match package {
        Package::Zephyr => Some(Format::Zephyr),
        Package::EspIdf => Some(Format::EspIdf),
        Package::Arduino => Some(Format::Arduino),
        Package::PlatformIo => Some(Format::PlatformIo),
        Package::Rust => Some(Format::Rust),
        // It wraps no library.
        Package::Image => None,
    };
    let formats: BTreeSet<_> = options.package.iter().filter_map(format).collect();
    let package = |format| tinsmith_bundle::Package::new(format, &target.file, target.backend.core());
    formats.into_iter().map(package).collect::<Result<_, _>>().map_err(Error::other)
}

pub(crate) fn externals(graph: &Graph) -> Vec<String> {
    let symbols = graph.body.all_nodes().into_iter().filter_map(|node| match &node.op {
        Op::External(external) => Some(external.symbol.clone()),
        _ => None,
    });
    symbols.collect::<BTreeSet<_>>().into_iter().collect()
}

fn ports(graph: &Graph, values: &[ValueId], offsets: &[usize], fed: &[usize]) -> Vec<Port> {
    let port = |(at, &id): (usize, &ValueId)| Port {
        name: graph[id].name.clone(),
        ty: graph[id].ty.clone(),
        offset: offsets[at],
        is_fed: fed.contains(&at),
    };
    values.iter().enumerate().map(port).collect()
}

fn memory(plan: tinsmith_lower::Memory, stack_size: usize) -> Memory {
    let tinsmith_lower::Memory { arena_size, arena_align, state_size, peak_layer, buffers, fast, .. } = plan;
    Memory { arena_size, arena_align, state_size, stack_size, peak_layer, buffers, fast }
}
