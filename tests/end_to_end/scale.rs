//! Large, deep and wide models build, and what cannot be built ends in a message. `scripts/scaling.py` times them.
//!
//! Each model here would take hours, or all memory, if a stage did its work byte by byte or pair by pair.

use std::thread;

use tinsmith::{Bundle, Error, Optimize, Target, internal};
use tinsmith_graph::formula::{Formula, Scalar, Source};
use tinsmith_graph::limits::MAX_FORMULA_STEPS;
use tinsmith_graph::{Builder, Element, Graph, Node, Op, TensorType};
use tinsmith_testkit::{Activation, ConvSpec, Network, Style};

use crate::support::{GOALS, Workspace, check, fails, options};

fn build(graph: Graph, goal: Optimize) -> Result<Bundle, Error> {
    tinsmith::compile(&internal::model_from_graph(graph), &Target::find("cortex-m4f").unwrap(), &options(goal))
}

/// Convolutions with a skip and a concatenation, made for a small image and then given this one.
fn block(images: usize, height: usize, width: usize) -> Graph {
    let mut network = Network::new(0);
    let spec = ConvSpec::square(4, 3, 1).padded_same(4, 4);
    let input = network.input([1, 4, 4, 4]);
    let first = network.conv(input, spec);
    let second = network.conv(first, spec);
    let sum = network.add(input, second, Activation::default());
    let part = network.conv(sum, spec);
    let whole = network.concat(&[part, part], 3);
    let mut graph = network.finish([whole]);
    for value in graph.values.iter_mut().filter(|value| value.constant.is_none()) {
        value.ty.shape[..3].copy_from_slice(&[images, height, width]);
    }
    graph
}

#[test]
fn tensors_near_the_limit_build_whatever_their_shape() {
    for goal in GOALS {
        for (height, width) in [(1 << 23, 2), (4096, 4096), (2, 1 << 23)] {
            let bundle = build(block(1, height, width), goal).unwrap();
            assert!(internal::contents(&bundle).memory.arena_size >= 128 << 20);
        }
    }
}

#[test]
fn a_flat_tensor_at_the_limit_builds() {
    let mut network = Network::new(0);
    let input = network.input([4]);
    let output = network.lookup(input, Element::I8);
    let mut graph = network.finish([output]);
    [input, output].into_iter().for_each(|id| graph[id].ty.shape = vec![1 << 28]);
    assert!(internal::contents(&build(graph, Optimize::Speed).unwrap()).memory.arena_size >= 1 << 28);
}

#[test]
fn a_batch_of_too_many_images_is_refused() {
    let message = build(block(1 << 19, 2, 2), Optimize::Speed).err().unwrap().to_string();
    assert!(message.contains("more than 1048576 images"), "{message}");
}

#[test]
fn a_concatenation_of_very_many_parts_is_split() {
    let mut network = Network::new(0);
    let input = network.input([2, 3]);
    let other = network.lookup(input, Element::I8);
    let other = network.apply(Op::Reshape, &[other], network.ty(input).clone());
    let parts = Vec::from_iter((0..1100).map(|at| if at % 128 == at / 128 % 2 { other } else { input }));
    let whole = network.concat(&parts, 1);
    let built = check(&network.finish([whole]), "host", &options(Optimize::Speed));
    assert!(internal::layers(&built.bundle).iter().all(|layer| layer.views.inputs.len() <= 128));
}

#[test]
fn a_long_plan_is_run_in_parts() {
    let mut network = Network::new(0);
    let input = network.input([1, 4]);
    let first = network.matmul(input, 4, Style::default());
    let Node { op, inputs, .. } = network.graph().body.nodes[0].clone();
    let again = |_| network.apply(op.clone(), &[&[input], &inputs[1..]].concat(), network.ty(first).clone());
    let outputs = Vec::from_iter((0..2100).map(again));
    let mut options = options(Optimize::Speed);
    options.debug = true;
    let built = check(&network.finish(outputs), "host", &options);
    assert!(String::from_utf8_lossy(&internal::emitted(&built.bundle)[0].contents).contains("stages.8"));
}

