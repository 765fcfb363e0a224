//! What each field of a target does to the object, and which targets are refused.

use goblin::elf::{Elf, header, reloc, sym};
use tinsmith_llvm::Options;
use tinsmith_loops::{Module, Type};
use tinsmith_target::Target;

use crate::libjit::with_calls;
use crate::support::{add_constant, asm, backend, compile, link, module, section};

const M4: &str = "triple = 'thumbv7em-none-eabi'\ncpu = 'cortex-m4'\n";
const RV32: &str = "triple = 'riscv32-unknown-elf'\ncpu = 'generic-rv32'\n";
const A64: &str = "triple = 'aarch64-none-elf'\ncpu = 'generic'\n";

/// Divides an entry of a table.
fn lookup() -> Module {
    module(|module, b, data| {
        let (table, x) = (add_constant(module, "table", &[1, 2, 3]), data.load(Type::I32));
        b.store(data.clone(), table.at(&x).load(Type::I32) / x);
    })
}

fn relocations(target: &str) -> Vec<u32> {
    let object = compile(target, &lookup()).object;
    Elf::parse(&object).unwrap().shdr_relocs.iter().flat_map(|(_, all)| all.iter().map(|one| one.r_type)).collect()
}

#[test]
fn every_shipped_target_links_without_a_warning() {
    let arm = |flags| format!("arm-none-eabi-gcc -nostdlib -lgcc -mcpu={flags}");
    let riscv = |flags| format!("riscv64-unknown-elf-gcc -nostdlib -lgcc {flags}");
    let aarch64 = || "clang-22 -nostdlib --target=aarch64-none-elf -fuse-ld=lld".to_owned();
    let linux =
        |triple| format!("clang-22 -nostdlib --target={triple} -fuse-ld=lld -fPIC -shared -Wl,-z,text,-z,defs -lgcc");
    let compilers = [
        ("cortex-m0", arm("cortex-m0")),
        ("cortex-m4", arm("cortex-m4")),
        ("cortex-m7-dp", arm("cortex-m7 -mfloat-abi=hard")),
        ("cortex-m23", arm("cortex-m23")),
        ("cortex-m33-nodsp", arm("cortex-m33+nodsp")),
        ("cortex-m85", arm("cortex-m55 -mfloat-abi=hard")),
        ("rv32imac", riscv("-march=rv32imac -mabi=ilp32")),
        ("rv32imafc", riscv("-march=rv32imafc -mabi=ilp32f")),
        ("hazard3", riscv("-march=rv32imac -mabi=ilp32")),
        ("rv64gc", riscv("-march=rv64imafdc -mabi=lp64d")),
        ("armv7-linux", linux("arm-linux-gnueabihf")),
        ("aarch64-linux", linux("aarch64-linux-gnu")),
        ("cortex-m0plus", arm("cortex-m0plus")),
        ("cortex-m3", arm("cortex-m3")),
        ("cortex-m3", arm("cortex-m4 -mfloat-abi=hard")),
        ("cortex-m4f", arm("cortex-m4 -mfloat-abi=hard")),
        ("cortex-m4f", arm("cortex-m4 -mfloat-abi=softfp -fshort-wchar -fno-short-enums")),
        ("cortex-m7", arm("cortex-m7 -mfloat-abi=hard -mfpu=fpv5-sp-d16")),
        ("cortex-m33", arm("cortex-m33 -mfloat-abi=hard")),
        ("cortex-m55", arm("cortex-m55 -mfloat-abi=hard")),
        ("rv32imc", riscv("-march=rv32imc -mabi=ilp32")),
        ("rv32gcv", riscv("-march=rv32imafdc -mabi=ilp32d")),
        ("cortex-a53", aarch64()),
        ("cortex-a76", aarch64()),
        ("aarch64-i8mm", aarch64()),
        ("cortex-a7", arm("cortex-a7 -mfloat-abi=hard")),
        ("armv7-neon-linux", linux("arm-linux-gnueabihf")),
        ("rv32ec", riscv("-march=rv32ec -mabi=ilp32e")),
        ("rv32emc", riscv("-march=rv32emc -mabi=ilp32e")),
        // This libgcc has another ABI, but the same names.
        ("esp32", "xtensa-lx106-elf-gcc -nostdlib -lgcc".to_owned()),
        ("esp32s3", "xtensa-lx106-elf-gcc -nostdlib -lgcc".to_owned()),
        ("host", "cc -nostdlib -shared -Wl,-z,text,-z,defs".to_owned()),
    ];
    assert!(Target::builtins().iter().all(|target| compilers.iter().any(|(name, _)| *name == target.name)));
    for (target, compiler) in compilers {
        link(&compiler, "int m_run(void *); void _start(void) { m_run(0); }", &compile(target, &with_calls()).object);
    }
}

