//! Layers divided among several cores: the same bytes, in about half the time, through each shipped hook.

use std::process::Stdio;

use tinsmith::{Optimize, Options, Target, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::{Builder, Element, Finish, Graph, Op, Tensor, TensorType};
use tinsmith_testkit::{Activation, ConvSpec, Network, Style, random_inputs, random_int8_graph};

use crate::support::{Checked, GOALS, Workspace, check, digits, fails, options, succeeds};

const DUAL: &str = "virt-rv32imac-dual";

fn on_cores(cores: usize, goal: Optimize) -> Options {
    let mut options = options(goal);
    options.cores = Some(cores);
    options
}

fn instructions(checked: &Checked) -> u64 {
    checked.outcomes[0].instructions.unwrap()
}

fn is_divided(bundle: &tinsmith::Bundle) -> bool {
    internal::contents(bundle).undefined_symbols().iter().any(|symbol| symbol.ends_with("_parallel_for"))
}

/// Separable and residual layers, over an odd number of rows.
fn image_network() -> Graph {
    let mut network = Network::new(1);
    let style = Style { activation: Activation::Relu, ..Style::default() };
    let spec = |channels, size| ConvSpec { style, ..ConvSpec::square(channels, size, 1).padded_same(21, 8) };
    let image = network.input([1, 21, 8, 3]);
    let stem = network.conv(image, spec(16, 3));
    let filtered = network.conv(stem, ConvSpec { groups: 16, ..spec(16, 3) });
    let mixed = network.conv(filtered, spec(16, 1));
    let sum = network.add(stem, mixed, Activation::Relu);
    let mean = network.mean(sum, &[1, 2]);
    network.finish([mean])
}

/// The layers have three rows, then one. No count of channels is a whole number of tiles.
fn few_rows() -> Graph {
    let mut network = Network::new(2);
    let image = network.input([1, 3, 3, 10]);
    let features = network.conv(image, ConvSpec::square(47, 3, 1).padded_same(3, 3));
    let flat = network.reshape(features, [1, 9 * 47]);
    let scores = network.matmul(flat, 61, Style::default());
    network.finish([scores])
}

#[test]
fn two_cores_take_at_most_58_percent_by_rows_and_by_channels() {
    for graph in [image_network(), few_rows()] {
        let [one, two] = [1, 2].map(|cores| instructions(&check(&graph, DUAL, &on_cores(cores, Optimize::Speed))));
        assert!((45 * one..=58 * one).contains(&(100 * two)), "{two} of {one}");
    }
}

#[test]
fn the_two_core_board_leaves_out_no_more_than_half_of_the_work() {
    let (graph, options) = (image_network(), on_cores(2, Optimize::Speed));
    let [all, longest] = ["virt-rv32imac", DUAL].map(|board| instructions(&check(&graph, board, &options)));
    assert!(2 * longest >= all && longest < all, "{longest} of {all}");
}

#[test]
fn random_graphs_keep_their_bytes() {
    let boards = ["host", DUAL, "microbit-large", "mps2-an386", "mps3-an547", "virt-rv32gcv", "virt-cortex-a76"];
    let mut divided = 0;
    for (seed, board) in (0..14).zip(boards.into_iter().cycle()) {
        let options = on_cores([2, 3, 4, 7][seed % 4], GOALS[seed % 3]);
        divided += usize::from(is_divided(&check(&random_int8_graph(3000 + seed as u64), board, &options).bundle));
    }
    assert!(divided >= 7, "only {divided} were divided");
}

#[test]
fn channels_divide_among_more_cores_on_vector_units() {
    for board in ["linux-aarch64", "mps3-an547", "virt-rv32gcv"] {
        assert!(is_divided(&check(&few_rows(), board, &on_cores(3, Optimize::Speed)).bundle), "{board}");
    }
}

#[test]
fn floats_are_summed_in_the_same_order() {
    let mut builder = Builder::new();
    let ty = |shape: &[usize]| TensorType::plain(Element::F32, shape);
    let mut x = builder.input(ty(&[3, 50])).unwrap();
    for [from, to] in [[50, 70], [70, 9]] {
        let mut constant = |ty: TensorType| {
            let elements = (0..ty.element_count()).map(|at| (at as f32).sin());
            builder.constant(Tensor::from_floats(ty, elements)).unwrap()
        };
        let operands = [x, constant(ty(&[to, from])), constant(ty(&[to]))];
        x = builder
            .apply(Op::MatMul(Finish::Float { min: f32::MIN, max: f32::MAX }), &operands, &ty(&[3, to]))
            .unwrap();
    }
    let graph = builder.finish(vec![x]).unwrap();
    let samples = [random_inputs(&graph, 0)[0].data.to_vec()];
    let (model, board) = (internal::model_from_graph(graph), Board::find("mps2-an386").unwrap());
    let [one, two] = [1, 2].map(|cores| {
        let bundle = internal::compile_for_board(&model, &board, on_cores(cores, Optimize::Speed)).unwrap();
        assert_eq!(is_divided(&bundle), cores > 1);
        internal::link(&bundle, &board).unwrap().run(&samples, &RunOptions::default()).unwrap().remove(0).outputs
    });
    assert_eq!(one, two);
}

#[test]
fn a_ram_limit_holds_and_both_cores_still_work() {
    let (graph, mut options) = (image_network(), on_cores(2, Optimize::Speed));
    let ram = |checked: &Checked| internal::contents(&checked.bundle).memory.total();
    let free = check(&graph, DUAL, &options);
    options.ram_limit = Some(ram(&free) / 2);
    let limited = check(&graph, DUAL, &options);
    assert!(ram(&limited) <= ram(&free) / 2);
    assert!(4 * instructions(&limited) < 5 * instructions(&free), "{}", instructions(&limited));
}

/// Without `-icount`, QEMU gives each hart a thread.
#[test]
fn the_image_runs_both_harts_at_once() {
    let workspace = Workspace::new();
    let scores = |cores: usize| {
        let arguments = format!("firmware digits.tflite --input seven.npy -o . --board {DUAL} --cores {cores}");
        succeeds(&mut workspace.tinsmith(&arguments));
        let mut qemu = workspace.command("timeout");
        qemu.args("60 qemu-system-riscv32 -nographic -machine virt -smp 2 -m 256M -bios none".split(' '));
        let output = qemu.args(["-semihosting", "-kernel", "digits.elf"]).stdin(Stdio::null()).output().unwrap();
        let console = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{console}");
        console.split_once("output 0:").unwrap().1.to_owned()
    };
    assert_eq!(scores(1), scores(2));
}

#[test]
fn the_pthreads_hook_serves_several_callers() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("build digits.tflite --target host --name one -o ."));
    succeeds(&mut workspace.tinsmith("build digits.tflite --target host --name many --cores 3 -o ."));
    assert!(!workspace.path("one_pthreads.c").exists());
    workspace.write("main.c", include_str!("threads.c"));
    let arguments = "-std=c11 -O2 -Wall -Wextra -Wpedantic -Werror -pthread main.c many_pthreads.c libone.a libmany.a";
    succeeds(workspace.command("cc").args(arguments.split(' ')));
    succeeds(workspace.command("timeout").args(["60", "./a.out"]));
}

