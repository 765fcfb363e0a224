//! What the command writes for an image, and what it refuses.

use std::fs;

use tinsmith::{Optimize, Target, internal};

use super::as_image;
use crate::support::{Workspace, fails, succeeds};

const BUILD: &str = "build digits.tflite --target cortex-m4f";

fn names(workspace: &Workspace, folder: &str) -> Vec<String> {
    workspace.files(folder).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn asking_for_an_image_changes_no_other_file() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} -o plain")));
    let summary = succeeds(&mut workspace.tinsmith(&format!("{BUILD} --package image -o first")));
    assert!(summary.contains("bytes in image/digits.tin"), "{summary}");
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --package image -o second")));
    assert!(workspace.files("first/image") == workspace.files("second/image"));
    fs::remove_dir_all(workspace.path("first/image")).unwrap();
    assert!(workspace.bundle("first") == workspace.bundle("plain"));
}

#[test]
fn a_projects_images_share_one_header_until_the_last_goes() {
    let workspace = Workspace::new();
    let build = |a: &str, b: &str| {
        let model = |name, package| format!("[models.{name}]\npath = 'digits.tflite'\npackage = [{package}]\n");
        workspace.write("tinsmith.toml", format!("target = 'rv32imc'\n{}{}", model("a", a), model("b", b)));
        succeeds(&mut workspace.tinsmith("build"));
    };
    build("'image'", "'image'");
    assert_eq!(names(&workspace, "build/rv32imc/image"), ["a.tin", "b.tin", "tinsmith_image.h"]);
    build("", "'image'");
    assert_eq!(names(&workspace, "build/rv32imc/image"), ["b.tin", "tinsmith_image.h"]);
    build("", "");
    assert!(!workspace.path("build/rv32imc/image").exists());
}

#[test]
fn without_stamps_an_image_is_told_from_the_users_file() {
    let workspace = Workspace::new();
    let build = |flags: &str| {
        for name in ["a", "b"] {
            let _ = fs::remove_file(workspace.path(&format!("out/.{name}.stamp")));
        }
        workspace.tinsmith(&format!("{BUILD} -o out {flags}"))
    };
    for flags in ["--name a --package image", "--name b --package image", "--name b --package image --optimize flash"] {
        succeeds(&mut build(flags));
    }
    succeeds(&mut build("--name a"));
    assert_eq!(names(&workspace, "out/image"), ["b.tin", "tinsmith_image.h"]);

    let signed = [fs::read(workspace.path("out/image/b.tin")).unwrap(), b"a signature".to_vec()].concat();
    workspace.write("out/image/b.tin", &signed);
    succeeds(&mut build("--name b --package image"));
    assert!(fs::read(workspace.path("out/image/b.tin.edited-1")).unwrap() == signed);

    workspace.write("out/image/a.tin", "mine");
    fails(&mut build("--name a --package image"), 1, &["will not replace", "a.tin"]);
}

#[test]
fn the_limits_hold_for_the_whole_file() {
    let workspace = Workspace::new();
    let size = |limit: usize| {
        succeeds(&mut workspace.tinsmith(&format!("{BUILD} --package image --flash-limit {limit} -o .")));
        fs::read(workspace.path("image/digits.tin")).unwrap().len()
    };
    let fastest = size(1 << 20);
    assert!(size(fastest - 1) < fastest);

    let least = |flags: &str, phrases: &[&str]| -> usize {
        let message = fails(&mut workspace.tinsmith(&format!("{BUILD} {flags}")), 1, phrases);
        message.split("at least ").nth(1).and_then(|rest| rest.split(' ').next()?.parse().ok()).expect(&message)
    };
    let of_library = least("--flash-limit 1", &[]);
    let of_image = least(&format!("--flash-limit {of_library} --package image"), &["as an image"]);
    assert_eq!(size(of_image), of_image);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let workspace = Workspace::new();
    workspace.write(
        "dinx.toml",
        "triple = 'riscv32-unknown-none-elf'\ncpu = 'generic-rv32'\nabi = 'ilp32'\nfeatures = ['+zfinx']",
    );
    for (flags, reason) in [
        ("--target host", "only for a Cortex-M or a 32-bit RISC-V"),
        ("--target cortex-a53", "`cortex-a53`"),
        ("--target armv7-linux", "`armv7-linux`"),
        ("--target rv64gc", "`rv64gc`"),
        ("--target ./dinx.toml", "the Zfinx extension"),
        ("--target cortex-m4f --instrument", "--instrument"),
        ("--target cortex-m4f --cores 2", "--cores"),
        ("--target cortex-m4f --add-object own.o", "--add-object"),
    ] {
        let mut command = workspace.tinsmith(&format!("build digits.tflite --package image -o out {flags}"));
        fails(&mut command, 1, &["the package `image`", reason]);
    }
    assert!(!workspace.path("out").exists());

    let graph = "version 1 graph (%0: i8[4]) { %1: i8[4] = external(%0) \"negate\" options [] return (%1) }";
    let (model, target) = (internal::model_from_graph(graph.parse().unwrap()), Target::find("rv32imc").unwrap());
    let error = tinsmith::compile(&model, &target, &as_image(Optimize::Speed)).unwrap_err().to_string();
    assert!(error.contains("`negate`"), "{error}");
}
