//! Expressions: typed trees without side effects.

use std::sync::Arc;

use crate::{ConstantId, FunctionId, Type};

/// A function's mutable local. Its parameters are the first ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var {
    pub index: usize,
    pub ty: Type,
}

/// Integers wrap, and are signed unless the name says otherwise. A shift must be by less than the lane's width, and a
/// division must neither be by 0 nor overflow. Floats have only `Add`, `Sub`, `Mul` and `Div`, as IEEE 754 defines
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    UnsignedDiv,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    UnsignedShr,
    Min,
    Max,
}

/// If an operand is NaN, only `Ne` is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    UnsignedLt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastOp {
    SignExtend,
    ZeroExtend,
    Truncate,
    /// The same bits under another type.
    Bits,
    SignedToFloat,
    UnsignedToFloat,
    /// This and `FloatToUnsigned` round towards zero and saturate, and give 0 for NaN.
    FloatToSigned,
    FloatToUnsigned,
    /// Negates a float.
    Negate,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    /// The same value in every lane.
    Int(i64),
    /// The bits of a float.
    Float(u32),
    Var(Var),
    /// The address of a constant.
    Constant(ConstantId),
    /// The address of an earlier function, to be passed to an external function as a callback.
    Function(FunctionId),
    /// A pointer plus a signed 32-bit count of bytes. The result may lie outside any object.
    Offset(Expr, Expr),
    Load {
        address: Expr,
        align: usize,
    },
    Binary(BinaryOp, Expr, Expr),
    Compare(CompareOp, Expr, Expr),
    Select {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    Cast(CastOp, Expr),
    /// A vector with a scalar in every lane.
    Splat(Expr),
    /// A vector of these scalars.
    Vector(Vec<Expr>),
    /// Picks lanes of two vectors of one type, numbered across both. One lane gives a scalar.
    Shuffle(Expr, Expr, Vec<usize>),
    /// An LLVM intrinsic without side effects, under its full name.
    Intrinsic(String, Vec<Expr>),
    /// A function of libjit without side effects, on scalars.
    Libjit(&'static str, Vec<Expr>),
}

/// An expression is evaluated wherever it is used, so a load or a variable gives the value that it has at that point.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    ty: Type,
    kind: Arc<ExprKind>,
}

