//! Why a model was refused.

use std::fmt::{self, Display, Formatter};

use tinsmith_graph::Origin;

use crate::Foreign;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the file is empty. Download or export it again")]
    Empty,
    #[error("this is not a TFLite model, whose bytes 4 to 7 are `TFL3`, nor an ONNX model, nor StableHLO text")]
    UnknownFormat,
    #[error(transparent)]
    Foreign(Foreign),
    #[error("the file is damaged or cut short: {0}. Download or export it again")]
    Damaged(String),
    /// Everything in the model that cannot be imported, in the order of first use.
    #[error("the model uses what is not supported:{}\nThe manual's page on operators lists what is.", lines(.found))]
    Unsupported { found: Vec<Unsupported> },
    /// A node, or an input or output, that is malformed or cannot be compiled exactly.
    #[error("{place}: {problem}")]
    Invalid { place: Origin, problem: String },
}

impl From<tinsmith_graph::Error> for Error {
    fn from(tinsmith_graph::Error { place, problem }: tinsmith_graph::Error) -> Self {
        Self::Invalid { place, problem }
    }
}

fn lines(found: &[Unsupported]) -> String {
    found.iter().map(|each| format!("\n  {each}")).collect()
}

/// An operator that is not supported, or not on the types that the model gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// A description such as `UNIQUE`, or `COS on int8 (it takes float32)`.
    pub what: String,
    pub nodes: Vec<NodeIndex>,
}

impl Display for Unsupported {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const SHOWN: usize = 16;
        let nodes: Vec<_> = self.nodes.iter().take(SHOWN).map(ToString::to_string).collect();
        write!(f, "{}: {} {}", self.what, if nodes.len() == 1 { "node" } else { "nodes" }, nodes.join(", "))?;
        match self.nodes.len() - nodes.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeIndex {
    /// 0 is the model's main graph.
    pub subgraph: usize,
    pub index: usize,
}

impl Display for NodeIndex {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.subgraph {
            0 => write!(f, "{}", self.index),
            subgraph => write!(f, "{} of subgraph {subgraph}", self.index),
        }
    }
}
