//! Files of every format, as the samples of a few models.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use tinsmith::{Model, Samples};

const INPUTS: [&str; 5] =
    ["%0: f32[1, 8, 8]", "%0: i8[8]{0.5, -3}", "%0: u64[1]", "%0: bool[1]", r#"%0 "a": f16[8, 8], %1 "b": i16[64]"#];

static MODELS: LazyLock<[Model; 5]> = LazyLock::new(|| {
    let graph = |inputs| format!("version 1 graph ({inputs}) {{ return (%0) }}").parse().unwrap();
    INPUTS.map(graph).map(tinsmith::internal::model_from_graph)
});

fuzz_target!(|file: &[u8]| {
    // The other formats are told by their first bytes.
    let path = tinsmith_fuzz::save(if file.starts_with(b"PK") { "samples.npz" } else { "samples.csv" }, file);
    MODELS.iter().for_each(|model| drop(Samples::read(model, &[&path])));
});
