//! External weights, named sections, added objects and the descriptor.

use std::fs;

use tinsmith::{Model, Optimize, Target, Weights, internal};
use tinsmith_board::{Board, Firmware, Library};
use tinsmith_graph::Graph;
use tinsmith_reference::Interpreter;

use crate::support::{Workspace, check, digits, fails, options, repository, succeeds};

const ARM: &str = "-mcpu=cortex-m4 -mfloat-abi=hard -Os -ffreestanding -Wall -Wextra -Werror";

/// Reads weights in both branches, and gives a constant.
const BRANCHES: &str = "version 1
    const %2: i8[2, 4] = [1, 2, 3, 4, -5, 6, -7, 8]
    const %3: i8[2, 4] = [9, 8, 7, 6, 5, 4, 3, 2]
    const %4: i32[2] = [100, -7]
    graph (%0: bool[], %1: i8[1, 4]) {
      %5: i8[1, 2] = if(%0, %1) (%6: i8[1, 4]) {
        %7: i8[1, 2] = matmul(%6, %2, %4) multipliers [1073741824:-4, 1073741824:-4] clamp [-128, 127]
        return (%7)
      } (%8: i8[1, 4]) {
        %9: i8[1, 2] = matmul(%8, %3, %4) multipliers [1073741824:-4, 1073741824:-4] clamp [-128, 127]
        return (%9)
      }
      return (%5, %3)
    }";

/// Compiles C for QEMU's Cortex-M4 into `a.out`, which must exit with 0.
#[track_caller]
fn runs_on_arm(workspace: &Workspace, arguments: &str) {
    let common = repository().join("examples/common");
    let mut link = workspace.command("arm-none-eabi-gcc");
    link.args(ARM.split(' ')).args(["-nostdlib", "-Wl,--fatal-warnings", "-T"]).arg(common.join("link.ld"));
    link.arg(common.join("board.c")).arg(repository().join("boards/shared/bare-metal/string.c"));
    succeeds(link.args(arguments.split(' ')).arg("-lgcc"));
    let qemu = "60 qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel a.out";
    succeeds(workspace.command("timeout").args(qemu.split(' ')));
}

/// Defines `NAME_input` and `NAME_expected` in C.
fn sample(name: &str, model: &Model) -> String {
    let inputs = tinsmith_testkit::random_inputs(internal::graph(model), 0);
    let outputs = Interpreter::new(internal::graph(model)).run(&inputs).unwrap();
    array(&format!("{name}_input"), &inputs[0].data) + &array(&format!("{name}_expected"), &outputs[0].data)
}

fn array(name: &str, bytes: &[u8]) -> String {
    let bytes: String = bytes.iter().map(|byte| format!("{byte},")).collect();
    format!("static const _Alignas(16) uint8_t {name}[] = {{{bytes}}};\n")
}

#[test]
fn external_weights_give_the_same_outputs_from_less_flash() {
    let (model, branches) = (digits(), BRANCHES.parse::<Graph>().unwrap());
    for (graph, board, goal) in [
        (internal::graph(&model), "mps2-an386", Optimize::Ram),
        (internal::graph(&model), "host", Optimize::Speed),
        (&branches, "virt-rv32imc", Optimize::Speed),
    ] {
        let mut options = options(goal);
        options.weights = Weights::External;
        let bundle = check(graph, board, &options).bundle;
        let contents = internal::contents(&bundle);
        assert!(!contents.object.bytes().windows(9).any(|name| name == b"_weights."), "{board}");
        assert!(contents.weights.as_ref().unwrap().file.len() > 64);
    }
}

#[test]
fn one_driver_runs_any_bundle_and_wrong_weights_are_refused() {
    let floats = repository().join("tests/fixtures/tflite/network_float_ends/model.tflite");
    for target in ["cortex-m4f", "host"] {
        let workspace = Workspace::new();
        fs::copy(&floats, workspace.path("floats.tflite")).unwrap();
        let build = |flags: &str| succeeds(&mut workspace.tinsmith(&format!("build {flags} --target {target} -o .")));
        assert!(build("digits.tflite --weights external").contains("bytes in digits.weights"));
        build("floats.tflite --weights external --name other");
        build("floats.tflite");
        let weights = |name: &str| fs::read(workspace.path(&format!("{name}.weights"))).unwrap();
        let (own, other) = (weights("digits"), weights("other"));
        let mut unfinished = own.clone();
        unfinished[own.len() / 2..].fill(0xFF);
        let arrays = [
            sample("digits", &digits()),
            sample("floats", &Model::read(&floats).unwrap()),
            array("own", &own),
            array("other", &other),
            array("unfinished", &unfinished),
            array("shifted", &[&[0], &own[..]].concat()),
        ];
        workspace.write("data.h", arrays.concat());
        workspace.write("main.c", include_str!("driver.c"));
        if target == "host" {
            succeeds(workspace.command("cc").args("-Wall -Wextra -Werror main.c libdigits.a libfloats.a".split(' ')));
            succeeds(&mut workspace.command(workspace.path("a.out")));
        } else {
            runs_on_arm(&workspace, "main.c libdigits.a libfloats.a");
        }
    }
}

