//! Boards as users meet them: their limits, their images, flashing, and a folder of one's own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use tinsmith::{Options, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::Tensor;
use tinsmith_reference::Interpreter;

use crate::support::{Workspace, fails, repository, succeeds};

const FIRMWARE: &str = "firmware digits.tflite --input seven.npy -o . --board";

/// What the standalone image prints, on a machine that QEMU has.
fn boot(workspace: &Workspace, machine: &str, load: &str) -> String {
    let mut qemu = workspace.command("timeout");
    qemu.args(["60", "qemu-system-arm", "-nographic", "-machine", machine, "-device", &format!("loader,{load}")]);
    let output = qemu.arg("-semihosting").stdin(Stdio::null()).output().unwrap();
    let console = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{machine}: {console}");
    console
}

/// The line that an image should print for the example's sample.
fn scores(workspace: &Workspace) -> String {
    let printed = succeeds(&mut workspace.tinsmith("run digits.tflite --board host --input seven.npy"));
    let stored = printed.lines().find_map(|line| line.trim().strip_prefix("stored")).unwrap();
    format!("  output 0: {}\n", stored.trim().replace(['[', ']', ','], ""))
}

fn words(workspace: &Workspace, name: &str) -> Vec<u32> {
    fs::read(workspace.path(name)).unwrap().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn script(workspace: &Workspace, name: &str, body: &str) {
    // Written by another process, so that no other test's child holds it open when it is run.
    let mut write = workspace.command("sh");
    succeeds(write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#, name, body]));
    fs::set_permissions(workspace.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// Puts the workspace's scripts before the real tools.
fn with_scripts(workspace: &Workspace, arguments: &str) -> Command {
    let mut command = workspace.tinsmith(arguments);
    command.env("PATH", format!("{}:{}", workspace.path(".").display(), std::env::var("PATH").unwrap()));
    command
}

/// A copy of a shipped board's description, with one change, in the folder `mine`.
fn own_board(workspace: &Workspace, shipped: &str, old: &str, new: &str) {
    let text = fs::read_to_string(repository().join("boards").join(shipped).join("board.toml")).unwrap();
    assert!(text.contains(old), "{old}");
    fs::create_dir_all(workspace.path("mine")).unwrap();
    workspace.write("mine/board.toml", text.replace(old, new));
}

#[test]
fn the_three_forms_of_an_image_agree_and_boot() {
    let workspace = Workspace::new();
    let printed = succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} microbit")));
    assert!(printed.ends_with("wrote digits.elf, digits.bin, digits.hex in .\n"), "{printed}");
    let scores = scores(&workspace);
    for load in ["file=digits.elf", "file=digits.hex", "file=digits.bin,addr=0,force-raw=on"] {
        assert!(boot(&workspace, "microbit", load).ends_with(&scores), "{load}");
    }

    succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} mps3-an547")));
    assert_eq!(words(&workspace, "digits.itcm.bin").len(), 16, "the vector table has a file of its own");
    assert!(boot(&workspace, "mps3-an547", "file=digits.hex").ends_with(&scores));

    succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} host")));
    assert!(succeeds(&mut workspace.command(workspace.path("digits.elf"))).ends_with(&scores));
}

#[test]
fn images_for_real_boards_are_laid_out_as_their_chips_boot() {
    let scores = scores(&Workspace::new());
    // Where QEMU has a machine with the same core and addresses, the image runs there unchanged.
    for (board, flash, vectors, machine) in [
        ("pico", 0x1000_0000, 64, None),
        ("pico2", 0x1000_0000, 0, Some("mps2-an505")),
        ("nucleo-l4r5zi", 0x0800_0000, 0, Some("netduinoplus2")),
        ("nrf52840-dk", 0, 0, Some("mps2-an386")),
    ] {
        let workspace = Workspace::new();
        succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} {board}")));
        let image = words(&workspace, "digits.bin");
        let (stack, reset) = (image[vectors], image[vectors + 1]);
        assert!((0x2000_0000..0x2001_0000).contains(&stack) && stack % 8 == 0, "{board}: {stack:#x}");
        assert!((flash..flash + 4 * image.len() as u32).contains(&reset) && reset % 2 == 1, "{board}: {reset:#x}");
        for (form, file) in [("elf32-littlearm", "digits.elf"), ("ihex", "digits.hex")] {
            succeeds(workspace.command("arm-none-eabi-objcopy").args(["-I", form, "-O", "binary", file, "copy.bin"]));
            assert!(words(&workspace, "copy.bin") == image, "{board}: {file}");
        }
        if let Some(machine) = machine {
            assert!(boot(&workspace, machine, "file=digits.elf").ends_with(&scores), "{board}");
        }

        if board == "pico" {
            let step = |crc: u32, _| if crc >> 31 == 1 { crc << 1 ^ 0x04C1_1DB7 } else { crc << 1 };
            let crc = image[..63].iter().fold(!0, |crc, word| (0..32).fold(crc ^ word.swap_bytes(), step));
            assert_eq!(image[63], crc, "the second stage's checksum should be {crc:#010x}");
        } else if board == "pico2" {
            let least_definition = [0xFFFF_DED3, 0x1021_0142, 0x0000_01FF, 0, 0xAB12_3579];
            assert!(image[..1024].windows(5).any(|block| block == least_definition));
        }
    }
}

