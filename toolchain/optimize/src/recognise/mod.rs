//! Finds the operators that exporters spell out in smaller ones, and gives each its own node.
//!
//! A pattern is tried on every node, as the last of its spelling. It looks at a bounded number of nodes, so the pass
//! takes linear time. Only that last node is replaced, and the others go as dead code. So does any smaller match
//! inside a larger one.

mod attention;
mod idioms;
mod layout;
mod matcher;
mod normalize;
mod prelu;
mod quantized_prelu;
mod recurrent;
mod replace;
mod softmax;
mod upsample;

use std::mem;

use tinsmith_graph::{Graph, Node, Region};

use self::matcher::Matcher;
use self::replace::{Match, Replacement};
use crate::dead;
use crate::rewrite::each_region;

type Pattern = for<'a> fn(&'a Matcher<'a>, &'a Node) -> Option<Match>;

/// The second round sees the results of the first: attention contains a softmax.
const ROUNDS: [&[Pattern]; 2] = [
    &[
        softmax::softmax,
        softmax::log_softmax,
        normalize::normalize,
        prelu::prelu,
        quantized_prelu::prelu,
        recurrent::layer,
    ],
    &[attention::attention, upsample::upsample],
];

pub(crate) fn all(graph: &mut Graph) {
    each_region(graph, |graph, region| {
        // A dead node must not count as a reader of a pattern's inner values.
        dead::remove_nodes(region);
        for patterns in ROUNDS {
            replace_matches(graph, region, patterns);
            dead::remove_nodes(region);
        }
    });
}

fn replace_matches(graph: &mut Graph, region: &mut Region, patterns: &[Pattern]) {
    let matcher = Matcher::new(graph, region);
    let find = |node| patterns.iter().find_map(|pattern| Replacement::new(&matcher, node, pattern(&matcher, node)?));
    let replacements = Vec::from_iter(region.nodes.iter().map(find));
    for (node, replacement) in mem::take(&mut region.nodes).into_iter().zip(replacements) {
        match replacement.and_then(|replacement| replacement.nodes(graph, &node)) {
            Some(nodes) => region.nodes.extend(nodes),
            None => region.nodes.push(node),
        }
    }
}
