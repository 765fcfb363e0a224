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

/// When Xtensa spills a register window, four of the registers go below the stack pointer of the function that it
/// called. LLVM counts that area in the next frame, so the deepest function's is left over.
const WINDOW_SPILL_BYTES: usize = 16;

struct Frame<'a> {
    bytes: usize,
    callees: Vec<&'a str>,
}

struct CallGraph<'a> {
    target: &'a Target,
    frames: BTreeMap<&'a str, Frame<'a>>,
    /// A function has `None` while its callees are being measured.
    depths: BTreeMap<&'a str, Option<usize>>,
}

/// Computes the bound from code generation's report. Each line has a function's name, frame size and callees, separated
/// by tabs.
pub fn bound(report: &[String], target: &Target) -> Result<usize, Error> {
    // What no export reaches has been removed, so the deepest function is an export.
    let deepest = depths(report, target)?.into_values().max().unwrap_or(0);
    Ok(deepest + if target.architecture == Architecture::Xtensa { WINDOW_SPILL_BYTES } else { 0 })
}

/// The most that any of these helper routines takes beyond what [`bound`] allows for a call of it.
pub fn beyond_allowance(report: &[String], target: &Target) -> Result<usize, Error> {
    let excess = |(name, depth): (&str, usize)| depth.saturating_sub(allowance(name, target));
    Ok(depths(report, target)?.into_iter().map(excess).max().unwrap_or(0))
}

fn depths<'a>(report: &'a [String], target: &'a Target) -> Result<BTreeMap<&'a str, usize>, Error> {
    let frames: Option<BTreeMap<_, _>> = report.iter().map(|line| parse(line)).collect();
    let frames = frames.ok_or_else(|| Error::Malformed("a function's name has a tab in it".to_owned()))?;
    let names: Vec<&str> = frames.keys().copied().collect();
    let mut graph = CallGraph { target, frames, depths: BTreeMap::new() };
    names.into_iter().map(|name| Ok((name, graph.depth(name)?))).collect()
}

/// The stack allowed for a function that the object does not define.
fn allowance(name: &str, target: &Target) -> usize {
    match SHALLOW_HELPERS.contains(&name) {
        _ if target.hosted => HOSTED_HELPER_BYTES,
        true => SHALLOW_HELPER_BYTES,
        false => HELPER_BYTES,
    }
}

fn parse(line: &str) -> Option<(&str, Frame<'_>)> {
    let mut fields = line.split('\t');
    Some((fields.next()?, Frame { bytes: fields.next()?.parse().ok()?, callees: fields.collect() }))
}

impl<'a> CallGraph<'a> {
    /// The stack that a call of this function uses.
    fn depth(&mut self, name: &'a str) -> Result<usize, Error> {
        if let Some(callback) = name.strip_prefix('&') {
            // The hook that calls the callback is allowed as much stack as a helper.
            return Ok(self.depth("?")? + self.depth(callback)?);
        }
        if let Some(frame) = self.frames.remove(name) {
            let return_address = if self.target.architecture == Architecture::X86_64 { 8 } else { 0 };
            self.depths.insert(name, None);
            let mut deepest = 0;
            for callee in frame.callees {
                deepest = deepest.max(self.depth(callee)?);
            }
            self.depths.insert(name, Some(return_address + frame.bytes + deepest));
        }
        match self.depths.get(name) {
            Some(depth) => depth.ok_or_else(|| Error::Llvm(format!("`{name}` calls itself"))),
            None => Ok(allowance(name, self.target)),
        }
    }
}