#[test]
fn the_harness_refuses_weights_with_an_erased_sector() {
    let mut options = options(Optimize::Speed);
    options.weights = Weights::External;
    let bundle = tinsmith::compile(&digits(), &Target::find("cortex-m0plus").unwrap(), &options).unwrap();
    let contents = internal::contents(&bundle);
    let (header, archive, mut file) = (contents.header(), contents.archive(), contents.weights.clone().unwrap().file);
    file[512..1024].fill(0xFF);
    let library = Library {
        name: "digits",
        header: &header,
        archive: &archive,
        weights: Some(&file),
        interface: contents.interface(),
        fed_inputs: Vec::new(),
        input_sizes: vec![64],
        output_sizes: vec![10],
    };
    let mut firmware = Firmware::link(&Board::find("microbit-large").unwrap(), library).unwrap();
    let error = firmware.run(&[vec![0; 64]], &Default::default()).unwrap_err().to_string();
    assert!(error.contains("the external weights are damaged"), "{error}");
}

#[test]
fn a_rust_crate_takes_external_weights() {
    let workspace = Workspace::new();
    for flags in ["", "--name stepped --max-step 50000"] {
        let build = format!("build digits.tflite --target host --weights external --package rust {flags} -o .");
        succeeds(&mut workspace.tinsmith(&build));
    }
    let main = r#"
        #[repr(align(64))]
        struct Aligned<const SIZE: usize>([u8; SIZE]);
        static WEIGHTS: Aligned<{ digits::WEIGHTS_SIZE }> = Aligned(*include_bytes!("digits.weights"));
        static STEPPED: Aligned<{ stepped::WEIGHTS_SIZE }> = Aligned(*include_bytes!("stepped.weights"));
        fn main() {
            let mut arena = digits::Arena::new();
            assert!(unsafe { arena.run(&WEIGHTS.0) }.is_ok());
            assert_eq!(unsafe { arena.run(&WEIGHTS.0[..99]) }.err(), Some(digits::WRONG_WEIGHTS));

            let weights = digits::Weights::check(&WEIGHTS.0).unwrap();
            arena.input0().fill(9);
            let scores = *arena.run_checked(weights).unwrap().output0();
            let (mut arena, mut state) = (stepped::Arena::new(), stepped::State::new());
            arena.input0().fill(9);
            let run = arena.start_checked(&mut state, stepped::Weights::check(&STEPPED.0).unwrap()).unwrap();
            assert_eq!(*run.finish().unwrap().output0(), scores);

            let mut damaged = Aligned(WEIGHTS.0);
            damaged.0[digits::WEIGHTS_SIZE / 2] ^= 1;
            for bytes in [&damaged.0[..], &WEIGHTS.0[..99]] {
                assert_eq!(digits::Weights::check(bytes).err(), Some(digits::WRONG_WEIGHTS));
            }
        }"#;
    workspace.write("main.rs", main);
    let rustc = |arguments: &str| {
        succeeds(workspace.command("rustc").args(["--edition=2021", "-Dwarnings", "-L."]).args(arguments.split(' ')))
    };
    rustc("--crate-type=lib --crate-name=digits -lstatic=digits rust/digits/src/lib.rs");
    rustc("--crate-type=lib --crate-name=stepped -lstatic=stepped rust/stepped/src/lib.rs");
    rustc("--extern=digits --extern=stepped main.rs");
    succeeds(&mut workspace.command(workspace.path("main")));
}

#[test]
fn a_linker_script_places_the_sections_and_an_unused_descriptor_is_left_out() {
    let workspace = Workspace::new();
    let flags = "--weights-section .qspi --code-section .itcm";
    succeeds(&mut workspace.tinsmith(&format!("build digits.tflite --target cortex-m4f {flags} -o .")));
    workspace.write("extra.ld", "SECTIONS { .itcm 0x100000 : { *(.itcm) } .qspi 0x200000 : { *(.qspi) } }");
    let main = "static _Alignas(16) char arena[DIGITS_ARENA_SIZE];
        int main(void) {
            __builtin_memcpy(digits_input0(arena), digits_input, sizeof digits_input);
            if (digits_run(arena, 0)) return 1;
            for (int i = 0; i < DIGITS_OUTPUT0_BYTES; i++) {
                if ((uint8_t)digits_output0(arena)[i] != digits_expected[i]) return 1;
            }
            return 0;
        }";
    workspace.write("main.c", format!("#include \"digits.h\"\n{}{main}", sample("digits", &digits())));
    runs_on_arm(&workspace, "-Textra.ld main.c libdigits.a");

    let symbols = succeeds(workspace.command("arm-none-eabi-nm").arg("a.out"));
    for (symbol, region) in
        [("digits_run", "0010"), ("digits_conv", "0010"), ("digits_softmax_", "0010"), ("digits_weights", "0020")]
    {
        let line = symbols.lines().filter(|line| line.contains(symbol)).min_by_key(|line| line.len());
        assert!(line.is_some_and(|line| line.starts_with(region)), "{symbol}: {symbols}");
    }
    assert!(!symbols.contains("descriptor"), "{symbols}");
}