/// Each result is a little larger or smaller than the input that it frees, so a full arena is moved at every layer.
#[test]
fn the_arena_grows_rather_than_move_every_tensor_at_every_layer() {
    const LAYERS: usize = 700;
    let mut builder = Builder::new();
    let mut outputs = Vec::new();
    for layer in 0..LAYERS {
        let [from, to] = [layer, layer + 1].map(|at| TensorType::plain(Element::I32, [8 + 4 * (at % 3)]));
        let input = builder.input(from.clone()).unwrap();
        let (formula, _) = Formula::new(&[Source::new(input, from).read(&[Scalar::int(1)])], None);
        outputs.push(builder.apply(Op::Formula(formula), &[input], &to).unwrap());
    }
    let built = check(&builder.finish(outputs).unwrap(), "host", &options(Optimize::Speed));
    let memory = &internal::contents(&built.bundle).memory;
    assert!(memory.buffers.len() < 60 * LAYERS, "{} buffers", memory.buffers.len());
    assert!(memory.arena_size < 48 * LAYERS * 5 / 4, "{} bytes", memory.arena_size);
}

/// A formula in which each step reads the one before.
fn chain(steps: usize) -> Result<Graph, tinsmith_graph::Error> {
    let (mut builder, ty) = (Builder::new(), TensorType::plain(Element::I32, [3]));
    let input = builder.input(ty.clone())?;
    let own = Source::new(input, ty.clone()).read(&Scalar::indices(&ty.shape));
    let result = (0..steps).fold(own.clone(), |so_far, step| if step % 2 == 0 { so_far + &own } else { so_far * &own });
    let output = builder.apply(Op::Formula(Formula::new(&[result], None).0), &[input], &ty)?;
    builder.finish(vec![output])
}

#[test]
fn deep_formulas_fit_a_threads_default_stack() {
    let deep = || {
        check(&chain(MAX_FORMULA_STEPS - 2).unwrap(), "host", &options(Optimize::Speed));
        assert!(chain(50_000).unwrap_err().to_string().contains("4096"));
    };
    thread::Builder::new().stack_size(2 << 20).spawn(deep).unwrap().join().unwrap();
}

/// A build must fail with this phrase, alone and in a project, and leave an earlier build's outputs as they are.
#[track_caller]
fn assert_stopped(workspace: &Workspace, limit: &str, model: &str, target: &str, phrase: &str) {
    workspace.write("tinsmith.toml", format!("targets = [\"{target}\"]\n[models.m]\npath = \"{model}\"\n"));
    std::fs::create_dir_all(workspace.path("build/chip")).unwrap();
    const EARLIER: &str = "/* Generated by Tinsmith 0.1.0; do not edit. */";
    workspace.write("build/chip/m.h", EARLIER);
    for arguments in [format!("{model} --target {target} --name m"), String::new()] {
        let mut command = workspace.command("sh");
        command.args([
            "-c",
            &format!("ulimit -v {limit}; exec \"$0\" build {arguments}"),
            env!("CARGO_BIN_EXE_tinsmith"),
        ]);
        fails(&mut command, 1, &[&format!(" for chip: {phrase}")]);
        assert_eq!(workspace.files("build/chip"), [("m.h".to_owned(), EARLIER.into())]);
    }
}

#[test]
fn a_fatal_error_in_llvm_is_a_message() {
    let workspace = Workspace::new();
    workspace.write("chip.toml", "triple = \"thumbv6m-none-eabi\"\ncpu = \"cortex-m0\"\nfeatures = [\"+thumb2\"]\n");
    assert_stopped(&workspace, "unlimited", "digits.tflite", "chip.toml", "LLVM cannot generate the code: ");
}

#[test]
fn running_out_of_memory_is_a_message() {
    let workspace = Workspace::new();
    workspace.write("chip.toml", "triple = \"thumbv6m-none-eabi\"\ncpu = \"cortex-m0\"\n");
    // The file is within the limit on size, and takes no room on the disk.
    std::fs::File::create(workspace.path("huge.onnx")).unwrap().set_len(500 << 20).unwrap();
    assert_stopped(&workspace, "600000", "huge.onnx", "chip.toml", "out of memory");
}
