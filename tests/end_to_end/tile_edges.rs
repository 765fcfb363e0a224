//! Every instruction set's kernels are exact just below, on and just above the edges of their tiles.

use tinsmith::{Optimize, Options, internal};
use tinsmith_board::Board;
use tinsmith_graph::Element;
use tinsmith_llvm::Backend;
use tinsmith_lower::{Forced, TileSizes};
use tinsmith_target::Target;
use tinsmith_testkit::tile_edges::{self, Family};
use tinsmith_testkit::{ConvSpec, Network, Style, Weights};

use crate::support::{GOALS, Workspace, check, options, succeeds};

fn sizes(board: &str, input: Element) -> TileSizes {
    let backend = Backend::new(&Target::find(&Board::find(board).unwrap().target).unwrap()).unwrap();
    TileSizes::for_input(backend.core(), input)
}

fn check_family(board: &str, family: Family) {
    for graph in family.graphs(&sizes(board, Element::I8)) {
        check(&graph, board, &Options::default());
    }
}

fn check_candidates(board: &str) {
    let graph = tile_edges::uneven_layers();
    let layers = crate::cost_model::candidates(&tinsmith_optimize::optimize(graph.clone()), board);
    for candidate in 0..layers.iter().map(Vec::len).max().unwrap() {
        check(&graph, board, &internal::forcing(Options::default(), Some(Forced::Candidate(candidate))));
    }
}

macro_rules! test_families {
    ($board:literal: $($test:ident $family:ident),*) => {
        $(#[test]
        fn $test() {
            super::check_family($board, super::Family::$family);
        })*
    };
}

macro_rules! test_instruction_sets {
    ($($name:ident: $board:literal,)*) => {
        $(mod $name {
            test_families!($board:
                matrix_products MatrixProducts,
                computed_weights ComputedWeights,
                convolutions Convolutions,
                groups Groups,
                depthwise_strips DepthwiseStrips,
                depthwise_windows DepthwiseWindows,
                deep_layers DeepLayers
            );

            #[test]
            fn every_candidate() {
                super::check_candidates($board);
            }

            #[test]
            fn formulas() {
                super::check(&super::tile_edges::formulas(), $board, &super::Options::default());
            }
        })*
    };
}

test_instruction_sets! {
    thumb1: "microbit-large",
    thumb2: "mps2-an385",
    dsp: "mps2-an386",
    helium: "mps3-an547",
    rv32im: "virt-rv32imc",
    rvv: "virt-rv32gcv",
    neon: "virt-cortex-a53",
    dot_product: "virt-cortex-a76",
    i8mm: "virt-aarch64-i8mm",
    neon32: "virt-cortex-a7",
    mac16: "sim-esp32",
    host: "host",
}

/// Its tiles are the DSP extension's, but their steps overlap.
#[test]
fn dual_issue() {
    check_candidates("mps2-an500");
    check_family("mps2-an500", Family::DeepLayers);
}

#[test]
fn winograd() {
    for board in ["mps2-an386", "mps2-an500", "virt-rv32gcv"] {
        for graph in Family::ManyPixels.graphs(&sizes(board, Element::I8)) {
            let flash = |goal| check(&graph, board, &options(goal)).bundle.flash_size();
            // The weights of all three layers must have grown, from 9 bytes to 32.
            assert!(flash(Optimize::Speed) > flash(Optimize::Flash) + 23 * (16 * 16 + 20 * 32 + 24 * 16), "{board}");
        }
    }
}

#[test]
fn winograd_on_the_smallest_layers_and_in_batches() {
    let mut network = Network::new(0);
    let outputs =
        [([1, 2, 2, 4], 4), ([3, 4, 6, 8], 8), ([2, 6, 4, 12], 32)].map(|(shape @ [_, height, width, _], channels)| {
            let (input, style) = (network.input(shape), Style { weights: Weights::Extreme, ..Style::default() });
            network.conv(input, ConvSpec { style, ..ConvSpec::square(channels, 3, 1).padded_same(height, width) })
        });
    let graph = network.finish(outputs);
    for board in ["mps2-an386", "virt-rv32gcv"] {
        check(&graph, board, &internal::forcing(Options::default(), Some(Forced::Winograd)));
    }
}

#[test]
fn four_bit_weights_take_half_the_flash() {
    let flash = |weights, board| {
        let mut network = Network::new(0);
        let input = network.input([3, 256]);
        let output = network.matmul(input, 64, Style { weights, ..Style::default() });
        check(&network.finish([output]), board, &Options::default()).bundle.flash_size()
    };
    for board in [
        "microbit-large",
        "mps2-an385",
        "mps2-an386",
        "mps3-an547",
        "virt-rv32imc",
        "virt-rv32gcv",
        "virt-cortex-a76",
        "sim-esp32",
    ] {
        let [bytes, nibbles] = [Weights::Ordinary, Weights::FourBit].map(|weights| flash(weights, board));
        assert!(nibbles + 7000 < bytes, "{board}: {nibbles} and {bytes}");
    }
}

#[test]
fn floats_and_int16() {
    let boards = [
        "host",
        "microbit-large",
        "mps2-an386",
        "mps3-an547",
        "virt-rv32imc",
        "virt-rv32gcv",
        "virt-cortex-a53",
        "virt-cortex-a7",
        "sim-esp32",
    ];
    for (kind, graph) in tile_edges::floats_and_int16().iter().enumerate() {
        for (index, board) in boards.into_iter().enumerate() {
            check(graph, board, &options(GOALS[kind * index % GOALS.len()]));
        }
    }
}

#[test]
fn int16_tiles() {
    for board in ["mps2-an386", "mps3-an547", "virt-cortex-a7", "sim-esp32"] {
        for graph in tile_edges::int16_tiles(&sizes(board, Element::I16)) {
            check(&graph, board, &Options::default());
        }
    }
}

#[test]
fn far_offsets_and_long_sums() {
    let graph = tile_edges::far_offsets_and_long_sums();
    // Their assembly has offsets of our own. Elsewhere LLVM fits them.
    for board in ["microbit-large", "mps2-an386", "mps3-an547", "sim-esp32"] {
        check(&graph, board, &Options::default());
    }
}

#[test]
fn the_instruction_cache_sizes_the_unrolled_code() {
    let workspace = Workspace::new();
    let code_bytes = [256, 1024, 16384].map(|bytes| {
        let target = format!("triple = 'thumbv7em-none-eabihf'\ncpu = 'cortex-m4'\ninstruction-cache = {bytes}");
        workspace.write("chip.toml", target);
        succeeds(&mut workspace.tinsmith("build digits.tflite --target chip.toml -o out"));
        let manifest: serde_json::Value = serde_json::from_str(&workspace.text("out/digits.json")).unwrap();
        manifest["flash"]["code"].as_u64().unwrap()
    });
    assert!(code_bytes.is_sorted_by(|smaller, larger| smaller < larger), "{code_bytes:?}");
}
