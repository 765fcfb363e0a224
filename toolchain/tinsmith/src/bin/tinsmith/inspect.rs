//! `tinsmith inspect`: what a model holds, without compiling it.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tinsmith::internal;
use tinsmith_import::{Error, Outline, OutlineNode, OutlineTensor};

use crate::costs::marked;
use crate::numbers::grouped;
use crate::table::{Align, table};
use crate::{Outcome, summary};

#[derive(Args)]
pub struct Inspect {
    /// A model's file
    model: PathBuf,
    #[command(flatten)]
    reading: crate::reading::Reading,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn inspect(arguments: Inspect) -> Outcome {
    let bytes = internal::read_model_file(&arguments.model)?;
    let outline = internal::outline(&arguments.model, &bytes, &arguments.reading.options())?;
    Ok(if arguments.json { crate::json::document(as_json(&outline)) } else { as_text(&outline) })
}

pub fn describe(tensor: &OutlineTensor) -> String {
    format!("{} {:?}", tensor.element, tensor.shape)
}

pub fn describe_outputs(node: &OutlineNode) -> String {
    node.outputs.iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn known_macs(outline: &Outline) -> u64 {
    outline.nodes.iter().filter_map(|node| node.macs).fold(0, u64::saturating_add)
}

fn macs_are_exact(outline: &Outline) -> bool {
    outline.nodes.iter().all(|node| node.macs_are_exact)
}

fn as_text(outline: &Outline) -> String {
    let mut text = String::new();
    for (role, ports) in [("input", &outline.inputs), ("output", &outline.outputs)] {
        for (index, port) in ports.iter().enumerate() {
            let quantization = port.quantization.map(|(scale, zero)| format!(", scale {scale}, zero point {zero}"));
            text +=
                &format!("{role} {index} {:?}: {}{}\n", port.name, describe(port), quantization.unwrap_or_default());
        }
    }

    let mut rows = vec![["node", "operator", "reads", "gives", "MACs", "weight bytes", ""].map(String::from)];
    rows.extend(outline.nodes.iter().enumerate().map(|(index, node)| {
        let inputs = node.source_inputs.iter().map(|input| format!("input {input}"));
        [
            index.to_string(),
            node.operator.clone(),
            inputs.chain(node.source_nodes.iter().map(usize::to_string)).collect::<Vec<_>>().join(", "),
            describe_outputs(node),
            node.macs.map_or("?".to_owned(), |macs| marked(macs, node.macs_are_exact)),
            grouped(node.weight_bytes),
            if node.supported { "" } else { "unsupported" }.to_owned(),
        ]
    }));
    let (macs, weights) = (marked(known_macs(outline), macs_are_exact(outline)), grouped(outline.weight_bytes));
    rows.push(["", "total", "", "", &macs, &weights, ""].map(String::from));
    let (left, right) = (Align::Left, Align::Right);
    let verdict = outline.refusal.as_ref().map_or("every layer is supported".to_owned(), Error::to_string);
    let legend = summary::macs_legend(macs_are_exact(outline));
    format!("{text}\n{}\n{legend}{verdict}\n", table([right, left, left, left, right, right, left], &rows))
}

fn as_json(outline: &Outline) -> Value {
    let layers = outline.nodes.iter().map(|node| {
        json!({
            "name": node.origin,
            "operator": node.operator,
            "reads": { "inputs": node.source_inputs, "layers": node.source_nodes },
            "outputs": tensors(&node.outputs),
            "macs": node.macs,
            "macs_exact": node.macs.is_some() && node.macs_are_exact,
            "weights": node.weight_bytes,
            "supported": node.supported,
        })
    });
    let unsupported: Vec<String> = match &outline.refusal {
        Some(Error::Unsupported { found, .. }) => found.iter().map(ToString::to_string).collect(),
        other => other.iter().map(ToString::to_string).collect(),
    };
    json!({
        "inputs": tensors(&outline.inputs),
        "outputs": tensors(&outline.outputs),
        "layers": layers.collect::<Value>(),
        "macs": known_macs(outline),
        "macs_exact": macs_are_exact(outline) && outline.nodes.iter().all(|node| node.macs.is_some()),
        "weights": outline.weight_bytes,
        "supported": outline.refusal.is_none(),
        "unsupported": unsupported,
    })
}

fn tensors(tensors: &[OutlineTensor]) -> Value {
    let tensor = |OutlineTensor { name, element, shape, quantization }: &OutlineTensor| {
        // Through its text, so that the scale has the few digits that the manifest gives it.
        let quantization = quantization
            .map(|(scale, zero)| json!({ "scale": scale.to_string().parse::<f64>().ok(), "zero_point": zero }));
        json!({ "name": name, "dtype": element, "shape": shape, "quantization": quantization })
    };
    tensors.iter().map(tensor).collect()
}
