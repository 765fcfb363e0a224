//! Memory between pages that can be neither read nor written. It is never freed, since a trial's process is short-lived.

#![allow(unsafe_code)]

use std::ops::Range;
use std::{io, ptr, slice};

/// A multiple of any page size.
const PAGE: usize = 1 << 16;
/// Small enough for code in it to reach all of it.
const SPACE: usize = 1 << 30;
const PAINT: u8 = 0xD7;

/// Which end of a block touches a guard page. One that is not a whole number of pages cannot touch at both.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    Start,
    /// As nearly as its alignment allows.
    End,
}

impl Edge {
    pub const BOTH: [Self; 2] = [Self::End, Self::Start];
}

/// Addresses that fault until a block is made there.
pub struct Space {
    base: *mut u8,
    used: usize,
    edge: Edge,
}

pub struct Block {
    pages: &'static mut [u8],
    range: Range<usize>,
}

impl Space {
    pub fn new(edge: Edge) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping, where the system chooses.
        let base = unsafe { libc::mmap(ptr::null_mut(), SPACE, libc::PROT_NONE, flags, -1, 0) };
        assert!(base != libc::MAP_FAILED, "{}", io::Error::last_os_error());
        Self { base: base.cast(), used: PAGE, edge }
    }

    pub fn block(&mut self, size: usize, align: usize) -> Block {
        // SAFETY: it has no precondition.
        let len = size.next_multiple_of(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
        let first = self.base.wrapping_add(self.used);
        self.used += len.next_multiple_of(PAGE) + PAGE;
        assert!(self.used <= SPACE, "the blocks fit their space");
        // SAFETY: these pages are of our mapping, and in no other block.
        let pages = unsafe {
            protect(first, len, libc::PROT_READ | libc::PROT_WRITE);
            slice::from_raw_parts_mut(first, len)
        };
        pages.fill(PAINT);
        let start = match self.edge {
            Edge::Start => 0,
            Edge::End => (len - size) / align * align,
        };
        Block { pages, range: start..start + size }
    }
}

impl Block {
    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.pages[self.range.clone()]
    }

    /// Whether nothing has been written beside it, in the rest of its pages.
    pub fn is_intact(&self) -> bool {
        self.pages[..self.range.start].iter().chain(&self.pages[self.range.end..]).all(|&byte| byte == PAINT)
    }

    /// From now on it can be read and run, but not written.
    pub fn freeze(self) -> *const u8 {
        // SAFETY: the pages are this block's, which is gone.
        unsafe { protect(self.pages.as_mut_ptr(), self.pages.len(), libc::PROT_READ | libc::PROT_EXEC) };
        self.pages[self.range].as_ptr()
    }
}

/// # Safety
/// Nothing may use these pages in a way that is no longer allowed.
unsafe fn protect(first: *mut u8, len: usize, access: i32) {
    // SAFETY: the caller's.
    assert!(unsafe { libc::mprotect(first.cast(), len, access) } == 0, "{}", io::Error::last_os_error());
}
