//! Bundles made from objects that C compilers built, good and bad.

use std::fs;
use std::path::Path;
use std::process::Command;

use tinsmith_bundle::{
    Bundle, BundleFiles, Destination, File, Format, Memory, Notes, Object, ObjectError, Package, Pairing, Port,
};
use tinsmith_graph::{Element, Quantization, TensorType};
use tinsmith_target::{Buffer, BufferKind, Core, Target};

const ENTRIES: &str = "void kws_reset(void *state) {}\nint kws_run(void *arena, void *state) { return 0; }
    int kws_run_in(const void *memory) { return 0; }\n";
const ARM: &str = "arm-none-eabi-gcc -mcpu=cortex-m0plus";
const RISCV: &str = "riscv64-unknown-elf-gcc -march=rv32imafc -mabi=ilp32f";
const AWKWARD: &str = "a */ \"b\" \\\n#error ??/ \u{202e}é%s /*1";

fn run(folder: &Path, command: &str) -> Vec<u8> {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn check(compiler: &str, source: &str, target: &str) -> Result<Object, ObjectError> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kws.c"), source).unwrap();
    run(folder.path(), &format!("{compiler} -O1 -c kws.c"));
    Object::check(
        fs::read(folder.path().join("kws.o")).unwrap(),
        &"kws".parse().unwrap(),
        &Target::find(target).unwrap(),
        &[],
    )
}

fn bundle(compiler: &str, target: &str, source: &str) -> Bundle {
    let port = |name: &str, element, shape: &[usize], quantization, offset| Port {
        name: name.to_owned(),
        ty: TensorType { element, shape: shape.to_vec(), quantization },
        offset,
        is_fed: false,
    };
    let per_tensor = Some(Quantization::PerTensor { scale: 1e-11, zero_point: -128 });
    let per_axis = Some(Quantization::PerAxis { axis: 0, scales: vec![2.0, 0.1] });
    let assembly = Pairing::placeholder(&"kws".parse().unwrap()).library_assembly(Default::default());
    let file = Target::find(target).unwrap();
    let mut bundle = Bundle {
        faults: Vec::new(),
        externals: Vec::new(),
        weights: None,
        instrumented_layers: None,
        cores: 1,
        max_step: None,
        hop: None,
        members: Vec::new(),
        audit: Default::default(),
        name: "kws".parse().unwrap(),
        core: Core::new(file.architecture, ["mclass", "v6"].map(str::to_owned).into()),
        target: file,
        inputs: vec![port("x:0", Element::I8, &[1, 4], per_tensor, 4), port("x/0", Element::F32, &[], None, 8)],
        outputs: vec![port(AWKWARD, Element::I16, &[2], per_axis, 0), port("", Element::Bool, &[3], None, 12)],
        memory: Memory {
            fast: None,
            arena_size: 16,
            arena_align: 4,
            state_size: 2,
            stack_size: 40,
            peak_layer: "node 0 (ADD)".to_owned(),
            buffers: vec![Buffer {
                name: "x:0".to_owned(),
                kind: BufferKind::Tensor,
                offset: 4,
                size: 4,
                first_stage: 0,
                last_stage: 1,
            }],
        },
        macs: 8,
        object: check(compiler, &format!("{source}\n__asm__({assembly:?});"), target).unwrap(),
    };
    bundle.seal();
    bundle
}

fn write(folder: &Path, files: Vec<File>) {
    Destination { folder, set: &BundleFiles("kws".parse().unwrap()), inputs: &[] }.write(files, Notes::new()).unwrap();
}

#[test]
fn header_and_manifest() {
    let bundle = bundle(ARM, "cortex-m0plus", ENTRIES);
    insta::assert_snapshot!("header", bundle.header());
    insta::assert_snapshot!("manifest", bundle.manifest());
}

#[test]
fn c_and_cpp_programs_link_and_see_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), bundle("cc", "host", ENTRIES).files());
    let program = r#"
        #include "kws.h"
        #include "kws.h"
        #include <stdio.h>
        int main(void) {
            static float arena[4];
            const int shape[KWS_INPUT0_RANK] = KWS_INPUT0_SHAPE;
            const float scales[] = KWS_OUTPUT0_SCALES;
            int8_t *quantized = kws_input_x_0(arena);
            float *real = kws_input_x_0_1(arena);
            bool *flags = kws_output1(arena);
            printf("%s|%d|%g|%g|%d|", KWS_OUTPUT0_NAME, shape[1], KWS_INPUT0_SCALE, scales[1], -KWS_INPUT0_ZERO_POINT);
            printf("%d", quantized == kws_input0(arena) && real == &arena[2] && flags == kws_output1(&arena[0]));
            kws_reset(arena);
            return kws_run(arena, arena) != KWS_OK;
        }
    "#;
    fs::write(folder.path().join("main.c"), program).unwrap();
    for compiler in ["cc -std=c99", "clang-22 -std=c99", "c++ -x c++ -std=c++11 -Wold-style-cast"] {
        run(folder.path(), &format!("{compiler} -Wall -Wextra -Werror -pedantic -Wcast-align main.c -L. -lkws"));
        let printed = run(folder.path(), folder.path().join("a.out").to_str().unwrap());
        assert_eq!(String::from_utf8(printed).unwrap(), format!("{AWKWARD}|4|1e-11|0.1|128|1"));
    }
}

