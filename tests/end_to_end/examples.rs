//! The example firmwares, each built as its own comments say, in a copy of the tree, and run on QEMU.

use std::env;
use std::path::Path;
use std::process::Command;

use tinsmith::internal;
use tinsmith_graph::Tensor;
use tinsmith_reference::Interpreter;

use crate::support::{Workspace, digits, repository, succeeds};

struct Example {
    workspace: Workspace,
    folder: String,
}

impl Example {
    fn new(name: &str) -> Self {
        let workspace = Workspace::new();
        let mut pack = workspace.command("tar");
        pack.args(["--create", "--file=tree.tar", "--exclude=build", "--exclude=target", "--directory"]);
        succeeds(pack.arg(repository()).args(["examples", "boards/shared"]));
        succeeds(workspace.command("tar").args(["--extract", "--file=tree.tar"]));
        Self { workspace, folder: format!("examples/{name}") }
    }

    /// Makes a command with our `tinsmith` on the path, and a time limit in case the firmware hangs.
    fn command(&self, line: &str) -> Command {
        let ours = Path::new(env!("CARGO_BIN_EXE_tinsmith")).parent().unwrap();
        let mut command = Command::new("timeout");
        command.arg("300").args(line.split(' ')).current_dir(self.workspace.path(&self.folder));
        command.env("PATH", format!("{}:{}", ours.display(), env::var("PATH").unwrap()));
        command
    }
}

/// The scores that the firmware prints must be the interpreter's for the picture that it prints.
#[track_caller]
fn reads_a_seven(command: &mut Command) {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{command:?}: {printed}");

    let rows = printed.lines().filter(|line| line.chars().all(|mark| ".#".contains(mark)));
    let pixels = rows.flat_map(str::chars).map(|mark| if mark == '#' { i8::MAX } else { i8::MIN }.cast_unsigned());
    let model = digits();
    let graph = internal::graph(&model);
    let picture = Tensor { ty: graph[graph.body.inputs[0]].ty.clone(), data: pixels.collect::<Vec<_>>().into() };
    let scores: Vec<_> = Interpreter::new(graph).run(&[picture]).unwrap()[0].integers().collect();
    assert!(printed.contains(&format!("scores: {scores:?}\ndigit: 7\n")), "no {scores:?} in: {printed}");
}

#[test]
fn make() {
    let example = Example::new("make");
    reads_a_seven(&mut example.command("make run"));
    succeeds(&mut example.command("make --question"));
    assert!(succeeds(&mut example.command("make --dry-run --what-if=../digits/digits.tflite")).contains("--target"));
}

#[test]
fn cmake() {
    let example = Example::new("cmake");
    succeeds(&mut example.command("cmake -B build --toolchain cortex-m4f.cmake"));
    reads_a_seven(&mut example.command("cmake --build build --target run"));

    succeeds(&mut example.command("touch ../digits/digits.tflite"));
    let rebuilt = succeeds(&mut example.command("cmake --build build"));
    assert!(rebuilt.contains("digits for cortex-m4f") && rebuilt.contains("Linking"), "{rebuilt}");
    assert!(!succeeds(&mut example.command("cmake --build build")).contains("digits for cortex-m4f"));
}

#[test]
fn training() {
    let output = Example::new("training").command("make run").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let losses: Vec<f32> = printed.lines().filter_map(|line| line.strip_prefix("loss: ")?.parse().ok()).collect();
    assert!(output.status.success() && losses.len() == 8, "{printed}");
    assert!(losses[7] < losses[3] && losses[3] < losses[0] && losses[7] < losses[0] / 2.0, "{losses:?}");
}

#[test]
fn rust() {
    let example = Example::new("rust");
    succeeds(
        &mut example.command("tinsmith build ../digits/digits.tflite --target cortex-m4f --package rust -o build"),
    );
    let cargo = |line: &str| {
        let mut command = example.command(&format!("cargo --offline {line}"));
        command.env_remove("RUSTFLAGS").env_remove("CARGO_TARGET_DIR");
        // `scripts/setup` makes this sysroot where the toolchain lacks the target.
        let sysroot = repository().join("target/rust-sysroot");
        if sysroot.exists() {
            let flags = serde_json::json!(["--sysroot", sysroot]);
            command.arg(format!("--config=target.thumbv7em-none-eabihf.rustflags={flags}"));
        }
        command
    };
    reads_a_seven(&mut cargo("run"));
    let lints = cargo("clippy --workspace").output().unwrap();
    let lints = String::from_utf8(lints.stderr).unwrap();
    assert!(lints.contains("Finished") && !lints.contains("warning"), "{lints}");
}

/// What the firmware of an example prints under `make run`, which must succeed.
fn printed_by(name: &str) -> String {
    let output = Example::new(name).command("make --silent run").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{printed}");
    printed
}

#[test]
fn wake_word() {
    // The training script reports where the word ends in the recording.
    const ENDS_MS: [u32; 2] = [1374, 2974];
    let printed = printed_by("wake-word");
    let time = |line: &str| line.strip_prefix("heard \"tinsmith\" at ")?.strip_suffix(" ms")?.parse::<u32>().ok();
    let times = Vec::from_iter(printed.lines().filter_map(time));
    assert_eq!(times.len(), ENDS_MS.len(), "{printed}");
    assert!(times.iter().zip(ENDS_MS).all(|(time, end)| time.abs_diff(end) < 200), "{printed}");
}

#[test]
fn camera() {
    let printed = printed_by("camera");
    let (before, after) = printed.split_once("installed three_shapes\n").expect(&printed);
    assert!(before.contains("refused a damaged image\n"), "{printed}");
    for shape in ["disc", "square", "cross"] {
        let count = |text: &str, end: &str| text.matches(&format!("shown a {shape}, {end}")).count();
        let right = count(after, &format!("three_shapes sees a {shape}"));
        assert!(right > 0 && right == count(after, ""), "{printed}");
        let known = if shape == "cross" { 0 } else { count(before, "") };
        assert_eq!(count(before, &format!("two_shapes sees a {shape}")), known, "{printed}");
    }
    let longest = after.split("control loop was ").nth(1).and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    assert!(longest.is_some_and(|microseconds| (100..=1500).contains(&microseconds)), "{printed}");
}
