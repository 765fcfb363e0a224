//! `tinsmith init`, and `tinsmith build` with a project file.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::support::{Workspace, fails, fixture_file, json, repository, succeeds};

const PROJECT: &str = r#"targets = ["cortex-m4f", "rv32imc"]

[models.digits]
path = "digits.tflite"
optimize = "ram"

[models.sum]
path = "my models/add one.tflite"
"#;

fn project(text: &str) -> Workspace {
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("my models")).unwrap();
    workspace.write("my models/add one.tflite", fixture_file("add", "model.tflite"));
    workspace.write("tinsmith.toml", text);
    workspace
}

/// Runs a build, and gives `NAME/TARGET` for each bundle that it compiled.
fn compiled(command: &mut Command) -> Vec<String> {
    let report = json(command);
    let fresh = report["bundles"].as_array().unwrap().iter().filter(|bundle| bundle["up_to_date"] == false);
    fresh.map(|bundle| format!("{}/{}", bundle["name"], bundle["target"]["name"]).replace('"', "")).collect()
}

#[test]
fn each_bundle_is_the_one_that_the_flags_make() {
    let workspace = project(PROJECT);
    let output = workspace.tinsmith("build").output().unwrap();
    let progress = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && progress.contains("[4/4] "), "{progress}");
    assert!(progress.contains("digits for rv32imc: built"), "{progress}");

    for target in ["cortex-m4f", "rv32imc"] {
        let folder = format!("build/{target}");
        let from_project = workspace.files(&folder);
        fs::remove_dir_all(workspace.path(&folder)).unwrap();
        succeeds(&mut workspace.tinsmith(&format!("build digits.tflite --optimize ram --target {target}")));
        succeeds(workspace.tinsmith(&format!("build --name sum --target {target}")).arg("my models/add one.tflite"));
        // Only a project's depfile names the project file.
        for file in workspace.files(&folder).iter().filter(|(name, _)| !name.ends_with(".d")) {
            assert!(from_project.contains(file), "{}", file.0);
        }
    }
}

#[test]
fn contents_decide_what_is_up_to_date() {
    let chip = fs::read_to_string(repository().join("targets/cortex-m3.toml")).unwrap();
    let text = "target = 'chip.toml'\n[models.a]\npath = 'a.tflite'\n[models.b]\npath = 'b.tflite'\n";
    let workspace = project(text);
    workspace.write("chip.toml", &chip);
    workspace.write("a.tflite", fixture_file("add", "model.tflite"));
    workspace.write("b.tflite", fixture_file("add", "model.tflite"));
    let build = || compiled(&mut workspace.tinsmith("build"));
    let time = |name| fs::metadata(workspace.path(name)).unwrap().modified().unwrap();
    let set_time = |name, time| fs::File::open(workspace.path(name)).unwrap().set_modified(time).unwrap();
    assert_eq!(build(), ["a/chip", "b/chip"]);

    let written = ["build/chip/liba.a", "build/chip/tinsmith_models.h"].map(time);
    set_time("a.tflite", SystemTime::now() + Duration::from_secs(3600));
    workspace.write("tinsmith.toml", format!("# The same in other words.\noptimize = 'speed'\n{text}"));
    assert_eq!(build(), [""; 0]);
    assert_eq!(compiled(workspace.tinsmith("build --config").arg(workspace.path("tinsmith.toml"))), [""; 0]);
    assert_eq!(["build/chip/liba.a", "build/chip/tinsmith_models.h"].map(time), written);

    workspace.write("a.tflite", fixture_file("reshape", "model.tflite"));
    set_time("a.tflite", SystemTime::UNIX_EPOCH);
    assert_eq!(build(), ["a/chip"]);
    workspace.write("tinsmith.toml", format!("{text}emit = ['graph']\n"));
    assert_eq!(build(), ["b/chip"]);
    workspace.write("build/chip/a.h", workspace.text("build/chip/a.h") + "/* edited */");
    assert_eq!(build(), ["a/chip"]);
    fs::remove_file(workspace.path("build/chip/b.graph")).unwrap();
    assert_eq!(build(), ["b/chip"]);
    workspace.write("build/chip/.a.stamp", "{");
    assert_eq!(build(), ["a/chip"]);
    workspace.write("chip.toml", fs::read(repository().join("targets/cortex-m4f.toml")).unwrap());
    assert_eq!(build(), ["a/chip", "b/chip"]);

    // Another build of the same version. It is copied by a child, as an open handle here could make it unrunnable.
    let copy = workspace.path("other");
    let append = r#"cp "$0" "$1" && echo >> "$1""#;
    succeeds(workspace.command("sh").args(["-c", append, env!("CARGO_BIN_EXE_tinsmith")]).arg(&copy));
    assert_eq!(compiled(workspace.command(copy).arg("build")), ["a/chip", "b/chip"]);
}

