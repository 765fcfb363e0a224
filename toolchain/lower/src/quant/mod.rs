//! Arithmetic on constants: what a layer's real weights and scales allow, and the proofs that it changes no bit.

mod affine;
mod filter;
mod linear_add;
mod requantizer;
mod staircase;
#[cfg(test)]
mod tests;

pub use filter::{Channel, Filter};
pub use linear_add::LinearAdd;
pub use requantizer::multiply;
pub use staircase::Encoding;
