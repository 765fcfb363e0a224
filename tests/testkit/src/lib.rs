//! Seeded graphs and inputs for tests: [`Network`] builds the shapes that a test asks for, and [`random_graph`] picks
//! its own.
//!
//! Each layer is calibrated on samples, so that its results spread over their range and a wrong sum shows in them.
//! It knows no file format. Internal to Tinsmith, and only ever a dev-dependency.
//!
//! ```
//! use tinsmith_testkit::{Activation, ConvSpec, Network, Style, random_inputs};
//!
//! let mut network = Network::new(7);
//! let image = network.input([1, 9, 5, 3]);
//! let style = Style { activation: Activation::Relu, ..Style::default() };
//! let features = network.conv(image, ConvSpec { style, ..ConvSpec::square(8, 3, 2).padded_same(9, 5) });
//! let graph = network.finish([features]);
//! assert_eq!(graph[features].ty.shape, [1, 5, 3, 8]);
//! assert_eq!(random_inputs(&graph, 0)[0].data.len(), 9 * 5 * 3);
//! ```

mod filters;
mod floats;
mod inputs;
mod network;
mod random;
pub mod recorded;
mod shapes;
mod spec;
pub mod tile_edges;
pub mod windows;

pub use floats::{FloatModel, FloatNetwork};
pub use inputs::random_inputs;
pub use network::{Network, ScanOrder};
pub use random::{FAMILIES, Family, family, random_graph, random_int8_graph};
pub use spec::{Activation, ConvSpec, Multipliers, Style, Weights};

use rand::RngExt;

type Random = rand_chacha::ChaCha8Rng;

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}
