//! A board's folder of the user's own.

use std::fs;

use tinsmith_board::Board;

use super::boot;
use crate::support::{Workspace, fails, repository, succeeds};

/// A copy of a shipped board's description, with one change, in the folder `mine`.
fn own_board(workspace: &Workspace, shipped: &str, old: &str, new: &str) {
    let text = fs::read_to_string(repository().join("boards").join(shipped).join("board.toml")).unwrap();
    assert!(text.contains(old), "{old}");
    fs::create_dir_all(workspace.path("mine")).unwrap();
    workspace.write("mine/board.toml", text.replace(old, new));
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
        ("microbit", "timer-hz", "timer_hz", "the nearest is `timer-hz`"),
        ("microbit", "origin", "orign", "the nearest is `origin`"),
        ("microbit", "timer-hz = 16_000_000", "timer-hz = 0", "`qemu.timer-hz`"),
        ("microbit", "clock-hz = 16_000_000", "clock-hz = 16", "found 16 Hz, but a clock must be from 1 kHz"),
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
