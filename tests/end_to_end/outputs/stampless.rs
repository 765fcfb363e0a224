//! After a copy or a checkout there is no stamp, and the files' times tell nothing. No edit is lost even then.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::{ALL_FORMS, float_model, forget_stamps, tree, warnings};
use crate::support::{Workspace, fixture, succeeds};

/// Forgets the stamps, and gives the files the times that a build would.
fn check_out(workspace: &Workspace) {
    forget_stamps(&workspace.path("out"));
    for path in tree(&workspace.path("out")).into_keys() {
        let place = ["m.d", "", "m.cmake", "m.json", "libm.a"].iter().position(|name| path.as_os_str() == *name);
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(place.unwrap_or(1) as u64);
        File::open(workspace.path("out").join(path)).unwrap().set_modified(time).unwrap();
    }
}

fn choose_model(workspace: &Workspace, name: &str) {
    fs::copy(fixture(name), workspace.path("m.tflite")).unwrap();
}

/// Runs the command on another model. It must keep these files and no others. Gives its warnings.
#[track_caller]
fn assert_keeps(workspace: &Workspace, command: &str, files: &[&str]) -> String {
    let read = |file: &str| fs::read(workspace.path("out").join(file)).unwrap();
    let before = Vec::from_iter(files.iter().map(|file| read(file)));
    check_out(workspace);
    choose_model(workspace, "op_neg");
    let said = warnings(workspace, command);
    assert_eq!(said.matches(".edited-").count(), files.len(), "{said}");
    for (file, before) in files.iter().zip(before) {
        let copy = format!("{file}.edited-1");
        assert!(said.contains(&copy) && read(&copy) == before && read(file) != before, "{file}");
    }
    said
}

#[test]
fn each_kind_of_edited_output_is_kept() {
    let build = format!("build m.tflite --target rv32imc {ALL_FORMS} -o out");
    let cases: [(&str, &[&str]); 7] = [
        (&build, &["m.h", "m.json", "m.cmake", "m.s", "rust/m/src/lib.rs", "platformio/m/library.json"]),
        ("firmware m.tflite --board host -g -o out", &["m.elf", "m.loops"]),
        ("profile m.tflite --board mps2-an386 --trace out/t.json", &["t.json"]),
        ("report m.tflite --target rv32imc -o out/m.html", &["m.html"]),
        ("run digits.tflite --input seven.npy --dump-layers out", &["layers.json"]),
        ("run digits.tflite --input seven.npy --dump-layers out", &["000_node_0_CONV_2D.npy"]),
        ("build", &["rv32imc/app.h"]),
    ];
    for (command, files) in cases {
        let workspace = float_model();
        workspace.write("tinsmith.toml", "name = 'app'\ntarget = 'rv32imc'\nout = 'out'\nmodels.p.path = 'm.tflite'");
        fs::create_dir(workspace.path("out")).unwrap();
        choose_model(&workspace, "add");
        succeeds(&mut workspace.tinsmith(command));
        for path in files.iter().map(|file| workspace.path("out").join(file)) {
            // The size stays the same.
            let mut contents = fs::read(&path).unwrap();
            let last = contents.last_mut().unwrap();
            *last = if *last == b' ' { b'\t' } else { b' ' };
            fs::write(path, contents).unwrap();
        }
        assert_eq!(assert_keeps(&workspace, command, files).lines().count(), files.len());
    }
}

#[test]
fn a_library_with_one_more_member_is_kept() {
    let (workspace, build) = (Workspace::new(), "build m.tflite --target host --package rust -o out");
    choose_model(&workspace, "add");
    succeeds(&mut workspace.tinsmith(build));
    workspace.write("mine.c", "int mine;");
    succeeds(workspace.command("sh").args(["-c", "cc -c mine.c && ar r out/libm.a mine.o"]));
    assert_eq!(assert_keeps(&workspace, build, &["libm.a"]).lines().count(), 1);
}

/// Version 0.1.0 wrote no digests, so only a file that equals its replacement is known to hold no edit.
#[test]
fn outputs_with_no_digests_are_kept_once() {
    let (workspace, build) = (Workspace::new(), "build m.tflite --target rv32imc -o out");
    choose_model(&workspace, "add");
    succeeds(&mut workspace.tinsmith(build));
    let manifest = workspace.text("out/m.json");
    workspace.write("out/m.json", manifest.split_once(",\n  \"digests\"").unwrap().0.to_owned() + "\n}\n");
    let said = assert_keeps(&workspace, build, &["libm.a", "m.h", "m.json"]);
    assert!(said.lines().count() == 1 && said.contains("3 files in out") && said.contains("0.1.0"), "{said}");
    check_out(&workspace);
    choose_model(&workspace, "add");
    assert_eq!(warnings(&workspace, build), "");
}
