//! Float arithmetic and conversions, with the work-arounds that LLVM and QEMU need for vectors of them.

use inkwell::FloatPredicate;
use inkwell::values::BasicValueEnum::{FloatValue, VectorValue};
use inkwell::values::{BasicValueEnum, InstructionOpcode as Opcode};
use tinsmith_loops::{BinaryOp, CompareOp, Expr, Type};

use super::expression::Value;
use super::statement::Body;
use super::{call, value_type};
use crate::Error;

impl<'c> Body<'_, '_, 'c> {
    pub(super) fn float_binary(&self, op: BinaryOp, left: BasicValueEnum<'c>, right: BasicValueEnum<'c>) -> Value<'c> {
        let opcode = match op {
            BinaryOp::Add => Opcode::FAdd,
            BinaryOp::Sub => Opcode::FSub,
            BinaryOp::Mul => Opcode::FMul,
            BinaryOp::Div => Opcode::FDiv,
            _ => return Err(Error::Malformed(format!("floats have no {op:?}"))),
        };
        Ok(self.builder.build_binop(opcode, left, right, "")?)
    }

    pub(super) fn float_compare(
        &self,
        op: CompareOp,
        left: BasicValueEnum<'c>,
        right: BasicValueEnum<'c>,
    ) -> Value<'c> {
        let predicate = match op {
            CompareOp::Eq => FloatPredicate::OEQ,
            CompareOp::Ne => FloatPredicate::UNE,
            CompareOp::Lt => FloatPredicate::OLT,
            CompareOp::Le => FloatPredicate::OLE,
            CompareOp::UnsignedLt => return Err(Error::Malformed(format!("floats have no {op:?}"))),
        };
        let right = if op == CompareOp::Ne { right } else { self.fenced(right)? };
        Ok(match (left, right) {
            (FloatValue(a), FloatValue(b)) => self.builder.build_float_compare(predicate, a, b, "")?.into(),
            (VectorValue(a), VectorValue(b)) => self.builder.build_float_compare(predicate, a, b, "")?.into(),
            _ => unreachable!("the operands of a comparison have one type"),
        })
    }

    pub(super) fn integer_to_float(&self, operand: BasicValueEnum<'c>, ty: Type, is_signed: bool) -> Value<'c> {
        let opcode = if is_signed { Opcode::SIToFP } else { Opcode::UIToFP };
        self.fenced(self.builder.build_cast(opcode, operand, value_type(self.unit.context, ty), "")?)
    }

    /// Whether [`truncated`] must stand in for a conversion to integers of this type.
    pub(super) fn avoids_truncation(&self, ty: Type) -> bool {
        ty.lanes > 1 && (ty.lane_bits() < 32 || self.unit.machine.target.architecture.is_riscv())
    }

    pub(super) fn float_to_integer(&self, operand: BasicValueEnum<'c>, ty: Type, is_signed: bool) -> Value<'c> {
        let result = value_type(self.unit.context, ty);
        let name = if is_signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
        let intrinsic = self.overloaded(name, &[result, operand.get_type()]);
        Ok(call(&self.builder, intrinsic, &[self.fenced(operand)?])?.try_as_basic_value().unwrap_basic())
    }

    /// Hides where a vector of floats comes from, to avoid two of LLVM 22's faults on Helium.
    ///
    /// LLVM joins a conversion and a scaling by a power of two into a fixed-point `vcvt`, and may then encode a register's
    /// number where the count of fraction bits belongs. It also swaps the operands of a comparison with a splat, which
    /// changes the answer for NaN.
    fn fenced(&self, value: BasicValueEnum<'c>) -> Value<'c> {
        if !value.is_vector_value() {
            return Ok(value);
        }
        let fence = self.overloaded("llvm.arithmetic.fence", &[value.get_type()]);
        Ok(call(&self.builder, fence, &[value])?.try_as_basic_value().unwrap_basic())
    }
}

/// Converts a vector of floats to integers without RISC-V's narrowing or truncating vector instructions. QEMU 7.2 aborts
/// on the first, and on the second if a block of its translation happens to start there.
pub(super) fn truncated(floats: &Expr, ty: Type, is_signed: bool) -> Expr {
    let (words, bits) = (Type::I32.with_lanes(ty.lanes), ty.lane_bits());
    if bits < 32 {
        let least = if is_signed { -1 << (bits - 1) } else { 0 };
        return floats.to_integer(Type::I32, true).max(least).min(least + (1 << bits) - 1).to(ty);
    }
    if bits > 32 || !is_signed {
        return Expr::vector((0..ty.lanes).map(|lane| floats.pick([lane]).to_integer(ty, is_signed)).collect());
    }
    let (size, limit) = (Expr::overloaded("fabs", &[floats]), Expr::float(-(i32::MIN as f32)).splat(ty.lanes));
    let inside = size.less_than(&limit).select(&size, Expr::float(0.0));
    let name = format!("llvm.lrint.{}.{}", words.llvm_suffix(), floats.ty().llvm_suffix());
    let nearest = Expr::intrinsic(name, words, [inside.clone()]);
    let whole = inside.less_than(nearest.to_float(true)).select(&nearest - 1, &nearest);
    let sign = floats.bits_as(words) >> 31;
    limit.at_most(&size).select(&sign ^ i32::MAX, (whole ^ &sign) - &sign)
}