#[test]
fn the_models_run_in_one_shared_arena() {
    let workspace = project(&format!("name = 'app'\n{PROJECT}"));
    let built = json(&mut workspace.tinsmith("build --target host"));
    let arenas = built["bundles"].as_array().unwrap().iter().map(|bundle| bundle["ram"]["arena"].as_u64().unwrap());
    let greatest = arenas.max().unwrap();
    assert_eq!(built["headers"][0]["path"], "build/host/app.h");
    assert_eq!(built["headers"][0]["arena"], greatest);

    workspace.write(
        "main.c",
        r#"#include <stdio.h>
        #include "app.h"
        static uint8_t arena[APP_ARENA_SIZE] __attribute__((aligned(APP_ARENA_ALIGN)));
        int main(void) {
            printf("%d %d", APP_MODEL_COUNT, APP_ARENA_SIZE);
            return digits_run(arena, NULL) || sum_run(arena, NULL);
        }"#,
    );
    let compile = |language: &str| {
        let mut command = workspace.command("gcc");
        command.args(["-x", language]).args("main.c -Wall -Werror -Ibuild/host -Lbuild/host -ldigits -lsum".split(' '));
        command
    };
    for language in ["c", "c++"] {
        succeeds(&mut compile(language));
        assert_eq!(succeeds(&mut workspace.command(workspace.path("a.out"))), format!("2 {greatest}"));
    }

    let header = workspace.text("build/host/app.h");
    workspace.write("build/host/app.h", header.replace(&format!("SIZE {greatest}"), "SIZE 4"));
    fails(&mut compile("c"), 1, &["run tinsmith build"]);
}

#[test]
fn keys_are_inherited_and_overridden() {
    let workspace = project(
        r#"format = 1
        targets = ["cortex-m3", "rv32imc"]
        emit = ["graph"]
        out = "out put"
        [models]
        a = { path = "my models/add one.tflite", board = "mps2-an386", ram-limit = 0x4000 }
        b = { path = "my models/add one.tflite", targets = ["rv32imc"], emit = [], out = "other", name = "c" }
        "#,
    );
    assert_eq!(compiled(&mut workspace.tinsmith("build -j 1")), ["a/cortex-m4f", "c/rv32imc"]);
    assert!(workspace.path("out put/cortex-m4f/a.graph").exists() && workspace.path("other/rv32imc/libc.a").exists());
    assert!(!workspace.path("other/rv32imc/c.graph").exists());

    assert_eq!(compiled(&mut workspace.tinsmith("build --target host -o typed --emit asm")), ["a/host", "c/host"]);
    assert!(workspace.path("typed/host/c.s").exists() && !workspace.path("typed/host/a.graph").exists());
}

#[test]
fn every_flag_of_a_bundle_is_a_key() {
    let workspace = project("nonsense = 1");
    let message = fails(&mut workspace.tinsmith("build"), 1, &[]);
    let keys: Vec<_> = message.trim_end().split_once("the keys here are ").unwrap().1.split(", ").collect();
    let help = succeeds(&mut workspace.tinsmith("build -h"));
    let flags = help.lines().filter_map(|line| line.get(6..)?.strip_prefix("--")?.split([' ', '[']).next());
    assert_eq!(flags.filter(|flag| !keys.contains(flag)).collect::<Vec<_>>(), ["config", "jobs", "json", "help"]);
}

#[test]
fn paths_are_relative_to_a_file_as_windows_saves_it() {
    let text = "targets = ['../chip.toml']\n\n[models.sum]\npath = \"add one.tflite\" # é\n";
    let workspace = project("not read");
    workspace.write("chip.toml", fs::read(repository().join("targets/cortex-m3.toml")).unwrap());
    let build = |text: String| {
        workspace.write("my models/é.toml", text);
        let mut command = workspace.tinsmith("build --config");
        command.arg("my models/é.toml");
        command
    };
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(compiled(&mut build(text.to_owned())), ["sum/chip"]);
    assert!(workspace.path("my models/build/chip/libsum.a").exists() && !workspace.path("build").exists());
    assert_eq!(compiled(&mut build(windows(text))), [""; 0]);
    fails(&mut build(windows(&format!("{text}optimise = 'ram'"))), 1, &["my models/é.toml:5: unknown key `optimise`"]);
}

