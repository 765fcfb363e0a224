//! `tinsmith inspect`.

use std::path::PathBuf;

use clap::Args;
use tinsmith::workflow::inspect::{Inspection, LayerInfo, Quantization, inspect};
use tinsmith::workflow::text::{grouped, macs_legend, marked};

use super::{Printout, sorted_json};
use crate::flags::{Reading, SettingFlags};
use crate::table::{Align, table};

#[derive(Args)]
pub struct Arguments {
    /// A model's file
    model: PathBuf,
    #[command(flatten)]
    reading: SettingFlags<Reading>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn execute(Arguments { model, reading, json }: Arguments) -> Printout {
    let inspection = inspect(&model, &reading.settings)?;
    Ok(if json { sorted_json(inspection) } else { ports_text(&inspection) + &layers_text(&inspection) })
}

fn ports_text(inspection: &Inspection) -> String {
    let mut text = String::new();
    for (role, ports) in [("input", &inspection.inputs), ("output", &inspection.outputs)] {
        for (index, port) in ports.iter().enumerate() {
            text += &format!("{role} {index} {:?}: {port}", port.name);
            if let Some(Quantization { scale, zero_point }) = &port.quantization {
                text += &format!(", scale {scale}, zero point {zero_point}");
            }
            text += "\n";
        }
    }
    text
}

fn layers_text(inspection: &Inspection) -> String {
    let are_exact = !inspection.layers.iter().any(|layer| layer.macs_depend_on_data);
    let (macs, weights) = (marked(inspection.macs, are_exact), grouped(inspection.weights));
    let mut rows = vec![["node", "operator", "reads", "gives", "MACs", "weight bytes", ""].map(String::from)];
    rows.extend(inspection.layers.iter().enumerate().map(row));
    rows.push(["", "total", "", "", &macs, &weights, ""].map(String::from));
    let (left, right) = (Align::Left, Align::Right);
    let table = table([right, left, left, left, right, right, left], &rows);
    let verdict = inspection.refusal.as_deref().unwrap_or("every layer is supported");
    format!("\n{table}\n{}{verdict}\n", macs_legend(are_exact))
}

fn row((index, layer): (usize, &LayerInfo)) -> [String; 7] {
    let inputs = layer.reads.inputs.iter().map(|input| format!("input {input}"));
    [
        index.to_string(),
        layer.operator.clone(),
        Vec::from_iter(inputs.chain(layer.reads.layers.iter().map(usize::to_string))).join(", "),
        layer.output_types(),
        layer.macs.map_or("?".to_owned(), |macs| marked(macs, layer.macs_exact)),
        grouped(layer.weights),
        if layer.supported { "" } else { "unsupported" }.to_owned(),
    ]
}
