//! `--instrument`, `run --dump-layers`, `profile --trace` and `-g`.

use std::fs;

use npyz::{NpyFile, WriteOptions, WriterBuilder};
use serde_json::Value;
use tinsmith::{Model, Optimize, Target, Weights, internal};
use tinsmith_board::Board;
use tinsmith_graph::{Graph, Tensor, ValueId};
use tinsmith_reference::Interpreter;

use crate::support::{Workspace, check, digits, options, repository, succeeds};

/// What the interpreter gives for the first output of a model's node, or for its first input.
fn tensor(graph: &Graph, origin: &str, is_input: bool, seed: u64) -> Vec<i8> {
    let node = graph.body.nodes.iter().rfind(|node| node.origin.to_string() == origin).unwrap();
    let mut cut = graph.clone();
    cut.body.outputs = vec![if is_input { node.inputs[0] } else { node.outputs[0] }];
    signed(&Interpreter::new(&cut).run(&tinsmith_testkit::random_inputs(graph, seed)).unwrap()[0])
}

fn signed(tensor: &Tensor) -> Vec<i8> {
    tensor.data.iter().map(|byte| byte.cast_signed()).collect()
}

/// The graph whose layers a bundle has.
fn optimized(model: &Model) -> Graph {
    tinsmith_optimize::optimize(internal::graph(model).clone())
}

/// Saves the random inputs of the first seeds as `input.npy`.
fn write_samples(workspace: &Workspace, graph: &Graph, count: u64) {
    let samples = (0..count).flat_map(|seed| signed(&tinsmith_testkit::random_inputs(graph, seed)[0]));
    let shape = [count, graph[graph.body.inputs[0]].ty.element_count() as u64];
    let file = fs::File::create(workspace.path("input.npy")).unwrap();
    let mut writer = WriteOptions::<i8>::new().default_dtype().shape(&shape).writer(file).begin_nd().unwrap();
    writer.extend(samples).unwrap();
    writer.finish().unwrap();
}

fn numbers(text: &str) -> Vec<i8> {
    text.split([' ', ',', '{', '}']).filter(|word| !word.is_empty()).map(|word| word.parse().unwrap()).collect()
}

#[test]
fn hooks_see_each_step_and_its_rows() {
    let (workspace, graph) = (Workspace::new(), optimized(&digits()));
    workspace.write("main.c", include_str!("hooks.c"));
    workspace.write("input.bin", &tinsmith_testkit::random_inputs(&graph, 0)[0].data);
    for goal in ["speed", "ram"] {
        succeeds(
            &mut workspace.tinsmith(&format!("build digits.tflite --target host --optimize {goal} --instrument -o .")),
        );
        succeeds(workspace.command("cc").args("-Wall -Wextra -Werror main.c libdigits.a".split(' ')));
        let input = fs::File::open(workspace.path("input.bin")).unwrap();
        let printed = succeeds(workspace.command(workspace.path("a.out")).stdin(input));
        let mut kernels = Vec::new();
        for line in printed.lines() {
            let [origin, kernel, layer, start, values] = line.split('|').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let (start, values) = (start.parse::<usize>().unwrap(), numbers(values));
            assert!(!values.is_empty() && tensor(&graph, origin, true, 0)[start..].starts_with(&values), "{line}");
            if layer == kernels.len().to_string() {
                kernels.push(kernel);
            }
        }
        assert_eq!(kernels, ["conv", "conv", "pool", "matmul", "softmax"]);
    }
}