impl Expr {
    pub(crate) fn new(ty: Type, kind: ExprKind) -> Self {
        Self { ty, kind: Arc::new(kind) }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn kind(&self) -> &ExprKind {
        &self.kind
    }

    pub fn int(ty: Type, value: i64) -> Self {
        let unused = 64 - ty.lane_bits();
        Self::new(ty, ExprKind::Int(value << unused >> unused))
    }

    pub fn as_int(&self) -> Option<i64> {
        match *self.kind {
            ExprKind::Int(value) => Some(value),
            _ => None,
        }
    }

    pub fn intrinsic(name: impl Into<String>, ty: Type, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self::new(ty, ExprKind::Intrinsic(name.into(), arguments.into_iter().collect()))
    }

    pub fn vector(lanes: Vec<Expr>) -> Self {
        match lanes.as_slice() {
            [only] => only.clone(),
            _ => Self::new(lanes[0].ty.with_lanes(lanes.len()), ExprKind::Vector(lanes)),
        }
    }

    /// This pointer plus a count of bytes.
    pub fn at(&self, bytes: impl Into<Expr>) -> Self {
        let bytes = bytes.into();
        assert_eq!((self.ty, bytes.ty), (Type::POINTER, Type::I32));
        match (self.kind(), bytes.as_int()) {
            (_, Some(0)) => self.clone(),
            (ExprKind::Offset(base, first), Some(_)) if first.as_int().is_some() => base.at(first.clone() + bytes),
            _ => Self::new(Type::POINTER, ExprKind::Offset(self.clone(), bytes)),
        }
    }

    /// This address as a base and a literal count of bytes.
    pub fn split_offset(&self) -> (Self, i64) {
        match self.kind() {
            ExprKind::Offset(base, bytes) if let Some(bytes) = bytes.as_int() => (base.clone(), bytes),
            _ => (self.clone(), 0),
        }
    }

    /// Loads from this address, which is aligned for one lane.
    pub fn load(&self, ty: Type) -> Self {
        self.load_aligned(ty, ty.lane_alignment())
    }

    pub fn load_aligned(&self, ty: Type, align: usize) -> Self {
        assert_eq!(self.ty, Type::POINTER);
        Self::new(ty, ExprKind::Load { address: self.clone(), align })
    }

    /// Converts an operand to this expression's type. An integer literal takes any type, and a scalar is splatted.
    fn conform(&self, other: impl Into<Expr>) -> Self {
        let other = other.into();
        let other = other.as_int().map_or_else(|| other.splat(self.ty.lanes), |value| Self::int(self.ty, value));
        assert_eq!(self.ty, other.ty, "operands of different types");
        other
    }

    pub fn binary(&self, op: BinaryOp, other: impl Into<Expr>) -> Self {
        use BinaryOp::{Add, And, Div, Mul, Or, Shl, Shr, Sub, UnsignedShr};
        let other = self.conform(other);
        match (op, self.as_int(), other.as_int()) {
            (Add, Some(a), Some(b)) => Self::int(self.ty, a.wrapping_add(b)),
            (Sub, Some(a), Some(b)) => Self::int(self.ty, a.wrapping_sub(b)),
            (Mul, Some(a), Some(b)) => Self::int(self.ty, a.wrapping_mul(b)),
            (Add | Sub | Or | Shl | Shr | UnsignedShr, _, Some(0)) | (Mul | Div, _, Some(1)) => self.clone(),
            (And, _, Some(-1)) => self.clone(),
            (Add, Some(0), _) | (Mul, _, Some(0)) | (And, Some(-1), _) => other,
            _ => Self::new(self.ty, ExprKind::Binary(op, self.clone(), other)),
        }
    }

    pub fn min(&self, other: impl Into<Expr>) -> Self {
        self.binary(BinaryOp::Min, other)
    }

    pub fn max(&self, other: impl Into<Expr>) -> Self {
        self.binary(BinaryOp::Max, other)
    }

    pub fn unsigned_shr(&self, bits: impl Into<Expr>) -> Self {
        self.binary(BinaryOp::UnsignedShr, bits)
    }

    fn compare(&self, op: CompareOp, other: impl Into<Expr>) -> Self {
        Self::new(Type::BOOL.with_lanes(self.ty.lanes), ExprKind::Compare(op, self.clone(), self.conform(other)))
    }

    pub fn equals(&self, other: impl Into<Expr>) -> Self {
        self.compare(CompareOp::Eq, other)
    }

    pub fn differs_from(&self, other: impl Into<Expr>) -> Self {
        self.compare(CompareOp::Ne, other)
    }

    pub fn at_most(&self, other: impl Into<Expr>) -> Self {
        self.compare(CompareOp::Le, other)
    }

    pub fn unsigned_less_than(&self, other: impl Into<Expr>) -> Self {
        self.compare(CompareOp::UnsignedLt, other)
    }

    pub fn less_than(&self, other: impl Into<Expr>) -> Self {
        self.compare(CompareOp::Lt, other)
    }

    /// Whether `start <= self < end`, in one comparison.
    pub fn within(&self, range: std::ops::Range<usize>) -> Self {
        (self.clone() - range.start).unsigned_less_than(range.len())
    }

    pub fn select(&self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Self {
        let then = then.into();
        if let Some(known) = self.as_int() {
            return if known == 0 { then.conform(otherwise) } else { then };
        }
        Self::new(then.ty, ExprKind::Select { condition: self.clone(), otherwise: then.conform(otherwise), then })
    }

    fn resize(&self, lane: Type, widen: CastOp) -> Self {
        let ty = lane.with_lanes(self.ty.lanes);
        match ty.lane_bits().cmp(&self.ty.lane_bits()) {
            std::cmp::Ordering::Less => Self::new(ty, ExprKind::Cast(CastOp::Truncate, self.clone())),
            std::cmp::Ordering::Equal => self.clone(),
            std::cmp::Ordering::Greater => Self::new(ty, ExprKind::Cast(widen, self.clone())),
        }
    }

    /// Sign-extends or truncates each lane.
    pub fn to(&self, lane: Type) -> Self {
        match self.as_int() {
            Some(value) => Self::int(lane.with_lanes(self.ty.lanes), value),
            None => self.resize(lane, CastOp::SignExtend),
        }
    }

    /// Zero-extends or truncates each lane.
    pub fn unsigned_to(&self, lane: Type) -> Self {
        self.resize(lane, CastOp::ZeroExtend)
    }

    pub fn bits_as(&self, ty: Type) -> Self {
        assert_eq!(self.ty.lane_bits() * self.ty.lanes, ty.lane_bits() * ty.lanes);
        if ty == self.ty { self.clone() } else { Self::new(ty, ExprKind::Cast(CastOp::Bits, self.clone())) }
    }

    pub fn splat(&self, lanes: usize) -> Self {
        if lanes == self.ty.lanes {
            return self.clone();
        }
        assert_eq!(self.ty.lanes, 1);
        let ty = self.ty.with_lanes(lanes);
        self.as_int().map_or_else(|| Self::new(ty, ExprKind::Splat(self.clone())), |value| Self::int(ty, value))
    }

    pub fn shuffle(&self, other: &Expr, lanes: impl IntoIterator<Item = usize>) -> Self {
        assert_eq!(self.ty, other.ty);
        let lanes: Vec<usize> = lanes.into_iter().collect();
        if lanes.iter().copied().eq(0..self.ty.lanes) {
            return self.clone();
        }
        Self::new(self.ty.with_lanes(lanes.len()), ExprKind::Shuffle(self.clone(), other.clone(), lanes))
    }

    /// Some of this vector's lanes.
    pub fn pick(&self, lanes: impl IntoIterator<Item = usize>) -> Self {
        self.shuffle(self, lanes)
    }

    /// This vector's lanes, then the other's.
    pub fn join(&self, other: &Expr) -> Self {
        self.shuffle(other, 0..2 * self.ty.lanes)
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Self::new(var.ty, ExprKind::Var(var))
    }
}

impl From<FunctionId> for Expr {
    fn from(id: FunctionId) -> Self {
        Self::new(Type::POINTER, ExprKind::Function(id))
    }
}

impl From<ConstantId> for Expr {
    fn from(id: ConstantId) -> Self {
        Self::new(Type::POINTER, ExprKind::Constant(id))
    }
}
