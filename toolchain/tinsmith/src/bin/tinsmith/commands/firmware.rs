//! `tinsmith firmware`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use tinsmith::workflow::firmware::{FirmwareOptions, firmware};
use tinsmith_bundle::Name;

use super::{Printout, sorted_json};
use crate::flags::OnBoard;
use crate::{progress, summary, terminal};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    on_board: OnBoard,
    /// A file or a folder of samples to put in the image, for each of the model's inputs [default: one sample of zeros]
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// What the files and the C identifiers start with [default: the model's stem]
    #[arg(long)]
    name: Option<Name>,
    /// The folder to write to [default: build/BOARD]
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Then write the image to a connected board with probe-rs, run it and show what it prints
    #[arg(long)]
    flash: bool,
    /// Stop probe-rs if flashing and running take longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "flash")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
    /// Print the result as JSON
    #[arg(long, conflicts_with = "flash")]
    json: bool,
}

pub fn execute(Arguments { on_board, input, name, out, flash, time_limit, json }: Arguments) -> Printout {
    let mut subject = on_board.into_subject();
    subject.settings.name = name.map(|name| name.to_string());
    subject.settings.out = out;
    let firmware = firmware(&subject, &FirmwareOptions { input, flash }, &progress::show)?;
    if json {
        return Ok(sorted_json(firmware));
    }
    let (files, folder) = (firmware.files.join(", "), firmware.folder.display());
    let text = format!("{}wrote {files} in {folder}\n", summary::sizes(&firmware.bundle));
    if !flash {
        return Ok(text);
    }
    // The summary is printed now, so that it comes before what the board prints.
    terminal::print(&text)?;
    firmware.flash(Duration::from_secs(time_limit.into()))?;
    Ok(String::new())
}
