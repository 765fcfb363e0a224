//! The steps from a module of loop IR to an object.

use inkwell::module::{Linkage, Module};
use inkwell::targets::FileType;
use tinsmith_loops as loops;
use tinsmith_target::{Architecture, Core, Target};

use crate::features::Processor;
use crate::ffi::{self, Session};
use crate::machine::Machine;
use crate::{Data, Error, data, elf, libjit, sections, stack, translate, xtensa};

/// The passes for the module's own functions. These come tiled, unrolled and vectorised, so this only tidies them.
/// It leaves out all that would undo that work: unrolling, vectorisers, reassociation, turning loops into `memcpy`,
/// and propagating a layer's weights into its kernel, which would copy them into the code.
const PASSES: &[&str] = &[
    "function(sroa,early-cse)",
    "deadargelim",
    "function(instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse<memssa>,adce,simplifycfg)",
    "globaldce",
];

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Prefer small code to fast code.
    pub for_size: bool,
    /// Also give the optimised LLVM IR.
    pub llvm_ir: bool,
    /// Also give the assembly, which generates the code a second time.
    pub asm: bool,
    /// Add DWARF, whose lines are those of the module's text form, in a file `NAME.loops`.
    pub debug: bool,
    /// The section to put every function in.
    pub code_section: Option<String>,
    /// The section to put [`loops::Module::weights`] in.
    pub weights_section: Option<String>,
    /// Directives for the top of the object, such as aliases of its exports.
    pub assembly: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    /// A relocatable ELF object.
    pub object: Vec<u8>,
    pub llvm_ir: Option<String>,
    pub asm: Option<String>,
    /// A bound on the stack that a call of any export uses, provided that inline assembly does not move the stack
    /// pointer.
    pub stack_bytes: usize,
}

/// A compiler for one target. Threads may share it, since each compilation has its own LLVM state.
#[derive(Clone, Debug)]
pub struct Backend {
    target: Target,
    processor: Processor,
}

impl Backend {
    /// Refuses a CPU or feature that LLVM does not know, and a processor that does not suit the triple or the ABI.
    pub fn new(target: &Target) -> Result<Self, Error> {
        Ok(Self { processor: Processor::resolve(target)?, target: target.clone() })
    }

    pub fn core(&self) -> &Core {
        &self.processor.core
    }

    /// Describes what affects the code besides the target's file: the version of the LLVM shared library, and the
    /// processor, which for `host` varies by machine.
    pub fn identity(&self) -> String {
        format!("{:?} {:?}", inkwell::support::get_llvm_version(), self.processor)
    }

    pub fn compile(&self, source: &loops::Module, options: &Options) -> Result<Compiled, Error> {
        let session = Session::new();
        let machine = self.machine(options.for_size)?;

        let (module, imports) = translate::module(&session.context, &machine, source, options.debug)?;
        libjit::link(&session, &machine, source, &imports, &module)?;
        hide_all_but_exports(&module, source);
        machine.add_link_marks(&module, &options.assembly);
        machine.optimise(&module, &PASSES.join(","))?;
        if self.target.architecture == Architecture::Xtensa {
            ffi::hide_float_choices(&module);
        }
        sections::place(&module, source, options);

        let llvm_ir = options.llvm_ir.then(|| module.to_string());
        let asm = options.asm.then(|| self.emit_assembly(&session, &machine, module.clone())).transpose()?;
        let (object, frames) = self.emit_object(&session, &machine, module)?;
        Ok(Compiled {
            object,
            llvm_ir,
            asm: asm.map(|(text, _)| text),
            stack_bytes: stack::bound(&frames, &self.target)?,
        })
    }

    /// An object that exports one constant. `assembly` is as in [`Options`].
    pub fn compile_data(&self, symbol: &str, data: &Data, assembly: &str) -> Result<Vec<u8>, Error> {
        let session = Session::new();
        let machine = self.machine(false)?;
        let module = session.context.create_module(symbol);
        machine.adopt_module(&module);
        machine.add_link_marks(&module, assembly);
        data::define(&session.context, &module, symbol, data);
        Ok(self.emit_object(&session, &machine, module)?.0)
    }

    pub(crate) fn machine(&self, for_size: bool) -> Result<Machine<'_>, Error> {
        Machine::new(&self.target, &self.processor, for_size)
    }

    /// Returns the assembly, and the report of stack frames from [`Session::emit`].
    fn emit_assembly(
        &self,
        session: &Session,
        machine: &Machine,
        module: Module,
    ) -> Result<(String, Vec<String>), Error> {
        let (text, frames) = session.emit(&machine.llvm, module, FileType::Assembly)?;
        let text = String::from_utf8_lossy(&text);
        let is_xtensa = self.target.architecture == Architecture::Xtensa;
        Ok((if is_xtensa { xtensa::finish(&text, &self.target)? } else { text.into_owned() }, frames))
    }

    /// Returns the object, and the report of stack frames from [`Session::emit`].
    pub(crate) fn emit_object(
        &self,
        session: &Session,
        machine: &Machine,
        module: Module,
    ) -> Result<(Vec<u8>, Vec<String>), Error> {
        let (mut object, frames) = if self.target.architecture == Architecture::Xtensa {
            let (text, frames) = self.emit_assembly(session, machine, module)?;
            (ffi::assemble(&machine.llvm, &text)?, frames)
        } else {
            session.emit(&machine.llvm, module, FileType::Object)?
        };
        if !self.target.hosted {
            elf::drop_stack_note(&mut object)?;
        }
        Ok((object, frames))
    }
}

/// The version of the LLVM that generates the code, such as `22.1.8`.
pub fn version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}

/// Internal linkage, unlike private, keeps a symbol's name for profilers.
fn hide_all_but_exports(module: &Module, source: &loops::Module) {
    let exports: Vec<String> =
        source.exports.iter().map(|id| translate::symbol(source, &source.functions[id.0].0)).collect();
    for global in module.get_functions().map(|function| function.as_global_value()).chain(module.get_globals()) {
        if !global.is_declaration() && !exports.iter().any(|name| name.as_bytes() == global.get_name().to_bytes()) {
            global.set_linkage(Linkage::Internal);
        }
    }
}
