//! LLVM's target machine as a target file configures it, and what that asks of each module and function.

use inkwell::OptimizationLevel;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::{FlagBehavior, Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{self as llvm, RelocMode, TargetMachine, TargetMachineOptions};
use inkwell::types::FunctionType;
use inkwell::values::FunctionValue;
use tinsmith_target::{Architecture, CodeModel, FloatAbi, RelocationModel, Target};

use crate::features::{self, Processor};
use crate::{Error, ffi};

pub struct Machine<'a> {
    pub llvm: TargetMachine,
    pub target: &'a Target,
    pub for_size: bool,
    processor: &'a Processor,
}

impl<'a> Machine<'a> {
    pub fn new(target: &'a Target, processor: &'a Processor, for_size: bool) -> Result<Self, Error> {
        let options = TargetMachineOptions::new()
            .set_cpu(&processor.cpu)
            .set_features(&processor.changes)
            .set_abi(if target.architecture == Architecture::X86_64 { "" } else { &target.abi })
            .set_level(if for_size { OptimizationLevel::Default } else { OptimizationLevel::Aggressive })
            .set_code_model(match target.code_model {
                CodeModel::Small => llvm::CodeModel::Small,
                CodeModel::Medium => llvm::CodeModel::Medium,
                CodeModel::Large => llvm::CodeModel::Large,
            })
            .set_reloc_mode(match target.relocation_model {
                RelocationModel::Static => RelocMode::Static,
                RelocationModel::Pic => RelocMode::PIC,
            });
        let (backend, triple) = features::look_up(target)?;
        let mut llvm = backend
            .create_target_machine_from_options(&triple, options)
            .ok_or_else(|| target.refuse("triple", "this LLVM cannot generate code for it"))?;
        ffi::configure(&mut llvm, target.float_abi == FloatAbi::Hard);
        llvm.set_asm_verbosity(true);
        Ok(Self { llvm, target, for_size, processor })
    }

    /// The alignment that the ABI keeps the stack at. More would cost a frame pointer.
    pub fn stack_alignment(&self) -> usize {
        match self.target.abi.as_str() {
            "ilp32e" => 4,
            // It is 16 bytes on Xtensa, but LLVM counts on no more than this.
            "windowed" => 4,
            _ if self.target.architecture.is_arm32() => 8,
            _ => 16,
        }
    }

    pub fn adopt_module(&self, module: &Module) {
        module.set_triple(&self.llvm.get_triple());
        module.set_data_layout(&self.llvm.get_target_data().get_data_layout());
    }

    /// Gives a function this processor, and leaves every register but the stack pointer to the allocator.
    pub fn adopt_function(&self, function: FunctionValue) {
        let context = function.get_type().get_context();
        let flags = ["nounwind", "noredzone"].into_iter().chain(self.for_size.then_some("optsize"));
        flags.for_each(|flag| set_flag(function, AttributeLoc::Function, flag));
        for (key, value) in [
            ("target-cpu", self.processor.cpu.as_str()),
            ("target-features", &self.processor.changes),
            ("frame-pointer", "none"),
            ("no-realign-stack", ""),
            // There is no libm, and `memcpy` may be a loop over bytes.
            ("no-builtins", ""),
        ] {
            function.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
        }
    }

    /// Adds a function that is never inlined. It is external until libjit has been linked.
    pub fn add_function<'c>(&self, module: &Module<'c>, name: &str, ty: FunctionType<'c>) -> FunctionValue<'c> {
        let function = module.add_function(name, ty, Some(Linkage::External));
        self.adopt_function(function);
        set_flag(function, AttributeLoc::Function, "noinline");
        function
    }

    /// Adds the ABI attributes that the linker checks, and the caller's own assembly.
    pub fn add_link_marks(&self, module: &Module, assembly: &str) {
        module.set_inline_assembly(assembly);
        if self.target.architecture.is_arm32() {
            // Tag_ABI_VFP_args: compatible with both conventions, as no float crosses the boundary by value.
            module.set_inline_assembly(&format!(".eabi_attribute 28, 3\n{assembly}"));
        } else if self.target.architecture.is_riscv() {
            let context = module.get_context();
            let abi = context.metadata_string(&self.target.abi);
            module.add_metadata_flag("target-abi", FlagBehavior::Error, abi);
        }
    }

    /// Verifies a module, and runs a pipeline on it with unrolling and the vectorisers off.
    pub fn optimise(&self, module: &Module, passes: &str) -> Result<(), Error> {
        module.verify()?;
        let options = PassBuilderOptions::create();
        options.set_loop_unrolling(false);
        options.set_loop_interleaving(false);
        options.set_loop_vectorization(false);
        options.set_loop_slp_vectorization(false);
        Ok(module.run_passes(passes, &self.llvm, options)?)
    }
}

/// Sets one of LLVM's attributes that take no value.
pub fn set_flag(function: FunctionValue, place: AttributeLoc, name: &str) {
    let context = function.get_type().get_context();
    function.add_attribute(place, context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0));
}
