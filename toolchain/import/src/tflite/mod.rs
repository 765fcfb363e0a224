//! TFLite models, with the arithmetic of TFLite Micro's reference kernels, or LiteRT's where it has none.
//!
//! Where a runtime is further from an operator's meaning than rounding explains, the import gives the right value.

mod attributes;
mod builtin_options;
mod flexbuffer;
mod importer;
mod manual;
mod names;
mod node;
mod operators;
mod outline;
mod pause;
mod ports;
mod quantized;
mod rescale;
mod rule;
mod schema;
mod survey;
mod tables;

use tinsmith_graph::{Graph, Location, ModelNode, Origin};

use self::importer::Importer;
pub(crate) use self::manual::manual;
pub(crate) use self::outline::outline;
use self::schema::Model;
pub use self::survey::{supported_types, used_types};
use crate::Options;
use crate::error::Result;
use crate::limits::Totals;

pub(crate) fn is_model(file: &[u8]) -> bool {
    file.get(4..8) == Some(b"TFL3")
}

pub(crate) fn import(file: &[u8], options: &Options) -> Result<Graph> {
    let totals = Totals::default();
    let model = Model::read(file, &totals)?;
    let entry = ports::entry(&model, options)?;
    survey::refuse_unsupported(&model, entry, options)?;
    let mut importer = Importer::new(model, entry, options)?;
    let defaults = ports::declare_inputs(&mut importer)?;
    let graph = importer.operators().and_then(|()| ports::finish(importer));
    graph.map_err(|error| defaults.mention_in(error))
}

fn origin(subgraph: Option<usize>, index: usize, operator: &str) -> Origin {
    ModelNode::new(Location::Index { subgraph, index }, &operator.escape_debug().to_string()).into()
}
