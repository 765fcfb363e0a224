//! Ends the command with a message and the status 1 where it would otherwise abort: when memory runs out, when LLVM
//! gives up, and on a fault of our own.
//!
//! Only a panic unwinds. The others exit at once, which leaves the output files as a kill would.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::fmt::{self, Write};
use std::process::ExitCode;
use std::{env, mem, panic, ptr};

use tinsmith_llvm::Fatal;

const INTERNAL: &str = "internal error; please report it";

const SIGNALS: [(libc::c_int, &str); 6] = [
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGTRAP, "SIGTRAP"),
];

thread_local! {
    /// This thread's tasks, innermost last. The list has no destructor, since registering one takes memory.
    static TASKS: mem::ManuallyDrop<RefCell<Vec<String>>> = const { mem::ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Runs the whole command.
pub fn guard(command: fn() -> ExitCode) -> ExitCode {
    tinsmith_llvm::on_fatal(|fatal| match fatal {
        Fatal::OutOfMemory => out_of_memory(),
        Fatal::Error(reason) => exit(format_args!(
            "LLVM cannot generate the code: {reason}\n\
             If the target is a file of your own, check its `cpu` and `features`. Otherwise please report this."
        )),
    });
    catch_signals();
    // Whoever asks for a backtrace gets Rust's own message with it.
    let backtrace = env::var_os("RUST_BACKTRACE").is_some_and(|wanted| wanted != "0").then(panic::take_hook);
    panic::set_hook(Box::new(move |info| {
        backtrace.iter().for_each(|print| print(info));
        report(format_args!("{INTERNAL}: {info}"));
    }));
    panic::catch_unwind(command).unwrap_or(ExitCode::FAILURE)
}

/// Until [`end_task`], a crash on this thread is reported under this name.
pub fn start_task(name: &str) {
    let prefix = format!("{name}: ");
    TASKS.with(|tasks| tasks.borrow_mut().push(prefix));
}

pub fn end_task() {
    TASKS.with(|tasks| tasks.borrow_mut().pop());
}

fn catch_signals() {
    extern "C" fn handle(signal: libc::c_int) {
        let name = SIGNALS.iter().find(|known| known.0 == signal).map_or("a signal", |known| known.1);
        exit(format_args!("{INTERNAL}: stopped by {name}"));
    }
    // SAFETY: zeros are a valid action, and the handler neither allocates nor locks.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as libc::sighandler_t;
        // Rust gives each thread a second stack, for when the first overflows.
        action.sa_flags = libc::SA_ONSTACK;
        for (signal, _) in SIGNALS {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

fn out_of_memory() -> ! {
    exit(format_args!("out of memory; allow the command more, or in a project build fewer at once with --jobs"))
}

fn exit(problem: fmt::Arguments) -> ! {
    report(problem);
    // SAFETY: it takes no pointer. Unlike `exit`, it runs none of LLVM's destructors under the other threads.
    unsafe { libc::_exit(1) }
}

fn report(problem: fmt::Arguments) {
    TASKS.with(|tasks| {
        let tasks = tasks.try_borrow();
        let prefix = tasks.as_ref().ok().and_then(|tasks| tasks.last()).map_or("", String::as_str);
        let _ = writeln!(RawStderr, "error: {prefix}{problem}");
    });
}

/// Standard error, without the lock that another thread may hold for ever.
struct RawStderr;

impl Write for RawStderr {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the text outlives the call.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        Ok(())
    }
}

/// The system's allocator, except that a failure ends the command with a message. Stable Rust has no other hook.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() { out_of_memory() } else { memory }
}

// SAFETY: each method passes its arguments on to `System`, whose contract is the same.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::process::{self, Command};
    use std::thread;

    use super::*;

    const FAULT: &str = "TINSMITH_TEST_FAULT";

    fn recurse(depth: usize) -> usize {
        if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
    }

    unsafe extern "C" {
        #[link_name = "_Znwm"]
        safe fn operator_new(bytes: usize) -> *mut u8;
    }

    fn commit_fault() {
        match &*env::var(FAULT).unwrap() {
            "panic" => panic!("on purpose"),
            "abort" => process::abort(),
            "overflow" => _ = recurse(0),
            "rust memory" => _ = black_box(vec![1_u8; 1 << 60]),
            _ => _ = black_box(operator_new(1 << 60)),
        }
    }

    /// It runs itself again for each fault.
    #[test]
    fn a_fault_on_any_thread_gives_a_message_and_status_1() {
        if env::var_os(FAULT).is_some() {
            let status = guard(|| {
                let outcome = thread::spawn(|| {
                    start_task("m.onnx");
                    commit_fault();
                })
                .join();
                outcome.map_or_else(|payload| panic::resume_unwind(payload), |()| ExitCode::SUCCESS)
            });
            process::exit((status == ExitCode::FAILURE).into());
        }
        for (fault, message) in [
            ("panic", "internal error; please report it: panicked at "),
            ("abort", "internal error; please report it: stopped by SIGABRT"),
            ("overflow", "internal error; please report it: stopped by SIGSEGV"),
            ("rust memory", "out of memory;"),
            ("c++ memory", "out of memory;"),
        ] {
            let mut command = Command::new(env::current_exe().unwrap());
            let output = command.arg(thread::current().name().unwrap()).env(FAULT, fault).output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(1), "{fault}: {stderr}");
            assert!(stderr.contains(&format!("error: m.onnx: {message}")), "{fault}: {stderr}");
        }
    }
}
