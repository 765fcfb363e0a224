//! Damages a model's file where it matters: in shapes, indices, scales and attributes.
//!
//! Random bytes seldom get past a reader. These files still parse, so they reach the stages behind it. It shares no
//! code with the readers. Internal to Tinsmith, and only ever a dev-dependency.

mod onnx;
mod stablehlo;
mod tflite;

use rand::{RngExt, SeedableRng};

type Random = rand_chacha::ChaCha8Rng;

/// Changes one thing in a file, or now and then a few. The file may be any bytes, and may come back unchanged.
pub fn damaged(file: &[u8], seed: u64) -> Vec<u8> {
    let (mut file, random) = (file.to_vec(), &mut Random::seed_from_u64(seed));
    for _ in 0..pick(random, &[1, 1, 1, 2, 3]) {
        let changed = match &file[..] {
            [_, _, _, _, b'T', b'F', b'L', b'3', ..] => tflite::damaged(&file, random),
            [0x08, ..] => onnx::damaged(&file, random),
            _ => stablehlo::damaged(&file, random),
        };
        file = changed.unwrap_or(file);
    }
    file
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

/// Picks a number to replace another: a neighbour, a small one, a large one, or one at the end of a type's range.
fn integer(old: i64, random: &mut Random) -> i64 {
    match random.random_range(0..5) {
        0 => old.wrapping_add(pick(random, &[-1, 1])),
        1 => random.random_range(-2..10),
        2 | 3 => (1 << random.random_range(4..31)) + random.random_range(-1..=1),
        _ => pick(random, &[i32::MAX.into(), i32::MIN.into(), 1 << 32, i64::MAX, i64::MIN]),
    }
}

fn float(old: f32, random: &mut Random) -> f32 {
    let scaled = old * 2_f32.powi(random.random_range(-40..40));
    pick(random, &[scaled, scaled, scaled, -old, 0.0, 1e-45, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY, f32::NAN])
}

/// Changes the four bytes of an int32, a float32 or the low half of an int64. A large number is taken for a float.
fn change_word(word: &mut [u8; 4], random: &mut Random) {
    *word = match i32::from_le_bytes(*word) {
        old if old.unsigned_abs() < 1 << 23 => (integer(old.into(), random) as i32).to_le_bytes(),
        _ => float(f32::from_le_bytes(*word), random).to_le_bytes(),
    };
}
