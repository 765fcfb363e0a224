//! Links an object for the host into this process, with LLVM's ORC.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr;

use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::orc2::lljit::{
    LLVMOrcCreateLLJIT, LLVMOrcDisposeLLJIT, LLVMOrcLLJITAddObjectFile, LLVMOrcLLJITGetMainJITDylib,
    LLVMOrcLLJITLookup, LLVMOrcLLJITRef,
};

use crate::{Backend, Error};

/// An object in executable memory, until this is dropped. Its undefined symbols, such as `memcpy`, resolve to the
/// process's own.
#[derive(Debug)]
pub struct Loaded(LLVMOrcLLJITRef);

// SAFETY: an LLJIT locks its own state, and is tied to no thread.
unsafe impl Send for Loaded {}

impl Backend {
    /// Loads an object that this backend compiled. The backend's target must be the host.
    pub fn load(&self, object: &[u8]) -> Result<Loaded, Error> {
        let mut jit = ptr::null_mut();
        // SAFETY: a null builder asks for the defaults. Making `self` has registered LLVM's targets.
        check(unsafe { LLVMOrcCreateLLJIT(&raw mut jit, ptr::null_mut()) })?;
        let loaded = Loaded(jit);
        // SAFETY: the buffer copies the bytes, and the JIT takes the buffer over, even when it fails.
        check(unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"model".as_ptr());
            LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), buffer)
        })?;
        Ok(loaded)
    }
}

impl Loaded {
    /// Where an exported symbol is. The first call links the object.
    pub fn address(&self, symbol: &str) -> Result<*const (), Error> {
        let (symbol, mut address) = (CString::new(symbol).expect("a symbol is an identifier"), 0);
        // SAFETY: the JIT is live, and keeps neither pointer.
        check(unsafe { LLVMOrcLLJITLookup(self.0, &raw mut address, symbol.as_ptr()) })?;
        Ok(ptr::with_exposed_provenance(address as usize))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the JIT is live, and ours alone. If it cannot be freed, it is only leaked.
        let _ = check(unsafe { LLVMOrcDisposeLLJIT(self.0) });
    }
}

/// Consumes what a function of ORC has just returned.
fn check(error: LLVMErrorRef) -> Result<(), Error> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the error is live. Taking its message frees it, and the message is ours to free.
    unsafe {
        let text = LLVMGetErrorMessage(error);
        let message = CStr::from_ptr(text).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(text);
        Err(Error::Llvm(message))
    }
}
