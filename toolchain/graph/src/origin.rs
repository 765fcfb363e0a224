//! Which node of a model a graph's node comes from.

use std::cmp::Ordering;
use std::fmt::{self, Display, Formatter};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Identifies a node in the model's own terms, and is shown as in `node 3 (CONV_2D)`.
///
/// It is a path, since ONNX numbers a node within the branch, loop or call around it. Origins sort in the model's
/// order. The default is empty, for a node whose origin is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin(pub(crate) Arc<[Segment]>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Segment {
    /// Describes what is not a node of a file, such as a port, a flag or a step of the Rust API.
    Label(Arc<str>),
    Node(ModelNode),
}

/// A node of a model's file.
#[derive(Clone, Debug)]
pub struct ModelNode {
    /// The side of the ONNX `If` that holds it. It is not shown.
    pub branch: Option<Branch>,
    pub location: Location,
    pub operator: Arc<str>,
    /// The model's own name for it. It is neither shown nor compared, since the text form does not keep it.
    pub name: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Branch {
    Then,
    Else,
}

/// Where a node is in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// Its index in a list of nodes. Only a TFLite subgraph that is called has a number.
    Index {
        subgraph: Option<usize>,
        index: usize,
    },
    Text {
        line: usize,
        column: usize,
    },
}

impl Origin {
    pub(crate) const SEPARATOR: &str = " > ";

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The origin of `inner` when it is nested in this node.
    pub fn join(&self, inner: impl Into<Self>) -> Self {
        Self(self.0.iter().chain(&*inner.into().0).cloned().collect())
    }

    /// The same path from within `outer`, or all of it if it is not nested there.
    pub fn relative_to(&self, outer: &Self) -> Self {
        let rest = self.0.strip_prefix(&*outer.0).filter(|rest| !rest.is_empty());
        rest.map_or_else(|| self.clone(), |rest| Self(rest.into()))
    }

    pub fn outermost(&self) -> Self {
        Self(self.0.first().into_iter().cloned().collect())
    }

    pub fn innermost(&self) -> Self {
        Self(self.0.last().into_iter().cloned().collect())
    }

    /// The node that the path ends at, unless it ends at a label.
    pub fn node(&self) -> Option<&ModelNode> {
        self.0.last()?.node()
    }

    /// The model's own name for the node.
    pub fn name(&self) -> Option<&str> {
        self.node()?.name.as_deref()
    }

    /// Whether the model gives this name to the node, or to one around it.
    pub fn has_name(&self, name: &str) -> bool {
        self.0.iter().filter_map(Segment::node).any(|node| node.name.as_deref() == Some(name))
    }

    /// The word and the number that users know the outermost node by, as in `("node", 3)` or `("line", 2)`.
    pub fn number(&self) -> Option<(&'static str, usize)> {
        Some(match self.0.first()?.node()?.location {
            Location::Index { index, .. } => ("node", index),
            Location::Text { line, .. } => ("line", line),
        })
    }
}

impl Segment {
    fn node(&self) -> Option<&ModelNode> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }
}

impl ModelNode {
    /// A node with no name, outside any branch.
    pub fn new(location: Location, operator: &str) -> Self {
        Self { branch: None, location, operator: operator.into(), name: None }
    }

    fn key(&self) -> (Option<Branch>, Location, &str) {
        (self.branch, self.location, &self.operator)
    }
}

impl PartialEq for ModelNode {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for ModelNode {}

impl PartialOrd for ModelNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ModelNode {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for ModelNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl From<ModelNode> for Origin {
    fn from(node: ModelNode) -> Self {
        Self([Segment::Node(node)].into())
    }
}

/// Makes a label. The text is not parsed.
impl From<&str> for Origin {
    fn from(label: &str) -> Self {
        if label.is_empty() { Self::default() } else { Self([Segment::Label(label.into())].into()) }
    }
}

/// Makes a label. The text is not parsed.
impl From<String> for Origin {
    fn from(label: String) -> Self {
        label.as_str().into()
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.pad(&Vec::from_iter(self.0.iter().map(Segment::to_string)).join(Self::SEPARATOR))
    }
}

impl Display for Segment {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Label(label) => f.write_str(label),
            Self::Node(node) => write!(f, "{} ({})", node.location, node.operator),
        }
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Index { subgraph: None, index } => write!(f, "node {index}"),
            Self::Index { subgraph: Some(subgraph), index } => write!(f, "node {index} of subgraph {subgraph}"),
            Self::Text { line, column } => write!(f, "line {line}, column {column}"),
        }
    }
}
