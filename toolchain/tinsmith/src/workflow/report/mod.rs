//! Writes one HTML page about a compiled model. The page has no script, and loads nothing.

mod arena;
mod graph;
mod layers;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Serialize, Serializer};
use tinsmith_bundle::{NamedFile, Origin, WriteError, blank_seal, sealed};
use tinsmith_import::Outline;

use super::costs::Costs;
use super::event::warn;
use super::profile::Clock;
use super::profile::counting::{Counter, Measurement};
use super::text::{grouped, macs_legend, printable};
use super::{Observer, Settings, Sizes, Subject, json};
use crate::board::compile_for_board;
use crate::pipeline::bundle_name;
use crate::{Bundle, Error, Model, Target};

pub struct ReportOptions {
    /// The page to write. By default it is `NAME.html`.
    pub out: Option<PathBuf>,
    /// The files whose first sample is run, on a board that counts instructions. With none, a random sample is.
    pub input: Vec<PathBuf>,
    /// The rate that turns cycles into milliseconds. By default it is the board's.
    pub clock: Option<Clock>,
    /// How long each run on the board or in the interpreter may take.
    pub time_limit: Duration,
}

/// A page that is on the disk, and its figures.
#[derive(Serialize)]
pub struct Report {
    /// Only the arena's buffers are serialised.
    #[serde(rename = "buffers", serialize_with = "buffers")]
    pub bundle: Bundle,
    #[serde(flatten)]
    pub costs: Costs,
    #[serde(serialize_with = "json::path")]
    pub page: PathBuf,
}

fn buffers<S: Serializer>(bundle: &Bundle, serializer: S) -> Result<S::Ok, S::Error> {
    bundle.contents.memory.buffers.serialize(serializer)
}

/// Compiles the model for the subject's board or target, and writes the page.
pub fn report(subject: &Subject, options: &ReportOptions, observer: Observer) -> Result<Report, Error> {
    options.out.as_deref().map_or(Ok(()), check_extension)?;
    let file = subject.resolve(&options.input, observer)?;
    let name = bundle_name(&file.path, &file.settings.compile_options())?;
    let path = options.out.clone().unwrap_or_else(|| format!("{name}.html").into());
    let advise = |error: WriteError| Error::other(error.advise("choose another file with -o"));
    let output = NamedFile { path: &path, inputs: &file.sources, recognise: &recognise };
    output.check().map_err(advise)?;

    let (model, outline) = file.read_with_outline(observer)?;
    let counter = Counter { input: &options.input, clock: options.clock, time_limit: options.time_limit, observer };
    let (bundle, measurement) = compile_and_measure(&model, subject, &file.settings, &counter)?;
    let costs = Costs::new(&model, &outline, &bundle, measurement);

    let output = NamedFile { inputs: &model.files, ..output };
    warn(observer, output.write(&sealed(page(&outline, &bundle, &costs))).map_err(advise)?);
    Ok(Report { bundle, costs, page: path })
}

/// A slip of the shell's completion could otherwise name the model as the page.
fn check_extension(page: &Path) -> Result<(), Error> {
    if page.extension().is_some_and(|extension| ["html", "htm"].iter().any(|x| extension.eq_ignore_ascii_case(x))) {
        return Ok(());
    }
    Err(Error::other(format!("{}: the page's name must end in .html", page.display())))
}

/// There is a measurement only if the subject's board counts instructions.
fn compile_and_measure<'a>(
    model: &'a Model,
    subject: &Subject,
    settings: &Settings,
    counter: &Counter,
) -> Result<(Bundle, Option<Measurement<'a>>), Error> {
    let options = settings.compile_options();
    match (subject.board()?, &settings.target) {
        (Some(board), _) if board.counts_instructions() => {
            counter.measure(model, board, options).map(|(bundle, measurement)| (bundle, Some(measurement)))
        }
        (Some(board), _) => Ok((compile_for_board(model, &board, options)?, None)),
        (None, Some(target)) => Ok((crate::compile(model, &Target::find(target)?, &options)?, None)),
        (None, None) => Err(Error::other("there is no board and no target; give --board or --target")),
    }
}

fn recognise(contents: &[u8]) -> Origin {
    const MARK: &str = r#"<meta name="generator" content="Tinsmith "#;
    Origin::marked_if(String::from_utf8_lossy(contents).lines().take(16).any(|line| line.starts_with(MARK)))
}

fn page(outline: &Outline, bundle: &Bundle, costs: &Costs) -> String {
    let (sizes, memory) = (Sizes::of(bundle), &bundle.contents.memory);
    let [arena, state, stack] = [sizes.arena, sizes.state, sizes.stack].map(grouped);
    let [code, constants, helpers] = [sizes.code, sizes.constants, sizes.helpers].map(grouped);
    let mut figures = vec![
        figure("RAM, bytes", grouped(sizes.ram), &format!("arena {arena}, state {state}, stack {stack}")),
        figure("Flash, bytes", grouped(sizes.flash), &format!("code {code}, constants {constants}, helpers {helpers}")),
        figure(
            "MACs",
            grouped(costs.macs),
            &format!("in {} layers {}", outline.nodes.len(), macs_legend(costs.macs_exact).trim_end()),
        ),
    ];
    if let (Some(count), Some(board)) = (costs.time.instructions, costs.machine()) {
        figures.push(figure("Instructions", grouped(count), &format!("counted on QEMU's {board}")));
    }
    if let (Some(cycles), Some(model)) = (costs.time.cycles, &costs.cycle_model) {
        figures.push(figure("Cycles", grouped(cycles), &format!("in a model of the {}", model.core)));
    }
    if let (Some(milliseconds), Some(clock)) = (costs.time.milliseconds_text(costs.time), costs.clock_hz) {
        figures.push(figure("Milliseconds", milliseconds, &format!("at {clock}")));
    }
    format!(
        include_str!("page.html"),
        version = env!("CARGO_PKG_VERSION"),
        seal = blank_seal(),
        style = include_str!("page.css"),
        title = escape(format!("{} for {}", costs.name, costs.target)),
        figures = figures.concat(),
        peak = escape(&memory.peak_layer),
        arena = arena::draw(memory, &bundle.layers),
        method = escape(costs.method().join(" ")),
        layers = layers::draw(outline, costs),
    )
}

fn figure(label: &str, number: String, detail: &str) -> String {
    format!("<div><dt>{label}</dt><dd><b>{number}</b>{}</dd></div>\n", escape(detail))
}

/// Escapes text for use in an element or a quoted attribute.
fn escape(text: impl Display) -> String {
    html_escape::encode_quoted_attribute(&printable(&text.to_string())).into_owned()
}
