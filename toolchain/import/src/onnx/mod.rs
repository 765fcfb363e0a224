//! ONNX models.

mod constants;
mod elements;
mod float64;
mod importer;
mod node;
mod operators;
mod outline;
mod ports;
mod proto;
mod quantized;
mod schema;
mod survey;
#[cfg(test)]
mod tests;
mod value;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use prost::Message;
use tinsmith_graph::{Graph, Op, Region};

use self::importer::Importer;
pub(crate) use self::operators::manual;
pub(crate) use self::outline::outline;
use crate::Options;
use crate::carry::Encoding;
use crate::error::{Error, Result};
use crate::limits::MAX_ONNX_DEPTH;

const NEWEST_OPSET: i64 = 29;

/// The format has no signature, but a file starts with the version of the format: field 1, a small number.
pub(crate) fn is_model(file: &[u8]) -> bool {
    matches!(file, [0x08, 1..0x80, ..])
}

fn read(file: &[u8]) -> Result<(proto::Model, proto::Graph)> {
    let mut model = proto::Model::decode(file).map_err(|error| match error.to_string() {
        // The decoder's recursion limit is just above our own limit on nesting.
        text if text.ends_with("recursion limit reached") => Error::Invalid {
            place: "the file".into(),
            problem: format!("subgraphs nest more than {MAX_ONNX_DEPTH} deep"),
        },
        text => Error::Damaged(text),
    })?;
    let graph = model.graph.take().ok_or_else(|| Error::Damaged("it has no graph".to_owned()))?;
    // The opsets follow the graph, so a file that is cut short may lack only them.
    if model.opsets.is_empty() {
        return Err(Error::Damaged("it names no opset".to_owned()));
    }
    Ok((model, graph))
}

/// Imports a model. If any value is to be carried, it also returns how the model's nodes quantize its plain integers.
pub(crate) fn import(file: &[u8], options: &Options) -> Result<(Graph, Vec<Encoding>)> {
    let (model, graph) = read(file)?;
    let mut importer = Importer::new(&model, options.folder.as_deref());
    importer.encodings = (!options.carries.is_empty()).then(Vec::new);
    Ok((build(&mut importer, &graph, options)?, importer.encodings.unwrap_or_default()))
}

pub(crate) fn external_files(file: &[u8], options: &Options) -> Vec<PathBuf> {
    let Ok((model, graph)) = read(file) else { return Vec::new() };
    let in_functions = model.functions.iter().flat_map(|function| &function.nodes).flat_map(proto::Node::tensors);
    let external = graph.tensors().into_iter().chain(in_functions).filter(|stored| stored.is_external);
    let paths = external.filter_map(|stored| constants::external_file(stored, options.folder.as_deref()).ok());
    BTreeSet::from_iter(paths).into_iter().collect()
}

fn build(importer: &mut Importer, graph: &proto::Graph, options: &Options) -> Result<Graph> {
    let refuse = |place: &str, problem| Err(Error::Invalid { place: place.into(), problem });
    if options.signature.is_some() {
        return refuse("--signature", "an ONNX model has one entry point".to_owned());
    }
    if !options.custom_ops.is_empty() {
        return refuse("--custom-op", "only a TFLite or StableHLO model can call a function of yours".to_owned());
    }
    let of_functions = importer.model.functions.iter().filter_map(|function| proto::standard_version(&function.opsets));
    if let Some(opset) = of_functions.chain([importer.opset]).find(|&opset| opset > NEWEST_OPSET) {
        return refuse("the model", format!("its opset is {opset}; export it at {NEWEST_OPSET} or below"));
    }
    let scope = ports::declare_inputs(&mut importer.composer, graph, options)?;
    // An unsupported operator does no harm in a branch that is never taken, so the survey runs only after a failure.
    let outputs = importer.graph(graph, None, scope).map_err(|error| survey::widen(error, importer.model, graph));
    let outputs = outputs.and_then(|outputs| ports::name_outputs(&mut importer.composer, graph, &outputs));
    let outputs = outputs.map_err(|error| ports::with_sizes(error, options))?;
    let mut graph = std::mem::replace(&mut importer.composer, crate::compose::composer()).finish(outputs)?;
    drop_unread(&mut graph.body);
    Ok(graph)
}

/// Removes dead nodes, such as the float forms of quantized operators, so that nothing counts or runs them.
fn drop_unread(region: &mut Region) {
    let mut read: HashSet<_> = region.outputs.iter().copied().collect();
    region.nodes.reverse();
    region.nodes.retain_mut(|node| {
        let can_fail = node.any(&|node| matches!(node.op, Op::Require(_)));
        let is_kept = can_fail || node.outputs.iter().any(|output| read.contains(output));
        if is_kept {
            read.extend(&node.inputs);
            node.op.regions_mut().into_iter().for_each(drop_unread);
        }
        is_kept
    });
    region.nodes.reverse();
}
