//! Links libjit's routines, specialised on their constant arguments.
//!
//! A specialisation is a small function that passes its constants to the routine. The routine is inlined into it, and
//! the usual optimisations do the rest. That happens in a separate module, so those passes never see the generated
//! kernels.

use std::collections::{BTreeMap, BTreeSet};

use include_dir::{Dir, include_dir};
use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::types::FunctionType;
use inkwell::values::{BasicValue, FunctionValue, PointerValue};
use tinsmith_loops::{self as loops, ConstantId, Expr, ExprKind, Type};

use crate::ffi::{self, Session};
use crate::machine::{Machine, set_flag};
use crate::{Error, translate};

static BITCODE: Dir = include_dir!("$OUT_DIR/libjit");

/// An argument as a specialisation sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Literal(Type, i64),
    /// The address of a constant, plus a count of bytes.
    Address(ConstantId, i64),
    /// A value that is known only at run time.
    Passed(Type),
}

impl Argument {
    pub fn of(expr: &Expr) -> Self {
        match expr.kind() {
            ExprKind::Int(value) => Self::Literal(expr.ty(), *value),
            ExprKind::Constant(id) => Self::Address(*id, 0),
            ExprKind::Offset(base, bytes) => match (base.kind(), bytes.as_int()) {
                (ExprKind::Constant(id), Some(bytes)) => Self::Address(*id, bytes),
                _ => Self::Passed(expr.ty()),
            },
            _ => Self::Passed(expr.ty()),
        }
    }

    pub fn passed_type(self) -> Option<Type> {
        if let Self::Passed(ty) = self { Some(ty) } else { None }
    }
}

/// A routine with some of its arguments fixed.
pub struct Specialisation {
    pub routine: &'static str,
    pub arguments: Vec<Argument>,
    pub result: Option<Type>,
    pub symbol: String,
}

/// The type of the function that takes the arguments which are not fixed.
pub fn signature<'c>(context: &'c Context, arguments: &[Argument], result: Option<Type>) -> FunctionType<'c> {
    translate::function_type(context, arguments.iter().filter_map(|argument| argument.passed_type()), result)
}

/// Defines, in `into`, the specialisations that it declares.
pub fn link<'c>(
    session: &'c Session,
    machine: &Machine,
    source: &loops::Module,
    specialisations: &[Specialisation],
    into: &Module<'c>,
) -> Result<(), Error> {
    let routines: BTreeSet<&str> = specialisations.iter().map(|wanted| wanted.routine).collect();
    for name in routines {
        let mut routine = Routine::load(&session.context, machine, source, name)?;
        for wanted in specialisations.iter().filter(|wanted| wanted.routine == name) {
            routine.specialise(wanted)?;
        }
        if machine.for_size {
            // Routines take little of a model's time, so unlike kernels they can give up any speed for size.
            let defined = routine.module.get_functions().filter(|function| function.count_basic_blocks() > 0);
            defined.for_each(|function| set_flag(function, AttributeLoc::Function, "minsize"));
        }
        machine.optimise(&routine.module, if machine.for_size { "default<Oz>" } else { "default<O2>" })?;
        if routine.module.get_function("unmet_requirement").is_some() {
            return Err(Error::Malformed(format!("the parameters of `{name}` are not constants that it accepts")));
        }
        session.link(into, routine.module)?;
    }
    Ok(())
}

struct Routine<'a, 'c> {
    context: &'c Context,
    machine: &'a Machine<'a>,
    source: &'a loops::Module,
    module: Module<'c>,
    entry: FunctionValue<'c>,
    constants: BTreeMap<usize, PointerValue<'c>>,
}

impl<'a, 'c> Routine<'a, 'c> {
    /// Reads a routine's bitcode, retargets it, and gives its functions internal linkage.
    fn load(context: &'c Context, machine: &'a Machine, source: &'a loops::Module, name: &str) -> Result<Self, Error> {
        let missing = || Error::Malformed(format!("libjit has no routine `{name}`"));
        let file = name.split('_').next().unwrap_or(name);
        let path = format!("{}/{file}.bc", machine.target.architecture.pointer_bytes());
        let bitcode = BITCODE.get_file(path).ok_or_else(missing)?.contents();
        let buffer = MemoryBuffer::create_from_memory_range_copy(bitcode, name);
        let module = Module::parse_bitcode_from_buffer(&buffer, context)?;
        let entry = module.get_function(name).ok_or_else(missing)?;

        // Flags such as the size of `wchar_t` would become attributes that the linker compares with the program's.
        ffi::erase_named_metadata(&module);
        machine.adopt_module(&module);
        for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
            machine.adopt_function(function);
            // Constants reach a helper only once it is inlined.
            set_flag(function, AttributeLoc::Function, "alwaysinline");
            function.as_global_value().set_visibility(GlobalVisibility::Default);
            function.set_linkage(Linkage::Internal);
        }
        for table in module.get_globals() {
            let own_name = format!("{name}.{}", table.get_name().to_string_lossy());
            table.set_name(&translate::symbol(source, &own_name));
            table.set_section(Some(&translate::section(source, &own_name)));
        }
        Ok(Self { context, machine, source, module, entry, constants: BTreeMap::new() })
    }

    fn specialise(&mut self, wanted: &Specialisation) -> Result<(), Error> {
        let context = self.context;
        let function = self.machine.add_function(
            &self.module,
            &wanted.symbol,
            signature(context, &wanted.arguments, wanted.result),
        );
        let builder = context.create_builder();
        builder.position_at_end(context.append_basic_block(function, "entry"));

        let mut passed = function.get_param_iter();
        let mut arguments = Vec::new();
        for &argument in &wanted.arguments {
            arguments.push(match argument {
                Argument::Literal(ty, value) => translate::literal(context, ty, value),
                Argument::Address(id, bytes) => {
                    let bytes = translate::literal(context, Type::I32, bytes).into_int_value();
                    ffi::offset(context, &builder, self.constant(id), bytes)?.into()
                }
                Argument::Passed(_) => passed.next().expect("the signature has each passed argument"),
            });
        }
        let result = translate::call(&builder, self.entry, &arguments)?.try_as_basic_value().basic();
        builder.build_return(result.as_ref().map(|value| value as &dyn BasicValue))?;
        Ok(())
    }

    /// A copy of a constant for the optimiser to read. References that remain go to the original.
    fn constant(&mut self, id: ConstantId) -> PointerValue<'c> {
        *self.constants.entry(id.0).or_insert_with(|| {
            let copy = translate::constant(self.context, &self.module, self.source, id);
            copy.set_linkage(Linkage::AvailableExternally);
            copy.as_pointer_value()
        })
    }
}
