//! The helper routines of an image, from libjit's `helpers.c`. A library takes them from libgcc and the C library.

use std::collections::BTreeSet;

use goblin::elf::Elf;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::BasicValueEnum;
use tinsmith_loops::Type;

use crate::ffi::Session;
use crate::machine::{Machine, set_flag};
use crate::{Backend, Error, libjit, stack, translate};

/// The usual passes would recognise a loop or a product of halves as the very operation that its routine implements.
/// Inlining runs twice, since a function that is passed as an argument is known only after the first time.
const PASSES: &[&str] = &[
    "always-inline,function(lower-expect,sroa),always-inline,globaldce",
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>)",
    // The cores that need these routines have no conditional move, so a branch is cheaper than a select.
    "function(simplifycfg<no-speculate-blocks>,loop-mssa(loop-rotate,licm))",
    "function(instcombine<no-verify-fixpoint>,simplifycfg<no-speculate-blocks>)",
];

/// The routine that calls the program's function for the rows of an input.
const READ: &str = "helpers_read";

#[derive(Clone, Debug)]
pub struct Helpers {
    /// A relocatable ELF object.
    pub object: Vec<u8>,
    /// What to add to [`crate::Compiled::stack_bytes`], which allows for the routines of libgcc.
    pub extra_stack_bytes: usize,
}

impl Backend {
    /// An object that defines each of the `routines` that libjit has, and all that those call.
    ///
    /// It also defines each of the `readers`, which asks the program for rows of the input with that index.
    pub fn compile_helpers(&self, routines: &[String], readers: &[(String, usize)]) -> Result<Helpers, Error> {
        let mut wanted = BTreeSet::from_iter(routines.iter().cloned());
        // Only code generation shows which routines call others.
        loop {
            let (session, machine) = (Session::new(), self.machine(false)?);
            let module = load(&session.context, &machine, &wanted)?;
            for (symbol, input) in readers {
                define_reader(&session.context, &machine, &module, symbol, *input)?;
            }
            machine.add_link_marks(&module, "");
            machine.optimise(&module, &PASSES.join(","))?;
            let (object, frames) = self.emit_object(&session, &machine, module)?;
            let count = wanted.len();
            wanted.extend(undefined_symbols(&object)?);
            if wanted.len() == count {
                return Ok(Helpers { object, extra_stack_bytes: stack::beyond_allowance(&frames, machine.target)? });
            }
        }
    }
}

/// Every routine, of which only the wanted ones stay external.
fn load<'c>(context: &'c Context, machine: &Machine, wanted: &BTreeSet<String>) -> Result<Module<'c>, Error> {
    let module = libjit::read(context, machine, "helpers")?.expect("libjit has helpers.c");
    for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
        machine.adopt_function(function);
        let is_routine = function.get_linkage() == Linkage::External;
        set_flag(function, AttributeLoc::Function, if is_routine { "noinline" } else { "alwaysinline" });
        // Otherwise LLVM turns a test of a float's bits into a comparison of floats, which calls a routine.
        set_flag(function, AttributeLoc::Function, "noimplicitfloat");
        if !wanted.contains(&*function.get_name().to_string_lossy()) {
            function.set_linkage(Linkage::Internal);
        }
    }
    Ok(module)
}

fn define_reader<'c>(
    context: &'c Context,
    machine: &Machine,
    module: &Module<'c>,
    symbol: &str,
    input: usize,
) -> Result<(), Error> {
    let parameters = [Type::POINTER, Type::POINTER, Type::I32, Type::I32];
    let ty = translate::function_type(context, parameters.into_iter(), Some(Type::I32));
    let (reader, builder) = (machine.add_function(module, symbol, ty), context.create_builder());
    builder.position_at_end(context.append_basic_block(reader, ""));
    let index = translate::literal(context, Type::I32, input as i64);
    let arguments: Vec<BasicValueEnum> = reader.get_param_iter().chain([index]).collect();
    let status = translate::call(&builder, module.get_function(READ).expect("helpers.c defines it"), &arguments)?;
    builder.build_return(Some(&status.try_as_basic_value().unwrap_basic()))?;
    Ok(())
}

fn undefined_symbols(object: &[u8]) -> Result<Vec<String>, Error> {
    let elf = Elf::parse(object).map_err(|error| Error::Llvm(error.to_string()))?;
    let names = elf.syms.iter().filter(|symbol| symbol.st_shndx == 0).map(|symbol| &elf.strtab[symbol.st_name]);
    Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}
