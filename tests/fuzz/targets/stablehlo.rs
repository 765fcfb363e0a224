//! StableHLO models.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use tinsmith_import::Format;

fuzz_target!(|file: &[u8]| -> Corpus { tinsmith_fuzz::compile(Format::StableHlo, file) });
fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
    tinsmith_fuzz::mutate(buffer, len, max_len, seed)
});
