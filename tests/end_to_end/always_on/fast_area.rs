//! `--fast-ram`: what moves, and the share of the accesses that it takes.

use std::fs;
use std::process::Command;

use tinsmith::{Bundle, Options, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::Graph;
use tinsmith_testkit::{Activation, ConvSpec, Network, random_inputs};

use super::{BOARDS, classifier, compile, options_with};
use crate::support::{check, joined, repository, succeeds};

fn with_fast(bytes: usize) -> Options {
    options_with(|options| options.fast_ram = Some(bytes))
}

/// Residual blocks on ever smaller images, so that the later tensors fit a small area.
fn residual() -> Graph {
    let mut network = Network::new(10);
    let mut x = network.input([1, 24, 24, 3]);
    for (side, channels) in [(12, 16), (6, 32), (3, 32)] {
        x = network.conv(x, ConvSpec::square(channels, 3, 2).padded_same(2 * side, 2 * side));
        let y = network.conv(x, ConvSpec::square(channels, 3, 1).padded_same(side, side));
        x = network.add(x, y, Activation::Relu);
    }
    network.finish([x])
}

/// The fast area's share of the library's accesses to both areas, as QEMU counts them in one run.
fn counted_share(graph: &Graph, bundle: &Bundle, board: &str) -> f64 {
    let mut firmware = internal::link(bundle, &Board::find(board).unwrap()).unwrap();
    let (folder, root) = (firmware.folder().to_owned(), repository());
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "-O2", "-shared", "-fPIC", "-I"]).arg(root.join("toolchain/cycles/meter"));
    succeeds(cc.arg(root.join("tests/end_to_end/always_on/count_accesses.c")).arg("-o").arg(folder.join("count.so")));
    let symbols = succeeds(Command::new("nm").arg("--print-size").arg(firmware.image()));
    let [arena, fast] = ["arena_block", "fast_block"].map(|name| {
        let fields = Vec::from_iter(symbols.lines().find(|line| line.ends_with(name)).unwrap().split(' '));
        format!("{name}={},{name}_size={}", fields[0], fields[1])
    });
    let qemu_arguments = vec!["-plugin".to_owned(), format!("./count.so,counts=counts,{arena},{fast}")];
    firmware.run(&[joined(&random_inputs(graph, 0))], &RunOptions { qemu_arguments, ..RunOptions::default() }).unwrap();
    let counts = Vec::from_iter(
        fs::read_to_string(folder.join("counts")).unwrap().split(' ').map(|count| count.parse::<f64>().unwrap()),
    );
    counts[1] / (counts[0] + counts[1])
}

#[test]
fn the_share_of_accesses_is_close_to_what_qemu_counts() {
    let mut shares = Vec::new();
    for (graph, bytes) in [(classifier(32), 512), (residual(), 1536)] {
        // QEMU makes an access for each lane of a vector, so its count for Helium is of something else.
        for board in BOARDS.into_iter().filter(|&board| board != "mps3-an547") {
            let bundle = check(&graph, board, &with_fast(bytes)).bundle;
            let fast = internal::contents(&bundle).memory.fast.as_ref().unwrap();
            assert!(fast.size <= bytes);
            shares.push((board, fast.access_share, counted_share(&graph, &bundle, board)));
        }
    }
    assert!(shares.iter().all(|(_, estimated, counted)| (estimated - counted).abs() < 0.05), "{shares:.2?}");
}

#[test]
fn the_arena_shrinks_by_about_what_moves() {
    for graph in [classifier(32), residual()] {
        let one = compile(&graph, "cortex-m4f", &Options::default()).unwrap().ram_size();
        let shares = [64, 1024, 1 << 20].map(|bytes| {
            let bundle = check(&graph, "mps2-an386", &with_fast(bytes)).bundle;
            assert!(
                bundle.ram_size() <= one + one / 8 + 400,
                "{} bytes with {bytes}, against {one}",
                bundle.ram_size()
            );
            internal::contents(&bundle).memory.fast.as_ref().map_or(0.0, |fast| fast.access_share)
        });
        assert!(shares[1] > shares[0] && shares[2] >= shares[1], "{shares:?}");
    }
}

#[test]
fn the_limit_on_ram_covers_both_areas() {
    let one = compile(&residual(), "rv32imc", &Options::default()).unwrap().ram_size();
    let options = options_with(|options| (options.fast_ram, options.ram_limit) = (Some(4096), Some(one + 32)));
    assert!(check(&residual(), "virt-rv32imc", &options).bundle.ram_size() <= one + 32);
}

#[test]
fn an_area_that_nothing_fits_is_not_asked_for() {
    let bundle = check(&residual(), "host", &with_fast(1)).bundle;
    assert!(internal::contents(&bundle).header().contains("#define MODEL_FAST_SIZE 0\n"));
}
