//! All that a command prints passes through here, since any of it may quote a model's file.

use std::fmt;
use std::io::{self, Write};

use tinsmith::workflow::text::printable;

/// Writes a line to standard error. If that fails there is nowhere left to say so, and the status must still be right.
pub fn tell(line: fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

pub fn print(text: &str) -> Result<(), String> {
    match io::stdout().write_all(printable(text).as_bytes()) {
        // A reader such as `head` may leave once it has had enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot print the result: {error}")),
        _ => Ok(()),
    }
}
