//! Target files: the shipped ones, a user's own, and those that must be refused.

use std::fs;

use tinsmith_target::{Architecture, CodeModel, FloatAbi, RelocationModel, Target};

const M4: &str = "triple = 'thumbv7em-none-eabihf'\ncpu = 'cortex-m4'\n";
const RV32: &str = "triple = 'riscv32-unknown-elf'\ncpu = 'generic-rv32'\n";

#[test]
fn every_shipped_file_is_valid() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/targets")).unwrap();
    let mut found: Vec<Target> =
        files.map(|file| Target::find(file.unwrap().path().file_stem().unwrap().to_str().unwrap()).unwrap()).collect();
    found.sort_by(|a, b| a.name.cmp(&b.name));
    assert_eq!(found, Target::builtins());
    for target in found {
        assert!(!target.description.is_empty(), "{}", target.name);
        assert_eq!(target.hosted, target.name == "host" || target.name.ends_with("-linux"));
    }
}

#[test]
fn defaults_follow_from_the_triple() {
    let target = Target::parse("mine", M4).unwrap();
    assert_eq!((target.architecture, target.float_abi, &*target.abi), (Architecture::Thumb, FloatAbi::Hard, "aapcs"));
    assert_eq!((target.code_model, target.relocation_model), (CodeModel::Small, RelocationModel::Static));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my chip.toml");
    fs::write(&path, format!("\u{feff}{}", M4.replace('\n', "\r\n"))).unwrap();
    let origin = path.to_str().unwrap().to_owned();
    assert_eq!(Target::find(&origin).unwrap(), Target { origin, ..Target::parse("my chip", M4).unwrap() });
}

#[test]
fn an_unreadable_file_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chip.toml");
    let refusal = || Target::read(&path).unwrap_err().to_string();
    assert!(refusal().contains("chip.toml: No such file"));
    fs::write(&path, b"\xff\xfet\0").unwrap();
    assert!(refusal().contains("save it as UTF-8"));
    fs::write(&path, "#".repeat(100_000)).unwrap();
    assert!(refusal().contains("limit of 64 KiB"));
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    let message = Target::find("cortex_m4f").unwrap_err().to_string();
    assert!(message.contains("the nearest is `cortex-m4f`") && message.contains("rv32imc"), "{message}");
}

#[test]
fn wrong_fields_are_refused_by_name() {
    for (base, extra, expected) in [
        (M4, "float_abi = 'hard'", "unknown field `float_abi`"),
        (M4, "format = 2\nnew-key = 1", "`format`: found 2"),
        (M4, "float-abi = 'soft'", "`float-abi`: a triple that ends in `eabihf` needs `hard`"),
        (M4, "features = ['dsp']", "`features`: found \"dsp\""),
        (M4, "features = ['+dsp,+mve']", "a sign and one name"),
        (M4, "features = ['+dsp', '-dsp']", "both on and off"),
        (M4, "abi = 'ilp32'", "`abi`: `ilp32` is not an ABI"),
        (M4, "code-model = 'large'", "`code-model`: this architecture has only `small`"),
        (M4, "pipeline = 'cortex-m5'", "unknown variant `cortex-m5`, expected one of `cortex-m0plus`"),
        (M4, "instruction-cache = 1", "`instruction-cache`: found 1, but it must be from 256 to 16384"),
        (M4, "relocation-model = 'ropi'", "expected `static` or `pic`"),
        (RV32, "", "`abi`: it is missing"),
        (RV32, "abi = 'lp64'", "use ilp32, ilp32f"),
        (RV32, "abi = 'ilp32'\nfloat-abi = 'hard'", "the ABI `ilp32` needs `soft` or `softfp`"),
        ("cpu = 'generic'\n", "", "missing field `triple`"),
        ("cpu = 'generic'\n", "triple = 'cortex-m4'", "`triple`: `cortex-m4` is not a triple"),
        ("cpu = 'generic'\n", "triple = 'riscv32imc-unknown-none-elf'", "list them in `features`"),
        ("cpu = 'generic'\n", "triple = 'avr-none'", "`avr` is not supported"),
        ("cpu = 'generic'\n", "triple = 'aarch64_be-none-elf'", "little-endian"),
        ("cpu = 'generic'\n", "triple = 'aarch64-apple-darwin'", "bare metal"),
        ("cpu = 'generic'\n", "triple = 'thumbv7m-none-elf'", "end in `eabi` or `eabihf`"),
        ("cpu = 'host'\n", "triple = 'thumbv7m-none-eabi'", "`cpu`: `host` is this machine's"),
    ] {
        let message = Target::parse("mine", &format!("{base}{extra}")).unwrap_err().to_string();
        assert!(message.starts_with("target mine: ") && message.contains(expected), "{message}");
    }
}
