//! What `--json` prints: the frame for every command, and the keys for `build`, `run`, `targets` and `boards`.

use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use tinsmith::{Bundle, Target, internal};
use tinsmith_board::{Board, Outcome};
use tinsmith_bundle::{Port, element_name};

use crate::report;

/// Changes when a key goes or changes its meaning, but not when one is added.
const FORMAT: u32 = 1;

/// An object's keys after `format`, as a whole text.
pub fn document(body: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Document<T> {
        format: u32,
        #[serde(flatten)]
        body: T,
    }
    serde_json::to_string_pretty(&Document { format: FORMAT, body }).expect("every key is a string") + "\n"
}

/// Serde's own way refuses a path that is not UTF-8.
pub fn path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// The manifest, without the keys that are the file's own business.
pub fn manifest(bundle: &Bundle) -> Value {
    let mut manifest: serde_json::Map<_, _> =
        serde_json::from_str(&internal::contents(bundle).manifest()).expect("a manifest is a JSON object");
    manifest.retain(|key, _| !["format", "buffers"].contains(&key.as_str()));
    manifest.into()
}

pub fn targets(targets: &[Target]) -> String {
    let entry = |target: &Target| {
        let tinsmith_target::Target { name, description, triple, cpu, features, abi, .. } =
            internal::target_file(target);
        json!({ "name": name, "description": description, "triple": triple, "cpu": cpu, "features": features, "abi": abi })
    };
    document(json!({ "targets": targets.iter().map(entry).collect::<Value>() }))
}

pub fn boards(boards: &[Board]) -> String {
    let entry = |board: &Board| {
        let regions = board.memory.iter();
        let regions = regions.map(|(name, region)| (name, json!({ "origin": region.origin, "size": region.size })));
        json!({
            "name": board.name,
            "description": board.description,
            "target": board.target,
            "stand_in": board.stand_in,
            "memory": regions.collect::<Value>(),
            "ram_limit": board.ram_limit(),
            "flash_limit": board.flash_limit(),
        })
    };
    document(json!({ "boards": boards.iter().map(entry).collect::<Value>() }))
}

pub fn outcomes(bundle: &Bundle, board: Option<&Board>, outcomes: &[Outcome], warnings: &[String]) -> String {
    // Not `json!`, which would widen each f32 and print digits that it does not have.
    #[derive(Serialize)]
    struct Run<'a> {
        board: Option<&'a str>,
        stand_in: Option<&'a str>,
        bundle: Value,
        samples: Vec<Sample<'a>>,
        warnings: &'a [String],
    }
    #[derive(Serialize)]
    struct Sample<'a> {
        instructions: Option<u64>,
        outputs: Vec<Output<'a>>,
    }
    #[derive(Serialize)]
    struct Output<'a> {
        name: &'a str,
        dtype: &'a str,
        shape: &'a [usize],
        stored: Option<Vec<i64>>,
        real: Option<Vec<f32>>,
    }
    fn output<'a>((Port { name, ty, .. }, bytes): (&'a Port, &Vec<u8>)) -> Output<'a> {
        let (stored, real) = report::values(ty, bytes);
        Output { name, dtype: element_name(ty.element), shape: &ty.shape, stored, real }
    }
    let sample = |outcome: &Outcome| Sample {
        instructions: outcome.instructions,
        outputs: internal::contents(bundle).outputs.iter().zip(&outcome.outputs).map(output).collect(),
    };
    let samples = outcomes.iter().map(sample).collect();
    document(Run {
        board: board.map(|board| board.name.as_str()),
        stand_in: board.and_then(|board| board.stand_in.as_deref()),
        bundle: manifest(bundle),
        samples,
        warnings,
    })
}
