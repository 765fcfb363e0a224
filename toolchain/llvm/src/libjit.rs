//! Links the functions of libjit that a module calls.
//!
//! Each is optimised in a module of its own, so the usual passes never see the generated kernels.

use include_dir::{Dir, include_dir};
use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::values::FunctionValue;
use tinsmith_loops as loops;

use crate::ffi::{self, Session};
use crate::machine::{Machine, set_flag};
use crate::{Error, translate};

static BITCODE: Dir = include_dir!("$OUT_DIR/libjit");

/// A function of libjit, and its declaration in the module that calls it.
pub type Import<'c> = (&'static str, FunctionValue<'c>);

/// Defines, in `into`, the functions that it declares.
pub fn link<'c>(
    session: &'c Session,
    machine: &Machine,
    source: &loops::Module,
    imports: &[Import<'c>],
    into: &Module<'c>,
) -> Result<(), Error> {
    for &import in imports {
        let module = load(&session.context, machine, source, import)?;
        machine.optimise(&module, if machine.for_size { "default<Oz>" } else { "default<O2>" })?;
        session.link(into, module)?;
    }
    Ok(())
}

/// The bitcode of the C file with this stem, if there is one, as a module for the target.
pub fn read<'c>(context: &'c Context, machine: &Machine, stem: &str) -> Result<Option<Module<'c>>, Error> {
    let path = format!("{}/{stem}.bc", machine.target.architecture.pointer_bytes());
    let Some(file) = BITCODE.get_file(path) else { return Ok(None) };
    let bitcode = MemoryBuffer::create_from_memory_range_copy(file.contents(), stem);
    let module = Module::parse_bitcode_from_buffer(&bitcode, context)?;
    // Flags such as the size of `wchar_t` would become attributes that the linker compares with the program's.
    ffi::erase_named_metadata(&module);
    machine.adopt_module(&module);
    Ok(Some(module))
}

/// Reads a function's bitcode and retargets it. Only that function stays external, under its declaration's name.
fn load<'c>(
    context: &'c Context,
    machine: &Machine,
    source: &loops::Module,
    (name, declaration): Import<'c>,
) -> Result<Module<'c>, Error> {
    let missing = || Error::Malformed(format!("libjit has no function `{name}` of this type"));
    let module = read(context, machine, name.split('_').next().unwrap_or(name))?.ok_or_else(missing)?;
    let entry = module.get_function(name).filter(|entry| entry.get_type() == declaration.get_type());
    let entry = entry.ok_or_else(missing)?;

    for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
        machine.adopt_function(function);
        set_flag(function, AttributeLoc::Function, if function == entry { "noinline" } else { "alwaysinline" });
        if machine.for_size {
            // These take little of a model's time, so unlike kernels they can give up any speed for size.
            set_flag(function, AttributeLoc::Function, "minsize");
        }
        function.as_global_value().set_visibility(GlobalVisibility::Default);
        function.set_linkage(if function == entry { Linkage::External } else { Linkage::Internal });
    }
    entry.as_global_value().set_name(&declaration.get_name().to_string_lossy());
    for table in module.get_globals() {
        let own_name = format!("{name}.{}", table.get_name().to_string_lossy());
        table.set_name(&translate::symbol(source, &own_name));
        table.set_section(Some(&translate::section(source, &own_name)));
    }
    Ok(module)
}
