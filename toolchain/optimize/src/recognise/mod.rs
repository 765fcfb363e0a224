//! Finds the operators that exporters spell out in several nodes, and gives them back their names.

use tinsmith_graph::Graph;

pub(crate) fn all(_graph: &mut Graph) {}
