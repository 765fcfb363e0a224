//! What `--json` prints of every command.

use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::Value;
use tinsmith::{Bundle, internal};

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
