//! What only Xtensa has: register windows, literals, hardware loops, and few helpers.

use std::collections::BTreeSet;
use std::fs;

use tinsmith::{Options, internal};
use tinsmith_board::RunOptions;
use tinsmith_graph::{Element, Graph, Tensor, TensorType};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::Recording;
use tinsmith_testkit::tile_edges;

use crate::support::{Checked, Workspace, check, check_with, compare, digits, fails, repository, succeeds};

const BOARD: &str = "sim-esp32";

/// Makes a twin of the board with more arguments for its compiler, and gives its path.
fn twin(workspace: &Workspace, arguments: &str) -> String {
    fs::create_dir(workspace.path("board")).unwrap();
    let link = format!("['-nostdlib', '-Wl,-Tlink.ld,-z,noexecstack', {arguments}]");
    workspace.write("board/board.toml", format!("format = 1\nextends = '{BOARD}'\n[build]\nlink = {link}"));
    workspace.path("board").to_str().unwrap().to_owned()
}

fn helpers(checked: &Checked) -> &[String] {
    internal::contents(&checked.bundle).object.undefined_symbols()
}

#[test]
fn the_stack_bound_holds_when_every_window_is_spilled() {
    let (workspace, graph) = (Workspace::new(), tile_edges::uneven_layers());
    let spilled = check(&graph, &twin(&workspace, "'-DSPILL_EVERY_WINDOW'"), &Options::default());
    assert!(spilled.outcomes[0].stack_used > check(&graph, BOARD, &Options::default()).outcomes[0].stack_used);
}

#[test]
fn code_takes_its_literals_into_a_section_far_from_the_rest() {
    let workspace = Workspace::new();
    let board = twin(&workspace, "'-Wl,-Tiram.ld'");
    workspace.write("board/iram.ld", "SECTIONS { .iram0.text 0xFE800000 : { *(.iram1 .iram1.*) } }");
    let mut options = Options::default();
    options.code_section = Some(".iram1".to_owned());
    let bundle = check(internal::graph(&digits()), &board, &options).bundle;
    workspace.write("model.o", internal::contents(&bundle).object.bytes());
    let sections = succeeds(workspace.command("llvm-readelf-22").args(["--sections", "model.o"]));
    let code = Vec::from_iter(sections.lines().filter(|line| line.contains(" AX ") && !line.contains(" 000000 00 ")));
    assert!(!code.is_empty() && code.iter().all(|line| line.contains(" .iram1 ")), "{sections}");
}

/// QEMU runs such a loop all the same, and only logs it.
#[test]
fn no_loop_starts_with_an_instruction_that_crosses_a_word() {
    let workspace = Workspace::new();
    let arguments = ["-d", "guest_errors", "-D", workspace.path("log").to_str().unwrap()].map(str::to_owned);
    let run = RunOptions { qemu_arguments: arguments.into(), ..RunOptions::default() };
    check_with(&tile_edges::uneven_layers(), BOARD, &Options::default(), &run);
    let log = workspace.text("log");
    // Each `mulsh` that it translates is there, so the log is at work.
    assert!(log.contains("unrecognized opcode") && !log.contains("unaligned"), "{log}");
}

/// Runs formulas of two inputs, `$1` and `$2`, on every pair of these words. The outputs' bits must be the interpreter's.
fn check_pairs(from: Element, words: &[i64], formulas: &[(&str, &str)]) -> Checked {
    let (count, name) = (words.len().pow(2), from.to_string());
    let node = |(at, (to, steps)): (usize, &(&str, &str))| {
        let reads = format!("$0: i32 = index 0 $1: {name} = read 0($0) $2: {name} = read 1($0)");
        format!(
            "%{}: {to}[{count}] = formula(%0, %1) {{ {reads} {steps} yield (${}) }}\n",
            at + 2,
            2 + steps.matches('=').count()
        )
    };
    let nodes: String = formulas.iter().enumerate().map(node).collect();
    let outputs = Vec::from_iter((0..formulas.len()).map(|at| format!("%{}", at + 2))).join(", ");
    let text = format!("version 1 graph (%0: {name}[{count}], %1: {name}[{count}]) {{ {nodes} return ({outputs}) }}");
    let graph: Graph = text.parse().unwrap();
    let input = |period: usize| {
        let bytes = (0..count).flat_map(|at| words[at / period % words.len()].to_le_bytes()[..from.bytes()].to_vec());
        Tensor { ty: TensorType::plain(from, [count]), data: Vec::from_iter(bytes).into() }
    };
    let inputs = vec![input(1), input(words.len())];
    let samples = Recording {
        expected: vec![Interpreter::new(&graph).run(&inputs).unwrap()],
        inputs: vec![inputs],
        tolerance: 0.0,
    };
    compare(&internal::model_from_graph(graph), BOARD, &Options::default(), &RunOptions::default(), &samples).unwrap()
}

const LONG_INTEGERS: [i64; 14] = [
    0,
    1,
    -1,
    3,
    -7,
    1 << 31,
    (1 << 32) - 1,
    1 << 32,
    -(1 << 40) - 5,
    (1 << 60) + (1 << 36),
    (1 << 60) + (1 << 36) + 1,
    0x1234_5678_9abc_def1,
    i64::MAX,
    i64::MIN,
];

