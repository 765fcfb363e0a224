//! The kernels for Fourier transforms and filter banks equal their expansions, on every kind of arithmetic.

use tinsmith_testkit::tile_edges;

use crate::support::check_on_boards;

const BOARDS: [&str; 7] =
    ["host", "microbit-large", "mps2-an386", "mps3-an547", "virt-rv32imc", "virt-rv32gcv", "virt-cortex-a53"];

#[test]
fn transforms() {
    for (first_goal, graph) in tile_edges::transforms().iter().enumerate() {
        check_on_boards(graph, &BOARDS, first_goal);
    }
}

#[test]
fn filter_banks() {
    check_on_boards(&tile_edges::filter_banks(), &BOARDS, 0);
}
