//! The bounds that every verified graph keeps, so that later stages can count and address in 32 bits.

pub const MAX_RANK: usize = 8;

/// The largest size of a tensor. It also limits the padded input of a convolution or a pool.
pub const MAX_TENSOR_BYTES: usize = 1 << 28;

/// The bound on a window's span, stride and padding, so that positions in it fit an int32.
pub const MAX_WINDOW_EXTENT: usize = (1 << 28) - 1;

/// The most elements that a pool or a reduction may combine into one, so that their sum cannot overflow an int32.
pub const MAX_SUMMED_ELEMENTS: usize = 1 << 23;

/// The largest left shift of an addition, so that its operands and their sum cannot overflow an int32.
pub const MAX_ADD_SHIFT: u32 = 20;

/// The most steps in one formula.
pub const MAX_FORMULA_STEPS: usize = 1 << 12;

/// The most steps in a scheduled formula, counting every copy that unrolling and vectorising make.
pub const MAX_COPIED_STEPS: usize = 1 << 14;

/// The greatest depth of an expression tree that a user writes. Flattening recurses to this depth.
pub const MAX_EXPRESSION_DEPTH: usize = 512;

/// The deepest nesting of regions, and of a formula's loops.
pub const MAX_NESTING: usize = 16;
