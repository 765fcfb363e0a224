//! `tinsmith targets` and `tinsmith boards`.

use clap::Args;
use serde_json::json;
use tinsmith::workflow::{json, listing};

use crate::table::Align::Left;
use crate::table::table;

#[derive(Args)]
pub struct Arguments {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn targets(arguments: Arguments) -> String {
    let targets = listing::targets();
    if arguments.json {
        return json::document(json!({ "targets": targets }));
    }
    table([Left; 2], &Vec::from_iter(targets.into_iter().map(|target| [target.name, target.description])))
}

pub fn boards(arguments: Arguments) -> String {
    let boards = listing::boards();
    if arguments.json {
        return json::document(json!({ "boards": boards }));
    }
    table([Left; 3], &Vec::from_iter(boards.into_iter().map(|board| [board.name, board.target, board.description])))
}
