//! The cost model picks tiles that are about the fastest. The cycles are modelled, so they are the same in every run.

use tinsmith::{Options, internal};
use tinsmith_board::Board;
use tinsmith_graph::Graph;
use tinsmith_llvm::Backend;
use tinsmith_lower::{Candidate, Forced, Work};
use tinsmith_target::Target;
use tinsmith_testkit::tile_edges;

/// A board for each pipeline and instruction set that has weights of its own.
const BOARDS: [&str; 9] = [
    "microbit-large",
    "mps2-an385",
    "mps2-an386",
    "mps2-an500",
    "mps3-an547",
    "virt-rv32imc",
    "virt-rv32gcv",
    "virt-cortex-a53",
    "virt-cortex-a76",
];

/// The candidates for each layer of an optimized graph.
pub fn candidates(graph: &Graph, board: &str) -> Vec<Vec<Candidate>> {
    let backend = Backend::new(&Target::find(&Board::find(board).unwrap().target).unwrap()).unwrap();
    let layers = graph.body.nodes.iter().filter(|node| node.op.finish().is_some());
    layers.map(|node| tinsmith_lower::candidates(graph, backend.core(), node)).collect()
}

/// Each layer's candidates, with the cycles that they take.
fn measure(board: &str) -> Vec<Vec<(Candidate, f64)>> {
    let (model, graph) = (tile_edges::typical_layers(), tinsmith_optimize::optimize(tile_edges::typical_layers()));
    let (model, layers) = (internal::model_from_graph(model), candidates(&graph, board));
    let profile = |candidate| {
        let options = internal::forcing(Options::default(), Some(Forced::Candidate(candidate)));
        internal::profile(&model, Board::find(board).unwrap(), options).unwrap()
    };
    let runs = Vec::from_iter((0..layers.iter().map(Vec::len).max().unwrap()).map(profile));
    let nodes = graph.body.nodes.iter().filter(|node| node.op.finish().is_some());
    let with_cycles = |(node, candidates): (&tinsmith_graph::Node, Vec<Candidate>)| {
        let steps = runs.iter().map(|run| run.iter().filter(|step| step.0 == node.origin));
        candidates.into_iter().zip(steps.map(|steps| steps.map(|step| step.1.unwrap() as f64).sum())).collect()
    };
    nodes.zip(layers).map(with_cycles).collect()
}

/// How many times slower than the fastest each layer's pick is.
fn regrets(layers: &[Vec<(Candidate, f64)>], price: impl Fn(&Candidate) -> f64) -> Vec<f64> {
    let regret = |layer: &Vec<(Candidate, f64)>| {
        let picked = layer.iter().min_by(|a, b| price(&a.0).total_cmp(&price(&b.0))).unwrap();
        picked.1 / layer.iter().map(|each| each.1).fold(f64::INFINITY, f64::min)
    };
    layers.iter().map(regret).collect()
}

#[test]
fn the_picked_tiles_are_about_the_fastest() {
    for board in ["mps2-an386", "mps3-an547", "virt-rv32imc"] {
        let regrets = regrets(&measure(board), |candidate| candidate.price);
        let mean = regrets.iter().sum::<f64>() / regrets.len() as f64;
        assert!(mean < 1.02 && regrets.iter().all(|&regret| regret < 1.06), "{board}: {regrets:.3?}");
    }
}

/// Finds the weights, none negative, with the least squared relative error, by coordinate descent. A candidate counts
/// for less the slower it is than its layer's fastest, since it only needs to lose.
fn fitted(layers: &[Vec<(Candidate, f64)>]) -> [f64; Work::TERMS] {
    let mut rows = Vec::new();
    for layer in layers {
        let fastest = layer.iter().map(|each| each.1).fold(f64::INFINITY, f64::min);
        for (candidate, cycles) in layer {
            let importance = (fastest / cycles).powi(3);
            rows.push((candidate.work.0.map(|amount| importance * amount / cycles), importance));
        }
    }
    let mut weights = [0.0; Work::TERMS];
    for term in (0..Work::TERMS).cycle().take(20_000 * Work::TERMS) {
        let error =
            |(row, goal): &([f64; Work::TERMS], f64)| goal - row.iter().zip(weights).map(|(a, b)| a * b).sum::<f64>();
        let slope: f64 = rows.iter().map(|row| row.0[term] * error(row)).sum();
        let curvature: f64 = rows.iter().map(|row| row.0[term].powi(2)).sum();
        weights[term] = (weights[term] + slope / curvature).max(0.0);
    }
    weights
}

#[test]
#[ignore = "scripts/fit-costs runs this"]
fn fit() {
    for board in BOARDS {
        let layers = measure(board);
        let weights = fitted(&layers);
        assert!(weights[0] > 0.0, "{board}: the tiles' steps take no time");
        let refitted = regrets(&layers, |each| each.work.0.iter().zip(weights).map(|(a, b)| a * b).sum());
        println!("{board}: {weights:.2?}");
        println!("    the picks' cycles over the least, now: {:.2?}", regrets(&layers, |each| each.price));
        println!("    and with these weights: {refitted:.2?}");
    }
}
