//! `tinsmith profile`.

use std::path::PathBuf;

use clap::Args;
use tinsmith::workflow::costs::{Costs, Layer, Line};
use tinsmith::workflow::profile::{ProfileOptions, profile};
use tinsmith::workflow::text::{grouped, macs_legend};
use tinsmith::workflow::{json, percent};

use super::Printout;
use crate::flags::{Counting, OnBoard};
use crate::table::{Align, table};
use crate::{progress, summary};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    on_board: OnBoard,
    #[command(flatten)]
    counting: Counting,
    /// Also write each step to this file as a Chrome trace, for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn execute(Arguments { on_board, counting, trace, json }: Arguments) -> Printout {
    let Counting { input, clock, time_limit } = counting;
    let options = ProfileOptions { input, clock, trace, time_limit: time_limit.duration() };
    let profile = profile(&on_board.into_subject(), &options, &progress::show)?;
    Ok(if json { json::document(&profile) } else { summary::sizes(&profile.bundle) + &text(&profile.costs) })
}

fn text(costs: &Costs) -> String {
    let total = costs.time;
    let row = |line: Line| {
        let cost = line.time.cost().unwrap_or(0);
        [
            "  ".repeat(line.depth) + &line.name.to_string(),
            line.layer.kernels.join(", "),
            line.layer.steps.map(grouped).unwrap_or_default(),
            line.time.instructions.map(grouped).unwrap_or_default(),
            line.time.cycles.map(grouped).unwrap_or_default(),
            line.time.milliseconds_text(total).unwrap_or_default(),
            format!("{:.1}%", percent(cost, total.cost().unwrap_or(0))),
            line.macs_text(),
            if line.macs == 0 || cost == 0 { String::new() } else { format!("{:.2}", cost as f64 / line.macs as f64) },
            line.note(),
        ]
    };
    let rest = [
        Layer { steps: costs.moves.steps, ..Layer::named("moves", costs.moves.time) },
        Layer::named("other", costs.other.time),
        Layer { macs: costs.macs, macs_exact: costs.macs_exact, ..Layer::named("total", total) },
    ];
    let (cycles, ms) = (total.cycles.map_or("", |_| "cycles"), total.milliseconds().map_or("", |_| "ms"));
    let per_mac = if total.cycles.is_some() { "cycles/MAC" } else { "per MAC" };
    let headings = ["layer", "kernel", "steps", "instructions", cycles, ms, "share", "MACs", per_mac, ""];
    let mut rows = vec![headings.map(String::from)];
    rows.extend(costs.layers.iter().chain(&rest).flat_map(Layer::lines).map(row));
    let (left, right) = (Align::Left, Align::Right);
    let table = table([left, left, right, right, right, right, right, right, right, left], &rows);
    format!("\n{table}\n{}{}\n", macs_legend(costs.macs_exact), costs.method().join("\n"))
}
