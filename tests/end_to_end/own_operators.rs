//! Graphs built with the public API: their results on several targets, their loops, and their mistakes.

#[path = "../../examples/operators/reader.rs"]
mod example;

use tinsmith::graph::{Element, Expr, Graph, Schedule, Tensor};
use tinsmith::{Emit, Error, Model, Optimize, Options, Target, internal};
use tinsmith_board::RunOptions;
use tinsmith_graph as graph;
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::Recording;

use crate::support::{Workspace, check, compare, digits, options, succeeds};

/// Thumb-1, an FPU, Helium, RV32IM, RISC-V vectors and NEON, beside the host.
const BOARDS: [&str; 7] =
    ["host", "microbit", "mps2-an386", "mps3-an547", "virt-rv32imc", "virt-rv32gcv", "virt-cortex-a53"];

/// Neither side of a tile divides the result's.
const SHAPE: [usize; 2] = [6, 21];
const DEPTH: usize = 7;

fn plain() -> Schedule {
    Schedule::new(["row", "column"])
}

fn tiled() -> Schedule {
    plain().split("row", 4, ["rows", "row"]).split("column", 8, ["columns", "column"]).reorder(["columns", "row"])
}

fn schedules() -> [Schedule; 6] {
    [
        plain().unroll("row").unroll_reductions(3),
        plain().reorder(["column", "row"]).vectorize("row"),
        tiled().unroll("row").vectorize("column"),
        tiled().split("column", 3, ["thirds", "column"]).unroll("thirds").unroll("column"),
        plain().split("row", 2, ["rows", "row"]).parallel("rows").vectorize("column"),
        plain().split("column", 7, ["columns", "column"]).reorder(["columns", "row"]).parallel("columns"),
    ]
}

fn weights() -> Vec<i8> {
    (0..DEPTH * SHAPE[1]).map(|at| (at * 37) as i8).collect()
}

fn product(graph: &mut Graph, schedule: &Schedule, input: &Tensor) -> Result<Tensor, Error> {
    let weights = graph.constant(&[DEPTH, SHAPE[1]], &weights())?;
    graph.compute_with("product", SHAPE, schedule, |[row, column]| {
        Expr::sum(DEPTH, |k| input.at([row, k]).to(Element::I32) * weights.at([k, column]).to(Element::I32))
    })
}

fn products(schedules: &[Schedule]) -> Result<Model, Error> {
    let mut graph = Graph::new("products");
    let input = graph.input("x", Element::I8, &[SHAPE[0], DEPTH])?;
    for (index, schedule) in schedules.iter().enumerate() {
        let product = product(&mut graph, schedule, &input)?;
        graph.output(&format!("y{index}"), &product)?;
    }
    graph.finish()
}

fn tensor(element: graph::Element, shape: &[usize], numbers: impl IntoIterator<Item: Into<i64>>) -> graph::Tensor {
    graph::Tensor::from_integers(graph::TensorType::plain(element, shape), numbers)
}

fn emitted(model: &Model, target: &str, mut options: Options, form: Emit, extension: &str) -> String {
    options.emit.push(form);
    let bundle = tinsmith::compile(model, &Target::find(target).unwrap(), &options).unwrap();
    let file = internal::files(&bundle).into_iter().find(|file| file.name.ends_with(extension)).unwrap();
    String::from_utf8(file.contents).unwrap()
}

#[test]
fn every_schedule_gives_the_product_on_every_kind_of_core() {
    let (input, weights) = (Vec::from_iter((0..SHAPE[0] * DEPTH).map(|at| (at * 91 + 128) as i8)), weights());
    let element = |at: usize| -> i32 {
        let (row, column) = (at / SHAPE[1], at % SHAPE[1]);
        (0..DEPTH).map(|k| i32::from(input[row * DEPTH + k]) * i32::from(weights[k * SHAPE[1] + column])).sum()
    };
    let expected = tensor(graph::Element::I32, &SHAPE, (0..SHAPE[0] * SHAPE[1]).map(element));
    let inputs = vec![vec![tensor(graph::Element::I8, &[SHAPE[0], DEPTH], input.iter().copied())]];
    let samples = Recording { inputs, expected: vec![vec![expected; schedules().len()]], tolerance: 0.0 };
    let model = products(&schedules()).unwrap();
    for board in BOARDS {
        compare(&model, board, &Options::default(), &RunOptions::default(), &samples).expect(board);
    }
    let graph = internal::graph(&model);
    assert_eq!(graph.to_string().parse::<graph::Graph>().unwrap().to_string(), graph.to_string());
}