#[test]
fn a_users_board_sets_the_limits_and_is_in_the_depfile() {
    let workspace = project("board = 'my models/ours'\npackage = 'rust'\nmodels.a.path = 'digits.tflite'");
    let board = fs::read_to_string(repository().join("boards/mps2-an386/board.toml")).unwrap();
    fs::create_dir(workspace.path("my models/ours")).unwrap();
    workspace.write("my models/ours/board.toml", &board);
    assert_eq!(compiled(&mut workspace.tinsmith("build")), ["a/cortex-m4f"]);
    assert!(workspace.path("build/cortex-m4f/rust/a/Cargo.toml").exists());
    let depfile = workspace.text("build/cortex-m4f/a.d");
    assert!(["digits.tflite", "ours/board.toml", "tinsmith.toml"].iter().all(|file| depfile.contains(file)));

    assert_eq!(compiled(&mut workspace.tinsmith("build")), [""; 0]);
    let tiny = |line| if str::starts_with(line, "ram =") { "ram = { origin = 0x2000_0000, size = 256 }" } else { line };
    workspace.write("my models/ours/board.toml", board.lines().map(tiny).collect::<Vec<_>>().join("\n"));
    fails(&mut workspace.tinsmith("build"), 1, &["ours has room for"]);
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let model = "[models.a]\npath = 'digits.tflite'";
    let head = format!("targets = ['host']\n{model}");
    for (text, phrases) in [
        (format!("{head}\nram_limit = '4K'"), &[":4: unknown key `ram_limit` (the nearest is `ram-limit`)"][..]),
        (format!("tragets = ['host']\n{model}"), &[":1: unknown key `tragets` (the nearest is `targets`)"]),
        ("targets = ['host']\n[model.a]".into(), &[":2: unknown key `model` (the nearest is `models`)"]),
        (format!("{head}\nformat = 1"), &[":4:", "above the first table"]),
        (format!("novelty = 1\nformat = 2\n{head}"), &[":2:", "format 2"]),
        (format!("{head}\noptimize = 'size'"), &[":4: `optimize`", "speed, ram, flash"]),
        (format!("{head}\noptimize = ['ram']"), &[":4: `optimize`", "array"]),
        (format!("{head}\nram-limit = -1"), &[":4: `ram-limit`", "28K"]),
        (format!("{head}\nram-limit = 64K"), &["tinsmith.toml", "line 4"]),
        (format!("targets = [\n'host',\n'cortex-m4ff']\n{model}"), &[":3:", "the nearest is `cortex-m4f`"]),
        (format!("targets = []\n{model}"), &[":1: `targets` is empty"]),
        (format!("targets = ['host', 'host']\n{model}"), &["build/host"]),
        (format!("board = 'host'\n{head}"), &[":2: give only one of"]),
        (format!("{head}\n[models.b]"), &[":4: the model `b` needs", "path"]),
        (format!("{head}\n[models.b]\npath = \"my\\nets\""), &[":5: `path`", "`/`"]),
        (format!("{head}\n[models.A]\npath = 'x'"), &[":4: the name `A` clashes", "tinsmith.toml:2"]),
        (format!("name = 'a'\n{head}"), &["the project's header"]),
        (format!("{head}\n[models.'../b']\npath = 'x'"), &[":4:", "cannot name a library"]),
        ("[[models]]\npath = 'x'".into(), &[":1:", "[models.NAME]"]),
        (model.into(), &[":1: the model `a`: there is no target"]),
        (String::new(), &["has no models"]),
        ("#".repeat(2 << 20), &["over the limit of 1 MiB"]),
    ] {
        let workspace = project(&text);
        fails(&mut workspace.tinsmith("build"), 1, phrases);
        assert!(!workspace.path("build").exists());
    }
}

#[test]
fn one_failure_stops_no_other_model() {
    let workspace = project(
        "target = 'host'
        models.absent.path = 'absent.tflite'
        models.large = { path = 'digits.tflite', ram-limit = 16 }
        models.sum.path = 'my models/add one.tflite'",
    );
    let phrases = ["2 of 3 bundles", "absent for host: cannot read absent.tflite", "large for host: digits.tflite"];
    fails(&mut workspace.tinsmith("build --json"), 1, &phrases);
    assert!(workspace.path("build/host/libsum.a").exists() && !workspace.path("build/host/tinsmith_models.h").exists());
}