#[test]
fn an_integer_model_calls_no_helper() {
    let formulas = [
        ("i64", "$3: i64 = div($1, $2)"),
        ("i64", "$3: i64 = rem($1, $2)"),
        ("i64", "$3: i64 = literal 1000 $4: i64 = div($1, $3)"),
        ("i64", "$3: i64 = literal 16 $4: i64 = div($1, $3)"),
        ("u64", "$3: u64 = convert($1) $4: u64 = convert($2) $5: u64 = div($3, $4)"),
        ("i64", "$3: i64 = mul($1, $2) $4: i64 = shr($3, $2) $5: i64 = shl($4, $1)"),
        ("i64", "$3: i64 = count_ones($1) $4: i64 = leading_zeros($2) $5: i64 = add($3, $4)"),
    ];
    assert_eq!(helpers(&check_pairs(Element::I64, &LONG_INTEGERS, &formulas)), [""; 0]);
}

#[test]
fn a_float_model_calls_only_helpers_of_libgcc() {
    let floats =
        [0.0, -0.0, 1e-45, 3e-39, 1.5e-38, 0.3, -1.0, 3.0, 16_777_215.0, -5e9, 9e18, 1.5e19, 3e38, f32::INFINITY];
    let formulas = [
        // Integers are compared exactly. Taking the least makes all NaNs one number.
        (
            "u32",
            "$3: f32 = div($1, $2) $4: f32 = abs($3) $5: u32 = bits($4) $6: u32 = literal 2139095041 $7: u32 = min($5, $6)",
        ),
        ("f32", "$3: f32 = div($1, $2) $4: f32 = sqrt($3)"),
        ("i64", "$3: i64 = convert($1)"),
        ("u64", "$3: u64 = convert($1)"),
    ];
    let of_floats = check_pairs(Element::F32, &floats.map(|x| x.to_bits().into()), &formulas);
    assert_eq!(helpers(&of_floats), ["__divsf3", "__fixsfdi", "__fixunssfdi"]);

    let formulas = [
        ("u32", "$3: f32 = convert($1) $4: u32 = bits($3)"),
        ("u32", "$3: u64 = convert($1) $4: f32 = convert($3) $5: u32 = bits($4)"),
    ];
    assert_eq!(helpers(&check_pairs(Element::I64, &LONG_INTEGERS, &formulas)), ["__floatdisf", "__floatundisf"]);
}

#[test]
fn the_packages_serve_both_chips_and_not_the_s2() {
    let workspace = Workspace::new();
    succeeds(
        &mut workspace.tinsmith("build digits.tflite --target esp32 --package esp-idf,arduino,platformio,rust -o ."),
    );
    assert!(workspace.text("esp-idf/digits/idf_component.yml").contains("targets: [esp32, esp32s3]\n"));
    assert!(workspace.text("esp-idf/digits/CMakeLists.txt").contains("REQUIRED_IDF_TARGETS esp32 esp32s3)"));
    let archives = succeeds(workspace.command("find").args(["arduino/digits/src", "-name", "*.a", "-printf", "%P\n"]));
    assert_eq!(BTreeSet::from_iter(archives.lines()), ["esp32/libdigits.a", "esp32s3/libdigits.a"].into());

    // GNU's compiler takes the header, and its linker the library, though they are the ESP8266's.
    workspace.write("main.c", "#include \"digits.h\"\nint main(void) { return digits_run(0, 0); }");
    let flags = "-ffreestanding -Wall -Wextra -Werror -nostdlib -Wl,-emain,--fatal-warnings,--gc-sections main.c";
    let package = ["-Iplatformio/digits/include", "-Lplatformio/digits/lib", "-ldigits"];
    succeeds(workspace.command("xtensa-lx106-elf-gcc").args(flags.split(' ')).args(package));

    succeeds(workspace.command("rustc").args(["-Dwarnings", "rust/digits/build.rs"]));
    let build = |target| {
        let mut command = workspace.command(workspace.path("build"));
        command.envs([("CARGO_CFG_TARGET_ARCH", "xtensa"), ("TARGET", target), ("CARGO_MANIFEST_DIR", ".")]);
        command
    };
    for target in ["xtensa-esp32-none-elf", "xtensa-esp32s3-espidf"] {
        succeeds(&mut build(target));
    }
    fails(&mut build("xtensa-esp32s2-espidf"), 1, &["MAC16", "xtensa-esp32s2-espidf"]);
}

#[test]
fn a_standalone_image_prints_its_result() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("firmware digits.tflite --board sim-esp32 --input seven.npy -o ."));
    let qemu = "60 qemu-system-xtensa -machine sim -cpu de233_fpu -nographic -semihosting -kernel digits.elf";
    let output = workspace.command("timeout").args(qemu.split(' ')).output().unwrap();
    let console = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && console.contains("-128 127 -128"), "{console}");
}

#[test]
fn a_lesser_xtensa_is_refused_by_name() {
    let workspace = Workspace::new();
    let shipped = fs::read_to_string(repository().join("targets/esp32.toml")).unwrap();
    for (old, new, phrase) in [
        ("[]", "['-mac16']", "needs the feature `mac16`"),
        ("\"esp32\"", "'esp8266'", "needs the feature `windowed`"),
        ("\"windowed\"", "'call0'", "use windowed"),
        ("\"static\"", "'pic'", "Xtensa has only `static`"),
        ("\"softfp\"", "'soft'", "use `softfp`"),
        ("xtensa-none-elf", "xtensa-unknown-linux-gnu", "bare metal"),
    ] {
        workspace.write("chip.toml", shipped.replace(old, new));
        fails(&mut workspace.tinsmith("build digits.tflite --target chip.toml"), 1, &["chip.toml", phrase]);
    }
}
