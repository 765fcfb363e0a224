//! The package `image`.

mod files;
mod helpers;

use tinsmith::{Optimize, Options, Package, Target, Weights, internal};
use tinsmith_board::{Board, Firmware, Library};
use tinsmith_bundle::Image;
use tinsmith_reference::Interpreter;
use tinsmith_testkit::{random_graph, random_inputs, random_int8_graph};

use crate::support::{GOALS, Workspace, check, digits, options, succeeds};

const BOARDS: [&str; 4] = ["microbit-large", "mps2-an386", "mps3-an547", "virt-rv32imc"];

fn as_image(goal: Optimize) -> Options {
    let mut options = options(goal);
    options.package.push(Package::Image);
    options
}

/// Links the harness with C that defines a bundle named `net`, whose one input and one output have these sizes.
fn firmware(board: &str, source: &str, object: Option<&[u8]>, [input, output]: [usize; 2]) -> Firmware {
    let (archive, input_sizes, output_sizes) = (object.unwrap_or(b"!<arch>\n"), vec![input], vec![output]);
    let (interface, fed_inputs) = (Default::default(), Vec::new());
    let library = Library {
        name: "net",
        header: source,
        archive,
        weights: None,
        interface,
        fed_inputs,
        input_sizes,
        output_sizes,
    };
    Firmware::link(&Board::find(board).unwrap(), library).unwrap()
}

#[test]
fn random_graphs_give_the_interpreters_outputs() {
    for (seed, board) in (0..12).zip(BOARDS.iter().cycle()) {
        let graph = if seed < 4 { random_int8_graph(seed) } else { random_graph(seed) };
        check(&graph, board, &as_image(GOALS[seed as usize % GOALS.len()]));
    }
}

#[test]
fn a_float_network_needs_no_libgcc() {
    let model =
        tinsmith::Model::read(crate::support::repository().join("tests/fixtures/onnx/network/model.onnx")).unwrap();
    for board in BOARDS {
        check(internal::graph(&model), board, &as_image(Optimize::Speed));
    }
}

#[test]
fn an_image_holds_its_weights_even_if_the_library_does_not() {
    let mut options = as_image(Optimize::Speed);
    (options.weights, options.code_section) = (Weights::External, Some(".itcm".to_owned()));
    check(internal::graph(&digits()), "mps2-an386", &options);
}

#[test]
fn an_image_takes_rows_on_request_a_fast_area_and_steps() {
    for (board, goal) in BOARDS.into_iter().zip(GOALS.iter().cycle()) {
        let mut options = as_image(*goal);
        (options.feed, options.fast_ram, options.max_step) = (vec!["0".to_owned()], Some(256), Some(20_000));
        let bundle = check(internal::graph(&digits()), board, &options).bundle;
        assert!(internal::contents(&bundle).memory.fast_size() > 0);
    }
}