#[test]
fn objects_hold_only_what_they_should() {
    for target in Target::builtins() {
        let object = compile(&target.name, &with_calls()).object;
        let elf = Elf::parse(&object).unwrap();
        let defined = |binding| {
            let symbols = elf.syms.iter().filter(|symbol| symbol.st_bind() == binding && symbol.st_size > 0);
            let mut names: Vec<&str> = symbols.map(|symbol| &elf.strtab[symbol.st_name]).collect();
            names.sort_unstable();
            names
        };
        assert_eq!(defined(sym::STB_GLOBAL), ["m_run"]);
        assert_eq!(defined(sym::STB_LOCAL), ["m_float_pow", "m_float_sqrt", "m_table"]);
        assert!(section(&object, ".text.m_float_pow").is_some());
        assert_eq!(section(&object, ".note.GNU-stack").is_some(), target.hosted, "{}", target.name);
        for header in elf.section_headers.iter().filter(|header| header.is_alloc()) {
            let name = &elf.shdr_strtab[header.sh_name];
            // LLVM has a section for the literals of each size, but not for AVX-512's.
            let has_wide_literals = target.name == "host" && name == ".rodata" && header.sh_addralign == 64;
            assert!(
                name.starts_with(".text") || name.starts_with(".rodata.") || has_wide_literals,
                "{}: {name}",
                target.name
            );
        }
    }
}

#[test]
fn cores_are_as_plain_as_their_targets() {
    for (target, has, lacks) in [
        ("cortex-m0plus", &["v6m", "strict-align"][..], &["thumb2", "hwdiv"][..]),
        ("cortex-m23", &["v8m", "strict-align"], &["thumb2", "dsp"]),
        ("cortex-m4", &["dsp"], &["fpregs"]),
        ("cortex-m7-dp", &["dsp", "fp64"], &["mve"]),
        ("cortex-m33-nodsp", &["thumb2"], &["dsp", "fpregs"]),
        ("hazard3", &["zba", "zbb", "zbs", "zbkb"], &["f", "zcb", "zcmp"]),
        ("armv7-linux", &["dsp", "vfp3d16"], &["neon", "d32", "hwdiv"]),
        ("cortex-m3", &["thumb2", "hwdiv"], &["dsp", "fpregs"]),
        ("cortex-m4f", &["dsp", "vfp4d16sp"], &["fp64", "mve"]),
        ("cortex-m7", &["dsp", "fp-armv8d16sp"], &["fp64", "mve"]),
        ("cortex-m33", &["dsp", "fp-armv8d16sp"], &["fp64", "mve"]),
        ("cortex-m55", &["dsp", "mve", "lob"], &["neon"]),
        ("rv32imc", &["m", "zca"], &["a", "f", "zbb"]),
        ("rv32gcv", &["d", "v", "zve32x", "zvl128b"], &["zba", "zbb", "zvl256b"]),
        ("cortex-a53", &["neon"], &["dotprod", "rdm"]),
        ("cortex-a76", &["neon", "dotprod"], &["i8mm", "sve"]),
        ("aarch64-i8mm", &["dotprod", "i8mm"], &["sve"]),
        ("cortex-a7", &["neon", "vfp4", "hwdiv"], &[]),
        ("armv7-neon-linux", &["neon", "d32"], &["vfp4", "hwdiv", "fp16"]),
        ("rv32ec", &["e", "zca"], &["i", "m", "zmmul"]),
        ("rv32emc", &["e", "m", "zca"], &["i", "a"]),
        ("esp32s3", &["mac16", "fp"], &["dfpaccel"]),
    ] {
        let core = backend(target).unwrap().core().clone();
        assert!(
            has.iter().all(|name| core.has(name)) && !lacks.iter().any(|name| core.has(name)),
            "{target}: {core:?}"
        );
    }
}

