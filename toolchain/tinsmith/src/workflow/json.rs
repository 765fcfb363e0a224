//! The JSON form of results.

use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Bundle;

/// The version changes when a key is removed or changes its meaning, but not when one is added.
const FORMAT: u32 = 1;

/// Writes a result as a whole JSON document, whose first key is `format`.
pub fn document(body: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Document<T> {
        format: u32,
        #[serde(flatten)]
        body: T,
    }
    serde_json::to_string_pretty(&Document { format: FORMAT, body }).expect("every key is a string") + "\n"
}

/// Serialises any path. Serde's own way refuses one that is not UTF-8.
pub(super) fn path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Serialises a bundle as its manifest.
pub(super) fn bundle<S: Serializer>(bundle: &Bundle, serializer: S) -> Result<S::Ok, S::Error> {
    manifest(bundle).serialize(serializer)
}

/// The manifest, without the keys that only its file needs.
pub(super) fn manifest(bundle: &Bundle) -> Value {
    let mut manifest: serde_json::Map<_, _> =
        serde_json::from_str(&bundle.contents.manifest()).expect("a manifest is a JSON object");
    manifest.retain(|key, _| !["format", "buffers"].contains(&key.as_str()));
    manifest.into()
}
