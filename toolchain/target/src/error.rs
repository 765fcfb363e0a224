//! Why a target is refused.

use std::io;

/// `origin` is the path of a user's file, or the name of a shipped target.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "unknown target `{name}`{}; give the path of a .toml file, or one of {}",
        .nearest.as_ref().map(|nearest| format!(" (the nearest is `{nearest}`)")).unwrap_or_default(),
        .known.join(", ")
    )]
    Unknown { name: String, nearest: Option<String>, known: Vec<String> },
    #[error("cannot read the target file {origin}: {cause}")]
    Read { origin: String, cause: io::Error },
    #[error("target {origin}: {}", explain(.cause))]
    Syntax { origin: String, cause: Box<toml::de::Error> },
    #[error("target {origin}: `{key}`: {problem}")]
    Field { origin: String, key: &'static str, problem: String },
}

/// Describes an error in a TOML file. For an unknown key, it suggests the nearest known one.
pub fn explain(error: &toml::de::Error) -> String {
    // Serde has only this text: "unknown field `a`, expected one of `b`, `c`".
    let names = error.message().strip_prefix("unknown field `").and_then(|rest| rest.rsplit_once("`, expected "));
    let nearest = names.and_then(|(key, known)| nearest(key, known.split('`').skip(1).step_by(2)));
    let advice = nearest.map(|nearest| format!(" (the nearest is `{nearest}`)")).unwrap_or_default();
    format!("{}{advice}", error.to_string().trim_end())
}

/// The known name that most resembles `name`, if any is close enough.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    // Jaro-Winkler similarity misses a single typo in a very short name.
    let one_slip = |candidate| if strsim::osa_distance(&name, candidate) == 1 { 0.9 } else { 0.0 };
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&name, candidate).max(one_slip(candidate)), candidate))
        .filter(|&(likeness, _)| likeness > 0.7)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}