#[test]
fn the_triple_sets_the_machine() {
    for (target, machine, is_64) in [
        ("cortex-m3", header::EM_ARM, false),
        ("triple = 'armv7a-none-eabihf'\ncpu = 'cortex-a7'", header::EM_ARM, false),
        ("rv32imc", header::EM_RISCV, false),
        ("triple = 'riscv64-unknown-linux-gnu'\ncpu = 'sifive-u74'\nabi = 'lp64d'", header::EM_RISCV, true),
        ("cortex-a53", header::EM_AARCH64, true),
        ("triple = 'x86_64-unknown-linux-gnu'\ncpu = 'x86-64'", header::EM_X86_64, true),
    ] {
        let object = compile(target, &with_calls()).object;
        let elf = Elf::parse(&object).unwrap();
        assert_eq!((elf.header.e_machine, elf.is_64), (machine, is_64), "{target}");
    }
}

#[test]
fn the_cpu_and_features_set_the_instructions() {
    assert!(asm("triple = 'thumbv6m-none-eabi'\ncpu = 'cortex-m0'", &lookup()).contains("__aeabi_idiv"));
    assert!(asm("triple = 'thumbv6m-none-eabi'\ncpu = 'cortex-m3'", &lookup()).contains("\tsdiv\t"));
    assert!(asm(&format!("{RV32}abi = 'ilp32'"), &lookup()).contains("__divsi3"));
    assert!(asm(&format!("{RV32}abi = 'ilp32'\nfeatures = ['+m']"), &lookup()).contains("\tdiv\t"));
}

#[test]
fn the_float_abi_sets_the_use_of_the_fpu() {
    let [soft, softfp] = ["soft", "softfp"].map(|abi| asm(&format!("{M4}float-abi = '{abi}'"), &with_calls()));
    let hard = asm("cortex-m4f", &with_calls());
    assert!(soft.contains("__aeabi_fdiv") && !soft.contains(".f32"));
    assert!(softfp.contains("vdiv.f32") && !softfp.contains("28, 1"));
    assert!(hard.contains("vdiv.f32") && hard.contains(".eabi_attribute\t28, 1"));
}

#[test]
fn the_abi_sets_the_flags() {
    // The RISC-V psABI's e_flags: 2 and 4 for single and double precision, 8 for the E ABI.
    for (abi, feature, flags) in [("ilp32", "d", 0), ("ilp32f", "d", 2), ("ilp32d", "d", 4), ("ilp32e", "e", 8)] {
        let object = compile(&format!("{RV32}abi = '{abi}'\nfeatures = ['+{feature}']"), &lookup()).object;
        assert_eq!(Elf::parse(&object).unwrap().header.e_flags, flags, "{abi}");
    }
}

