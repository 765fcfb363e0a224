//! Writes generated graphs as text, so that both compilers build the very same ones.

use std::fs;
use std::path::Path;

use tinsmith_graph::Graph;
use tinsmith_lower::TileSizes;
use tinsmith_testkit::tile_edges::{self, Family};
use tinsmith_testkit::{random_graph, random_int8_graph};

use crate::{Result, SHARED, TARGETS, backend};

const SEEDS: u64 = 60;

pub fn write(folder: &Path) -> Result {
    let save = |group: &str, name: String, graph: &Graph| {
        fs::create_dir_all(folder.join(group))?;
        fs::write(folder.join(group).join(name + ".graph"), graph.to_string())
    };
    for seed in 0..SEEDS {
        save(SHARED, format!("random-{seed}"), &random_graph(seed))?;
        save(SHARED, format!("random-int8-{seed}"), &random_int8_graph(seed))?;
    }
    for (index, graph) in tile_edges::floats_and_int16().iter().enumerate() {
        save(SHARED, format!("edges-wide-{index}"), graph)?;
    }
    save(SHARED, "edges-formulas".to_owned(), &tile_edges::formulas())?;
    save(SHARED, "edges-large".to_owned(), &tile_edges::far_offsets_and_long_sums())?;
    for target in TARGETS {
        let sizes = TileSizes::of(backend(target)?.core());
        for family in Family::ALL {
            for (index, graph) in family.graphs(&sizes).iter().enumerate() {
                save(target, format!("edges-{family:?}-{index}"), graph)?;
            }
        }
    }
    Ok(())
}
