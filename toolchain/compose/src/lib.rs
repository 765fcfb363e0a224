//! Builds operators out of other operators: the compositions that importers share, and the one expansion of each
//! [composite](tinsmith_graph::Composite).
//!
//! It knows no file format and no target, and is told how to fold constants. Internal to Tinsmith: its API may change
//! in any release.

mod attention;
mod composer;
mod computed;
mod control;
mod dynamic;
mod expand;
pub mod fft;
pub mod filter_bank;
mod formula;
pub mod functions;
mod indexing;
pub mod limits;
mod linear;
mod movement;
mod normalize;
mod recurrent;
mod reduce;
mod resize;
mod sort;
mod state;
mod suppress;
mod tables;
mod transposed;
pub mod wide;
mod window;

pub use self::composer::{Composer, Folder, extend};
pub use self::expand::{expand, expansion, has_kernel};
pub use self::formula::Write;
pub use self::indexing::{Negative, narrow};
pub use self::linear::{Layer, matmul_element};
pub use self::movement::Padding;
pub use self::recurrent::{LstmArithmetic, RecurrentOperands};
pub use self::reduce::{Reducer, replaced};
pub use self::resize::interpolate;
pub use self::sort::Direction;
pub use self::suppress::Suppression;
pub use self::window::{tap, taps_inside};
