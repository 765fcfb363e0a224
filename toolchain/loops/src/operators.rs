//! Rust's operators and literals as expressions, so that kernels read as the arithmetic that they emit.

use std::ops;

use crate::{BinaryOp, Expr, Type, Var};

impl Var {
    pub fn get(self) -> Expr {
        self.into()
    }

    /// The pointer that this variable holds, plus a count of bytes.
    pub fn at(self, bytes: impl Into<Expr>) -> Expr {
        self.get().at(bytes)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl From<bool> for Expr {
    fn from(value: bool) -> Self {
        Self::int(Type::BOOL, value.into())
    }
}

impl From<i32> for Expr {
    fn from(value: i32) -> Self {
        Self::int(Type::I32, value.into())
    }
}

impl From<usize> for Expr {
    fn from(value: usize) -> Self {
        i32::try_from(value).expect("the graph's limits keep sizes within 31 bits").into()
    }
}

impl From<isize> for Expr {
    fn from(value: isize) -> Self {
        i32::try_from(value).expect("the graph's limits keep offsets within 32 bits").into()
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        operators!(@for Expr, $name $method $op);
        operators!(@for &Expr, $name $method $op);
        operators!(@for Var, $name $method $op);
    )*};
    (@for $left:ty, $name:ident $method:ident $op:ident) => {
        impl<T: Into<Expr>> ops::$name<T> for $left {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                Expr::from(self).binary(BinaryOp::$op, other)
            }
        }
    };
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr);
