//! `tinsmith build`, `targets` and `boards`: their files, statuses and messages.

use std::fs;

use crate::support::{Workspace, fails, repository, succeeds};

const BUILD: &str = "build digits.tflite --target cortex-m4f";

fn names(workspace: &Workspace, folder: &str) -> Vec<String> {
    workspace.files(folder).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn the_name_and_the_folder_have_defaults() {
    let workspace = Workspace::new();
    fs::rename(workspace.path("digits.tflite"), workspace.path("8x8 digits-v2.TFLITE")).unwrap();
    let summary = succeeds(workspace.tinsmith("build --target rv32imc").arg("8x8 digits-v2.TFLITE"));
    let name = "model_8x8_digits_v2";
    assert_eq!(
        names(&workspace, "build/rv32imc"),
        [
            format!("lib{name}.a"),
            format!("{name}.cmake"),
            format!("{name}.d"),
            format!("{name}.h"),
            format!("{name}.json")
        ]
    );
    assert!(["RAM", "flash", "MACs", "build/rv32imc"].iter().all(|word| summary.contains(word)), "{summary}");
}

#[test]
fn emit_adds_the_stages_and_changes_nothing_else() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --name n -o plain")));
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --name n -o all --emit graph,loops,llvm-ir,asm")));
    assert_eq!(
        names(&workspace, "all"),
        ["libn.a", "n.cmake", "n.d", "n.graph", "n.h", "n.json", "n.ll", "n.loops", "n.s"]
    );
    assert!(workspace.bundle("plain").iter().all(|file| workspace.files("all").contains(file)));

    workspace.text("all/n.graph").parse::<tinsmith_graph::Graph>().unwrap();
    for (file, phrase) in [("all/n.loops", "run("), ("all/n.ll", "@n_run("), ("all/n.s", "\nn_run:")] {
        assert!(workspace.text(file).contains(phrase), "{file}");
    }
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let (first, second) = (Workspace::new(), Workspace::new());
    for target in ["cortex-m4f", "rv32gcv", "host"] {
        let flags = format!("build --target {target} -o out --emit graph,loops,llvm-ir,asm");
        succeeds(first.tinsmith(&flags).arg("digits.tflite"));
        succeeds(second.tinsmith(&flags).arg(second.path("digits.tflite")).env("TZ", "Asia/Tokyo").env("LC_ALL", "C"));
        assert!(first.bundle("out") == second.bundle("out"), "{target}");
    }
}

#[test]
fn a_build_needs_no_other_program() {
    succeeds(Workspace::new().tinsmith(BUILD).env("PATH", "/nonexistent"));
}

#[test]
fn targets_and_boards_are_listed() {
    let workspace = Workspace::new();
    let first_words = |command| -> Vec<String> {
        let listing = succeeds(&mut workspace.tinsmith(command));
        listing.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
    };
    let shipped: Vec<_> = tinsmith_target::Target::builtins().into_iter().map(|target| target.name).collect();
    assert_eq!(first_words("targets"), shipped);
    let shipped: Vec<_> = tinsmith_board::Board::builtins().into_iter().map(|board| board.name).collect();
    assert_eq!(first_words("boards"), shipped);
}

#[test]
fn a_target_can_be_the_users_own_file() {
    let workspace = Workspace::new();
    let shipped = fs::read_to_string(repository().join("targets/cortex-m4f.toml")).unwrap();
    workspace.write("my chip.toml", format!("\u{feff}{}", shipped.replace('\n', "\r\n")));
    succeeds(workspace.tinsmith("build digits.tflite --target").arg("my chip.toml"));
    succeeds(&mut workspace.tinsmith(BUILD));
    assert!(workspace.files("build/my chip").pop() == workspace.files("build/cortex-m4f").pop(), "the archives differ");
}

#[test]
fn unknown_targets_cpus_and_features_are_refused() {
    let workspace = Workspace::new();
    let build = |target: &str| workspace.tinsmith(&format!("build digits.tflite --target {target}"));
    workspace.write("cpu.toml", "triple = 'thumbv7em-none-eabi'\ncpu = 'cortex-m99'\n");
    workspace.write("feature.toml", "triple = 'thumbv7em-none-eabi'\ncpu = 'cortex-m4'\nfeatures = ['+turbo']\n");
    fails(&mut build("cortex-m5"), 1, &["unknown target `cortex-m5`", "cortex-m4f", "rv32imc"]);
    fails(&mut build("absent.toml"), 1, &["absent.toml", "No such file"]);
    fails(&mut build("cpu.toml"), 1, &["cpu.toml", "cortex-m99"]);
    fails(&mut build("feature.toml"), 1, &["feature.toml", "turbo"]);
    assert!(!workspace.path("build").exists());
}