#[test]
fn dumped_layers_are_the_interpreters() {
    for (model, flags, count) in [
        ("examples/digits/digits.tflite", "--board microbit-large --optimize ram", 2),
        ("tests/fixtures/tflite/network_residual/model.tflite", "--board virt-rv32imc --weights external", 1),
    ] {
        let workspace = Workspace::new();
        fs::copy(repository().join(model), workspace.path("model.tflite")).unwrap();
        let graph = optimized(&Model::read(workspace.path("model.tflite")).unwrap());
        write_samples(&workspace, &graph, count);
        succeeds(&mut workspace.tinsmith(&format!("run model.tflite {flags} --input input.npy --dump-layers out")));

        let index: Value = serde_json::from_str(&workspace.text("out/layers.json")).unwrap();
        let entries = index["tensors"].as_array().unwrap();
        assert!(entries.len() >= 5, "{index:#}");
        for entry in entries {
            let bytes = fs::read(workspace.path("out").join(entry["file"].as_str().unwrap())).unwrap();
            let file = NpyFile::new(&bytes[..]).unwrap();
            let mut shape = Vec::from_iter((count > 1).then_some(count));
            shape.extend(entry["shape"].as_array().unwrap().iter().map(|size| size.as_u64().unwrap()));
            assert_eq!(file.shape(), shape);
            let expected = (0..count).flat_map(|seed| tensor(&graph, entry["node"].as_str().unwrap(), false, seed));
            assert_eq!(file.into_vec::<i8>().unwrap(), Vec::from_iter(expected), "{entry}");
        }
    }
}

#[test]
fn the_spans_of_random_graphs_make_up_their_tensors() {
    let (board, target) = (Board::find("host").unwrap(), Target::find("host").unwrap());
    for seed in 0..8 {
        let model = internal::model_from_graph(tinsmith_testkit::random_int8_graph(seed));
        let mut options = options(Optimize::Ram);
        (options.weights, options.debug) = (Weights::External, true);
        let bundle =
            internal::for_dumping(&model, &target, &tinsmith::compile(&model, &target, &options).unwrap()).unwrap();
        let mut graph = optimized(&model);
        let inputs = tinsmith_testkit::random_inputs(&graph, 0);
        let sample = inputs.iter().flat_map(|tensor| tensor.data.iter().copied()).collect();
        let dumps = internal::link(&bundle, &board).unwrap().dump(&[sample], &Default::default()).unwrap();

        let value = |&(layer, output): &(usize, usize)| {
            let name = &internal::layers(&bundle)[layer].views.outputs[output].name;
            (0..graph.values.len()).map(ValueId).find(|&id| graph[id].name == *name || id.to_string() == *name).unwrap()
        };
        graph.body.outputs = dumps[0].keys().map(value).collect();
        let expected = Interpreter::new(&graph).run(&inputs).unwrap();
        assert!(dumps[0].values().map(|bytes| &bytes[..]).eq(expected.iter().map(|tensor| &tensor.data[..])), "{seed}");
    }
}

#[test]
fn a_loop_is_one_layer_with_several_outputs() {
    let graph = "version 1
        state i8[2] = [5, -1]
        const %2: bool[] = [0]
        graph (%0: bool[], %1: i8[2]) {
          %3: i8[2] = read_state() state 0
          %4: bool[], %5: i8[2] = while(%0, %3) (%6: bool[], %7: i8[2]) {
            return (%6)
          } (%8: bool[], %9: i8[2]) {
            %10: i8[2] = slice(%9) starts [1] steps [-1]
            return (%2, %10)
          }
          write_state(%1) state 0
          return (%4, %5)
        }";
    let (model, board) = (internal::model_from_graph(graph.parse().unwrap()), Board::find("virt-rv32imc").unwrap());
    let mut options = options(Optimize::Speed);
    options.debug = true;
    let bundle = check(internal::graph(&model), &board.name, &options).bundle;
    let bundle = internal::for_dumping(&model, &Target::find(&board.target).unwrap(), &bundle).unwrap();
    let samples = [vec![1, 3, 4], vec![0, 0, 0]];
    let dumps = internal::link(&bundle, &board).unwrap().dump(&samples, &Default::default()).unwrap();
    let layer = internal::layers(&bundle).iter().position(|layer| layer.kernel == "while").unwrap();
    let outputs = Vec::from_iter(dumps.iter().map(|dump| [&dump[&(layer, 0)][..], &dump[&(layer, 1)]].concat()));
    assert_eq!(outputs, [[0, 255, 5], [0, 3, 4]]);
}

