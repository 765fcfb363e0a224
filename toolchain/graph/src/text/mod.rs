//! The text form. A graph prints with `Display`, and `FromStr` reads it back and verifies it.
//!
//! ```text
//! version 1
//! const %1: i8[1, 2] = [3, -4]
//! const %2: i32[1] = [100]
//! graph (%0 "samples": i8[5, 2]{0.5, -128}) {
//!   %3: i8[5, 1]{0.25, 0} = matmul(%0, %1, %2) multipliers [1073741824:-3] clamp [-128, 127] from "node 0"
//!   return (%3)
//! }
//! ```
//!
//! - A type is an element, a shape and perhaps `{scale, zero point}` or `{axis 0 [scales]}`.
//! - A multiplier is `mantissa:exponent`.
//! - A window's axis is its size, then `stride N`, `dilation N` and `pad [before, after]` where they matter.
//! - Line ends count as spaces, and `#` starts a comment.

mod composite;
mod formula;
mod lexer;
mod origin;
mod parse;
mod print;

pub(crate) use self::print::commas;

const VERSION: u32 = 1;
