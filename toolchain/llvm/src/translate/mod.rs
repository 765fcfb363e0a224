//! Loop IR to LLVM IR, one construct at a time.
//!
//! Variables become allocas, for LLVM to promote. Nothing is marked `noalias` or `inbounds`: buffers overlap, and
//! pointers step outside their objects.

mod assembly;
mod debug;
mod expression;
mod floats;
mod statement;
mod x86;

use std::cell::RefCell;
use std::collections::BTreeSet;

use inkwell::AddressSpace;
use inkwell::attributes::AttributeLoc;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::{BasicType, BasicTypeEnum, FunctionType, VectorType};
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, CallSiteValue, FunctionValue, GlobalValue};
use tinsmith_loops::{self as loops, ConstantId, Expr, Scalar, Type};
use tinsmith_target::Architecture;

use self::debug::Debug;
use crate::Error;
use crate::libjit::Import;
use crate::machine::{Machine, set_flag};

/// What the functions of a module share while they are translated.
struct Unit<'a, 'c> {
    context: &'c Context,
    machine: &'a Machine<'a>,
    source: &'a loops::Module,
    module: Module<'c>,
    constants: Vec<GlobalValue<'c>>,
    /// The functions that have been translated so far. Only these may be called.
    functions: Vec<FunctionValue<'c>>,
    imports: RefCell<Vec<Import<'c>>>,
    debug: Option<Debug<'a, 'c>>,
}

/// Gives the module with every symbol external, and the functions of libjit that it declares.
pub fn module<'c>(
    context: &'c Context,
    machine: &Machine,
    source: &loops::Module,
    debug: bool,
) -> Result<(Module<'c>, Vec<Import<'c>>), Error> {
    check_names(source)?;
    let module = context.create_module(&source.name);
    machine.adopt_module(&module);
    let constants = (0..source.constants.len()).map(|at| constant(context, &module, source, ConstantId(at))).collect();
    let debug = debug.then(|| Debug::new(context, &module, source, machine.target.architecture.pointer_bytes()));
    let mut unit =
        Unit { context, machine, source, module, constants, functions: Vec::new(), imports: RefCell::default(), debug };

    // All functions are declared first, so that none of libjit's can take the name of one.
    let declared: Vec<_> = source.functions.iter().map(|(name, function)| unit.declare(name, function)).collect();
    for ((name, function), declared) in source.functions.iter().zip(declared) {
        statement::define(&mut unit, function, declared).map_err(|error| match error {
            Error::Malformed(problem) => Error::Malformed(format!("in `{name}`: {problem}")),
            other => other,
        })?;
        unit.functions.push(declared);
    }
    if let Some(debug) = unit.debug {
        debug.finish();
    }
    Ok((unit.module, unit.imports.take()))
}

/// LLVM would quietly rename the second of two symbols.
fn check_names(source: &loops::Module) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    let mut names = source.functions.iter().map(|(name, _)| name).chain(source.constants.iter().map(|c| &c.name));
    match names.find(|&name| !seen.insert(name)) {
        Some(name) => Err(Error::Malformed(format!("two symbols are named `{name}`"))),
        None => Ok(()),
    }
}

impl<'c> Unit<'_, 'c> {
    fn declare(&self, name: &str, function: &loops::Function) -> FunctionValue<'c> {
        let parameters = function.variables[..function.parameter_count].iter().map(|&(_, ty)| ty);
        let result = function.result.as_ref().map(Expr::ty);
        let ty = function_type(self.context, parameters, result);
        let declared = self.machine.add_function(&self.module, &symbol(self.source, name), ty);
        if self.machine.target.architecture == Architecture::RiscV64 && result == Some(Type::I32) {
            // This ABI has the callee extend an `int`.
            set_flag(declared, AttributeLoc::Return, "signext");
        }
        declared
    }

    /// Declares a function of the program's, at its first call.
    fn external(
        &self,
        symbol: &str,
        parameters: impl Iterator<Item = Type>,
        result: Option<Type>,
    ) -> FunctionValue<'c> {
        self.module.get_function(symbol).unwrap_or_else(|| {
            let declared =
                self.machine.add_function(&self.module, symbol, function_type(self.context, parameters, result));
            if self.machine.target.architecture == Architecture::RiscV64 {
                // This ABI has the caller extend an `int`.
                let integers = (0..).zip(declared.get_param_iter()).filter(|(_, value)| value.is_int_value());
                integers.for_each(|(index, _)| set_flag(declared, AttributeLoc::Param(index), "signext"));
            }
            declared
        })
    }

    /// Declares a function of libjit, unless that is done. LLVM adds a number if its symbol is taken.
    fn import(&self, name: &'static str, parameters: impl Iterator<Item = Type>, result: Type) -> FunctionValue<'c> {
        let mut imports = self.imports.borrow_mut();
        imports.iter().find(|import| import.0 == name).map(|import| import.1).unwrap_or_else(|| {
            let ty = function_type(self.context, parameters, Some(result));
            let function = self.machine.add_function(&self.module, &symbol(self.source, name), ty);
            imports.push((name, function));
            function
        })
    }
}

