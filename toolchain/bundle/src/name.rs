//! C identifiers: the bundle's own, and those made from the names of tensors.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// The longest name. It leaves room for a prefix and an extension within any file system's limit.
const MAX_LEN: usize = 100;

/// A bundle's name, which starts its files' names and all its identifiers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "{given:?} cannot name a library: use a letter, then letters, digits and `_`, up to {MAX_LEN} in all, as in `{}`",
    Name::from_text(given)
)]
pub struct NameError {
    given: String,
}

impl Name {
    /// The text itself if it is a valid name, and otherwise the nearest that is.
    pub fn from_text(text: &str) -> Self {
        if is_valid(text) {
            return Self(text.to_owned());
        }
        let mut name = clean(text);
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name = clean(&format!("model_{name}"));
        }
        name.truncate(MAX_LEN);
        Self(name)
    }

    /// This name with `_NUMBER` appended, truncated first if the result would be too long.
    pub fn numbered(&self, number: usize) -> Self {
        let end = format!("_{number}");
        Self(format!("{:.room$}{end}", self.0, room = MAX_LEN - end.len()))
    }

    /// Whether two names differ at most in case. They would clash, since macros are in capitals and some file systems
    /// ignore case.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        if is_valid(text) { Ok(Self(text.to_owned())) } else { Err(NameError { given: text.to_owned() }) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn is_valid(name: &str) -> bool {
    name.len() <= MAX_LEN && name.starts_with(|c: char| c.is_ascii_alphabetic()) && is_identifier_tail(name)
}

fn is_identifier_tail(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The text with `_` for each character that a message in C, CMake or Rust might need escaped.
pub(crate) fn plain_text(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_")
}

/// The runs of ASCII letters and digits, joined by `_`.
fn clean(text: &str) -> String {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Makes a unique identifier suffix from each name that is not empty.
///
/// A name that needs no cleaning keeps its spelling. If a suffix is already taken, the name's index is appended.
pub(crate) fn distinct_suffixes(names: &[&str]) -> Vec<Option<String>> {
    let mut order: Vec<usize> = (0..names.len()).filter(|&index| !names[index].is_empty()).collect();
    order.sort_by_key(|&index| !is_identifier_tail(names[index]));
    let mut taken = BTreeSet::new();
    let mut suffixes = vec![None; names.len()];
    for index in order {
        let name = names[index];
        let mut suffix = if is_identifier_tail(name) { name.to_owned() } else { clean(name) };
        while suffix.is_empty() || !taken.insert(suffix.clone()) {
            suffix = clean(&format!("{suffix}_{index}"));
        }
        suffixes[index] = Some(suffix);
    }
    suffixes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_a_valid_name() {
        for (text, name) in [
            ("kws", "kws"),
            ("Kws_", "Kws_"),
            ("my model (v2.1)", "my_model_v2_1"),
            ("3d-pose", "model_3d_pose"),
            ("_private", "private"),
            ("模型", "model"),
            ("", "model"),
            (&"x".repeat(300), &"x".repeat(MAX_LEN)),
        ] {
            assert_eq!(Name::from_text(text), name.parse().unwrap());
            assert_eq!(text.parse::<Name>().is_ok(), text == name);
        }
    }

    #[test]
    fn cleaned_names_stay_distinct() {
        let suffixes = distinct_suffixes(&["a:0", "a_0", "", "a/0", "a_0_0", "名", "5", "a_0"]);
        let expected = ["a_0_0_0", "a_0", "", "a_0_3", "a_0_0", "5_5", "5", "a_0_7"];
        assert_eq!(suffixes, expected.map(|suffix| (!suffix.is_empty()).then(|| suffix.to_owned())));
    }
}
