//! What the user asks for, and the layers and ports that the user's names stand for.

use std::collections::HashSet;

use tinsmith_graph::{Element, Graph, Node, Origin, ValueId};
use wildmatch::WildMatch;

use super::Error;
use super::forms::is_float;

/// The signal-to-noise ratio that the search aims at, in decibels.
const AIM: f64 = 20.0;
/// The same with 4-bit weights, of which few would be left at [`AIM`].
const FOUR_BIT_AIM: f64 = 12.0;
/// The ratio below which a model is refused if the user has ruled out some of the remedies.
const FORCED_LIMIT: f64 = 10.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The activations' element, int8 or int16. Without it, each layer's is searched for.
    pub activations: Option<Element>,
    /// 4 or 8. Without it, weights have 8 bits unless saved choices give them 4.
    pub weight_bits: Option<u32>,
    /// What the float32 inputs and outputs become: float32, int8, uint8 or int16.
    pub ports: Element,
    /// The same for single ports, each by its own name or as in `input0`.
    pub named_ports: Vec<(String, Element)>,
    /// The layers that stay in float. Each is named by its origin, by the number in its origin, by its result's
    /// name, by the model's own name for the node, or by a pattern with `*` and `?`.
    pub keep_float: Vec<String>,
    /// In decibels.
    pub min_snr: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        let (activations, weight_bits, named_ports, keep_float, min_snr) = Default::default();
        Self { activations, weight_bits, ports: Element::F32, named_ports, keep_float, min_snr }
    }
}

/// A float32 input or output of the model.
pub(super) struct Port {
    pub is_input: bool,
    pub position: usize,
    pub id: ValueId,
    /// What it becomes.
    pub element: Element,
}

impl Port {
    pub fn name(&self) -> String {
        format!("{} {}", if self.is_input { "input" } else { "output" }, self.position)
    }
}

impl Settings {
    pub(super) fn has_four_bits(&self) -> bool {
        self.weight_bits == Some(4)
    }

    /// The ratio that the search aims at.
    pub(super) fn aim(&self) -> f64 {
        self.min_snr.unwrap_or(if self.has_four_bits() { FOUR_BIT_AIM } else { AIM })
    }

    /// The ratio below which the model is refused.
    pub(super) fn limit(&self, ports: &[Port]) -> f64 {
        let has_integer_port = ports.iter().any(|port| port.element != Element::F32);
        let is_forced = self.activations.is_some() || self.has_four_bits() || has_integer_port;
        self.min_snr.unwrap_or(if is_forced { FORCED_LIMIT } else { AIM })
    }

    pub(super) fn find_ports(&self, graph: &Graph) -> Result<Vec<Port>, Error> {
        let mut ports = Vec::new();
        for (is_input, ids) in [(true, &graph.body.inputs), (false, &graph.body.outputs)] {
            let all =
                ids.iter().enumerate().map(|(position, &id)| Port { is_input, position, id, element: self.ports });
            ports.extend(all.filter(|port| graph[port.id].ty.element == Element::F32));
        }
        let spelling = |port: &Port| port.name().replace(' ', "");
        for (name, element) in &self.named_ports {
            let has_own_name = ports.iter().any(|port| graph[port.id].name == *name);
            let is_named =
                |port: &Port| *name == if has_own_name { graph[port.id].name.clone() } else { spelling(port) };
            if !ports.iter().any(is_named) {
                let describe = |port: &Port| format!("{} {:?}", spelling(port), graph[port.id].name);
                return Err(Error::UnknownPort { name: name.clone(), ports: ports.iter().map(describe).collect() });
            }
            ports.iter_mut().filter(|port| is_named(port)).for_each(|port| port.element = *element);
        }
        Ok(ports)
    }

    /// The origins of the nodes that stay in float.
    pub(super) fn find_kept<'a>(&self, graph: &'a Graph) -> Result<HashSet<&'a Origin>, Error> {
        let layers = Vec::from_iter(graph.body.all_nodes().into_iter().filter(|node| is_float(graph, node)));
        let mut origins = HashSet::new();
        for name in &self.keep_float {
            let named = named_layers(graph, &layers, name);
            if named.is_empty() {
                let mut layers = Vec::from_iter(layers.iter().map(|node| node.origin.to_string()));
                layers.dedup();
                return Err(Error::UnknownLayer { name: name.clone(), layers });
            }
            origins.extend(named);
        }
        Ok(origins)
    }
}

/// The origins of the layers that the first fitting reading of a name gives.
fn named_layers<'a>(graph: &Graph, layers: &[&'a Node], name: &str) -> Vec<&'a Origin> {
    let is_number = |(word, number): (&str, usize)| name == number.to_string() || name == format!("{word} {number}");
    let is_label = |origin: &Origin| {
        [origin.to_string(), origin.outermost().to_string()].iter().any(|label| label == name)
            || origin.number().is_some_and(is_number)
    };
    let has_result = |node: &Node, fits: &dyn Fn(&str) -> bool| {
        node.outputs.iter().map(|&id| &graph[id].name).any(|own| !own.is_empty() && fits(own))
    };
    let pattern = WildMatch::new(name);
    let fits_pattern = |origin: &Origin| {
        pattern.matches(&origin.to_string())
            || [origin, &origin.outermost()].iter().filter_map(|each| each.name()).any(|own| pattern.matches(own))
    };
    // A node's own name may be another layer's number or the name of its result, which come first.
    let readings: [&dyn Fn(&Node) -> bool; 4] = [
        &|node| is_label(&node.origin) || has_result(node, &|own| own == name),
        &|node| node.origin.has_name(name),
        &|node| node.provenance.fused.iter().any(|each| is_label(each) || each.has_name(name)),
        &|node| {
            node.provenance.fused.iter().chain([&node.origin]).any(fits_pattern)
                || has_result(node, &|own| pattern.matches(own))
        },
    ];
    let found = readings.map(|fits| Vec::from_iter(layers.iter().filter(|node| fits(node)).map(|node| &node.origin)));
    found.into_iter().find(|origins| !origins.is_empty()).unwrap_or_default()
}
