//! `tinsmith targets` and `tinsmith boards`.

use clap::Args;
use serde_json::{Value, json};
use tinsmith::internal;
use tinsmith_board::Board;
use tinsmith_target::Target;

use crate::json;
use crate::table::Align::Left;
use crate::table::table;

#[derive(Args)]
pub struct Listing {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn targets(listing: Listing) -> String {
    let targets = Vec::from_iter(tinsmith::Target::builtins().iter().map(internal::target_file).cloned());
    if !listing.json {
        let row = |target: &Target| [&target.name, &target.description].map(String::clone);
        return table([Left; 2], &Vec::from_iter(targets.iter().map(row)));
    }
    let entry = |Target { name, description, triple, cpu, features, abi, .. }: &Target| json!({ "name": name, "description": description, "triple": triple, "cpu": cpu, "features": features, "abi": abi });
    json::document(json!({ "targets": targets.iter().map(entry).collect::<Value>() }))
}

pub fn boards(listing: Listing) -> String {
    let boards = Board::builtins();
    if !listing.json {
        let row = |board: &Board| [&board.name, &board.target, &board.description].map(String::clone);
        return table([Left; 3], &Vec::from_iter(boards.iter().map(row)));
    }
    let entry = |board: &Board| {
        let regions = board.memory.iter();
        let regions = regions.map(|(name, region)| (name, json!({ "origin": region.origin, "size": region.size })));
        json!({
            "name": board.name,
            "description": board.description,
            "target": board.target,
            "stand_in": board.stand_in,
            "memory": regions.collect::<Value>(),
            "ram_limit": board.ram_limit(),
            "flash_limit": board.flash_limit(),
        })
    };
    json::document(json!({ "boards": boards.iter().map(entry).collect::<Value>() }))
}
