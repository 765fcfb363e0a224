//! The code has none of the sequences that a core's known errata get wrong.

use tinsmith::{Model, Options, Target};

use crate::support::{Workspace, fixture, succeeds};

/// The library's instructions in order, each with its operands.
fn disassemble(model: &str, target: &str) -> Vec<(String, Vec<String>)> {
    let workspace = Workspace::new();
    workspace.write("own.toml", target);
    let own = workspace.path("own.toml");
    let target = Target::find(if target.contains('=') { own.to_str().unwrap() } else { target }).unwrap();
    let bundle = tinsmith::compile(&Model::read(fixture(model)).unwrap(), &target, &Options::default()).unwrap();
    bundle.write(workspace.path(".")).unwrap();
    let listing = succeeds(workspace.command("llvm-objdump-22").args(["-d", "--no-show-raw-insn", "libmodel.a"]));
    let instruction = |line: &str| {
        let mut columns = line.split('\t').skip(1);
        let (mnemonic, operands) = (columns.next()?, columns.next().unwrap_or_default());
        Some((
            mnemonic.to_owned(),
            operands.split(", ").map(|text| text.trim_matches(['[', ']', '!']).to_owned()).collect(),
        ))
    };
    listing.lines().filter_map(instruction).collect()
}

/// How often a 64-bit multiply-accumulate directly follows a load, a store or a prefetch.
fn sequences_of_835769(target: &str) -> usize {
    let count = |model: &&str| {
        let code = disassemble(model, target);
        let is_sequence = |pair: &&[(String, Vec<String>)]| {
            let (first, (second, operands)) = (&pair[0].0, &pair[1]);
            ["ld", "st", "prf"].iter().any(|start| first.starts_with(start))
                && ["madd", "msub", "smaddl", "smsubl", "umaddl", "umsubl"].contains(&second.as_str())
                && operands[0].starts_with('x')
        };
        code.windows(2).filter(is_sequence).count()
    };
    ["op_svdf", "op_fully_connected", "op_softmax"].iter().map(count).sum()
}

#[test]
fn code_that_a_cortex_a53_may_run_avoids_erratum_835769() {
    // A Cortex-A72 often shares its chip, and so its programs, with a Cortex-A53.
    for target in ["cortex-a53", "aarch64-linux", "triple = 'aarch64-none-elf'\ncpu = 'cortex-a72'"] {
        assert_eq!(sequences_of_835769(target), 0, "{target}");
    }
    let unmended = "triple = 'aarch64-none-elf'\ncpu = 'cortex-a53'\nfeatures = ['-fix-cortex-a53-835769']";
    assert_ne!(sequences_of_835769(unmended), 0, "these models must show the sequence");
}

/// An interrupted `ldrd` whose first destination is its base register corrupts that register.
#[test]
fn cortex_m3_code_avoids_erratum_602117() {
    let code = ["network_residual", "converted_attention_int8"].map(|model| disassemble(model, "cortex-m3")).concat();
    let loads = Vec::from_iter(code.iter().filter(|(mnemonic, _)| mnemonic.starts_with("ldrd")));
    assert!(!loads.is_empty());
    assert_eq!(loads.iter().find(|(_, operands)| operands[0] == operands[2]), None);
}
