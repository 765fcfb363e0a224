//! The errors that LLVM cannot return from. Left alone, it prints them and aborts.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug)]
pub enum Fatal<'a> {
    /// An error, with LLVM's own message.
    Error(&'a str),
    OutOfMemory,
}

static HANDLER: OnceLock<fn(Fatal) -> !> = OnceLock::new();

type Callback = unsafe extern "C" fn(*mut c_void, *const c_char, bool);

unsafe extern "C" {
    safe fn tinsmith_on_fatal(error: Callback, out_of_memory: Callback);
}

/// Installs a handler that ends the process in place of LLVM's abort, on any thread. Only the first call has an effect.
pub fn on_fatal(handler: fn(Fatal) -> !) {
    fn handle(fatal: Fatal) {
        HANDLER.wait()(fatal)
    }
    unsafe extern "C" fn error(_: *mut c_void, reason: *const c_char, _: bool) {
        // SAFETY: LLVM passes a live string.
        handle(Fatal::Error(unsafe { CStr::from_ptr(reason) }.to_string_lossy().trim_end()));
    }
    unsafe extern "C" fn out_of_memory(_: *mut c_void, _: *const c_char, _: bool) {
        handle(Fatal::OutOfMemory);
    }
    if HANDLER.set(handler).is_ok() {
        tinsmith_on_fatal(error, out_of_memory);
    }
}
