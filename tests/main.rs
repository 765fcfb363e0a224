//! End-to-end tests. They are one binary, since each would have to be linked with LLVM.

mod boards;
mod build_command;
mod instructions;
mod libraries;
mod limits;
mod memory;
mod random_graphs;
mod recorded;
mod run_command;
mod support;
mod tile_edges;
