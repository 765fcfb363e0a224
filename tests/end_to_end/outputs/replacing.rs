//! A full disk, builds at once, and what a killed one leaves. The bundle crate's own tests stop a build at each step.

use std::fs;
use std::process::{Command, Stdio};

use super::{ALL_FORMS, tree};
use crate::support::{Workspace, fails, fixture, succeeds};
use crate::unix::symlink;

/// The command can write no file of more than so many blocks of 512 bytes.
fn on_a_full_disk(workspace: &Workspace, blocks: usize, arguments: &str) -> Command {
    let mut command = workspace.command("sh");
    let script = format!(r#"ulimit -f {blocks} && exec "$0" {arguments}"#);
    command.args(["-c", &script, env!("CARGO_BIN_EXE_tinsmith")]);
    command
}

fn two_models() -> Workspace {
    let workspace = Workspace::new();
    fs::copy(fixture("add"), workspace.path("add.tflite")).unwrap();
    fs::copy(fixture("op_neg"), workspace.path("neg.tflite")).unwrap();
    workspace
}

#[test]
fn a_full_disk_changes_nothing() {
    let workspace = two_models();
    let build = "build --name n --target rv32imc -o out";
    workspace.write("tinsmith.toml", "target = 'rv32imc'\nmodels.n.path = 'add.tflite'");
    for arguments in [&format!("{build} add.tflite"), "build", "report add.tflite --target rv32imc -o n.html"] {
        succeeds(&mut workspace.tinsmith(arguments));
    }
    let before = tree(&workspace.path("."));
    for (blocks, arguments) in [
        (0, &*format!("{build} neg.tflite")),
        (4, &format!("{build} neg.tflite {ALL_FORMS}")),
        (4, "build --weights external --package rust"),
        (1, "report neg.tflite --target rv32imc -o n.html"),
        (0, "init --config new.toml"),
    ] {
        fails(&mut on_a_full_disk(&workspace, blocks, arguments), 1, &["cannot write", "File too large"]);
        assert!(tree(&workspace.path(".")) == before, "{arguments}");
    }
}

#[test]
fn builds_at_once_leave_one_of_them_whole() {
    let workspace = two_models();
    let build = |model| workspace.tinsmith(&format!("build {model}.tflite --name n --target rv32imc {ALL_FORMS}"));
    let alone = ["add", "neg"].map(|model| {
        succeeds(&mut build(model));
        tree(&workspace.path("build"))
    });
    for mut child in ["add", "neg", "add", "neg"].map(|model| build(model).stdout(Stdio::null()).spawn().unwrap()) {
        assert!(child.wait().unwrap().success());
    }
    assert!(alone.contains(&tree(&workspace.path("build"))));
}

#[test]
fn make_and_a_project_repair_what_a_kill_leaves() {
    for recipe in ["build add.tflite --name n --target rv32imc", "build"] {
        let workspace = two_models();
        workspace.write("tinsmith.toml", "target = 'rv32imc'\nmodels.n.path = 'add.tflite'");
        let program = env!("CARGO_BIN_EXE_tinsmith");
        workspace.write("Makefile", format!("build/rv32imc/libn.a:\n\t'{program}' {recipe}\n-include build/*/n.d\n"));
        succeeds(&mut workspace.command("make"));
        let (folder, whole) = (workspace.path("build/rv32imc"), tree(&workspace.path("build")));

        for (number, name) in ["libn.a", "n.h"].iter().enumerate() {
            fs::rename(folder.join(name), folder.join(format!(".tinsmith-staged-1-{number}"))).unwrap();
        }
        fs::write(folder.join(".tinsmith-lock"), "").unwrap();
        succeeds(&mut workspace.command("make"));
        assert!(tree(&workspace.path("build")) == whole, "{recipe}");
    }
}

#[test]
fn a_named_file_is_written_through_a_link_or_to_a_pipe() {
    let workspace = two_models();
    workspace.write("real.html", "");
    symlink("real.html", workspace.path("link.html")).unwrap();
    symlink("/dev/stdout", workspace.path("pipe.html")).unwrap();
    let report = |page| succeeds(&mut workspace.tinsmith(&format!("report add.tflite --target rv32imc -o {page}")));
    report("link.html");
    assert!(workspace.path("link.html").is_symlink() && workspace.text("real.html").starts_with("<!DOCTYPE"));
    symlink("later.html", workspace.path("early.html")).unwrap();
    report("early.html");
    assert!(workspace.path("early.html").is_symlink() && workspace.text("later.html") == workspace.text("real.html"));
    symlink("/dev/null", workspace.path("null.html")).unwrap();
    report("null.html");
    assert!(report("pipe.html").starts_with(&workspace.text("real.html")));

    workspace.write("log", "earlier\n");
    let log = fs::File::options().append(true).open(workspace.path("log")).unwrap();
    succeeds(workspace.tinsmith("report add.tflite --target rv32imc -o pipe.html").stdout(log));
    assert!(workspace.text("log").starts_with(&format!("earlier\n{}", workspace.text("real.html"))));
}
