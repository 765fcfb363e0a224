//! `tinsmith report`: one HTML page about a compiled model. It has no script, and loads nothing.

mod arena;
mod graph;
mod layers;

use std::fmt::Display;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tinsmith::{Bundle, Target, internal};
use tinsmith_bundle::{NamedFile, Origin, WriteError};
use tinsmith_import::Outline;

use crate::costs::Costs;
use crate::counting::Counting;
use crate::numbers::grouped;
use crate::subject::{Subject, board_help, target_file};
use crate::{Outcome, json, summary, terminal};

#[derive(Args)]
#[command(mut_arg("board", |flag| flag.required_unless_present("target")))]
#[command(mut_arg("board", |flag| flag.help(board_help("A board on QEMU also counts each layer's instructions"))))]
pub struct Report {
    #[command(flatten)]
    subject: Subject,
    /// In place of --board: a name from `tinsmith targets`, or the path of a target file. Nothing is run
    #[arg(long, conflicts_with_all = ["board", "input"])]
    target: Option<String>,
    /// The page to write [default: NAME.html]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    counting: Counting,
    /// Also print the page's figures, as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn report(arguments: Report) -> Outcome {
    if let Some(path) = &arguments.out {
        // The model itself is only a slip of the shell's completion away.
        if !path.extension().is_some_and(|extension| ["html", "htm"].iter().any(|x| extension.eq_ignore_ascii_case(x)))
        {
            return Err(format!("{}: the page's name must end in .html", path.display()).into());
        }
    }
    let (mut file, options) = arguments.subject.resolve()?;
    file.sources.extend_from_slice(&arguments.counting.input);
    file.sources.extend(arguments.target.as_deref().and_then(target_file));
    let name = internal::bundle_name(&file.path, &options)?;
    let path = arguments.out.unwrap_or_else(|| format!("{name}.html").into());
    let advise = |error: WriteError| error.advise("choose another file with -o");
    let output = NamedFile { path: &path, inputs: &file.sources, recognise: &recognise };
    output.check().map_err(advise)?;

    let (model, outline) = file.read_with_outline()?;
    let (bundle, measurement) = match arguments.subject.board()? {
        Some(board) if board.counts_instructions() => {
            arguments.counting.measure(&model, board, options).map(|(bundle, measured)| (bundle, Some(measured)))?
        }
        Some(board) => (internal::compile_for_board(&model, &board, options)?, None),
        None => {
            (tinsmith::compile(&model, &Target::find(&arguments.target.expect("clap requires one"))?, &options)?, None)
        }
    };
    let costs = Costs::new(&model, &outline, &bundle, measurement);

    let output = NamedFile { inputs: internal::model_sources(&model), ..output };
    terminal::warn(output.write(page(&outline, &bundle, &costs).as_bytes()).map_err(advise)?);
    if !arguments.json {
        return Ok(format!("{}wrote {}\n", summary::text(&bundle), path.display()));
    }
    let mut figures = serde_json::to_value(&costs)?;
    figures["page"] = json!(path.to_string_lossy());
    figures["buffers"] = json!(internal::contents(&bundle).memory.buffers);
    Ok(json::document(figures))
}

fn recognise(contents: &[u8]) -> Origin {
    const MARK: &str = r#"<meta name="generator" content="Tinsmith "#;
    Origin::marked_if(String::from_utf8_lossy(contents).lines().take(16).any(|line| line.starts_with(MARK)))
}

fn page(outline: &Outline, bundle: &Bundle, costs: &Costs) -> String {
    let contents = internal::contents(bundle);
    let (memory, flash) = (&contents.memory, contents.object.flash());
    let [arena, state, stack] = [memory.arena_size, memory.state_size, memory.stack_size].map(grouped);
    let [code, constants, helpers] = [flash.code, flash.constants, flash.helpers].map(grouped);
    let mut figures = vec![
        figure("RAM, bytes", memory.total(), &format!("arena {arena}, state {state}, stack {stack}")),
        figure("Flash, bytes", flash.total(), &format!("code {code}, constants {constants}, helpers {helpers}")),
        figure(
            "MACs",
            costs.macs,
            &format!("in {} layers {}", outline.nodes.len(), summary::macs_legend(costs.macs_exact).trim_end()),
        ),
    ];
    if let (Some(count), Some(board)) = (costs.instructions, costs.machine()) {
        figures.push(figure("Instructions", count, &format!("counted on QEMU's {board}")));
    }
    format!(
        include_str!("page.html"),
        version = env!("CARGO_PKG_VERSION"),
        style = include_str!("page.css"),
        title = escape(format!("{} for {}", costs.name, costs.target)),
        figures = figures.concat(),
        peak = escape(&memory.peak_layer),
        arena = arena::draw(memory, internal::layers(bundle)),
        layers = layers::draw(outline, costs),
    )
}

fn figure(label: &str, number: impl ToString, detail: &str) -> String {
    format!("<div><dt>{label}</dt><dd><b>{}</b>{}</dd></div>\n", grouped(number), escape(detail))
}

/// For an element's text or a quoted attribute.
fn escape(text: impl Display) -> String {
    html_escape::encode_quoted_attribute(&terminal::printable(&text.to_string())).into_owned()
}
