//! Shows a workflow's events on standard error. A progress bar appears only on a terminal.

use std::cell::RefCell;
use std::sync::{LazyLock, OnceLock};
use std::{env, fmt};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};
use tinsmith::workflow::Event;
use tinsmith::workflow::project::Outcome;
use tinsmith::workflow::quantize::Stage;

use crate::unix::crash;
use crate::{summary, terminal};

/// The Python module sets this variable, and reads each event as a line of JSON.
static WANTS_JSON: LazyLock<bool> = LazyLock::new(|| env::var_os("TINSMITH_EVENTS").is_some_and(|it| it == "json"));

/// Counts a project's bundles. A command builds at most one project.
static BUNDLE_BAR: OnceLock<ProgressBar> = OnceLock::new();

thread_local! {
    /// Follows the stages of the model that this thread is quantizing.
    static STAGE_BAR: RefCell<Option<ProgressBar>> = const { RefCell::new(None) };
}

pub fn show(event: Event) {
    if *WANTS_JSON && let Some(line) = as_json(&event) {
        return terminal::tell(format_args!("{line}"));
    }
    match event {
        Event::Warning(warning) => tell(format_args!("warning: {warning}")),
        Event::StandIn { board, stand_in } => {
            tell(format_args!("note: QEMU has no {board}, so its library runs on {stand_in}"));
        }
        Event::Quantized(quantized) => tell(format_args!("note: {}", summary::quantized(quantized).trim_end())),
        Event::TaskStarted(name) => crash::start_task(name),
        Event::TaskEnded => crash::end_task(),
        Event::QuantizingProgress { stage, done, total } => show_stage(stage, done, total),
        Event::QuantizingEnded => STAGE_BAR.set(None),
        Event::BundlesStarted { total } => BUNDLE_BAR.get_or_init(|| ProgressBar::new(total as u64)).tick(),
        Event::BundleEnded { name, outcome, done, total } => {
            let outcome = match outcome {
                Outcome::Built => "built",
                Outcome::UpToDate => "up to date",
                Outcome::Failed => "failed",
            };
            tell(format_args!("[{done}/{total}] {name}: {outcome}"));
            BUNDLE_BAR.get().inspect(|bar| bar.inc(1));
        }
        Event::BundlesEnded => BUNDLE_BAR.get().into_iter().for_each(ProgressBar::finish_and_clear),
    }
}

fn show_stage(stage: Stage, done: usize, total: usize) {
    let new_bar = || {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("the template is valid");
        ProgressBar::new(total as u64).with_style(style).with_finish(ProgressFinish::AndClear)
    };
    STAGE_BAR.with_borrow_mut(|bar| {
        let bar = bar.get_or_insert_with(new_bar);
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(describe(stage));
    });
}

fn describe(stage: Stage) -> &'static str {
    match stage {
        Stage::Calibrating => "calibrating on the samples",
        Stage::Pricing => "estimating each layer's cycles",
        Stage::Probing => "measuring each layer's noise",
        Stage::Trying => "trying precisions on the samples",
    }
}

fn as_json(event: &Event) -> Option<Value> {
    Some(match *event {
        Event::Warning(warning) => json!({ "warning": warning }),
        Event::Quantized(summary) => json!({ "quantized": summary }),
        Event::QuantizingProgress { stage, done, total } => {
            json!({ "stage": describe(stage), "done": done, "total": total })
        }
        _ => return None,
    })
}

/// Writes a line above the progress bar, if there is one.
fn tell(line: fmt::Arguments) {
    STAGE_BAR.with_borrow(|bar| match bar.as_ref().or(BUNDLE_BAR.get()) {
        Some(bar) => bar.suspend(|| terminal::tell(line)),
        None => terminal::tell(line),
    });
}
