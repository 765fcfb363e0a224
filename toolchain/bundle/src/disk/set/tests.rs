use std::thread;

use tempfile::TempDir;

use super::*;
use crate::disk::swap::tests::{RENAMES_BEFORE_KILL, found};

/// An output set whose files have no mark. They are recognised by being listed in the file `index`.
struct Indexed;

impl OutputSet for Indexed {
    fn key(&self) -> String {
        "test".to_owned()
    }

    fn recognise(&self, folder: &Path, name: &str, _: &[u8]) -> Origin {
        if self.candidates(folder).iter().any(|listed| listed == name) { Origin::Intact } else { Origin::Foreign }
    }

    fn candidates(&self, folder: &Path) -> Vec<String> {
        fs::read_to_string(folder.join("index")).unwrap_or_default().split(' ').map(str::to_owned).collect()
    }
}

fn write(folder: &Path, names: &str, contents: &str) -> Result<Vec<Notice>, WriteError> {
    let file = |name| File::new(name, if name == "index" { names } else { contents });
    Destination { folder, set: &Indexed, inputs: &[] }.write(names.split(' ').map(file).collect(), Notes::new())
}

#[test]
fn a_kill_at_any_step_loses_track_of_no_file() {
    const OLD: &str = "index a gone/deep/b";
    const LAST: &str = "index a c";
    for has_stamp in [true, false] {
        for renames in 0.. {
            let folder = TempDir::new().unwrap();
            let folder = folder.path();
            write(folder, LAST, "3").unwrap();
            let expected = found(folder);
            write(folder, OLD, "1").unwrap();
            if !has_stamp {
                fs::remove_file(folder.join(".test.stamp")).unwrap();
            }
            RENAMES_BEFORE_KILL.set(Some(renames));
            let was_killed = std::panic::catch_unwind(|| write(folder, "index a added/b", "2").unwrap()).is_err();
            RENAMES_BEFORE_KILL.set(None);
            // A panic removes the staged files, which a kill would leave.
            if was_killed {
                fs::create_dir_all(folder.join("added")).unwrap();
                fs::write(folder.join("added/.tinsmith-staged-1-1"), "2").unwrap();
            }

            assert_eq!(write(folder, LAST, "3").unwrap(), [], "{renames}");
            assert_eq!(found(folder), expected, "{renames}");
            assert!(!folder.join("gone").exists() && !folder.join("added").exists(), "{renames}");
            if !was_killed {
                assert_eq!(renames, 7 + usize::from(has_stamp));
                break;
            }
        }
    }
}

#[test]
fn writers_of_one_folder_take_turns() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    thread::scope(|scope| {
        for writer in ["1", "2", "3", "4"] {
            scope.spawn(move || {
                for _ in 0..10 {
                    write(folder, "a b c/d", writer).unwrap();
                    let _lock = Lock::take(folder).unwrap();
                    let [a, b, d] = ["a", "b", "c/d"].map(|name| fs::read(folder.join(name)).unwrap());
                    assert!(a == b && b == d);
                }
            });
        }
    });
    assert_eq!(found(folder).len(), 4);
}

#[test]
fn files_are_replaced_together_or_not_at_all() {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    write(folder.path(), "a", "first").unwrap();
    let before = found(folder.path());

    fs::create_dir(path("b")).unwrap();
    let error = write(folder.path(), "a b", "second").unwrap_err();
    assert!(error.to_string().ends_with("b: is a directory"), "{error}");
    assert_eq!(found(folder.path()), before);

    fs::write(path("ordinary"), "").unwrap();
    let permissions = |name| fs::metadata(path(name)).unwrap().permissions();
    assert_eq!(permissions("a"), permissions("ordinary"));
}

#[test]
fn a_stamp_cannot_claim_a_file_outside_its_folder() {
    let root = TempDir::new().unwrap();
    let (folder, outside) = (root.path().join("out"), root.path().join("outside"));
    fs::create_dir(&folder).unwrap();
    fs::write(&outside, "mine").unwrap();
    let stamp = Stamp::new(vec![("../outside".to_owned(), stamp::digest(b"mine"))], Notes::new()).file("test");
    fs::write(folder.join(stamp.name), stamp.contents).unwrap();
    write(&folder, "a", "1").unwrap();
    assert!(outside.exists());
}