#[test]
fn sections_that_cannot_work_are_refused() {
    let workspace = Workspace::new();
    let build = |flags: &str| workspace.tinsmith(&format!("build digits.tflite --target rv32imc {flags}"));
    fails(&mut build("--code-section a,b"), 2, &["cannot name a section"]);
    fails(&mut build("--weights-section .bss.weights"), 2, &["another meaning"]);
    fails(&mut build("--weights-section .qspi --weights external"), 1, &["external weights", ".qspi"]);
}

#[test]
fn an_added_object_defines_what_the_model_calls() {
    let workspace = Workspace::new();
    let negate = "int negate(const void *const *inputs, void *const *outputs) {
            for (int i = 0; i < 4; i++) ((signed char *)outputs[0])[i] = -((const signed char *)inputs[0])[i];
            return 0;
        }";
    workspace.write("negate.c", negate);
    succeeds(workspace.command("arm-none-eabi-gcc").args(ARM.split(' ')).args(["-c", "negate.c"]));
    let graph = "version 1 graph (%0: i8[4]) { %1: i8[4] = external(%0) \"negate\" options [] return (%1) }";
    let mut options = options(Optimize::Speed);
    options.objects.push(workspace.path("negate.o"));
    let model = internal::model_from_graph(graph.parse().unwrap());
    let bundle = tinsmith::compile(&model, &Target::find("cortex-m4f").unwrap(), &options).unwrap();
    assert!(internal::contents(&bundle).undefined_symbols().is_empty());

    let mut firmware = internal::link(&bundle, &Board::find("mps2-an386").unwrap()).unwrap();
    assert_eq!(firmware.run(&[vec![1, 2, 0, 255]], &Default::default()).unwrap()[0].outputs, [[255, 254, 0, 1]]);
}

#[test]
fn objects_that_do_not_belong_are_refused() {
    let workspace = Workspace::new();
    workspace.write("own.c", "int own;\nint helper(void) { return own; }");
    workspace.write("run.c", "int digits_run(void) { return 0; }");
    succeeds(workspace.command("cc").args(["-c", "own.c", "run.c"]));
    let object = fs::read(workspace.path("own.o")).unwrap();
    workspace.write("short.o", &object[..object.len() / 2]);
    for (flags, problem) in [
        ("--target rv32imc --add-object own.o", "own.o: the object is relocatable little-endian 64-bit"),
        ("--target host --add-object own.c", "own.c: this is not an ELF object"),
        ("--target host --add-object short.o", "short.o: the object is not valid ELF"),
        ("--target host --add-object none.o", "cannot read none.o"),
        ("--target host --add-object run.o", "`digits_run`, and so does digits.o"),
        ("--target host --add-object own.o --add-object own.o", "and so does own.o"),
    ] {
        fails(&mut workspace.tinsmith(&format!("build digits.tflite -o out {flags}")), 1, &[problem]);
    }
    assert!(!workspace.path("out").exists());
}

#[test]
fn a_project_has_every_key_and_follows_its_objects() {
    let workspace = Workspace::new();
    let project = "target = 'host'
        debug = true
        [models.digits]
        path = 'digits.tflite'
        weights = 'external'
        code-section = '.fast'
        add-object = ['own.o']
        instrument = true
        [models.placed]
        path = 'digits.tflite'
        weights-section = '.qspi'
        debug = false";
    workspace.write("tinsmith.toml", project);
    let build = |value: u8| {
        workspace.write("own.c", format!("const char own[] = \"version {value}\";"));
        succeeds(workspace.command("cc").args(["-c", "own.c"]));
        succeeds(&mut workspace.tinsmith("build"));
    };
    let has = |name: &str, text: &str| {
        let archive = fs::read(workspace.path(&format!("build/host/lib{name}.a"))).unwrap();
        archive.windows(text.len()).any(|window| window == text.as_bytes())
    };
    build(1);
    for text in ["digits_run_with", ".fast", "version 1", "digits_before_layer", ".debug_line"] {
        assert!(has("digits", text) && !has("placed", text), "{text}");
    }
    assert!(has("placed", ".qspi") && workspace.text("build/host/digits.d").contains("own.o"));
    build(2);
    assert!(has("digits", "version 2"));
    succeeds(&mut workspace.tinsmith("verify digits --board host --samples 1"));
    assert!(succeeds(&mut workspace.tinsmith("run digits --input seven.npy")).contains("bytes in digits.weights"));
}
