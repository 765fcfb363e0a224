//! A header refuses a program for a lesser core than its library's, and no other program.

use std::collections::BTreeSet;
use std::fs;

use tinsmith::{Options, Target, internal};

use crate::support::{Workspace, fails, repository, succeeds};

const GRAPH: &str = "version 1 graph (%0: i8[4]) { return (%0) }";

/// A workspace with a bundle for each of some targets, named after the target.
struct Bundles {
    workspace: Workspace,
    targets: Vec<String>,
}

fn bundle_name(target: &str) -> String {
    target.replace('-', "_")
}

impl Bundles {
    /// The shipped targets that `is_wanted`, and target files by their names and text.
    fn new(is_wanted: impl Fn(&str) -> bool, own: &[(&str, &str)]) -> Self {
        let workspace = Workspace::new();
        let mut targets = Target::builtins();
        targets.retain(|target| is_wanted(target.name()));
        for (name, text) in own {
            let file = format!("{name}.toml");
            workspace.write(&file, text);
            targets.push(Target::find(workspace.path(&file).to_str().unwrap()).unwrap());
        }
        let model = internal::model_from_graph(GRAPH.parse().unwrap());
        for target in &targets {
            let mut options = Options::default();
            options.name = Some(bundle_name(target.name()));
            tinsmith::compile(&model, target, &options).unwrap().write(workspace.path(".")).unwrap();
        }
        Self { workspace, targets: targets.iter().map(|target| target.name().to_owned()).collect() }
    }

    fn compile<'a>(&self, compiler: &str, targets: impl IntoIterator<Item = &'a str>) -> std::process::Command {
        let includes = targets.into_iter().map(|target| format!("#include \"{}.h\"\n", bundle_name(target)));
        self.workspace.write("main.c", includes.collect::<String>());
        let mut words = compiler.split_whitespace();
        let mut command = self.workspace.command(words.next().unwrap());
        command
            .args(words)
            .args("-std=c99 -ffreestanding -Wall -Wextra -Wundef -Werror -pedantic -c main.c".split(' '));
        command
    }

    /// The targets whose headers a compiler takes. Errors of the preprocessor hide the assembler's, so it tries again.
    fn accepted(&self, compiler: &str) -> BTreeSet<&str> {
        let mut left = BTreeSet::from_iter(self.targets.iter().map(String::as_str));
        while !left.is_empty() {
            let output = self.compile(compiler, left.iter().copied()).output().unwrap();
            if output.status.success() {
                break;
            }
            let (errors, before) = (String::from_utf8_lossy(&output.stderr), left.len());
            let is_refused =
                |name: String| [".a is for", "_needs"].iter().any(|end| errors.contains(&format!("lib{name}{end}")));
            left.retain(|target| !is_refused(bundle_name(target)));
            assert!(left.len() < before, "{compiler}: {errors}");
        }
        left
    }

    /// Each row has a program's flags, and the targets that suit it without their common prefix.
    #[track_caller]
    fn check(&self, compilers: &[&str], prefix: &str, rows: &[(&str, &str)]) {
        for (compiler, (flags, expected)) in compilers.iter().flat_map(|cc| rows.iter().map(move |row| (cc, row))) {
            let accepted = self.accepted(&format!("{compiler} {flags}"));
            let accepted = BTreeSet::from_iter(accepted.into_iter().map(|name| name.trim_start_matches(prefix)));
            assert_eq!(accepted, expected.split_whitespace().collect(), "{compiler} {flags}");
        }
    }
}

const ARM_GCC: &str = "arm-none-eabi-gcc -g -Wa,--fatal-warnings";
const ARM_CLANG: &str = "clang-22 -ferror-limit=0 --target=arm-none-eabi";

#[test]
fn cortex_m() {
    let bundles = Bundles::new(|name| name.starts_with("cortex-m") || name == "armv7-linux", &[]);
    let v7 = "m0 m0plus m3 m4 m4f m7";
    let v8 = format!("{v7} m23 m33-nodsp m33");
    let all = format!("{v8} m7-dp m55 m85");
    let rows = [
        ("-mcpu=cortex-m0plus", "m0 m0plus"),
        ("-mcpu=cortex-m23", "m0 m0plus m23"),
        ("-mcpu=cortex-m3", "m0 m0plus m3"),
        ("-mcpu=cortex-m4 -mfloat-abi=hard", "m0 m0plus m3 m4 m4f"),
        ("-mcpu=cortex-m4 -mfloat-abi=softfp", "m0 m0plus m3 m4 m4f"),
        ("-mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-sp-d16", v7),
        ("-mcpu=cortex-m7 -mfloat-abi=hard", &format!("{v7} m7-dp")),
        ("-mcpu=cortex-m33+nodsp -mfloat-abi=hard", "m0 m0plus m3 m23 m33-nodsp"),
        ("-mcpu=cortex-m33 -mfloat-abi=hard", &v8),
        ("-mcpu=cortex-m55+nofp -mfloat-abi=softfp", "m0 m0plus m3 m4 m23 m33-nodsp"),
        ("-mcpu=cortex-m55+nomve -mfloat-abi=hard", &format!("{v8} m7-dp")),
        ("-mcpu=cortex-m55+nomve.fp -mfloat-abi=hard", &format!("{v8} m7-dp")),
        ("-mcpu=cortex-m55 -mfloat-abi=hard", &all),
        // A soft-float program says nothing of its FPU.
        ("-mcpu=cortex-m4 -mfloat-abi=soft", &format!("{v7} m7-dp")),
        ("-mcpu=cortex-m33 -mfloat-abi=soft", &format!("{v8} m7-dp")),
        ("-mcpu=cortex-m55 -mfloat-abi=soft", &all),
    ];
    bundles.check(&[ARM_GCC, ARM_CLANG], "cortex-", &rows);

    for (flags, target, missing) in [
        ("-mcpu=cortex-m4 -mfloat-abi=hard", "cortex-m55", "needs Helium"),
        ("-mcpu=cortex-m4 -mfloat-abi=hard", "cortex-m7", "needs_FPv5"),
        ("-mcpu=cortex-m0plus", "cortex-m4", "needs the DSP extension"),
    ] {
        let opt_out = format!("{}_ALLOW_LESSER_CORE", bundle_name(target).to_ascii_uppercase());
        let compile = || bundles.compile(&format!("{ARM_GCC} {flags}"), [target]);
        fails(&mut compile(), 1, &[missing, &opt_out]);
        succeeds(compile().arg(format!("-D{opt_out}")));
    }
}

