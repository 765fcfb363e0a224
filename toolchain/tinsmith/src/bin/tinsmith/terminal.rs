//! All that a command prints passes through here, since any of it may quote a model's file.

use std::fmt;
use std::io::{self, Write};

/// Writes a line to standard error. If that fails there is nowhere left to say so, and the status must still be right.
pub fn tell(line: fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

pub fn warn(warnings: impl IntoIterator<Item: fmt::Display>) {
    warnings.into_iter().for_each(|warning| tell(format_args!("warning: {warning}")));
}

pub fn print(text: &str) -> Result<(), String> {
    match io::stdout().write_all(printable(text).as_bytes()) {
        // A reader such as `head` may leave once it has had enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot print the result: {error}")),
        _ => Ok(()),
    }
}

/// Spells out the characters that would command a terminal, or reorder the text around them. The escapes are JSON's,
/// so a JSON text keeps its meaning.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    // A message may quote a line of a file from Windows.
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            printable += &format!("\\u{:04x}", u32::from(character));
        } else {
            printable.push(character);
        }
    }
    printable
}
