//! C constants that can hold addresses, unlike the loop IR's constants.

use inkwell::AddressSpace;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValueEnum, GlobalValue};

#[derive(Clone, Debug)]
pub enum Data {
    /// Any 32-bit number, as its bits.
    Word(u32),
    /// A string, which is written with a terminating NUL.
    Text(String),
    /// Fields that are laid out as in a C struct. This also serves for an array.
    Record(Vec<Data>),
    Null,
    /// The address of a function that another object defines.
    Function(String),
    /// The address of a separate constant that holds this data.
    Pointer(Box<Data>),
}

/// Adds an exported constant, and all that it points to.
pub fn define<'c>(context: &'c Context, module: &Module<'c>, symbol: &str, data: &Data) {
    Writer { context, module, symbol, pointees: 0 }.constant(symbol, data);
}

struct Writer<'a, 'c> {
    context: &'c Context,
    module: &'a Module<'c>,
    symbol: &'a str,
    pointees: usize,
}

impl<'c> Writer<'_, 'c> {
    fn constant(&mut self, name: &str, data: &Data) -> GlobalValue<'c> {
        let value = self.value(data);
        let global = self.module.add_global(value.get_type(), None, name);
        global.set_initializer(&value);
        global.set_constant(true);
        global
    }

    fn value(&mut self, data: &Data) -> BasicValueEnum<'c> {
        let context = self.context;
        match data {
            Data::Word(bits) => context.i32_type().const_int((*bits).into(), false).into(),
            Data::Text(text) => context.const_string(text.as_bytes(), true).into(),
            Data::Record(members) => {
                context.const_struct(&Vec::from_iter(members.iter().map(|member| self.value(member))), false).into()
            }
            Data::Null => context.ptr_type(AddressSpace::default()).const_null().into(),
            Data::Function(name) => {
                let function = self.module.add_function(name, context.void_type().fn_type(&[], false), None);
                function.as_global_value().as_pointer_value().into()
            }
            Data::Pointer(pointee) => {
                self.pointees += 1;
                let global = self.constant(&format!("{}.{}", self.symbol, self.pointees), pointee);
                global.set_linkage(Linkage::Internal);
                global.as_pointer_value().into()
            }
        }
    }
}
