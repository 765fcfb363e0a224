//! Expressions.

use std::collections::HashMap;

use inkwell::IntPredicate;
use inkwell::intrinsics::Intrinsic;
use inkwell::types::{BasicTypeEnum, VectorType};
use inkwell::values::BasicValueEnum::{IntValue, PointerValue, VectorValue};
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue, InstructionOpcode as Opcode};
use tinsmith_loops::{BinaryOp, CastOp, CompareOp, Expr, ExprKind, Type};
use tinsmith_target::Architecture;

use super::statement::Body;
use super::{call, floats, function_type, literal, value_type};
use crate::{Error, ffi};

pub(super) type Value<'c> = Result<BasicValueEnum<'c>, Error>;

/// The nodes of one expression that have already been translated. Without this, shared nodes could take exponential
/// time.
type Known<'c> = HashMap<*const ExprKind, BasicValueEnum<'c>>;

impl<'c> Body<'_, '_, 'c> {
    pub fn evaluate(&self, expr: &Expr) -> Value<'c> {
        self.node(expr, &mut Known::new())
    }

    /// Declares an intrinsic that is overloaded on these types.
    pub fn overloaded(&self, name: &str, types: &[BasicTypeEnum]) -> FunctionValue<'c> {
        let declared = Intrinsic::find(name).and_then(|found| found.get_declaration(&self.unit.module, types));
        declared.expect("LLVM has the intrinsics that the translation itself uses")
    }

    fn node(&self, expr: &Expr, known: &mut Known<'c>) -> Value<'c> {
        let key = std::ptr::from_ref(expr.kind());
        if let Some(&value) = known.get(&key) {
            return Ok(value);
        }
        let (context, builder, ty) = (self.unit.context, &self.builder, expr.ty());
        let mut of = |operand| self.node(operand, known);
        let value = match expr.kind() {
            ExprKind::Int(value) => literal(context, ty, *value),
            ExprKind::Float(bits) => {
                builder.build_bit_cast(literal(context, Type::I32, (*bits).into()), context.f32_type(), "")?
            }
            ExprKind::Var(var) => builder.build_load(value_type(context, ty), self.place(*var), "")?,
            ExprKind::Constant(id) => self.unit.constants[id.0].as_pointer_value().into(),
            ExprKind::Function(id) => self.unit.functions[id.0].as_global_value().as_pointer_value().into(),
            ExprKind::Offset(base, bytes) => {
                ffi::offset(context, builder, of(base)?.into_pointer_value(), of(bytes)?.into_int_value())?.into()
            }
            ExprKind::Load { address, align } => {
                let value = builder.build_load(value_type(context, ty), of(address)?.into_pointer_value(), "")?;
                value.as_instruction_value().expect("a load is an instruction").set_alignment(*align as u32)?;
                value
            }
            ExprKind::Binary(op, left, right) if ty.is_float() => self.float_binary(*op, of(left)?, of(right)?)?,
            ExprKind::Compare(op, left, right) if left.ty().is_float() => {
                self.float_compare(*op, of(left)?, of(right)?)?
            }
            ExprKind::Binary(op @ (BinaryOp::Div | BinaryOp::UnsignedDiv), left, right)
                if self.divides_in_libjit(right) =>
            {
                let routine = if *op == BinaryOp::Div { "integer_divide" } else { "integer_divide_unsigned" };
                self.evaluate(&Expr::libjit(routine, ty, &[left, right]))?
            }
            ExprKind::Binary(op, left, right) => self.binary(*op, of(left)?, of(right)?)?,
            ExprKind::Compare(op, left, right) => self.compare(*op, of(left)?, of(right)?)?,
            ExprKind::Select { condition, then, otherwise } => match of(condition)? {
                VectorValue(lanes) => builder.build_select(lanes, of(then)?, of(otherwise)?, "")?,
                scalar => builder.build_select(scalar.into_int_value(), of(then)?, of(otherwise)?, "")?,
            },
            ExprKind::Cast(op @ (CastOp::FloatToSigned | CastOp::FloatToUnsigned), operand)
                if self.avoids_truncation(ty) =>
            {
                self.evaluate(&floats::truncated(operand, ty, *op == CastOp::FloatToSigned))?
            }
            ExprKind::Cast(op, operand) => self.cast(*op, of(operand)?, ty)?,
            ExprKind::Splat(lane) => {
                let first = self.vector(ty, &[of(lane)?])?;
                self.shuffle(first, first, &vec![0; ty.lanes])?
            }
            ExprKind::Vector(lanes) => self.vector(ty, &lanes.iter().map(of).collect::<Result<Vec<_>, _>>()?)?,
            ExprKind::Shuffle(left, right, lanes) if left.ty().lanes == 1 => {
                let both = self.vector(ty.with_lanes(2), &[of(left)?, of(right)?])?;
                self.shuffle(both, both, lanes)?
            }
            ExprKind::Shuffle(left, right, lanes) => self.shuffle(of(left)?, of(right)?, lanes)?,
            ExprKind::Intrinsic(name, arguments) => {
                let values = arguments.iter().map(of).collect::<Result<Vec<_>, _>>()?;
                call(builder, self.intrinsic(name, arguments, ty)?, &values)?.try_as_basic_value().unwrap_basic()
            }
            ExprKind::Libjit(routine, arguments) => {
                let values = arguments.iter().map(of).collect::<Result<Vec<_>, _>>()?;
                let function = self.unit.import(routine, arguments.iter().map(Expr::ty), ty);
                call(builder, function, &values)?.try_as_basic_value().unwrap_basic()
            }
        };
        known.insert(key, value);
        Ok(value)
    }

    /// On Xtensa, integer code calls no helper of libgcc. LLVM divides by a power of two with shifts.
    fn divides_in_libjit(&self, divisor: &Expr) -> bool {
        self.unit.machine.target.architecture == Architecture::Xtensa
            && divisor.ty() == Type::I64
            && divisor.as_int().is_none_or(|known| known.count_ones() != 1)
    }

    fn cast(&self, op: CastOp, operand: BasicValueEnum<'c>, ty: Type) -> Value<'c> {
        let opcode = match (op, operand) {
            (CastOp::SignExtend, _) => Opcode::SExt,
            (CastOp::ZeroExtend, _) => Opcode::ZExt,
            (CastOp::Truncate, _) => Opcode::Trunc,
            (CastOp::Bits, _) => Opcode::BitCast,
            (CastOp::SignedToFloat | CastOp::UnsignedToFloat, _) => {
                return self.integer_to_float(operand, ty, op == CastOp::SignedToFloat);
            }
            (CastOp::FloatToSigned, VectorValue(floats))
                if ty.lane_bits() == 32 && self.unit.machine.target.architecture == Architecture::X86_64 =>
            {
                return self.saturating_truncation(floats, ty);
            }
            (CastOp::FloatToSigned | CastOp::FloatToUnsigned, _) => {
                return self.float_to_integer(operand, ty, op == CastOp::FloatToSigned);
            }
            (CastOp::Negate, VectorValue(lanes)) => return Ok(self.builder.build_float_neg(lanes, "")?.into()),
            (CastOp::Negate, _) => return Ok(self.builder.build_float_neg(operand.into_float_value(), "")?.into()),
        };
        Ok(self.builder.build_cast(opcode, operand, value_type(self.unit.context, ty), "")?)
    }

    pub(super) fn binary(&self, op: BinaryOp, left: BasicValueEnum<'c>, right: BasicValueEnum<'c>) -> Value<'c> {
        let extremum = |name| {
            let intrinsic = self.overloaded(name, &[left.get_type()]);
            Ok(call(&self.builder, intrinsic, &[left, right])?.try_as_basic_value().unwrap_basic())
        };
        let opcode = match op {
            BinaryOp::Add => Opcode::Add,
            BinaryOp::Sub => Opcode::Sub,
            BinaryOp::Mul => Opcode::Mul,
            BinaryOp::Div => Opcode::SDiv,
            BinaryOp::UnsignedDiv => Opcode::UDiv,
            BinaryOp::Xor => Opcode::Xor,
            BinaryOp::And => Opcode::And,
            BinaryOp::Or => Opcode::Or,
            BinaryOp::Shl => Opcode::Shl,
            BinaryOp::Shr => Opcode::AShr,
            BinaryOp::UnsignedShr => Opcode::LShr,
            BinaryOp::Min => return extremum("llvm.smin"),
            BinaryOp::Max => return extremum("llvm.smax"),
        };
        Ok(self.builder.build_binop(opcode, left, right, "")?)
    }

    fn compare(&self, op: CompareOp, left: BasicValueEnum<'c>, right: BasicValueEnum<'c>) -> Value<'c> {
        let predicate = match op {
            CompareOp::Eq => IntPredicate::EQ,
            CompareOp::Ne => IntPredicate::NE,
            CompareOp::Lt => IntPredicate::SLT,
            CompareOp::Le => IntPredicate::SLE,
            CompareOp::UnsignedLt => IntPredicate::ULT,
        };
        Ok(match (left, right) {
            (IntValue(a), IntValue(b)) => self.builder.build_int_compare(predicate, a, b, "")?.into(),
            (PointerValue(a), PointerValue(b)) => self.builder.build_int_compare(predicate, a, b, "")?.into(),
            (VectorValue(a), VectorValue(b)) => self.builder.build_int_compare(predicate, a, b, "")?.into(),
            _ => unreachable!("the operands of a comparison have one type"),
        })
    }

    fn lane_number(&self, lane: usize) -> inkwell::values::IntValue<'c> {
        self.unit.context.i32_type().const_int(lane as u64, false)
    }

    /// A vector whose first lanes are these.
    fn vector(&self, ty: Type, lanes: &[BasicValueEnum<'c>]) -> Value<'c> {
        let mut vector = value_type(self.unit.context, ty).into_vector_type().get_poison();
        for (at, &lane) in lanes.iter().enumerate() {
            vector = self.builder.build_insert_element(vector, lane, self.lane_number(at), "")?;
        }
        Ok(vector.into())
    }

    fn shuffle(&self, left: BasicValueEnum<'c>, right: BasicValueEnum<'c>, lanes: &[usize]) -> Value<'c> {
        let (left, right) = (left.into_vector_value(), right.into_vector_value());
        let width = left.get_type().get_size() as usize;
        if let Some(lane) = lanes.iter().find(|&&lane| lane >= 2 * width) {
            return Err(Error::Malformed(format!("a shuffle picks lane {lane} of two vectors of {width}")));
        }
        if let &[lane] = lanes {
            let from = if lane < width { left } else { right };
            return Ok(self.builder.build_extract_element(from, self.lane_number(lane % width), "")?);
        }
        let mask: Vec<_> = lanes.iter().map(|&lane| self.lane_number(lane)).collect();
        Ok(self.builder.build_shuffle_vector(left, right, VectorType::const_vector(&mask), "")?.into())
    }

    /// Declares an intrinsic with the types of this call. LLVM's verifier then checks them against its own table.
    fn intrinsic(&self, name: &str, arguments: &[Expr], result: Type) -> Result<FunctionValue<'c>, Error> {
        let module = &self.unit.module;
        let ty = function_type(self.unit.context, arguments.iter().map(Expr::ty), Some(result));
        let function = module.get_function(name).unwrap_or_else(|| module.add_function(name, ty, None));
        if function.get_intrinsic_id() == 0 || function.get_type() != ty {
            return Err(Error::Malformed(format!("LLVM has no intrinsic `{name}` of this type")));
        }
        Ok(function)
    }
}