/// Clamped and gathered reads, nested reductions, two carried values, floats, booleans and the indices themselves.
#[test]
fn awkward_formulas_match_the_interpreter() -> Result<(), Error> {
    let mut graph = Graph::new("awkward");
    let (image, order) = (graph.input("image", Element::I8, &SHAPE)?, graph.input("order", Element::U8, &[21])?);
    for schedule in &schedules()[1..5] {
        let blur = graph.compute_with("blur", SHAPE, schedule, |[y, x]| {
            Expr::sum(2, |i| Expr::sum(3, |j| image.at([y + i, x + j - 1]).to(Element::F32) * 0.5)) + x.to(Element::F32)
        })?;
        let peak = graph.compute_with("peak", SHAPE, schedule, |[y, x]| {
            let [_, position] = Expr::fold_many(3, [f32::MIN.into(), 0.into()], |k, [best, position]| {
                let next = blur.at([y + k, order.at([x]).to(Element::I32) / 8]);
                [best.max(&next), next.greater_than(best).select(k, position)]
            });
            position.at_least(y)
        })?;
        graph.output("blur", &blur)?;
        graph.output("peak", &peak)?;
    }
    let model = graph.finish()?;
    for (board, goal) in [("host", Optimize::Ram), ("mps3-an547", Optimize::Speed), ("mps2-an386", Optimize::Flash)] {
        check(internal::graph(&model), board, &options(goal));
    }
    Ok(())
}

#[test]
fn the_code_has_the_loops_that_the_schedule_asks_for() {
    // The loops of the kernel, and its loads of bytes.
    let shape = |schedule: Schedule| {
        let text = emitted(&products(&[schedule]).unwrap(), "cortex-m4f", Options::default(), Emit::Loops, ".loops");
        (text.matches("do {").count(), text.matches("= i8[").count())
    };
    assert_eq!(shape(plain()), (3, 2));
    assert_eq!(shape(plain().split("column", 7, ["outer", "inner"])), (4, 2));
    assert_eq!(shape(plain().unroll("row")), (6 * 2, 6 * 2));
    assert_eq!(shape(plain().unroll_reductions(7)), (2, 7 * 2));
    // Innermost, the six rows share one sum's loop and one load of a weight.
    assert_eq!(shape(plain().reorder(["column", "row"]).unroll("row")), (2, 6 + 1));

    let helium = |schedule| emitted(&products(&[schedule]).unwrap(), "cortex-m55", Options::default(), Emit::Asm, ".s");
    assert!(helium(plain().vectorize("column")).contains("vmla"));
    assert!(!helium(plain()).contains("vmla"));
}

#[test]
fn a_tile_saves_instructions() {
    let tile = plain().split("row", 2, ["rows", "row"]).split("column", 4, ["columns", "column"]);
    let tile = tile.reorder(["columns", "row"]).unroll("row").vectorize("column");
    for board in ["mps2-an386", "mps3-an547", "virt-rv32imc"] {
        let [plain, tiled] = [plain(), tile.clone()].map(|schedule| {
            let checked = check(internal::graph(&products(&[schedule]).unwrap()), board, &Options::default());
            checked.outcomes[0].instructions.unwrap()
        });
        println!("{board}: {plain} instructions, and {tiled} in tiles");
        assert!(4 * tiled < 3 * plain);
    }
}

#[test]
fn only_parallel_loops_are_shared_among_cores() {
    let mut options = Options::default();
    options.cores = Some(2);
    let model = products(&schedules()[3..]).unwrap();
    check(internal::graph(&model), "virt-rv32imac-dual", &options);
    assert_eq!(emitted(&model, "rv32imac", options, Emit::Loops, ".loops").matches("fn scheduled_task").count(), 2);
}

#[test]
fn the_example_runs_a_model_between_two_operators() {
    let digits = digits();
    let network = internal::graph(&digits);
    let sample = |seed| {
        let inputs = tinsmith_testkit::random_inputs(network, seed);
        let scores: Vec<i64> = Interpreter::new(network).run(&inputs).unwrap()[0].integers().collect();
        let digit = scores.iter().position(|score| Some(score) == scores.iter().max()).unwrap() as i32;
        let doubled = |row: &[u8]| row.iter().flat_map(|pixel| [pixel ^ 0x80; 2]).collect::<Vec<_>>().repeat(2);
        let frame = inputs[0].data.chunks(example::SIDE).flat_map(doubled);
        (
            vec![tensor(graph::Element::U8, &[2 * example::SIDE; 2], frame)],
            vec![tensor(graph::Element::I32, &[], [digit])],
        )
    };
    let (inputs, expected): (_, Vec<_>) = (0..5).map(sample).unzip();
    assert!(expected.iter().any(|digit| *digit != expected[0]));
    let (reader, samples) = (example::reader(&digits).unwrap(), Recording { inputs, expected, tolerance: 0.0 });
    for board in ["mps2-an386", "mps3-an547"] {
        compare(&reader, board, &Options::default(), &RunOptions::default(), &samples).expect(board);
    }
}

