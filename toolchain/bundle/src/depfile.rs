//! `NAME.d`, which tells Make, Ninja and CMake what the library was made from.

use std::path::{Path, PathBuf};

use crate::{File, Name, Origin};

/// Replaces a path that a depfile cannot express. No such file exists, so whatever depends on it is always out of date.
const UNSPELLABLE: &str = "tinsmith-cannot-spell-this-path";

/// Paths are written as given, as a C compiler writes them. The archive is the only target, because Ninja refuses
/// a depfile that names an output which the build statement does not.
pub fn depfile(name: &Name, folder: &Path, sources: &[PathBuf]) -> File {
    File::new(format!("{name}.d"), rules(&folder.join(format!("lib{name}.a")), sources))
}

/// Tells the bundle's depfile from one that a C compiler wrote for a source of the same name. Tinsmith writes no comments
/// and no blank lines, so they show an edit.
pub(crate) fn depfile_origin(name: &Name, contents: &[u8]) -> Origin {
    let text = String::from_utf8_lossy(contents);
    let is_added = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let mut lines = text.lines().filter(|line| !is_added(line));
    let target = lines.next().and_then(|line| line.split_once(": ")).map(|(target, _)| target);
    let is_ours = target.is_some_and(|target| target.ends_with(&format!("lib{name}.a")) || target == UNSPELLABLE)
        && lines.all(|line| line.ends_with(':'));
    if is_ours && !text.lines().any(is_added) { Origin::Intact } else { Origin::marked_if(is_ours) }
}

fn rules(archive: &Path, sources: &[PathBuf]) -> String {
    let spelled = |path: &Path, role| spell(path, role).unwrap_or_else(|| UNSPELLABLE.to_owned());
    let prerequisites: Vec<_> = sources.iter().map(|source| spelled(source, Role::Prerequisite)).collect();
    let mut text = format!("{}: {}\n", spelled(archive, Role::Target), prerequisites.join(" "));
    // Without a rule of its own, a source that has been renamed would stop Make.
    for source in sources {
        text += &format!("{}:\n", spelled(source, Role::Target));
    }
    text
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Target,
    Prerequisite,
}

fn spell(path: &Path, role: Role) -> Option<String> {
    // Make reads a leading `~` as a home folder, a trailing `)` as an archive member and a trailing `&` as grouped
    // targets.
    let path = path.to_str().filter(|path| !path.starts_with('~') && !path.ends_with([')', '&', ' ']))?;
    if is_word_of_make(path) {
        return None;
    }
    let mut text = String::new();
    for character in path.chars() {
        match character {
            '$' => text.push('$'),
            ' ' | '#' => text.push('\\'),
            // Only Make knows these escapes. Ninja and CMake find no such file, and so rebuild.
            '*' | '?' | '[' => text.push('\\'),
            '%' if role == Role::Target => text.push('\\'),
            // Make has no escape for most of these, and CMake undoes the one for `:`.
            ':' | '=' | ';' | '|' | '\\' => return None,
            _ if character.is_control() => return None,
            _ => {}
        }
        text.push(character);
    }
    Some(text)
}

/// Whether Make would read the path as a directive, or as a special target such as `.IGNORE`. Make drops a leading
/// `./`.
fn is_word_of_make(path: &str) -> bool {
    let is_special =
        |name: &str| name.starts_with('.') && name[1..].chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let mut parts = path.split('/').filter(|&part| !part.is_empty() && part != ".");
    ["define", "undefine"].contains(&path) || (parts.next().is_some_and(is_special) && parts.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_escaped() {
        let sources = ["#1 $(x)/50%.tflite", "é[2].toml"].map(PathBuf::from);
        let expected =
            [r"my\ out/libn.a: \#1\ $$(x)/50%.tflite é\[2].toml", r"\#1\ $$(x)/50\%.tflite:", r"é\[2].toml:"];
        assert_eq!(rules("my out/libn.a".as_ref(), &sources).lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn what_would_be_syntax_is_left_out() {
        for path in
            ["a;touch b", "a\nb:", "a|b", "a=b", "a:b", r"a\", "~/a", "lib(a)", ".IGNORE", ".//.POSIX", "define"]
        {
            assert_eq!(rules("libn.a".as_ref(), &[path.into()]), format!("libn.a: {UNSPELLABLE}\n{UNSPELLABLE}:\n"));
        }
    }
}
