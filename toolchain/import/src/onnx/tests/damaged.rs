//! A damaged file gives an error or a valid graph.

use std::panic;

use rand::seq::{IndexedMutRandom, IndexedRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Fixture;
use crate::onnx::proto;
use crate::{Error, import_with, outline};

const CHANGES_PER_MODEL: u64 = 100;
const EXTREMES: [i64; 11] = [0, 1, 2, 3, -1, -2, 9, 1 << 28, 1 << 31, i64::MAX, i64::MIN];

#[test]
fn a_cut_file_is_never_taken_for_another_model() {
    for Fixture { name, file, options } in Fixture::all() {
        for len in (2..file.len()).rev().step_by(37) {
            match import_with(&file[..len], &options) {
                Err(Error::Damaged(_)) => {}
                // Functions come last, so a file that is cut just before them still decodes.
                Err(Error::Unsupported { .. }) if name == "functions" => {}
                other => panic!("{name}, cut to {len} bytes: {other:?}"),
            }
        }
    }
}

/// Changes one thing in a way that still decodes.
fn damage(graph: &mut proto::Graph, rng: &mut ChaCha8Rng) -> Option<()> {
    let (extreme, other) = (*EXTREMES.choose(rng)?, graph.nodes.choose(rng)?.clone());
    let node = graph.nodes.choose_mut(rng)?;
    match rng.random_range(0..8) {
        0 => *node.inputs.choose_mut(rng)? = other.inputs.choose(rng)?.clone(),
        1 => node.inputs.truncate(rng.random_range(0..=node.inputs.len())),
        2 => (node.operator, node.domain) = (other.operator, other.domain),
        3 => node.attributes = other.attributes,
        4 => {
            let attribute = node.attributes.choose_mut(rng)?;
            (attribute.integer, attribute.float) = (extreme, extreme as f32);
            *attribute.integers.choose_mut(rng)? = extreme;
        }
        5 => {
            let stored = graph.initializers.choose_mut(rng)?;
            let mut raw = stored.raw.to_vec();
            *raw.as_chunks_mut().0.choose_mut(rng)? = extreme.to_le_bytes();
            stored.raw = raw.into();
        }
        6 => {
            let stored = graph.initializers.choose_mut(rng)?;
            (stored.shape, stored.raw) = (vec![0; rng.random_range(1..=4)], Default::default());
        }
        _ => {
            let shape = graph.inputs.choose_mut(rng)?.ty.as_mut()?.tensor.as_mut()?.shape.as_mut()?;
            shape.sizes.truncate(rng.random_range(0..=shape.sizes.len()));
        }
    }
    Some(())
}

#[test]
fn changed_models_never_panic() {
    let mut panics = Vec::new();
    for mut fixture in Fixture::all() {
        let (whole, mut refused) = (fixture.file.clone(), 0);
        for seed in 0..CHANGES_PER_MODEL {
            fixture.file.clone_from(&whole);
            fixture.change(|graph| damage(graph, &mut ChaCha8Rng::seed_from_u64(seed)).unwrap_or_default());
            match panic::catch_unwind(|| outline(&fixture.file, &fixture.options)) {
                Ok(outline) => refused += usize::from(outline.unwrap().refusal.is_some()),
                Err(_) => panics.push(format!("{} with seed {seed}", fixture.name)),
            }
        }
        assert!(refused > 0, "no change to {} was noticed", fixture.name);
    }
    assert_eq!(panics, [""; 0]);
}
