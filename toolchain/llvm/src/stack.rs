//! A bound on the stack: the frames that LLVM laid out, along the deepest path of calls.

use std::collections::BTreeMap;

use tinsmith_target::{Architecture, Target};

use crate::Error;

/// Helpers for short integer arithmetic. In GCC 12's libgcc the deepest is `__aeabi_lmul` on Armv6-M, with 28 bytes.
const SHALLOW_HELPERS: &[&str] = &[
    "__aeabi_idiv",
    "__aeabi_idivmod",
    "__aeabi_lasr",
    "__aeabi_llsl",
    "__aeabi_llsr",
    "__aeabi_lmul",
    "__aeabi_uidiv",
    "__aeabi_uidivmod",
    "__ashldi3",
    "__clzsi2",
    "__muldi3",
];
const SHALLOW_HELPER_BYTES: usize = 32;

/// The stack allowed for any other helper, and for the program's `memcpy`, `memmove` and `memset`. In GCC 12's libgcc
/// the deepest is `__aeabi_ldivmod` on Armv6-M, with 108 bytes; floating point takes up to 80.
const HELPER_BYTES: usize = 128;

/// A first call into a shared library goes through the dynamic linker, which saves every vector register.
const HOSTED_HELPER_BYTES: usize = 4096;

struct Frame<'a> {
    bytes: usize,
    callees: Vec<&'a str>,
}

struct CallGraph<'a> {
    target: &'a Target,
    frames: BTreeMap<&'a str, Frame<'a>>,
    depths: BTreeMap<&'a str, usize>,
}

/// Computes the bound from code generation's report. Each line has a function's name, frame size and callees, separated
/// by tabs.
pub fn bound(report: &[String], target: &Target) -> Result<usize, Error> {
    let frames: Option<BTreeMap<_, _>> = report.iter().map(|line| parse(line)).collect();
    let frames = frames.ok_or_else(|| Error::Malformed("a function's name has a tab in it".to_owned()))?;
    let names: Vec<&str> = frames.keys().copied().collect();
    let mut graph = CallGraph { target, frames, depths: BTreeMap::new() };
    // What no export reaches has been removed, so the deepest function is an export.
    Ok(names.into_iter().map(|name| graph.depth(name)).max().unwrap_or(0))
}

fn parse(line: &str) -> Option<(&str, Frame<'_>)> {
    let mut fields = line.split('\t');
    Some((fields.next()?, Frame { bytes: fields.next()?.parse().ok()?, callees: fields.collect() }))
}

impl<'a> CallGraph<'a> {
    /// The stack that a call of this function uses. Neither the loop IR nor libjit has recursion.
    fn depth(&mut self, name: &'a str) -> usize {
        if let Some(callback) = name.strip_prefix('&') {
            // The hook that calls the callback is allowed as much stack as a helper.
            return self.depth("?") + self.depth(callback);
        }
        if let Some(frame) = self.frames.remove(name) {
            let return_address = if self.target.architecture == Architecture::X86_64 { 8 } else { 0 };
            let deepest = frame.callees.into_iter().map(|callee| self.depth(callee)).max().unwrap_or(0);
            self.depths.insert(name, return_address + frame.bytes + deepest);
        }
        match self.depths.get(name) {
            Some(&depth) => depth,
            None if self.target.hosted => HOSTED_HELPER_BYTES,
            None if SHALLOW_HELPERS.contains(&name) => SHALLOW_HELPER_BYTES,
            None => HELPER_BYTES,
        }
    }
}
