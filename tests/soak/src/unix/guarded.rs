//! Memory between pages that can be neither read nor written. It is never freed, since a trial's process is short-lived.

#![allow(unsafe_code)]

use std::ops::Range;
use std::{io, ptr, slice};

/// A multiple of any page size.
const PAGE: usize = 1 << 16;
/// The space is small enough for code in it to reach every address in it.
const SPACE: usize = 1 << 30;
const PAINT: u8 = 0xD7;

/// Which end of a block touches a guard page. Both can only if the block is a whole number of pages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edge {
    Start,
    /// The block ends as near the guard page as its alignment allows.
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
        // SAFETY: these pages belong to our mapping, and to no other block.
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

    /// Whether the rest of the block's pages still hold their paint.
    pub fn is_intact(&self) -> bool {
        self.pages[..self.range.start].iter().chain(&self.pages[self.range.end..]).all(|&byte| byte == PAINT)
    }

    /// Makes the block readable and executable, but no longer writable.
    pub fn freeze(self) -> *const u8 {
        // SAFETY: the pages are this block's, which is gone.
        unsafe { protect(self.pages.as_mut_ptr(), self.pages.len(), libc::PROT_READ | libc::PROT_EXEC) };
        self.pages[self.range].as_ptr()
    }
}

/// # Safety
/// Nothing may use these pages in a way that is no longer allowed.
unsafe fn protect(first: *mut u8, len: usize, access: i32) {
    // SAFETY: the caller promises that nothing needs the old access.
    assert!(unsafe { libc::mprotect(first.cast(), len, access) } == 0, "{}", io::Error::last_os_error());
}
