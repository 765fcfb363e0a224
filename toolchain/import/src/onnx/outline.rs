//! Lists a model's main graph, with what an import learns of it.

use std::collections::{BTreeSet, HashMap};

use super::importer::{Importer, origin};
use super::{build, elements, operators, ports, proto, read};
use crate::error::{Error, Result};
use crate::{Options, Outline, OutlineNode, OutlineTensor};

pub(crate) fn outline(file: &[u8], options: &Options) -> Result<Outline> {
    let (model, graph) = read(file)?;
    let mut importer = Importer::new(&model, options.folder.as_deref());
    let imported = build(&mut importer, &graph, options);

    let declared = graph.intermediates.iter().chain(&graph.inputs).chain(&graph.outputs);
    let declared: HashMap<&str, &proto::Port> = declared.map(|port| (&*port.name, port)).collect();
    let tensor = |name: &String| {
        let (element, shape) = match (importer.types.get(name), declared.get(&**name)) {
            (Some((code, shape)), _) => (elements::name(*code), shape.iter().map(|&len| len as i64).collect()),
            (None, Some(port)) if let Some(ty) = port.tensor_type() => {
                let sizes = ports::sizes(port, options).into_iter().map(|size| size.map_or(-1, |len| len as i64));
                (elements::name(ty.element), sizes.collect())
            }
            _ => ("unknown".to_owned(), Vec::new()),
        };
        OutlineTensor { name: name.clone(), element, shape, quantization: None }
    };

    let inputs = ports::inputs(&graph);
    let input_positions: HashMap<&str, usize> = inputs.iter().map(|port| &*port.name).zip(0..).collect();
    let constants: HashMap<&str, u64> =
        graph.initializers.iter().map(|stored| (&*stored.name, bytes(stored))).collect();
    let (mut nodes, mut writers) = (Vec::new(), HashMap::new());
    for (index, node) in graph.nodes.iter().enumerate() {
        let (origin, operands) = (origin(index, None, node), BTreeSet::from_iter(node.reads()));
        let sources = |of: &HashMap<&str, usize>| operands.iter().filter_map(|name| of.get(name).copied()).collect();
        let outputs = || node.outputs.iter().filter(|name| !name.is_empty());
        let is_known = operators::find(node).is_some() || importer.functions.called_by(node).is_some();
        nodes.push(OutlineNode {
            operator: node.full_name(),
            source_nodes: sources(&writers),
            source_inputs: sources(&input_positions),
            outputs: outputs().map(tensor).collect(),
            macs: None,
            macs_are_exact: true,
            weight_bytes: node.tensors().into_iter().map(bytes).sum::<u64>()
                + operands.iter().filter_map(|name| constants.get(name)).sum::<u64>(),
            supported: is_known
                && !matches!(&imported, Err(Error::Invalid { place, .. }) if place.outermost() == origin),
            origin,
        });
        writers.extend(outputs().map(|name| (&**name, index)));
    }
    let mut outline = Outline {
        inputs: inputs.iter().map(|port| tensor(&port.name)).collect(),
        outputs: graph.outputs.iter().map(|port| tensor(&port.name)).collect(),
        nodes,
        output_nodes: graph.outputs.iter().map(|port| writers.get(&*port.name).copied()).collect(),
        weight_bytes: graph.tensors().into_iter().map(bytes).sum(),
        refusal: None,
    };
    match imported {
        Ok(graph) => outline.count_macs(&graph),
        Err(refusal) => outline.refusal = Some(refusal),
    }
    Ok(outline)
}

/// A stored tensor's size in bytes. It saturates, since a shape in a file may be anything.
fn bytes(stored: &proto::Tensor) -> u64 {
    let width = elements::element(stored.element).map_or(1, |element| element.bytes() as u32);
    let size = |&size: &i64| size.clamp(0, u32::MAX.into()) as u32;
    stored.shape.iter().map(size).fold(width, u32::saturating_mul).into()
}
