//! Links an object into this process with each section, and so each layer's weights, between guard pages of its own.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_uint, c_void};
use std::ptr;

use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::error::{LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::orc2::ee::LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks;
use llvm_sys::orc2::lljit::{
    LLVMOrcCreateLLJIT, LLVMOrcCreateLLJITBuilder, LLVMOrcLLJITAddObjectFile,
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator, LLVMOrcLLJITGetMainJITDylib, LLVMOrcLLJITLookup,
    LLVMOrcLLJITMangleAndIntern, LLVMOrcLLJITRef,
};
use llvm_sys::orc2::{
    LLVMJITEvaluatedSymbol, LLVMJITSymbolFlags, LLVMOrcAbsoluteSymbols, LLVMOrcCSymbolMapPair,
    LLVMOrcExecutionSessionRef, LLVMOrcJITDylibDefine, LLVMOrcObjectLayerRef,
};
use llvm_sys::prelude::LLVMBool;

use crate::Result;
use crate::unix::guarded::{Block, Edge, Space};

/// An object that is linked into this process. It is never unloaded.
pub struct Library(LLVMOrcLLJITRef);

/// What LLVM's callbacks are given.
struct Sections {
    space: Space,
    unfinished: Vec<Block>,
}

impl Library {
    pub fn load(object: &[u8], edge: Edge) -> Result<Self> {
        let sections = Box::into_raw(Box::new(Sections { space: Space::new(edge), unfinished: Vec::new() }));
        let mut jit = ptr::null_mut();
        // SAFETY: the JIT takes over the builder and the buffer, and `sections` is never freed.
        unsafe {
            let builder = LLVMOrcCreateLLJITBuilder();
            LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, linker, sections.cast());
            check(LLVMOrcCreateLLJIT(&raw mut jit, builder))?;
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"model".as_ptr());
            check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), buffer))?;
        }
        Ok(Self(jit))
    }

    /// Provides a function that the object may call.
    pub fn define(&self, symbol: &str, function: *const ()) -> Result {
        let symbol = CString::new(symbol)?;
        let flags = LLVMJITSymbolFlags { GenericFlags: 1, TargetFlags: 0 };
        let address = LLVMJITEvaluatedSymbol { Address: function.expose_provenance() as u64, Flags: flags };
        // SAFETY: the JIT is live, and takes over the name and the unit.
        unsafe {
            let mut pair =
                LLVMOrcCSymbolMapPair { Name: LLVMOrcLLJITMangleAndIntern(self.0, symbol.as_ptr()), Sym: address };
            check(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(self.0), LLVMOrcAbsoluteSymbols(&raw mut pair, 1)))
        }
    }

    pub fn address(&self, symbol: &str) -> Result<*const ()> {
        let (symbol, mut address) = (CString::new(symbol)?, 0);
        // SAFETY: the JIT is live, and keeps neither pointer.
        check(unsafe { LLVMOrcLLJITLookup(self.0, &raw mut address, symbol.as_ptr()) })?;
        Ok(ptr::with_exposed_provenance(address as usize))
    }
}

extern "C" fn linker(
    sections: *mut c_void,
    session: LLVMOrcExecutionSessionRef,
    _: *const c_char,
) -> LLVMOrcObjectLayerRef {
    extern "C" fn same(sections: *mut c_void) -> *mut c_void {
        sections
    }
    extern "C" fn ignore(_: *mut c_void) {}
    // SAFETY: the session is live, and each callback has the signature that LLVM declares.
    unsafe {
        LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
            session,
            sections,
            same,
            ignore,
            allocate,
            allocate_data,
            finish,
            Some(ignore),
        )
    }
}

extern "C" fn allocate(sections: *mut c_void, size: usize, align: c_uint, _: c_uint, _: *const c_char) -> *mut u8 {
    // SAFETY: it is what `load` made, and LLVM links on one thread.
    let Sections { space, unfinished } = unsafe { &mut *sections.cast() };
    unfinished.push_mut(space.block(size, align.max(1) as usize)).bytes().as_mut_ptr()
}

/// Data is allocated like code, since a library has nothing writable.
extern "C" fn allocate_data(
    sections: *mut c_void,
    size: usize,
    align: c_uint,
    number: c_uint,
    name: *const c_char,
    _: LLVMBool,
) -> *mut u8 {
    allocate(sections, size, align, number, name)
}

extern "C" fn finish(sections: *mut c_void, _: *mut *mut c_char) -> LLVMBool {
    // SAFETY: as in `allocate`.
    let Sections { unfinished, .. } = unsafe { &mut *sections.cast() };
    for section in unfinished.drain(..) {
        section.freeze();
    }
    0
}

fn check(error: LLVMErrorRef) -> Result {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the error is live, and its message is never freed.
    Err(unsafe { CStr::from_ptr(LLVMGetErrorMessage(error)) }.to_string_lossy().into())
}