#[test]
fn the_flag_and_the_key_agree_and_one_core_is_the_default() {
    let workspace = Workspace::new();
    for (folder, flags) in [("default", ""), ("one", "--cores 1"), ("two", "--cores 2")] {
        succeeds(&mut workspace.tinsmith(&format!("build digits.tflite --target cortex-m0plus -o {folder} {flags}")));
    }
    assert!(workspace.bundle("default") == workspace.bundle("one"));
    assert!(!workspace.text("one/digits.h").contains("parallel_for"));
    assert!(workspace.text("two/digits.h").contains("#define DIGITS_CORES 2\n"));
    assert!(workspace.text("two/digits.json").contains("\"digits_parallel_for\""));

    let project =
        |cores| format!("targets = [\"cortex-m0plus\"]\n[models.digits]\npath = \"digits.tflite\"\ncores = {cores}\n");
    workspace.write("tinsmith.toml", project(2));
    succeeds(&mut workspace.tinsmith("build"));
    assert_eq!(workspace.text("build/cortex-m0plus/digits.json"), workspace.text("two/digits.json"));
    workspace.write("tinsmith.toml", project(0));
    fails(&mut workspace.tinsmith("build"), 1, &["cores", "from 1 to 64"]);
}

#[test]
fn a_count_out_of_range_is_refused() {
    let workspace = Workspace::new();
    for cores in ["0", "65", "-1", "two"] {
        fails(
            &mut workspace.tinsmith(&format!("build digits.tflite --target host --cores={cores}")),
            2,
            &["from 1 to 64"],
        );
    }
    let refusal = tinsmith::compile(&digits(), &Target::find("host").unwrap(), &on_cores(0, Optimize::Speed)).err();
    assert_eq!(refusal.unwrap().to_string(), "`cores` is 0, but must be from 1 to 64");
}

/// The hook is called however small the operator is, since its author asked for that.
#[test]
fn a_parallel_schedule_calls_the_hook() -> Result<(), tinsmith::Error> {
    use tinsmith::graph::{Element, Graph, Schedule};

    let mut graph = Graph::new("doubled");
    let x = graph.input("x", Element::I32, &[10, 3])?;
    let schedule = Schedule::new(["row", "column"]).split("row", 2, ["rows", "row"]).parallel("rows");
    let y = graph.compute_with("y", [10, 3], &schedule, |[row, column]| x.at([row, column]) * 2 + row)?;
    graph.output("y", &y)?;
    assert!(is_divided(&check(internal::graph(&graph.finish()?), DUAL, &on_cores(2, Optimize::Speed)).bundle));
    Ok(())
}