#[test]
fn a_trace_has_each_step_of_the_profile() {
    let workspace = Workspace::new();
    let command = "profile digits.tflite --board microbit-large --optimize ram --trace trace.json --json";
    let profile: Value = serde_json::from_str(&succeeds(&mut workspace.tinsmith(command))).unwrap();
    let trace: Value = serde_json::from_str(&workspace.text("trace.json")).unwrap();
    let events = Vec::from_iter(trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X"));
    let number = |event: &Value, key: &str| event[key].as_u64().unwrap();
    assert!(events.windows(2).all(|pair| number(pair[0], "ts") + number(pair[0], "dur") == number(pair[1], "ts")));
    for layer in profile["layers"].as_array().unwrap() {
        let own = events.iter().filter(|event| event["name"] == layer["name"]);
        assert_eq!(layer["steps"], own.clone().count());
        assert_eq!(layer["cycles"], own.clone().map(|event| number(&event["args"], "cycles")).sum::<u64>());
        assert_eq!(layer["instructions"], own.map(|event| number(event, "dur")).sum::<u64>());
    }
    assert!(events.len() > profile["layers"].as_array().unwrap().len());
}

#[test]
fn gdb_stops_at_a_layer_and_prints_a_tensor() {
    let (workspace, graph) = (Workspace::new(), optimized(&digits()));
    write_samples(&workspace, &graph, 1);
    for (board, qemu) in
        [("mps2-an386", "arm -machine mps2-an386"), ("virt-rv32imc", "riscv32 -machine virt -m 256M -bios none")]
    {
        succeeds(&mut workspace.tinsmith(&format!("firmware digits.tflite -g --board {board} --input input.npy -o .")));
        let quiet = "-display none -monitor none -serial none -nic none -semihosting-config enable=on,target=native";
        let script = format!(
            "target remote | exec timeout 60 qemu-system-{qemu} {quiet} -kernel digits.elf -gdb stdio -S
            set print elements unlimited
            set print repeats unlimited
            break digits_layer_2
            continue
            whatis input0
            print/d input0
            break digits_matmul_3
            continue
            print/d *input_0@64
            backtrace
            detach"
        );
        workspace.write("script", script);
        let printed =
            succeeds(workspace.command("timeout").args("60 gdb-multiarch -nx -batch -x script digits.elf".split(' ')));
        let value = |label| numbers(printed.lines().find_map(|line| line.strip_prefix(label)).expect(&printed));
        assert_eq!(value("$1 = "), tensor(&graph, "node 2 (MAX_POOL_2D)", true, 0));
        assert_eq!(value("$2 = "), tensor(&graph, "node 4 (FULLY_CONNECTED)", true, 0));
        // The call is a line of `digits.loops`, which gdb has found.
        for text in ["type = int8_t [1][4][4][16]", "pool_2(", "at digits.loops:", "in digits_layer_3 ()", "in main ()"]
        {
            assert!(printed.contains(text), "no {text:?} in: {printed}");
        }
    }
}

#[test]
fn debugging_information_leaves_the_code_optimised() {
    let model = digits();
    for (board, goal) in [("microbit-large", Optimize::Ram), ("mps3-an547", Optimize::Speed), ("host", Optimize::Flash)]
    {
        let mut options = options(goal);
        let target = Target::find(&Board::find(board).unwrap().target).unwrap();
        let plain = tinsmith::compile(&model, &target, &options).unwrap();
        options.debug = true;
        let bundle = check(internal::graph(&model), board, &options).bundle;
        assert_eq!(bundle.ram_size(), plain.ram_size(), "{board}");
        // On Thumb-1, LLVM does not shorten a jump table that has a variable's location beside it.
        assert!(bundle.flash_size().abs_diff(plain.flash_size()) <= 16, "{board}");
    }
}
