//! Two bundles in one program: from C and C++, under GNU ld and lld, with each float ABI, and with no warning.

use std::process::Command;

use tinsmith::{Model, Options, Target, internal};
use tinsmith_graph::Tensor;
use tinsmith_reference::Interpreter;

use crate::support::{Workspace, digits, repository, succeeds};

const LANGUAGES: [&str; 2] = ["-xc -std=c99", "-xc++ -std=c++11 -fno-exceptions"];
const STRICT: &str = "-Os -ffreestanding -Wall -Wextra -Werror";

/// Writes two bundles, one of them with floats at its ends, and a `main.c` that fails unless both are exact.
fn program(target: &str) -> Workspace {
    let workspace = Workspace::new();
    let floats = Model::read(repository().join("tests/fixtures/tflite/network_float_ends/model.tflite")).unwrap();
    let (mut includes, mut checks) = (String::new(), String::new());
    for (name, model) in [("first", digits()), ("second", floats)] {
        let mut options = Options::default();
        options.name = Some(name.to_owned());
        tinsmith::compile(&model, &Target::find(target).unwrap(), &options)
            .unwrap()
            .write(workspace.path("."))
            .unwrap();

        let inputs = tinsmith_testkit::random_inputs(internal::graph(&model), 0);
        let outputs = Interpreter::new(internal::graph(&model)).run(&inputs).unwrap();
        let list = |tensor: &Tensor| tensor.data.iter().map(|byte| format!("{byte},")).collect::<String>();
        let (input, expected) = (list(&inputs[0]), list(&outputs[0]));
        includes += &format!("#include \"{name}.h\"\n");
        checks += &format!(
            "{{
                static const uint8_t input[] = {{{input}}}, expected[] = {{{expected}}};
                __builtin_memcpy({name}_input0(arena), input, sizeof input);
                {name}_reset(0);
                if ({name}_run(arena, 0)) return 1;
                for (unsigned i = 0; i < sizeof expected; i++) {{
                    if (((uint8_t *){name}_output0(arena))[i] != expected[i]) return 1;
                }}
            }}"
        );
    }
    let arena = "static uint8_t arena[FIRST_ARENA_SIZE + SECOND_ARENA_SIZE] __attribute__((aligned(64)));";
    workspace.write("main.c", format!("{includes}{arena}\nint main(void) {{ {checks} return 0; }}\n"));
    workspace
}

#[track_caller]
fn is_silent(command: &mut Command) {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && printed.is_empty(), "{command:?}: {printed}");
}

/// Links `a.out` in each language with each linker. It has start-up code, and is run, if `emulator` is given.
fn link_each_way(workspace: &Workspace, tools: &str, flags: &str, emulator: Option<&str>) {
    let gcc = || {
        let mut command = workspace.command(format!("{tools}-gcc"));
        command.args(flags.split(' ')).args(STRICT.split(' '));
        command
    };
    let libgcc = succeeds(gcc().arg("-print-libgcc-file-name"));
    is_silent(gcc().arg("-c").arg(repository().join("boards/shared/bare-metal/string.c")));
    if emulator.is_some() {
        is_silent(gcc().arg("-c").arg(repository().join("examples/common/board.c")));
    }
    for language in LANGUAGES {
        is_silent(gcc().args(language.split(' ')).args(["-pedantic", "-c", "main.c"]));
        for linker in [&format!("{tools}-ld"), "ld.lld-22"] {
            let mut link = workspace.command(linker);
            match emulator {
                Some(_) => link.arg("board.o").arg("-T").arg(repository().join("examples/common/link.ld")),
                None => link.arg("--entry=main"),
            };
            if flags.contains("rv32") {
                link.arg("-melf32lriscv");
            }
            is_silent(link.args([
                "--fatal-warnings",
                "main.o",
                "libfirst.a",
                "libsecond.a",
                "string.o",
                libgcc.trim(),
            ]));
            if let Some(emulator) = emulator {
                let options = "-nographic -semihosting -kernel a.out";
                succeeds(workspace.command("timeout").args(format!("60 {emulator} {options}").split(' ')));
            }
        }
    }
}

#[test]
fn hard_float_and_softfp_programs_take_the_same_bundles() {
    let workspace = program("cortex-m4f");
    for abi in ["hard", "softfp"] {
        let flags = format!("-mcpu=cortex-m4 -mfloat-abi={abi}");
        link_each_way(&workspace, "arm-none-eabi", &flags, Some("qemu-system-arm -machine mps2-an386"));
    }
}

#[test]
fn bundles_that_call_helpers_link() {
    link_each_way(&program("cortex-m0plus"), "arm-none-eabi", "-mcpu=cortex-m0plus", None);
}

#[test]
fn risc_v_bundles_link() {
    link_each_way(&program("rv32imc"), "riscv64-unknown-elf", "-march=rv32imac -mabi=ilp32", None);
}
