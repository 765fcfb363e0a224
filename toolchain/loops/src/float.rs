//! Expressions that produce or take float32. The ordinary arithmetic operators and comparisons also work on floats.

use crate::{CastOp, Expr, ExprKind, Type};

impl Expr {
    pub fn float(value: f32) -> Self {
        Self::new(Type::F32, ExprKind::Float(value.to_bits()))
    }

    /// An intrinsic that LLVM has for every type, such as `fabs`, on arguments of the result's type.
    pub fn overloaded(name: &str, arguments: &[&Expr]) -> Self {
        let ty = arguments[0].ty();
        Self::intrinsic(format!("llvm.{name}.{}", ty.llvm_suffix()), ty, arguments.iter().copied().cloned())
    }

    /// `self * factor + addend`, with one rounding. The core must have an instruction for it.
    pub fn fused_mul_add(&self, factor: &Expr, addend: &Expr) -> Self {
        Self::overloaded("fma", &[self, factor, addend])
    }

    pub fn negated(&self) -> Self {
        Self::new(self.ty(), ExprKind::Cast(CastOp::Negate, self.clone()))
    }

    /// The nearest float to each integer lane.
    pub fn to_float(&self, is_signed: bool) -> Self {
        let op = if is_signed { CastOp::SignedToFloat } else { CastOp::UnsignedToFloat };
        Self::new(Type::F32.with_lanes(self.ty().lanes), ExprKind::Cast(op, self.clone()))
    }

    /// Truncates and saturates each lane. NaN gives 0.
    pub fn to_integer(&self, lane: Type, is_signed: bool) -> Self {
        let op = if is_signed { CastOp::FloatToSigned } else { CastOp::FloatToUnsigned };
        Self::new(lane.with_lanes(self.ty().lanes), ExprKind::Cast(op, self.clone()))
    }

    /// Calls a pure function of libjit once for each lane.
    pub fn libjit(name: &'static str, lane: Type, arguments: &[&Expr]) -> Self {
        let call = |at| Self::new(lane, ExprKind::Libjit(name, arguments.iter().map(|each| each.pick([at])).collect()));
        Self::vector((0..arguments[0].ty().lanes).map(call).collect())
    }
}
