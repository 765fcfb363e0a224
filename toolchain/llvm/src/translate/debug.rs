//! DWARF. Its source file is the text form of the loop IR, as `NAME.loops`.

use inkwell::AddressSpace;
use inkwell::context::Context;
use inkwell::debug_info::{
    AsDIScope, DIFile, DIFlags, DIFlagsConstants, DILocation, DIScope, DISubprogram, DIType, DWARFEmissionKind,
    DWARFSourceLanguage, DebugInfoBuilder, debug_metadata_version,
};
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::{FunctionValue, PointerValue};
use tinsmith_loops::{self as loops, Encoding, Function, Lines, Listing, Scalar, Scope, Stmt, Type};

use super::statement::Body;
use super::symbol;
use crate::{Error, ffi};

/// GNU ld 2.40 crashes on the relocations that version 5 needs on RISC-V.
const DWARF_VERSION: u32 = 4;

const DW_ATE_FLOAT: u32 = 0x04;
const DW_ATE_SIGNED: u32 = 0x05;
const DW_ATE_UNSIGNED: u32 = 0x07;
const DW_OP_DEREF: i64 = 0x06;
const DW_OP_PLUS_UCONST: i64 = 0x23;

pub(super) struct Debug<'a, 'c> {
    context: &'c Context,
    builder: DebugInfoBuilder<'c>,
    file: DIFile<'c>,
    listing: Listing<'a>,
    pointer_bits: usize,
}

/// The function, or the scope within it, that the current statement is in.
#[derive(Clone, Copy)]
pub(super) struct Place<'c> {
    scope: DIScope<'c>,
    inlined_at: Option<DILocation<'c>>,
}

impl<'a, 'c> Debug<'a, 'c> {
    pub fn new(context: &'c Context, module: &Module<'c>, source: &'a loops::Module, pointer_bytes: usize) -> Self {
        for (key, value) in [("Dwarf Version", DWARF_VERSION), ("Debug Info Version", debug_metadata_version())] {
            module.add_basic_value_flag(key, FlagBehavior::Warning, context.i32_type().const_int(value.into(), false));
        }
        // The folder is ".", so that the object is the same wherever it is built.
        let (builder, unit) = module.create_debug_info_builder(
            true,
            DWARFSourceLanguage::C99,
            &format!("{}.loops", source.name),
            ".",
            concat!("Tinsmith ", env!("CARGO_PKG_VERSION")),
            true,
            "",
            0,
            "",
            DWARFEmissionKind::Full,
            0,
            false,
            false,
            "",
            "",
        );
        Self { context, builder, file: unit.get_file(), listing: source.listing(), pointer_bits: 8 * pointer_bytes }
    }

    pub fn finish(self) {
        self.builder.finalize();
    }

