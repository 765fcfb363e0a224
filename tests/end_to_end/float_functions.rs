//! The compiled float functions keep the error bounds of `docs/arithmetic.md`. The interpreter's are rounded from
//! double precision.

use tinsmith::{Optimize, Options, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::{Element, Graph, Tensor, TensorType};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::Recording;

use crate::support::{compare, joined, options};

const COUNT: usize = 256;
const HELIUM: &str = "mps3-an547";
const NEON_32: [&str; 2] = ["virt-cortex-a7", "linux-armv7-neon"];
const LOGISTIC: &str = "literal 1.0 $5: f32 = negate($1) $6: f32 = exp($5) $7: f32 = add($6, $4) $8: f32 = div($4, $7)";

/// Each function, with how many floats away from the nearest its result may be.
const BOUNDS: [(&str, u32); 18] = [
    ("floor($1)", 0),
    ("ceil($1)", 0),
    ("round_even($1)", 0),
    ("round_away($1)", 0),
    ("sqrt($1)", 0),
    ("rem($1, $2)", 0),
    ("exp($1)", 1),
    ("log($1)", 1),
    ("expm1($1)", 2),
    ("log1p($1)", 2),
    ("erf($1)", 2),
    ("tanh($1)", 3),
    ("sin($1)", 3),
    ("cos($1)", 3),
    ("atan($1)", 3),
    ("pow($1, $2)", 5),
    ("div($1, $3)", 0),
    (LOGISTIC, 4),
];

fn all_functions() -> Graph {
    let ty = format!("f32[{COUNT}]");
    let operands = "$0: i32 = index 0 $1: f32 = read 0($0) $2: f32 = read 1($0) $3: f32 = literal 0.0137";
    let node = |(at, (call, _)): (usize, (&str, _))| {
        let last = 4 + call.matches('=').count();
        format!("%{}: {ty} = formula(%0, %1) {{ {operands} $4: f32 = {call} yield (${last}) }}\n", at + 2)
    };
    let nodes: String = BOUNDS.into_iter().enumerate().map(node).collect();
    let outputs = Vec::from_iter((0..BOUNDS.len()).map(|at| format!("%{}", at + 2))).join(", ");
    format!("version 1 graph (%0: {ty}, %1: {ty}) {{ {nodes} return ({outputs}) }}").parse().unwrap()
}

/// Sample 0 pairs special values. Half of the other samples are spread over all floats, and half over everyday ones.
fn operands(sample: usize) -> [Tensor; 2] {
    let special = [0.0, 1e-40, 0.5, 1.0, 2.5, 3.0, f32::INFINITY, f32::NAN].map(|x| [x, -x]).concat();
    [(1, 0x9e37_79b9_u32), (special.len(), 0x85eb_ca6b)].map(|(period, step)| {
        let element = |at: usize| {
            let bits = ((sample * COUNT + at) as u32).wrapping_mul(step);
            match sample {
                0 => special[at / period % special.len()],
                _ if sample.is_multiple_of(2) => f32::from_bits(bits),
                _ => bits.cast_signed() as f32 / (1 << 27) as f32,
            }
        };
        Tensor::from_floats(TensorType::plain(Element::F32, [COUNT]), (0..COUNT).map(element))
    })
}

fn check(board: &str, samples: usize, goal: Optimize) {
    let flushes = board == HELIUM || NEON_32.contains(&board);
    let (graph, board) = (all_functions(), Board::find(board).unwrap());
    let bundle =
        internal::compile_for_board(&internal::model_from_graph(graph.clone()), &board, options(goal)).unwrap();
    let inputs = Vec::from_iter((0..samples).map(|sample| joined(&operands(sample))));
    let outcomes = internal::link(&bundle, &board).unwrap().run(&inputs, &RunOptions::default()).unwrap();
    for (sample, outcome) in outcomes.into_iter().enumerate() {
        let operands = operands(sample);
        let (arguments, expected) =
            (Vec::from_iter(operands[0].floats()), Interpreter::new(&graph).run(&operands).unwrap());
        for ((got, expected), (call, bound)) in outcome.outputs.iter().zip(expected).zip(BOUNDS) {
            let got = got.as_chunks().0.iter().copied().map(f32::from_le_bytes);
            for (at, (got, expected)) in got.zip(expected.floats()).enumerate() {
                let is_near =
                    got.to_bits().abs_diff(expected.to_bits()) <= bound || (got.is_nan() && expected.is_nan());
                // Helium and 32-bit Neon take a subnormal number as 0, be it an argument, a result, or the remainder of a division.
                let is_tiny = |x: f32| x.abs() < f32::MIN_POSITIVE;
                let argument = arguments[at];
                let is_flushed = match call {
                    "div($1, $3)" | "erf($1)" if flushes && argument.is_subnormal() => got == 0.0,
                    "div($1, $3)" if flushes && argument.abs() < 1e-30 => {
                        got.to_bits().abs_diff(expected.to_bits()) <= 1
                    }
                    // Without a fused multiply-add, the product that corrects the argument is flushed too.
                    "erf($1)" if board.name == NEON_32[1] && argument.abs() < 1e-37 => got == argument,
                    _ => (flushes || call == LOGISTIC) && is_tiny(got) && is_tiny(expected),
                };
                assert!(
                    is_near || is_flushed,
                    "{call} of {:?} is {got:e}, not {expected:e}",
                    operands.each_ref().map(|x| x.floats().nth(at))
                );
            }
        }
    }
}

#[test]
fn on_the_host() {
    check("host", 400, Optimize::Speed);
    check("host", 400, Optimize::Flash);
}

#[test]
fn with_an_fpu() {
    check("mps2-an386", 20, Optimize::Speed);
    check("sim-esp32", 20, Optimize::Speed);
}

#[test]
fn on_vectors() {
    for (board, samples) in
        [(HELIUM, 100), ("virt-cortex-a53", 20), ("virt-rv32gcv", 20), (NEON_32[0], 20), (NEON_32[1], 20)]
    {
        check(board, samples, Optimize::Speed);
    }
}

#[test]
fn without_an_fpu() {
    check("virt-rv32imc", 20, Optimize::Speed);
}

#[test]
fn nan_fails_every_comparison_on_helium() {
    let node = |(at, call)| {
        format!(
            "%{}: f32[8] = formula(%0) {{ $0: i32 = index 0 $1: f32 = read 0($0) $2: f32 = literal 0.0 {call} yield ($4) }}",
            at + 1
        )
    };
    let calls = ["less($1, $2)", "less($2, $1)", "at_most($1, $2)", "at_most($2, $1)", "equal($1, $1)"]
        .map(|test| format!("$3: bool = {test} $4: f32 = select($3, $2, $1)"));
    let bounds = ["max", "min"].map(|bound| format!("$3: f32 = {bound}($1, $2) $4: f32 = abs($3)"));
    let nodes: String = calls.into_iter().chain(bounds).enumerate().map(node).collect();
    let graph: Graph =
        format!("version 1 graph (%0: f32[8]) {{ {nodes} return (%1, %2, %3, %4, %5, %6, %7) }}").parse().unwrap();
    let nans = Tensor::from_floats(TensorType::plain(Element::F32, [8]), [f32::NAN; 8]);
    let samples = Recording { inputs: vec![vec![nans.clone()]], expected: vec![vec![nans; 7]], tolerance: 0.0 };
    compare(&internal::model_from_graph(graph), "mps3-an547", &Options::default(), &RunOptions::default(), &samples)
        .unwrap();
}

#[test]
fn narrow_integers_saturate_on_vectors() {
    let node = |(at, element)| {
        format!(
            "%{}: {element}[19] = formula(%0) {{ $0: i32 = index 0 $1: f32 = read 0($0) $2: {element} = convert($1) yield ($2) }}",
            at + 1
        )
    };
    let nodes: String = ["i8", "u8", "i16", "u16"].into_iter().enumerate().map(node).collect();
    let graph = format!("version 1 graph (%0: f32[19]) {{ {nodes} return (%1, %2, %3, %4) }}").parse().unwrap();
    for board in ["virt-rv32gcv", "mps3-an547", "virt-cortex-a7"] {
        crate::support::check(&graph, board, &Options::default());
    }
}
