//! The bounds that every verified graph keeps, so that later stages can count and address in 32 bits.

pub const MAX_RANK: usize = 8;

/// Of any tensor, and of the input of a convolution or a pool together with its padding.
pub const MAX_TENSOR_BYTES: usize = 1 << 28;

/// Of the elements that a pool or a reduction gathers into one. Their sum cannot overflow an int32.
pub const MAX_SUMMED_ELEMENTS: usize = 1 << 23;

/// Of an addition's left shift. Its operands and their sum cannot overflow an int32.
pub const MAX_ADD_SHIFT: u32 = 20;

/// Of the steps in one formula.
pub const MAX_FORMULA_STEPS: usize = 1 << 12;

/// Of a formula's steps, times the copies of them that its schedule asks for.
pub const MAX_COPIED_STEPS: usize = 1 << 14;

/// Of operations on results of operations, in a formula that a user writes. Flattening recurses over them.
pub const MAX_EXPRESSION_DEPTH: usize = 512;

/// Of regions within regions, and of a formula's loops within loops.
pub const MAX_NESTING: usize = 16;
