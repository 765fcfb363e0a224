//! StableHLO models.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use tinsmith_import::Format;

fuzz_target!(|file: &[u8]| -> Corpus { tinsmith_fuzz::compile(Format::StableHlo, file) });
