//! What `--json` prints.

use serde::Serialize;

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