#[test]
fn a_build_needs_a_model_or_a_project() {
    let workspace = Workspace::new();
    fails(&mut workspace.tinsmith("build"), 1, &["no tinsmith.toml", "tinsmith init"]);
    fails(&mut workspace.tinsmith("build --config other.toml"), 1, &["cannot read other.toml"]);
    fails(&mut workspace.tinsmith("build --target host"), 2, &["<MODEL>"]);
    fails(&mut workspace.tinsmith("build --config other.toml --name n"), 2, &["--name"]);
    fails(&mut workspace.tinsmith("build digits.tflite --target host --config other.toml"), 2, &["--config"]);
}

#[test]
fn init_writes_a_project_that_builds() {
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("models")).unwrap();
    workspace.write("models/Digits.tflite", fixture_file("add", "model.tflite"));
    workspace.write("models/it's \"new\".tflite", fixture_file("add", "model.tflite"));
    succeeds(&mut workspace.tinsmith("init"));
    let names = ["digits/cortex-m4f", "Digits_2/cortex-m4f", "it_s_new/cortex-m4f"];
    assert_eq!(compiled(&mut workspace.tinsmith("build")), names);

    let first = workspace.text("tinsmith.toml");
    fails(&mut workspace.tinsmith("init --target host"), 1, &["tinsmith.toml already exists"]);
    assert_eq!(workspace.text("tinsmith.toml"), first);

    succeeds(&mut workspace.tinsmith("init digits.tflite --target host,rv32imc --config models/p.toml"));
    assert!(workspace.text("models/p.toml").contains("path = \"../digits.tflite\""));
    assert_eq!(compiled(&mut workspace.tinsmith("build --config models/p.toml")), ["digits/host", "digits/rv32imc"]);

    fails(&mut workspace.tinsmith("init absent.tflite --config q.toml"), 1, &["cannot read absent.tflite"]);
    fails(&mut workspace.tinsmith("init --target z80 --config q.toml"), 1, &["unknown target `z80`"]);
    assert!(!workspace.path("q.toml").exists());
}

#[test]
fn a_model_that_is_named_is_run_with_its_settings() {
    let workspace = project(&PROJECT.replace("\"ram\"", "\"flash\""));
    let shipped = json(&mut workspace.tinsmith("build --target cortex-m4f"))["bundles"][0]["flash"].clone();
    let flash = |arguments: &str| json(&mut workspace.tinsmith(arguments))["bundle"]["flash"].clone();
    assert_eq!(flash("firmware digits --board mps2-an386"), shipped);
    assert_ne!(flash("firmware digits --board mps2-an386 --optimize speed"), shipped);
    assert!(succeeds(&mut workspace.tinsmith("verify digits --board mps2-an386")).contains("passed"));

    let by_path = workspace.tinsmith("verify digits.tflite --board mps2-an386").output().unwrap();
    assert!(String::from_utf8(by_path.stderr).unwrap().contains("other settings; give `digits`"));
    fails(&mut workspace.tinsmith("verify digit --board mps2-an386"), 1, &["neither a file nor", "digits, sum"]);
    fails(&mut workspace.tinsmith("verify digits --board cortex-m4f"), 1, &["`mps2-an386`"]);
}

#[test]
fn files_that_are_no_longer_asked_for_go_unless_they_were_edited() {
    let workspace = project(PROJECT);
    succeeds(&mut workspace.tinsmith("build --target cortex-m4f --emit graph,loops"));
    workspace.write("build/cortex-m4f/digits.loops", "notes");
    succeeds(&mut workspace.tinsmith("build --target cortex-m4f"));
    assert!(!workspace.path("build/cortex-m4f/digits.graph").exists());
    assert_eq!(workspace.text("build/cortex-m4f/digits.loops"), "notes");
}

#[test]
fn init_takes_another_format_where_there_is_no_tflite_file() {
    let workspace = Workspace::new();
    workspace.write("net.onnx", "");
    assert!(!succeeds(&mut workspace.tinsmith("init --config first.toml")).contains("net"));
    std::fs::remove_file(workspace.path("digits.tflite")).unwrap();
    succeeds(&mut workspace.tinsmith("init"));
    assert!(workspace.text("tinsmith.toml").contains("path = \"net.onnx\""));
}