#[test]
fn an_external_function_is_called_and_may_fail() -> Result<(), Error> {
    let mut graph = Graph::new("net");
    let x = graph.input("x", Element::I32, &[3])?;
    let doubled = graph.compute("double", [3], |at| 2 * x.at(at))?;
    let [shifted] = graph.call_external("add_option", &[&doubled], [(Element::I32, &[3])], &[5])?;
    let total = graph.compute("total", [], |[]| Expr::sum(3, |k| shifted.at([k])))?;
    graph.output("total", &total)?;

    let workspace = Workspace::new();
    tinsmith::compile(&graph.finish()?, &Target::find("host")?, &Options::default())?.write(workspace.path("."))?;
    assert!(workspace.text("net.d").trim_end().ends_with(':'), "it was made from no file");
    let program = r#"#include "net.h"
        int add_option(const void *const *inputs, void *const *outputs, const int32_t *shapes, const uint8_t *options,
                       int32_t options_size) {
            const int32_t *x = inputs[0];
            for (int i = 0; i < shapes[1]; i++) ((int32_t *)outputs[0])[i] = x[i] + options[options_size - 1];
            return x[0] < 0;
        }
        static _Alignas(NET_ARENA_ALIGN) uint8_t arena[NET_ARENA_SIZE];
        static int run(int first) {
            for (int i = 0; i < 3; i++) net_input_x(arena)[i] = first + i;
            return net_run(arena, 0);
        }
        int main(void) { return !(run(1) == 0 && *net_output_total(arena) == 27 && run(-1) != 0); }"#;
    workspace.write("main.c", program);
    succeeds(workspace.command("cc").args(["-Wall", "-Wextra", "-Werror", "main.c", "libnet.a"]));
    succeeds(&mut workspace.command(workspace.path("a.out")));
    Ok(())
}

#[track_caller]
fn refused<T>(outcome: Result<T, Error>, phrase: &str) {
    let message = outcome.err().expect("it is a mistake").to_string();
    assert!(message.contains(phrase), "no {phrase:?} in: {message}");
}

#[test]
fn mistakes_in_schedules_are_named() {
    for (schedule, phrase) in [
        (Schedule::new(["row"]), "products: operator `product`: the schedule names 1 axes, but the result has 2"),
        (plain().unroll("col"), "no loop `col`, only `row`, `column`"),
        (plain().split("row", 0, ["a", "b"]), "`row` cannot be split by 0"),
        (plain().split("row", 2, ["column", "b"]), "names `column` twice"),
        (plain().reorder(["row", "row"]), "names `row` twice"),
        (tiled().reorder(["row", "rows"]), "`row` must stay inside `rows`"),
        (plain().unroll("row").parallel("row"), "both unrolled and parallel"),
        (plain().vectorize("row"), "only the innermost loop"),
        (plain().parallel("column"), "only the outermost loop"),
        (tiled().parallel("rows"), "4 does not divide 6"),
        (plain().unroll_reductions(0), "unrolled 0 times"),
    ] {
        refused(products(&[schedule]), phrase);
    }
    let whole = Schedule::new(["at"]).unroll("at");
    refused(Graph::new("g").compute_with("ramp", [1 << 20], &whole, |[at]| at.clone()), "over the limit");
}

#[test]
fn mistakes_in_formulas_are_named() -> Result<(), Error> {
    let stray = Graph::new("other").input("stray", Element::I8, &[4])?;
    let mut graph = Graph::new("g");
    let x = graph.input("x", Element::I8, &[4])?;
    let mut wrong =
        |phrase, formula: &dyn Fn(&Expr) -> Expr| refused(graph.compute("f", [4], |[i]| formula(i)), phrase);
    wrong("g: operator `f`: a tensor of shape [4] is read at 2 coordinates", &|i| x.at([i, i]));
    wrong("a coordinate is i8", &|i| x.at([x.at([i])]));
    wrong("300 does not fit in i8", &|i| x.at([i]) * 300);
    wrong("0.5 is beside i8", &|i| Expr::fold(2, x.at([i]), |_, so_far| so_far * 0.5));
    wrong("add cannot give i8 from (i8, i32)", &|i| x.at([i]) + i);
    wrong("another graph", &|i| stray.at([i]));
    wrong("has 0 iterations", &|_| Expr::sum(0, |k| x.at([k])));
    wrong("nest more than", &|i| (0..100_000).fold(i.clone(), |sum, _| sum + i));
    wrong("used outside it", &|i| {
        let mut leaked = i.clone();
        let total = Expr::sum(4, |k| x.at([std::mem::replace(&mut leaked, k.clone())]));
        total + x.at([leaked])
    });
    refused(graph.compute("f", [0], |[i]| i.clone()), "no elements");
    refused(graph.constant(&[2, 2], &[1_i8, 2, 3]), "needs 4 bytes, but has 3");
    refused(graph.call_external("no good", &[&x], [], &[]), "not a C identifier");
    refused(graph.call_model(&digits(), &[&x]), "but is given i8[4]");
    refused(graph.finish(), "g: the graph has no output");
    Ok(())
}