#[test]
fn risc_v() {
    let base = "triple = 'riscv32-unknown-none-elf'\ncpu = 'generic-rv32'\nabi = 'ilp32'\n";
    let (zbb, wide) = (format!("{base}features = ['+m', '+zbb']"), format!("{base}features = ['+v', '+zvl256b']"));
    let bundles = Bundles::new(
        |name| name.starts_with("rv32i") || ["rv32gcv", "hazard3"].contains(&name),
        &[("zbb", &zbb), ("wide", &wide)],
    );
    let rows = [
        ("-march=rv32im", ""),
        ("-march=rv32ic", ""),
        ("-march=rv32imc", "imc"),
        ("-march=rv32imc_zbb", "imc zbb"),
        ("-march=rv32imafc", "imc imac imafc"),
        ("-march=rv32imac_zba_zbb", "imc imac zbb"),
        ("-march=rv32imac_zba_zbb_zbs_zbkb", "imc imac zbb hazard3"),
        ("-march=rv32gc_zbb", "imc imac imafc zbb"),
        ("-march=rv32gcv", "imc imac imafc gcv"),
        ("-march=rv32gcv_zvl256b", "imc imac imafc gcv wide"),
        // These two cores stand for any core with more features.
        ("-march=rv32imac", "imc imac zbb hazard3"),
        ("-march=rv32imafdc", "imc imac imafc zbb hazard3 gcv wide"),
    ];
    bundles.check(&["riscv64-unknown-elf-gcc -mabi=ilp32", "clang-22 -ferror-limit=0 --target=riscv32"], "rv32", &rows);

    let rows = [("-march=rv32em", ""), ("-march=rv32ec", "ec"), ("-march=rv32emc", "ec emc")];
    Bundles::new(|name| name.starts_with("rv32e"), &[]).check(&["riscv64-unknown-elf-gcc -mabi=ilp32e"], "rv32", &rows);
}

#[test]
fn cortex_a() {
    let bundles = Bundles::new(|name| ["cortex-a53", "cortex-a76", "aarch64-i8mm"].contains(&name), &[]);
    let rows = [
        ("", "a53 a76 aarch64-i8mm"),
        ("-mcpu=cortex-a710", "a53 a76 aarch64-i8mm"),
        ("-mcpu=cortex-a53", "a53"),
        ("-mcpu=cortex-a55", "a53 a76"),
        ("-march=armv8-a+nosimd", ""),
    ];
    bundles.check(&["clang-22 --target=aarch64-none-elf"], "cortex-", &rows);

    let a7 = ("a7", "triple = 'armv7a-unknown-linux-gnueabihf'\ncpu = 'cortex-a7'");
    let bundles = Bundles::new(|name| name.starts_with("armv7-"), &[a7]);
    let rows = [
        ("-mcpu=arm1176jzf-s", ""),
        ("", "armv7-linux armv7-neon-linux a7"),
        ("-mcpu=cortex-a9", "armv7-linux armv7-neon-linux"),
        ("-mcpu=cortex-a15", "armv7-linux armv7-neon-linux a7"),
        ("-mcpu=cortex-a15 -mfpu=vfpv4", "armv7-linux a7"),
    ];
    bundles.check(&["clang-22 --target=arm-linux-gnueabihf"], "cortex-", &rows);
}

#[test]
fn the_flags_in_the_manual_are_accepted() {
    let bundles = Bundles::new(|_| true, &[]);
    let manual = fs::read_to_string(repository().join("docs/targets.md")).unwrap();
    for target in &bundles.targets {
        let row = manual.lines().find(|line| line.starts_with(&format!("| `{target}` |"))).unwrap();
        let flags = row.rsplit('`').nth(1).unwrap();
        let compilers = match flags {
            "cc" => vec!["cc".to_owned()],
            // Debian has only the ESP8266's compiler.
            _ if flags.starts_with("xtensa-") => vec!["xtensa-lx106-elf-gcc".to_owned()],
            _ if flags.starts_with("--target") => vec![format!("clang-22 {flags}")],
            _ if flags.contains("=rv") => vec![format!("riscv64-unknown-elf-gcc {flags}")],
            _ => vec![format!("{ARM_GCC} {flags}"), format!("{ARM_GCC} {flags} -mfloat-abi=soft")],
        };
        for compiler in compilers {
            succeeds(&mut bundles.compile(&compiler, [target.as_str()]));
        }
    }
    // A tool on this computer may read any header's constants.
    succeeds(&mut bundles.compile("cc", bundles.targets.iter().map(String::as_str)));
}
