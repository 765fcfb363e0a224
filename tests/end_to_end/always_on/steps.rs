//! `--max-step`: no call of `step` passes the bound, by the model of each core.

use std::collections::BTreeSet;

use tinsmith::{Model, Options, internal};
use tinsmith_board::Board;
use tinsmith_graph::Graph;
use tinsmith_testkit::{Activation, FloatNetwork, Network, ScanOrder, Style, Weights, random_inputs};

use super::{BOARDS, classifier, compile, options_with};
use crate::support::{Workspace, check, fails, fixture, joined, json};

fn bounded(cycles: u64) -> Options {
    options_with(|options| options.max_step = Some(cycles))
}

/// Returns the instructions of a whole run.
#[track_caller]
fn check_steps(graph: &Graph, board: &str, bound: u64) -> u64 {
    let checked = check(graph, board, &bounded(bound));
    let samples = [0, 1].map(|seed| joined(&random_inputs(graph, seed)));
    let longest = internal::longest_step(&checked.bundle, Board::find(board).unwrap(), &samples).unwrap().unwrap();
    assert!(longest <= bound, "a step of {longest} cycles on {board}, under a bound of {bound}");
    checked.outcomes[0].instructions.unwrap()
}

fn least_step(graph: &Graph, board: &str) -> u64 {
    internal::least_step(&compile(graph, &Board::find(board).unwrap().target, &bounded(1)).unwrap_err()).unwrap()
}

#[test]
fn steps_end_inside_layers_and_add_little_work() {
    for board in BOARDS {
        let whole = check(&classifier(32), board, &Options::default()).outcomes[0].instructions.unwrap();
        let stepped = check_steps(&classifier(32), board, 40_000);
        assert!(whole > 80_000 && stepped < whole + whole / 10, "{stepped} against {whole} on {board}");
    }
}

#[test]
fn the_least_bound_that_a_refusal_names_holds() {
    let mut network = Network::new(8);
    let x = network.input([1, 3000]);
    let x = network.matmul(x, 9, Style::default());
    let deep = network.finish([x]);
    for board in BOARDS {
        let least = least_step(&deep, board);
        assert!(least < 4000, "{least} on {board}");
        check_steps(&deep, board, least);
    }
}

#[test]
fn layers_share_their_code_although_their_weights_bound_its_loops_differently() {
    let mut network = Network::new(12);
    let mut x = network.input([8, 64]);
    for _ in 0..4 {
        x = network.matmul(
            x,
            64,
            Style { weights: Weights::Trained, activation: Activation::Relu, ..Style::default() },
        );
    }
    let graph = network.finish([x]);
    let bundle = compile(&graph, "rv32imc", &Options::default()).unwrap();
    let functions = BTreeSet::from_iter(internal::layers(&bundle)[1..].iter().map(|layer| layer.symbols.last()));
    assert_eq!(functions.len(), 1, "{functions:?}");
    check_steps(&graph, "virt-rv32imc", 30_000);
}

#[test]
fn steps_end_inside_loops() {
    let mut network = Network::new(9);
    let x = network.input([12, 1, 16]);
    let x = network.scan(x, 24, ScanOrder { time_axis: 0, is_reversed: false }, 12);
    let graph = network.finish([x]);
    for board in BOARDS {
        check_steps(&graph, board, least_step(&graph, board));
    }
}

#[test]
fn slow_helpers_are_allowed_for() {
    for name in ["op_pow", "op_sin", "op_floor_mod", "op_mfcc", "converted_lstm"] {
        let graph = internal::graph(&Model::read(fixture(name)).unwrap()).clone();
        let (board, least) = ("microbit-large", least_step(&graph, "microbit-large"));
        let (bundle, sample) =
            (compile(&graph, "cortex-m0plus", &bounded(least)).unwrap(), joined(&random_inputs(&graph, 0)));
        let longest = internal::longest_step(&bundle, Board::find(board).unwrap(), &[sample]).unwrap().unwrap();
        assert!(longest <= least, "{name}: {longest} cycles under a bound of {least}");
    }
}

#[test]
fn products_of_subnormal_floats_are_allowed_for() {
    let graph = FloatNetwork::of(&[1, 256], |network, x| network.map(&[x], |x| &x[0] * &x[0]));
    let (bundle, sample) = (compile(&graph, "cortex-m3", &bounded(20_000)).unwrap(), 1_u32.to_le_bytes().repeat(256));
    let longest = internal::longest_step(&bundle, Board::find("mps2-an385").unwrap(), &[sample]).unwrap().unwrap();
    assert!((10_000..=20_000).contains(&longest), "{longest}");
}

#[test]
fn a_core_with_no_multiplier_is_allowed_for() {
    let product = FloatNetwork::of(&[1, 256], |network, x| network.map(&[x], |x| &x[0] * &x[0]));
    let quotient = FloatNetwork::of(&[1, 256], |network, x| network.map(&[x], |x| &x[0] / (&x[0] + 3.0)));
    for graph in [product, quotient] {
        let (bundle, sample) =
            (compile(&graph, "rv32ec", &bounded(100_000)).unwrap(), 1.999_999_9_f32.to_le_bytes().repeat(256));
        let longest = internal::longest_step(&bundle, Board::find("virt-rv32ec").unwrap(), &[sample]).unwrap().unwrap();
        assert!((20_000..=100_000).contains(&longest), "{longest}");
    }
}

#[test]
fn the_least_bound_with_a_fed_input_builds() {
    let graph = FloatNetwork::of(&[1, 256], |network, x| network.map(&[x], |x| x[0].max(0.0)));
    let fed = |cycles| options_with(|options| (options.max_step, options.feed) = (Some(cycles), vec!["0".into()]));
    let least = internal::least_step(&compile(&graph, "cortex-m7", &fed(1)).unwrap_err()).unwrap();
    for cycles in [least, least + 100, 2500, 5000] {
        compile(&graph, "cortex-m7", &fed(cycles)).unwrap();
    }
}

#[test]
fn the_commands_show_the_longest_step_and_refuse_by_name() {
    let workspace = Workspace::new();
    let profile = json(&mut workspace.tinsmith("profile digits.tflite --board mps2-an386 --max-step 5000"));
    assert!((500..=5000).contains(&profile["longest_step"].as_u64().unwrap()));
    let build = "build digits.tflite --target cortex-m4f --max-step";
    fails(&mut workspace.tinsmith(&format!("{build} 10")), 1, &["--max-step is 10, but must be at least"]);
    fails(&mut workspace.tinsmith(&format!("{build} 9000 --cores 2")), 1, &["--max-step cannot be used with --cores"]);
    fails(&mut workspace.tinsmith(&format!("{build} 1ms")), 2, &["whole number of cycles"]);
}
