//! Calls a library that is loaded into this process.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::transmute;

use tinsmith_target::{Area, Entry};

type Pointer = *mut u8;

/// The address of a loaded entry point. Its signature follows from its [`Entry`].
#[derive(Clone, Copy, Debug)]
pub struct EntryPoint {
    entry: Entry,
    address: usize,
}

impl EntryPoint {
    /// `address` is where the loader put the symbol of `entry`.
    pub fn new(entry: Entry, address: *const ()) -> Self {
        Self { entry, address: address.expose_provenance() }
    }

    /// Calls it with the address of each area. Returns its status, or 0 if it has none.
    ///
    /// # Safety
    /// The code must still be loaded, and each area must have the size and the alignment that it was compiled for.
    pub unsafe fn call(self, address_of: impl FnMut(Area) -> Pointer) -> i32 {
        let code = std::ptr::with_exposed_provenance::<()>(self.address);
        let mut memory = Area::ALL.map(address_of);
        let arguments = match self.entry.areas() {
            Some(areas) => areas.iter().map(|area| memory[area.position()]).collect(),
            None => vec![memory.as_mut_ptr().cast()],
        };
        // SAFETY: each arm has the signature that its pattern describes, and the caller promises the rest.
        unsafe {
            match (&arguments[..], self.entry.returns_status()) {
                (&[a], true) => transmute::<*const (), unsafe extern "C" fn(Pointer) -> c_int>(code)(a),
                (&[a], false) => {
                    transmute::<*const (), unsafe extern "C" fn(Pointer)>(code)(a);
                    0
                }
                (&[a, b], true) => transmute::<*const (), unsafe extern "C" fn(Pointer, Pointer) -> c_int>(code)(a, b),
                (&[a, b, c], true) => {
                    transmute::<*const (), unsafe extern "C" fn(Pointer, Pointer, Pointer) -> c_int>(code)(a, b, c)
                }
                _ => unreachable!("no entry point has another signature"),
            }
        }
    }
}
