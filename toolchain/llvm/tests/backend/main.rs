//! The backend from outside: modules go in, and the objects are read, linked and run.

mod assembly;
mod constructs;
mod libjit;
mod stack;
mod support;
mod targets;
mod xtensa;
