//! Arithmetic on constants: what a layer's real weights and scales allow, and the proofs that it changes no bit.

mod affine;
mod channel;
mod linear_add;
mod requantizer;
mod staircase;
#[cfg(test)]
mod tests;

pub use affine::Affine;
pub use channel::{Channel, Products};
pub use linear_add::LinearAdd;
pub use requantizer::{Forms, Requantizer, requantizer};
pub use staircase::Encoding;