pub fn symbol(source: &loops::Module, name: &str) -> String {
    format!("{}_{name}", source.name)
}

pub fn section(source: &loops::Module, name: &str) -> String {
    format!(".rodata.{}.{name}", source.name)
}

pub fn constant<'c>(
    context: &'c Context,
    module: &Module<'c>,
    source: &loops::Module,
    id: ConstantId,
) -> GlobalValue<'c> {
    let constant = &source.constants[id.0];
    let bytes = context.const_string(&constant.bytes, false);
    let global = module.add_global(bytes.get_type(), None, &symbol(source, &constant.name));
    global.set_initializer(&bytes);
    global.set_constant(true);
    global.set_alignment(constant.align as u32);
    global.set_section(Some(&section(source, &constant.name)));
    global
}

fn value_type(context: &Context, ty: Type) -> BasicTypeEnum<'_> {
    let pointer = context.ptr_type(AddressSpace::default());
    let integer = match (ty.scalar, ty.lanes) {
        (Scalar::Pointer, 1) => return pointer.into(),
        (Scalar::Pointer, lanes) => return pointer.vec_type(lanes as u32).into(),
        (Scalar::F32, 1) => return context.f32_type().into(),
        (Scalar::F32, lanes) => return context.f32_type().vec_type(lanes as u32).into(),
        (Scalar::Bool, _) => context.bool_type(),
        (Scalar::I8, _) => context.i8_type(),
        (Scalar::I16, _) => context.i16_type(),
        (Scalar::I32, _) => context.i32_type(),
        (Scalar::I64, _) => context.i64_type(),
    };
    if ty.lanes == 1 { integer.into() } else { integer.vec_type(ty.lanes as u32).into() }
}

pub fn function_type(
    context: &Context,
    parameters: impl Iterator<Item = Type>,
    result: Option<Type>,
) -> FunctionType<'_> {
    let parameters: Vec<_> = parameters.map(|ty| value_type(context, ty).into()).collect();
    match result {
        Some(ty) => value_type(context, ty).fn_type(&parameters, false),
        None => context.void_type().fn_type(&parameters, false),
    }
}

/// An integer, or a vector with it in every lane.
pub fn literal(context: &Context, ty: Type, value: i64) -> BasicValueEnum<'_> {
    let bits = value.cast_unsigned() & (u64::MAX >> (64 - ty.lane_bits()));
    let lane = value_type(context, ty.with_lanes(1)).into_int_type().const_int(bits, false);
    if ty.lanes == 1 { lane.into() } else { VectorType::const_vector(&vec![lane; ty.lanes]).into() }
}

/// Calls a function. LLVM's builder takes the arguments on trust, so they are checked here.
pub fn call<'c>(
    builder: &Builder<'c>,
    function: FunctionValue<'c>,
    arguments: &[BasicValueEnum<'c>],
) -> Result<CallSiteValue<'c>, Error> {
    if !function.get_type().get_param_types().into_iter().eq(arguments.iter().map(|value| value.get_type().into())) {
        let (name, ty) = (function.get_name().to_string_lossy(), function.get_type().print_to_string().to_string());
        return Err(Error::Malformed(format!("the arguments of `{name}` do not match its type, `{ty}`")));
    }
    let arguments: Vec<BasicMetadataValueEnum> = arguments.iter().map(|&value| value.into()).collect();
    Ok(builder.build_call(function, &arguments, "")?)
}
