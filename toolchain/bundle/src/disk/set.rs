//! Outputs that are written together into a folder, such as a bundle's files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::lock::Lock;
use super::staging::{self, Staging};
use super::stamp::{self, Claims, Notes, Stamp, digest_file};
use super::swap::Swap;
use super::{Notice, Origin, WriteError, cannot_write, folder_of, rule};
use crate::File;

/// Describes one kind of output, so that its files can be recognised even without their stamp, as after `cp DIR/*`.
pub trait OutputSet {
    /// The key in the stamp's file name. Sets with different keys can share a folder.
    fn key(&self) -> String;

    /// Decides whether Tinsmith wrote a file, from its contents and the files beside it.
    fn recognise(&self, folder: &Path, name: &str, contents: &[u8]) -> Origin;

    /// The file that holds a [`listing`](super::listing) of each of the others.
    fn index(&self) -> Option<String> {
        None
    }

    /// The index of another set that may write some of the same files. Those that it lists are not removed.
    fn neighbours_index(&self) -> Option<String> {
        None
    }

    /// The names that an earlier write may have used.
    fn candidates(&self, _folder: &Path) -> Vec<String> {
        Vec::new()
    }

    /// Whether the stamp lists this file. One that contains paths is left out, so that the stamp does not depend on
    /// them.
    fn is_stamped(&self, _name: &str) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub folder: &'a Path,
    pub set: &'a dyn OutputSet,
    /// The files that the command reads.
    pub inputs: &'a [PathBuf],
}

/// What a write will do with the files that are already in the folder.
#[derive(Default)]
struct Plan {
    outdated: Vec<PathBuf>,
    /// Where each edited file goes.
    copies: BTreeMap<PathBuf, PathBuf>,
    /// The files that are ours, with their digests.
    journal: Vec<(String, String)>,
    notices: Vec<Notice>,
}

