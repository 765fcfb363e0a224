//! Gives a model the inputs that its library takes: in another layout, or only a window's new rows.

use std::sync::Arc;

use tinsmith_graph::{Graph, Node, Op, Quantization, TensorType};
use tinsmith_optimize::hop;

use crate::quantizer::FloatSource;
use crate::{Error, Model, Options};

impl Model {
    /// The model as a library that is compiled with these options is called. It reuses nothing, so the interpreter can
    /// check a library that does. A model that has been through this stays as it is.
    pub(crate) fn as_called(&self, options: &Options) -> Result<Self, Error> {
        if self.over_window.is_some() || (options.hop.is_none() && options.channels_last.is_empty()) {
            return Ok(self.clone());
        }
        let turned = self.input_positions("--channels-last", &options.channels_last)?;
        let over_window =
            |graph: &Graph| with_channels_last(graph.clone(), &turned).map_err(|problem| self.refusal(problem));
        let as_called = |graph: &Graph| match options.hop {
            Some(rows) => hop::remembering(over_window(graph)?, rows).map_err(|problem| self.refusal(problem)),
            None => over_window(graph),
        };
        let float = |source: &Arc<FloatSource>| {
            let (graph, input_extremes) = (as_called(&source.graph)?, source.input_extremes.clone());
            Ok::<_, Error>(Arc::new(FloatSource { graph, input_extremes, min_snr: source.min_snr }))
        };
        Ok(Self {
            graph: as_called(&self.graph)?,
            over_window: Some(Arc::new(over_window(&self.graph)?)),
            as_read: Arc::new(as_called(self.graph_as_read())?.into()),
            float: self.float.as_ref().map(float).transpose()?,
            ..self.clone()
        })
    }

    /// The positions of the inputs that a flag names, in order. An input's own name comes before a position.
    pub(crate) fn input_positions(&self, flag: &str, names: &[String]) -> Result<Vec<usize>, Error> {
        let known = Vec::from_iter(self.graph.body.inputs.iter().map(|&id| &self.graph[id].name));
        let find = |name: &String| {
            let named = known.iter().position(|each| *each == name && !name.is_empty());
            named.or_else(|| name.parse().ok().filter(|&position| position < known.len())).ok_or_else(|| {
                let all =
                    Vec::from_iter(known.iter().enumerate().map(|(at, name)| format!("{at} {name:?}"))).join(", ");
                self.refusal(format!("{flag} names no input with {name:?}; the inputs are: {all}"))
            })
        };
        let mut positions = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        positions.sort_unstable();
        positions.dedup();
        Ok(positions)
    }
}

/// Has each of these inputs come with its second axis last. The passes cancel the transpose that this adds.
fn with_channels_last(mut graph: Graph, positions: &[usize]) -> Result<Graph, String> {
    for &position in positions {
        let old = graph.body.inputs[position];
        let TensorType { element, mut shape, mut quantization } = graph[old].ty.clone();
        let rank = shape.len();
        if rank < 3 {
            return Err(format!(
                "--channels-last needs at least three axes, but input {position} has the shape {shape:?}"
            ));
        }
        shape[1..].rotate_left(1);
        // For each of the old axes, the new one.
        let order = Vec::from_iter([0, rank - 1].into_iter().chain(1..rank - 1));
        if let Some(Quantization::PerAxis { axis, .. }) = &mut quantization {
            *axis = order[*axis];
        }
        let new = graph.add_value(TensorType { element, shape, quantization });
        graph[new].name = graph[old].name.clone();
        graph.body.inputs[position] = new;
        let origin = format!("turning input {position}").as_str().into();
        graph.body.nodes.insert(0, Node::new(Op::Transpose(order), vec![new], vec![old], &origin));
    }
    Ok(graph)
}