#[test]
fn the_same_model_gives_the_same_image() {
    for board in ["pico", "virt-rv32imc"] {
        let workspace = Workspace::new();
        for folder in ["a", "b"] {
            succeeds(&mut workspace.tinsmith(&format!("firmware digits.tflite --board {board} -o {folder}")));
        }
        assert!(workspace.files("a") == workspace.files("b"), "{board}");
    }
}

#[test]
fn an_image_prints_floats() {
    let model = tinsmith::Model::read(crate::support::fixture("dequantize")).unwrap();
    let inputs = tinsmith_testkit::random_inputs(internal::graph(&model), 1);
    let outputs = Interpreter::new(internal::graph(&model)).run(&inputs).unwrap();

    let (workspace, board) = (Workspace::new(), Board::find("microbit").unwrap());
    let bundle = internal::compile_for_board(&model, &board, Options::default()).unwrap();
    let sample = inputs.iter().flat_map(|Tensor { data, .. }| data.to_vec()).collect();
    workspace.write("model.elf", internal::link_image(&bundle, &board, &[sample]).unwrap().elf);
    let console = boot(&workspace, "microbit", "file=model.elf");
    let printed: Vec<_> = console.lines().nth(1).unwrap().split_whitespace().skip(2).collect();
    let expected: Vec<_> = outputs[0].data.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    assert_eq!(printed.len(), expected.len());
    for (text, value) in printed.into_iter().zip(expected) {
        assert!((text.parse::<f64>().unwrap() - f64::from(value)).abs() < 0.51e-6, "{text} for {value}");
    }
}

#[test]
fn firmware_takes_no_more_than_is_kept_for_it() {
    let model = crate::support::digits();
    for name in ["microbit", "pico", "virt-rv32imc", "virt-rv64gc", "virt-cortex-a53"] {
        let mut board = Board::find(name).unwrap();
        let bundle = internal::compile_for_board(&model, &board, Options::default()).unwrap();
        let sample = vec![0; internal::contents(&bundle).inputs[0].ty.bytes()];
        let spare_ram = board.ram_limit().unwrap() - bundle.ram_size();
        let spare_flash = board.flash_limit().unwrap() - bundle.flash_size() - sample.len();
        board.memory.get_mut("ram").unwrap().size -= spare_ram as u64;
        board.memory.get_mut("flash").unwrap().size -= spare_flash as u64;

        let samples = [sample];
        internal::link_image(&bundle, &board, &samples).unwrap_or_else(|e| panic!("{name}: {e}"));
        let mut firmware = internal::link(&bundle, &board).unwrap_or_else(|error| panic!("{name}: {error}"));
        firmware.run(&samples, &RunOptions::default()).unwrap();
    }
}

#[test]
fn memory_sizes_are_the_default_limits() {
    let workspace = Workspace::new();
    let archive = |flags: &str| {
        succeeds(&mut workspace.tinsmith(&format!("build digits.tflite -o . {flags}")));
        fs::read(workspace.path("libdigits.a")).unwrap()
    };
    let unlimited = archive("--target cortex-m0");
    assert!(archive("--board microbit") == unlimited);

    let manifest: serde_json::Value = workspace.text("digits.json").parse().unwrap();
    let limit = manifest["flash"]["total"].as_u64().unwrap() - 1;
    let microbit = Board::find("microbit").unwrap();
    let size = limit + microbit.memory["flash"].size - microbit.flash_limit().unwrap() as u64;
    own_board(&workspace, "microbit", "size = 0x4_0000", &format!("size = {size}"));
    let fitted = archive("--board ./mine");
    assert!(fitted != unlimited && fitted == archive(&format!("--target cortex-m0 --flash-limit {limit}")));
    assert!(archive("--board ./mine --flash-limit 1M") == unlimited);

    own_board(&workspace, "microbit", "size = 0x4000 ", "size = 3100 ");
    for command in ["build", "firmware", "run --input seven.npy"] {
        let mut command = workspace.tinsmith(&format!("{command} digits.tflite --board ./mine"));
        fails(&mut command, 1, &["the limit is 28", "mine has room for 28 bytes of RAM"]);
    }
}