#[test]
fn damaged_models_are_refused() {
    let workspace = Workspace::new();
    let model = fs::read(workspace.path("digits.tflite")).unwrap();
    workspace.write("empty.tflite", "");
    workspace.write("cut.tflite", &model[..model.len() / 2]);
    workspace.write("page.tflite", "<!DOCTYPE html><html></html>");
    fs::create_dir(workspace.path("folder.tflite")).unwrap();
    fs::File::create(workspace.path("huge.tflite")).unwrap().set_len(1 << 30).unwrap();
    for (file, phrase) in [
        ("empty.tflite", "the file is empty"),
        ("cut.tflite", "damaged"),
        ("page.tflite", "this is a web page"),
        ("absent.tflite", "No such file"),
        ("folder.tflite", "this is a folder"),
        ("huge.tflite", "over the limit of 512 MiB"),
    ] {
        fails(&mut workspace.tinsmith(&format!("build {file} --target host")), 1, &[file, phrase]);
    }
}

/// Changes one of a TFLite file's operator codes to another below 127.
fn replace_operator(model: &mut [u8], old: u8, new: u8) {
    let word = |at: usize| i32::from_le_bytes(*model[at..].first_chunk().unwrap());
    let half = |at: usize| usize::from(u16::from_le_bytes(*model[at..].first_chunk().unwrap()));
    let follow = |at: usize| at + word(at) as usize;
    let field = |table: usize, index: usize| {
        let (vtable, slot) = ((table as i32 - word(table)) as usize, 4 + 2 * index);
        (slot < half(vtable) && half(vtable + slot) != 0).then(|| table + half(vtable + slot))
    };
    // `Model.operator_codes`, then each one's `deprecated_builtin_code` and `builtin_code`.
    let codes = follow(field(follow(0), 1).unwrap());
    let tables = (1..=word(codes) as usize).map(|index| follow(codes + 4 * index));
    let places: Vec<_> = tables.flat_map(|table| [field(table, 0), field(table, 3)]).flatten().collect();
    for at in places {
        if model[at] == old {
            model[at] = new;
        }
    }
}

#[test]
fn all_unsupported_operators_are_listed_at_once() {
    const CONV_2D: u8 = 3;
    const LSH_PROJECTION: u8 = 15;
    const SOFTMAX: u8 = 25;
    const SKIP_GRAM: u8 = 30;
    let workspace = Workspace::new();
    let mut model = fs::read(workspace.path("digits.tflite")).unwrap();
    replace_operator(&mut model, CONV_2D, LSH_PROJECTION);
    replace_operator(&mut model, SOFTMAX, SKIP_GRAM);
    workspace.write("digits.tflite", model);
    let phrases = ["digits.tflite", "LSH_PROJECTION: nodes 0, ", "SKIP_GRAM: node ", "page on operators"];
    fails(&mut workspace.tinsmith(BUILD), 1, &phrases);
}

#[test]
fn an_unwritable_folder_is_refused() {
    let workspace = Workspace::new();
    // Permissions do not stop root, but nobody can make a folder inside a file.
    fails(
        &mut workspace.tinsmith(&format!("{BUILD} -o seven.npy/out")),
        1,
        &["seven.npy/out", "Not a directory", "-o"],
    );
}

#[test]
fn a_failed_build_leaves_the_old_output_whole() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} -o out")));
    let before = workspace.files("out");

    fails(&mut workspace.tinsmith("build seven.npy --name digits --target rv32imc -o out"), 1, &["seven.npy"]);
    fails(&mut workspace.tinsmith("build digits.tflite --target rv32imc -o out --ram-limit 1"), 1, &["RAM"]);
    fs::create_dir(workspace.path("out/digits.s")).unwrap();
    fails(&mut workspace.tinsmith("build digits.tflite --target rv32imc -o out --emit asm"), 1, &["out/digits.s"]);
    fs::remove_dir(workspace.path("out/digits.s")).unwrap();
    assert!(workspace.files("out") == before);
}

#[test]
fn wrong_usage_exits_with_2() {
    let workspace = Workspace::new();
    for (arguments, phrase) in [
        ("", "Usage"),
        ("bild", "build"),
        ("build digits.tflite", "--target"),
        ("verify digits.tflite", "--board"),
        (&format!("{BUILD} --fast"), "--fast"),
        (&format!("{BUILD} --optimize size"), "speed, ram, flash"),
        (&format!("{BUILD} --emit graph,ir"), "llvm-ir"),
        (&format!("{BUILD} --ram-limit lots"), "28K"),
        (&format!("{BUILD} --name my-model"), "`my_model`"),
        (&format!("{BUILD} --name ../up"), "cannot name a library"),
    ] {
        fails(&mut workspace.tinsmith(arguments), 2, &[phrase]);
    }
}
