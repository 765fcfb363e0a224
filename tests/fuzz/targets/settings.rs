//! The TOML files. Each input is read as a target, a board, a file of ranges and a project.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tinsmith::workflow::project::Project;
use tinsmith::{Ranges, Target};
use tinsmith_board::Board;

fuzz_target!(|file: &[u8]| {
    let path = tinsmith_fuzz::save("board.toml", file);
    let spelling = path.to_str().unwrap();
    drop(Target::find(spelling));
    drop(Board::find(spelling).map(|board| (board.ram_limit(), board.flash_limit())));
    drop(Ranges::read(&path));
    drop(Project::read(&path));
});
