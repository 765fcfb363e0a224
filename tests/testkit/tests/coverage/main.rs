//! Tests that rest on random graphs prove only as much as the graphs cover, and as their results vary.

mod everything;
mod int8;
