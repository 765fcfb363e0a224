//! A damaged file gives an error or a valid graph, within the allocator's cap.

use std::{fs, panic};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_graph::verify;
use tinsmith_import::{Error, import, outline};

use crate::fixtures;

const CUTS_PER_MODEL: usize = 50;
const CHANGES_PER_MODEL: u64 = 400;

fn models() -> impl Iterator<Item = (String, Vec<u8>)> {
    let paths = fixtures::folders().into_iter().map(|folder| folder.join("model.tflite"));
    paths.map(|path| (path.display().to_string(), fs::read(path).unwrap()))
}

/// Imports each model with seeded changes.
fn import_changed(change: fn(&mut [u8], &mut ChaCha8Rng)) {
    for (name, model) in models() {
        let mut refused = 0;
        for seed in 0..CHANGES_PER_MODEL {
            let (mut bytes, mut rng) = (model.clone(), ChaCha8Rng::seed_from_u64(seed));
            for _ in 0..rng.random_range(1..=3) {
                change(&mut bytes, &mut rng);
            }
            // An outline reads on past what the import refuses.
            if seed % 4 == 0 {
                assert!(
                    panic::catch_unwind(|| outline(&bytes, &Default::default())).is_ok(),
                    "the outline of {name} panicked with seed {seed}"
                );
            }
            match panic::catch_unwind(|| import(&bytes)) {
                Ok(Ok(graph)) => assert_eq!(verify(&graph), Ok(()), "{name}, seed {seed}"),
                Ok(Err(_)) => refused += 1,
                Err(_) => panic!("{name} panicked with seed {seed}"),
            }
        }
        assert!(refused > 0, "no change to {name} was noticed");
    }
}

#[test]
fn a_cut_file_is_called_damaged_unless_it_lost_nothing() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (name, model) in models() {
        let whole = import(&model).unwrap();
        for _ in 0..CUTS_PER_MODEL {
            let len = rng.random_range(8..model.len());
            match import(&model[..len]) {
                Ok(graph) => assert!(graph == whole, "{name}, cut to {len} bytes, gives another graph"),
                Err(error) => assert!(matches!(error, Error::Damaged(_)), "{name}, cut to {len} bytes: {error}"),
            }
        }
    }
}

#[test]
fn flipped_bytes_never_panic() {
    import_changed(|bytes, rng| bytes[rng.random_range(0..bytes.len())] ^= rng.random_range(1..=u8::MAX));
}

#[test]
fn extreme_fields_never_panic() {
    const INTEGERS: [i32; 9] = [0, 1, 2, -1, -2, 1 << 16, 1 << 30, i32::MAX, i32::MIN];
    const FLOATS: [f32; 5] = [f32::MAX, f32::MIN_POSITIVE, f32::INFINITY, f32::NAN, -1.0];
    import_changed(|bytes, rng| {
        let extremes = [&INTEGERS.map(i32::to_le_bytes)[..], &FLOATS.map(f32::to_le_bytes)].concat();
        let words = bytes.as_chunks_mut().0;
        words[rng.random_range(0..words.len())] = extremes[rng.random_range(0..extremes.len())];
    });
}