    fn location(&self, place: Place<'c>, line: u32) -> DILocation<'c> {
        self.builder.create_debug_location(self.context, line, 0, place.scope, place.inlined_at)
    }

    fn subprogram(&self, name: &str, line: u32, parameters: &[DIType<'c>], result: Option<Type>) -> DISubprogram<'c> {
        let Self { builder, file, .. } = self;
        let ty = builder.create_subroutine_type(*file, result.map(|ty| self.value_type(ty)), parameters, DIFlags::ZERO);
        let scope = file.as_debug_info_scope();
        builder.create_function(scope, name, None, *file, line, ty, false, true, line, DIFlags::PROTOTYPED, true)
    }

    fn value_type(&self, ty: Type) -> DIType<'c> {
        let lanes = if ty.lanes == 1 { &[][..] } else { &[ty.lanes] };
        match ty.scalar {
            Scalar::Pointer => {
                let (byte, space) = (self.array_type(Encoding::Signed, 8, &[]), AddressSpace::default());
                self.builder.create_pointer_type("", byte, self.pointer_bits as u64, 0, space).as_type()
            }
            Scalar::Bool => self.array_type(Encoding::Unsigned, 8, lanes),
            Scalar::F32 => self.array_type(Encoding::Float, 32, lanes),
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => {
                self.array_type(Encoding::Signed, ty.lane_bits(), lanes)
            }
        }
    }

    /// Describes an array. Its 8-bit elements are shown as numbers, not as characters.
    fn array_type(&self, encoding: Encoding, bits: usize, shape: &[usize]) -> DIType<'c> {
        let code = match encoding {
            Encoding::Signed => DW_ATE_SIGNED,
            Encoding::Unsigned => DW_ATE_UNSIGNED,
            Encoding::Float => DW_ATE_FLOAT,
        };
        let element = self.builder.create_basic_type(&encoding.type_name(bits), bits as u64, code, DIFlags::ZERO);
        let element = element.expect("it has a name").as_type();
        if shape.is_empty() {
            return element;
        }
        let axes: Vec<_> = shape.iter().map(|&size| 0..size as i64).collect();
        self.builder.create_array_type(element, (bits * shape.iter().product::<usize>()) as u64, 0, &axes).as_type()
    }

    /// Describes a function and its variables, which are in these slots of its entry block.
    pub fn describe(&self, source: &Function, function: FunctionValue<'c>, slots: &[PointerValue<'c>]) -> Place<'c> {
        let Self { builder, file, .. } = self;
        let line = self.listing.function(source).first;
        let types: Vec<_> = source.variables.iter().map(|&(_, ty)| self.value_type(ty)).collect();
        let (name, result) = (function.get_name().to_string_lossy(), source.result.as_ref().map(loops::Expr::ty));
        let subprogram = self.subprogram(&name, line, &types[..source.parameter_count], result);
        function.set_subprogram(subprogram);

        let place = Place { scope: subprogram.as_debug_info_scope(), inlined_at: None };
        let entry = function.get_first_basic_block().expect("the slots are in it");
        for (index, ((name, _), ty)) in source.variables.iter().zip(types).enumerate() {
            // A debugger would parse the text form's `input.0` as a member of a struct, so this uses an underscore.
            let (name, scope, flags) = (format!("{name}_{index}"), place.scope, DIFlags::ZERO);
            let variable = if index < source.parameter_count {
                builder.create_parameter_variable(scope, &name, index as u32 + 1, *file, line, ty, false, flags)
            } else {
                builder.create_auto_variable(scope, &name, *file, line, ty, false, flags, 0)
            };
            ffi::declare_variable(builder, variable, slots[index], self.location(place, line), entry);
        }
        place
    }
}

impl<'u, 'c> Body<'u, '_, 'c> {
    /// Sets the source line of the instructions that follow.
    pub fn mark(&self, line: impl FnOnce(&Listing) -> u32) {
        if let Some((debug, place)) = self.unit.debug.as_ref().zip(self.debug_place) {
            self.builder.set_current_debug_location(debug.location(place, line(&debug.listing)));
        }
    }

    pub fn scope(&mut self, statement: &Stmt, scope: &Scope, body: &'u [Stmt]) -> Result<(), Error> {
        let outer = self.debug_place;
        self.debug_place = self
            .unit
            .debug
            .as_ref()
            .zip(outer)
            .map(|(debug, outer)| self.enter_scope(debug, outer, scope, debug.listing.statement(statement)));
        self.statements(body)?;
        self.debug_place = outer;
        Ok(())
    }

    fn enter_scope(&self, debug: &Debug<'_, 'c>, outer: Place<'c>, scope: &Scope, lines: Lines) -> Place<'c> {
        let (builder, line) = (&debug.builder, lines.first);
        let subprogram = debug.subprogram(&symbol(self.unit.source, &scope.name), line, &[], None);
        let place = Place { scope: subprogram.as_debug_info_scope(), inlined_at: Some(debug.location(outer, line)) };
        for tensor in &scope.tensors {
            let ty = debug.array_type(tensor.encoding, tensor.bits, &tensor.shape);
            let variable =
                builder.create_auto_variable(place.scope, &tensor.name, debug.file, line, ty, true, DIFlags::ZERO, 0);
            let base = self.function.get_nth_param(tensor.parameter as u32).expect("a tensor lies at a parameter");
            let contents = builder.create_expression(vec![DW_OP_PLUS_UCONST, tensor.offset as i64, DW_OP_DEREF]);
            ffi::bind_variable(builder, variable, base, contents, debug.location(place, line), self.current_block());
        }
        place
    }
}
