//! The TOML files. Each input is read as a target, a board, a file of ranges and a project.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tinsmith::{Ranges, Target};
use tinsmith_board::Board;

fuzz_target!(|file: &[u8]| {
    let path = tinsmith_fuzz::save("board.toml", file);
    let spelling = path.to_str().unwrap();
    drop(Target::find(spelling));
    drop(Board::find(spelling).map(|board| (board.ram_limit(), board.flash_limit())));
    drop(Ranges::read(&path));
    drop(project::file::read(&path).map(|project| Vec::from_iter(project.models.iter().map(|model| model.tuning()))));
});

// The project's reader is part of the command line, which cannot be linked to. So its source is compiled here.
#[path = "../../../toolchain/tinsmith/src/bin/tinsmith/project"]
#[allow(dead_code)]
mod project {
    pub mod file;
    mod settings;
}

// These stand in for the command line's, with a flag of each kind that the reader tells apart.

mod build {
    pub const DEFAULT_OUT: &str = "build";
}

mod recipe {
    #[derive(clap::Args)]
    pub struct Flags {
        #[arg(long)]
        target: Option<String>,
        #[arg(long)]
        board: Option<String>,
        #[arg(long)]
        name: Option<tinsmith_bundle::Name>,
        #[arg(long)]
        out: Option<std::path::PathBuf>,
        #[command(flatten)]
        pub tuning: crate::tuning::Tuning,
    }
}

mod tuning {
    #[derive(clap::Args)]
    pub struct Tuning {
        #[arg(long, value_parser = ["speed", "ram", "flash"])]
        optimize: Option<String>,
        #[arg(long)]
        cores: Option<usize>,
        #[arg(long, num_args = 0..=1, require_equals = true)]
        debug: Option<bool>,
        #[arg(long, value_delimiter = ',')]
        package: Vec<String>,
    }
}