#[test]
fn a_rust_program_has_a_safe_api_to_every_tensor_and_the_state() {
    let counter = "void kws_reset(char *state) { *state = 5; }
        int kws_run(char *arena, char *state) { arena[0] = arena[4] + ++*state; arena[12] = arena[11]; return arena[5]; }
        int kws_run_in(char **memory) { return kws_run(memory[0], memory[1]); }";
    let bundle = bundle("cc", "host", counter);
    let mut files = Package::new(Format::Rust, &bundle.target, &bundle.core).unwrap().files(&bundle);
    let program = r#"
        #![forbid(unsafe_code)]
        fn main() {
            let (mut shared, mut state) = ([0; kws::ARENA_SIZE + kws::ARENA_ALIGN], kws::State::new());
            assert!(kws::Arena::within(&mut shared[..kws::ARENA_SIZE - 1]).is_none());
            let arena = kws::Arena::within(&mut shared[1..]).unwrap();
            *arena.input_x_0() = [10, 0, 0, 0];
            *arena.input1() = [2.0];
            for expected in [16, 17] {
                let outputs = arena.run(&mut state).unwrap();
                assert_eq!((outputs.output0(), outputs.output1()), (&[expected, 0], &[0x40, 0, 0]));
            }
            state.reset();
            assert_eq!(arena.run(&mut state).unwrap().output0()[0], 16);
            arena.input0()[1] = 3;
            assert_eq!(arena.run(&mut state).err(), Some(kws::Error(3)));
            print!("{}|{:?}|{:?}|{}", kws::OUTPUT0_NAME, kws::INPUT0_SCALE, kws::OUTPUT0_SCALES, kws::INPUT0_ZERO_POINT);
        }
    "#;
    files.push(File::new("src/main.rs", program));
    let manifest = "package = { name = 'main', edition = '2024' }\ndependencies.kws.path = 'rust/kws'\n[workspace]";
    files.push(File::new("Cargo.toml", manifest));
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), files);
    let printed = run(folder.path(), "cargo run --offline --target-dir=target --config=build.rustflags=['-Dwarnings']");
    assert_eq!(String::from_utf8(printed).unwrap(), format!("{AWKWARD}|1e-11|[2.0, 0.1]|-128"));
}

#[test]
fn an_object_that_breaks_the_contract_is_refused() {
    let long_division = "__int128 kws_f(__int128 a, __int128 b) { return a / b; }";
    for (compiler, extra, target, message) in [
        (ARM, "", "rv32imc", "32-bit ARM, but the target needs relocatable little-endian 32-bit RISCV"),
        (&format!("{ARM} -mbig-endian"), "", "cortex-m0plus", "big-endian"),
        ("riscv64-unknown-elf-gcc", "", "rv32gcv", "is relocatable little-endian 64-bit RISCV"),
        (RISCV, "", "rv32imc", "do not mean `ilp32`"),
        (RISCV, "", "rv32gcv", "do not mean `ilp32d`"),
        (ARM, "int kws_count = 1;", "cortex-m0plus", "writable data in `.data`"),
        (ARM, "int kws_count;", "cortex-m0plus", "writable data in `.bss`"),
        (&format!("{ARM} -fcommon"), "int kws_count;", "cortex-m0plus", "writable data in `kws_count`"),
        (ARM, "float kws_f(float x) { return __builtin_floorf(x); }", "cortex-m0plus", "calls floorf,"),
        ("clang-22 --target=aarch64-none-elf", long_division, "cortex-a53", "calls __divti3,"),
        (ARM, "void helper(void) {}", "cortex-m0plus", "exports `helper`"),
        (&format!("{ARM} -Dkws_run_in=kws_walk"), "", "cortex-m0plus", "does not define `kws_run_in`"),
    ] {
        let error = check(compiler, &format!("{ENTRIES}{extra}"), target).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn constant_pointers_are_not_writable_data() {
    let source = format!("{ENTRIES}const void *const kws_table[4] = {{kws_run}};");
    assert!(check("cc -fPIC", &source, "host").unwrap().flash().constants >= 32);
}

#[test]
fn flash_counts_code_constants_and_helpers() {
    let source = format!("{ENTRIES}const char kws_weights[1000] = {{1}}; int kws_f(int a, int b) {{ return a / b; }}");
    let object = check(ARM, &source, "cortex-m0plus").unwrap();
    let flash = object.flash();
    assert_eq!(object.undefined_symbols(), ["__aeabi_idiv"]);
    assert!((10..32).contains(&flash.code) && (1000..1004).contains(&flash.constants) && flash.helpers > 400);
}