#[test]
fn a_core_opens_only_what_it_can_run() {
    const OTHER_CORE: u8 = 6;
    // Each board runs the images of its own target, and of these. The flags of the last leave out its vector unit.
    let boards = [
        ("microbit-large", "cortex-m0"),
        ("mps2-an505-m23", "cortex-m0 cortex-m0plus"),
        ("mps2-an386-nofpu", "cortex-m0 cortex-m0plus cortex-m3"),
        ("mps2-an386", "cortex-m0 cortex-m0plus cortex-m3 cortex-m4"),
        ("mps2-an500", "cortex-m0 cortex-m0plus cortex-m3 cortex-m4 cortex-m4f"),
        ("mps2-an505-nodsp", "cortex-m0 cortex-m0plus cortex-m23 cortex-m3"),
        ("mps2-an505", "cortex-m0 cortex-m0plus cortex-m23 cortex-m3 cortex-m4 cortex-m4f cortex-m7 cortex-m33-nodsp"),
        ("mps3-an547", "cortex-m"),
        ("virt-rv32imc", "rv32imac"),
        ("virt-rv32imafc", "rv32imc rv32imac"),
        ("virt-rv32gcv", "rv32imc rv32imac"),
    ];
    let (model, options) = (digits(), as_image(Optimize::Flash));
    let picture = random_inputs(internal::graph(&model), 0);
    let scores = Interpreter::new(internal::graph(&model)).run(&picture).unwrap().remove(0).data;
    let mut targets = Target::builtins();
    targets.retain(|target| ["cortex-m", "rv32", "hazard3"].iter().any(|start| target.name().starts_with(start)));
    let sample = |target| {
        let files = internal::files(&tinsmith::compile(&model, target, &options).unwrap());
        let image = files.into_iter().find(|file| file.name == "image/digits.tin").unwrap().contents;
        [&picture[0].data[..], &image, &vec![0xFF; 16384 - image.len()]].concat()
    };
    let samples = Vec::from_iter(targets.iter().map(sample));

    let header = String::from_utf8(Image::header().contents).unwrap();
    for (board, others) in boards {
        let more = if board.ends_with("gcv") { "#define TINSMITH_CORE_ALSO_HAS TINSMITH_CORE_V\n" } else { "" };
        let source = [more, &header, include_str!("loader.c")].concat();
        let outcomes = firmware(board, &source, None, [samples[0].len(), 11]).run(&samples, &Default::default());
        let own = Board::find(board).unwrap().target;
        for (target, outcome) in targets.iter().map(Target::name).zip(outcomes.expect(board)) {
            let is_listed = |other: &str| other == target || (other == "cortex-m" && target.starts_with(other));
            let runs = target == own || others.split(' ').any(is_listed);
            let expected = if runs { [&[0], &scores[..]].concat() } else { vec![OTHER_CORE] };
            assert_eq!(outcome.outputs[0][..expected.len()], expected, "{target} on {board}");
        }
    }
}

#[test]
fn any_changed_byte_and_any_shorter_length_is_refused() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("build digits.tflite --target cortex-m4f --optimize flash --package image -o ."));
    let flags = "--name fed --feed 0 --fast-ram 256 --max-step 20000";
    succeeds(&mut workspace.tinsmith(&format!("build digits.tflite --target cortex-m4f {flags} --package image -o .")));
    workspace.write("main.c", include_str!("opening.c"));
    let flags = "-std=c99 -O2 -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all main.c";
    succeeds(workspace.command("cc").args(flags.split(' ')));
    succeeds(&mut workspace.command(workspace.path("a.out")));
}

#[test]
fn the_header_is_strict_c99_and_cpp_and_needs_no_library() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("build digits.tflite --target cortex-m0 --package image -o ."));
    let program = "#include \"image/tinsmith_image.h\"
        unsigned size(const void *image, struct tinsmith_model *model);
        unsigned size(const void *image, struct tinsmith_model *model) {
            return tinsmith_open(image, 9999, model) == 0 ? tinsmith_output(model, 0).bytes : 0;
        }\n";
    workspace.write("main.c", program);
    let strict = "-ffreestanding -pedantic -Wall -Wextra -Wundef -Wconversion -Wshadow -Wcast-qual -Werror -c main.c";
    for compiler in [
        "arm-none-eabi-gcc -std=c99 -mcpu=cortex-m0 -Os",
        "arm-none-eabi-gcc -std=c99 -mcpu=cortex-m4 -mfloat-abi=hard -O2",
        "riscv64-unknown-elf-gcc -std=c99 -march=rv32imc -mabi=ilp32 -O0",
        "clang-22 -xc++ -std=c++11 --target=thumbv7em-none-eabihf -mcpu=cortex-m7 -O2",
    ] {
        let mut words = compiler.split(' ');
        succeeds(workspace.command(words.next().unwrap()).args(words).args(strict.split(' ')));
        assert_eq!(succeeds(workspace.command("nm").args(["--undefined-only", "main.o"])), "", "{compiler}");
    }
}
