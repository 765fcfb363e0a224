//! The table of layers, with the graph beside it.

use tinsmith_import::{Outline, OutlineTensor};

use super::escape;
use super::graph::{self, Node};
use crate::workflow::costs::{Costs, Flash, Layer, Line, Time};
use crate::workflow::inspect::{LayerInfo, TensorInfo};
use crate::workflow::percent;
use crate::workflow::text::grouped;

/// What the bars are drawn against.
struct Scale {
    total: Time,
    total_cost: u64,
    greatest_cost: u64,
    greatest_flash: usize,
}

pub fn draw(outline: &Outline, costs: &Costs) -> String {
    let moves = costs.moves.steps.map(|_| Layer::named("moves in the arena", costs.moves.time));
    let other = Layer {
        flash: Flash::new(costs.other.flash.total, 0),
        ..Layer::named("run, tables and helpers", costs.other.time)
    };
    let all = || costs.layers.iter().chain(&moves).chain([&other]);
    let lines = || all().flat_map(Layer::lines);
    let scale = Scale {
        total: costs.time,
        total_cost: costs.time.cost().unwrap_or(costs.macs),
        greatest_cost: lines().map(|line| cost(&line)).max().unwrap_or(0),
        greatest_flash: lines().map(|line| line.flash.total).max().unwrap_or(0),
    };

    let (mut nodes, mut rows) = (Vec::new(), String::new());
    // The row of each of the model's nodes so far.
    let mut node_rows: Vec<usize> = Vec::new();
    let sources = |inputs: &[usize], layers: &[usize], node_rows: &[usize]| {
        inputs.iter().copied().chain(layers.iter().map(|&layer| node_rows[layer])).collect()
    };
    for (index, input) in outline.inputs.iter().enumerate() {
        nodes.push(Node { sources: Vec::new(), class: "port" });
        rows += &port(&format!("input {index}"), input, &scale);
    }
    for (node, layer) in outline.nodes.iter().zip(&costs.layers) {
        let class = if layer.kernels.is_empty() && layer.inside.is_empty() { "free" } else { "" };
        node_rows.push(nodes.len());
        nodes.push(Node { sources: sources(&node.source_inputs, &node.source_nodes, &node_rows), class });
        let names: Vec<&str> = node.outputs.iter().map(|output| output.name.as_str()).collect();
        let lines = layer.lines();
        rows += &row(&lines[0], &names.join(", "), &LayerInfo::new(node).output_types(), &scale);
        for line in &lines[1..] {
            nodes.push(Node { sources: Vec::new(), class: graph::INSIDE });
            rows += &row(line, "", "", &scale);
        }
    }
    for (index, (output, writer)) in outline.outputs.iter().zip(&outline.output_nodes).enumerate() {
        nodes.push(Node { sources: sources(&[], writer.as_slice(), &node_rows), class: "port" });
        rows += &port(&format!("output {index}"), output, &scale);
    }
    for line in all().skip(outline.nodes.len()).flat_map(Layer::lines) {
        rows += &row(&line, "", "", &scale);
    }

    let times = String::from_iter(times(costs.time, &scale).map(|(unit, _)| format!("<th class='number'>{unit}")));
    format!(
        "{}<table>\n<thead><tr><th>Layer<th>Gives<th>Kernel<th class='number'>MACs{times}\
         <th class='number'>Share<th><th class='number'>Flash\
         <th><span class='key code'>code</span><span class='key constants'>constants</span><th></thead>\n\
         <tbody>\n{rows}</tbody>\n</table>\n",
        graph::draw(&nodes)
    )
}

/// MACs stand in where no instructions were counted.
fn cost(line: &Line) -> u64 {
    line.time.cost().unwrap_or(line.macs)
}

/// The heading and the text of each unit in which a time is known.
fn times(time: Time, scale: &Scale) -> impl Iterator<Item = (&'static str, String)> {
    let cells = [
        ("Instructions", time.instructions.map(grouped)),
        ("Cycles", time.cycles.map(grouped)),
        ("ms", time.milliseconds_text(scale.total)),
    ];
    let is_idle = time == time.zero();
    cells
        .into_iter()
        .filter_map(move |(unit, text)| text.map(|text| (unit, if is_idle { String::new() } else { text })))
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

fn port(role: &str, tensor: &OutlineTensor, scale: &Scale) -> String {
    let name = text(format!("{role} {}", tensor.name).trim_end(), "");
    let other_columns = 7 + times(scale.total, scale).count();
    format!(
        "<tr class='faint'>{name}{}<td colspan='{other_columns}'>\n",
        text(&TensorInfo::new(tensor).to_string(), "")
    )
}

fn row(line: &Line, hint: &str, gives: &str, scale: &Scale) -> String {
    let layer = line.layer;
    let mut kernels = layer.kernels.clone();
    kernels.dedup();
    let steps = layer.steps.filter(|&steps| steps > 1).map(|steps| format!(" × {steps}")).unwrap_or_default();
    let Flash { total, code, constants } = line.flash;
    let flash_bar = |class, bytes: usize| bar(class, bytes as u64, scale.greatest_flash as u64);
    let share = if cost(line) == 0 { String::new() } else { format!("{:.1}%", percent(cost(line), scale.total_cost)) };
    [
        format!("<tr class='{}'>", if kernels.is_empty() { "faint" } else { "layer" }),
        text(&("\u{2003}".repeat(line.depth) + &line.name.to_string()), hint),
        text(gives, ""),
        text(&(kernels.join(", ") + &steps), ""),
        format!("<td class='number'>{}", line.macs_text()),
        times(line.time, scale).map(|(_, text)| format!("<td class='number'>{text}")).collect(),
        format!("<td class='number'>{share}<td class='bar'>{}", bar("cost", cost(line), scale.greatest_cost)),
        number(total as u64),
        format!("<td class='bar'>{}{}", flash_bar("code", code), flash_bar("constants", constants)),
        text(&line.note(), "") + "\n",
    ]
    .concat()
}