#[test]
fn the_code_and_relocation_models_set_the_addressing() {
    for (base, fields, expected) in [
        (RV32, "abi = 'ilp32'\ncode-model = 'small'", reloc::R_RISCV_HI20),
        (RV32, "abi = 'ilp32'\ncode-model = 'medium'", reloc::R_RISCV_PCREL_HI20),
        (A64, "code-model = 'small'", reloc::R_AARCH64_ADR_PREL_PG_HI21),
        (A64, "code-model = 'large'", reloc::R_AARCH64_MOVW_UABS_G3),
        (M4, "relocation-model = 'static'", reloc::R_ARM_THM_MOVW_ABS_NC),
        (M4, "relocation-model = 'pic'", reloc::R_ARM_REL32),
    ] {
        let found = relocations(&format!("{base}{fields}"));
        assert!(found.contains(&expected), "{fields}: {found:?}");
    }
}

#[test]
fn impossible_processors_are_refused_by_name() {
    for (base, fields, expected) in [
        ("cpu = 'cortex-m4f'\n", "triple = 'thumbv7em-none-eabi'", "`cpu`: LLVM has no `cortex-m4f`"),
        ("cpu = 'Cortex-M33'\n", "triple = 'thumbv8m.main-none-eabi'", "the nearest is `cortex-m33`"),
        ("cpu = 'cortex-m3'\n", "triple = 'thumbv7em-none-eabi'", "`cortex-m3` lacks `dsp`"),
        ("cpu = 'cortex-m3'\n", "triple = 'thumbv7m-none-eabihf'", "needs the feature `fpregs`"),
        ("cpu = 'cortex-m4'\n", "triple = 'arm-none-eabi'", "does not run the code of `arm-none-eabi`"),
        ("cpu = 'sifive-u74'\n", "triple = 'riscv32-unknown-elf'\nabi = 'ilp32'", "does not run the code"),
        ("cpu = 'i386'\n", "triple = 'x86_64-unknown-linux-gnu'", "does not run the code"),
        (
            A64,
            "features = ['+dotproduct']",
            "`features`: LLVM has no `dotproduct` for `aarch64-none-elf`; the nearest is `dotprod`",
        ),
        (A64, "features = ['+dotprod', '-neon']", "`+dotprod` is undone by a later feature"),
        (M4, "features = ['-v6']", "`-v6` removes an architecture"),
        (M4, "features = ['+lob']", "needs a CPU with Armv8.1-M"),
        (M4, "features = ['+vfp4d16sp']", "try `softfp`"),
        (RV32, "abi = 'ilp32d'\nfeatures = ['+f']", "the ABI `ilp32d` needs the feature `d`"),
        (RV32, "abi = 'ilp32'\nfeatures = ['+f', '+zfinx']", "incompatible"),
        (RV32, "abi = 'ilp32'\nfeatures = ['+f']\nfloat-abi = 'soft'", "use `softfp`"),
        (RV32, "abi = 'ilp32'\nfeatures = ['+e']", "`abi`: `ilp32e`"),
    ] {
        let message = backend(&format!("{base}{fields}")).expect_err(fields).to_string();
        assert!(message.starts_with("target mine: ") && message.contains(expected), "{message}");
    }
}

#[test]
fn threads_share_a_backend_and_get_the_same_bytes() {
    let (backend, module) = (backend("cortex-m55").unwrap(), with_calls());
    let object = |options| backend.compile(&module, &options).unwrap().object;
    let expected = object(Options::default());
    std::thread::scope(|scope| {
        for asm in [false, true, false, true] {
            let (object, expected) = (&object, &expected);
            scope.spawn(move || assert!(object(Options { asm, ..Options::default() }) == *expected));
        }
    });
}

#[test]
fn code_for_size_is_smaller() {
    let size = |for_size| {
        let compiled =
            backend("cortex-m4f").unwrap().compile(&with_calls(), &Options { for_size, ..Options::default() });
        section(&compiled.unwrap().object, ".text.m_float_pow").unwrap().len()
    };
    assert!(size(true) < size(false));
}

#[test]
fn the_documented_examples_compile() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/targets.md")).unwrap();
    let examples: Vec<&str> = page.split("```toml").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(!examples.is_empty());
    for example in examples {
        assert!(section(&compile(example, &with_calls()).object, ".text.m_run").is_some());
    }
}
