//! Expressions that make or take float32. The arithmetic operators and the comparisons serve floats as they stand.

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
        Self::new(Type::F32.with_lanes(self.ty().lanes), ExprKind::Cast(op, self.clone())).fenced()
    }

    /// Truncates and saturates each lane. NaN gives 0.
    pub fn to_integer(&self, lane: Type, is_signed: bool) -> Self {
        if self.ty().lanes > 1 && lane.lane_bits() < 32 {
            // QEMU 7.2 aborts on RISC-V's narrowing conversion.
            let least: i32 = if is_signed { -1 << (lane.lane_bits() - 1) } else { 0 };
            return self.to_integer(Type::I32, true).max(least).min(least + (1 << lane.lane_bits()) - 1).to(lane);
        }
        let (ty, sign) = (lane.with_lanes(self.ty().lanes), if is_signed { 's' } else { 'u' });
        let name = format!("llvm.fpto{sign}i.sat.{}.{}", ty.llvm_suffix(), self.ty().llvm_suffix());
        Self::intrinsic(name, ty, [self.fenced()])
    }

    /// Hides where a vector comes from, for two of LLVM 22's faults on Helium. It joins a conversion and a scaling by a
    /// power of two into a fixed-point `vcvt`, and may then encode a register's number where the count of fraction bits
    /// belongs. And it turns round a comparison with a splat, which changes the answer for NaN.
    pub fn fenced(&self) -> Self {
        if self.ty().lanes == 1 { self.clone() } else { Self::overloaded("arithmetic.fence", &[self]) }
    }

    /// A pure function of libjit, on each lane in turn.
    pub fn libjit(name: &'static str, lane: Type, arguments: &[&Expr]) -> Self {
        let call = |at| Self::new(lane, ExprKind::Libjit(name, arguments.iter().map(|each| each.pick([at])).collect()));
        Self::vector((0..arguments[0].ty().lanes).map(call).collect())
    }
}
