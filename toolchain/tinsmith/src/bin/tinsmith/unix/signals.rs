//! Leaves nothing behind when the command is told to stop.

#![allow(unsafe_code)]

use std::{mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

const STACK_BYTES: usize = 64 << 10;

pub fn catch() {
    // With any handler, a write past `ulimit -f` fails as on a full disk, rather than ending the process.
    signal_hook::flag::register(SIGXFSZ, Default::default()).expect("this signal can be caught");

    let caught = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(caught).expect("these signals can be caught");
    let wait = move || {
        for signal in signals.forever() {
            tinsmith_board::clean_up();
            tinsmith_bundle::stop_writing();
            // The caller must see that the signal ended the command, or a shell's loop would go on.
            emulate_default_handler(signal).expect("this signal ends a process");
        }
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(wait).expect("a thread can be started");
}

/// `nohup` and a shell's `&` start a command with some signals ignored, and those must stay so.
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid action, and with no new action the call only reads the current one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
