//! `.KEY.stamp`, which lists the files of a set with their digests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{OutputSet, rule, seal};
use crate::File;

const FORMAT: u32 = 1;

/// What a writer keeps in a stamp for its own use.
pub type Notes = serde_json::Map<String, serde_json::Value>;

#[derive(Serialize, Deserialize)]
pub struct Stamp {
    format: u32,
    /// The name and the SHA-256 of each file, in the order that they were given.
    pub outputs: Vec<(String, String)>,
    #[serde(flatten)]
    pub notes: Notes,
}

impl Stamp {
    pub(super) fn new(outputs: Vec<(String, String)>, notes: Notes) -> Self {
        Self { format: FORMAT, outputs, notes }
    }

    pub fn read(folder: &Path, key: &str) -> Option<Self> {
        let path = Some(folder.join(file_name(key))).filter(|path| path.is_file())?;
        let stamp: Self = serde_json::from_reader(io::BufReader::new(fs::File::open(path).ok()?)).ok()?;
        let is_within = |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        (stamp.format == FORMAT && stamp.outputs.iter().all(|(name, _)| is_within(name))).then_some(stamp)
    }

    /// Every stamp in the folder, by its key.
    pub fn read_all(folder: &Path) -> BTreeMap<String, Self> {
        let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let keys = names.filter_map(|name| Some(name.to_str()?.strip_prefix('.')?.strip_suffix(".stamp")?.to_owned()));
        keys.filter_map(|key| Self::read(folder, &key).map(|stamp| (key, stamp))).collect()
    }

    /// Whether every file that it lists is unchanged.
    pub fn is_intact(&self, folder: &Path) -> bool {
        self.outputs.iter().all(|(name, digest)| {
            let path = folder.join(name);
            path.is_file() && digest_file(&path).is_ok_and(|now| now == *digest)
        })
    }

    pub(super) fn file(&self, key: &str) -> File {
        File::new(file_name(key), serde_json::to_vec(self).expect("every key is a string"))
    }
}

pub fn file_name(key: &str) -> String {
    format!(".{key}.stamp")
}

/// The key of the journal: a stamp that lists a set's files while they are being replaced. After a kill, it still shows
/// that the remaining files are ours.
pub fn journal_key(key: &str) -> String {
    format!("tinsmith-replacing-{key}")
}

/// The files that a folder's stamps and indexes list, divided into one set's own and those of other sets.
#[derive(Default)]
pub struct Claims {
    /// The set's own files, with their digests. It is `None` if the set has no stamp.
    pub own: Option<Vec<(String, String)>>,
    pub others: BTreeSet<(String, String)>,
    /// The digests in the set's own index.
    pub indexed: BTreeSet<String>,
    /// The digests in its neighbour's index.
    pub indexed_by_neighbour: BTreeSet<String>,
}

impl Claims {
    pub fn read(folder: &Path, set: &dyn OutputSet) -> Self {
        let listed = |index: String| Some(seal::listed(&rule::read(&folder.join(index)).ok()??));
        let [indexed, indexed_by_neighbour] =
            [set.index(), set.neighbours_index()].map(|index| index.and_then(listed).unwrap_or_default());
        let (key, mut claims) = (set.key(), Self { indexed, indexed_by_neighbour, ..Self::default() });
        for (other, stamp) in Stamp::read_all(folder) {
            if other == key || other == journal_key(&key) {
                claims.own.get_or_insert_default().extend(stamp.outputs);
            } else {
                claims.others.extend(stamp.outputs);
            }
        }
        claims
    }
}

pub fn digest(contents: &[u8]) -> String {
    format!("{:x}", Sha256::digest(contents))
}

/// The SHA-256 of a file's contents, in hexadecimal.
pub fn digest_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut fs::File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}
