//! Scalar Cortex-M cores. Their tiles use every register, which LLVM's allocator cannot be trusted with, so the loop
//! over the depth is assembly.

mod assembler;
mod dsp;
mod swar;
mod thumb1;
mod thumb2;

pub use assembler::Assembler;
pub use thumb1::Thumb1;
pub use thumb2::Thumb2;
