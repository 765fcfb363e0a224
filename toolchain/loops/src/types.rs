//! The types of values.

/// Integers carry no sign; operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    Pointer,
}

/// A scalar type, or a vector type if it has several lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl Type {
    pub const BOOL: Self = Self::of(Scalar::Bool);
    pub const I8: Self = Self::of(Scalar::I8);
    pub const I16: Self = Self::of(Scalar::I16);
    pub const I32: Self = Self::of(Scalar::I32);
    pub const I64: Self = Self::of(Scalar::I64);
    pub const F32: Self = Self::of(Scalar::F32);
    pub const POINTER: Self = Self::of(Scalar::Pointer);

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub const fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    /// The bits of one lane.
    ///
    /// # Panics
    /// This panics for a pointer, whose size depends on the target.
    pub fn lane_bits(self) -> usize {
        match self.scalar {
            Scalar::Bool => 1,
            Scalar::I8 => 8,
            Scalar::I16 => 16,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 => 64,
            Scalar::Pointer => panic!("a pointer's size is the target's"),
        }
    }

    /// The alignment that one lane has on every target.
    pub fn lane_alignment(self) -> usize {
        if self.scalar == Scalar::Pointer { 4 } else { self.lane_bits().div_ceil(8) }
    }

    pub fn is_float(self) -> bool {
        self.scalar == Scalar::F32
    }

    /// The type as it is spelt in the name of an LLVM intrinsic, such as `v4i32`.
    pub fn llvm_suffix(self) -> String {
        let lane = format!("{}{}", if self.is_float() { 'f' } else { 'i' }, self.lane_bits());
        if self.lanes == 1 { lane } else { format!("v{}{lane}", self.lanes) }
    }

    pub fn bytes(self) -> usize {
        self.lane_bits() * self.lanes / 8
    }
}