impl Destination<'_> {
    /// Fails if [`Self::write`] would refuse files with these names, but changes nothing.
    pub fn check(&self, names: &[String]) -> Result<(), WriteError> {
        let check = || {
            let claims = Claims::read(self.folder, self.set);
            names.iter().try_for_each(|name| self.permit(&claims, name, None).map(drop))
        };
        // Another build may be half way through its write, so a refusal is checked again under the lock.
        check().or_else(|refusal| Lock::take(self.folder).map_or(Err(refusal), |_lock| check()))
    }

    /// Replaces the set's files with these, and removes any other unedited files that an earlier write left.
    ///
    /// The first file is removed first and installed last, so a build system that finds it knows that the set is
    /// complete.
    pub fn write(&self, mut files: Vec<File>, notes: Notes) -> Result<Vec<Notice>, WriteError> {
        let _lock = Lock::take(self.folder)?;
        let mut plan = self.plan(&files)?;
        let stamped = files.iter().filter(|file| self.set.is_stamped(&file.name));
        let outputs = Vec::from_iter(stamped.map(|file| (file.name.clone(), stamp::digest(&file.contents))));
        // After a kill, the next writer must find the folders that this one made, even if it needs none of them.
        plan.journal.extend(outputs.iter().filter(|(name, _)| name.contains('/')).cloned());
        let stamp = Stamp::new(outputs, notes).file(&self.set.key());
        let place = self.folder.join(&stamp.name);
        let origin = || Ok(Stamp::read(self.folder, &self.set.key()).map_or(Origin::Marked, |_| Origin::Intact));
        plan.keep(&place, rule::permit(&place, None, self.inputs, origin)?);
        // The stamp is last in the list, so it is present whenever a file that it lists is.
        files.push(stamp);
        self.carry_out(&files, plan)
    }

    /// Removes the set's files that nobody has edited, and its stamp.
    pub fn remove(&self) -> Result<Vec<Notice>, WriteError> {
        let _lock = Lock::take(self.folder)?;
        let mut plan = self.plan(&[])?;
        plan.outdated.extend(Some(self.folder.join(stamp::file_name(&self.set.key()))).filter(|path| path.exists()));
        self.carry_out(&[], plan)
    }

    fn permit(&self, claims: &Claims, name: &str, new: Option<&[u8]>) -> Result<Option<PathBuf>, WriteError> {
        rule::permit(&self.folder.join(name), new, self.inputs, || self.origin(claims, name))
    }

    fn origin(&self, claims: &Claims, name: &str) -> io::Result<Origin> {
        let place = self.folder.join(name);
        let (now, own) = ((name.to_owned(), digest_file(&place)?), claims.own.as_deref().unwrap_or_default());
        if self.set.is_stamped(name) && own.contains(&now) {
            return Ok(Origin::Intact);
        }
        // Two sets can have a file in common, as a bundle and its firmware have with `-g`. A file can also be a copy of
        // another of the set's, such as an archive for one more Arduino core.
        let is_listed = claims.others.contains(&now)
            || own.iter().any(|(_, digest)| *digest == now.1)
            || claims.indexed.contains(&now.1);
        let differs_from_stamp = claims.own.is_some() && self.set.is_stamped(name);
        rule::examine(&place, |contents| match self.set.recognise(self.folder, name, contents) {
            Origin::Foreign => Origin::Foreign,
            _ if is_listed => Origin::Intact,
            _ if differs_from_stamp => Origin::Marked,
            origin => origin,
        })
    }

    fn plan(&self, files: &[File]) -> Result<Plan, WriteError> {
        let claims = Claims::read(self.folder, self.set);
        let mut plan = Plan { journal: claims.own.clone().unwrap_or_default(), ..Plan::default() };
        for file in files {
            let (place, copy) = (self.folder.join(&file.name), self.permit(&claims, &file.name, Some(&file.contents))?);
            if copy.is_none() {
                plan.journal.extend(digest_file(&place).map(|digest| (file.name.clone(), digest)));
            }
            plan.keep(&place, copy);
        }
        // With no digests to check, every file that differs is kept, and one notice covers them all.
        if claims.own.is_none() && claims.indexed.is_empty() && plan.copies.len() > 1 {
            let copies = plan.copies.values().map(|copy| copy.strip_prefix(self.folder).unwrap_or(copy).to_owned());
            plan.notices = vec![Notice::KeptUnchecked { folder: self.folder.to_owned(), copies: copies.collect() }];
        }

        // Some file systems ignore case.
        let mut seen = BTreeSet::from_iter(files.iter().map(|file| file.name.to_ascii_lowercase()));
        let listed = Vec::from_iter(claims.own.iter().flatten().map(|(name, _)| name.clone()));
        let mut stale = Vec::new();
        for name in listed.iter().chain(&self.set.candidates(self.folder)) {
            let place = self.folder.join(name);
            let Some(file) = fs::metadata(&place).ok().filter(fs::Metadata::is_file) else { continue };
            if !seen.insert(name.to_ascii_lowercase()) || rule::is_among(&file, self.inputs) {
                continue;
            }
            let origin = self.origin(&claims, name).unwrap_or(Origin::Foreign);
            if origin == Origin::Foreign && !listed.contains(name) {
                continue;
            }
            let now = (name.clone(), digest_file(&place).unwrap_or_default());
            let is_only_neighbours = claims.indexed_by_neighbour.contains(&now.1) && !listed.contains(name);
            if claims.others.contains(&now) || is_only_neighbours {
                continue;
            }
            if origin == Origin::Intact {
                plan.outdated.push(place);
                plan.journal.push(now);
            } else {
                stale.push(name.clone());
            }
        }
        plan.notices.extend(self.stale_notices(&stale));
        Ok(plan)
    }

    /// Gives one notice for each package, which is a folder `KIND/NAME`, and one for each other file.
    fn stale_notices(&self, names: &[String]) -> Vec<Notice> {
        let mut groups = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
        for name in names {
            let mut parts = Path::new(name).components();
            let group = PathBuf::from_iter(parts.by_ref().take(2));
            groups.entry(group).or_default().push(parts.collect());
        }
        let notice = |(group, files): (PathBuf, Vec<PathBuf>)| match &files[..] {
            [file] => Notice::LeftStale { path: self.folder.join(PathBuf::from_iter(group.iter().chain(file))) },
            _ => Notice::LeftPackage { folder: self.folder.join(group), files },
        };
        groups.into_iter().map(notice).collect()
    }

    fn carry_out(&self, files: &[File], plan: Plan) -> Result<Vec<Notice>, WriteError> {
        let Plan { outdated, copies, journal, notices } = plan;
        let places = Vec::from_iter(journal.iter().map(|(name, _)| self.folder.join(name)));
        let journal = Stamp::new(journal, Notes::new()).file(&stamp::journal_key(&self.set.key()));
        let journal_place = self.folder.join(journal.name);
        let follows_a_kill = journal_place.exists();
        if !places.is_empty() {
            let mut staging = Staging::default();
            let staged = staging.write(&journal_place, &journal.contents, false);
            staged.and_then(|staged| fs::rename(staged, &journal_place)).map_err(cannot_write(self.folder))?;
        }

        let outcome = Swap::prepare(self.folder, files, &outdated, &copies).and_then(Swap::run);
        if outcome.is_ok() {
            places.iter().for_each(|place| self.remove_empty_folders(place));
        }
        if outcome.is_ok() || !follows_a_kill {
            // If the journal cannot be removed, the next writer reuses it.
            let _ = fs::remove_file(journal_place);
        }
        outcome.map(|()| notices)
    }

    fn remove_empty_folders(&self, place: &Path) {
        // A killed write may have left temporary files there.
        staging::sweep(folder_of(place));
        let mut folders = place.ancestors().skip(1).take_while(|&folder| folder != self.folder);
        // This removes folders upwards, and stops at the first that is not empty.
        folders.find(|folder| fs::remove_dir(folder).is_err() && folder.exists());
    }
}

impl Plan {
    fn keep(&mut self, place: &Path, copy: Option<PathBuf>) {
        if let Some(copy) = copy {
            self.notices.push(Notice::KeptCopy { path: place.to_owned(), copy: copy.clone() });
            self.copies.insert(place.to_owned(), copy);
        }
    }
}

#[cfg(test)]
mod tests;
