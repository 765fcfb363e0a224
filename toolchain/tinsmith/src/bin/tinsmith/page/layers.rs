//! The table of layers, with the graph beside it.

use tinsmith_import::{Outline, OutlineTensor};

use super::escape;
use super::graph::{self, Node};
use crate::costs::{Costs, Flash, Layer};
use crate::inspect::{describe, describe_outputs};
use crate::numbers::{grouped, percent};

/// What the bars are drawn against.
struct Scale {
    counted: bool,
    total_cost: u64,
    greatest_cost: u64,
    greatest_flash: usize,
}

pub fn draw(outline: &Outline, costs: &Costs) -> String {
    let rest = |name: &str, instructions, total| Layer {
        name: name.to_owned(),
        instructions,
        flash: Flash { total, code: total, constants: 0 },
        ..Layer::default()
    };
    let moves = costs.moves.instructions.map(|count| rest("moves in the arena", Some(count), 0));
    let other = rest("run, tables and helpers", costs.other.instructions, costs.other.flash.total);
    let all = || costs.layers.iter().chain(&moves).chain([&other]);
    let scale = Scale {
        counted: costs.instructions.is_some(),
        total_cost: costs.instructions.unwrap_or(costs.macs),
        greatest_cost: all().map(cost).max().unwrap_or(0),
        greatest_flash: all().map(|layer| layer.flash.total).max().unwrap_or(0),
    };

    let (mut nodes, mut rows) = (Vec::new(), String::new());
    let sources = |inputs: &[usize], layers: &[usize]| {
        inputs.iter().copied().chain(layers.iter().map(|layer| outline.inputs.len() + layer)).collect()
    };
    for (index, input) in outline.inputs.iter().enumerate() {
        nodes.push(Node { sources: Vec::new(), class: "port" });
        rows += &port(&format!("input {index}"), input);
    }
    for (node, layer) in outline.nodes.iter().zip(&costs.layers) {
        let class = if layer.kernels.is_empty() { "free" } else { "" };
        nodes.push(Node { sources: sources(&node.source_inputs, &node.source_nodes), class });
        let names: Vec<&str> = node.outputs.iter().map(|output| output.name.as_str()).collect();
        rows += &row(layer, &names.join(", "), &describe_outputs(node), &scale);
    }
    for (index, (output, writer)) in outline.outputs.iter().zip(&outline.output_nodes).enumerate() {
        nodes.push(Node { sources: sources(&[], writer.as_slice()), class: "port" });
        rows += &port(&format!("output {index}"), output);
    }
    for layer in all().skip(outline.nodes.len()) {
        rows += &row(layer, "", "", &scale);
    }

    let instructions = if scale.counted { "<th class='number'>Instructions" } else { "" };
    format!(
        "{}<table>\n<thead><tr><th>Layer<th>Gives<th>Kernel<th class='number'>MACs{instructions}\
         <th class='number'>Share<th><th class='number'>Flash\
         <th><span class='key code'>code</span><span class='key constants'>constants</span></thead>\n\
         <tbody>\n{rows}</tbody>\n</table>\n",
        graph::draw(&nodes)
    )
}

/// MACs stand in where no instructions were counted.
fn cost(layer: &Layer) -> u64 {
    layer.instructions.unwrap_or(layer.macs)
}

/// A cell that is cut short if need be, with its whole text or a hint under the pointer.
fn text(text: &str, hint: &str) -> String {
    format!("<td><div title='{}'>{}</div>", escape(if hint.is_empty() { text } else { hint }), escape(text))
}

fn number(number: u64) -> String {
    format!("<td class='number'>{}", if number == 0 { String::new() } else { grouped(number) })
}

fn bar(class: &str, part: u64, whole: u64) -> String {
    // Rounded down, so that two which fill a cell do not wrap.
    let width = (percent(part, whole) * 10.0).floor() / 10.0;
    format!("<i class='{class}' style='width:{width}%' title='{}'></i>", grouped(part))
}

fn port(role: &str, tensor: &OutlineTensor) -> String {
    let name = text(format!("{role} {}", tensor.name).trim_end(), "");
    format!("<tr class='faint'>{name}{}<td colspan='7'>\n", text(&describe(tensor), ""))
}

fn row(layer: &Layer, hint: &str, gives: &str, scale: &Scale) -> String {
    let mut kernels = layer.kernels.clone();
    kernels.dedup();
    let steps = layer.steps.filter(|&steps| steps > 1).map(|steps| format!(" × {steps}")).unwrap_or_default();
    let Flash { total, code, constants } = layer.flash;
    let flash_bar = |class, bytes: usize| bar(class, bytes as u64, scale.greatest_flash as u64);
    let share =
        if cost(layer) == 0 { String::new() } else { format!("{:.1}%", percent(cost(layer), scale.total_cost)) };
    [
        format!("<tr class='{}'>", if kernels.is_empty() { "faint" } else { "layer" }),
        text(&layer.name, hint),
        text(gives, ""),
        text(&(kernels.join(", ") + &steps), ""),
        number(layer.macs),
        if scale.counted { number(cost(layer)) } else { String::new() },
        format!("<td class='number'>{share}<td class='bar'>{}", bar("cost", cost(layer), scale.greatest_cost)),
        number(total as u64),
        format!("<td class='bar'>{}{}\n", flash_bar("code", code), flash_bar("constants", constants)),
    ]
    .concat()
}
