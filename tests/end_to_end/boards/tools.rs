//! The programs that a board needs, with scripts in their place: missing, failing and hanging.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Workspace, fails, succeeds};
use crate::unix;

fn script(workspace: &Workspace, name: &str, body: &str) {
    // Another process writes the script, so that no other test's child holds it open when it is run.
    let mut write = workspace.command("sh");
    succeeds(write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#, name, body]));
    unix::make_executable(&workspace.path(name));
}

/// Puts the workspace's scripts before the real tools.
fn with_scripts(workspace: &Workspace, arguments: &str) -> Command {
    let mut command = workspace.tinsmith(arguments);
    command.env("PATH", path_with_scripts(workspace));
    command
}

fn path_with_scripts(workspace: &Workspace) -> String {
    format!("{}:{}", workspace.path(".").display(), std::env::var("PATH").unwrap())
}

/// Whether the process whose number is in the file `pid` has ended.
fn has_ended(workspace: &Workspace) -> bool {
    unix::has_ended(workspace.text("pid").trim())
}

#[test]
fn flashing_calls_probe_rs() {
    let workspace = Workspace::new();
    let flash = |board: &str| with_scripts(&workspace, &format!("firmware digits.tflite --flash --board {board}"));
    script(&workspace, "probe-rs", r#"test -s "$4" && echo "probe-rs $*""#);
    let printed = succeeds(&mut flash("pico"));
    assert!(printed.ends_with("in build/pico\nprobe-rs run --chip RP2040 ./build/pico/digits.elf\n"), "{printed}");
    fails(&mut flash("mps2-an386"), 1, &["cannot be flashed", "nrf52840-dk"]);

    script(&workspace, "probe-rs", "echo 'no probe was found' >&2; exit 1");
    fails(flash("pico").stdout(Stdio::null()), 1, &["no probe was found", "`probe-rs` failed", "ALLOW_ERASE_ALL"]);

    // Now the compiler alone is on the path.
    fs::remove_file(workspace.path("probe-rs")).unwrap();
    script(&workspace, "arm-none-eabi-gcc", r#"PATH=$FULL_PATH exec arm-none-eabi-gcc "$@""#);
    let mut bare = flash("pico");
    bare.env("PATH", workspace.path(".")).env("FULL_PATH", std::env::var_os("PATH").unwrap());
    fails(bare.stdout(Stdio::null()), 1, &["cargo install --locked probe-rs-tools"]);
}

fn eventually(what: &str, condition: impl Fn() -> bool) {
    let holds = (0..3000).any(|_| {
        sleep(Duration::from_millis(20));
        condition()
    });
    assert!(holds, "{what}");
}

#[test]
fn a_hang_leaves_no_process_behind() {
    let workspace = Workspace::new();
    let pid_file = workspace.path("pid");
    script(
        &workspace,
        "qemu-system-arm",
        r#"sleep 600 & echo $! > "$PID_FILE.new"; mv "$PID_FILE.new" "$PID_FILE"; wait"#,
    );
    let run = |flags: &str| {
        let mut run =
            with_scripts(&workspace, &format!("run digits.tflite --board microbit --input seven.npy {flags}"));
        run.env("PID_FILE", &pid_file).env("TMPDIR", workspace.path("."));
        run
    };
    let is_gone = || has_ended(&workspace);

    fails(&mut run("--time-limit 2"), 1, &["stopped at the time limit of 2 s", "--time-limit"]);
    eventually("the emulator's child ends at the time limit", is_gone);

    fs::remove_file(&pid_file).unwrap();
    let mut tinsmith = run("").spawn().unwrap();
    eventually("the emulator starts", || pid_file.exists());
    tinsmith.kill().unwrap();
    tinsmith.wait().unwrap();
    eventually("the emulator's child ends when the command is killed", is_gone);
}

#[test]
fn a_missing_tool_is_named_with_its_package() {
    let workspace = Workspace::new();
    let mut run = workspace.tinsmith("run digits.tflite --board mps2-an386 --input seven.npy");
    run.env("PATH", workspace.path("."));
    fails(&mut run, 1, &["`arm-none-eabi-gcc`", "sudo apt-get install gcc-arm-none-eabi"]);

    // Now the compiler alone is on the path.
    script(&workspace, "arm-none-eabi-gcc", r#"PATH=$FULL_PATH exec arm-none-eabi-gcc "$@""#);
    run.env("FULL_PATH", std::env::var_os("PATH").unwrap());
    fails(&mut run, 1, &["`qemu-system-arm`", "sudo apt-get install qemu-system-arm"]);
}

#[test]
fn a_signal_leaves_no_file_and_no_process_behind() {
    for (tool, command, signal, number) in [
        ("qemu-system-arm", "run digits.tflite --input seven.npy", "TERM", 15),
        ("qemu-system-arm", "verify digits.tflite", "KILL", 9),
        ("arm-none-eabi-gcc", "firmware digits.tflite --input seven.npy", "HUP", 1),
        ("arm-none-eabi-gcc", "profile digits.tflite", "INT", 2),
    ] {
        let workspace = Workspace::new();
        fs::create_dir(workspace.path("tmp")).unwrap();
        // A compiler has temporary files of its own.
        let own_file = if tool.ends_with("gcc") { "mktemp" } else { ":" };
        script(&workspace, tool, &format!(r#"{own_file}; echo $$ > "$PID.new"; mv "$PID.new" "$PID"; exec sleep 600"#));
        // Whatever runs the tests may ignore a signal, and the command would then do so too.
        let mut tinsmith = workspace.command("env");
        tinsmith.args(["--default-signal", env!("CARGO_BIN_EXE_tinsmith")]).args(command.split(' '));
        tinsmith.args(["--board", "microbit"]).env("PATH", path_with_scripts(&workspace));
        let mut tinsmith =
            tinsmith.env("PID", workspace.path("pid")).env("TMPDIR", workspace.path("tmp")).spawn().unwrap();
        eventually("the tool starts", || workspace.path("pid").exists());

        let is_empty = || fs::read_dir(workspace.path("tmp")).unwrap().next().is_none();
        assert!(!is_empty());
        succeeds(workspace.command("sh").args(["-c", &format!("kill -s {signal} {}", tinsmith.id())]));
        assert_eq!(unix::fatal_signal(tinsmith.wait().unwrap()), Some(number));
        assert!(signal == "KILL" || is_empty(), "{signal}");
        eventually("the folder goes, and the tool ends", || is_empty() && has_ended(&workspace));
    }
}

#[test]
fn a_profile_shows_instructions_and_says_why_if_a_tool_cannot_give_cycles() {
    let workspace = Workspace::new();
    let refuses_plugins = r#"case "$*" in *-plugin*) echo "-plugin: invalid option" >&2; exit 1;; esac"#;
    script(&workspace, "qemu-system-arm", &format!(r#"{refuses_plugins}; PATH=$FULL_PATH exec qemu-system-arm "$@""#));
    for tool in ["arm-none-eabi-gcc", "clang-22", "qemu-system-aarch64"] {
        script(&workspace, tool, &format!(r#"PATH=$FULL_PATH exec {tool} "$@""#));
    }
    for (board, reason) in [
        ("mps2-an386", "this QEMU does not load the plugin that records the code (-plugin: invalid option)"),
        ("virt-cortex-a53", "`llvm-mca-22` is not installed; on Debian or Ubuntu, run: sudo apt-get install llvm-22"),
    ] {
        let mut profile = workspace.tinsmith(&format!("profile digits.tflite --board {board}"));
        let text =
            succeeds(profile.env("PATH", workspace.path(".")).env("FULL_PATH", std::env::var_os("PATH").unwrap()));
        assert!(text.contains("instructions   share") && text.contains(&format!("because {reason}.")), "{text}");
    }
}
