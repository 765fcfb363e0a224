//! Imports TFLite files: recorded ones, damaged ones, and ones written here to show one thing each.

mod attributes;
mod custom;
mod damaged;
mod fixtures;
mod manual;
mod messages;
mod products;
mod quirks;
mod writer;

use std::alloc::System;

use cap::Cap;

/// An import that believes a damaged size aborts the tests.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, 128 << 20);
