//! What LLVM would do one lane at a time on x86.

use inkwell::FloatPredicate;
use inkwell::types::VectorType;
use inkwell::values::{InstructionOpcode as Opcode, VectorValue};
use tinsmith_loops::Type;

use super::expression::Value;
use super::statement::Body;
use super::{literal, value_type};

impl<'c> Body<'_, '_, 'c> {
    /// Truncates floats to int32 lanes, with saturation. The plain conversion is used only where it is defined.
    pub(super) fn saturating_truncation(&self, floats: VectorValue<'c>, ty: Type) -> Value<'c> {
        let (context, builder) = (self.unit.context, &self.builder);
        let splat = |number: f64| VectorType::const_vector(&vec![context.f32_type().const_float(number); ty.lanes]);
        let edge = -f64::from(i32::MIN);
        let mut result = builder.build_cast(Opcode::FPToSI, floats, value_type(context, ty), "")?;
        for (predicate, other, number) in [
            (FloatPredicate::OLT, splat(-edge), i32::MIN),
            (FloatPredicate::OGE, splat(edge), i32::MAX),
            (FloatPredicate::UNO, floats, 0),
        ] {
            let applies = builder.build_float_compare(predicate, floats, other, "")?;
            result = builder.build_select(applies, literal(context, ty, number.into()), result, "")?;
        }
        Ok(result)
    }
}
