//! End-to-end tests. They are one binary, since each would have to be linked with LLVM.

mod boards;
mod build_command;
mod build_systems;
mod debugging;
mod examples;
mod installing;
mod instructions;
mod jit;
mod json_output;
mod libraries;
mod limits;
mod linking;
mod looking_inside;
mod memory;
mod onnx;
mod own_operators;
mod packages;
mod placing;
mod project_file;
mod quantizing;
mod random_graphs;
mod recorded;
mod run_command;
mod stablehlo;
mod support;
mod tile_edges;
