//! Boards as users meet them.

mod chips;
mod images;
mod own;
mod tools;

use std::process::Stdio;

use tinsmith_board::Board;

use crate::support::{Workspace, succeeds};

/// What the standalone image prints, on a machine that QEMU has.
fn boot(workspace: &Workspace, machine: &str, load: &str) -> String {
    let mut qemu = workspace.command("timeout");
    qemu.args(["60", "qemu-system-arm", "-nographic", "-machine", machine, "-device", &format!("loader,{load}")]);
    let output = qemu.arg("-semihosting").stdin(Stdio::null()).output().unwrap();
    let console = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{machine}: {console}");
    console
}

#[test]
fn a_real_board_runs_on_its_stand_in() {
    for board in Board::builtins().into_iter().filter(|board| board.stand_in.is_some()) {
        assert_eq!(board.runner().unwrap().target, board.target, "{}", board.name);
    }
    let printed = succeeds(&mut Workspace::new().tinsmith("run digits.tflite --board pico --input seven.npy"));
    assert!(printed.contains("on microbit-large in place of pico") && printed.contains("at index 7"), "{printed}");
}