#[test]
fn a_board_can_be_the_users_own_folder() {
    let workspace = Workspace::new();
    own_board(&workspace, "netduinoplus2", "\"cortex-m4f\"", "\"chip.toml\"");
    let as_saved = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    workspace.write("mine/board.toml", as_saved(workspace.text("mine/board.toml")));
    for (name, shipped) in [("chip.toml", "targets/cortex-m4f.toml"), ("link.ld", "boards/shared/bare-metal/link.ld")] {
        workspace.write(&format!("mine/{name}"), as_saved(fs::read_to_string(repository().join(shipped)).unwrap()));
    }
    workspace.write("mine/standalone.c", "#include \"system.h\"\nint main(void) { system_print(\"mine\"); return 0; }");
    fs::rename(workspace.path("mine"), workspace.path("my board")).unwrap();

    let printed = succeeds(workspace.tinsmith("run digits.tflite --input seven.npy --board").arg("my board/"));
    assert!(printed.contains("sample 0 on my board") && printed.contains("largest  at index 7"), "{printed}");
    succeeds(workspace.tinsmith("firmware digits.tflite --board").arg("my board/board.toml"));
    assert_eq!(boot(&workspace, "netduinoplus2", "file=build/my board/digits.elf"), "mine");
}

#[test]
fn a_wrong_board_is_refused_by_its_key() {
    let workspace = Workspace::new();
    let run = |board: &str| workspace.tinsmith(&format!("run digits.tflite --input seven.npy --board {board}"));
    for (shipped, old, new, phrase) in [
        ("microbit", "format = 1", "format = 2\nnew = 1", "reads format 1"),
        ("microbit", "timer-hz", "timer_hz", "unknown field `timer_hz`"),
        ("microbit", "16_000_000", "0", "`qemu.timer-hz`"),
        ("microbit", "\nram =", "\nsram =", "`memory.ram` is missing"),
        ("microbit", "\"cortex-m\"]", "\"cortex\"]", "`build.shared`: found `cortex`"),
        ("microbit", "compiler = [", "compiler = [] #", "`build.compiler` is empty"),
        ("microbit", "\"cortex-m0\"", "\"cortex-m9\"", "unknown target `cortex-m9`"),
        ("pico2", "\"mps2-an505\"", "\"pico\"", "`stand-in`: found `pico`"),
        ("pico2", "stand-in", "#", "neither `[qemu]` nor `stand-in`"),
        ("virt-cortex-a53", "=lld", "=absent", "sudo apt-get install clang-22 lld-22"),
    ] {
        own_board(&workspace, shipped, old, new);
        fails(&mut run("./mine"), 1, &[phrase]);
    }
    fails(&mut run("mine"), 1, &["as in ./mine"]);
    fails(&mut run("picco"), 1, &["the nearest is `pico`"]);
    fails(&mut run("./absent"), 1, &["./absent", "No such file"]);
    fails(&mut run("."), 1, &["a folder with a board.toml"]);
}

#[test]
fn a_real_board_runs_on_its_stand_in() {
    for board in Board::builtins().into_iter().filter(|board| board.stand_in.is_some()) {
        assert_eq!(board.runner().unwrap().target, board.target, "{}", board.name);
    }
    let printed = succeeds(&mut Workspace::new().tinsmith("run digits.tflite --board pico --input seven.npy"));
    assert!(printed.contains("on microbit-large in place of pico") && printed.contains("at index 7"), "{printed}");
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
    fails(flash("pico").stdout(Stdio::null()), 1, &["no probe was found", "`probe-rs` failed"]);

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
    let is_gone = || {
        let status = fs::read_to_string(format!("/proc/{}/stat", workspace.text("pid").trim()));
        status.map_or(true, |status| status.contains(") Z "))
    };

    fails(&mut run("--time-limit 2"), 1, &["stopped at the time limit of 2 s", "--time-limit"]);
    eventually("the emulator's child ends at the time limit", is_gone);

    fs::remove_file(&pid_file).unwrap();
    let mut tinsmith = run("").spawn().unwrap();
    eventually("the emulator starts", || pid_file.exists());
    tinsmith.kill().unwrap();
    tinsmith.wait().unwrap();
    eventually("the emulator's child ends when the command is killed", is_gone);
}
