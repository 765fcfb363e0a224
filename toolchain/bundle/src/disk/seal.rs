//! Digests inside outputs, which show that a file is unedited even where its stamp is lost.
//!
//! A *sealed* file holds a digest of itself. An *index*, such as a manifest, also lists the digests of the files that
//! were written with it. Each kind of digest has its own prefix, so a checksum that a user adds proves nothing.

use std::collections::BTreeSet;
use std::ops::Range;

use super::stamp::digest;

const SEAL: &str = "tinsmith-seal:";
const LISTED: &str = "tinsmith-sha256:";
const DIGITS: usize = 64;

/// What stands in a file until [`sealed`] fills it in.
pub fn blank_seal() -> String {
    format!("{SEAL}{:0DIGITS$}", 0)
}

/// Fills in the last seal, with the digest of the contents as they are while that is blank.
///
/// # Panics
/// If the contents have no seal.
pub fn sealed(contents: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut contents = contents.into();
    let place = places(&contents, SEAL).next_back().expect("the contents have a seal");
    contents[place.clone()].fill(b'0');
    let digest = digest(&contents);
    contents[place].copy_from_slice(digest.as_bytes());
    contents
}

pub(super) fn is_sealed(contents: &[u8]) -> bool {
    places(contents, SEAL).next_back().is_some() && sealed(contents) == contents
}

/// How an index lists a file with these contents.
pub fn listing(contents: &[u8]) -> String {
    format!("{LISTED}{}", digest(contents))
}

/// The digests of the files that an index lists.
pub(super) fn listed(index: &[u8]) -> BTreeSet<String> {
    places(index, LISTED).map(|place| String::from_utf8_lossy(&index[place]).into_owned()).collect()
}

/// Where the digits of each digest with this prefix are.
fn places(contents: &[u8], prefix: &str) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let is_digest = |bytes: &[u8]| {
        bytes.strip_prefix(prefix.as_bytes()).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    let found = contents.windows(prefix.len() + DIGITS).enumerate().filter(move |(_, bytes)| is_digest(bytes));
    found.map(|(start, bytes)| start + prefix.len()..start + bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_any_byte_breaks_the_seal() {
        let file = sealed(format!("a name such as {} and then {}\n", blank_seal(), blank_seal()));
        assert!(is_sealed(&file) && !is_sealed(&[&file[..], b"\n"].concat()) && !is_sealed(b""));
        for at in 0..file.len() {
            let mut changed = file.clone();
            changed[at] ^= 1;
            assert!(!is_sealed(&changed), "{at}");
        }
    }

    #[test]
    fn only_our_own_digests_are_listed() {
        let index = format!(r#"{{"ours": "{}", "theirs": "{}"}}"#, listing(b"a"), digest(b"b"));
        assert_eq!(listed(index.as_bytes()), [digest(b"a")].into());
    }
}
